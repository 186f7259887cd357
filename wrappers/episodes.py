"""One learner's episodes at each of many tables: the engine of the single-seat envs."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from matrio_env.aec import GameEnv, position_in
from matrio_env.baselines.policy import write_masks
from matrio_env.baselines.tables import DONE, Tables
from matrio_env.core import engine
from matrio_env.core.bits import has
from matrio_env.core.chance import checked_seed, new_dice, seed_range
from matrio_env.core.errors import (
    IllegalActionError,
    InputError,
    ResetNeededError,
    as_integer,
    brief,
    true_or_false,
    whole_number,
)
from matrio_env.core.game import Options, View
from matrio_env.core.jit import kernel
from matrio_env.core.options import ON_ILLEGAL
from matrio_env.core.record import Array
from matrio_env.core.state import FINISHED, TRUNCATED
from matrio_env.encoders import Encoder, Encoding, Observation
from matrio_env.records import GameRecord
from matrio_env.rendering import Renderer
from matrio_env.variant import MAX_ENVS, Variant
from matrio_env.wrappers.moves import NO_PICK, Moves
from matrio_env.wrappers.opponents import Lineup, Opponents
from matrio_env.wrappers.shaping import Shaping

MAX_MISSED_IN_A_ROW = 1000
_NO_LIMIT = 2**62
_OWN_OPTIONS = (
    *("opponents", "seat", "skip_forced", "whole_moves", "shaping", "gamma"),
    *("encoder", "on_illegal", "max_episode_steps", "render_mode", "autoreset_mode"),
)
# What an info holds beside the mask.
_STANDING = np.dtype(
    [
        ("seat", np.int64),
        ("payoff", np.float64),
        ("out", np.bool_),
        ("forfeit", np.bool_),
        ("missed_games", np.int64),
        ("missed_payoff", np.float64),
    ],
    align=True,
)


class Episodes:
    """An episode runs from the learner's first decision until it is out or the game stops."""

    def __init__(
        self,
        game: str,
        size: int,
        *,
        opponents: Opponents = "random",
        seat: int | str = "rotate",
        skip_forced: bool = False,
        whole_moves: bool = False,
        shaping: float = 0.0,
        gamma: float | None = None,
        encoder: str | Encoder = "flat",
        on_illegal: str = "raise",
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.size = whole_number("num_envs", size, 1, MAX_ENVS)
        self._variant = Variant(game, options, _OWN_OPTIONS)
        rules = self._variant.game
        self._seats = _checked_seats(seat, rules.players)
        self._encoding = Encoding(encoder, self._variant)
        self._forfeits = ON_ILLEGAL.check(on_illegal) == "forfeit"
        self._shaping = Shaping(rules, shaping, gamma)
        self._moves = Moves(self._variant) if true_or_false("whole_moves", whole_moves) else None
        if true_or_false("skip_forced", skip_forced) and whole_moves:
            raise InputError("skip_forced skips single picks, so it cannot go with whole_moves.")
        # To gymnasium.make, -1 means no limit.
        limit = _NO_LIMIT if max_episode_steps in (None, -1) else max_episode_steps
        self._step_limit = whole_number("max_episode_steps", limit, 1, _NO_LIMIT)
        self.renderer = Renderer(render_mode)
        self.render_mode = render_mode
        self.names = self._moves.names if self._moves else rules.actions
        self.observation_space = self._encoding.space
        self.action_space = spaces.Discrete(len(self.names))

        self._tables = Tables(
            self._variant, self.size, [], skip_forced=skip_forced, keeps_moves=self.size == 1
        )
        self._position: Options = {}
        self.set_opponents(opponents)
        self.rows = np.arange(self.size)
        self.terminated, self.truncated = np.zeros((2, self.size), np.bool_)
        self._standing = np.zeros(self.size, _STANDING)
        self._learners, self._steps = np.zeros((2, self.size), np.int64)
        self._masks = np.zeros((self.size, len(self.names)), np.int8)
        self._potentials = np.zeros(self.size)
        self._dice = new_dice(np.zeros(self.size, np.uint64))
        self._seeded = self._ready = False

    def set_opponents(self, opponents: Opponents) -> None:
        """Games in progress keep the opponents that they have."""
        self._lineup = Lineup(opponents, self._variant.game, self._seats)
        self._lineup.install(self._tables)

    def reset(self, seeds: Mapping[int, int | None], options: Options | None = None) -> None:
        """Start an episode in each row that `seeds` has. With None, the row's stream goes on."""
        if len(seeds) < self.size:
            self.require_games()
        position = self._checked_position(options)
        fresh = {
            row: checked_seed(seed)
            for row, seed in seeds.items()
            if seed is not None or not self._seeded
        }
        rows, numbers = np.array(list(fresh), np.int64), np.array(list(fresh.values()), np.uint64)
        self._dice[rows] = new_dice(numbers)
        self._standing[rows] = 0
        # Dealing moves the learner on by one, to the seat that the seed names.
        self._learners[rows] = (numbers % np.uint64(len(self._seats))).astype(np.int64) - 1
        self._deal(rows, position, numbers)
        self._deal(np.array([row for row in seeds if row not in fresh], np.int64), position)
        self._seeded = True
        self._begin(np.array(list(seeds), np.int64), position)
        self._show()

    def restart(self, rows: Array) -> None:
        self._deal(rows, {})
        self._begin(rows, {})
        if len(rows) and rows[0] == 0:
            self._show()

    def step(self, actions: Array, where: Array | bool = True) -> Array:
        """Every row's reward. A row whose episode is over ignores its action, and restarts.

        Rows that `where` leaves out stay as they are, and are paid nothing.
        """
        self.require_games()
        is_over = self.terminated | self.truncated
        over, rows = (is_over & where).nonzero()[0], (~is_over & where).nonzero()[0]
        self._act(rows, actions[rows])
        self._steps += where
        before = self._potentials.copy()
        if len(over):
            # Dealt first, so that each opponent moves in the old and the new games at once.
            self._deal(over, {})
        self._play_opponents()
        self._take_stock(rows)
        if len(over):
            self._begin(over, {})
        rewards: Array = np.where(where, self._standing["payoff"], 0.0)
        if self._shaping.weight:
            rewards[rows] += (self._shaping.gamma * self._potentials - before)[rows]
        self._show()
        return rewards

    def action_for(self, action: object) -> Array:
        """A lone env's action, which may be anything, as `step` takes it."""
        number = as_integer(action)
        if number is not None and 0 <= number < len(self.names):
            return np.array([number])
        if number is not None and self._forfeits:
            return np.array([NO_PICK])
        raise self._refusal(0, action if number is None else number)

    def observe(self, rows: Array) -> Observation:
        return self._encoding.of(self._tables.states, self._learners[rows], rows)

    def masks(self) -> Array:
        self.require_games()
        return self._masks.astype(np.bool_)

    def info(self, row: int) -> dict[str, Any]:
        standing = zip(_STANDING.names or (), self._standing.item(row), strict=True)
        return {"action_mask": self._masks[row].copy(), **dict(standing)}

    def infos(self) -> dict[str, Array]:
        standing = {name: self._standing[name].copy() for name in _STANDING.names or ()}
        return {"action_mask": self._masks.copy(), **standing}

    def action_name(self, action: int) -> str:
        return self.names[whole_number("action", action, 0, len(self.names) - 1)]

    def view(self, row: int) -> View:
        self.require_games()
        return self._variant.game.view(self._tables.states[row], int(self._learners[row]))

    def render(self, row: int) -> Any:
        """The learner's view. In `human` mode there is one screen, which the first table has."""
        if row and self.render_mode == "human":
            return None
        return self.renderer.render(self._variant.game, self.view(row))

    def _show(self) -> None:
        if self.render_mode == "human":
            self.render(0)

    def record(self) -> GameRecord:
        """A lone env's game so far."""
        self.require_games()
        return self._tables.record(0, self._position)

    def require_games(self) -> None:
        if not self._ready:
            raise ResetNeededError("There is no game in progress. Call reset() to start one.")

    def _checked_position(self, options: Options | None) -> Options:
        position = position_in(options, self._variant.game)
        if position:
            # Tried first, since a refused position must leave the games as they were.
            self._staged(position, 0)
        return position

    def _staged(self, position: Options, seed: int) -> Any:
        env = GameEnv(self._variant.game.name, **self._variant.options)
        env.reset(seed, position)
        if self._moves:
            self._moves.require_whole(env._states[0])
        return env._states[0]

    def _deal(self, rows: Array, position: Options, seeds: Array | None = None) -> None:
        tables = self._tables
        self._learners[rows] = self._seats[0] + (self._learners[rows] + 1) % len(self._seats)
        self._lineup.seat(tables, rows, self._learners, self._dice)
        tables.deal(rows, seeds)
        if len(rows):
            self._position = copy.deepcopy(position) if position else {}
        if position:
            tables.decisions[rows] = 0
            for row in rows:
                tables.states[row] = self._staged(position, int(tables.states[row].seed))
            tables.take_up(rows)

    def _begin(self, rows: Array, position: Options) -> None:
        """Play new games up to the learner's first decision. Count and replace any with none."""
        for _ in range(MAX_MISSED_IN_A_ROW):
            self._play_opponents()
            self._steps[rows] = 0
            self._take_stock(rows)
            rows = rows[self._tables.waiting_for[rows] == DONE]
            if not len(rows):
                return
            self._standing["missed_games"][rows] += 1
            self._standing["missed_payoff"][rows] += self._standing["payoff"][rows]
            self._deal(rows, position)
        self._ready = False
        raise InputError(
            f"The learner had no decision in {MAX_MISSED_IN_A_ROW} games in a row. "
            "Choose another seat or position."
        )

    def _play_opponents(self) -> None:
        # If an opponent raises, its games are left half played.
        self._ready = False
        self._tables.play_policies()
        self._ready = True

    def _act(self, rows: Array, actions: Array) -> None:
        illegal = np.empty(len(rows), np.bool_)
        if _mark_illegal(self._masks, rows, actions, illegal) and not self._forfeits:
            raise self._refusal(int(rows[illegal][0]), int(actions[illegal][0]))
        if self._moves is None:
            self._tables.act(rows, actions)
            return
        picks = self._moves.picks[np.where(illegal, 0, actions)]
        picks[illegal] = NO_PICK
        self._tables.act(rows, picks[:, 0].copy())
        is_pair = picks[:, 1] != NO_PICK
        self._tables.act(rows[is_pair], picks[is_pair, 1])

    def _refusal(self, row: int, action: object) -> IllegalActionError:
        states = self._tables.states
        if self._moves:
            return self._moves.refusal(states, row, action)
        return self._variant.refusal(states[row], action, f" in env {row}" * (self.size > 1))

    def _take_stock(self, rows: Array) -> None:
        states = self._tables.states
        if self._moves:
            masks = self._moves.masks(states, rows)
        else:
            masks = np.empty((len(rows), len(self.names)), np.int8)
            write_masks(states, rows, masks)
        self._masks[rows] = masks
        results = (self._standing, self.terminated, self.truncated, self._masks)
        _settle(states, rows, self._learners, self._steps, self._step_limit, *results)
        if self._shaping.weight:
            self._potentials[rows] = self._shaping.potentials(states, rows, self._learners[rows])


def _checked_seats(seat: object, players: int) -> range:
    if isinstance(seat, str) and seat == "rotate":
        return range(players)
    number = as_integer(seat)
    if number is None or not 0 <= number < players:
        raise InputError(f"seat must be 'rotate' or from 0 to {players - 1}, not {brief(seat)}.")
    return range(number, number + 1)


def seeds_from(seed: int | Sequence[int | None] | None, size: int) -> list[int | None]:
    """A seed for each env: `seed` + i, or those of a list."""
    if isinstance(seed, list | tuple | range):
        if len(seed) != size:
            raise InputError(f"Expected {size} seeds, one per env, not {len(seed)}.")
        return list(seed)
    return [None] * size if seed is None else seed_range(checked_seed(seed), size).tolist()


@kernel
def _mark_illegal(masks: Array, rows: Array, actions: Array, illegal: Array) -> bool:
    found = False
    for index in range(len(rows)):
        action = actions[index]
        illegal[index] = not (0 <= action < masks.shape[1] and masks[rows[index], action] == 1)
        found |= illegal[index]
    return found


@kernel
def _settle(
    states: Array,
    rows: Array,
    learners: Array,
    steps: Array,
    step_limit: int,
    standings: Array,
    terminated: Array,
    truncated: Array,
    masks: Array,
) -> None:
    for row in rows:
        state, seat, standing = states[row], learners[row], standings[row]
        standing["seat"] = seat
        standing["payoff"] = engine.payoff(state, seat)
        standing["out"] = has(state.out, seat)
        standing["forfeit"] = has(state.forfeited, seat)
        terminated[row] = state.status == FINISHED or has(state.out, seat)
        is_cut = state.status == TRUNCATED and not terminated[row]
        truncated[row] = is_cut or steps[row] >= step_limit
        if terminated[row] or is_cut:
            # The next action is ignored, and an empty mask would break a masked softmax.
            masks[row].fill(1)
