"""Playing a run of duplicate deals: the unit of work that a match hands to a worker."""

import traceback
from dataclasses import dataclass, field, replace
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np

from matrio_env.baselines.arena.intervals import Moments
from matrio_env.baselines.arena.tally import Tally
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.scripted import Scripted
from matrio_env.baselines.runner.lineup import Lineup
from matrio_env.baselines.runner.runner import Runner
from matrio_env.compiler.jit import kernel
from matrio_env.core import engine
from matrio_env.core.chance import new_generators
from matrio_env.core.errors import InputError
from matrio_env.core.state import TRUNCATED
from matrio_env.core.verbs import score
from matrio_env.envs.batch import GameBatch
from matrio_env.formats.records import GameRecord
from matrio_env.games.variant import Variant

_FORFEIT = -1
_MOVES_IN_MEMORY = 2**24  # bytes; the rest go to a temporary file


@dataclass(frozen=True)
class Work:
    variant: Variant
    contenders: list[Policy]  # the policy, and perhaps one to compare it with
    lineup: Lineup
    seeds: np.ndarray
    positions: list[Any] | None
    forfeits: bool
    keeps_records: bool


@dataclass(frozen=True)
class Failure:
    policy: str
    reason: str
    record: GameRecord | None  # up to the decision at which the policy failed, if one is to blame
    deal: int
    traceback: str = ""


@dataclass
class Done:
    tally: Tally  # of the deals before the failure, if there is one
    failure: Failure | None = None
    records: list[GameRecord] = field(default_factory=list)  # by deal, then seat


class Refereed(Runner):
    """A policy that fails forfeits that one game, and the failure is noted."""

    def __init__(self, work: Work, contender: Policy, seats: np.ndarray, store: IO[bytes]) -> None:
        """`contender` plays each deal once in each of `seats`. `store` is for the moves."""
        batch = GameBatch(
            work.variant.name, len(work.seeds) * len(seats), autoreset=False, **work.variant.options
        )
        policies = [contender, *work.lineup.policies]
        # A failure that stops the match is reported with its record, and scripts cannot fail.
        may_stop = not work.forfeits and any(type(each) is not Scripted for each in policies)
        needs_moves = work.keeps_records or may_stop
        super().__init__(batch, policies, moves=store if needs_moves else None)
        self._work, self._per_deal = work, len(seats)
        self.failed: set[int] = set()
        self.failure: Failure | None = None
        self.seats = np.tile(seats, len(work.seeds))

    def play_out(self) -> None:
        work, rows = self._work, np.arange(len(self.seats))
        seeds = work.seeds.repeat(self._per_deal)
        # A seat draws the same opponent from a pool in every game of one deal.
        work.lineup.seat(self.seating, rows, self.seats, new_generators(seeds))
        self.seating += 1  # the contender comes first, in the seat that is marked as the caller's
        positions = work.positions and [work.positions[row // self._per_deal] for row in rows]
        self.deal(rows, seeds, positions, self.seats)
        for policy in self.policies:
            if policy.needs_warm_up:
                try:
                    policy.act_batch(self.batch.take([0]))
                except Exception as error:
                    self._note_blameless(policy, 0, error, "in a call to warm it up")
        self.play_policies()

    def ask(self, policy: Policy, rows: np.ndarray) -> np.ndarray:
        try:
            actions = self._answers(policy, rows)
        except Exception as error:
            return self._ask_singly(policy, rows, error)
        if self.batch.refusal(actions, rows):
            for row, action in zip(rows, actions, strict=True):
                if refusal := self.batch.take([row]).refusal([action]):
                    self._note(policy, row, f"played illegally. {refusal}")
        return actions

    def _ask_singly(self, policy: Policy, rows: np.ndarray, error: Exception) -> np.ndarray:
        """Find the decisions that raise. Only a game whose own decision does so is forfeited."""
        if len(rows) == 1:
            self._note(policy, rows[0], _what_raised(error), _trace_of(error))
            return np.array([_FORFEIT])
        when = f"on a batch of {len(rows)} decisions, though it then answered each alone"
        self._note_blameless(policy, rows[0], error, when)
        return np.concatenate([self.ask(policy, row) for row in rows.reshape(-1, 1)])

    def _note_blameless(self, policy: Policy, row: int, error: Exception, when: str) -> None:
        """It stops the match too. A failure in one game says more, and so replaces it."""
        if not self._work.forfeits and self.failure is None:
            reason = f"{_what_raised(error).rstrip('.')}. That was {when}"
            deal = int(row) // self._per_deal
            self.failure = Failure(policy.name, reason, None, deal, _trace_of(error))

    def _note(self, policy: Policy, row: int, reason: str, trace: str = "") -> None:
        self.failed.add(row)
        # Only the earliest game's failure is ever reported, and a long game's record is large.
        if not self._work.forfeits and row == min(self.failed):
            deal = int(row) // self._per_deal
            self.failure = Failure(policy.name, reason, self.record(row), deal, trace)

    def record(self, row: int, position: Any = None) -> GameRecord:
        positions = self._work.positions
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


def play(work: Work) -> Done:
    with SpooledTemporaryFile(_MOVES_IN_MEMORY) as store:
        return _play(work, store)


def _play(work: Work, store: IO[bytes]) -> Done:
    seats = np.arange(work.variant.game.players)
    runners = [Refereed(work, policy, seats, store) for policy in work.contenders]
    for runner in runners:
        runner.play_out()
    failures = [runner.failure for runner in runners if runner.failure]
    failure = min(failures, key=lambda each: each.deal, default=None)
    deals = failure.deal if failure else len(work.seeds)
    rows = range(deals * len(seats) if work.keeps_records else 0)
    tally = _tally(runners, deals) if deals else Tally()
    return Done(tally, failure, [runners[0].record(row) for row in rows])


def _tally(runners: list[Refereed], deals: int) -> Tally:
    runner = runners[0]
    wins, rewards, scores = runner.outcomes(deals)
    states, seats = runner.batch.raw_states()[: wins.size], runner.seats[: wins.size]
    out, forfeited = (states[name] >> seats & 1 for name in ("out", "forfeited"))
    decisions = runner.decisions[: wins.size]
    own_decisions = int(decisions[np.arange(wins.size), seats].sum())
    tally = Tally(
        wins=Moments.of(wins.mean(axis=1)),
        rewards=Moments.of(rewards.mean(axis=1)),
        scores=Moments.of(scores.mean(axis=1)),
        by_seat=[Moments.of(column) for column in wins.T],
        knockouts=int(out.sum() - forfeited.sum()),
        truncations=int((states["status"] == TRUNCATED).sum()),
        forfeits=int(forfeited.sum()),
        opponent_forfeits=int((states["forfeited"] != 0).sum() - forfeited.sum()),
        decisions=own_decisions,
        opponent_decisions=int(decisions.sum()) - own_decisions,
        seconds=runner.seconds[0] * wins.size / len(runner.seats),
    )
    for compared in runners[1:]:
        compared_wins = compared.outcomes(deals)[0].mean(axis=1)
        tally.compared_wins = Moments.of(compared_wins)
        tally.leads = Moments.of(wins.mean(axis=1) - compared_wins)
    return tally


@kernel
def _write_outcomes(states: np.ndarray, seats: np.ndarray, outcomes: np.ndarray) -> None:
    for row in range(outcomes.shape[1]):
        outcomes[0, row] = engine.win_share(states[row], seats[row])
        outcomes[1, row] = engine.payoff(states[row], seats[row])
        outcomes[2, row] = score(states[row], seats[row])
