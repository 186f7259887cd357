"""Leagues: a match for every pair of policies, saved as it goes so that it can resume."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import combinations, permutations
from pathlib import Path
from typing import Any, TypeVar

from matrio_env.baselines.arena.match import Match, Progress, deals_for, play_matches
from matrio_env.baselines.arena.nash import margins_of, maxent_nash
from matrio_env.baselines.arena.ratings import Rating, rate
from matrio_env.baselines.arena.results import CheckedMatch
from matrio_env.baselines.arena.resuming import Resumer
from matrio_env.baselines.arena.worker_pool import worker_pool
from matrio_env.baselines.policies.loading import PolicyLike, load_policy
from matrio_env.core.chance import MAX_SEED
from matrio_env.core.errors import InputError, import_extra, located, one_of, whole_number
from matrio_env.core.files import PathLike, locked, write_whole
from matrio_env.core.game import Options
from matrio_env.formats.documents import Format, Integer, digest, validated
from matrio_env.formats.escaping import as_csv, printable
from matrio_env.games import find_game
from matrio_env.games.variant import Variant

__all__ = ["LeagueResult", "league"]

LEAGUE = Format("league result", 2)
MAX_POLICIES = 64
_PICTURES = ("png", "svg")
_SECONDS_BETWEEN_SAVES = 2
_PLAY_PER_SAVING = 20  # a large league takes seconds to save, so it is saved less often
Entrant = TypeVar("Entrant")


@dataclass(frozen=True)
class LeagueResult:
    game: str
    seed: Integer
    policies: list[str]
    matches: list[CheckedMatch]

    @property
    def is_rated(self) -> bool:
        """Whether every pair has played."""
        return all(match.deals for match in self.matches)

    @cached_property
    def table(self) -> list[list[float | None]]:
        """The win rate of the row's policy, with the column's in every other seat."""
        rates = {}
        for match in (match for match in self.matches if match.deals):
            rates[match.policy, match.against] = match.win_rate
            if match.fair_share == 1 / 2:
                rates[match.against, match.policy] = 1 - match.win_rate
        return [[rates.get((row, column)) for column in self.policies] for row in self.policies]

    @cached_property
    def ratings(self) -> list[Rating]:
        return rate(self.policies, self.matches) if self.is_rated else []

    @cached_property
    def nash(self) -> dict[str, float]:
        """Each entrant's weight in the mixture that none of them beats."""
        weights = maxent_nash(margins_of(self.table)).tolist() if self.is_rated else []
        return dict(zip(self.policies, weights, strict=self.is_rated))

    @cached_property
    def nash_scores(self) -> dict[str, float]:
        """Each entrant's margin against that mixture, as a share of games. The best is 0."""
        if not self.is_rated:
            return {}
        margins = margins_of(self.table) @ list(self.nash.values())
        return dict(zip(self.policies, (margins.round(5).clip(max=0) + 0).tolist(), strict=True))

    def to_dict(self, *, rated: bool = True) -> dict[str, Any]:
        setup = {"game": self.game, "seed": self.seed, "policies": self.policies}
        figures = {
            "table": self.table,
            "ratings": [asdict(rating) for rating in self.ratings] if rated else [],
            "nash": self.nash if rated else {},
            "nash_scores": self.nash_scores if rated else {},
        }
        matches = [match.to_dict() for match in self.matches]
        return LEAGUE.stamped(setup | figures | {"matches": matches})

    def save(self, folder: PathLike, pictures: str = "png") -> None:
        """Write league.json, matches.csv, ratings.csv, and two pictures as png or svg."""
        one_of("picture format", pictures, _PICTURES)
        Path(folder).mkdir(parents=True, exist_ok=True)
        _write(self, folder, {pictures, *_clear_reports(folder)})

    @classmethod
    def load(cls, path: PathLike) -> "LeagueResult":
        """From league.json, or the folder that holds it."""
        file = Path(path, "league.json") if Path(path).is_dir() else Path(path)
        saved = LEAGUE.load(file)
        with located(str(file)):
            result = validated(cls, saved)
            game, names = result.game, result.policies
            played = [(match.game, match.policy, match.against) for match in result.matches]
            if not (
                2 <= len(set(names)) == len(names) <= MAX_POLICIES
                and played == [(game, *pair) for pair in _pairs(names, game)]
            ):
                raise InputError("Its matches are not those of its game and policies.")
        return result


def league(
    game: str,
    policies: Sequence[PolicyLike],
    *,
    games: int = 1000,
    seed: int = 0,
    options: Options | None = None,
    out: PathLike | None = None,
    pictures: str = "png",
    jobs: int = 1,
    ray: str | None = None,
    on_failure: str = "stop",
    progress: Progress | None = None,
    on_result: Callable[[LeagueResult], None] | None = None,
) -> LeagueResult:
    """Play `games` for each pairing. If the folder `out` holds part of this league, it goes on.

    `on_result` is handed the finished league before it is saved, since saving can fail.
    """
    if out is not None:
        import_extra("matplotlib", "league")
    one_of("picture format", pictures, _PICTURES)
    variant = Variant(game, options or {})
    deals, seats = deals_for(games, variant), variant.game.players
    names, matches = _pairings(
        variant, policies, whole_number("seed", seed, 0, MAX_SEED), on_failure
    )
    resumer = None if out is None else Resumer(Path(out, "league.json"), matches)

    def standing() -> LeagueResult:
        return LeagueResult(variant.name, seed, names, [match.result for match in matches])

    def checkpoint() -> float:
        """Save, and return the time at which to do so again."""
        started = time.monotonic()
        if resumer:
            LEAGUE.save(resumer.file, standing().to_dict(rated=False))
            resumer.save_checks()
        spent = time.monotonic() - started
        return started + max(_SECONDS_BETWEEN_SAVES, _PLAY_PER_SAVING * spent)

    with nullcontext() if out is None else locked(out), worker_pool(jobs, ray) as workers:
        kinds = {pictures}
        if resumer and resumer.file.exists():
            resumer.resume(LeagueResult.load(resumer.file).matches, deals, workers, progress)
            kinds |= _clear_reports(resumer.file.parent)
        with closing(play_matches(matches, deals, workers)) as results:
            due = checkpoint()
            try:
                for _ in results:
                    if time.monotonic() > due:
                        due = checkpoint()
                    if progress:
                        played = sum(min(match.result.deals, deals) for match in matches)
                        progress(played * seats, len(matches) * deals * seats)
                result = standing()
                if on_result:
                    on_result(result)
            finally:
                checkpoint()
        if out is not None:
            _write(result, out, kinds)
    return result


def _write(result: LeagueResult, folder: PathLike, pictures: set[str]) -> None:
    from matrio_env.baselines.arena import plots

    LEAGUE.save(Path(folder, "league.json"), result.to_dict())
    write_whole(Path(folder, "matches.csv"), as_csv(match.to_row() for match in result.matches))
    if not result.is_rated:
        return
    rows = [
        {
            "policy": printable(each.policy),
            "rating": each.rating,
            "low": each.ci95[0],
            "high": each.ci95[1],
            "nash_weight": result.nash[each.policy],
            "nash_score": result.nash_scores[each.policy],
        }
        for each in result.ratings
    ]
    write_whole(Path(folder, "ratings.csv"), as_csv(rows))
    for kind in pictures:
        table = plots.heat_map(result.policies, result.table, result.matches[0].fair_share)
        plots.save(table, Path(folder, f"table.{kind}"))
        plots.save(plots.rating_plot(result.ratings), Path(folder, f"ratings.{kind}"))


def _clear_reports(folder: PathLike) -> set[str]:
    """Remove what was made from a league.json that is to change. Returns its pictures' formats."""
    if not Path(folder, "league.json").exists():
        return set()
    kinds = {kind for kind in _PICTURES if Path(folder, f"table.{kind}").exists()}
    pictures = (f"{name}.{kind}" for name in ("table", "ratings") for kind in _PICTURES)
    for name in ("matches.csv", "ratings.csv", *pictures):
        # Windows keeps a file that is open elsewhere. It is replaced at the end.
        with suppress(PermissionError):
            Path(folder, name).unlink(missing_ok=True)
    return kinds


def _pairs(entrants: Sequence[Entrant], game: str) -> Iterator[tuple[Entrant, Entrant]]:
    """With two players, one match is both sides' result."""
    return combinations(entrants, 2) if find_game(game).players == 2 else permutations(entrants, 2)


def _pairings(
    variant: Variant, entrants: Sequence[PolicyLike], seed: int, on_failure: str
) -> tuple[list[str], list[Match]]:
    if isinstance(entrants, str) or not 2 <= len(entrants) <= MAX_POLICIES:
        raise InputError(f"A league needs a list of 2 to {MAX_POLICIES} policies.")
    policies = [load_policy(entrant, variant.name, 0) for entrant in entrants]
    names = [policy.name for policy in policies]
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(
            f"{name!r} is entered twice. Tell them apart with the setting name, as in "
            "'random,name=other' or load_policy(policy, game, name='other')."
        )
    # Each pairing has deals of its own, so that the matches are independent.
    return names, [
        Match(variant, [one], other, int(digest(seed, one.name, other.name)[:12], 16), on_failure)
        for one, other in _pairs(policies, variant.name)
    ]
