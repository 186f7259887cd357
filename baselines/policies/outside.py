"""Another library's model as a policy: the encoder that it reads, its state, and a first try."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from matrio_env.baselines.policies.models import ScoringPolicy, evaluating
from matrio_env.baselines.policies.turns import Turns
from matrio_env.core.chance import new_generators, seed_range
from matrio_env.core.errors import InputError, brief
from matrio_env.encoders import ENCODERS, Encoder, Encoding, Observation, encoding_of, select
from matrio_env.envs.batch import GameBatch
from matrio_env.games.variant import Variant

Space = spaces.Space[Any]
State = dict[Any, np.ndarray]
"""A recurrent network's named states, each with a row for every decision."""
# Unlike the size of any axis that a model is likely to confuse with it.
_ROWS_TRIED = 7


class Outputs(NamedTuple):
    logits: np.ndarray
    state: State
    values: np.ndarray | None = None


class OutsidePolicy(ScoringPolicy):
    """A library's adapter writes `forward`. A model that cannot play is refused at once.

    A row of memory holds a flag that the seat has moved, and then each of the network's states.
    """

    values_are_wins = False  # a critic holds whatever discount and shaping it trained with

    def __init__(
        self,
        network: Any,
        space: Space | None,
        game: str,
        name: str,
        encoder: str | Encoder | None = None,
        mode: str = "sample",
        seed: int | None = None,
    ) -> None:
        """`space` is that of the observations that the model trained on, if it keeps one."""
        if space is not None:
            encoder = encoder_for(form_of(space), lambda own: own == space, game, encoder)
        elif encoder is None:
            encoder = _assumed_encoder(network, game)
        super().__init__(None, game, name, encoder=encoder, mode=mode, seed=seed, network=network)
        self._space = space
        self._state_shapes: dict[Any, tuple[int, ...]] = {}
        variant = Variant(self.game, {})
        if not _is_sized_by_options(self.encoder, variant):
            self.encoding_for(variant)

    @abstractmethod
    def forward(self, observation: Observation, mask: np.ndarray, state: State) -> Outputs:
        """Call the network. `mask` is boolean, and `state` is empty at a seat's first decision."""

    @property
    def device(self) -> Any:
        return next((each.device for each in self._network.parameters()), "cpu")

    def encoding_for(self, variant: Variant) -> Encoding:
        is_tried = variant in self._encodings
        encoding = super().encoding_for(variant)
        if not is_tried:
            games = GameBatch(self.game, _ROWS_TRIED, 0, encoder=encoding, **variant.options)
            games.reset()
            try:
                self._try_on(games)
            except Exception as error:
                del self._encodings[variant]
                cause = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
                raise InputError(
                    f"The model {self.name!r} cannot play {self.game} with the encoder "
                    f"{self._encoder_name!r}. It must have trained on that game and encoder, and "
                    f"not on whole moves. {cause}{error}"
                ) from error
        return encoding

    def scores(self, turns: Turns) -> tuple[np.ndarray, np.ndarray | None]:
        if self._space is not None:
            self._require(self._space, turns)
        mask = turns.action_mask.astype(np.bool_)
        if not self.memory_size:
            outputs = self.forward(turns.observation, mask, {})
            return outputs.logits, outputs.values
        logits, is_first = np.empty(mask.shape), turns.memory[:, 0] == 0
        # First decisions get no state at all, since a network need not start from zeros.
        for rows, has_state in ((is_first, False), (~is_first, True)):
            if rows.any():
                state = self._state_in(turns.memory[rows]) if has_state else {}
                outputs = self.forward(select(turns.observation, rows), mask[rows], state)
                logits[rows], turns.memory[rows] = outputs.logits, _memory_of(outputs.state)
        return logits, None

    def _try_on(self, games: GameBatch) -> None:
        """Play a few decisions. Not every library declares a state, so this also finds its form."""
        generators = new_generators(seed_range(0, len(games), 1))
        turns = Turns(games, generators, np.zeros((len(games), self.memory_size), np.float32))
        self.distribution(turns)
        with evaluating(self._network):
            state = self.forward(turns.observation, turns.action_mask.astype(np.bool_), {}).state
        self._state_shapes = {name: part.shape[1:] for name, part in state.items()}
        self.memory_size = _memory_of(state).shape[1] if state else 0

    def _state_in(self, memory: np.ndarray) -> State:
        state, start = {}, 1
        for name, shape in self._state_shapes.items():
            stop = start + math.prod(shape)
            state[name], start = memory[:, start:stop].reshape(-1, *shape).copy(), stop
        return state


def _memory_of(state: State) -> np.ndarray:
    parts = [part.reshape(len(part), -1) for part in state.values()]
    return np.hstack([np.ones((len(parts[0]), 1)), *parts])


def form_of(space: Space) -> object:
    """The shapes and types, in the order that a network reads them."""
    if isinstance(space, spaces.Dict):
        return [(key, form_of(part)) for key, part in space.items()]
    return f"{space.dtype}{list(space.shape or ())}"


def encoder_for(
    form: object, has_bounds: Callable[[Space], bool], game: str, named: str | Encoder | None
) -> str | Encoder:
    """The encoder whose space has this form and these bounds. A `named` one must be such."""

    def fits(space: Space) -> bool:
        return form_of(space) == form and has_bounds(space)

    variant = Variant(game, {})
    may_fit_other_options = False
    if named is not None:
        usual = encoding_of(named, variant).space
        if fits(usual):
            return named
        may_fit_other_options = form_of(usual) != form and _is_sized_by_options(named, variant)
    # Without the declaration that it needs, each of these is absent or the same as another.
    needs = {"history": "history", "features": "features", "detailed": "details"}
    names = [name for name in ENCODERS if getattr(variant.game, needs.get(name, "name"))]
    found = [name for name in names if fits(encoding_of(name, variant).space)]
    if named is None and len(found) == 1:
        return found[0]
    if found:
        raise InputError(
            f"The model trained on the encoder {' or '.join(map(repr, found))}"
            + ("" if named is None else f", not {brief(named)}")
            + ". Pass the encoder that it trained on."
        )
    if named is not None and may_fit_other_options:
        return named
    raise InputError(
        f"The model's observations, {brief(form)}, differ in shape, type or bounds from those of "
        f"{'every encoder' if named is None else brief(named)} in {game}. It trained on another "
        "game, or under a wrapper that changes observations, such as a frame stack. Pass the "
        "encoder if it is your own, or if the game's options change its size."
    )


def _is_sized_by_options(encoder: str | Encoder, variant: Variant) -> bool:
    """If so, a model can be checked only once the options are known."""
    has_history = encoder == "history" or getattr(encoder, "wants_history", False)
    return bool(has_history and variant.game.history and variant.game.options)


def _assumed_encoder(network: Any, game: str) -> str:
    """`flat`, where other encoders fail by their shape. But `compact` has the same."""
    scale = encoding_of("compact", Variant(game, {})).layout.scale
    held = [*network.buffers(), *(v for part in network.modules() for v in vars(part).values())]
    for each in held:
        is_alike = hasattr(each, "tolist") and getattr(each, "shape", None) == scale.shape
        if is_alike and (scale != 1).any() and np.allclose(each.tolist(), scale):
            raise InputError(
                "The model holds the scale of the encoder 'compact'. "
                "Pass the encoder that it trained on."
            )
    return "flat"
