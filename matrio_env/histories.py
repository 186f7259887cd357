"""One game's past: its start and its picks, and what each seat has seen of them."""

import functools
import hashlib
from array import array
from typing import NamedTuple

import numpy as np

from matrio_env.compiler.jit import kernel
from matrio_env.compiler.record import Array
from matrio_env.core import engine
from matrio_env.core.game import Options
from matrio_env.core.verbs import observe
from matrio_env.encoders import Encoding
from matrio_env.variant import Variant

__all__: list[str] = []

_NO_ACTION = -1


class _Trail(NamedTuple):
    """A digest of one seat's observations and actions, and how far it has got."""

    state: bytes
    actions_read: int = 0
    last_seen: bytes = b""
    digest: bytes = b""


class History:
    __slots__ = ("_start", "_trails", "_variant", "actions", "position")

    def __init__(self, variant: Variant, states: Array, position: Options | None) -> None:
        """`position` is None for a game that no deal leads to."""
        self._variant, self._start = variant, states.tobytes()
        self._trails: dict[int, _Trail] = {}
        self.position, self.actions = position, array("i")

    def copy(self) -> "History":
        other: History = object.__new__(History)
        other._variant, other._start, other._trails = self._variant, self._start, self._trails
        other.position, other.actions = self.position, self.actions[:]
        return other

    def known_to(self, seat: int, states: Array) -> "History":
        """The history of a world redrawn for `seat`. The deal and the picks would give it away."""
        other: History = History(self._variant, states, None)
        if not self._variant.game.history:
            trail = self._trail(seat)
            other._trails = {seat: trail._replace(state=other._start, actions_read=0)}
        return other

    def information_state(self, states: Array, seat: int) -> bytes:
        """`states` holds the game as it is now, which may be after a forfeit."""
        digest = b"" if self._variant.game.history else self._trail(seat).digest
        seen = _fullest_encoding(self._variant).of(states, np.array([seat]), np.zeros(1, np.int64))
        # Adding 0 turns -0 into 0.
        return hashlib.sha256(bytes([seat]) + digest + (seen + 0).tobytes()).digest()

    def _trail(self, seat: int) -> _Trail:
        """Where a game's state keeps no history, its picks are played again to see it."""
        state, read, last_seen, digest = self._trails.get(seat, _Trail(self._start))
        states, actions = self._variant.states_from(state), self.actions[read:]
        observation = np.empty(self._variant.game.observation.size, np.float32)
        for action in (_NO_ACTION, *actions):
            own = _step_and_observe(states, action, seat, observation)
            seen = observation.tobytes()
            # Another's secret pick changes nothing that the seat sees, so it must leave no mark.
            if own != _NO_ACTION or seen != last_seen:
                digest = hashlib.sha256(digest + own.to_bytes(4, signed=True) + seen).digest()
            last_seen = seen
        trail = _Trail(states.tobytes(), read + len(actions), last_seen, digest)
        # A new dict, since copies of this history share the old one.
        self._trails = self._trails | {seat: trail}
        return trail


@functools.lru_cache(64)
def _fullest_encoding(variant: Variant) -> Encoding:
    return Encoding("history" if variant.game.history else "flat", variant)


@kernel
def _step_and_observe(states: Array, action: int, seat: int, observation: Array) -> int:
    """The action, if it was the seat's own."""
    state = states[0]
    own = action if state.player == seat else _NO_ACTION
    if action != _NO_ACTION:
        engine.step(state, action)
    observe(state, seat, observation)
    return own
