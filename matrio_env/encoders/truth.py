"""What training may see and a player may not: the global state, and the hidden blocks."""

import numpy as np
from gymnasium import spaces

from matrio_env.compiler.jit import kernel
from matrio_env.core.errors import InputError
from matrio_env.core.game import Game, nothing_unseen
from matrio_env.core.layout import Layout
from matrio_env.core.verbs import observe, reveal
from matrio_env.games.variant import Variant

__all__: list[str] = []


def hidden_layout(game: Game) -> Layout:
    if game.hidden is None:
        raise InputError(f"{game.title} declares no hidden blocks.")
    return game.hidden


def hidden_blocks(
    game: Game, states: np.ndarray, seats: np.ndarray, rows: np.ndarray
) -> dict[str, np.ndarray]:
    layout = hidden_layout(game)
    vectors = np.empty((len(rows), layout.size), np.float32)
    _reveal_rows(states, rows, seats, vectors)
    return layout.split(vectors)


def global_state(game: Game, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Every seat's flat observation, going round the table from `seats`, then what none sees."""
    if isinstance(game.unseen, str):
        unseen = hidden_blocks(game, states, seats, rows)[game.unseen]
    elif game.unseen is nothing_unseen:
        unseen = np.empty(0)
    else:
        unseen = np.array([game.unseen(states[row]) for row in rows])
    unseen = unseen.reshape(len(rows), unseen.size // max(len(rows), 1))
    observed = game.players * game.observation.size
    vectors = np.empty((len(rows), observed + unseen.shape[1]), np.float32)
    _observe_all_seats(states, rows, seats, game.observation.size, vectors)
    vectors[:, observed:] = unseen
    return vectors


def global_state_space(variant: Variant) -> spaces.Box:
    game = variant.game
    if isinstance(game.unseen, str):
        unseen = int(np.prod(hidden_layout(game)[game.unseen].shape))
    else:
        unseen = len(game.unseen(variant.new_states(1)[0]))
    return spaces.Box(
        np.append(np.tile(game.observation.low, game.players), np.zeros(unseen, np.float32)),
        np.append(np.tile(game.observation.high, game.players), np.ones(unseen, np.float32)),
    )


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
