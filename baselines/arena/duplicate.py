"""Playing a run of duplicate deals: the unit of work that a match hands to a worker."""

import traceback
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from matrio_env.aec import GameEnv
from matrio_env.baselines.arena.intervals import Moments
from matrio_env.baselines.arena.tally import Tally
from matrio_env.baselines.policy import Policy
from matrio_env.baselines.tables import Tables
from matrio_env.batch import action_array
from matrio_env.core import engine
from matrio_env.core.errors import InputError
from matrio_env.core.jit import kernel
from matrio_env.core.record import Array
from matrio_env.core.state import TRUNCATED
from matrio_env.core.verbs import score
from matrio_env.records import GameRecord
from matrio_env.variant import Variant

_FORFEIT = -1


@dataclass(frozen=True)
class Work:
    variant: Variant
    policies: list[Policy]  # the policy, its opponent, and perhaps one to compare it with
    seeds: Array
    positions: list[Any] | None
    forfeits: bool
    keeps_records: bool


@dataclass(frozen=True)
class Failure:
    policy: str
    reason: str
    record: GameRecord  # up to the decision at which the policy failed
    deal: int
    traceback: str = ""


@dataclass
class Done:
    tally: Tally  # of the deals before the failure, if there is one
    failure: Failure | None = None
    records: list[GameRecord] = field(default_factory=list)  # by deal, then seat


class Refereed(Tables):
    """A policy that fails forfeits that one game, and the failure is noted."""

    def __init__(self, work: Work, contender: Policy, seats: Array) -> None:
        """`contender` plays each deal once in each of `seats`."""
        policies = [contender, work.policies[1]]
        super().__init__(work.variant, len(work.seeds) * len(seats), policies, keeps_moves=True)
        self._work, self._per_deal = work, len(seats)
        self.failures: dict[int, Failure] = {}
        self.seats = np.tile(seats, len(work.seeds))

    def play_out(self) -> None:
        work, per_deal, rows = self._work, self._per_deal, np.arange(len(self.seats))
        self.seating[:] = np.arange(work.variant.game.players) != self.seats[:, None]
        self.deal(rows, work.seeds.repeat(per_deal), self.seats)
        if work.positions:
            env = GameEnv(work.variant.game.name, **work.variant.options)
            for deal, position in enumerate(work.positions):
                env.reset(int(work.seeds[deal]), position)
                self.states[deal * per_deal : (deal + 1) * per_deal] = env._states
            self.take_up(rows)
        for policy in self.policies:
            policy._warm_up(self.variant, self.states[:1])
        self.play_policies()

    def ask(self, policy: Policy, rows: Array) -> Array:
        dice = self.dice[rows]
        try:
            actions = self._answers(policy, rows)
        except Exception as error:
            self.dice[rows] = dice
            return self._ask_singly(policy, rows, error)
        for index in np.flatnonzero(~self.are_legal(rows, actions)):
            refusal = self.variant.refusal(self.states[rows[index]], int(actions[index]))
            self._note(policy, rows[index], f"played illegally. {refusal}")
        return actions

    def _answers(self, policy: Policy, rows: Array) -> Array:
        turns = policy._turns(self.variant, self.states, rows, self.dice)
        return action_array(policy.choose(turns), len(rows))

    def _ask_singly(self, policy: Policy, rows: Array, error: Exception) -> Array:
        """Find the decisions that raise. If none does alone, the first takes the blame."""
        noted, actions = len(self.failures), np.full(len(rows), _FORFEIT)
        if len(rows) > 1:
            actions = np.concatenate([self.ask(policy, row) for row in rows.reshape(-1, 1)])
        if len(self.failures) == noted:
            trace = "".join(traceback.format_exception(error, chain=False))
            self._note(policy, rows[0], _what_raised(error), trace)
            actions[0] = _FORFEIT
        return actions

    def _note(self, policy: Policy, row: int, reason: str, trace: str = "") -> None:
        deal = int(row) // self._per_deal
        self.failures[row] = Failure(policy.name, reason, self.record(row), deal, trace)

    def record(self, row: int, position: Any = None) -> GameRecord:
        positions = self._work.positions
        record = super().record(row, positions and positions[row // self._per_deal])
        return replace(record, players=[self.policies[each].name for each in self.seating[row]])

    def outcomes(self, deals: int) -> Array:
        """(3, deals, players): the contender's win share, reward and score."""
        outcomes = np.empty((3, deals * self._per_deal))
        _write_outcomes(self.states, self.seats, outcomes)
        return outcomes.reshape(3, deals, self._per_deal)


def _what_raised(error: Exception) -> str:
    if isinstance(error, InputError):
        return f"failed. {error}"
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"raised {type(error).__name__} at {frame.filename}, line {frame.lineno}: {error}"


def play(work: Work) -> Done:
    seats = np.arange(work.variant.game.players)
    sittings = [Refereed(work, policy, seats) for policy in work.policies[::2]]
    for tables in sittings:
        tables.play_out()
    failures = [tables.failures[min(tables.failures)] for tables in sittings if tables.failures]
    failure = None if work.forfeits else min(failures, key=lambda each: each.deal, default=None)
    deals = failure.deal if failure else len(work.seeds)
    rows = range(deals * len(seats) if work.keeps_records else 0)
    tally = _tally(sittings, deals) if deals else Tally()
    return Done(tally, failure, [sittings[0].record(row) for row in rows])


def _tally(sittings: list[Refereed], deals: int) -> Tally:
    tables = sittings[0]
    wins, rewards, scores = tables.outcomes(deals)
    states, seats = tables.states[: wins.size], tables.seats[: wins.size]
    out, forfeited = (states[name] >> seats & 1 for name in ("out", "forfeited"))
    decisions = tables.decisions[: wins.size]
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
        seconds=tables.seconds[0] * wins.size / len(tables.seats),
    )
    for compared in sittings[1:]:
        compared_wins = compared.outcomes(deals)[0].mean(axis=1)
        tally.compared_wins = Moments.of(compared_wins)
        tally.leads = Moments.of(wins.mean(axis=1) - compared_wins)
    return tally


@kernel
def _write_outcomes(states: Array, seats: Array, outcomes: Array) -> None:
    for row in range(outcomes.shape[1]):
        outcomes[0, row] = engine.win_share(states[row], seats[row])
        outcomes[1, row] = engine.payoff(states[row], seats[row])
        outcomes[2, row] = score(states[row], seats[row])
