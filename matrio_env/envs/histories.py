"""One game's past: its start and its picks, and what each seat has seen of them."""

import hashlib
import json
from array import array
from typing import NamedTuple

import numpy as np

from matrio_env.compiler.jit import kernel
from matrio_env.core import engine
from matrio_env.core.errors import InputError
from matrio_env.core.game import Options
from matrio_env.core.state import RUNNING
from matrio_env.encoders import encoding_of
from matrio_env.games.variant import Variant

_NO_ACTION = -1


class _Trail(NamedTuple):
    """A digest of one seat's views and actions, and how far it has got."""

    state: bytes
    actions_read: int = 0
    last_seen: bytes = b""
    digest: bytes = b""


class History:
    __slots__ = ("_inherited", "_start", "_trails", "_variant", "actions", "lost_for", "position")

    def __init__(self, variant: Variant, states: np.ndarray, position: Options | None) -> None:
        """`position` is None for a game that no deal leads to."""
        self._variant, self._start = variant, states.tobytes()
        self._trails: dict[int, _Trail] = {}
        # For a redrawn world's seat: the histories that led here, until its trail is first needed.
        self._inherited: dict[int, tuple[History, ...]] = {}
        self.position, self.actions = position, array("i")
        self.lost_for: frozenset[int] = frozenset()
        """The seats that may have seen picks before the start, which nobody kept."""

    def copy(self) -> "History":
        other: History = object.__new__(History)
        other._variant, other._start, other._trails = self._variant, self._start, self._trails
        other._inherited, other.position = self._inherited, self.position
        other.actions, other.lost_for = self.actions[:], self.lost_for
        return other

    def __getstate__(self) -> tuple[None, dict[str, object]]:
        # A saved world must not hold the real game.
        for seat in self._inherited:
            self._trail(seat)
        return None, {name: getattr(self, name) for name in self.__slots__}

    def known_to(self, seat: int, states: np.ndarray) -> "History":
        """The history of a world redrawn for `seat`. The deal and the picks would give it away."""
        other: History = History(self._variant, states, None)
        other.lost_for = self.lost_for & {seat}
        if not self._variant.game.history:
            latest: History = self.copy()
            latest._inherited = {}
            other._inherited = {seat: (*self._inherited.get(seat, ()), latest)}
        return other

    def information_state(self, states: np.ndarray, seat: int) -> bytes:
        """`states` holds the game as it is now, which may be after a forfeit."""
        game = self._variant.game
        if game.history:
            # Not the observation's own blocks, which may show that another's pick has been made.
            past = self._encoded("history", states, seat, game.observation.size)
            if states[0]["forfeited"]:
                past += self._seen(self._before_any_forfeit(states.tobytes()), seat)
        elif seat in self.lost_for:
            raise InputError(
                f"This game of {game.title} comes from a batch, which keeps none of its earlier "
                "picks, so it has no information state. Play it in an env from matrio_env.make."
            )
        else:
            past = self._trail(seat).digest
        return hashlib.sha256(past + self._seen(states, seat)).digest()

    def _trail(self, seat: int) -> _Trail:
        """Where a game's state keeps no history, its picks are played again to see it."""
        trail = None
        for history in (*self._inherited.get(seat, ()), self):
            earlier: History = history
            trail = earlier._read_on(seat, trail)
        assert trail is not None
        # New dicts, since copies of this history share the old ones.
        self._trails = self._trails | {seat: trail}
        self._inherited = {other: each for other, each in self._inherited.items() if other != seat}
        return trail

    def _read_on(self, seat: int, before: _Trail | None) -> _Trail:
        """`before` is where the seat's trail ended in the game that this one was redrawn from."""
        first = _Trail(self._start, 0, *before[2:]) if before else _Trail(self._start)
        state, read, last_seen, digest = self._trails.get(seat, first)
        states, actions = self._before_any_forfeit(state), self.actions[read:]
        for action in actions if digest else (_NO_ACTION, *actions):
            own = _step(states, action, seat)
            seen = self._seen(states, seat)
            # Another's secret pick changes nothing that the seat sees, so it must leave no mark.
            if own != _NO_ACTION or seen != last_seen:
                digest = hashlib.sha256(digest + own.to_bytes(4, signed=True) + seen).digest()
            last_seen = seen
        return _Trail(states.tobytes(), read + len(actions), last_seen, digest)

    def _seen(self, states: np.ndarray, seat: int) -> bytes:
        """The seat's view, which can show more than an observation; and that too, at its turn."""
        view = self._variant.game.view(states[0], seat)
        observed = self._encoded("flat", states, seat) if view["to_move"] == seat else b""
        return json.dumps(view, sort_keys=True).encode() + observed

    def _encoded(self, encoder: str, states: np.ndarray, seat: int, start: int = 0) -> bytes:
        encoding = encoding_of(encoder, self._variant)
        rows = encoding.of(states, np.array([seat]), np.zeros(1, np.int64))
        # Adding 0 turns -0 into 0.
        return bytes((np.asarray(rows)[0, start:] + 0).tobytes())

    def _before_any_forfeit(self, state: bytes) -> np.ndarray:
        """A forfeit hides the half-made move, which its maker still remembers."""
        states = self._variant.states_from(state)
        if states[0]["forfeited"]:
            states["out"] &= ~states["forfeited"]
            states["forfeited"], states["winners"], states["status"] = 0, 0, RUNNING
        return states


@kernel
def _step(states: np.ndarray, action: int, seat: int) -> int:
    """The action, if it was the seat's own."""
    state = states[0]
    own = action if state.player == seat else _NO_ACTION
    if action != _NO_ACTION:
        engine.step(state, action)
    return own
