"""A game in progress, as an OpenSpiel state."""

import functools
import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pyspiel

from matrio_env.compiler.jit import atomic_kernel
from matrio_env.core import engine
from matrio_env.core.errors import (
    IllegalActionError,
    whole_number,
)
from matrio_env.core.state import RUNNING, count_legal, nth_legal
from matrio_env.encoders import encoding_of
from matrio_env.envs.aec import GameEnv
from matrio_env.games.variant import Variant

_TERMINAL = int(pyspiel.PlayerId.TERMINAL)
_ONLY_ROW = np.zeros(1, np.int64)


class Position:
    """One moment of a game. It stands still, so clones of a state share it."""

    __slots__ = (
        "_base",
        "_env",
        "_keys",
        "_record",
        "_since",
        "legal",
        "paid",
        "player",
        "variant",
    )

    def __init__(
        self,
        variant: Variant,
        states: np.ndarray,
        base: Callable[[], GameEnv],
        since: tuple[int, ...] = (),
    ) -> None:
        """`base` makes an env from which the picks `since` lead here. Most uses need none."""
        self.variant, self._record, self._base, self._since = variant, states.tobytes(), base, since
        self._env: GameEnv | None = None
        self._keys: dict[int, str] = {}
        legal, paid = np.empty(len(variant.game.actions), np.int64), np.zeros(variant.game.players)
        self.player, count = _read(states, legal, paid)
        self.legal, self.paid = tuple(legal[:count].tolist()), tuple(paid.tolist())

    def __deepcopy__(self, memo: object) -> "Position":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return position_of, (self.env(),)

    def after(self, action: int) -> "Position":
        states = self.variant.states_from(self._record)
        if not self.legal:
            raise IllegalActionError(f"The game is over, so action {action} cannot be taken.")
        if action not in self.legal:
            raise self.variant.refusal(states[0], action)
        engine.advance_one(states, action)
        return Position(self.variant, states, self._base, (*self._since, action))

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

    def tensor(self, encoder: str, seat: int) -> np.ndarray:
        states, seats = self.variant.states_from(self._record), np.array([self.checked(seat)])
        row: np.ndarray = encoding_of(encoder, self.variant).of(states, seats, _ONLY_ROW)[0]
        return row

    def digest(self, encoder: str, seat: int, past: bytes = b"") -> str:
        """A string that holds it has only one tensor, as OpenSpiel expects."""
        # Adding 0 turns -0 into 0.
        return hashlib.sha256(past + (self.tensor(encoder, seat) + 0).tobytes()).hexdigest()[:32]

    def information_state(self, seat: int) -> str:
        if seat not in self._keys:
            if self.variant.game.history:
                self._keys[seat] = self.digest("history", seat)
            else:
                past = self.env().information_state(f"player_{seat}")
                self._keys[seat] = self.digest("flat", seat, past)
        return self._keys[seat]

    def checked(self, seat: int) -> int:
        return whole_number("player", seat, 0, len(self.paid) - 1)


def position_of(env: GameEnv) -> Position:
    return Position(env.variant, env.raw_states(), env.clone)


class Undealt:
    """A position that is dealt on first use.

    OpenSpiel makes each clone from a new initial state, which must not use up a deal.
    """

    def __init__(self, deal: Callable[[], Position]) -> None:
        self._deal = deal

    @functools.cached_property
    def _dealt(self) -> Position:
        return self._deal()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._dealt, name)

    def __deepcopy__(self, memo: object) -> Position:
        return self._dealt

    def __reduce__(self) -> tuple[Any, ...]:
        return self._dealt.__reduce__()


class SpielState(pyspiel.State):
    """A game in progress. Calls that would only come back here from C++ are answered directly."""

    def __init__(self, game: Any, position: Any) -> None:
        super().__init__(game)
        self._position: Position = position
        self._start: Position = position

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
        at = self._position
        seat = at.checked(self._seat(player))
        return f"{seat}:{at.information_state(seat)}"

    def observation_string(self, player: int | None = None) -> str:
        # The board leaves out some of what the tensor shows, such as covered cards.
        at, seat = self._position, self._seat(player)
        return f"{at.text(seat)}\nobservation {at.digest('flat', seat)}"

    def information_state_tensor(self, player: int | None = None) -> list[float]:
        return list(self._position.tensor("history", self._seat(player)).tolist())

    def observation_tensor(self, player: int | None = None) -> list[float]:
        return list(self._position.tensor("flat", self._seat(player)).tolist())

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "SpielState":
        """A state that `player` cannot tell from this one. Its `history()` is empty."""
        at = self._position
        seat, seed = at.checked(player), int(sampler() * 2**53)
        world = at.env().resample_hidden(f"player_{seat}", seed)
        return SpielState(self.get_game(), position_of(world))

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


def _restored_state(game: Any, text: str) -> Any:
    return game.deserialize_state(text)


@atomic_kernel
def _read(states: np.ndarray, legal: np.ndarray, paid: np.ndarray) -> tuple[int, int]:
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
