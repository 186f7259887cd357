"""What training may see and a player may not: the hidden blocks, and the global state."""

import numpy as np
from gymnasium import spaces

from matrio_env.compiler.jit import kernel
from matrio_env.core.errors import InputError
from matrio_env.core.game import nothing_unseen
from matrio_env.core.verbs import observe, reveal
from matrio_env.encoders.base import Encoding
from matrio_env.games.variant import Variant


class Hidden(Encoding):
    """The truth of what a seat cannot see, as named blocks."""

    def __init__(self, variant: Variant) -> None:
        game = variant.game
        if game.hidden is None:
            raise InputError(f"{game.title} declares no hidden blocks.")
        super().__init__(variant, game.hidden, game.hidden.space())

    def of(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> dict[str, np.ndarray]:
        vectors = np.empty((len(rows), self._layout.size), np.float32)
        _reveal_rows(states, rows, seats, vectors)
        return self._layout.split(vectors)


class GlobalState(Encoding):
    """Every seat's flat observation, going round the table from one seat, then what none sees."""

    space: spaces.Box

    def __init__(self, variant: Variant) -> None:
        game, seen = variant.game, variant.game.observation
        if isinstance(game.unseen, str):
            self._hidden = Hidden(variant)
            self._unseen = int(np.prod(self._hidden.layout[game.unseen].shape))
        else:
            self._unseen = len(game.unseen(variant.new_states(1)[0]))
        low = np.append(np.tile(seen.low, game.players), np.zeros(self._unseen, np.float32))
        high = np.append(np.tile(seen.high, game.players), np.ones(self._unseen, np.float32))
        super().__init__(variant, seen, spaces.Box(low, high))

    def of(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> np.ndarray:
        game, size = self._variant.game, self._layout.size
        vectors = np.empty((len(rows), game.players * size + self._unseen), np.float32)
        _observe_all_seats(states, rows, seats, size, vectors)
        unseen = vectors[:, game.players * size :]
        if isinstance(game.unseen, str):
            unseen[:] = self._hidden.of(states, seats, rows)[game.unseen].reshape(unseen.shape)
        elif game.unseen is not nothing_unseen:
            unseen[:] = np.reshape([game.unseen(states[row]) for row in rows], unseen.shape)
        return vectors


@kernel
def _reveal_rows(
    states: np.ndarray, rows: np.ndarray, seats: np.ndarray, vectors: np.ndarray
) -> None:
    for index in range(len(rows)):
        reveal(states[rows[index]], seats[index], vectors[index])


@kernel
def _observe_all_seats(
    states: np.ndarray, rows: np.ndarray, seats: np.ndarray, size: int, vectors: np.ndarray
) -> None:
    for index in range(len(rows)):
        state, vector = states[rows[index]], vectors[index]
        for offset in range(state.players):
            seat = (seats[index] + offset) % state.players
            observe(state, seat, vector[offset * size : (offset + 1) * size])
