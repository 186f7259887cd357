"""Many games at once, with a policy or the caller in each seat.

The arena, the vector envs and the trainer all play through this.
"""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from matrio_env.baselines.policy import Policy
from matrio_env.baselines.scripted import Scripted, scripted_action
from matrio_env.batch import action_array
from matrio_env.core import engine
from matrio_env.core.bits import has
from matrio_env.core.chance import CHOOSING, Dice, derived
from matrio_env.core.errors import IllegalActionError
from matrio_env.core.jit import jit, kernel
from matrio_env.core.record import Array
from matrio_env.core.state import RUNNING, GameState, count_legal, is_legal, nth_legal
from matrio_env.records import GameRecord
from matrio_env.variant import Variant

CALLER = -1
"""In `seating`: a seat that the caller plays."""
DONE = -2
"""In `waiting_for`: the game is over, or the caller has seats and all of them are out."""

_NO_ACTION = -2
_FIRST_ROOM = 128
_NO_SEEDS = np.empty(0, np.uint64)


class Tables:
    def __init__(
        self,
        variant: Variant,
        size: int,
        policies: Sequence[Policy],
        *,
        skip_forced: bool = False,
        keeps_moves: bool = False,
    ) -> None:
        """With `skip_forced`, a pick with one legal action is made without asking.

        With `keeps_moves`, each game has a `record`.
        """
        self.variant = variant
        self.policies = list(policies)
        self._skip_forced = skip_forced
        players = variant.game.players
        self.states = variant.new_states(size)
        self.dice = np.zeros((size, players), Dice.dtype)
        self.seating = np.full((size, players), CALLER, np.int64)
        self.waiting_for = np.full(size, DONE, np.int64)
        self.decisions = np.zeros((size, players), np.int64)
        self.seconds: dict[int, float] = {}
        self._moves = np.zeros((size, _FIRST_ROOM if keeps_moves else 0), np.int16)

    def deal(self, rows: Array, seeds: Array | None = None, salts: Array | None = None) -> None:
        """Start games in `rows`, once `seating` is set. Without seeds, each stream goes on.

        Games with one seed and different salts have the same deal, but not the same choices.
        """
        seeds = _NO_SEEDS if seeds is None else seeds
        salts = np.zeros(len(rows), np.int64) if salts is None else salts
        _deal(self.states, self.dice, rows, seeds, salts)
        self.decisions[rows] = 0
        self.take_up(rows)

    def take_up(self, rows: Array) -> None:
        """Go on from whatever positions `rows` hold."""
        self._move(rows, np.full(len(rows), _NO_ACTION))

    def play_policies(self) -> None:
        """Play on until every game waits for the caller or is done."""
        while self.waiting_for.max() >= 0:
            self.let_policies_move()

    def let_policies_move(self) -> None:
        """Ask each policy once. A scripted one plays on for as long as it is to move."""
        for index in range(len(self.policies)):
            started = time.perf_counter()
            self._let_move(index)
            self.seconds[index] = self.seconds.get(index, 0.0) + time.perf_counter() - started

    def act(self, rows: Array, actions: Array) -> None:
        """Take an action in each of `rows`. An illegal one forfeits that game."""
        self._move(rows, np.maximum(actions, -1))

    def are_legal(self, rows: Array, actions: Array) -> Array:
        verdicts = np.empty(len(rows), np.bool_)
        _judge(self.states, rows, actions, verdicts)
        return verdicts

    def record(self, row: int, position: Any = None) -> GameRecord:
        """The game in `row` so far, which began at `position`."""
        state = self.states[row]
        played = self._moves[row, : self.decisions[row].sum() - bool(state.forfeited)]
        return GameRecord._from_state(self.variant, state, position or {}, played.tolist())

    def refusal(self, rows: Array, actions: Array) -> tuple[int, IllegalActionError] | None:
        """The first row whose action is illegal, with the error that says why."""
        are_legal = self.are_legal(rows, actions)
        if are_legal.all():
            return None
        index = are_legal.argmin()
        row = int(rows[index])
        where = f" in env {row}" if len(self.states) > 1 else ""
        return row, self.variant.refusal(self.states[row], int(actions[index]), where)

    def payoffs(self, rows: Array) -> Array:
        """What each seat has been paid so far: (rows, players)."""
        paid = np.empty((len(rows), self.variant.game.players))
        _write_payoffs(self.states, rows, paid)
        return paid

    def _move(self, rows: Array, actions: Array) -> None:
        self._run(rows, actions, -1, -1)

    def _run(self, rows: Array, actions: Array, policy: int, script: int) -> None:
        seats = (self.seating, self.waiting_for, self.decisions)
        games, play = (self.states, self.dice, *seats), (policy, script, self._skip_forced)
        while (done := _run(*games, self._moves, rows, actions, *play)) < len(rows):
            self._moves = np.pad(self._moves, ((0, 0), (0, self._moves.shape[1])))
            rows, actions = rows[done:], actions[done:]

    def _let_move(self, index: int) -> None:
        policy = self.policies[index]
        rows = (self.waiting_for == index).nonzero()[0]
        if not len(rows):
            return
        if isinstance(policy, Scripted):
            self._run(rows, np.full(len(rows), _NO_ACTION), index, policy.script)
        else:
            self.act(rows, self.ask(policy, rows))

    def ask(self, policy: Policy, rows: Array) -> Array:
        turns = policy._turns(self.variant, self.states, rows, self.dice)
        actions = action_array(policy.choose(turns), len(rows))
        if refused := self.refusal(rows, actions):
            raise IllegalActionError(f"The policy {policy.name!r} played illegally. {refused[1]}")
        return actions

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "states": self.states.tobytes()}

    def __setstate__(self, saved: dict[str, bytes]) -> None:
        vars(self).update(saved)
        self.states = self.variant.states_from(saved["states"])


@jit
def seed_seats(dice: Array, seed: np.uint64, salt: int) -> None:
    for seat in range(len(dice)):
        dice[seat].rng = derived(derived(seed, CHOOSING), salt * len(dice) + seat)


@kernel
def _deal(states: Array, dice: Array, rows: Array, seeds: Array, salts: Array) -> None:
    for index in range(len(rows)):
        state = states[rows[index]]
        engine.start(state, seeds[index] if len(seeds) else engine.next_seed(state))
        seed_seats(dice[rows[index]], state.seed, salts[index])


@jit
def _waiting_for(state: GameState, seating: Array) -> int:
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
def _run(
    states: Array,
    dice: Array,
    seating: Array,
    waiting_for: Array,
    decisions: Array,
    moves: Array,
    rows: Array,
    actions: Array,
    policy: int,
    script: int,
    skip_forced: bool,
) -> int:
    """In each row: take its action, if any, then go on while a script or a forced pick can.

    Returns the rows done. If `moves` runs out of room, the next one's action is left in `actions`.
    """
    for index in range(len(rows)):
        row, action = rows[index], actions[index]
        state, seats = states[row], seating[row]
        played = 0
        for seat in range(state.players):
            played += decisions[row, seat]
        while True:
            if action != _NO_ACTION:
                if played < moves.shape[1]:
                    moves[row, played] = action
                elif moves.shape[1]:
                    actions[index] = action
                    return index
                played += 1
                decisions[row, state.player] += 1
                if is_legal(state, action):
                    engine.advance(state, action)
                else:
                    engine.forfeit(state)
            mover = _waiting_for(state, seats)
            if script >= 0 and mover == policy:
                action = scripted_action(state, dice[row, state.player], script)
            elif skip_forced and mover == CALLER and count_legal(state) == 1:
                action = nth_legal(state, 0)
            else:
                break
        waiting_for[row] = mover
    return len(rows)


@kernel
def _judge(states: Array, rows: Array, actions: Array, verdicts: Array) -> None:
    for index in range(len(rows)):
        verdicts[index] = is_legal(states[rows[index]], actions[index])


@kernel
def _write_payoffs(states: Array, rows: Array, paid: Array) -> None:
    for index in range(len(rows)):
        for seat in range(paid.shape[1]):
            paid[index, seat] = engine.payoff(states[rows[index]], seat)
