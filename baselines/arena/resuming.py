"""Taking up a stored league, but only if its policies still play as they did."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from matrio_env.baselines.arena.fingerprints import fingerprint
from matrio_env.baselines.arena.match import Match, Progress
from matrio_env.baselines.arena.results import MatchResult
from matrio_env.baselines.arena.tally import Tally
from matrio_env.baselines.arena.workers import Workers
from matrio_env.baselines.policies.base import is_pure
from matrio_env.baselines.search.policy import Search
from matrio_env.core.errors import InputError
from matrio_env.formats.documents import Format, digest, entry

CHECKS = Format("league checks", 1)


class Resumption:
    """A stored match is played again, and must come out the same.

    Its first run of deals will do if `checks.json` shows that the same code played it.
    """

    def __init__(self, file: Path, matches: Sequence[Match]) -> None:
        """Make it before any play, which may change what a policy holds."""
        self._file, self._checks, self._matches = file, file.with_name("checks.json"), matches
        policies = {policy.name: policy for match in matches for policy in match.policies}
        self._code = {name: fingerprint(policy) for name, policy in policies.items()}

    def save(self) -> None:
        played = [match for match in self._matches if match.result.deals]
        runs = {self._key(match.result): match.first_run.to_dict() for match in played}
        CHECKS.save(self._checks, {"first_runs": runs})

    def take_up(
        self, stored: Sequence[MatchResult], deals: int, pool: Workers, progress: Progress | None
    ) -> None:
        """Give each match its stored result, on the way to so many `deals`, or refuse."""
        planned = {(match.result.policy, match.result.against): match for match in self._matches}
        for saved in stored:
            if cause := _difference(planned.get((saved.policy, saved.against)), saved, deals):
                raise self._refusal(f"differs in its {cause}")
        first_runs = self._first_runs(stored)
        for saved in (each for each in stored if each.deals):
            match = planned[saved.policy, saved.against]
            if first_run := first_runs.get(self._key(saved)):
                self._check_first_run(match, first_run, pool)
            else:
                first_run = self._check_whole(match, saved, pool, progress)
            match.result, match.first_run = saved, first_run

    def _key(self, result: MatchResult) -> str:
        """It holds the result too, so that checks of another league vouch for nothing."""
        code = self._code[result.policy], self._code[result.against]
        return digest(code, result.seed, result.sums)

    def _first_runs(self, stored: Sequence[MatchResult]) -> dict[str, Tally]:
        # They only save time, so a league can do without them.
        with suppress(InputError, OSError):
            runs = entry(CHECKS.load(self._checks), "first_runs", dict)
            players = round(1 / stored[0].fair_share)
            return {key: Tally.from_dict(run, players) for key, run in runs.items()}
        return {}

    def _check_first_run(self, match: Match, stored: Tally, pool: Workers) -> None:
        if all(map(is_pure, match.policies)) or _is_timed(match):
            return
        again = _replayed(match, stored.wins.count, pool).result.sums
        # With the same code, a match that never repeats itself has given no sign of a change.
        if not again.agrees_with(stored) and _repeats(match, again, pool):
            raise self._plays_otherwise(match)

    def _check_whole(
        self, match: Match, saved: MatchResult, pool: Workers, progress: Progress | None
    ) -> Tally:
        if not _is_timed(match):
            again = _replayed(match, saved.deals, pool, progress)
            if again.result.sums.agrees_with(saved.sums):
                return again.first_run
            if _repeats(match, again.first_run, pool):
                raise self._plays_otherwise(match)
        raise self._refusal(
            f"cannot be checked: {saved.policy!r} against {saved.against!r} comes out differently "
            "each time, and their code has changed or was not recorded"
        )

    def _plays_otherwise(self, match: Match) -> InputError:
        return self._refusal(
            f"differs in its play: the stored deals of {match.result.policy!r} against "
            f"{match.result.against!r} come out otherwise, so one of them has changed"
        )

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"{self._file} holds a league that {reason}. "
            "Run the same league to resume it, or choose another folder."
        )


def _difference(match: Match | None, saved: MatchResult, deals: int) -> str | None:
    if match is None:
        return f"policies, or their order: it has {saved.policy!r} against {saved.against!r}"
    for name in ("env", "options", "seed"):
        if getattr(match.result, name) != getattr(saved, name):
            return name
    wanted = match.result.settings
    if wanted["on_failure"] != saved.settings.get("on_failure"):
        return "settings, in on_failure"
    if wanted != saved.settings:
        is_first = wanted["policy"] != saved.settings.get("policy")
        return f"settings of {saved.policy if is_first else saved.against!r}"
    if saved.deals > deals:
        return f"games: it has {saved.games} in a match, which is more than were asked for"
    return None


def _is_timed(match: Match) -> bool:
    return any(isinstance(each, Search) and "seconds" in each.settings for each in match.policies)


def _replayed(match: Match, deals: int, pool: Workers, progress: Progress | None = None) -> Match:
    again = match.restarted()
    for result in again.play(deals, pool):
        if progress:
            progress(result.games, result.games // result.deals * deals)
    return again


def _repeats(match: Match, first_run: Tally, pool: Workers) -> bool:
    return _replayed(match, first_run.wins.count, pool).result.sums.agrees_with(first_run)
