"""Matches: one policy against another, in every seat of the same deals."""

import copy
import io
import os
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from matrio_env.baselines.arena.duplicate import Done, Failure, Refereed, Work, play
from matrio_env.baselines.arena.results import MatchResult, as_saved
from matrio_env.baselines.arena.tally import Tally
from matrio_env.baselines.arena.workers import Workers, workers
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.loading import PolicyLike, load_policy
from matrio_env.baselines.policies.scripted import Scripted, described
from matrio_env.baselines.runner.lineup import Lineup, Opponents
from matrio_env.core.chance import DEALING, MAX_SEED, derived, seed_range
from matrio_env.core.errors import InputError, brief, located, one_of, real_number, whole_number
from matrio_env.core.files import PathLike
from matrio_env.core.game import Options
from matrio_env.envs.batch import GameBatch
from matrio_env.formats.documents import digest, portable
from matrio_env.formats.records import GameRecord
from matrio_env.formats.typed.transcripts import load_deals
from matrio_env.games.variant import Variant

__all__ = ["PolicyError", "evaluate", "record_game"]

MAX_GAMES = 10**12
DEFAULT_GAMES = 1000
_FEWEST_DEALS_FOR_PRECISION = 30

Progress = Callable[[int, int], None]
"""Called with the games played and the games expected."""


class PolicyError(InputError):
    """A policy raised or played illegally."""

    result: MatchResult
    """The deals that were finished before it."""
    record: GameRecord | None = None
    """The game up to that decision. None if the policy failed only on a batch of games."""
    record_path: Path | None = None


class Match:
    def __init__(
        self,
        variant: Variant,
        contenders: list[Policy],
        against: Opponents,
        seed: int,
        on_failure: str,
        positions: Sequence[Any] | None = None,
        records: PathLike | None = None,
    ) -> None:
        """`contenders` are the policy, and perhaps one to compare it with."""
        self._variant, self._contenders, self._positions = variant, contenders, positions
        self._lineup = Lineup(against, variant, range(variant.game.players), 0)
        self.policies = [*contenders, *self._lineup.policies]
        self._records = None if records is None else Path(records)
        if self._records and any(self._records.glob("deal*-seat*.json")):
            raise InputError(f"{records} holds another match's records. Choose another folder.")
        self._forfeits = one_of("on_failure", on_failure, ("stop", "forfeit")) == "forfeit"
        opponents, rivals = _opponents_described(self._lineup)
        settings: dict[str, Any] = {"policy": described(contenders[0]), "against": rivals}
        for compared in contenders[1:]:
            settings |= {"compare": described(compared), "compare_name": compared.name}
        settings |= {"on_failure": on_failure, "deals": digest(positions) if positions else None}
        game, names = (variant.name, variant.game.id), (contenders[0].name, opponents)
        seed = whole_number("seed", seed, 0, MAX_SEED)
        settings = portable(as_saved(settings))
        self.result = MatchResult(*game, *names, variant.options, settings, seed, Tally())
        self.first_run = Tally()

    def play(self, deals: int, pool: Workers) -> Generator[MatchResult, None, None]:
        """Go on from `result` until it has so many deals, yielding it as it grows."""
        return play_all([self], deals, pool)

    def restarted(self) -> "Match":
        """The same match, with nothing played."""
        match = copy.copy(self)
        match.result, match.first_run = replace(self.result, _sums=Tally()), Tally()
        return match

    def enter(self, done: Done) -> MatchResult:
        first = self.result.deals
        self._save_records(done, first)
        self.result = self.result.plus(done.tally)
        self.first_run = self.first_run if first else done.tally
        if done.failure:
            raise self._error(done.failure, first + done.failure.deal)
        return self.result

    def work(self, deals: int) -> Iterator[Work]:
        """The runs of deals that are still to play."""
        if self._records:
            self._records.mkdir(parents=True, exist_ok=True)
        # The size of a run depends on the policies alone, so workers cannot change a result.
        size = min(policy.deals_at_once for policy in self.policies)
        base = int(derived(np.uint64(self.result.seed), DEALING))
        for first in range(self.result.deals, deals, size):
            numbers = range(first, min(first + size, deals))
            seeds = seed_range((base + first) & MAX_SEED, len(numbers))
            positions = [self._positions[number] for number in numbers] if self._positions else None
            yield self._work_on(seeds, positions, keeps_records=self._records is not None)

    def record(self, seat: int) -> GameRecord:
        """One game, dealt by the match's seed itself."""
        work = self._work_on(seed_range(self.result.seed, 1), None, keeps_records=True)
        runner = Refereed(work, work.contenders[0], np.array([seat]), io.BytesIO())
        runner.play_out()
        if runner.failure:
            raise self._error(runner.failure, 0)
        return runner.record(0)

    def _work_on(
        self, seeds: np.ndarray, positions: list[Any] | None, *, keeps_records: bool
    ) -> Work:
        players = self._contenders, self._lineup
        return Work(self._variant, *players, seeds, positions, self._forfeits, keeps_records)

    def _save_records(self, done: Done, first: int) -> None:
        for index, record in enumerate(done.records):
            deal, seat = divmod(index, self._variant.game.players)
            record.save(Path(self._records or "", f"deal{first + deal:06}-seat{seat}.json"))

    def _error(self, failure: Failure, deal: int) -> PolicyError:
        record, path, where = failure.record, None, "No game is to blame."
        if record:
            try:
                path = (self._records or Path(tempfile.mkdtemp(prefix="matrio-"))) / "failure.json"
                record.save(path)
                kept = f"is saved in {path}"
            except (OSError, InputError) as refusal:
                kept = f"could not be saved: {refusal}"
            where = (
                f"It was {record.replay().agent_selection} in deal {deal}, after "
                f"{len(record.actions)} actions. That position {kept}"
            )
        error = PolicyError(f"The policy {failure.policy!r} {failure.reason.rstrip('.')}. {where}")
        error.result, error.record, error.record_path = self.result, record, path
        if failure.traceback:
            error.add_note(failure.traceback)
        return error


def _opponents_described(lineup: Lineup) -> tuple[str, dict[str, Any]]:
    """A name and the settings for one opponent, a pool, or a list of either."""
    if len(lineup.policies) == 1:
        return lineup.policies[0].name, described(lineup.policies[0])
    names = [
        ", ".join(f"{policy.name}: {weight:g}" for policy, weight in pool).join("{}")
        if len(pool) > 1
        else pool[0][0].name
        for pool in lineup.pools
    ]
    pools = [
        [
            {"name": policy.name, "weight": weight, "policy": described(policy)}
            for policy, weight in pool
        ]
        for pool in lineup.pools
    ]
    return names[0] if len(names) == 1 else ", ".join(names).join("[]"), {
        "kind": "pools",
        "pools": pools,
    }


def play_all(
    matches: Sequence[Match], deals: int, pool: Workers
) -> Generator[MatchResult, None, None]:
    """Bring each match up to so many deals. They share one queue, so short ones fill the pool."""
    owners = deque[Match]()

    def work() -> Iterator[Work]:
        for match in matches:
            for run in match.work(deals):
                owners.append(match)
                yield run

    is_compiled = all(isinstance(each, Scripted) for match in matches for each in match.policies)
    with closing(pool.map(play, work(), frees_gil=is_compiled)) as results:
        for done in results:
            yield owners.popleft().enter(done)


def deals_for(games: int, variant: Variant) -> int:
    return -(-whole_number("games", games, 1, MAX_GAMES) // variant.game.players)


def evaluate(
    game: str,
    policy: PolicyLike,
    against: Opponents = "random",
    *,
    games: int | None = None,
    precision: float | None = None,
    compare: PolicyLike | None = None,
    seed: int = 0,
    options: Options | None = None,
    deals: Sequence[Any] | PathLike | None = None,
    jobs: int = 1,
    ray: str | None = None,
    on_failure: str = "stop",
    records: PathLike | None = None,
    progress: Progress | None = None,
    on_result: Callable[[MatchResult], None] | None = None,
) -> MatchResult:
    """Play `policy` in each seat of every deal, with `against` in all the other seats.

    `against` may be a pool, as a dict of weights, or a list with an entry for each seat.
    `games` is rounded up to whole deals. With `precision`, play stops once the interval is that
    wide, and `games` is only a limit. `compare` plays the same deals too, for a paired difference.
    `deals` are fixed positions, or a file of them, each played once. `records` is a folder to save
    every game in. `on_result` is handed the result so far, again and again.
    """
    variant = Variant(game, options or {})
    width = None if precision is None else real_number("precision", precision, 1e-5, 1)
    wanted = deals_for(
        games if games is not None else MAX_GAMES if width else DEFAULT_GAMES, variant
    )
    positions = None if deals is None else _checked_positions(deals, variant)
    if positions:
        if games is not None and wanted > len(positions):
            most = len(positions) * variant.game.players
            raise InputError(f"The fixed deals make {most} games, which is fewer than {games}.")
        wanted = len(positions) if games is None else wanted
    entrants = [policy] if compare is None else [policy, compare]
    contenders = [load_policy(entrant, game, 0) for entrant in entrants]
    match = Match(variant, contenders, against, seed, on_failure, positions, records)
    with workers(jobs, ray) as pool, closing(match.play(wanted, pool)) as results:
        for result in results:
            expected = min(wanted, _deals_needed(result, width)) if width else wanted
            if on_result:
                on_result(result)
            if progress:
                progress(result.games, max(expected, result.deals) * variant.game.players)
            if result.deals >= expected:
                break
    return match.result


def _checked_positions(deals: Sequence[Any] | PathLike, variant: Variant) -> list[Any]:
    if isinstance(deals, str | os.PathLike):
        return load_deals(deals, variant.name, variant.options)
    if not isinstance(deals, Sequence) or not deals:
        raise InputError(f"deals must be a file, or a list of positions, not {brief(deals)}.")
    trial = GameBatch(variant.name, 1, **variant.options)
    positions: list[Any] = list(deals)
    for number, position in enumerate(positions):
        with located(f"deals[{number}]"):
            if not position:
                raise InputError(f"A position is a dict that sets a deal, not {brief(position)}.")
            trial.deal(seed=0, positions=[position])
    return positions


def _deals_needed(result: MatchResult, width: float) -> int:
    """A forecast, which is no more than the deals played once the interval is narrow enough."""
    low, high = result.comparison.difference_ci95 if result.comparison else result.ci95
    needed = int(result.deals * ((high - low) / width) ** 2) + (high - low > width)
    return max(needed, _FEWEST_DEALS_FOR_PRECISION)


def record_game(
    game: str,
    policy: PolicyLike,
    against: Opponents,
    *,
    seat: int = 0,
    seed: int = 0,
    options: Options | None = None,
) -> GameRecord:
    """One game, dealt as by `env.reset(seed=seed)`, with `policy` in `seat`."""
    variant = Variant(game, options or {})
    seat = whole_number("seat", seat, 0, variant.game.players - 1)
    return Match(variant, [load_policy(policy, game, 0)], against, seed, "stop").record(seat)
