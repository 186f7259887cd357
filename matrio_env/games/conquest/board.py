"""Agents on the board, and seats round the table."""

from matrio_env.compiler.bits import BitSet, count, has, only
from matrio_env.compiler.jit import jit
from matrio_env.core.state import NOBODY
from matrio_env.games.conquest.pieces import (
    A_FILE,
    FALLING_DIAGONAL,
    FIRST_RANK,
    PLAYERS,
    RISING_DIAGONAL,
)
from matrio_env.games.conquest.state import State


@jit
def add_agents(state: State, seat: int, square: int, number: int) -> None:
    """Put agents on a square, or take them off with a negative `number`."""
    state.agents[seat, square] += number
    state.totals[seat] += number
    state.occupied[seat] &= ~only(square)
    state.occupied[seat] |= only(square) if state.agents[seat, square] else 0


@jit
def owners_on(state: State, square: int) -> BitSet:
    owners = 0
    for seat in range(PLAYERS):
        owners |= only(seat) if has(state.occupied[seat], square) else 0
    return owners


@jit
def held_by_rivals(state: State, seat: int) -> BitSet:
    squares = 0
    for offset in range(1, PLAYERS):
        squares |= state.occupied[(seat + offset) % PLAYERS]
    return squares


@jit
def contested(state: State) -> BitSet:
    once = twice = 0
    for seat in range(PLAYERS):
        twice |= once & state.occupied[seat]
        once |= state.occupied[seat]
    return twice


@jit
def full_lines(state: State, seat: int) -> int:
    ranks = files = squares = state.occupied[seat]
    # Fold each rank onto the a-file, and each file onto the first rank.
    for shift in (1, 2, 4):
        ranks &= ranks >> shift
        files &= files >> 8 * shift
    lines = count(ranks & A_FILE) + count(files & FIRST_RANK)
    return lines + int(not RISING_DIAGONAL & ~squares) + int(not FALLING_DIAGONAL & ~squares)


@jit
def has_most_squares(state: State, seat: int) -> bool:
    for offset in range(1, PLAYERS):
        if count(state.occupied[(seat + offset) % PLAYERS]) >= count(state.occupied[seat]):
            return False
    return True


@jit
def has_most_lines(state: State, seat: int) -> bool:
    lines = full_lines(state, seat)
    for offset in range(1, PLAYERS):
        if not lines or full_lines(state, (seat + offset) % PLAYERS) >= lines:
            return False
    return True


@jit
def first_from(seats: BitSet, seat: int) -> int:
    """The first of `seats` round the table, starting at `seat`."""
    for offset in range(PLAYERS):
        if has(seats, (seat + offset) % PLAYERS):
            return (seat + offset) % PLAYERS
    return NOBODY


@jit
def seen_from(seat: int, seats: BitSet) -> BitSet:
    """`seats`, counted from `seat`."""
    return ((seats | seats << PLAYERS) >> seat) & (only(PLAYERS) - 1)


@jit
def seat_of(state: State, faction: int) -> int:
    for seat in range(PLAYERS):
        if state.factions[seat] == faction:
            return seat
    return NOBODY
