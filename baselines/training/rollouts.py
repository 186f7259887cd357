"""Playing games against the opponent pool, to collect a rollout to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.turns import draw_from
from matrio_env.baselines.runner.runner import CALLER, DONE, Runner
from matrio_env.baselines.runner.transitions import SeatStream
from matrio_env.baselines.training.advantages import gae
from matrio_env.baselines.training.config import TrainConfig
from matrio_env.baselines.training.model import Model
from matrio_env.core.errors import InputError
from matrio_env.core.verbs import potential
from matrio_env.encoders import Encoding
from matrio_env.encoders.decisions import Decisions
from matrio_env.envs.batch import GameBatch

Pool = list[tuple[Policy | None, float]]
"""Each opponent and its weight. None is the learner in every seat."""
Visited = list[tuple[np.ndarray, np.ndarray, np.ndarray]]
"""Rows, their visits and their values, in order of time."""


@dataclass(frozen=True)
class Rollout:
    """The learner's decisions, in order of time."""

    decisions: Decisions
    actions: np.ndarray
    log_probs: np.ndarray
    memories: np.ndarray  # before each decision
    episodes: np.ndarray  # a number for each seat of each game
    # The rest describe the decisions whose outcome is known.
    known: np.ndarray
    advantages: np.ndarray
    targets: np.ndarray


class Collector:
    def __init__(
        self,
        encoding: Encoding,
        model: Model,
        config: TrainConfig,
        pool: Pool,
        rng: np.random.Generator,
    ) -> None:
        variant = encoding.variant
        self._model, self._config, self._rng, self._game = model, config, rng, variant.game
        policies = [policy for policy, _ in pool if policy]
        self._seatings = np.array([policies.index(each) if each else CALLER for each, _ in pool])
        totals = np.cumsum([weight for _, weight in pool])
        self._bounds = totals / totals[-1]
        self._batch = GameBatch(
            variant.name,
            config.envs,
            threads=config.threads,
            encoder=encoding,
            autoreset=False,
            **variant.options,
        )
        self._runner = Runner(self._batch, policies, skip_forced=True)
        shaping = config.shaping * potential.is_defined(self._game.state.dtype)
        self._stream = SeatStream(self._runner, shaping, config.discount)
        self._memories = np.zeros((config.envs, self._game.players, model.memory_size), np.float32)
        self._game_numbers = np.arange(config.envs)

    def collect(self, teacher: Policy | None = None) -> Rollout:
        """Play on until there is a batch of decisions. A `teacher` takes the learner's place."""
        config, runner, size = self._config, self._runner, 0
        parts, columns, visited = [], [], Visited()
        self._frozen = self._model.frozen()
        while size < config.batch_size:
            self._deal((runner.waiting_for == DONE).nonzero()[0])
            runner.let_policies_move()
            self._see_off(np.arange(config.envs), visited)
            rows = (runner.waiting_for == CALLER).nonzero()[0]
            if not len(rows):
                continue
            visits = self._stream.visits.take(rows)
            seats = visits["seat"]
            decisions, memories = self._batch.decisions(None, rows), self._memories[rows, seats]
            scores, values, self._memories[rows, seats] = self._ask(decisions, memories)
            probs = decisions.probabilities(scores, len(self._game.actions))
            if teacher:
                actions = runner.ask(teacher, rows)
            else:
                actions = draw_from(probs, self._rng.random(len(rows)))
            visited.append((rows, visits, values))
            parts.append(decisions)
            log_probs = np.log(probs[np.arange(len(rows)), actions] + 1e-30)
            episodes = self._game_numbers[rows] * self._game.players + seats
            columns.append((actions, log_probs, memories, episodes))
            size += len(rows)
            runner.act(rows, actions)
            self._see_off(rows[runner.waiting_for[rows] == DONE], visited)
        all_rows, all_visits, all_values = zip(*visited, strict=True)
        rows, values = np.concatenate(all_rows), np.concatenate(all_values)
        visits = _end_to_end(all_visits)
        seats = rows * self._game.players + visits["seat"]
        outcomes = gae(seats, visits, values, config.discount, config.gae_lambda)
        actions, log_probs, memories, episodes = map(np.concatenate, zip(*columns, strict=True))
        return Rollout(Decisions.joined(parts), actions, log_probs, memories, episodes, *outcomes)

    def _ask(self, decisions: Decisions, memories: np.ndarray) -> list[np.ndarray]:
        outputs = self._frozen(decisions, memories)
        if not all(np.isfinite(each).all() for each in outputs):
            raise InputError("The network's outputs are not finite. Try a lower 'learning_rate'.")
        return outputs

    def _deal(self, rows: np.ndarray) -> None:
        if len(rows):
            seating, envs = self._runner.seating, self._config.envs
            # Every env gives as many decisions, so one that keeps its opponent keeps its share.
            is_kept = self._config.opponents_by == "decisions"
            draws = (rows + 0.5) / envs if is_kept else self._rng.random(len(rows))
            seating[rows] = self._seatings[self._bounds.searchsorted(draws, "right"), None]
            seating[rows, self._rng.integers(self._game.players, size=len(rows))] = CALLER
            self._stream.deal(rows, self._rng.integers(2**64, size=len(rows), dtype=np.uint64))
            self._memories[rows] = 0
            self._game_numbers[rows] += self._config.envs

    def _see_off(self, rows: np.ndarray, visited: Visited) -> None:
        """Visit each seat whose episode has ended, then the mover. A truncated one bootstraps."""
        while len(rows):
            self._stream.visit(rows)
            rows = rows[self._stream.visits["leaving"][rows]]
            visits, values = self._stream.visits.take(rows), np.zeros(len(rows))
            if (is_cut := ~visits["terminated"]).any():
                cut, seats = rows[is_cut], visits["seat"][is_cut]
                last = self._batch.decisions(seats, cut)
                values[is_cut] = self._ask(last, self._memories[cut, seats])[1]
            visited.append((rows, visits, values))


def _end_to_end(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """As `np.concatenate`, which would compare the fields of every two arrays of records."""
    return np.frombuffer(b"".join(each.tobytes() for each in arrays), arrays[0].dtype)
