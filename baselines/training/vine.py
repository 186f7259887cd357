"""An advantage for every legal action, from copies of the true game: TRPO's vine sampling.

It is taken at each seat's last decision. There a copy soon ends, so it costs little, and the
history is rarest, so one sampled action teaches least.
"""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from matrio_env.baselines.policies.scripted import Scripted
from matrio_env.baselines.policies.turns import draw_from
from matrio_env.baselines.runner.runner import CALLER, DONE, Runner
from matrio_env.baselines.scorer import logsumexp
from matrio_env.envs.batch import GameBatch

# The policy gradient weighs an action by its probability, so one that has become rare cannot
# recover. With every action's advantage at hand, this power of the probability will do.
_FLATTENING = 0.3

Learner = Callable[[GameBatch, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""(batch, rows) -> the learner's probabilities and values there. It updates its memory."""


def last_decisions(runner: Runner, rows: np.ndarray) -> np.ndarray:
    """Whether each mover's episode ends before it decides again, in a copy played at random.

    Asking the real game instead would select decisions by their outcome.
    """
    copies = runner.batch.take(rows)
    trial, places = Runner(copies, [Scripted("random", copies.game)], skip_forced=True), _all(rows)
    trial.seating[:] = 0
    trial.seating[places, copies.player] = CALLER
    trial.begin(places, plays_on=False)
    trial.act(places, copies.random_actions())
    trial.play_policies()
    is_last: np.ndarray = trial.waiting_for == DONE
    return is_last


def action_values(
    runner: Runner, rows: np.ndarray, learner: Learner, gamma: float, rng: np.random.Generator
) -> np.ndarray:
    """(rows, actions): each legal action's reward, or the value of the mover's next decision."""
    masks = runner.batch.action_masks()[rows]
    roots, actions = masks.nonzero()
    copies = runner.batch.take(rows[roots])
    branches, seats = Runner(copies, runner.policies, skip_forced=True), copies.player
    branches.seating[:] = runner.seating[rows[roots]]
    # The branches of one decision share their random numbers, so that luck cancels between them.
    live, bootstrapped, taken = _all(roots), np.zeros(len(roots)), actions
    branches.begin(live, rng.integers(2**31, size=len(rows))[roots], plays_on=False)
    while len(live):
        branches.act(live, taken)
        branches.play_policies()
        live = live[branches.waiting_for[live] == CALLER]
        if len(live):
            probs, values = learner(copies, live)
            is_back = copies.player[live] == seats[live]
            bootstrapped[live[is_back]] = gamma * values[is_back]
            live = live[~is_back]
            taken = draw_from(probs[~is_back], rng.random(len(rows))[roots[live]])
    found = np.zeros(masks.shape, np.float32)
    found[roots, actions] = copies.returns()[_all(roots), seats] + bootstrapped
    return found


def all_action_loss(log_probs: Tensor, gains: Tensor, owners: Tensor, size: int) -> Tensor:
    """(M,), from what each candidate gains: its advantage, less the regularisers' slopes."""
    flattened = _FLATTENING * log_probs.detach()
    weights = (flattened - logsumexp(flattened, owners, size)[owners]).exp()
    means = weights.new_zeros(size).index_add(0, owners, weights * gains)
    return (weights * (means[owners] - gains)).detach() * log_probs


def _all(rows: np.ndarray) -> np.ndarray:
    return np.arange(len(rows))
