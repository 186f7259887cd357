"""Matches: one policy against another, in every seat of the same deals.

`evaluate` makes a `Match`, which splits its deals into chunks. A pool of workers runs `_play_chunk`
on each, and the match adds up the tallies that come back. The games are stepped by `Runner`.
"""

import copy
import io
import os
import tempfile
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from matrio_env.baselines.arena.intervals import Moments
from matrio_env.baselines.arena.results import MatchResult, Tally, as_saved
from matrio_env.baselines.arena.worker_pool import WorkerPool, worker_pool
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.loading import PolicyLike, load_policy
from matrio_env.baselines.policies.scripted import Scripted, described
from matrio_env.baselines.runner.lineup import Lineup, Opponents
from matrio_env.baselines.runner.runner import Runner
from matrio_env.compiler.jit import kernel
from matrio_env.core import engine
from matrio_env.core.chance import DEALING, MAX_SEED, derived, new_generators, seed_range
from matrio_env.core.errors import InputError, brief, located, one_of, real_number, whole_number
from matrio_env.core.files import PathLike
from matrio_env.core.game import Options
from matrio_env.core.state import TRUNCATED
from matrio_env.core.verbs import score
from matrio_env.envs.batch import GameBatch
from matrio_env.formats.documents import digest, portable
from matrio_env.formats.records import GameRecord
from matrio_env.formats.typed.transcripts import load_deals
from matrio_env.games.variant import Variant

__all__ = ["PolicyError", "evaluate", "record_game"]

MAX_GAMES = 10**12
DEFAULT_GAMES = 1000
_FEWEST_DEALS_FOR_PRECISION = 30
_FORFEIT = -1
_MOVES_IN_MEMORY = 2**24  # bytes; the rest go to a temporary file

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
    match = Match(variant, contenders, against, seed, on_failure, positions, records)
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


@dataclass(frozen=True)
class Chunk:
    """Some deals of a match, with all that a worker needs to play them."""

    variant: Variant
    contenders: list[Policy]  # the policy, and perhaps one to compare it with
    lineup: Lineup
    seeds: np.ndarray
    positions: list[Any] | None
    stops_on_failure: bool  # otherwise a policy that fails forfeits that game
    keeps_records: bool


@dataclass(frozen=True)
class Failure:
    policy: str
    reason: str
    record: GameRecord | None  # up to the decision at which the policy failed, if one is to blame
    deal: int
    traceback: str = ""


@dataclass(frozen=True)
class ChunkResult:
    tally: Tally  # of the deals before the failure, if there is one
    failure: Failure | None
    records: list[GameRecord]  # by deal, then seat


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
    ) -> None:
        """`contenders` are the policy, and perhaps one to compare it with."""
        self._variant, self._contenders, self._positions = variant, contenders, positions
        self._lineup = Lineup(against, variant, range(variant.game.players), 0)
        self.policies = [*contenders, *self._lineup.policies]
        self._records = None if records is None else Path(records)
        if self._records and any(self._records.glob("deal*-seat*.json")):
            raise InputError(f"{records} holds another match's records. Choose another folder.")
        self._stops_on_failure = one_of("on_failure", on_failure, ("stop", "forfeit")) == "stop"
        opponents_name, opponents = _opponents_described(self._lineup)
        settings: dict[str, Any] = {"policy": described(contenders[0]), "against": opponents}
        for compared in contenders[1:]:
            settings |= {"compare": described(compared), "compare_name": compared.name}
        settings |= {"on_failure": on_failure, "deals": digest(positions) if positions else None}
        game, names = (variant.name, variant.game.id), (contenders[0].name, opponents_name)
        seed = whole_number("seed", seed, 0, MAX_SEED)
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
        base = int(derived(np.uint64(self.result.seed), DEALING))
        for first in range(self.result.deals, deals, size):
            numbers = range(first, min(first + size, deals))
            seeds = seed_range((base + first) & MAX_SEED, len(numbers))
            positions = [self._positions[number] for number in numbers] if self._positions else None
            yield self._chunk(seeds, positions, keeps_records=self._records is not None)

    def add(self, played: ChunkResult) -> None:
        """Count the next chunk. If a policy failed in it, raise a `PolicyError`."""
        first = self.result.deals
        for index, record in enumerate(played.records):
            deal, seat = divmod(index, self._variant.game.players)
            record.save(Path(self._records or "", f"deal{first + deal:06}-seat{seat}.json"))
        self.result = replace(self.result, sums=self.result.sums + played.tally)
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
        chunk = self._chunk(seed_range(self.result.seed, 1), None, keeps_records=True)
        runner = _ChunkRunner(chunk, chunk.contenders[0], np.array([seat]), io.BytesIO())
        runner.play_chunk()
        if runner.failure:
            raise self._error(runner.failure, 0)
        return runner.record(0)

    def _chunk(
        self, seeds: np.ndarray, positions: list[Any] | None, *, keeps_records: bool
    ) -> Chunk:
        return Chunk(
            self._variant,
            self._contenders,
            self._lineup,
            seeds,
            positions,
            self._stops_on_failure,
            keeps_records,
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
    with closing(workers.map(_play_chunk, chunks(), frees_gil=all_scripted)) as results:
        for played in results:
            match = owners.popleft()
            match.add(played)
            yield match.result


def _play_chunk(chunk: Chunk) -> ChunkResult:
    seats = np.arange(chunk.variant.game.players)
    with tempfile.SpooledTemporaryFile(_MOVES_IN_MEMORY) as store:
        runners = [_ChunkRunner(chunk, policy, seats, store) for policy in chunk.contenders]
        for runner in runners:
            runner.play_chunk()
        failures = [runner.failure for runner in runners if runner.failure]
        failure = min(failures, key=lambda each: each.deal, default=None)
        deals = failure.deal if failure else len(chunk.seeds)
        rows = range(deals * len(seats) if chunk.keeps_records else 0)
        records = [runners[0].record(row) for row in rows]
    return ChunkResult(_tally(runners, deals) if deals else Tally.empty(), failure, records)


class _ChunkRunner(Runner):
    """Plays one contender's games of a chunk. A policy that fails forfeits that one game."""

    def __init__(
        self, chunk: Chunk, contender: Policy, seats: np.ndarray, store: IO[bytes]
    ) -> None:
        """`contender` plays each deal once in each of `seats`. Moves are logged in `store`."""
        batch = GameBatch(
            chunk.variant.name,
            len(chunk.seeds) * len(seats),
            autoreset=False,
            **chunk.variant.options,
        )
        policies = [contender, *chunk.lineup.policies]
        # A failure that stops the match is reported with its record, and scripts cannot fail.
        may_stop = chunk.stops_on_failure and any(type(each) is not Scripted for each in policies)
        needs_moves = chunk.keeps_records or may_stop
        super().__init__(batch, policies, moves=store if needs_moves else None)
        self._chunk, self._per_deal = chunk, len(seats)
        self._failed_rows: set[int] = set()
        self.failure: Failure | None = None
        self.seats = np.tile(seats, len(chunk.seeds))

    def play_chunk(self) -> None:
        chunk, rows = self._chunk, np.arange(len(self.seats))
        seeds = chunk.seeds.repeat(self._per_deal)
        # A seat draws the same opponent from a pool in every game of one deal.
        chunk.lineup.seat(self.seating, rows, self.seats, new_generators(seeds))
        # The contender is policy 0, so its seat goes from CALLER (-1) to 0, and opponents move up.
        self.seating += 1
        positions = chunk.positions and [chunk.positions[row // self._per_deal] for row in rows]
        self.deal(rows, seeds, positions, salts=self.seats)
        for policy in self.policies:
            if policy.needs_warm_up:
                try:
                    policy.act_batch(self.batch.take([0]))
                except Exception as error:
                    self._note_batch_failure(policy, 0, error, "in a call to warm it up")
        self.play_policies()

    def ask(self, policy: Policy, rows: np.ndarray) -> np.ndarray:
        try:
            actions = self._ask_unchecked(policy, rows)
        except Exception as error:
            return self._ask_singly(policy, rows, error)
        if self.batch.refusal(actions, rows):
            for row, action in zip(rows, actions, strict=True):
                if refusal := self.batch.take([row]).refusal([action]):
                    self._note_failure(policy, row, f"played illegally. {refusal}")
        return actions

    def _ask_singly(self, policy: Policy, rows: np.ndarray, error: Exception) -> np.ndarray:
        """Find the decisions that raise. Only a game whose own decision does so is forfeited."""
        if len(rows) == 1:
            self._note_failure(policy, rows[0], _what_raised(error), _trace_of(error))
            return np.array([_FORFEIT])
        when = f"on a batch of {len(rows)} decisions, though it then answered each alone"
        self._note_batch_failure(policy, rows[0], error, when)
        return np.concatenate([self.ask(policy, row) for row in rows.reshape(-1, 1)])

    def _note_batch_failure(self, policy: Policy, row: int, error: Exception, when: str) -> None:
        """It stops the match too. A failure in one game says more, and so replaces it."""
        if self._chunk.stops_on_failure and self.failure is None:
            reason = f"{_what_raised(error).rstrip('.')}. That was {when}"
            deal = int(row) // self._per_deal
            self.failure = Failure(policy.name, reason, None, deal, _trace_of(error))

    def _note_failure(self, policy: Policy, row: int, reason: str, trace: str = "") -> None:
        self._failed_rows.add(row)
        # Only the earliest game's failure is ever reported, and a long game's record is large.
        if self._chunk.stops_on_failure and row == min(self._failed_rows):
            deal = int(row) // self._per_deal
            self.failure = Failure(policy.name, reason, self.record(row), deal, trace)

    def record(self, row: int, position: Any = None) -> GameRecord:
        positions = self._chunk.positions
        record = super().record(row, positions and positions[row // self._per_deal])
        return replace(record, players=[self.policies[each].name for each in self.seating[row]])

    def outcomes(self, deals: int) -> np.ndarray:
        """(3, deals, players): the contender's win share, reward and score."""
        outcomes = np.empty((3, deals * self._per_deal))
        self.batch.apply(_write_outcomes, self.seats, outcomes)
        return outcomes.reshape(3, deals, self._per_deal)


def _trace_of(error: Exception) -> str:
    return "".join(traceback.format_exception(error, chain=False))


def _what_raised(error: Exception) -> str:
    if isinstance(error, InputError):
        return f"failed. {error}"
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"raised {type(error).__name__} at {frame.filename}, line {frame.lineno}: {error}"


def _tally(runners: list[_ChunkRunner], deals: int) -> Tally:
    runner = runners[0]
    wins, rewards, scores = runner.outcomes(deals)
    states, seats = runner.batch.raw_states()[: wins.size], runner.seats[: wins.size]
    out, forfeited = (states[name] >> seats & 1 for name in ("out", "forfeited"))
    decisions = runner.decisions[: wins.size]
    own_decisions = int(decisions[np.arange(wins.size), seats].sum())
    compared_wins = leads = Moments()
    if len(runners) > 1:
        other_wins = runners[1].outcomes(deals)[0].mean(axis=1)
        compared_wins, leads = Moments.of(other_wins), Moments.of(wins.mean(axis=1) - other_wins)
    return Tally(
        wins=Moments.of(wins.mean(axis=1)),
        rewards=Moments.of(rewards.mean(axis=1)),
        scores=Moments.of(scores.mean(axis=1)),
        compared_wins=compared_wins,
        leads=leads,
        by_seat=[Moments.of(column) for column in wins.T],
        knockouts=int(out.sum() - forfeited.sum()),
        truncations=int((states["status"] == TRUNCATED).sum()),
        forfeits=int(forfeited.sum()),
        opponent_forfeits=int((states["forfeited"] != 0).sum() - forfeited.sum()),
        decisions=own_decisions,
        opponent_decisions=int(decisions.sum()) - own_decisions,
        seconds=runner.seconds[0] * wins.size / len(runner.seats),
    )


@kernel
def _write_outcomes(states: np.ndarray, seats: np.ndarray, outcomes: np.ndarray) -> None:
    for row in range(outcomes.shape[1]):
        outcomes[0, row] = engine.win_share(states[row], seats[row])
        outcomes[1, row] = engine.payoff(states[row], seats[row])
        outcomes[2, row] = score(states[row], seats[row])
