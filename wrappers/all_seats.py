"""Many games in which the learner plays every seat, each seat with an episode of its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from matrio_env.baselines.policy import write_masks
from matrio_env.baselines.tables import Tables
from matrio_env.batch import action_array
from matrio_env.core.chance import checked_seed, seed_range
from matrio_env.core.errors import ResetNeededError, whole_number
from matrio_env.core.options import ON_ILLEGAL
from matrio_env.core.record import Array
from matrio_env.core.state import FINISHED, RUNNING
from matrio_env.encoders import Encoder, Encoding, Observation
from matrio_env.variant import MAX_ENVS, Variant
from matrio_env.wrappers.shaping import Shaping

LEAVE = 0
"""The one action of a seat whose episode has ended. It changes nothing."""

_OWN_OPTIONS = ("num_envs", "seed", "encoder", "on_illegal", "shaping", "gamma")


@dataclass(slots=True)
class Visits:
    """One seat per env, and what has happened to it since its last pick."""

    seat: Array  # (N,) int64
    observation: Observation  # (N, ...)
    action_mask: Array  # (N, actions) bool, never all false
    reward: Array  # (N,) float32
    terminated: Array  # (N,) bool: the seat is out, or the game is finished
    truncated: Array  # (N,) bool: the game was cut short with the seat still in it


class AllSeats:
    """Visits the seat to move, and each seat once more when its episode ends.

    So a seat's transition runs from one of its visits to the next, whoever moved in between.
    Env `i` plays the games of a single env that was reset with `seed + i`.
    """

    def __init__(
        self,
        game: str,
        num_envs: int,
        seed: int | None = None,
        *,
        encoder: str | Encoder = "flat",
        on_illegal: str = "raise",
        shaping: float = 0.0,
        gamma: float | None = None,
        **options: Any,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_ENVS)
        self._forfeits = ON_ILLEGAL.check(on_illegal) == "forfeit"
        variant = Variant(game, options, _OWN_OPTIONS)
        self._encoding = Encoding(encoder, variant)
        self._shaping = Shaping(variant.game, shaping, gamma)
        self._tables = Tables(variant, self.num_envs, [])
        self.num_players = variant.game.players
        self.observation_space = self._encoding.space
        self.num_actions = len(variant.game.actions)
        self.action_space = spaces.Discrete(self.num_actions)
        self._rows = np.arange(self.num_envs)
        self._seat = np.zeros(self.num_envs, np.int64)
        self._leaving = np.zeros(self.num_envs, np.bool_)
        self._left = np.zeros((self.num_envs, self.num_players), np.bool_)
        # Each seat's potential at its last pick, or NaN before its first.
        self._potentials = np.full(self._left.shape, np.nan)
        self._dealt = False
        self.seed(seed)

    @property
    def over(self) -> Array:
        """The envs in which every seat has left. They wait for `deal`."""
        return np.asarray(self._left.all(axis=1))

    def seed(self, seed: int | None) -> None:
        """Start each env's stream of games afresh at its next deal."""
        self._seeds = seed_range(checked_seed(seed), self.num_envs)
        self.action_space.seed(int(self._seeds[0]))
        self._unseeded = np.ones(self.num_envs, np.bool_)

    def deal(self, where: Array | None = None) -> Visits:
        """Start a game in every env, or `where` says so."""
        if where is None or not self._dealt:
            where = np.ones(self.num_envs, np.bool_)
        first, later = self._rows[where & self._unseeded], self._rows[where & ~self._unseeded]
        self._tables.deal(first, self._seeds[first])
        self._tables.deal(later)
        self._unseeded[where] = self._left[where] = False
        self._potentials[where] = np.nan
        self._dealt = True
        return self._visit()

    def step(self, actions: ArrayLike, where: Array | bool = True) -> Visits:
        """Take the visited seats' actions, `where` says so. If any is refused, no env moves."""
        if not self._dealt or (self.over & where).any():
            raise ResetNeededError("There is no game in progress. Call reset() to start one.")
        rows = self._rows[~self._leaving & where]
        chosen = action_array(actions, self.num_envs)[rows]
        if not self._forfeits and (refused := self._tables.refusal(rows, chosen)):
            raise refused[1]
        if self._shaping.weight:
            movers = self._seat[rows]
            potentials = self._shaping.potentials(self._tables.states, rows, movers)
            self._potentials[rows, movers] = potentials
        self._tables.act(rows, chosen)
        leaving = self._leaving & where
        self._left[leaving, self._seat[leaving]] = True
        return self._visit()

    def _visit(self) -> Visits:
        states, rows = self._tables.states, self._rows
        out = (states["out"].astype(np.int64)[:, None] >> np.arange(self.num_players)) & 1 == 1
        ended, finished = states["status"] != RUNNING, states["status"] == FINISHED
        due = (out | ended[:, None]) & ~self._left
        leaving = self._leaving = np.asarray(due.any(axis=1))
        seat = self._seat = np.where(leaving, due.argmax(axis=1), states["player"])
        masks = np.empty((self.num_envs, self.num_actions), np.int8)
        write_masks(states, rows, masks)
        masks[leaving | ended] = np.arange(self.num_actions) == LEAVE
        # A seat is paid once, when it is knocked out or the game ends.
        reward = np.zeros(self.num_envs, np.float32)
        if leaving.any():
            reward[leaving] = self._tables.payoffs(rows)[leaving, seat[leaving]]
        if self._shaping.weight:
            now = self._shaping.gamma * self._shaping.potentials(states, rows, seat)
            reward += np.nan_to_num(now - self._potentials[rows, seat])
        terminated = leaving & (finished | out[rows, seat])
        observation = self._encoding.of(states, seat)
        return Visits(
            seat, observation, masks.view(np.bool_), reward, terminated, leaving & ~terminated
        )
