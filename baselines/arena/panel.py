"""The benchmark: one policy against each rival of a fixed panel."""

import math
import statistics
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from matrio_env.baselines.arena.intervals import Interval, spanning, wilson
from matrio_env.baselines.arena.match import Match, Progress, deals_for, play_matches
from matrio_env.baselines.arena.results import CheckedMatch, MatchResult
from matrio_env.baselines.arena.worker_pool import worker_pool
from matrio_env.baselines.network.policy import SHIPPED, has_pretrained
from matrio_env.baselines.policies.loading import PolicyLike, load_policy
from matrio_env.core.chance import MAX_SEED
from matrio_env.core.errors import InputError, located, whole_number
from matrio_env.core.files import PathLike
from matrio_env.core.game import Game
from matrio_env.core.verbs import heuristic_action
from matrio_env.formats.documents import Format, Integer, validated
from matrio_env.games.variant import Variant

__all__ = ["BenchmarkResult", "benchmark"]

BENCHMARK = Format("benchmark result", 2)
PANEL_VERSION = 1
# People cite figures against these, so another list needs another version.
PANEL = ("random", "heuristic", "pretrained", "search", "expert")
_LOPSIDED = 0.1


@dataclass(frozen=True)
class BenchmarkResult:
    panel_version: Integer
    matches: list[CheckedMatch]

    @property
    def weakest(self) -> MatchResult:
        return min(self.matches, key=lambda match: match.win_rate)

    @property
    def weakest_ci95(self) -> Interval:
        """It holds both the lowest true win rate, and the true one against `weakest`'s rival.

        Any rival may be the truly hardest, and the lowest of several results is likely unlucky.
        """
        low = min(match.ci95[0] for match in self.matches)
        return low, self.weakest.ci95_among(len(self.matches))[1]

    @property
    def mean(self) -> float:
        """Of the win rates, with each rival counting the same."""
        return statistics.fmean(match.win_rate for match in self.matches)

    @property
    def mean_ci95(self) -> Interval:
        """The matches have different deals, so their margins add in squares."""
        below, above = (
            math.hypot(*(match.ci95[side] - match.win_rate for match in self.matches))
            for side in range(2)
        )
        rivals = len(self.matches)
        added = self.mean - below / rivals, self.mean + above / rivals
        if _LOPSIDED < self.mean < 1 - _LOPSIDED:
            return added
        # A few wins or losses in all are too skewed for that, and count as one match's would.
        trials = rivals**2 / sum(1 / max(match.effective_trials, 1) for match in self.matches)
        return spanning(added, wilson(self.mean, trials))

    def __repr__(self) -> str:
        weakest = self.weakest
        return (
            f"<{weakest.policy} wins {self.mean:.1%} of {weakest.game} against panel "
            f"{self.panel_version}, and {weakest.win_rate:.1%} against {weakest.against}>"
        )

    def to_dict(self) -> dict[str, Any]:
        weakest = self.weakest.to_dict()
        return BENCHMARK.stamped(
            {name: weakest[name] for name in ("game", "env", "policy", "fair_share")}
            | {
                "panel_version": self.panel_version,
                "weakest": {name: weakest[name] for name in ("against", "win_rate")}
                | {"ci95": list(self.weakest_ci95)},
                "mean": {"win_rate": self.mean, "ci95": list(self.mean_ci95)},
                "matches": [match.to_dict() for match in self.matches],
            }
        )

    def save(self, path: PathLike) -> None:
        BENCHMARK.save(path, self.to_dict())

    @classmethod
    def load(cls, path: PathLike) -> "BenchmarkResult":
        saved = BENCHMARK.load(path)
        with located(str(path)):
            result = validated(cls, saved)
            if len({(match.env, match.policy) for match in result.matches}) != 1:
                raise InputError("'matches' must be those of one policy in one game.")
        return result


def _has(game: Game, rival: str) -> bool:
    if rival == "heuristic":
        return heuristic_action.is_defined(game.state.dtype)
    return rival not in SHIPPED or has_pretrained(game.id, rival)


def benchmark(
    game: str,
    policy: PolicyLike,
    *,
    games: int = 4000,
    search_games: int = 200,
    seed: int = 0,
    jobs: int = 1,
    ray: str | None = None,
    on_failure: str = "stop",
    progress: Progress | None = None,
    on_match: Callable[[MatchResult], None] | None = None,
) -> BenchmarkResult:
    """Play `policy` against each rival of the panel that the game has, with its default options.

    `search` is slow, so it has a number of games of its own. `on_match` is handed each result.
    """
    variant, contender = Variant(game, {}), load_policy(policy, game, 0)
    first_seed = len(PANEL) * whole_number("seed", seed, 0, MAX_SEED // len(PANEL) - 1)
    with located("search_games"):
        search_deals = deals_for(search_games, variant)
    plan = [
        (
            Match(variant, [contender], rival, first_seed + place, on_failure),
            search_deals if rival == "search" else deals_for(games, variant),
        )
        for place, rival in enumerate(PANEL)
        if _has(variant.game, rival)
    ]
    total = variant.game.players * sum(deals for _, deals in plan)
    with worker_pool(jobs, ray) as workers:
        for match, deals in plan:
            with closing(play_matches([match], deals, workers)) as results:
                for _ in results:
                    if progress:
                        progress(sum(each.result.games for each, _ in plan), total)
            if on_match:
                on_match(match.result)
    return BenchmarkResult(PANEL_VERSION, [match.result for match, _ in plan])
