"""One learner's episodes at each of many tables: the engine of the single-seat envs."""

import copy
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from matrio_env.baselines.runner.lineup import Lineup, Opponents
from matrio_env.baselines.runner.runner import DONE, Runner
from matrio_env.baselines.runner.transitions import SeatStream
from matrio_env.compiler.jit import kernel
from matrio_env.core import engine
from matrio_env.core.chance import checked_seed, new_generators
from matrio_env.core.errors import (
    InputError,
    ResetNeededError,
    as_integer,
    brief,
    true_or_false,
    whole_number,
)
from matrio_env.core.game import Options, View
from matrio_env.core.layout import Layout
from matrio_env.core.options import ON_ILLEGAL
from matrio_env.drawing.rendering import Renderer
from matrio_env.encoders import Encoder, Observation, select
from matrio_env.envs.batch import GameBatch
from matrio_env.formats.records import GameRecord
from matrio_env.games.variant import Variant
from matrio_env.wrappers.moves import NO_PICK, Moves

MAX_MISSED_IN_A_ROW = 1000
_NO_LIMIT = 2**62
_OWN_OPTIONS = (
    *("opponents", "seat", "skip_forced", "whole_moves", "shaping", "gamma"),
    *("encoder", "on_illegal", "max_episode_steps", "render_mode"),
)
# What an info holds beside the mask.
_INFO = np.dtype(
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
        self._variant = Variant(game, options, _OWN_OPTIONS)
        rules = self._variant.game
        self._seats = _checked_seats(seat, rules.players)
        self.batch = GameBatch(game, size, encoder=encoder, autoreset=False, **options)
        self.size = len(self.batch)
        self._forfeits = ON_ILLEGAL.check(on_illegal) == "forfeit"
        self._moves = Moves(self._variant) if true_or_false("whole_moves", whole_moves) else None
        if true_or_false("skip_forced", skip_forced) and whole_moves:
            raise InputError("skip_forced skips single picks, so it cannot go with whole_moves.")
        # To gymnasium.make, -1 means no limit.
        limit = _NO_LIMIT if max_episode_steps in (None, -1) else max_episode_steps
        self._step_limit = whole_number("max_episode_steps", limit, 1, _NO_LIMIT)
        self.renderer = Renderer(render_mode)
        self.names = self._moves.names if self._moves else rules.actions
        self.observation_space = self.batch.observation_space
        self.action_space = spaces.Discrete(len(self.names))

        moves = io.BytesIO() if self.size == 1 else None
        self._runner = Runner(self.batch, [], skip_forced=skip_forced, moves=moves)
        self._stream = SeatStream(self._runner, shaping, gamma)
        self._position: Options = {}
        self.set_opponents(opponents)
        self.terminated, self.truncated = np.zeros((2, self.size), np.bool_)
        self._learners, self._steps = np.zeros((2, self.size), np.int64)
        self._infos = np.zeros(self.size, _INFO)
        self._masks = np.zeros((self.size, len(self.names)), np.int8)
        self._generators = new_generators(np.zeros(self.size, np.uint64))
        self._seeded = self._ready = False

    @property
    def over(self) -> np.ndarray:
        """The rows whose episode has ended."""
        over: np.ndarray = self.terminated | self.truncated
        return over

    def set_opponents(self, opponents: Opponents) -> None:
        """Games in progress keep the opponents that they have."""
        self._lineup = Lineup(opponents, self._variant, self._seats)
        self._runner.replace_policies(self._lineup.policies)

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
        self._generators[rows] = new_generators(numbers)
        self._infos[rows] = 0
        # Dealing moves the learner on by one, to the seat that the seed names.
        self._learners[rows] = (numbers % np.uint64(len(self._seats))).astype(np.int64) - 1
        self._deal(rows, position, numbers)
        self._deal(np.array([row for row in seeds if row not in fresh], np.int64), position)
        self._seeded = True
        self._begin(np.array(list(seeds), np.int64), position)
        self._show()

    def restart(self, rows: np.ndarray) -> list[Observation]:
        """Start new episodes in the same step. Returns the last observation of each old one."""
        last = self.observe(rows)
        self._deal(rows, {})
        self._begin(rows, {})
        if rows[0] == 0:
            self._show()
        return [select(last, index) for index in range(len(rows))]

    def step(self, actions: np.ndarray, where: np.ndarray | bool = True) -> np.ndarray:
        """Every row's reward. A row whose episode is over ignores its action, and restarts.

        Rows that `where` leaves out stay as they are, and are paid nothing.
        """
        self.require_games()
        is_over, is_all = self.over, where is True
        over = (is_over if is_all else is_over & where).nonzero()[0]
        rows = (~is_over if is_all else ~is_over & where).nonzero()[0]
        self._act(rows, actions[rows])
        self._steps += where
        if len(over):
            # Dealt first, so that each opponent moves in the old and the new games at once.
            self._deal(over, {})
        self._play_opponents()
        self._update_outcomes(rows)
        if len(over):
            self._begin(over, {})
        self._show()
        rewards: np.ndarray = self._stream.visits["reward"]
        return rewards.copy() if is_all else np.where(where, rewards, 0.0)

    def action_for(self, action: object) -> np.ndarray:
        """A lone env's action, which may be anything, as `step` takes it."""
        number = as_integer(action)
        if number is not None and 0 <= number < len(self.names):
            return np.array([number])
        if number is not None and self._forfeits:
            return np.array([NO_PICK])
        states, shown = self.batch.raw_states(), action if number is None else number
        if self._moves:
            raise self._moves.refusal(states, shown)
        raise self._variant.refusal(states[0], shown)

    def observe(self, rows: np.ndarray | None = None) -> Observation:
        return self.batch.observe(self._learners if rows is None else self._learners[rows], rows)

    def state(self, rows: np.ndarray | None = None) -> np.ndarray:
        self.require_games()
        return self.batch.state(self._learners if rows is None else self._learners[rows], rows)

    def hidden(self, rows: np.ndarray | None = None) -> dict[str, np.ndarray]:
        self.require_games()
        return self.batch.hidden(self._learners if rows is None else self._learners[rows], rows)

    def masks(self) -> np.ndarray:
        self.require_games()
        return self._masks.astype(np.bool_)

    def mask(self, row: int) -> np.ndarray:
        self.require_games()
        mask: np.ndarray = self._masks[row].astype(np.bool_)
        return mask

    def info(self, row: int) -> dict[str, Any]:
        fields = zip(_INFO.names or (), self._infos.item(row), strict=True)
        return {"action_mask": self._masks[row].copy(), **dict(fields)}

    def each_info(self, rows: np.ndarray | slice = slice(None)) -> list[dict[str, Any]]:
        """`info` for many rows. A dict that is written out is built several times as fast."""
        columns = (self._infos[name][rows].tolist() for name in _INFO.names or ())
        return [
            {
                "action_mask": mask,
                "seat": seat,
                "payoff": payoff,
                "out": out,
                "forfeit": forfeit,
                "missed_games": games,
                "missed_payoff": missed,
            }
            for mask, seat, payoff, out, forfeit, games, missed in zip(
                self._masks[rows].copy(), *columns, strict=True
            )
        ]

    def infos(self) -> dict[str, np.ndarray]:
        columns = {name: self._infos[name].copy() for name in _INFO.names or ()}
        return {"action_mask": self._masks.copy(), **columns}

    def view(self, row: int) -> View:
        self.require_games()
        return self.batch.view(row, int(self._learners[row]))

    def render(self, row: int) -> Any:
        """The learner's view. In `human` mode there is one screen, which the first table has."""
        if row and self.renderer.mode == "human":
            return None
        return self.renderer.render(self._variant.game, self.view(row))

    def frames(self) -> list[Any] | None:
        """Every table's `render`, or None where that gives nothing."""
        if self.renderer.mode in (None, "human"):
            self.render(0)
            return None
        return [self.render(row) for row in range(self.size)]

    def _show(self) -> None:
        if self.renderer.mode == "human":
            self.render(0)

    def record(self) -> GameRecord:
        """A lone env's game so far."""
        self.require_games()
        return self._runner.record(0, self._position)

    def require_games(self) -> None:
        if not self._ready:
            raise ResetNeededError("There is no game in progress. Call reset() to start one.")

    def _checked_position(self, options: Options | None) -> Options:
        position = self._variant.position(options)
        if position:
            # Tried first, since a refused position must leave the games as they were.
            trial = GameBatch(self._variant.name, 1, **self._variant.options)
            trial.deal(seed=0, positions=position)
            if self._moves:
                self._moves.require_whole(trial.raw_states()[0])
        return position

    def _deal(self, rows: np.ndarray, position: Options, seeds: np.ndarray | None = None) -> None:
        if len(rows):
            self._learners[rows] = self._seats[0] + (self._learners[rows] + 1) % len(self._seats)
            self._lineup.seat(self._runner.seating, rows, self._learners, self._generators)
            self._stream.deal(rows, seeds, position or None)
            self._position = copy.deepcopy(position) if position else {}

    def _begin(self, rows: np.ndarray, position: Options) -> None:
        """Play new games up to the learner's first decision. Count and replace any with none."""
        for _ in range(MAX_MISSED_IN_A_ROW):
            self._play_opponents()
            self._steps[rows] = 0
            self._update_outcomes(rows)
            rows = rows[self._runner.waiting_for[rows] == DONE]
            if not len(rows):
                return
            self._infos["missed_games"][rows] += 1
            self._infos["missed_payoff"][rows] += self._infos["payoff"][rows]
            self._deal(rows, position)
        self._ready = False
        raise InputError(
            f"The learner had no decision in {MAX_MISSED_IN_A_ROW} games in a row. "
            "Choose another seat or position."
        )

    def _play_opponents(self) -> None:
        # If an opponent raises, its games are left half played.
        self._ready = False
        self._runner.play_policies()
        self._ready = True

    def _act(self, rows: np.ndarray, actions: np.ndarray) -> None:
        if self._moves is None:
            checked = None if len(rows) == self.size else rows
            if not self._forfeits and (refusal := self.batch.refusal(actions, checked)):
                raise refusal
            self._runner.act(rows, actions)
            return
        moves = actions.clip(0, len(self._moves) - 1)
        illegal = (moves != actions) | (self._masks[rows, moves] == 0)
        if illegal.any() and not self._forfeits:
            row, action = rows[illegal][:1], int(actions[illegal][0])
            where = f" in env {row[0]}" * (self.size > 1)
            raise self._moves.refusal(self.batch.raw_states(row), action, where)
        picks = np.where(illegal[:, None], NO_PICK, self._moves.picks[moves])
        self._runner.act(rows, picks[:, 0])
        is_pair = picks[:, 1] != NO_PICK
        self._runner.act(rows[is_pair], picks[is_pair, 1])

    def _update_outcomes(self, rows: np.ndarray) -> None:
        self._stream.visit(rows)
        if self._moves:
            self._masks[rows] = self._moves.masks(self.batch.raw_states(rows))
        limits = (self._steps, self._step_limit)
        results = (self._infos, self.terminated, self.truncated, self._masks)
        self.batch.apply(
            _write_outcomes, rows, self._stream.visits, *limits, not self._moves, *results
        )


class HasEpisodes:
    """What every env over `Episodes` shows of them."""

    _episodes: Episodes

    @property
    def render_mode(self) -> str | None:
        return self._episodes.renderer.mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self._episodes.renderer = self._episodes.renderer.in_mode(mode)

    @property
    def state_space(self) -> spaces.Box:
        """That of one env's `state`."""
        return self._episodes.batch.state_space

    @property
    def layout(self) -> Layout:
        return self._episodes.batch.layout

    def set_opponents(self, opponents: Opponents) -> None:
        """Change the opponents, from each env's next game on."""
        self._episodes.set_opponents(opponents)


def _checked_seats(seat: object, players: int) -> range:
    if isinstance(seat, str) and seat == "rotate":
        return range(players)
    number = as_integer(seat)
    if number is None or not 0 <= number < players:
        raise InputError(f"seat must be 'rotate' or from 0 to {players - 1}, not {brief(seat)}.")
    return range(number, number + 1)


@kernel
def _write_outcomes(
    states: np.ndarray,
    rows: np.ndarray,
    visits: np.ndarray,
    steps: np.ndarray,
    step_limit: int,
    writes_masks: bool,
    infos: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    masks: np.ndarray,
) -> None:
    for row in rows:
        visit, info = visits[row], infos[row]
        info["seat"], info["payoff"] = visit["seat"], visit["payoff"]
        info["out"], info["forfeit"] = visit["out"], visit["forfeit"]
        terminated[row] = visit["terminated"]
        truncated[row] = (visit["leaving"] and not terminated[row]) or steps[row] >= step_limit
        if visit["leaving"]:
            # The next action is ignored, and an empty mask would break a masked softmax.
            masks[row].fill(1)
        elif writes_masks:
            engine.write_mask(states[row], masks[row])
