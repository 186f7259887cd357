"""Discounted counterfactual regret minimisation (Brown and Sandholm, 2019), seat by seat."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from matrio_env.baselines.policies.table import TablePolicy
from matrio_env.baselines.solving.sequence_form import (
    EVERY_SEAT,
    add_gradient,
    best_responses,
    table_of,
    write_plan,
)
from matrio_env.baselines.solving.tree import Progress, Tree, build_tree, no_progress
from matrio_env.compiler.jit import kernel
from matrio_env.core.errors import real_number, whole_number
from matrio_env.core.game import Options
from matrio_env.games.variant import Variant

__all__ = ["Solution", "solve"]

# The paper's alpha and gamma: how fast gains and old strategies are forgotten. Losses are forgotten
# at once, as in CFR+, since with the paper's beta of 0 the small Letter Grid stalls above 0.01.
_ALPHA, _GAMMA = 1.5, 4.0
_GROWTH_BETWEEN_CHECKS = 1.1


@dataclass(frozen=True)
class Solution:
    policy: TablePolicy
    """The average strategy. It has `save(path)`."""
    values: tuple[float, ...]
    """Each seat's expected reward under it."""
    curve: list[dict[str, float]]
    """Rows of `iterations`, `seconds` and `exploitability`. The last is the policy's."""

    @property
    def exploitability(self) -> float:
        return self.curve[-1]["exploitability"]


def solve(
    game: str,
    *,
    target: float = 0.001,
    minutes: float = 10,
    iterations: int | None = None,
    options: Options | None = None,
    progress: Progress = no_progress,
    on_result: Callable[[Solution], None] | None = None,
) -> Solution:
    """Iterate until exploitability is below `target`, or `minutes` or `iterations` run out.

    Only with two players is it sure to fall. On Ctrl-C, `on_result` still gets the solution so far.
    """
    started = time.monotonic()
    target = real_number("target", target, 0, 1e9)
    deadline = started + 60 * real_number("minutes", minutes, 0, 1e7)
    most = whole_number("iterations", 10**9 if iterations is None else iterations, 1, 10**9)
    solver = _Solver(build_tree(Variant(game, options or {}), progress))
    curve, due, is_spent = list[dict[str, float]](), 1.0, False

    def measure() -> tuple[float, ...]:
        values, responses, _ = best_responses(solver.tree, solver.average)
        row = {"iterations": solver.iterations, "seconds": time.monotonic() - started}
        curve.append(row | {"exploitability": float((responses - values).mean())})
        return tuple(values.tolist())

    values: tuple[float, ...] = ()
    is_measured = False
    try:
        while not (is_measured and (is_spent or curve[-1]["exploitability"] < target)):
            is_measured = False
            solver.iterate()
            is_spent = solver.iterations == most or time.monotonic() > deadline
            if is_spent or solver.iterations >= due:
                values = measure()
                due = solver.iterations * _GROWTH_BETWEEN_CHECKS
                is_measured = True
            label = (
                f"Iteration {solver.iterations}, exploitability {curve[-1]['exploitability']:.5f}"
            )
            progress(label, int(time.monotonic() - started), int(deadline - started))
    finally:
        values = values if is_measured else measure()
        about = {"solver": "discounted CFR", **curve[-1]}
        solution = Solution(table_of(solver.tree, solver.strategy(), about), values, curve)
        if on_result:
            on_result(solution)
    return solution


class _Solver:
    def __init__(self, tree: Tree) -> None:
        self.tree, self.iterations = tree, 0
        self.average, self._regrets, self._gradient = np.zeros((3, tree.sequences))
        self._plan = np.ones(tree.sequences)
        write_plan(tree.states, EVERY_SEAT, self._regrets, self._plan)

    def iterate(self) -> None:
        tree, turn = self.tree, self.iterations + 1
        kept = turn**_ALPHA / (turn**_ALPHA + 1)
        for seat in range(tree.variant.game.players):
            add_gradient(tree, seat, self._plan, self._gradient)
            sums = (self._regrets, self._gradient, self._plan, self.average)
            _update(tree.states, seat, kept, float(turn) ** _GAMMA, *sums)
            write_plan(tree.states, seat, self._regrets, self._plan)
        self.iterations = turn

    def strategy(self) -> np.ndarray:
        strategy = np.empty(self.tree.sequences)
        _normalise(self.tree.states, self.average, strategy)
        return strategy


@kernel
def _update(
    states: np.ndarray,
    seat: int,
    kept: float,
    weight: float,
    regrets: np.ndarray,
    gradient: np.ndarray,
    plan: np.ndarray,
    average: np.ndarray,
) -> None:
    """From the seat's last choices back. It leaves their gradient zeroed for the next turn."""
    for index in range(len(states) - 1, -1, -1):
        state = states[index]
        if state["seat"] != seat:
            continue
        first, count, total, earned, evenly = state["first"], state["count"], 0.0, 0.0, 0.0
        for sequence in range(first, first + count):
            total += regrets[sequence]
            earned += regrets[sequence] * gradient[sequence]
            evenly += gradient[sequence]
        value = earned / total if total > 0 else evenly / count
        for sequence in range(first, first + count):
            regret = regrets[sequence] + gradient[sequence] - value
            regrets[sequence] = max(regret, 0.0) * kept
            average[sequence] += weight * plan[sequence]
            gradient[sequence] = 0
        gradient[state["parent"]] += value


@kernel
def _normalise(states: np.ndarray, weights: np.ndarray, strategy: np.ndarray) -> None:
    for index in range(len(states)):
        first, count, total = states[index]["first"], states[index]["count"], 0.0
        for sequence in range(first, first + count):
            total += weights[sequence]
        for sequence in range(first, first + count):
            strategy[sequence] = weights[sequence] / total if total > 0 else 1 / count
