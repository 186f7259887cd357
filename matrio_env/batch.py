"""The batched adapter, for every game: many games, one compiled call per step."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from matrio_env.core import engine
from matrio_env.core.bits import has
from matrio_env.core.chance import checked_seed, new_dice, seed_range
from matrio_env.core.errors import (
    IllegalActionError,
    InputError,
    ResetNeededError,
    true_or_false,
    whole_number,
)
from matrio_env.core.game import View
from matrio_env.core.jit import jit, kernel
from matrio_env.core.options import ON_ILLEGAL
from matrio_env.core.record import Array, prefetch
from matrio_env.core.state import FINISHED, RUNNING, TRUNCATED, is_legal, random_action
from matrio_env.core.threads import MAX_THREADS, share_out
from matrio_env.core.verbs import observe
from matrio_env.encoders import Encoder, Encoding, Observation
from matrio_env.variant import MAX_ENVS, Variant

_OWN_OPTIONS = ("num_envs", "seed", "threads", "reuse_buffers", "encoder", "on_illegal")

# A batch larger than the processor's cache fetches ahead the part of a state that a step touches.
_ENVS_IN_CACHE, _BUSY_STATE_BYTES = 4096, 704


@dataclass(slots=True)
class BatchStep:
    """The first three describe the next decision, which is in a new game if the last one ended.

    The rest describe what the step did, in the game in which it was taken.
    """

    observation: Observation  # (N, ...), for the player to move
    action_mask: Array  # (N, actions) int8
    player: Array  # (N,) int64
    rewards: Array  # (N, players) float32
    terminated: Array  # (N,) bool
    truncated: Array  # (N,) bool
    out: Array  # (N, players) bool
    forfeit: Array  # (N,) bool: the mover lost by an illegal action


def action_array(actions: ArrayLike, size: int) -> Array:
    """`actions` as `size` int64 values, or an error that says what is wrong with them."""
    try:
        array = np.asarray(actions)
    except ValueError:
        raise InputError(f"Expected {size} actions, one per env, in a flat array.") from None
    if array.shape != (size,):
        raise InputError(f"Expected actions of shape ({size},), one per env, not {array.shape}.")
    if array.dtype.kind not in "iu":
        raise IllegalActionError(
            f"Actions must be whole numbers in an integer array, not {array.dtype} values."
        )
    if array.dtype != np.int64 or not array.flags.carray:
        return array.astype(np.int64)
    return array


class GameBatch:
    """Many games in step. Build it with `matrio_env.make_batch`.

    Env `i` plays the games of a single env that was reset with `seed + i`.
    """

    def __init__(
        self,
        game: str,
        num_envs: int = 1024,
        seed: int | None = None,
        threads: int = 1,
        reuse_buffers: bool = False,
        *,
        encoder: str | Encoder = "flat",
        on_illegal: str = "raise",
        **options: Any,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_ENVS)
        self._threads = whole_number("threads", threads, 1, MAX_THREADS)
        self._reuse_buffers = true_or_false("reuse_buffers", reuse_buffers)
        self._forfeits = ON_ILLEGAL.check(on_illegal) == "forfeit"
        self._seed = checked_seed(seed)
        self._variant = Variant(game, options, _OWN_OPTIONS)
        self._encoding = Encoding(encoder, self._variant)
        self.game = game
        self.num_players = self._variant.game.players
        self.observation_space = self._encoding.space
        self.action_space = spaces.Discrete(len(self._variant.game.actions))
        self._states = self._variant.new_states(self.num_envs)
        self._cut_short = np.zeros(self.num_envs, self._states.dtype)
        self._dice: Array | None = None
        self._buffers: tuple[Array, ...] | None = None

    def reset(self, seed: int | None = None) -> BatchStep:
        """Deal new games. Without a seed, each env goes on to the next game of its stream."""
        if seed is not None or self._dice is None:
            seeds = seed_range(self._seed if seed is None else checked_seed(seed), self.num_envs)
            self._dice = new_dice(seeds)
        else:
            seeds = np.empty(0, np.uint64)
        buffers = self._next_buffers()
        share_out(_start_all, self.num_envs, self._threads, self._states, seeds, *buffers[:3])
        for buffer in buffers[3:]:
            buffer.fill(0)
        return self._report(buffers)

    def step(self, actions: ArrayLike) -> BatchStep:
        """Take one action in every env. If any is refused, no env moves."""
        self._require_games()
        chosen = action_array(actions, self.num_envs)
        if not self._forfeits:
            for env in share_out(first_illegal, self.num_envs, self._threads, self._states, chosen):
                if env >= 0:
                    action = int(np.asarray(actions)[env])
                    raise self._variant.refusal(self._states[env], action, f" in env {env}")
        buffers = self._next_buffers()
        # None compiles the fetching out, since even a test for it slows a small batch.
        games = (self._states, self._cut_short, 2 if self.num_envs > _ENVS_IN_CACHE else None)
        share_out(_step_all, self.num_envs, self._threads, *games, chosen, *buffers)
        return self._report(buffers)

    def random_actions(self) -> Array:
        """A uniformly random legal action for every env."""
        self._require_games()
        actions = np.empty(self.num_envs, np.int64)
        share_out(_draw_all, self.num_envs, self._threads, self._states, self._dice, actions)
        return actions

    def observe(self, seat: int) -> Observation:
        """What one seat observes in every env, whether or not it is to move."""
        self._require_games()
        return self._encoding.of(self._states, np.full(self.num_envs, self._checked_seat(seat)))

    def final_observation(self, env: int, seat: int) -> Observation:
        """What `seat` observed when `env` was last truncated, for bootstrapping: a batch of one."""
        rows = np.array([self._checked_env(env)])
        if self._cut_short[env].status != TRUNCATED:
            raise InputError(f"Env {env} has not been truncated, so it has no final observation.")
        return self._encoding.of(self._cut_short, np.array([self._checked_seat(seat)]), rows)

    def view(self, env: int, seat: int | None = None) -> View:
        """What `seat` knows in one env. None sees everything."""
        self._require_games()
        state = self._states[self._checked_env(env)]
        return self._variant.game.view(state, None if seat is None else self._checked_seat(seat))

    def __getstate__(self) -> dict[str, Any]:
        packed = {name: vars(self)[name].tobytes() for name in ("_states", "_cut_short")}
        return {**vars(self), **packed, "_buffers": None}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved)
        self._states = self._variant.states_from(saved["_states"])
        self._cut_short = self._variant.states_from(saved["_cut_short"])

    def _checked_env(self, env: int) -> int:
        return whole_number("env", env, 0, self.num_envs - 1)

    def _checked_seat(self, seat: int) -> int:
        return whole_number("seat", seat, 0, self.num_players - 1)

    def _require_games(self) -> None:
        if self._dice is None:
            raise ResetNeededError("No games have been dealt. Call reset() first.")

    def _next_buffers(self) -> tuple[Array, ...]:
        """Arrays for the fields of a BatchStep."""
        if self._buffers is not None:
            return self._buffers
        envs, game = self.num_envs, self._variant.game
        buffers = (
            np.empty((envs, game.observation.size if self._encoding.is_flat else 0), np.float32),
            np.empty((envs, len(game.actions)), np.int8),
            np.empty(envs, np.int64),
            np.empty((envs, game.players), np.float32),
            np.empty(envs, np.bool_),
            np.empty(envs, np.bool_),
            np.empty((envs, game.players), np.bool_),
            np.empty(envs, np.bool_),
        )
        if self._reuse_buffers:
            self._buffers = buffers
        return buffers

    def _report(self, buffers: tuple[Array, ...]) -> BatchStep:
        step = BatchStep(*buffers)
        if not self._encoding.is_flat:
            step.observation = self._encoding.of(self._states, step.player)
        return step


@jit
def _fetch_row(array: Array, row: int, size: int) -> None:
    for offset in range(0, size, 64):
        prefetch(array, row * array.strides[0] + offset)


@kernel
def first_illegal(start: int, stop: int, states: Array, actions: Array) -> int:
    """The first env whose action is illegal, or -1."""
    for env in range(start, stop):
        if not is_legal(states[env], actions[env]):
            return env
    return -1


@kernel
def _draw_all(start: int, stop: int, states: Array, dice: Array, actions: Array) -> None:
    for env in range(start, stop):
        actions[env] = random_action(states[env], dice[env])


@kernel
def _start_all(
    start: int,
    stop: int,
    states: Array,
    seeds: Array,
    observations: Array,
    masks: Array,
    players: Array,
) -> None:
    for env in range(start, stop):
        state = states[env]
        engine.start(state, seeds[env] if len(seeds) else engine.next_seed(state))
        players[env] = state.player
        engine.write_mask(state, masks[env])
        if observations.shape[1]:
            observe(state, state.player, observations[env])


@kernel
def _step_all(
    start: int,
    stop: int,
    states: Array,
    cut_short: Array,
    ahead: int | None,
    actions: Array,
    observations: Array,
    masks: Array,
    players: Array,
    rewards: Array,
    terminated: Array,
    truncated: Array,
    out: Array,
    forfeit: Array,
) -> None:
    rewards[start:stop].fill(0)
    out[start:stop].fill(False)
    for env in range(start, stop):
        if ahead is not None:
            _fetch_row(states, env + ahead, min(states.itemsize, _BUSY_STATE_BYTES))
            _fetch_row(observations, env + ahead, observations.strides[0])
        state = states[env]
        out_before = state.out
        forfeit[env] = not is_legal(state, actions[env])
        if forfeit[env]:
            engine.forfeit(state)
        else:
            engine.advance(state, actions[env])
        terminated[env] = state.status == FINISHED
        truncated[env] = state.status == TRUNCATED
        if state.out:
            for seat in range(state.players):
                out[env, seat] = has(state.out, seat)
        if state.status != RUNNING or state.out != out_before:
            for seat in range(state.players):
                if not has(out_before, seat):
                    rewards[env, seat] = engine.payoff(state, seat)
            if state.status == TRUNCATED:
                cut_short[env] = state
            if state.status != RUNNING:
                engine.start(state, engine.next_seed(state))
        players[env] = state.player
        engine.write_mask(state, masks[env])
        if observations.shape[1]:
            observe(state, state.player, observations[env])
