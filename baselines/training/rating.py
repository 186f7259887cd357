"""Rating a run's network against its rivals and, in a small game, by exact exploitability."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from matrio_env.baselines.arena.match import evaluate
from matrio_env.baselines.arena.run_folders import AGAINST, EXPLOITABILITY
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.solving.best_response import exploitability_in
from matrio_env.baselines.solving.strategies import try_out
from matrio_env.baselines.solving.survey import estimated_endings
from matrio_env.baselines.solving.tree import Tree, build_tree, no_progress
from matrio_env.baselines.training.run import Run
from matrio_env.core.errors import InputError
from matrio_env.formats.escaping import printable

# Far from the seeds that people choose, so that their evaluations see fresh deals.
_RATING_SEED = 2**31 - 1
_SECONDS_PER_ENDING, _TRAINING_PER_MEASURING = 4e-7, 5


class Rater:
    def __init__(self, run: Run, rivals: Sequence[Policy]) -> None:
        self._run, self._variant = run, run.encoding.variant
        self.rivals = {AGAINST + printable(rival.name): rival for rival in rivals}
        """By their columns in the log."""
        if len(self.rivals) < len(rivals):
            raise InputError("Each of 'eval_against' needs a name of its own.")
        logged = [name for row in run.history[-1:] for name in row if name.startswith(AGAINST)]
        if logged and logged != list(self.rivals):
            raise InputError(
                "The rivals, which are 'eval_against' and any policy to exploit, cannot change: "
                f"the log has {', '.join(logged)}."
            )
        self._tree: Tree | None = None
        self._exact_at, self._exact_seconds = run.seconds, math.inf
        if run.config.log_exact:
            with suppress(InputError):
                endings = estimated_endings(self._variant)
                # A network that draws noise as it plays has no exact figure.
                try_out(run.policy(), self._variant)
                self._exact_seconds = _SECONDS_PER_ENDING * endings

    def row(self, losses: Mapping[str, float]) -> dict[str, float]:
        """The log's next row."""
        run, policy = self._run, self._run.policy()
        results = {
            column: evaluate(
                run.game.id,
                policy,
                rival,
                games=run.config.eval_games,
                seed=(_RATING_SEED - len(run.history) - 2**16 * run.config.seed) % 2**31,
                options=run.config.options,
            )
            for column, rival in self.rivals.items()
        }
        first = next(iter(results.values()))
        row = {"steps": run.steps, "seconds": run.seconds, "win_rate": first.win_rate}
        row |= dict(zip(("win_rate_low", "win_rate_high"), first.ci95, strict=True))
        row |= losses
        if self._is_exact_due:
            row[EXPLOITABILITY] = self._exploitability(policy)
        return row | {column: result.win_rate for column, result in results.items()}

    @property
    def next_row_is_slow(self) -> bool:
        return self._is_exact_due and self._exact_seconds >= 1

    @property
    def last_row_is_best(self) -> bool:
        merits = [self._merit(row) for row in self._run.history]
        return merits[-1] == max(merits)

    def _merit(self, row: Mapping[str, float]) -> float:
        if self._exact_seconds < math.inf:
            return -row.get(EXPLOITABILITY, math.inf)
        return sum(row.get(column, -math.inf) for column in self.rivals)

    @property
    def _is_exact_due(self) -> bool:
        """At the end, and as often as costs a small share of the run's time."""
        run, cost = self._run, self._exact_seconds
        has_waited = run.seconds - self._exact_at >= _TRAINING_PER_MEASURING * cost
        return cost < math.inf and (has_waited or cost < 1 or run.budget_spent >= 1)

    def _exploitability(self, policy: Policy) -> float:
        started = time.monotonic()
        self._tree = self._tree or build_tree(self._variant, no_progress)
        found = exploitability_in(self._tree, policy)
        self._exact_at = self._run.seconds + time.monotonic() - started
        return found.exploitability
