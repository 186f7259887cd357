"""The batched adapter, for every game: many games, one compiled call per step."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from matrio_env.compiler.bits import has
from matrio_env.compiler.jit import jit, kernel
from matrio_env.compiler.record import prefetch
from matrio_env.core import engine
from matrio_env.core.chance import Seeds, new_generators, seeds_for
from matrio_env.core.errors import InputError, brief, true_or_false, whole_number
from matrio_env.core.layout import Layout
from matrio_env.core.options import ON_ILLEGAL
from matrio_env.core.state import FINISHED, RUNNING, TRUNCATED
from matrio_env.core.threads import MAX_THREADS, parallel_for
from matrio_env.core.verbs import observe
from matrio_env.encoders import Encoder, Encoding, Observation, encoding_of
from matrio_env.encoders.decisions import Decisions
from matrio_env.encoders.truth import global_state, global_state_space, hidden_blocks, hidden_layout
from matrio_env.envs.aec import GameEnv, game_env_in
from matrio_env.envs.indices import Rows, action_array, checked_seats
from matrio_env.envs.memories import Memories
from matrio_env.envs.states import Positions, States, require_alike
from matrio_env.games.variant import MAX_ENVS, Variant

__all__ = ["BatchStep", "GameBatch"]

_OWN_OPTIONS = (
    "num_envs",
    "seed",
    "threads",
    "reuse_buffers",
    "encoder",
    "on_illegal",
    "autoreset",
)
_NO_ACTIONS = np.empty(0, np.int64)
_SPACES = ("observation_space", "action_space", "state_space")

# A batch larger than the processor's cache fetches ahead the part of a state that a step touches.
_BYTES_IN_CACHE, _BUSY_STATE_BYTES = 2**20, 704


@dataclass(slots=True)
class BatchStep:
    """The first three describe the next decision, which is in a new game if the last one ended.

    The rest describe what the step did, in the game in which it was taken. Without autoreset, a
    game that is done keeps its flags, has an empty mask and is paid nothing more.
    """

    observation: Observation  # (N, ...), for the player to move
    action_mask: np.ndarray  # (N, actions) int8
    player: np.ndarray  # (N,) int64
    rewards: np.ndarray  # (N, players) float32
    terminated: np.ndarray  # (N,) bool
    truncated: np.ndarray  # (N,) bool
    out: np.ndarray  # (N, players) bool
    forfeit: np.ndarray  # (N,) bool: the mover lost by an illegal action


class GameBatch(States):
    """Many games in step. Build it with `matrio_env.make_batch`.

    Given a list of seeds, env `i` plays the games of a single env that was reset with `seed[i]`.
    """

    def __init__(
        self,
        game: str,
        num_envs: int = 1024,
        seed: Seeds = None,
        threads: int = 1,
        reuse_buffers: bool = False,
        *,
        encoder: str | Encoder | Encoding = "flat",
        on_illegal: str = "raise",
        autoreset: bool = True,
        **options: Any,
    ) -> None:
        size = whole_number("num_envs", num_envs, 1, MAX_ENVS)
        threads = whole_number("threads", threads, 1, MAX_THREADS)
        self._on_illegal = ON_ILLEGAL.check(on_illegal)
        self._autoreset = true_or_false("autoreset", autoreset)
        first_seeds = None if seed is None else seeds_for(seed, size)
        super().__init__(Variant(game, options, _OWN_OPTIONS), size, threads)
        self._encoding = encoding_of(encoder, self._variant)
        self._reuse_buffers = true_or_false("reuse_buffers", reuse_buffers)
        self._first_seeds = first_seeds

    def _hold(
        self, states: np.ndarray, generators: np.ndarray, memories: Memories | None = None
    ) -> None:
        super()._hold(states, generators, memories)
        self._first_seeds, self._reuse_buffers = None, False
        self._cut_short: np.ndarray | None = None
        self._buffers: tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]] | None = None

    @classmethod
    def from_envs(cls, envs: Iterable[Any], *, autoreset: bool = False) -> Self:
        """Copies of the games in AEC envs, with the first one's encoder and `on_illegal`."""
        if not isinstance(envs, Iterable) or not (
            games := [game_env_in(e, "from_envs") for e in envs]
        ):
            raise InputError(f"from_envs needs a list of one env or more, not {brief(envs)}.")
        first = games[0]
        for env in games:
            require_alike(first.variant, env.variant)
        states = first.variant.states_from(b"".join(env.raw_states().tobytes() for env in games))
        batch: Self = object.__new__(cls)
        batch._variant, batch._encoding, batch._threads = first.variant, first.encoding, 1
        batch._on_illegal = first.on_illegal
        batch._autoreset = true_or_false("autoreset", autoreset)
        batch._hold(states, new_generators(states["seed"].copy()))
        for row, env in enumerate(games):
            if env.memories:
                batch.memories.put(np.array([row]), env.memories)
        return batch

    def env(self, row: int, **settings: Any) -> GameEnv:
        """An AEC env with a copy of one game. `settings` are `make`'s, such as `render_mode`."""
        shared = {"encoder": self._encoding, "on_illegal": self._on_illegal}
        return GameEnv.from_states(self.take([self._checked_env(row)]), **shared | settings)

    def take(
        self,
        rows: Rows,
        *,
        autoreset: bool | None = None,
        encoder: str | Encoder | Encoding | None = None,
    ) -> Self:
        """A new, independent batch of these games, with the same futures. Rows may repeat."""
        other: Self = super().take(rows)
        for name in _SPACES:
            vars(other).pop(name, None)
        if autoreset is not None:
            other._autoreset = true_or_false("autoreset", autoreset)
        if encoder is not None:
            other._encoding = encoding_of(encoder, self._variant)
        return other

    @property
    def autoreset(self) -> bool:
        return self._autoreset

    @property
    def encoding(self) -> Encoding:
        return self._encoding

    @property
    def layout(self) -> Layout:
        """The name, slice and shape of each block that the encoder is built from."""
        return self._encoding.layout

    @property
    def hidden_layout(self) -> Layout:
        return hidden_layout(self._variant.game)

    @cached_property
    def observation_space(self) -> spaces.Box | spaces.Dict:
        return copy.deepcopy(self._encoding.space)

    @cached_property
    def action_space(self) -> spaces.Discrete[np.int64]:
        return spaces.Discrete(len(self._variant.game.actions))

    @cached_property
    def state_space(self) -> spaces.Box:
        return global_state_space(self._variant)

    def reset(self, seed: Seeds = None, positions: Positions = None) -> BatchStep:
        """Deal new games. Without a seed, each env goes on to the next game of its stream.

        `positions` has one for each env, or one for all, as in the AEC env's `options`.
        """
        with self._lock:
            if seed is None and not self._is_dealt:
                # Drawn now, so that workers forked from one unseeded batch play different games.
                seed = seeds_for(self._first_seeds, len(self))
            self.deal(None, seed, positions)
            return self.current()

    def current(self) -> BatchStep:
        """The decisions at hand, without stepping. Its rewards are zero."""
        with self._lock:
            return self._step(_NO_ACTIONS)

    def step(self, actions: ArrayLike) -> BatchStep:
        """Take one action in every env. If any is refused, no env moves."""
        self._require_games()
        chosen = action_array(actions, len(self._states))
        with self._lock:
            if self._on_illegal == "raise" and (refusal := self._refusal(actions, chosen, None)):
                raise refusal
            step = self._step(chosen)
            if self._memories:
                self._memories.commit()
                self._memories.clear((step.terminated | step.truncated) & self._autoreset)
            return step

    def observe(self, seat: Any = None, rows: Rows = None) -> Observation:
        """What one seat, a seat for each row, or else the movers observe."""
        with self._lock:
            return self._encoding.of(self._states, *self._observers(seat, rows))

    def decisions(self, seat: Any = None, rows: Rows = None) -> Decisions:
        """What `observe` gives, with the legal moves, and without rows for any other."""
        with self._lock:
            seats, rows = self._observers(seat, rows)

            def listed(start: int, stop: int) -> Decisions:
                return self._encoding.decisions(self._states, seats[start:stop], rows[start:stop])

            # Only the features are worth sharing out, and a user's encoder may not be safe to.
            parts = parallel_for(listed, len(rows), self._threads if self.layout.row else 1)
            return Decisions.joined(parts) if len(parts) > 1 else parts[0]

    def state(self, seats: Any = 0, rows: Rows = None) -> np.ndarray:
        """Each game's `env.state()`, for critics, going round the table from `seats`."""
        with self._lock:
            return global_state(self._variant.game, self._states, *self._observers(seats, rows))

    def hidden(self, seats: Any = None, rows: Rows = None) -> dict[str, np.ndarray]:
        """The truth of what `seats`, or else the movers, cannot see: targets for a belief net."""
        with self._lock:
            return hidden_blocks(self._variant.game, self._states, *self._observers(seats, rows))

    def final_observation(self, env: int, seat: int) -> Observation:
        """What `seat` observed when `env` was last truncated, for bootstrapping: a batch of one."""
        rows = np.array([self._checked_env(env)])
        with self._lock:
            if self._finals()[env].status != TRUNCATED:
                raise InputError(
                    f"Env {env} has not been truncated, so it has no final observation."
                )
            return self._encoding.of(self._finals(), checked_seats(seat, 1, self.num_players), rows)

    def __getstate__(self) -> dict[str, Any]:
        cut_short = None if self._cut_short is None else self._cut_short.tobytes()
        return {**super().__getstate__(), "_cut_short": cut_short, "_buffers": None}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        super().__setstate__(saved)
        self._first_seeds, self._reuse_buffers = saved["_first_seeds"], saved["_reuse_buffers"]
        if saved["_cut_short"]:
            self._cut_short = self._variant.states_from(saved["_cut_short"])

    def _observers(self, seats: Any, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        self._require_games()
        rows = self._rows(rows)
        return self._seats(seats, rows), rows

    def _step(self, actions: np.ndarray) -> BatchStep:
        """The caller holds the lock."""
        size = len(self._states)
        written, shown = self._next_buffers()
        # None compiles the fetching out, since even a test for it slows a small batch.
        ahead = 2 if written[0].nbytes + self._states.nbytes > _BYTES_IN_CACHE else None
        self._parallel_for(
            _step_all, size, self._finals(), ahead, self._autoreset, actions, *written
        )
        step = BatchStep(*shown)
        if not written[0].size:
            step.observation = self.observe()
        return step

    def _finals(self) -> np.ndarray:
        """Where truncated games are kept. Without autoreset, they stay where they are."""
        if not self._autoreset:
            return self._states
        if self._cut_short is None:
            self._cut_short = np.zeros(len(self._states), self._states.dtype)
        return self._cut_short

    def _next_buffers(self) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
        """Arrays for the fields of a BatchStep: to write to, and to hand out."""
        if self._buffers is not None:
            return self._buffers
        envs, game = len(self._states), self._variant.game
        width, dtype = self._encoding.direct_row
        buffers = (
            np.empty((envs, width), dtype),
            np.empty((envs, len(game.actions)), np.int8),
            np.empty(envs, np.int64),
            np.empty((envs, game.players), np.float32),
            np.empty(envs, np.bool_),
            np.empty(envs, np.bool_),
            np.empty((envs, game.players), np.bool_),
            np.empty(envs, np.bool_),
        )
        if not self._reuse_buffers:
            return buffers, buffers
        # The caller gets views, since reshaping an array in place would misdirect the next write.
        self._buffers = buffers, tuple(buffer.view() for buffer in buffers)
        return self._buffers


@jit
def _fetch_row(array: np.ndarray, row: int, first: int, stop: int) -> None:
    for offset in range(first, stop, 64):
        prefetch(array, row * array.strides[0] + offset)


@kernel
def _step_all(
    start: int,
    stop: int,
    states: np.ndarray,
    cut_short: np.ndarray,
    ahead: int | None,
    autoreset: bool,
    actions: np.ndarray,
    observations: np.ndarray,
    masks: np.ndarray,
    players: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    out: np.ndarray,
    forfeit: np.ndarray,
) -> None:
    """With no actions, it only describes the games."""
    rewards[start:stop].fill(0)
    out[start:stop].fill(False)
    # A whole row's fetches at once would overflow the processor's queue for them.
    row_bytes = observations.shape[1] * observations.itemsize
    third = row_bytes // 192 * 64
    for env in range(start, stop):
        if ahead is not None:
            _fetch_row(states, env + ahead, 0, min(states.itemsize, _BUSY_STATE_BYTES))
            _fetch_row(observations, env + ahead, 0, third)
        state = states[env]
        out_before, moves = state.out, len(actions) > 0 and state.status == RUNNING
        if moves:
            engine.step(state, actions[env])
        forfeit[env] = state.forfeited != 0
        terminated[env] = state.status == FINISHED
        truncated[env] = state.status == TRUNCATED
        if state.out:
            for seat in range(state.players):
                out[env, seat] = has(state.out, seat)
        if state.status != RUNNING or state.out != out_before:
            for seat in range(state.players):
                if moves and not has(out_before, seat):
                    rewards[env, seat] = engine.payoff(state, seat)
            if state.status == TRUNCATED and autoreset:
                cut_short[env] = state
            if state.status != RUNNING and autoreset and len(actions):
                engine.start(state, engine.next_seed(state))
        if ahead is not None:
            _fetch_row(observations, env + ahead, third, 2 * third)
        players[env] = state.player
        engine.write_mask(state, masks[env])
        if observations.shape[1]:
            observe(state, state.player, observations[env])
        if ahead is not None:
            _fetch_row(observations, env + ahead, 2 * third, row_bytes)
