"""Resuming a stored league, but only if its policies still play as they did."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from matrio_env.baselines.arena.code_digests import code_digest
from matrio_env.baselines.arena.match import Match, Progress, play_matches
from matrio_env.baselines.arena.results import MatchResult, Tally
from matrio_env.baselines.arena.worker_pool import WorkerPool
from matrio_env.baselines.policies.base import Policy, is_pure
from matrio_env.baselines.policies.chat import ChatPolicy
from matrio_env.baselines.policies.mixtures import Mixture
from matrio_env.baselines.search.policy import Search
from matrio_env.core.errors import InputError
from matrio_env.formats.documents import Format, digest, validated
from matrio_env.games import find_game

CHECKS = Format("league checks", 1)


@dataclass(frozen=True)
class _Checks:
    first_chunks: dict[str, Tally]


class Resumer:
    """A stored match is played again, and must come out the same.

    Its first chunk of deals will do if `checks.json` shows that the same code played it.
    """

    def __init__(self, file: Path, matches: Sequence[Match]) -> None:
        """Make it before any play, which may change what a policy holds."""
        self.file, self._checks, self._matches = file, file.with_name("checks.json"), matches
        policies = {policy.name: policy for match in matches for policy in match.policies}
        self._code = {name: code_digest(policy) for name, policy in policies.items()}

    def save_checks(self) -> None:
        played = [match for match in self._matches if match.result.deals]
        checks = _Checks({self._key(match.result): match.first_chunk for match in played})
        CHECKS.save(self._checks, asdict(checks))

    def resume(
        self,
        stored: Sequence[MatchResult],
        deals: int,
        workers: WorkerPool,
        progress: Progress | None,
    ) -> None:
        """Give each match its stored result, on the way to so many `deals`, or refuse."""
        planned = {(match.result.policy, match.result.against): match for match in self._matches}
        for saved in stored:
            if cause := _difference(planned.get((saved.policy, saved.against)), saved, deals):
                raise self._refusal(f"differs in its {cause}")
        first_chunks = self._first_chunks(find_game(stored[0].game).players)
        for saved in (each for each in stored if each.deals):
            match = planned[saved.policy, saved.against]
            known = first_chunks.get(self._key(saved))
            match.first_chunk = self._verify(match, saved, known, workers, progress)
            match.result = saved

    def _verify(
        self,
        match: Match,
        saved: MatchResult,
        first_chunk: Tally | None,
        workers: WorkerPool,
        progress: Progress | None,
    ) -> Tally:
        """Refuse a match whose play has changed, or else return its first chunk's sums.

        `first_chunk` is known already if the policies' code is the same as it was.
        """
        if first_chunk and all(map(is_pure, match.policies)):
            return first_chunk
        pairing = f"{saved.policy!r} against {saved.against!r}"
        if all(map(_is_repeatable, match.policies)):
            expected = first_chunk or saved.sums
            again = _replayed(match, expected.deals, workers, None if first_chunk else progress)
            if again.result.sums.agrees_with(expected):
                return first_chunk or again.first_chunk
            once_more = _replayed(match, again.first_chunk.deals, workers, None)
            if once_more.result.sums.agrees_with(again.first_chunk):
                raise self._refusal(
                    f"differs in its play: the stored deals of {pairing} come out otherwise, "
                    "so one of them has changed"
                )
        # The match never repeats itself, so only its code can vouch for it.
        if first_chunk:
            return first_chunk
        raise self._refusal(
            f"cannot be checked: {pairing} comes out differently each time, "
            "and their code has changed or was not recorded"
        )

    def _key(self, result: MatchResult) -> str:
        """It holds the result too, so that checks of another league vouch for nothing."""
        code = self._code[result.policy], self._code[result.against]
        return digest(code, result.seed, result.sums)

    def _first_chunks(self, players: int) -> dict[str, Tally]:
        try:
            chunks = validated(_Checks, CHECKS.load(self._checks)).first_chunks
        except (InputError, OSError):
            return {}  # they only save time, so a league can do without them
        return {key: sums for key, sums in chunks.items() if sums.is_possible(players)}

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"{self.file} holds a league that {reason}. "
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


def _is_repeatable(policy: Policy) -> bool:
    """A search by the clock is not. Nor is a language model, whose replies also cost money."""
    if isinstance(policy, Mixture):
        return all(map(_is_repeatable, policy.members))
    is_timed = isinstance(policy, Search) and "seconds" in policy.settings
    return not (is_timed or isinstance(policy, ChatPolicy))


def _replayed(match: Match, deals: int, workers: WorkerPool, progress: Progress | None) -> Match:
    again = match.restarted()
    for result in play_matches([again], deals, workers):
        if progress:
            progress(result.games, result.games // result.deals * deals)
    return again
