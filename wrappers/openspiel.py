"""OpenSpiel: importing this registers every game, and policies cross over in both directions."""

# The library is imported late, once `import_extra` has named what is missing.
# ruff: noqa: E402

import functools
import hashlib
import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from matrio_env.aec import GameEnv
from matrio_env.baselines import Opinion, Policy, Turns, WeighingPolicy, load_policy
from matrio_env.baselines.policies.loading import PolicyLike
from matrio_env.baselines.solving.survey import has_drawn
from matrio_env.batch import GameBatch
from matrio_env.compiler.jit import atomic_kernel
from matrio_env.compiler.record import Array
from matrio_env.core import engine
from matrio_env.core.errors import (
    IllegalActionError,
    InputError,
    brief,
    import_extra,
    whole_number,
)
from matrio_env.core.options import REWARD
from matrio_env.core.state import RUNNING, count_legal, nth_legal
from matrio_env.encoders import Encoding
from matrio_env.games import find_game, game_names
from matrio_env.variant import Variant

import_extra("pyspiel", "openspiel")

import pyspiel
from open_spiel.python.policy import Policy as SpielPolicy

__all__ = [
    "SpielGame",
    "SpielState",
    "as_openspiel_policy",
    "as_policy",
    "load_game",
    "register_games",
]

_PREFIX = "matrio_env_"
_TERMINAL = int(pyspiel.PlayerId.TERMINAL)
# OpenSpiel's whole numbers have 32 bits.
_UNSEEDED, _MAX_SEED, _NO_KNOWN_LIMIT = -1, 2**31 - 1, 10**9
_GAMES_SURVEYED, _PICKS_SURVEYED = 64, 2000
_ANSWERS_KEPT = 2**20
_ONLY_ROW = np.zeros(1, np.int64)


class _Traits(NamedTuple):
    has_chance: bool
    is_zero_sum: bool
    longest: int


@functools.lru_cache(64)
def _traits(variant: Variant) -> _Traits:
    """Games do not declare these, so they are read from random play."""
    batch = GameBatch(variant.name, _GAMES_SURVEYED, 0, autoreset=False, **variant.options)
    step, lengths = batch.reset(), np.zeros(len(batch), np.int64)
    while not batch.done.all() and lengths.max() < _PICKS_SURVEYED:
        lengths += ~batch.done
        step = batch.step(batch.random_actions())
    always_ends = bool(step.terminated.all())
    # A length that many games reach and none passes is set by the rules. A rare one is luck.
    has_limit = always_ends and np.mean(lengths == lengths.max()) >= 1 / 4
    return _Traits(
        has_drawn(batch),
        always_ends or variant.options["reward"] == "score",
        int(lengths.max()) if has_limit else _NO_KNOWN_LIMIT,
    )


@functools.lru_cache(64)
def _encoding(encoder: str, variant: Variant) -> Encoding:
    return Encoding(encoder, variant)


class _Position:
    """One moment of a game. It stands still, so clones of a state share it."""

    __slots__ = ("_base", "_env", "_key", "_record", "_since", "legal", "paid", "player", "variant")

    def __init__(
        self,
        variant: Variant,
        states: Array,
        base: Callable[[], GameEnv],
        since: tuple[int, ...] = (),
    ) -> None:
        """`base` makes an env from which the picks `since` lead here. Most uses need none."""
        self.variant, self._record, self._base, self._since = variant, states.tobytes(), base, since
        self._env: GameEnv | None = None
        self._key = ""
        legal, paid = np.empty(len(variant.game.actions), np.int64), np.zeros(variant.game.players)
        self.player, count = _read(states, legal, paid)
        self.legal, self.paid = tuple(legal[:count].tolist()), tuple(paid.tolist())

    def __deepcopy__(self, memo: object) -> "_Position":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _position_of, (self.env(),)

    def after(self, action: int) -> "_Position":
        states = self.variant.states_from(self._record)
        if not self.legal:
            raise IllegalActionError(f"The game is over, so action {action} cannot be taken.")
        if action not in self.legal:
            raise self.variant.refusal(states[0], action)
        engine.advance_one(states, action)
        return _Position(self.variant, states, self._base, (*self._since, action))

    def env(self) -> GameEnv:
        """It is shared, and must not be played on."""
        if self._env is None:
            env = self._base()
            for action in self._since:
                env.step(action)
            self._env, self._base, self._since = env, env.clone, ()
        return self._env

    def text(self, seat: int | None) -> str:
        game, state = self.variant.game, self.variant.states_from(self._record)[0]
        return game.as_text(game.view(state, None if seat is None else self.checked(seat)))

    def tensor(self, encoder: str, seat: int) -> Array:
        states, seats = self.variant.states_from(self._record), np.array([self.checked(seat)])
        row: Array = _encoding(encoder, self.variant).of(states, seats, _ONLY_ROW)[0]
        return row

    def information_state(self, seat: int) -> str:
        # Away from its turn, a seat's observation may show that another has made a secret pick.
        if not (self.legal and seat == self.player and self.variant.game.history):
            digest = self.env().information_state(f"player_{self.checked(seat)}")
            return f"{seat}:{digest[:16].hex()}"
        if not self._key:
            # Adding 0 turns -0 into 0.
            digest = hashlib.sha256((self.tensor("history", seat) + 0).tobytes()).digest()
            self._key = f"{seat}:{digest[:16].hex()}"
        return self._key

    def checked(self, seat: int) -> int:
        return whole_number("player", seat, 0, len(self.paid) - 1)


def _position_of(env: GameEnv) -> _Position:
    return _Position(env.variant, env.raw_states(), env.clone)


class _Undealt:
    """A position that is dealt on first use.

    OpenSpiel makes each clone from a new initial state, which must not use up a deal.
    """

    def __init__(self, deal: Callable[[], _Position]) -> None:
        self._deal = deal

    @functools.cached_property
    def _dealt(self) -> _Position:
        return self._deal()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._dealt, name)

    def __deepcopy__(self, memo: object) -> _Position:
        return self._dealt

    def __reduce__(self) -> tuple[Any, ...]:
        return self._dealt.__reduce__()


class SpielState(pyspiel.State):
    """A game in progress. Calls that would only come back here from C++ are answered directly."""

    def __init__(self, game: "SpielGame", position: Any) -> None:
        super().__init__(game)
        self._position: _Position = position
        self._start: _Position = position

    def env(self, *, at_start: bool = False) -> GameEnv:
        """An AEC env with a copy of this game: as it is, or where `history()` begins."""
        return (self._start if at_start else self._position).env().clone()

    def current_player(self) -> int:
        return self._position.player

    def is_terminal(self) -> bool:
        return self._position.player == _TERMINAL

    def is_chance_node(self) -> bool:
        return False

    def is_simultaneous_node(self) -> bool:
        return False

    def legal_actions(self, player: int | None = None) -> list[int]:
        at = self._position
        is_mover = player is None or player == at.player
        return list(at.legal if is_mover else super().legal_actions(player))

    def _legal_actions(self, player: int) -> list[int]:
        return list(self._position.legal)

    def _apply_action(self, action: int) -> None:
        self._position = self._position.after(action)

    def _action_to_string(self, player: int, action: int) -> str:
        names = self._position.variant.game.actions
        return names[whole_number("action", action, 0, len(names) - 1)]

    def returns(self) -> list[float]:
        return list(self._position.paid)

    def information_state_string(self, player: int | None = None) -> str:
        return self._position.information_state(self._seat(player))

    def observation_string(self, player: int | None = None) -> str:
        return self._position.text(self._seat(player))

    def information_state_tensor(self, player: int | None = None) -> list[float]:
        return list(self._position.tensor("history", self._seat(player)).tolist())

    def observation_tensor(self, player: int | None = None) -> list[float]:
        return list(self._position.tensor("flat", self._seat(player)).tolist())

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "SpielState":
        """A state that `player` cannot tell from this one. Its `history()` is empty."""
        agent, seed = f"player_{self._position.checked(player)}", int(sampler() * 2**53)
        world = self._position.env().resample_hidden(agent, seed)
        return SpielState(self.get_game(), _position_of(world))

    def _seat(self, player: int | None) -> int:
        return self._position.player if player is None else player

    def __str__(self) -> str:
        return self._position.text(None)

    def __copy__(self) -> Any:
        return self.clone()

    def __deepcopy__(self, memo: object) -> Any:
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored_state, (self.get_game(), self.serialize())


class _Observer:
    def __init__(self, variant: Variant, recalls: bool) -> None:
        self._recalls = recalls
        self.tensor: Array | None = None
        self.dict: Mapping[str, Array] = {}
        if variant.game.history or not recalls:
            layout = _encoding("history" if recalls else "flat", variant).layout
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
        traits, players = _traits(variant), variant.game.players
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
        return SpielState(self, self._root or _Undealt(self._deal))

    def _deal(self) -> _Position:
        if self._dealer is None:
            self._dealer = GameEnv(self.game, **self._variant.options)
            self._dealer.reset(None if self._seed == _UNSEEDED else self._seed)
        else:
            self._dealer.reset()
        return _position_of(self._dealer.clone())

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
        return _encoding("history", self._variant).layout.size

    def observation_tensor_shape(self) -> list[int]:
        return [self.observation_tensor_size()]

    def information_state_tensor_shape(self) -> list[int]:
        return [self.information_state_tensor_size()]

    def __reduce__(self) -> tuple[Any, ...]:
        # OpenSpiel's own pickling asks for a generator's state, which Python games cannot give it.
        dealer = self._dealer and self._dealer.clone()
        return _restored_game, (self._variant, self.get_parameters()), {"_dealer": dealer}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved)


def _restored_game(variant: Variant, params: dict[str, Any]) -> Any:
    _register(variant.name)
    return pyspiel.load_game(_PREFIX + variant.name, params)


def _restored_state(game: SpielGame, text: str) -> Any:
    return game.deserialize_state(text)


def _parameters(variant: Variant) -> dict[str, Any]:
    """The options that OpenSpiel can hold. A list of words is joined by +, as commas are taken."""
    found = {}
    for name, value in variant.options.items():
        if isinstance(value, list) and len(value) > 1 and all(isinstance(w, str) for w in value):
            found[name] = "+".join(value)
        elif isinstance(value, int | float | str):
            found[name] = value
    return found


def _specification(default: Variant) -> dict[str, Any]:
    return _parameters(default) | ({"seed": _UNSEEDED} if _traits(default).has_chance else {})


def _game_type(variant: Variant) -> Any:
    kinds, game, traits = pyspiel.GameType, variant.game, _traits(variant)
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
        params |= {"seed": seed} if _traits(variant).has_chance else {}
    loaded: SpielGame = _restored_game(variant, params)
    if loaded.variant != variant:
        raise InputError(f"OpenSpiel's parameters cannot hold the options of {variant}.")
    return loaded


class _Exported(SpielPolicy):
    def __init__(self, policy: Policy, game: SpielGame) -> None:
        super().__init__(game, list(range(game.num_players())))
        self._policy = policy
        # Without chance, algorithms come back to the same information states over and over.
        self._keeps_answers = not _traits(game.variant).has_chance
        self._answers: dict[str, dict[int, float]] = {}

    def action_probabilities(
        self, state: SpielState, player_id: int | None = None
    ) -> dict[int, float]:
        legal = state.legal_actions(player_id)
        if len(legal) <= 1:
            return dict.fromkeys(legal, 1.0)
        if not self._keeps_answers:
            return self._ask(state, legal)
        key = state.information_state_string()
        if key not in self._answers:
            if len(self._answers) >= _ANSWERS_KEPT:
                self._answers.clear()
            self._answers[key] = self._ask(state, legal)
        return self._answers[key].copy()

    def _ask(self, state: SpielState, legal: list[int]) -> dict[int, float]:
        env = self._replayed(state) if self._policy.memory_size else state.env()
        chances = self._policy.opinion(env).probabilities[0, legal].astype(np.float64)
        # A network's float32 chances miss 1 by more than OpenSpiel's samplers allow.
        return dict(zip(legal, (chances / chances.sum()).tolist(), strict=True))

    def _replayed(self, state: SpielState) -> GameEnv:
        """The state's env, with what the policy would remember of the mover's earlier turns."""
        env, mover = state.env(at_start=True), f"player_{state.current_player()}"
        if env.position is None:
            raise InputError(
                f"The policy {self._policy.name!r} has a memory, "
                "and a resampled state has no earlier turns to fill it from."
            )
        for action in state.history():
            if env.agent_selection == mover:
                self._policy.opinion(env)
            env.step(action)
        return env


def as_openspiel_policy(policy: PolicyLike, game: SpielGame, seed: int | None = None) -> Any:
    """Anything that `load_policy` takes, as an OpenSpiel policy for every player of `game`."""
    if not isinstance(game, SpielGame):
        raise InputError(f"Expected one of our games from pyspiel.load_game, not {brief(game)}.")
    return _Exported(load_policy(policy, game.game, seed), game)


class _Imported(WeighingPolicy):
    def __init__(self, trained: Any, game: str, mode: str, seed: int | None) -> None:
        super().__init__(game, seed, f"openspiel:{type(trained).__name__}", mode)
        self._trained = trained
        self._games: dict[Variant, SpielGame] = {}

    def distribution(self, turns: Turns) -> Opinion:
        # An OpenSpiel state shows everything, so the policy is given a redrawn one.
        worlds = turns.imagine(1, seed=0)
        game, states = self._game_for(worlds.variant), worlds.raw_states()
        chances = np.zeros(turns.action_mask.shape)
        for row in range(len(worlds)):
            world = functools.partial(worlds.env, row)
            position = _Position(game.variant, states[row : row + 1], world)
            answer = self._trained.action_probabilities(SpielState(game, position))
            given = [answer.get(action, 0.0) for action in position.legal]
            if not (min(given) >= 0 and abs(sum(given) - 1) <= 1e-4):
                raise InputError(
                    f"The policy {self.name!r} gave {brief(answer)}, which does not add up to 1 "
                    f"over the legal actions, in this position:\n{position.text(position.player)}"
                )
            chances[row, position.legal] = given
        return Opinion(chances)

    def _game_for(self, variant: Variant) -> SpielGame:
        if variant not in self._games:
            # In another game a table would find nothing, and play at random without a word.
            own = getattr(self._trained, "game", None)
            if isinstance(own, SpielGame):
                paid_alike = own.variant.options | {REWARD.name: variant.options[REWARD.name]}
                if (own.game, paid_alike) != (variant.name, variant.options):
                    raise InputError(f"{self.name!r} is for {own.variant}, not {variant}.")
            self._games[variant] = load_game(variant.name, **variant.options)
        return self._games[variant]


def as_policy(trained: Any, game: str, mode: str = "sample", seed: int | None = None) -> Policy:
    """An OpenSpiel policy as one of ours, for `evaluate` or `exploitability`."""
    if not callable(getattr(trained, "action_probabilities", None)):
        raise InputError(
            f"Expected an OpenSpiel policy, with action_probabilities, not {brief(trained)}."
        )
    if find_game(game).history is None:
        raise InputError(
            f"{find_game(game).title} has no history encoder, so a policy's information states "
            "cannot be rebuilt from its turns. Play it in OpenSpiel, against as_openspiel_policy."
        )
    return _Imported(trained, game, mode, seed)


@atomic_kernel
def _read(states: Array, legal: Array, paid: Array) -> tuple[int, int]:
    """The mover, and how many of `legal` it wrote. It writes `paid` only once the game is over."""
    state = states[0]
    if state.status != RUNNING:
        for seat in range(len(paid)):
            paid[seat] = engine.payoff(state, seat)
        return _TERMINAL, 0
    count = min(count_legal(state), len(legal))
    for index in range(count):
        legal[index] = nth_legal(state, index)
    return int(state.player), count


register_games()
