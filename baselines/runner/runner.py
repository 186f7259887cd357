"""Seats policies, or the caller, at the games of a batch, and plays them.

The arena, the vector envs, the trainer and the adapters all play through this. It trusts its
callers' rows, so only `play_out` is public.
"""

import time
from collections.abc import Sequence
from typing import IO, Any

import numpy as np

from matrio_env.baselines.policies.asking import ask, opinion_in
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.loading import PolicyLike, load_policy
from matrio_env.baselines.policies.opinions import Opinion
from matrio_env.baselines.policies.scripted import Scripted, scripted_action
from matrio_env.baselines.runner.move_log import MoveLog
from matrio_env.compiler.bits import has
from matrio_env.compiler.jit import jit, kernel
from matrio_env.core import engine
from matrio_env.core.chance import CHOOSING, Generator, derived
from matrio_env.core.errors import IllegalActionError, InputError, brief
from matrio_env.core.state import RUNNING, GameState, count_legal, nth_legal
from matrio_env.envs.batch import GameBatch, Positions
from matrio_env.formats.records import GameRecord

__all__ = ["play_out"]

CALLER = -1
"""In `seating`: a seat that the caller plays."""
DONE = -2
"""In `waiting_for`: the game is over, or the caller has seats and all of them are out."""

_NO_ACTION = -2
_NO_ACTIONS = np.empty(0, np.int64)
# Python hears of Ctrl-C only between compiled calls.
_MOST_STEPS_IN_A_CALL = 2**20


def play_out(batch: GameBatch, policy: PolicyLike = "random") -> np.ndarray:
    """Play every game of a batch without autoreset to its end, and return `batch.returns()`.

    `policy` takes all the seats. Each game's own seed fixes its choices, so copies end alike.
    """
    if not isinstance(batch, GameBatch) or batch.autoreset:
        shown = "one with autoreset" if isinstance(batch, GameBatch) else brief(batch)
        raise InputError(f"play_out needs a batch with autoreset=False, not {shown}.")
    runner = Runner(batch, [load_policy(policy, batch.game)])
    runner.seating[:] = 0
    runner.begin(np.arange(len(batch)))
    runner.play_policies()
    return batch.returns()


class Runner:
    """`seating[row, seat]` says who plays a seat, and `waiting_for[row]` who must act next.

    Each is an index into `policies`, or CALLER. Every action is taken by the kernel `_step_games`.
    """

    def __init__(
        self,
        batch: GameBatch,
        policies: Sequence[Policy],
        *,
        skip_forced: bool = False,
        moves: IO[bytes] | None = None,
    ) -> None:
        """With `skip_forced`, a caller's pick with one legal action is made without asking.

        With a file for its `moves`, each game has a `record`.
        """
        self.batch, self.policies = batch, list(policies)
        self._skip_forced = skip_forced
        shape = len(batch), batch.num_players
        self.seating = np.full(shape, CALLER, np.int64)
        self.waiting_for = np.full(len(batch), DONE, np.int64)
        self.decisions = np.zeros(shape, np.int64)
        self.seconds: dict[int, float] = {}
        self.always_asked: set[int] = set()
        """The policies that go through `ask` even if they are scripts."""
        self._generators = np.zeros(shape, Generator.dtype)
        self._log = MoveLog(len(batch), moves)

    def deal(
        self,
        rows: np.ndarray,
        seeds: np.ndarray | None = None,
        positions: Positions = None,
        salts: np.ndarray | None = None,
    ) -> None:
        """Start games in `rows`, once `seating` is set. Without seeds, each stream goes on."""
        if len(rows):
            self.batch.deal(rows, seeds, positions)
            self.begin(rows, salts)

    def begin(
        self, rows: np.ndarray, salts: np.ndarray | None = None, *, plays_on: bool = True
    ) -> None:
        """Start playing the games that `rows` hold. `salts` vary the policies' random streams."""
        self.batch.apply(_reset_seats, self._generators, self.decisions, rows, salts)
        self._log.restart(rows)
        if plays_on:
            self._step(rows, _NO_ACTIONS)

    def replace_policies(self, policies: Sequence[Policy]) -> None:
        """Put these first. Of the others, keep those that are still seated."""
        kept, seating = list(policies), self.seating.copy()
        for index in np.unique(seating[seating != CALLER]):
            if self.policies[index] not in kept:
                kept.append(self.policies[index])
            self.seating[seating == index] = kept.index(self.policies[index])
        for key in {each.memory_key for each in self.policies} - {each.memory_key for each in kept}:
            self.batch.memories.forget(key)
        self.policies = kept

    def play_policies(self) -> None:
        """Play on until every game waits for the caller or is done."""
        # On small arrays, argmax takes a fraction of the time of max.
        while self.waiting_for[self.waiting_for.argmax()] >= 0:
            self.let_policies_move()

    def let_policies_move(self) -> None:
        """Ask each policy once. A scripted one plays on for as long as it is to move."""
        for index, policy in enumerate(self.policies):
            started = time.perf_counter()
            rows = (self.waiting_for == index).nonzero()[0]
            if len(rows) and type(policy) is Scripted and index not in self.always_asked:
                self._step(rows, _NO_ACTIONS, index, policy.script)
            elif len(rows):
                self.act(rows, self.ask(policy, rows))
            self.seconds[index] = self.seconds.get(index, 0.0) + time.perf_counter() - started

    def ask(self, policy: Policy, rows: np.ndarray) -> np.ndarray:
        actions = ask(policy, self.batch, rows, self._generators)
        if refusal := self.batch.refusal(actions, rows):
            raise IllegalActionError(f"The policy {policy.name!r} played illegally. {refusal}")
        return actions

    def opinion(self, policy: Policy, rows: np.ndarray) -> Opinion:
        return opinion_in(policy, self.batch, rows, self._generators)

    def act(self, rows: np.ndarray, actions: np.ndarray) -> None:
        """Take an action in each of `rows`. An illegal one forfeits that game."""
        self._step(rows, np.maximum(actions, -1))
        self.batch.memories.commit(rows)

    def record(self, row: int, position: Any = None) -> GameRecord:
        """The game in `row` so far, which began at `position`."""
        state = self.batch.raw_states([row])[0]
        moves = self._log.moves_of(row)
        played = moves[:-1] if state.forfeited else moves
        return GameRecord.from_state(self.batch.variant, state, position or {}, played)

    def picks(self, row: int) -> np.ndarray:
        """The actions in `row` so far, with any that forfeited the game."""
        return np.array(self._log.moves_of(row), np.int16)

    def _step(
        self, rows: np.ndarray, actions: np.ndarray, policy: int = -1, script: int = -1
    ) -> None:
        """Call the kernel, and again from where it paused, until it has finished every row."""
        seats = (self._generators, self.seating, self.waiting_for, self.decisions)
        log, play = (self._log.latest, self._log.counts), (policy, script, self._skip_forced)
        while True:
            paused, action = self.batch.apply(_step_games, *seats, *log, rows, actions, *play)
            if paused == len(rows):
                return
            self._log.make_room(int(rows[paused]))
            remaining = len(rows) - paused - 1
            later = actions[paused + 1 :] if len(actions) else [_NO_ACTION] * remaining
            rows, actions = rows[paused:], np.array([action, *later])


@kernel
def _reset_seats(
    states: np.ndarray,
    generators: np.ndarray,
    decisions: np.ndarray,
    rows: np.ndarray,
    salts: np.ndarray | None,
) -> None:
    for index in range(len(rows)):
        row, players = rows[index], generators.shape[1]
        for seat in range(players):
            stream = seat if salts is None else salts[index] * players + seat
            generators[row, seat].rng = derived(derived(states[row].seed, CHOOSING), stream)
            decisions[row, seat] = 0


@jit
def _waiting_for(state: GameState, seating: np.ndarray) -> int:
    if state.status != RUNNING:
        return DONE
    if state.out:
        seated = playing = False
        for seat in range(state.players):
            seated |= seating[seat] == CALLER
            playing |= seating[seat] == CALLER and not has(state.out, seat)
        if seated and not playing:
            return DONE
    return int(seating[state.player])


@kernel
def _step_games(
    states: np.ndarray,
    generators: np.ndarray,
    seating: np.ndarray,
    waiting_for: np.ndarray,
    decisions: np.ndarray,
    moves: np.ndarray,
    counts: np.ndarray,
    rows: np.ndarray,
    actions: np.ndarray,
    policy: int,
    script: int,
    skip_forced: bool,
) -> tuple[int, int]:
    """In each row: take its action, if any, then go on while a script or a forced pick can.

    It pauses if `moves` is full or it has taken its most steps. It returns the number of rows
    that it finished, and the next row's pending action.
    """
    steps = 0
    for index in range(len(rows)):
        row, action = rows[index], actions[index] if len(actions) else _NO_ACTION
        state, seats = states[row], seating[row]
        while True:
            if action != _NO_ACTION and state.status == RUNNING:
                if steps == _MOST_STEPS_IN_A_CALL or 0 < moves.shape[1] == counts[row]:
                    return index, action
                if moves.shape[1]:
                    moves[row, counts[row]] = action
                    counts[row] += 1
                steps += 1
                decisions[row, state.player] += 1
                engine.step(state, action)
            awaited = _waiting_for(state, seats)
            if script >= 0 and awaited == policy:
                action = scripted_action(state, generators[row, state.player], script)
            elif skip_forced and awaited == CALLER and count_legal(state) == 1:
                action = nth_legal(state, 0)
            else:
                break
        waiting_for[row] = awaited
    return len(rows), _NO_ACTION
