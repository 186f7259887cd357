"""Playing games against the opponent pool, to collect a rollout to learn from."""

from dataclasses import dataclass

import numpy as np
import torch

from matrio_env.baselines.features import features_of
from matrio_env.baselines.features.decisions import Decisions, summaries_of
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.turns import draw_from
from matrio_env.baselines.runner import CALLER, DONE, Runner
from matrio_env.baselines.training.advantages import gae
from matrio_env.baselines.training.config import TrainConfig
from matrio_env.baselines.training.model import Model
from matrio_env.baselines.transitions import SeatStream
from matrio_env.batch import GameBatch
from matrio_env.compiler.record import Array
from matrio_env.core.verbs import potential
from matrio_env.variant import Variant

Visited = list[tuple[Array, Array, Array]]
"""Rows, their visits and their values, in order of time."""


@dataclass(frozen=True)
class Rollout:
    decisions: Decisions
    actions: Array
    log_probs: Array
    # The rest describe the decisions whose outcome is known.
    known: Array
    advantages: Array
    targets: Array


class Collector:
    def __init__(
        self,
        variant: Variant,
        config: TrainConfig,
        pool: list[tuple[Policy | None, float]],
        rng: np.random.Generator,
    ) -> None:
        """`pool` has each opponent and its weight. None is the learner in every seat."""
        self._config, self._rng = config, rng
        self._features, self._game = features_of(variant.game), variant.game
        policies = [policy for policy, _ in pool if policy]
        self._seatings = [policies.index(policy) if policy else CALLER for policy, _ in pool]
        self._chances = np.array([weight for _, weight in pool]) / sum(w for _, w in pool)
        self._batch = GameBatch(variant.name, config.envs, autoreset=False, **variant.options)
        self._runner = Runner(self._batch, policies, skip_forced=True)
        shaping = config.shaping * potential.is_defined(self._game.state.dtype)
        self._stream = SeatStream(self._runner, shaping, config.discount)

    @torch.no_grad()
    def collect(self, model: Model, teacher: Policy | None = None) -> Rollout:
        """Play on until there is a batch of decisions. A `teacher` takes the learner's place."""
        config, runner, size = self._config, self._runner, 0
        parts, taken, log_probs, visited = [], [], [], Visited()
        while size < config.batch_size:
            self._deal((runner.waiting_for == DONE).nonzero()[0])
            runner.let_policies_move()
            self._see_off(np.arange(config.envs), model, visited)
            rows = (runner.waiting_for == CALLER).nonzero()[0]
            if not len(rows):
                continue
            decisions = Decisions.awaiting(self._features, self._batch, rows)
            scores, values = (part.cpu().numpy() for part in model(decisions))
            probs = decisions.probabilities(scores, len(self._game.actions))
            if teacher:
                actions = runner.ask(teacher, rows)
            else:
                actions = draw_from(probs, self._rng.random(len(rows)))
            visited.append((rows, self._stream.visits.take(rows), values))
            parts.append(decisions)
            taken.append(actions)
            log_probs.append(np.log(probs[np.arange(len(rows)), actions] + 1e-30))
            size += len(rows)
            runner.act(rows, actions)
            self._see_off(rows[runner.waiting_for[rows] == DONE], model, visited)
        rows, visits, values = map(np.concatenate, zip(*visited, strict=True))
        seats = rows * self._game.players + visits["seat"]
        return Rollout(
            Decisions.joined(parts),
            np.concatenate(taken),
            np.concatenate(log_probs),
            *gae(seats, visits, values, config.discount, config.gae_lambda),
        )

    def _deal(self, rows: Array) -> None:
        if len(rows):
            seating = self._runner.seating
            seating[rows] = self._rng.choice(self._seatings, len(rows), p=self._chances)[:, None]
            seating[rows, self._rng.integers(self._game.players, size=len(rows))] = CALLER
            self._stream.deal(rows, self._rng.integers(2**64, size=len(rows), dtype=np.uint64))

    def _see_off(self, rows: Array, model: Model, visited: Visited) -> None:
        """Visit each seat whose episode has ended, then the mover. A truncated one bootstraps."""
        while len(rows):
            self._stream.visit(rows)
            rows = rows[self._stream.visits["leaving"][rows]]
            visits, values = self._stream.visits.take(rows), np.zeros(len(rows))
            if (is_cut := ~visits["terminated"]).any():
                cut = self._features, self._batch, rows[is_cut], visits["seat"][is_cut]
                values[is_cut] = model.values_of(summaries_of(*cut)).cpu().numpy()
            visited.append((rows, visits, values))
