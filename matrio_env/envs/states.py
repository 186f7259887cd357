"""One array of game states, behind checks and a lock, so that Python cannot make it unsound."""

import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from matrio_env.compiler.jit import is_kernel, kernel
from matrio_env.compiler.record import empty_records
from matrio_env.core import engine
from matrio_env.core.chance import CHOOSING, Generator, Seeds, derived, seeds_for
from matrio_env.core.errors import (
    IllegalActionError,
    InputError,
    ResetNeededError,
    brief,
    located,
    unknown,
    whole_number,
)
from matrio_env.core.game import Options, View
from matrio_env.core.state import RUNNING, is_legal, random_action
from matrio_env.core.threads import parallel_for
from matrio_env.envs.indices import Rows, action_array, checked_rows, checked_seats
from matrio_env.envs.memories import Memories
from matrio_env.games.variant import MAX_ENVS, Variant

__all__ = ["States"]

Positions = Options | Sequence[Options | None] | None
R = TypeVar("R")

_NO_SEEDS = np.empty(0, np.uint64)


class States:
    """The part of `GameBatch` that needs no encoder. `rows` is None for all of them."""

    def __init__(self, variant: Variant, size: int, threads: int = 1) -> None:
        self._variant, self._threads = variant, threads
        self._hold(variant.new_states(size), np.zeros(size, Generator.dtype))
        self._is_dealt = False

    def _hold(
        self, states: np.ndarray, generators: np.ndarray, memories: Memories | None = None
    ) -> None:
        self._states, self._generators = states, generators
        self._memories = memories or Memories(len(states), self.num_players)
        self._all_rows = np.arange(len(states))
        self._lock = threading.RLock()
        self._is_dealt = True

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
        self.apply(_write_payoffs, paid)
        return paid

    def action_masks(self) -> np.ndarray:
        """(N, actions) int8: the movers' legal actions. A game that is done has none."""
        masks = np.empty((len(self), len(self._variant.game.actions)), np.int8)
        self.apply(_write_masks, masks)
        return masks

    def view(self, env: int, seat: int | None = None) -> View:
        """What `seat` knows in one env. None sees everything."""
        state = self.raw_states([self._checked_env(env)])[0]
        seat = None if seat is None else whole_number("seat", seat, 0, self.num_players - 1)
        return self._variant.game.view(state, seat)

    def random_actions(self) -> np.ndarray:
        """A uniformly random legal action for every env, and 0 for one that is done."""
        actions = np.empty(len(self._states), np.int64)
        self._parallel_for(_draw_all, len(actions), self._generators, actions)
        return actions

    def refusal(self, actions: ArrayLike, rows: Rows = None) -> IllegalActionError | None:
        """The error that names the first illegal action, if any. A game that is done takes any."""
        chosen = None if rows is None else checked_rows(rows, len(self._states))
        numbers = action_array(actions, len(self._states if chosen is None else chosen))
        return self._refusal(actions, numbers, chosen)

    def _refusal(
        self, given: Any, actions: np.ndarray, rows: np.ndarray | None
    ) -> IllegalActionError | None:
        for index in self._parallel_for(_first_illegal, len(actions), rows, actions):
            if index >= 0:
                row = index if rows is None else rows[index]
                state, where = self.raw_states([row])[0], f" in env {row}" * (len(self) > 1)
                return self._variant.refusal(state, int(np.asarray(given)[index]), where)
        return None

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
                    _deal, len(chosen), threads, self._states, self._generators, chosen, seeds
                )
            else:
                self._stage(chosen, seeds, self._checked_positions(positions, len(chosen)))
            self._memories.clear(None if rows is None else chosen)
            self._is_dealt = True

    def _stage(self, rows: np.ndarray, seeds: np.ndarray, positions: Sequence[Options]) -> None:
        """On copies, since a refused position must leave every game as it was."""
        states, generators = self._copies(rows)
        _deal(0, len(rows), states, generators, np.arange(len(rows)), seeds)
        for index, position in enumerate(positions):
            with located(f"positions[{index}]" if len(positions) > 1 else ""):
                self._variant.stage(states[index : index + 1], position)
        self._states[rows], self._generators[rows] = states, generators

    def _checked_positions(self, positions: Positions, size: int) -> Sequence[Options]:
        given = [positions] if isinstance(positions, Mapping) else positions
        if not isinstance(given, list | tuple) or len(given) not in (1, size):
            raise InputError(f"Expected one position, or a list of {size}, not {brief(positions)}.")
        return [position_in(each, self._variant) for each in given] * (size // len(given))

    def take(self, rows: Rows) -> Self:
        """A new, independent batch of these games, with the same futures. Rows may repeat."""
        self._require_games()
        rows = self._rows(rows)
        whole_number("The number of rows", len(rows), 1, MAX_ENVS)
        other = object.__new__(type(self))
        with self._lock:
            vars(other).update(vars(self))
            other._hold(*self._copies(rows), self._memories.take(rows))
        return other

    def put(self, rows: Rows, copies: "States") -> None:
        """Replace the games in `rows` by those of another batch, or all by its only one."""
        self._require_games()
        rows = self._rows(rows)
        if not isinstance(copies, States):
            raise InputError(f"put needs a batch, such as one from take, not {brief(copies)}.")
        require_alike(self._variant, copies.variant)
        if len(copies) not in (1, len(rows)):
            raise InputError(f"There are {len(rows)} rows, and {len(copies)} games to put in them.")
        if len(np.unique(rows)) < len(rows):
            raise InputError(f"put takes each row once, not {brief(rows.tolist())}.")
        source: States = copies.take(np.arange(max(len(rows), 1)) % len(copies))
        with self._lock:
            _scatter(source._states, source._generators, rows, self._states, self._generators)
            self._memories.put(rows, source.memories)

    def resample_hidden(self, seed: Seeds = None, seats: Any = None, *, rows: Rows = None) -> Self:
        """A new batch that `seats`, or else the movers, cannot tell from this one.

        Future chance is new too. With `rows`, it is `take(rows).resample_hidden(...)`, but faster.
        """
        other: Self = self.take(rows)
        seats = other._seats(seats)
        seeds = seeds_for(seed, len(other))
        other._parallel_for(_redraw_all, len(other), other._generators, seats, seeds)
        other.memories.keep_only(seats)
        return other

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
        return {**vars(self), **packed, "_lock": None, "_all_rows": None}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved)
        generators = np.frombuffer(bytearray(saved["_generators"]), Generator.dtype)
        self._hold(self._variant.states_from(saved["_states"]), generators, self._memories)
        self._is_dealt = saved["_is_dealt"]

    def _copies(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        copies = empty_records(len(rows), self._states.dtype), np.empty(len(rows), Generator.dtype)
        _gather(self._states, self._generators, rows, *copies)
        return copies

    def _parallel_for(self, loop: Callable[..., R], size: int, *arguments: Any) -> list[R]:
        if not self._is_dealt:
            self._require_games()
        with self._lock:
            return parallel_for(loop, size, self._threads, self._states, *arguments)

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


def position_in(options: object, variant: Variant) -> dict[str, Any]:
    """`reset`'s options, as a deal or a position. A misspelt key must not give a random deal."""
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise InputError(f"A position in options must be a dict, not {brief(options)}.")
    keys = variant.game.position_keys
    # A whole view is a position too, and holds more than is needed to set it up.
    spare = _view_keys(variant) if keys and options.get("game") == variant.game.name else ()
    for key in options:
        if key in keys or key in spare:
            continue
        if key in variant.options:
            raise InputError(f"{key!r} is an option of the game. Give it when you make the env.")
        raise unknown(f"{variant.game.title} position key", key, keys)
    return {key: options[key] for key in keys if key in options}


@functools.lru_cache(64)
def _view_keys(variant: Variant) -> frozenset[str]:
    games = States(variant, 1)
    games.deal(seed=0)
    return frozenset(games.view(0))


def require_alike(one: Variant, other: Variant) -> None:
    if one != other:
        raise InputError(f"One batch cannot hold both {one} and {other}.")


@kernel
def _deal(
    start: int,
    stop: int,
    states: np.ndarray,
    generators: np.ndarray,
    rows: np.ndarray,
    seeds: np.ndarray,
) -> None:
    for index in range(start, stop):
        state = states[rows[index]]
        engine.start(state, seeds[index] if len(seeds) else engine.next_seed(state))
        if len(seeds):
            generators[rows[index]].rng = derived(state.seed, CHOOSING)


@kernel
def _gather(
    states: np.ndarray,
    generators: np.ndarray,
    rows: np.ndarray,
    copies: np.ndarray,
    theirs: np.ndarray,
) -> None:
    for index in range(len(rows)):
        copies[index], theirs[index] = states[rows[index]], generators[rows[index]]


@kernel
def _scatter(
    copies: np.ndarray,
    theirs: np.ndarray,
    rows: np.ndarray,
    states: np.ndarray,
    generators: np.ndarray,
) -> None:
    for index in range(len(rows)):
        states[rows[index]], generators[rows[index]] = copies[index], theirs[index]


@kernel
def _redraw_all(
    start: int,
    stop: int,
    states: np.ndarray,
    generators: np.ndarray,
    seats: np.ndarray,
    seeds: np.ndarray,
) -> None:
    for row in range(start, stop):
        engine.redraw_hidden(states[row], seats[row], seeds[row])
        generators[row].rng = derived(states[row].seed, CHOOSING)


@kernel
def _draw_all(
    start: int, stop: int, states: np.ndarray, generators: np.ndarray, actions: np.ndarray
) -> None:
    for row in range(start, stop):
        is_running = states[row].status == RUNNING
        actions[row] = random_action(states[row], generators[row]) if is_running else 0


@kernel
def _first_illegal(
    start: int, stop: int, states: np.ndarray, rows: np.ndarray | None, actions: np.ndarray
) -> int:
    for index in range(start, stop):
        state = states[index] if rows is None else states[rows[index]]
        if not is_legal(state, actions[index]) and state.status == RUNNING:
            return index
    return -1


@kernel
def _write_masks(states: np.ndarray, masks: np.ndarray) -> None:
    for row in range(len(states)):
        engine.write_mask(states[row], masks[row])


@kernel
def _write_payoffs(states: np.ndarray, paid: np.ndarray) -> None:
    for row in range(len(states)):
        for seat in range(paid.shape[1]):
            paid[row, seat] = engine.payoff(states[row], seat)
