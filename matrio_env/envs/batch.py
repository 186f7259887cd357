"""The batched adapter, for every game: many games, one compiled call per step."""

import copy
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from matrio_env.compiler.jit import is_kernel
from matrio_env.compiler.record import empty_records
from matrio_env.core.chance import Generator, Seeds, new_generators, seeds_for
from matrio_env.core.errors import (
    IllegalActionError,
    InputError,
    ResetNeededError,
    brief,
    keywords_of,
    located,
    one_of,
    true_or_false,
    whole_number,
)
from matrio_env.core.game import Options, View
from matrio_env.core.layout import Layout
from matrio_env.core.options import ON_ILLEGAL
from matrio_env.core.state import RUNNING, TRUNCATED
from matrio_env.core.threads import MAX_THREADS, parallel_for
from matrio_env.encoders import Encoder, Encoding, Observation, encoding_of, shared
from matrio_env.encoders.decisions import Decisions
from matrio_env.encoders.truth import GlobalState, Hidden
from matrio_env.envs import kernels
from matrio_env.envs.aec import GameEnv, game_env_in
from matrio_env.envs.indices import Rows, action_array, checked_rows, checked_seats
from matrio_env.envs.memories import Memories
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
Positions = Options | Sequence[Options | None] | None
R = TypeVar("R")

_NO_ACTIONS, _NO_SEEDS = np.empty(0, np.int64), np.empty(0, np.uint64)
_SPACES = ("observation_space", "action_space", "state_space")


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


class GameBatch:
    """Many games in step. Build it with `matrio_env.make_batch`.

    Its states stay behind checks and a lock, so that Python cannot make compiled code unsound.
    `rows` is None for all of them.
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
        self._variant, self._threads = Variant(game, options, _OWN_OPTIONS), threads
        self._hold(self._variant.new_states(size), np.zeros(size, Generator.dtype))
        self._encoding = encoding_of(encoder, self._variant)
        self._reuse_buffers = true_or_false("reuse_buffers", reuse_buffers)
        self._first_seeds, self._is_dealt = first_seeds, False

    def _hold(
        self, states: np.ndarray, generators: np.ndarray, memories: Memories | None = None
    ) -> None:
        self._states, self._generators = states, generators
        self._memories = memories or Memories(len(states), self.num_players)
        self._all_rows, self._lock = np.arange(len(states)), threading.RLock()
        self._is_dealt, self._first_seeds, self._reuse_buffers = True, None, False
        self._cut_short: np.ndarray | None = None
        self._observation: Observation = None
        self._buffers: tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]] | None = None

    # What the games are

    @property
    def variant(self) -> Variant:
        return self._variant

    @property
    def game(self) -> str:
        return self._variant.name

    @property
    def options(self) -> dict[str, Any]:
        """The game's options and `reward`, with defaults filled in."""
        return self._variant.options

    @property
    def num_envs(self) -> int:
        return len(self._states)

    @property
    def num_players(self) -> int:
        return self._variant.game.players

    @property
    def memories(self) -> Memories:
        """What policies remember of these games."""
        return self._memories

    def __len__(self) -> int:
        return len(self._states)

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
        return shared(Hidden, self._variant).layout

    @cached_property
    def observation_space(self) -> spaces.Box | spaces.Dict:
        return copy.deepcopy(self._encoding.space)

    @cached_property
    def action_space(self) -> spaces.Discrete[np.int64]:
        return spaces.Discrete(len(self._variant.game.actions))

    @cached_property
    def state_space(self) -> spaces.Box:
        return copy.deepcopy(shared(GlobalState, self._variant).space)

    # Playing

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

    def deal(self, rows: Rows = None, seed: Seeds = None, positions: Positions = None) -> None:
        """Start games in `rows`. Without a seed, each goes on to the next game of its stream."""
        chosen = self._rows(rows)
        seeds = _NO_SEEDS if seed is None else seeds_for(seed, len(chosen))
        with self._lock:
            if not self._is_dealt and (seed is None or len(np.unique(chosen)) < len(self)):
                self._require_games()
            if positions is None:
                # Only distinct rows can be shared between threads.
                threads = self._threads if rows is None else 1
                parallel_for(
                    kernels.deal,
                    len(chosen),
                    threads,
                    self._states,
                    self._generators,
                    chosen,
                    seeds,
                )
            else:
                self._stage(chosen, seeds, self._checked_positions(positions, len(chosen)))
            self._memories.clear(None if rows is None else chosen)
            self._is_dealt = True

    def _stage(self, rows: np.ndarray, seeds: np.ndarray, positions: Sequence[Options]) -> None:
        """On copies, since a refused position must leave every game as it was."""
        states, generators = self._copies(rows)
        kernels.deal(0, len(rows), states, generators, np.arange(len(rows)), seeds)
        for index, position in enumerate(positions):
            with located(f"positions[{index}]" if len(positions) > 1 else ""):
                self._variant.stage(states[index : index + 1], position)
        self._states[rows], self._generators[rows] = states, generators

    def _checked_positions(self, positions: Positions, size: int) -> Sequence[Options]:
        given = [positions] if isinstance(positions, Mapping) else positions
        if not isinstance(given, list | tuple) or len(given) not in (1, size):
            raise InputError(f"Expected one position, or a list of {size}, not {brief(positions)}.")
        return [self._variant.position(each) for each in given] * (size // len(given))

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

    def random_actions(self) -> np.ndarray:
        """A uniformly random legal action for every env, and 0 for one that is done."""
        actions = np.empty(len(self._states), np.int64)
        self._parallel_for(kernels.draw_all, len(actions), self._generators, actions)
        return actions

    def refusal(self, actions: ArrayLike, rows: Rows = None) -> IllegalActionError | None:
        """The error that names the first illegal action, if any. A game that is done takes any."""
        chosen = None if rows is None else checked_rows(rows, len(self._states))
        numbers = action_array(actions, len(self._states if chosen is None else chosen))
        return self._refusal(actions, numbers, chosen)

    def _refusal(
        self, given: Any, actions: np.ndarray, rows: np.ndarray | None
    ) -> IllegalActionError | None:
        for index in self._parallel_for(kernels.first_illegal, len(actions), rows, actions):
            if index >= 0:
                row = index if rows is None else rows[index]
                state, where = self.raw_states([row])[0], f" in env {row}" * (len(self) > 1)
                return self._variant.refusal(state, int(np.asarray(given)[index]), where)
        return None

    def _step(self, actions: np.ndarray) -> BatchStep:
        """The caller holds the lock."""
        size = len(self._states)
        written, shown = self._next_buffers()
        ahead = kernels.rows_ahead(self._states, written[0])
        self._parallel_for(
            kernels.step_all, size, self._finals(), ahead, self._autoreset, actions, *written
        )
        step = BatchStep(*shown)
        if not written[0].size:
            step.observation = self._observe_movers()
        return step

    def _observe_movers(self) -> Observation:
        observers = self._states, self.player, self._all_rows
        if not self._reuse_buffers:
            return self._encoding.of(*observers)
        self._observation = self._encoding.refill(self._observation, *observers)
        return _views(self._observation)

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

    # Looking

    @property
    def player(self) -> np.ndarray:
        """(N,): the seat to move."""
        self._require_games()
        return self._states["player"].astype(np.int64)

    @property
    def done(self) -> np.ndarray:
        """(N,): whether the game has ended or been cut short. With autoreset, none ever has."""
        self._require_games()
        is_done: np.ndarray = self._states["status"] != RUNNING
        return is_done

    def returns(self) -> np.ndarray:
        """(N, players): what each seat has been paid so far in its game."""
        paid = np.empty((len(self), self.num_players), np.float32)
        self.apply(kernels.write_payoffs, paid)
        return paid

    def action_masks(self) -> np.ndarray:
        """(N, actions) int8: the movers' legal actions. A game that is done has none."""
        masks = np.empty((len(self), len(self._variant.game.actions)), np.int8)
        self.apply(kernels.write_masks, masks)
        return masks

    def view(self, env: int, seat: int | None = None) -> View:
        """What `seat` knows in one env. None sees everything."""
        state = self.raw_states([self._checked_env(env)])[0]
        seat = None if seat is None else whole_number("seat", seat, 0, self.num_players - 1)
        return self._variant.game.view(state, seat)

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
            return shared(GlobalState, self._variant).of(
                self._states, *self._observers(seats, rows)
            )

    def hidden(self, seats: Any = None, rows: Rows = None) -> dict[str, np.ndarray]:
        """The truth of what `seats`, or else the movers, cannot see: targets for a belief net."""
        with self._lock:
            return shared(Hidden, self._variant).of(self._states, *self._observers(seats, rows))

    def information_states(self, rows: Rows = None) -> np.ndarray:
        """(N,) uint64 keys, equal where the mover and all that it knows are, for a tree search."""
        rows, scratch = self._rows(rows), empty_records(1, self._states.dtype)
        keys = np.empty(len(rows), np.uint64)
        self.apply(kernels.write_keys, rows, scratch, scratch.view(np.uint64), keys)
        return keys

    def final_observation(self, env: int, seat: int) -> Observation:
        """What `seat` observed when `env` was last truncated, for bootstrapping: a batch of one."""
        rows = np.array([self._checked_env(env)])
        with self._lock:
            if self._finals()[env].status != TRUNCATED:
                raise InputError(
                    f"Env {env} has not been truncated, so it has no final observation."
                )
            return self._encoding.of(self._finals(), checked_seats(seat, 1, self.num_players), rows)

    # Copying

    def take(
        self,
        rows: Rows,
        *,
        autoreset: bool | None = None,
        encoder: str | Encoder | Encoding | None = None,
    ) -> Self:
        """A new, independent batch of these games, with the same futures. Rows may repeat."""
        self._require_games()
        rows = self._rows(rows)
        whole_number("The number of rows", len(rows), 1, MAX_ENVS)
        other = object.__new__(type(self))
        with self._lock:
            vars(other).update(vars(self))
            other._hold(*self._copies(rows), self._memories.take(rows))
        for name in _SPACES:
            vars(other).pop(name, None)
        if autoreset is not None:
            other._autoreset = true_or_false("autoreset", autoreset)
        if encoder is not None:
            other._encoding = encoding_of(encoder, self._variant)
        return other

    def put(self, rows: Rows, copies: "GameBatch") -> None:
        """Replace the games in `rows` by those of another batch, or all by its only one."""
        self._require_games()
        rows = self._rows(rows)
        if not isinstance(copies, GameBatch):
            raise InputError(f"put needs a batch, such as one from take, not {brief(copies)}.")
        _require_alike(self._variant, copies.variant)
        if len(copies) not in (1, len(rows)):
            raise InputError(f"There are {len(rows)} rows, and {len(copies)} games to put in them.")
        if len(np.unique(rows)) < len(rows):
            raise InputError(f"put takes each row once, not {brief(rows.tolist())}.")
        source: GameBatch = copies.take(np.arange(max(len(rows), 1)) % len(copies))
        with self._lock:
            kernels.scatter(
                source._states, source._generators, rows, self._states, self._generators
            )
            self._memories.put(rows, source.memories)

    def resample_hidden(self, seed: Seeds = None, seats: Any = None, *, rows: Rows = None) -> Self:
        """A new batch that `seats`, or else the movers, cannot tell from this one.

        Future chance is new too. With `rows`, it is `take(rows).resample_hidden(...)`, but faster.
        """
        other: Self = self.take(rows)
        seats = other._seats(seats)
        seeds = seeds_for(seed, len(other))
        other._parallel_for(kernels.redraw_all, len(other), other._generators, seats, seeds)
        other.memories.keep_only(seats)
        return other

    @classmethod
    def from_envs(
        cls,
        envs: Iterable[Any],
        *,
        autoreset: bool = False,
        encoder: str | Encoder | Encoding | None = None,
    ) -> Self:
        """Copies of the games in AEC envs, by default with the first one's settings."""
        if not isinstance(envs, Iterable) or not (
            games := [game_env_in(e, "from_envs") for e in envs]
        ):
            raise InputError(f"from_envs needs a list of one env or more, not {brief(envs)}.")
        first = games[0]
        for env in games:
            _require_alike(first.variant, env.variant)
        states = first.variant.states_from(b"".join(env.raw_states().tobytes() for env in games))
        batch: Self = object.__new__(cls)
        batch._variant, batch._on_illegal, batch._threads = first.variant, first.on_illegal, 1
        batch._encoding = encoding_of(encoder or first.encoding, first.variant)
        batch._autoreset = true_or_false("autoreset", autoreset)
        batch._hold(states, new_generators(states["seed"].copy()))
        for row, env in enumerate(games):
            if env.memories:
                batch.memories.put(np.array([row]), env.memories)
        return batch

    def env(self, row: int, **settings: Any) -> GameEnv:
        """An AEC env with a copy of one game. `settings` are `make`'s, such as `render_mode`."""
        for name in settings:
            one_of("setting", name, keywords_of(GameEnv))
        inherited: dict[str, Any] = {"encoder": self._encoding, "on_illegal": self._on_illegal}
        env = GameEnv(self.game, **inherited | settings, **self.options)
        one = self.take([self._checked_env(row)])
        env._go_on_from(one.raw_states(), one.memories)  # noqa: SLF001  (it trusts the states)
        return env

    def raw_states(self, rows: Rows = None) -> np.ndarray:
        """A copy of the game's own records, with all that is hidden, for compiled code to read."""
        self._require_games()
        with self._lock:
            return self._copies(self._rows(rows))[0]

    def apply(self, function: Callable[..., R], *arguments: Any) -> R:
        """Call a compiled `kernel` with the states, then `arguments`. It must check its bounds."""
        if not is_kernel(function):
            raise InputError(f"apply needs a matrio_env.authoring.kernel, not {brief(function)}.")
        self._require_games()
        with self._lock:
            return function(self._states, *arguments)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            packed = {"_states": self._states.tobytes(), "_generators": self._generators.tobytes()}
            cut_short = None if self._cut_short is None else self._cut_short.tobytes()
        rebuilt = dict.fromkeys(("_lock", "_all_rows", "_buffers", "_observation"))
        return {**vars(self), **packed, **rebuilt, "_cut_short": cut_short}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved)
        self._states = self._variant.states_from(saved["_states"])
        self._generators = np.frombuffer(bytearray(saved["_generators"]), Generator.dtype)
        self._all_rows, self._lock = np.arange(len(self._states)), threading.RLock()
        if saved["_cut_short"]:
            self._cut_short = self._variant.states_from(saved["_cut_short"])

    def _copies(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        copies = empty_records(len(rows), self._states.dtype), np.empty(len(rows), Generator.dtype)
        kernels.gather(self._states, self._generators, rows, *copies)
        return copies

    def _parallel_for(self, loop: Callable[..., R], size: int, *arguments: Any) -> list[R]:
        if not self._is_dealt:
            self._require_games()
        with self._lock:
            return parallel_for(loop, size, self._threads, self._states, *arguments)

    def _observers(self, seats: Any, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        self._require_games()
        rows = self._rows(rows)
        return self._seats(seats, rows), rows

    def _rows(self, rows: Rows) -> np.ndarray:
        return self._all_rows if rows is None else checked_rows(rows, len(self._states))

    def _seats(self, seats: Any, rows: np.ndarray | None = None) -> np.ndarray:
        """One for each of `rows`: the movers, if `seats` is None."""
        if seats is None:
            return self.player if rows is None else self.player[rows]
        return checked_seats(seats, len(self if rows is None else rows), self.num_players)

    def _checked_env(self, env: int) -> int:
        return whole_number("env", env, 0, len(self) - 1)

    def _require_games(self) -> None:
        if not self._is_dealt:
            raise ResetNeededError("No games have been dealt. Call reset() first.")


def _views(observation: Observation) -> Observation:
    if isinstance(observation, dict):
        return {key: _views(part) for key, part in observation.items()}
    return observation.view()


def _require_alike(one: Variant, other: Variant) -> None:
    if one != other:
        raise InputError(f"One batch cannot hold both {one} and {other}.")
