"""Chances and distances that observations and scripted play both use."""

import numpy as np

from matrio_env.compiler.bits import BitSet, count, members, only
from matrio_env.compiler.jit import jit
from matrio_env.games.conquest.pieces import (
    ARCHITECT,
    AT_DISTANCE,
    PLAYERS,
    RANK_COUNT,
    SQUARE_COUNT,
    STRAIGHTS,
    STRAIGHTS_WITH,
    TOKENS,
)
from matrio_env.games.conquest.state import State


def _win_chances() -> np.ndarray:
    sixes = np.zeros((TOKENS + 1, 2 * TOKENS + 1))
    sixes[0, 0] = 1
    for agents in range(TOKENS):
        sixes[agents + 1] = np.convolve(sixes[agents], [25 / 36, 10 / 36, 1 / 36])[:-2]
    fewer = np.cumsum(sixes, axis=1) - sixes
    beats = np.einsum("as,bs->ab", sixes, fewer)
    chances: np.ndarray = beats / np.maximum(beats + beats.T, 1e-9)
    return chances.astype(np.float32)


WIN_CHANCE = _win_chances()
"""By the sizes of two stacks: the chance that the first wins, if no card is played."""

_ONE_SUIT = 2**RANK_COUNT - 1
_NEAREST_IN_SUIT = np.bitwise_count(np.arange(_ONE_SUIT + 1)[:, None] & np.array(STRAIGHTS)).max(1)


def _two_dice_chances() -> np.ndarray:
    targets = np.array(AT_DISTANCE)[:, 1:].T
    step = (targets[..., None] >> np.arange(SQUARE_COUNT) & 1).astype(np.bool_)
    chances: np.ndarray = np.mean([a | b | a @ b | b @ a for a in step for b in step], axis=0)
    return chances.astype(np.float32)


_TWO_DICE = _two_dice_chances()
"""By two squares: the chance that two dice can take a stack from one to the other."""


@jit
def reach_chance(state: State, seat: int, source: int, square: int) -> float:
    return 1.0 if state.factions[seat] == ARCHITECT else float(_TWO_DICE[source, square])


@jit
def largest_rival(state: State, seat: int, square: int) -> int:
    largest = 0
    for offset in range(1, PLAYERS):
        largest = max(largest, state.agents[(seat + offset) % PLAYERS, square])
    return largest


@jit
def straight_with(hand: BitSet, card: int) -> int:
    """The most cards of one straight flush through `card` that `hand` would have, with it."""
    most = 0
    for index in members(STRAIGHTS_WITH[card]):
        most = max(most, count(STRAIGHTS[index] & (hand | only(card))))
    return most


@jit
def nearest_straight(hand: BitSet) -> int:
    """The most cards of one straight flush in `hand`."""
    most = 0
    for suit in range(4):
        most = max(most, int(_NEAREST_IN_SUIT[hand >> RANK_COUNT * suit & _ONE_SUIT]))
    return most
