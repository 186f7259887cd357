"""Playing games against the opponent pool, to gather a batch to learn from."""

from dataclasses import dataclass

import numpy as np
import torch

from matrio_env.baselines.decisions import Decisions, potentials_of, summaries_of
from matrio_env.baselines.features import features_of
from matrio_env.baselines.policy import Policy, draw_from
from matrio_env.baselines.tables import CALLER, DONE, Tables
from matrio_env.baselines.training.config import TrainConfig
from matrio_env.baselines.training.credit import Ledger
from matrio_env.baselines.training.model import Model
from matrio_env.core.record import Array
from matrio_env.core.state import TRUNCATED
from matrio_env.variant import Variant


@dataclass(frozen=True)
class Batch:
    decisions: Decisions
    actions: Array
    log_chances: Array
    # The rest describe the decisions whose outcome is known.
    known: Array
    advantages: Array
    targets: Array


class Gatherer:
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
        self._tables = Tables(variant, config.envs, policies, skip_forced=True)

    @torch.no_grad()
    def gather(self, model: Model, teacher: Policy | None = None) -> Batch:
        """Play on until there is a batch. A `teacher` takes the learner's place."""
        config, tables = self._config, self._tables
        ledger = Ledger(config.envs, self._game.players, config.batch_size + config.envs)
        parts, taken, log_chances = [], [], []
        while ledger.size < config.batch_size:
            self._deal((tables.waiting_for == DONE).nonzero()[0])
            tables.let_policies_move()
            self._settle(ledger, model)
            rows = (tables.waiting_for == CALLER).nonzero()[0]
            if not len(rows):
                continue
            decisions = Decisions.awaiting(self._features, tables.states, rows)
            scores, values = (part.cpu().numpy() for part in model(decisions))
            chances = decisions.probabilities(scores, len(self._game.actions))
            if teacher:
                actions = tables.ask(teacher, rows)
            else:
                actions = draw_from(chances, self._rng.random(len(rows)))
            seats = tables.states["player"][rows].astype(np.int64)
            ledger.add(rows, seats, values, self._potentials(rows, seats))
            parts.append(decisions)
            taken.append(actions)
            log_chances.append(np.log(chances[np.arange(len(rows)), actions] + 1e-30))
            tables.act(rows, actions)
            self._settle(ledger, model)
        return Batch(
            Decisions.joined(parts),
            np.concatenate(taken),
            np.concatenate(log_chances),
            *ledger.advantages(config.discount, config.gae_lambda),
        )

    def _deal(self, rows: Array) -> None:
        if len(rows):
            seating = self._tables.seating
            seating[rows] = self._rng.choice(self._seatings, len(rows), p=self._chances)[:, None]
            seating[rows, self._rng.integers(self._game.players, size=len(rows))] = CALLER
            self._tables.deal(rows, self._rng.integers(2**64, size=len(rows), dtype=np.uint64))

    def _potentials(self, rows: Array, seats: Array) -> Array:
        return self._config.shaping * potentials_of(self._tables.states, rows, seats)

    def _settle(self, ledger: Ledger, model: Model) -> None:
        """Pay the seats that are out or whose game is over. Survivors of a truncation bootstrap."""
        tables = self._tables
        is_out = tables.states["out"][:, None] >> np.arange(self._game.players) & 1 == 1
        is_over = is_out | (tables.waiting_for == DONE)[:, None]
        rows, seats = map(np.ascontiguousarray, (ledger.open_chains() & is_over).nonzero())
        if not len(rows):
            return
        final_values = np.zeros(len(rows))
        is_cut = (tables.states["status"][rows] == TRUNCATED) & ~is_out[rows, seats]
        if is_cut.any():
            cut = (rows[is_cut], seats[is_cut])
            values = model.values_of(summaries_of(self._features, tables.states, *cut))
            final_values[is_cut] = values.cpu().numpy() + self._potentials(*cut)
        ledger.close(rows, seats, tables.payoffs(rows)[np.arange(len(rows)), seats], final_values)
