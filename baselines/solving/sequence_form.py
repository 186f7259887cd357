"""Sums over a game's tree. Every array here has an entry for each sequence.

A strategy gives each sequence its chance at its own information state. Its plan multiplies those
along each seat's own choices. A gradient is what a sequence earns at once against the others.
"""

from typing import Any

import numpy as np

from matrio_env.baselines.network.weights import TABLE, Weights
from matrio_env.baselines.policies.table import TablePolicy
from matrio_env.baselines.solving.tree import Tree
from matrio_env.compiler.jit import kernel

EVERY_SEAT = -1


def plan_of(tree: Tree, strategy: np.ndarray) -> np.ndarray:
    plan = np.ones(tree.sequences)
    write_plan(tree.states, EVERY_SEAT, strategy, plan)
    return plan


def best_responses(tree: Tree, strategy: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each seat's value, each one's best response's, and the strategy of those responses."""
    plan, gradient = plan_of(tree, strategy), np.zeros(tree.sequences)
    earned = [0.0]
    for seat in range(tree.variant.game.players):
        add_gradient(tree, seat, plan, gradient)
        earned.append(float(gradient @ plan))
    values = np.diff(earned)
    response = plan  # its memory is used again
    _respond(tree.states, gradient, response)
    return values, gradient[: len(values)].copy(), response


def best_values(tree: Tree, plan: np.ndarray) -> np.ndarray:
    """What each sequence earns if a best response follows, times the others' reach of it."""
    gradient = np.zeros(tree.sequences)
    for seat in range(tree.variant.game.players):
        add_gradient(tree, seat, plan, gradient)
    _respond(tree.states, gradient, np.empty(tree.sequences))
    return gradient


def table_of(tree: Tree, strategy: np.ndarray, about: dict[str, Any]) -> TablePolicy:
    """The strategy as a policy, with an entry for each choice that its own play can lead to."""
    states = tree.states
    states = states[(states["count"] > 1) & (plan_of(tree, strategy)[states["parent"]] > 0)]
    states = states[np.argsort(states["key"])]
    starts = np.append(0, np.cumsum(states["count"], dtype=np.int64))
    entries = np.repeat(states["first"] - starts[:-1], states["count"]) + np.arange(starts[-1])
    tensors = {
        "keys": states["key"].copy(),
        "starts": starts.astype(np.uint32),
        "probabilities": strategy[entries].astype(np.float32),
    }
    about = about | {"encoder": TABLE, "options": tree.variant.options}
    return TablePolicy(Weights(tensors, about), tree.variant.name)


@kernel
def write_plan(states: np.ndarray, seat: int, weights: np.ndarray, plan: np.ndarray) -> None:
    """From `weights`, scaled at each information state. It is uniform where they are all 0."""
    for index in range(len(states)):
        state = states[index]
        if seat == EVERY_SEAT or state["seat"] == seat:
            first, count, reach, total = state["first"], state["count"], plan[state["parent"]], 0.0
            for sequence in range(first, first + count):
                total += weights[sequence]
            scale, even = (reach / total, 0.0) if total > 0 else (0.0, reach / count)
            for sequence in range(first, first + count):
                plan[sequence] = weights[sequence] * scale + even


def add_gradient(tree: Tree, seat: int, plan: np.ndarray, gradient: np.ndarray) -> None:
    # A tuple's length is known to the compiler, which makes the loop three times as fast.
    others = tuple(other for other in range(tree.variant.game.players) if other != seat)
    _add_gradient(tree.endings, tree.payoffs, seat, others, plan, gradient)


@kernel
def _add_gradient(
    endings: np.ndarray,
    payoffs: np.ndarray,
    seat: int,
    others: tuple[int, ...],
    plan: np.ndarray,
    gradient: np.ndarray,
) -> None:
    for ending in range(len(endings)):
        earned = np.float64(payoffs[ending, np.uint32(seat)])
        for other in others:
            earned *= plan[np.uint32(endings[ending, np.uint32(other)])]
        gradient[np.uint32(endings[ending, np.uint32(seat)])] += earned


@kernel
def _respond(states: np.ndarray, gradient: np.ndarray, response: np.ndarray) -> None:
    """From the last choices back, so each sequence's gradient grows to all that it can earn."""
    for index in range(len(states) - 1, -1, -1):
        state = states[index]
        best = first = state["first"]
        for sequence in range(first, first + state["count"]):
            response[sequence] = 0
            best = sequence if gradient[sequence] > gradient[best] else best
        response[best] = 1
        gradient[state["parent"]] += gradient[best]
