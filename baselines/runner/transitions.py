"""Each seat's own episode, out of games in which the seats take turns.

A seat is visited when it is to move, and once more when its episode has ended. A transition runs
from one of its visits to the next, whoever moved in between. So a visit is that seat's timestep.
"""

from typing import NamedTuple

import numpy as np

from matrio_env.baselines.runner.runner import CALLER, Runner
from matrio_env.baselines.runner.shaping import Shaping
from matrio_env.compiler.bits import has, members, only
from matrio_env.compiler.jit import kernel
from matrio_env.core import engine
from matrio_env.core.state import FINISHED, RUNNING
from matrio_env.envs.batch import Positions

_VISIT = np.dtype(
    [
        ("seat", np.int64),  # the mover's, if nobody is visited
        ("payoff", np.float64),  # what the game has paid the seat
        ("reward", np.float64),  # the payoff and any shaping, since the seat's last visit
        ("is_visit", np.bool_),  # false if none of the caller's seats is due one
        ("first", np.bool_),  # the seat's first visit in this game
        ("leaving", np.bool_),  # its last visit: terminated or truncated
        ("terminated", np.bool_),
        ("out", np.bool_),
        ("forfeit", np.bool_),
        ("visited", np.int8),  # the set of seats visited in this game
        ("left", np.int8),  # and of those that have been told of their end
    ],
    align=True,
)


class SeatStream:
    """Visits the caller's seats in a runner's games. `visits` holds each game's latest."""

    def __init__(self, runner: Runner, shaping: float = 0.0, gamma: float | None = None) -> None:
        self._runner, batch = runner, runner.batch
        self._shaping = Shaping(batch.variant.game, len(batch), shaping, gamma)
        self.visits = np.zeros(len(batch), _VISIT)

    def deal(
        self, rows: np.ndarray, seeds: np.ndarray | None = None, positions: Positions = None
    ) -> None:
        self._runner.deal(rows, seeds, positions)
        self.visits["visited"][rows] = self.visits["left"][rows] = 0

    def visit(self, rows: np.ndarray) -> None:
        """Visit a seat whose episode has ended, or else the mover, if that is the caller's."""
        runner, visits = self._runner, self.visits
        runner.batch.apply(_visit, runner.seating, rows, visits)
        if self._shaping.weight:
            rows = rows[visits["is_visit"][rows]]
            seats, terminated = visits["seat"][rows], visits["terminated"][rows]
            shaped = self._shaping.pay(runner.batch, rows, seats, terminated)
            visits["reward"][rows] += np.where(visits["first"][rows], 0.0, shaped)


class Links(NamedTuple):
    """Indices of visits. Each seat's transitions lie together and in order."""

    starts: np.ndarray
    ends: np.ndarray
    """Where a seat left without ever moving, its one visit is both start and end."""
    waiting: np.ndarray
    """The decisions whose outcome has yet to come."""

    @property
    def goes_on(self) -> np.ndarray:
        """Whether the next transition starts where this one ends."""
        return np.append(self.starts[1:] == self.ends[:-1], False)[: len(self.starts)]


def link(seats: np.ndarray, first: np.ndarray, leaving: np.ndarray) -> Links:
    """Pair up visits, given in order of time. `seats` has its own number for each game's seat."""
    order = np.argsort(seats, kind="stable")
    first, leaving = first[order], leaving[order]
    is_latest = np.append(np.diff(seats[order]) != 0, True)[: len(order)]
    # A game that was dealt afresh from outside leaves decisions that no outcome will reach.
    is_followed = ~is_latest & ~leaving & ~np.roll(first, -1)
    starts = np.flatnonzero(is_followed | (first & leaving))
    return Links(order[starts], order[starts + is_followed[starts]], order[is_latest & ~leaving])


@kernel
def _visit(states: np.ndarray, seating: np.ndarray, rows: np.ndarray, visits: np.ndarray) -> None:
    for row in rows:
        state, visit = states[row], visits[row]
        seat, leaving = state.player, False
        ended = state.out if state.status == RUNNING else only(state.players) - 1
        for other in members(ended & ~visit["left"]):
            if seating[row, other] == CALLER and not leaving:
                seat, leaving = other, True
        is_asked = seating[row, seat] == CALLER and not has(ended, seat)
        visit["seat"], visit["leaving"], visit["is_visit"] = seat, leaving, leaving or is_asked
        visit["first"] = visit["is_visit"] and not has(visit["visited"], seat)
        visit["out"], visit["forfeit"] = has(state.out, seat), has(state.forfeited, seat)
        visit["terminated"] = leaving and (state.status == FINISHED or visit["out"])
        visit["payoff"] = visit["reward"] = engine.payoff(state, seat) if leaving else 0.0
        visit["visited"] |= only(seat) * visit["is_visit"]
        visit["left"] |= only(seat) * leaving
