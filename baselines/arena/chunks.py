"""A chunk of a match: some deals that one worker plays side by side, and what came of them."""

import tempfile
import traceback
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np

from matrio_env.baselines.arena.intervals import Moments
from matrio_env.baselines.arena.results import Tally
from matrio_env.baselines.policies.asking import consult
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.chat import NoReplyError
from matrio_env.baselines.policies.scripted import Scripted
from matrio_env.baselines.policies.turns import Turns
from matrio_env.baselines.runner.lineup import Lineup
from matrio_env.baselines.runner.runner import Runner
from matrio_env.compiler.jit import kernel
from matrio_env.core import engine
from matrio_env.core.chance import DEALING, MAX_SEED, derived, new_generators, seed_range
from matrio_env.core.errors import InputError
from matrio_env.core.state import TRUNCATED
from matrio_env.core.verbs import score
from matrio_env.envs.batch import GameBatch
from matrio_env.envs.indices import action_array
from matrio_env.formats.records import Chat, GameRecord
from matrio_env.games.variant import Variant

_FORFEIT = -1
_MOVES_IN_MEMORY = 2**24  # bytes; the rest go to a temporary file


@dataclass(frozen=True)
class Chunk:
    """Some deals of a match, with all that a worker needs to play them."""

    variant: Variant
    contenders: list[Policy]  # the policy, and perhaps one to compare it with
    lineup: Lineup
    first: int  # the number of its first deal
    seeds: np.ndarray
    positions: list[Any] | None = None
    stops_on_failure: bool = True  # otherwise a policy that fails forfeits that game
    keeps_records: bool = False
    keeps_picks: bool = False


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
    seeds: np.ndarray  # likewise
    picks: list[np.ndarray]  # likewise


def deal_seeds(seed: int, first: int, deals: int) -> np.ndarray:
    """Those of so many deals of a match, from its deal number `first` on."""
    return seed_range((int(derived(np.uint64(seed), DEALING)) + first) & MAX_SEED, deals)


def play_chunk(chunk: Chunk) -> ChunkResult:
    seats = np.tile(np.arange(chunk.variant.game.players), (len(chunk.seeds), 1))
    with tempfile.SpooledTemporaryFile(_MOVES_IN_MEMORY) as store:
        runners = [ChunkRunner(chunk, policy, seats, store) for policy in chunk.contenders]
        for runner in runners:
            runner.play_chunk()
        failures = [runner.failure for runner in runners if runner.failure]
        failure = min(failures, key=lambda each: each.deal, default=None)
        deals = failure.deal if failure else len(chunk.seeds)
        rows = range(seats[:deals].size)
        records = [runners[0].record(row) for row in rows if chunk.keeps_records]
        picks = [runners[0].picks(row) for row in rows if chunk.keeps_picks]
    tally = _tally(runners, deals) if deals else Tally.empty()
    return ChunkResult(tally, failure, records, chunk.seeds[:deals].repeat(seats.shape[1]), picks)


class ChunkRunner(Runner):
    """Plays one contender's games of a chunk. A policy that fails forfeits that one game."""

    def __init__(
        self, chunk: Chunk, contender: Policy, seats: np.ndarray, store: IO[bytes]
    ) -> None:
        """`seats` has a row for each deal: where `contender` sits. Moves are logged in `store`."""
        batch = GameBatch(chunk.variant.name, seats.size, autoreset=False, **chunk.variant.options)
        policies = [contender, *chunk.lineup.policies]
        # A failure that stops the match is reported with its record, and scripts cannot fail.
        may_stop = chunk.stops_on_failure and any(type(each) is not Scripted for each in policies)
        needs_moves = chunk.keeps_records or chunk.keeps_picks or may_stop
        super().__init__(batch, policies, moves=store if needs_moves else None)
        self._chunk, self._per_deal = chunk, seats.shape[1]
        self._failed_rows: set[int] = set()
        self.failure: Failure | None = None
        self.seats = seats.ravel()
        self.retries = np.zeros(seats.size, np.int64)
        self._chats: dict[int, list[Chat]] = {}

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
        with suppress(NoReplyError):
            self.play_policies()

    def choose(self, policy: Policy, turns: Turns, rows: np.ndarray) -> np.ndarray:
        return action_array(policy.choose(turns), len(rows))

    def ask(self, policy: Policy, rows: np.ndarray) -> np.ndarray:
        def question(turns: Turns) -> np.ndarray:
            try:
                return self.choose(policy, turns, rows)
            finally:
                for index, chat in turns.chats.items():
                    self._keep(int(rows[index]), int(turns.player[index]), chat)

        try:
            actions = consult(policy, question, self.batch, rows, self._generators, acts=True)
        except NoReplyError as error:
            self._note_outage(policy, error)
            raise
        except Exception as error:
            return self._ask_singly(policy, rows, error)
        if self.batch.refusal(actions, rows):
            for row, action in zip(rows, actions, strict=True):
                if refusal := self.batch.take([row]).refusal([action]):
                    self._note_failure(policy, row, f"played illegally. {refusal}")
        return actions

    def _keep(self, row: int, seat: int, chat: Chat) -> None:
        self.retries[row] += (len(chat.replies) - 1) * (seat == self.seats[row])
        if self._chunk.keeps_records or not chat.picks:
            step = int(self.decisions[row].sum())
            self._chats.setdefault(row, []).append(replace(chat, step=step))

    def _note_outage(self, policy: Policy, error: NoReplyError) -> None:
        """It stops the match whatever `on_failure` is, and no unfinished deal is scored."""
        deal = int(self.batch.done.argmin()) // self._per_deal
        if self.failure is None or deal < self.failure.deal:
            self.failure = Failure(policy.name, f"got no reply. {error}", None, deal)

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
        players = [self.policies[each].name for each in self.seating[row]]
        return replace(record, players=players, chats=[*self._chats.get(row, ())])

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


def _tally(runners: list[ChunkRunner], deals: int) -> Tally:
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
        retries=int(runner.retries[: wins.size].sum()),
    )


@kernel
def _write_outcomes(states: np.ndarray, seats: np.ndarray, outcomes: np.ndarray) -> None:
    for row in range(outcomes.shape[1]):
        outcomes[0, row] = engine.win_share(states[row], seats[row])
        outcomes[1, row] = engine.payoff(states[row], seats[row])
        outcomes[2, row] = score(states[row], seats[row])
