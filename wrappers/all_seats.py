"""The core of self-play: the learner plays every seat, each with an episode of its own.

`AllSeats` plays the games. `Pairing` joins its visits into transitions, for a library that stores
those, and `TurnBasedGame` suits a library that keeps each agent's episode itself.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from matrio_env.baselines.runner.runner import Runner
from matrio_env.baselines.runner.transitions import SeatStream, link
from matrio_env.core.chance import Seeds, seeds_for
from matrio_env.core.errors import InputError, ResetNeededError, brief
from matrio_env.core.game import Options
from matrio_env.core.layout import Layout
from matrio_env.core.options import ON_ILLEGAL
from matrio_env.drawing.rendering import Renderer
from matrio_env.encoders import Encoder, Observation
from matrio_env.envs.batch import GameBatch
from matrio_env.envs.indices import action_array
from matrio_env.games.variant import Variant

__all__ = ["LEAVE", "AllSeats", "Visits"]

LEAVE = 0
"""The one action of a seat whose episode has ended. It changes nothing."""

_OWN_OPTIONS = ("num_envs", "seed", "encoder", "on_illegal", "shaping", "gamma", "render_mode")
# The engine keeps a set of seats in one byte.
_MAX_SEATS = 8
_NO_SLOT = -1


@dataclass(slots=True)
class Visits:
    """One seat per env, and what has happened to it since its last pick."""

    seat: np.ndarray  # (N,) int64
    observation: Observation  # (N, ...)
    action_mask: np.ndarray  # (N, actions) bool, never all false
    reward: np.ndarray  # (N,) float32
    terminated: np.ndarray  # (N,) bool: the seat is out, or the game is finished
    truncated: np.ndarray  # (N,) bool: the game was cut short with the seat still in it
    first: np.ndarray  # (N,) bool: the seat's first visit in this game, so its memory starts afresh

    @property
    def leaving(self) -> np.ndarray:
        """Whether the seat's episode has ended."""
        leaving: np.ndarray = self.terminated | self.truncated
        return leaving


class AllSeats:
    """Visits the seat to move, and each seat once more when its episode ends.

    So a seat's transition runs from one of its visits to the next, whoever moved in between.
    Given a list of seeds, env `i` plays the games of a single env that was reset with `seed[i]`.
    """

    def __init__(
        self,
        game: str,
        num_envs: int,
        seed: Seeds = None,
        *,
        encoder: str | Encoder = "flat",
        on_illegal: str = "raise",
        shaping: float = 0.0,
        gamma: float | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self._forfeits = ON_ILLEGAL.check(on_illegal) == "forfeit"
        options = Variant(game, options, _OWN_OPTIONS).options
        self._batch = GameBatch(game, num_envs, encoder=encoder, autoreset=False, **options)
        self._runner = Runner(self._batch, [])
        self._stream = SeatStream(self._runner, shaping, gamma)
        self.num_envs, self.num_players = len(self._batch), self._batch.num_players
        self.observation_space = self._batch.observation_space
        self.action_space = self._batch.action_space
        self.num_actions = int(self.action_space.n)
        self._renderer = Renderer(render_mode)
        self._rows = np.arange(len(self._batch))
        self._dealt = False
        self.seed(seed)

    @property
    def over(self) -> np.ndarray:
        """The envs in which every seat has left. They wait for `deal`."""
        return np.asarray(self._dealt & ~self._stream.visits["is_visit"])

    @property
    def render_mode(self) -> str | None:
        return self._renderer.mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self._renderer = self._renderer.in_mode(mode)

    @property
    def state_space(self) -> spaces.Box:
        return self._batch.state_space

    @property
    def layout(self) -> Layout:
        return self._batch.layout

    @property
    def hidden_layout(self) -> Layout:
        return self._batch.hidden_layout

    def state(self) -> np.ndarray:
        """For a centralised critic: each env's global state, starting at the visited seat."""
        return self._batch.state(self._stream.visits["seat"])

    def hidden(self) -> dict[str, np.ndarray]:
        """Named blocks of what each visited seat cannot see: targets for a belief net."""
        return self._batch.hidden(self._stream.visits["seat"])

    def seed(self, seed: Seeds) -> None:
        """Start each env's stream of games afresh at its next deal."""
        # Without a seed they are drawn at the deal, so that forked workers play different games.
        self._seeds = None if seed is None else seeds_for(seed, len(self._rows))
        self._unseeded = np.ones(len(self._rows), np.bool_)
        if self._seeds is not None:
            self.action_space.seed(int(self._seeds[0]))

    def deal(
        self, where: np.ndarray | None = None, *, seed: Seeds = None, options: Options | None = None
    ) -> Visits:
        """Start a game in every env, or `where` says so. `options` may set a position.

        A `seed` starts those envs' streams afresh.
        """
        chosen = self._chosen(True if where is None or not self._dealt else where)
        position = self._batch.variant.position(options) or None
        fresh = chosen & self._unseeded if seed is None else chosen
        if fresh.any():
            seeds = seeds_for(self._seeds if seed is None else seed, len(self._rows))
            self._stream.deal(self._rows[fresh], seeds[fresh], position)
            if seed is not None:
                self.action_space.seed(int(seeds[0]))
        self._stream.deal(self._rows[chosen & ~fresh], None, position)
        self._unseeded[chosen], self._dealt = False, True
        return self._visit(chosen)

    def step(self, actions: ArrayLike, where: np.ndarray | bool = True) -> Visits:
        """Take the visited seats' actions, `where` says so. If any is refused, no env moves."""
        chosen = self._chosen(where)
        if not self._dealt or (self.over & chosen).any():
            raise ResetNeededError(
                "There is no game in progress. Call deal(), or the adapter's reset()."
            )
        rows = self._rows[chosen & ~self._stream.visits["leaving"]]
        taken = action_array(actions, len(self._rows))[rows]
        if not self._forfeits and (refusal := self._batch.refusal(taken, rows)):
            raise refusal
        self._runner.act(rows, taken)
        return self._visit(chosen)

    def render(self) -> list[Any] | None:
        """Each table with nothing hidden. In `human` mode the first has the screen."""
        if not self._dealt:
            raise ResetNeededError("No game has been dealt. Call deal(), or the adapter's reset().")
        has_frames = self.render_mode not in (None, "human")
        rules, rows = self._batch.variant.game, range(self.num_envs if has_frames else 1)
        frames = [self._renderer.render(rules, self._batch.view(row, None)) for row in rows]
        return frames if has_frames else None

    def close(self) -> None:
        self._renderer.close()

    def _chosen(self, where: np.ndarray | bool) -> np.ndarray:
        chosen = np.asarray(where)
        if chosen.dtype != np.bool_ or chosen.shape not in ((), self._rows.shape):
            raise InputError(f"where must be {len(self._rows)} booleans, not {brief(where)}.")
        return np.full(self._rows.shape, chosen)

    def _visit(self, chosen: np.ndarray) -> Visits:
        self._stream.visit(self._rows[chosen])
        if self.render_mode == "human" and chosen[0]:
            self.render()
        visits, masks = self._stream.visits, self._batch.action_masks().view(np.bool_)
        leaving, terminated = visits["leaving"], visits["terminated"].copy()
        masks[leaving | ~visits["is_visit"]] = np.arange(masks.shape[1]) == LEAVE
        return Visits(
            visits["seat"].copy(),
            self._batch.observe(visits["seat"]),
            masks,
            visits["reward"].astype(np.float32),
            terminated,
            leaving & ~terminated,
            visits["first"].copy(),
        )


class Transitions(NamedTuple):
    """Sorted by env, seat and time."""

    picks: Any
    """The row of the visit at which each began, perhaps in an earlier call."""
    ends: np.ndarray
    """Which of this call's rows holds each one's outcome."""
    goes_on: np.ndarray
    """Whether the next transition starts where this one ends."""


class Pairing:
    """Pairs each pick with its seat's next visit. Until that comes, the pick waits here.

    Rows are a library's own batches, which need only be indexed and assigned to as arrays are.
    """

    def __init__(self, num_envs: int) -> None:
        self._rows: Any = None
        # For each seat of each env, the slot of `_rows` that holds its waiting pick.
        self._slots = np.full(num_envs * _MAX_SEATS, _NO_SLOT)

    @property
    def waiting(self) -> np.ndarray:
        """The slots of the picks that await their outcome."""
        slots: np.ndarray = self._slots[self._slots != _NO_SLOT]
        return slots

    def pair(
        self, rows: Any, envs: np.ndarray, seats: np.ndarray, first: np.ndarray, leaving: np.ndarray
    ) -> Transitions:
        """The transitions that these visits complete. Each env's must be in order of time."""
        visited = envs * _MAX_SEATS + seats
        earlier = np.unique(visited[self._slots[visited] != _NO_SLOT])
        owners, slots = (
            np.append(earlier, visited),
            np.append(self._slots[earlier], self._store(rows)),
        )
        neither = np.zeros(len(earlier), np.bool_)
        links = link(owners, np.append(neither, first), np.append(neither, leaving))
        self._slots[visited] = _NO_SLOT
        self._slots[owners[links.waiting]] = slots[links.waiting]
        return Transitions(
            self._rows[slots[links.starts]], links.ends - len(earlier), links.goes_on
        )

    def _store(self, rows: Any) -> np.ndarray:
        """Copy the rows into slots that hold no waiting pick, and return those slots."""
        size = len(self._slots) + len(rows)
        room = rows if self._rows is None else self._rows
        if len(room) < size:
            self._rows = room[np.arange(size) % len(room)]
        is_free = np.ones(len(self._rows), np.bool_)
        is_free[self.waiting] = False
        slots = is_free.nonzero()[0][: len(rows)]
        self._rows[slots] = rows
        return slots


class TurnBasedGame:
    """One game, for a library that asks one agent at a time and knows only those that have acted.

    A seat whose episode has ended is reported beside a later turn. One that never moved is first
    asked to `LEAVE`, since the library would otherwise drop it, with its reward.
    """

    def __init__(self, game: str, **options: Any) -> None:
        self.seats = AllSeats(game, 1, **options)
        self.asked: Visits | None = None
        self._have_acted: set[int] = set()
        self._leavers: list[Visits] = []

    def reset(self, seed: int | None, options: Options | None) -> Visits:
        self.asked = self.seats.deal(seed=seed, options=options)
        self._have_acted, self._leavers = set(), []
        return self.asked

    def step(self, action: Any) -> list[Visits]:
        """Go on to the next seat that must be `asked`, if any. Returns the seats that have left."""
        acting = self.require_asked()
        visit = self.seats.step([action])
        self._have_acted.add(acting.seat[0])
        if acting.leaving[0]:
            self._leavers.append(acting)
        while visit.leaving[0] and visit.seat[0] in self._have_acted:
            self._leavers.append(visit)
            visit = self.seats.step([LEAVE])
        self.asked = None if self.seats.over[0] else visit
        # The library ends the game once all the seats that it knows have left.
        if self.asked is not None and visit.seat[0] not in self._have_acted:
            return []
        leavers, self._leavers = self._leavers, []
        return leavers

    def require_asked(self) -> Visits:
        if self.asked is None:
            raise ResetNeededError("There is no game in progress. Call reset() to start one.")
        return self.asked
