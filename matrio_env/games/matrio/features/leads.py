"""The lead in MatriO: as it is, and as a move would leave it."""

import numpy as np

from matrio_env.compiler.bits import BitSet, has, lowest, members
from matrio_env.compiler.jit import jit
from matrio_env.compiler.vectors import Lanes, lanes, maximum
from matrio_env.games.matrio.pieces import PLAYERS, VALUE
from matrio_env.games.matrio.rules import State, claim_value

# A player's total after a card goes on some tray, as (total with a joker, gain per point).
Line = tuple[int, int]
Lines = tuple[Line, Line, Line, Line]
WORST = -(10**6)


@jit
def _line(state: State, seat: int, tray: int) -> Line:
    per_point = int(np.int64(state.leverage[seat % PLAYERS, tray]))
    return state.totals[seat % PLAYERS] - per_point * state.values[tray], per_point


@jit
def lines_of(state: State, seat: int, tray: int) -> Lines:
    """How each total would depend on a card that `seat` put on `tray`, starting with its own."""
    base, per_point = _line(state, seat, tray)
    claimed_base, claimed_per_point = claim_value(state, tray)
    return (
        (base + claimed_base, per_point + claimed_per_point),
        _line(state, seat + 1, tray),
        _line(state, seat + 2, tray),
        _line(state, seat + 3, tray),
    )


@jit
def total_on(line: Line, value: int) -> int:
    return line[0] + line[1] * value


@jit
def lead_on(lines: Lines, value: int) -> int:
    rival = max(total_on(lines[1], value), total_on(lines[2], value), total_on(lines[3], value))
    return total_on(lines[0], value) - rival


@jit
def _totals_after(state: State, seat: int, rises: Lanes) -> Lanes:
    return state.totals[seat % PLAYERS] + rises * lanes(state.leverage, seat % PLAYERS)


@jit
def leads_by_tray(state: State, seat: int, value: int) -> Lanes:
    """`lead_on` for every tray at once. It leaves out the cells that a card would claim."""
    rises = value - lanes(state.values)
    rival = maximum(_totals_after(state, seat + 1, rises), _totals_after(state, seat + 2, rises))
    return _totals_after(state, seat, rises) - maximum(rival, _totals_after(state, seat + 3, rises))


@jit
def extremes(cards: BitSet) -> tuple[int, int]:
    high = low = VALUE[lowest(cards)] if cards else 0
    for card in members(cards):
        high, low = max(high, VALUE[card]), min(low, VALUE[card])
    return high, low


@jit
def lead_of(state: State, seat: int) -> int:
    rival = WORST
    for offset in range(1, PLAYERS):
        other = (seat + offset) % PLAYERS
        rival = max(rival, WORST if has(state.out, other) else state.totals[other])
    return min(state.totals[seat] - rival, 500)
