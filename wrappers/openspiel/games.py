"""Our games as OpenSpiel declares, registers and loads them."""

import functools
import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyspiel

from matrio_env.baselines.solving.survey import has_drawn
from matrio_env.core.errors import (
    InputError,
    brief,
    whole_number,
)
from matrio_env.encoders import encoding_of
from matrio_env.envs.aec import GameEnv
from matrio_env.envs.batch import GameBatch
from matrio_env.games import game_names
from matrio_env.games.variant import Variant
from matrio_env.wrappers.openspiel.states import Position, SpielState, Undealt, position_of

_PREFIX = "matrio_env_"
# OpenSpiel's whole numbers have 32 bits.
_UNSEEDED, _MAX_SEED, _NO_LIMIT = -1, 2**31 - 1, 10**9
_MOST_POSITIONS_WALKED = 100_000


class _Traits(NamedTuple):
    has_chance: bool
    is_zero_sum: bool
    longest: int


@functools.lru_cache(64)
def traits_of(variant: Variant) -> _Traits:
    """What the game declares. Its defaults are true of any game, and a small one may show more."""
    game, options = variant.game, variant.options
    if game.max_picks is None and (proven := _walked(variant)):
        return proven
    return _Traits(
        game.has_chance,
        game.always_has_winner or options["reward"] == "score",
        game.max_picks(options) if game.max_picks else _NO_LIMIT,
    )


def _walked(variant: Variant) -> _Traits | None:
    """The traits of a small game without chance, from every way that it can go."""
    batch = GameBatch(variant.name, 1, 0, autoreset=False, **variant.options)
    batch.reset()
    positions, picks, is_zero_sum = 0, 0, True
    while not has_drawn(batch):
        is_zero_sum &= np.allclose(batch.returns()[batch.done].sum(axis=1), 0, atol=1e-5)
        rows, actions = (batch.action_masks() * ~batch.done[:, None]).nonzero()
        if not len(rows):
            return _Traits(False, is_zero_sum, picks)
        positions, picks = positions + len(rows), picks + 1
        if positions > _MOST_POSITIONS_WALKED:
            break
        batch = batch.take(rows, autoreset=False)
        batch.step(actions)
    return None


class _Observer:
    def __init__(self, variant: Variant, recalls: bool) -> None:
        self._recalls = recalls
        self.tensor: np.ndarray | None = None
        self.dict: Mapping[str, np.ndarray] = {}
        if variant.game.history or not recalls:
            layout = encoding_of("history" if recalls else "flat", variant).layout
            self.tensor = np.zeros(layout.size, np.float32)
            self.dict = layout.split(self.tensor)

    def set_from(self, state: SpielState, player: int) -> None:
        if self.tensor is not None:
            read = state.information_state_tensor if self._recalls else state.observation_tensor
            self.tensor[:] = read(player)

    def string_from(self, state: SpielState, player: int) -> str:
        read = state.information_state_string if self._recalls else state.observation_string
        return read(player)


class SpielGame(pyspiel.Game):
    """What `pyspiel.load_game` returns. Each game has a subclass, which sets `game`."""

    game: ClassVar[str]

    def __init__(self, params: Mapping[str, Any] | None = None) -> None:
        default = Variant(self.game, {})
        params = {**_specification(default), **(params or {})}
        options = {name: value for name, value in params.items() if name != "seed"}
        for name, value in default.options.items():
            if isinstance(value, list) and "+" in options.get(name, ""):
                options[name] = options[name].split("+")
        self._variant = variant = Variant(self.game, options)
        self._seed = whole_number("seed", params.get("seed", _UNSEEDED), _UNSEEDED, _MAX_SEED)
        traits, players = traits_of(variant), variant.game.players
        pays_wins = variant.options["reward"] == "win"
        info = pyspiel.GameInfo(
            num_distinct_actions=len(variant.game.actions),
            max_chance_outcomes=0,
            num_players=players,
            min_utility=-1 / (players - 1) if pays_wins else -math.inf,
            max_utility=1.0 if pays_wins else math.inf,
            utility_sum=0.0 if traits.is_zero_sum else None,
            max_game_length=traits.longest,
        )
        super().__init__(_game_type(variant), info, params)
        self._dealer: GameEnv | None = None
        self._root = None if traits.has_chance else self._deal()

    @property
    def variant(self) -> Variant:
        return self._variant

    def new_initial_state(self) -> SpielState:
        return SpielState(self, self._root or Undealt(self._deal))

    def _deal(self) -> Position:
        if self._dealer is None:
            self._dealer = GameEnv(self.game, **self._variant.options)
            self._dealer.reset(None if self._seed == _UNSEEDED else self._seed)
        else:
            self._dealer.reset()
        return position_of(self._dealer.clone())

    def max_chance_nodes_in_history(self) -> int:
        return 0

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> _Observer | None:
        """None for a kind of observation other than one player's own."""
        if isinstance(iig_obs_type, dict):  # C++ passes only the parameters, if it has no type
            iig_obs_type, params = None, iig_obs_type
        if params:
            raise InputError(f"Observations take no parameters, not {brief(params)}.")
        kind = iig_obs_type or pyspiel.IIGObservationType(perfect_recall=False)
        if not kind.public_info or kind.private_info != pyspiel.PrivateInfoType.SINGLE_PLAYER:
            return None
        return _Observer(self._variant, kind.perfect_recall)

    # OpenSpiel's own versions of these four would each use up a deal.

    def observation_tensor_size(self) -> int:
        return self._variant.game.observation.size

    def information_state_tensor_size(self) -> int:
        return encoding_of("history", self._variant).layout.size

    def observation_tensor_shape(self) -> list[int]:
        return [self.observation_tensor_size()]

    def information_state_tensor_shape(self) -> list[int]:
        return [self.information_state_tensor_size()]

    def __reduce__(self) -> tuple[Any, ...]:
        # OpenSpiel's own pickling asks for a generator's state, which Python games cannot give it.
        dealer = self._dealer and self._dealer.clone()
        return _restored_game, (self._variant, self.get_parameters()), {"_dealer": dealer}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.__dict__.update(saved)


def _restored_game(variant: Variant, params: dict[str, Any]) -> Any:
    _register(variant.name)
    return pyspiel.load_game(_PREFIX + variant.name, params)


def _parameters(variant: Variant) -> dict[str, Any]:
    """The options that OpenSpiel can hold. A list of words is joined by +, as commas are taken."""
    found: dict[str, Any] = {}
    for name, value in variant.options.items():
        if isinstance(value, list) and len(value) > 1 and all(isinstance(w, str) for w in value):
            found[name] = "+".join(value)
        elif isinstance(value, int | float | str):
            found[name] = value
    return found


def _specification(default: Variant) -> dict[str, Any]:
    return _parameters(default) | ({"seed": _UNSEEDED} if traits_of(default).has_chance else {})


def _game_type(variant: Variant) -> Any:
    kinds, game, traits = pyspiel.GameType, variant.game, traits_of(variant)
    chance = kinds.ChanceMode
    return kinds(
        short_name=_PREFIX + variant.name,
        long_name=game.title,
        dynamics=kinds.Dynamics.SEQUENTIAL,
        chance_mode=chance.SAMPLED_STOCHASTIC if traits.has_chance else chance.DETERMINISTIC,
        information=kinds.Information.IMPERFECT_INFORMATION,
        utility=kinds.Utility.ZERO_SUM if traits.is_zero_sum else kinds.Utility.GENERAL_SUM,
        reward_model=kinds.RewardModel.TERMINAL,
        max_num_players=game.players,
        min_num_players=game.players,
        provides_information_state_string=True,
        provides_information_state_tensor=game.history is not None,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=_specification(Variant(variant.name, {})),
    )


def _register(name: str) -> None:
    if _PREFIX + name not in pyspiel.registered_names():
        # A class, since OpenSpiel would free a function after Python has shut down, and crash.
        maker = type(SpielGame.__name__, (SpielGame,), {"game": name, "__module__": __name__})
        pyspiel.register_game(_game_type(Variant(name, {})), maker)


def register_games() -> None:
    """Importing this module does it. Call it again after `matrio_env.register_game`."""
    for name in game_names():
        _register(name)


def load_game(game: str, seed: int | None = None, **options: Any) -> SpielGame:
    """`pyspiel.load_game`, with the name and options that `matrio_env.make` takes."""
    variant = Variant(game, options, ["seed"])
    params = _parameters(variant)
    if seed is not None:
        seed = whole_number("seed", seed, 0, _MAX_SEED)
        params |= {"seed": seed} if traits_of(variant).has_chance else {}
    loaded: SpielGame = _restored_game(variant, params)
    if loaded.variant != variant:
        raise InputError(f"OpenSpiel's parameters cannot hold the options of {variant}.")
    return loaded
