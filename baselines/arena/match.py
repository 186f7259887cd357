"""Matches: one policy against another, in every seat of the same deals.

`evaluate` makes a `Match`, which splits its deals into chunks. A pool of workers plays them, as
`chunks.py` says, and the match adds up the tallies that come back.
"""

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

from matrio_env.baselines.arena.chunks import (
    Chunk,
    ChunkResult,
    ChunkRunner,
    Failure,
    deal_seeds,
    play_chunk,
)
from matrio_env.baselines.arena.intervals import Moments
from matrio_env.baselines.arena.results import MatchResult, Tally, as_saved
from matrio_env.baselines.arena.worker_pool import WorkerPool, worker_pool
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.loading import PolicyLike, load_policy
from matrio_env.baselines.policies.mixtures import Mixture, name_of, settings_of
from matrio_env.baselines.policies.scripted import Scripted, described
from matrio_env.baselines.runner.lineup import Lineup, Opponents
from matrio_env.baselines.runner.replays import Replays
from matrio_env.baselines.solving.regrets import Regrets
from matrio_env.core.chance import MAX_SEED, seed_range
from matrio_env.core.errors import (
    InputError,
    brief,
    located,
    one_of,
    real_number,
    true_or_false,
    whole_number,
)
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
    regret: bool = False,
    progress: Progress | None = None,
    on_result: Callable[[MatchResult], None] | None = None,
) -> MatchResult:
    """Play `policy` in each seat of every deal, with `against` in all the other seats.

    `against` may be a pool, as a dict of weights, or a list with an entry for each seat.
    `games` is rounded up to whole deals. With `precision`, play stops once the interval is that
    wide, and `games` is only a limit. `compare` plays the same deals too, for a paired difference.
    `deals` are fixed positions, or a file of them, each played once. `records` is a folder to save
    every game in. In a small game, `regret` also measures the expected reward that the policy's
    moves gave up. `on_result` is handed the result so far, again and again.
    """
    variant = Variant(game, options or {})
    width = None if precision is None else real_number("precision", precision, 1e-5, 1)
    default_games = MAX_GAMES if width else DEFAULT_GAMES
    deals_wanted = deals_for(default_games if games is None else games, variant)
    positions = None if deals is None else _checked_positions(deals, variant)
    if positions:
        if games is not None and deals_wanted > len(positions):
            most = len(positions) * variant.game.players
            raise InputError(f"The fixed deals make {most} games, which is fewer than {games}.")
        deals_wanted = len(positions) if games is None else deals_wanted
    entrants = [policy] if compare is None else [policy, compare]
    contenders = [load_policy(entrant, game, 0) for entrant in entrants]
    match = Match(variant, contenders, against, seed, on_failure, positions, records, regret=regret)
    with (
        worker_pool(jobs, ray) as workers,
        closing(play_matches([match], deals_wanted, workers)) as results,
    ):
        for result in results:
            expected = min(deals_wanted, _deals_needed(result, width)) if width else deals_wanted
            if on_result:
                on_result(result)
            if progress:
                progress(result.games, max(expected, result.deals) * variant.game.players)
            if result.deals >= expected:
                break
    return match.result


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


def deals_for(games: int, variant: Variant) -> int:
    """A deal is played once from each seat, so this is games / players, rounded up."""
    return -(-whole_number("games", games, 1, MAX_GAMES) // variant.game.players)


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


class Match:
    """Who plays, and the `result` so far."""

    def __init__(
        self,
        variant: Variant,
        contenders: list[Policy],
        against: Opponents,
        seed: int,
        on_failure: str,
        positions: Sequence[Any] | None = None,
        records: PathLike | None = None,
        *,
        regret: bool = False,
    ) -> None:
        """`contenders` are the policy, and perhaps one to compare it with."""
        self._variant, self._contenders, self._positions = variant, contenders, positions
        self._lineup = Lineup(against, variant, range(variant.game.players), 0)
        self.policies = [*contenders, *self._lineup.policies]
        self._records = None if records is None else Path(records)
        if self._records and any(self._records.glob("deal*-seat*.json")):
            raise InputError(f"{records} holds another match's records. Choose another folder.")
        self._stops_on_failure = one_of("on_failure", on_failure, ("stop", "forfeit")) == "stop"
        opponents_name, opponents = opponents_described(self._lineup)
        settings: dict[str, Any] = {"policy": described(contenders[0]), "against": opponents}
        for compared in contenders[1:]:
            settings |= {"compare": described(compared), "compare_name": compared.name}
        settings |= {"on_failure": on_failure, "deals": digest(positions) if positions else None}
        game, names = (variant.name, variant.game.id), (contenders[0].name, opponents_name)
        seed = whole_number("seed", seed, 0, MAX_SEED)
        self._regrets = None
        if true_or_false("regret", regret):
            if positions or len(self._lineup.pools) > 1:
                raise InputError("Regret is measured in whole games against one policy or pool.")
            self._regrets = Regrets(variant, Mixture(self._lineup.pools[0], variant.name))
            settings["best_reward"] = self._regrets.best_reward
        settings = portable(as_saved(settings))
        self.result = MatchResult(*game, *names, variant.options, settings, seed, Tally.empty())
        self.first_chunk = Tally.empty()
        """Its sums, by which a league checks a match that it resumes."""

    def chunks(self, deals: int) -> Iterator[Chunk]:
        """Those that are still to play, if the match is to have so many deals."""
        if self._records:
            self._records.mkdir(parents=True, exist_ok=True)
        # The size of a chunk depends on the policies alone, so workers cannot change a result.
        size = min(policy.deals_at_once for policy in self.policies)
        for first in range(self.result.deals, deals, size):
            numbers = range(first, min(first + size, deals))
            seeds = deal_seeds(self.result.seed, first, len(numbers))
            positions = [self._positions[number] for number in numbers] if self._positions else None
            yield self._chunk(first, seeds, positions, keeps_records=self._records is not None)

    def add(self, played: ChunkResult) -> None:
        """Count the next chunk. If a policy failed in it, raise a `PolicyError`."""
        first = self.result.deals
        for index, record in enumerate(played.records):
            deal, seat = divmod(index, self._variant.game.players)
            record.save(Path(self._records or "", f"deal{first + deal:06}-seat{seat}.json"))
        tally, players = played.tally, self._variant.game.players
        if self._regrets and played.picks:
            replays = Replays.of(self._variant, played.seeds, played.picks)
            regrets = self._regrets.in_games(replays, np.arange(len(played.picks)) % players)
            tally = replace(tally, regrets=Moments.of(regrets.reshape(-1, players).mean(axis=1)))
        self.result = replace(self.result, sums=self.result.sums + tally)
        if first == 0:
            self.first_chunk = played.tally
        if played.failure:
            raise self._error(played.failure, first + played.failure.deal)

    def restarted(self) -> "Match":
        """The same match, with nothing played."""
        match = copy.copy(self)
        match.result, match.first_chunk = replace(self.result, sums=Tally.empty()), Tally.empty()
        return match

    def record(self, seat: int) -> GameRecord:
        """One game, dealt by the match's seed itself."""
        chunk = self._chunk(0, seed_range(self.result.seed, 1), None, keeps_records=True)
        runner = ChunkRunner(chunk, chunk.contenders[0], np.array([[seat]]), io.BytesIO())
        runner.play_chunk()
        if runner.failure:
            raise self._error(runner.failure, 0)
        return runner.record(0)

    def _chunk(
        self, first: int, seeds: np.ndarray, positions: list[Any] | None, *, keeps_records: bool
    ) -> Chunk:
        return Chunk(
            self._variant,
            self._contenders,
            self._lineup,
            first,
            seeds,
            positions,
            self._stops_on_failure,
            keeps_records,
            keeps_picks=self._regrets is not None,
        )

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


def opponents_described(lineup: Lineup) -> tuple[str, dict[str, Any]]:
    """A name and the settings for one opponent, a pool, or a list of either."""
    if len(lineup.policies) == 1:
        return lineup.policies[0].name, described(lineup.policies[0])
    names = [name_of(pool) if len(pool) > 1 else pool[0][0].name for pool in lineup.pools]
    settings = {"kind": "pools", "pools": list(map(settings_of, lineup.pools))}
    return names[0] if len(names) == 1 else ", ".join(names).join("[]"), settings


def play_matches(
    matches: Sequence[Match], deals: int, workers: WorkerPool
) -> Generator[MatchResult, None, None]:
    """Bring each match up to so many deals, and yield its result after each chunk.

    The matches share one queue, so that short ones keep every worker busy.
    """
    owners = deque[Match]()

    def chunks() -> Iterator[Chunk]:
        for match in matches:
            for chunk in match.chunks(deals):
                owners.append(match)
                yield chunk

    all_scripted = all(isinstance(each, Scripted) for match in matches for each in match.policies)
    with closing(workers.map(play_chunk, chunks(), frees_gil=all_scripted)) as results:
        for played in results:
            match = owners.popleft()
            match.add(played)
            yield match.result
