"""Games as rows of bytes that the caller keeps, and pure functions of them.

Compiled code checks no bounds, so each row ends in a checksum, its seal, which is keyed by the
game and its options. A row with a broken seal is never read: it acts as a game that has ended.
"""

import hashlib
from typing import NamedTuple

import numpy as np

from matrio_env.compiler.jit import jit, kernel
from matrio_env.compiler.record import empty_records
from matrio_env.core import engine
from matrio_env.core.chance import Generator
from matrio_env.core.errors import InputError
from matrio_env.core.state import RUNNING, TRUNCATED
from matrio_env.encoders import Encoding, Observation
from matrio_env.envs import kernels
from matrio_env.envs.batch import GameBatch

_SEAL_WORDS = 2
_NO_ACTIONS = np.empty(0, np.int64)


class Outputs(NamedTuple):
    """Contiguous arrays to write to, with a row for each game."""

    games: np.ndarray
    observation: Observation
    mask: np.ndarray
    player: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


class SealedGames:
    """It keeps nothing between calls, so any threads may share it."""

    def __init__(self, encoding: Encoding, autoreset: bool) -> None:
        self._encoding, self._autoreset, variant = encoding, autoreset, encoding.variant
        model = variant.new_states(1)
        self._dtype, self.size = model.dtype, model.itemsize + 4 * _SEAL_WORDS
        # Field by field, so that the padding is zero and equal games have equal bytes.
        self._undealt = np.zeros(1, model.dtype)
        for name in model.dtype.names or ():
            self._undealt[name] = model[name]
        self._ended = self._undealt.view(np.uint8).copy().view(model.dtype)
        _deal_and_end(self._ended)
        identity = hashlib.shake_128(f"{variant} {model.dtype.descr}".encode())
        self._keys = np.frombuffer(identity.digest(self.size), np.uint32) | np.uint32(1)

    def deal(self, out: Outputs, keys: np.ndarray) -> None:
        """`keys` are (N, 2) uint32: the high and the low half of each seed."""
        states, size = self._room(len(keys)), len(keys)
        _words(states)[:] = _words(self._undealt)
        kernels.deal(0, size, states, _generators(size), np.arange(size), _seeds(keys))
        self._play(out, states, np.ones(size, np.bool_), _NO_ACTIONS)

    def step(self, out: Outputs, games: np.ndarray, actions: np.ndarray, held: np.ndarray) -> None:
        """A game that is `held` stays as it is."""
        states, is_sound = self._opened(games)
        self._play(out, states, is_sound, actions.astype(np.int64), held)

    def resample(
        self, out: Outputs, games: np.ndarray, seats: np.ndarray, keys: np.ndarray
    ) -> None:
        states, is_sound, seats = self._opened_for(games, seats)
        kernels.redraw_all(0, len(games), states, _generators(len(games)), seats, _seeds(keys))
        self._play(out, states, is_sound, _NO_ACTIONS)

    def describe(self, out: Outputs, games: np.ndarray) -> None:
        self._play(out, *self._opened(games), _NO_ACTIONS)

    def observe(self, out: Observation, games: np.ndarray, seats: np.ndarray) -> None:
        states, _, seats = self._opened_for(games, seats)
        _fill(out, self._encoding.of(states, seats, np.arange(len(games))))

    def from_batch(self, batch: GameBatch) -> np.ndarray:
        if batch.variant != self._encoding.variant:
            raise InputError(f"Expected games of {self._encoding.variant}, not {batch.variant}.")
        games = np.empty((len(batch), self.size), np.uint8)
        is_sound = np.ones(len(batch), np.bool_)
        _seal(_words(batch.raw_states()), is_sound, self._keys, games.view(np.uint32))
        return games

    def to_batch(self, games: np.ndarray) -> GameBatch:
        states, is_sound = self._opened(games)
        variant = self._encoding.variant
        if not is_sound.all():
            raise InputError(f"State {is_sound.argmin()} does not hold a game of {variant}.")
        batch = GameBatch(
            variant.name, len(states), encoder=self._encoding, autoreset=False, **variant.options
        )
        batch.deal(None, states["seed"].copy())
        batch.apply(_replace, states)
        return batch

    def _room(self, size: int) -> np.ndarray:
        return empty_records(size, self._dtype)

    def _opened(self, games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if games.shape[1:] != (self.size,) or games.dtype != np.uint8:
            raise InputError(f"A game is {self.size} bytes, not {games.shape[1:]} {games.dtype}.")
        states, is_sound = self._room(len(games)), np.empty(len(games), np.bool_)
        _open(np.ascontiguousarray(games).view(np.uint32), self._keys, _words(states), is_sound)
        if not is_sound.all():
            _words(states)[~is_sound] = _words(self._ended)
        return states, is_sound

    def _opened_for(self, games: np.ndarray, seats: np.ndarray) -> tuple[np.ndarray, ...]:
        """A seat that does not exist is shown no game, and never another seat's view."""
        states, is_sound = self._opened(games)
        exists = (seats >= 0) & (seats < self._encoding.variant.game.players)
        _words(states)[~exists] = _words(self._ended)
        return states, is_sound & exists, np.where(exists, seats, 0).astype(np.int64)

    def _play(
        self,
        out: Outputs,
        states: np.ndarray,
        is_sound: np.ndarray,
        actions: np.ndarray,
        held: np.ndarray | None = None,
    ) -> None:
        size, statuses = len(states), states["status"]
        paused = (
            [] if held is None or not held.any() else (held & (statuses == RUNNING)).nonzero()[0]
        )
        is_direct = bool(self._encoding.direct_row[0]) and not len(paused)
        players, flags = np.empty(size, np.int64), np.empty(out.rewards.shape, np.bool_)
        statuses[paused] = TRUNCATED
        kernels.step_all(
            *(0, size, states, states, None, self._autoreset, actions),
            out.observation if is_direct else np.empty((size, 0), np.float32),
            *(out.mask.view(np.int8), players, out.rewards, out.terminated, out.truncated),
            *(flags, np.empty(size, np.bool_)),
        )
        # No softmax over the mask can then divide by zero.
        out.mask[statuses != RUNNING] = True
        statuses[paused], out.truncated[paused], out.player[:] = RUNNING, False, players
        if not is_direct:
            _fill(out.observation, self._encoding.of(states, players, np.arange(size)))
        _seal(_words(states), is_sound, self._keys, out.games.view(np.uint32))


def _words(states: np.ndarray) -> np.ndarray:
    return np.frombuffer(states.data, np.uint32).reshape(len(states), states.itemsize // 4)


def _seeds(keys: np.ndarray) -> np.ndarray:
    seeds: np.ndarray = keys[:, 0].astype(np.uint64) << np.uint64(32) | keys[:, 1]
    return seeds


def _generators(size: int) -> np.ndarray:
    """The batch's kernels also seed its random players, which are not used here."""
    return np.empty(size, Generator.dtype)


def _fill(out: Observation, observation: Observation) -> None:
    if isinstance(out, dict):
        for key, part in out.items():
            _fill(part, observation[key])
    else:
        out[:] = observation


@kernel
def _deal_and_end(states: np.ndarray) -> None:
    engine.start(states[0], np.uint64(0))
    engine.forfeit(states[0])


@kernel
def _replace(states: np.ndarray, others: np.ndarray) -> None:
    for row in range(len(states)):
        states[row] = others[row]


@jit
def _copy_and_sum(source: np.ndarray, keys: np.ndarray, copy: np.ndarray) -> tuple[int, int]:
    """The two words of a multilinear hash. A change to any one word always changes it."""
    checksum = np.uint64(keys[-1])
    for index in range(len(keys) - _SEAL_WORDS):
        copy[index] = source[index]
        checksum += np.uint64(source[index]) * np.uint64(keys[index])
    return int(checksum >> np.uint64(32)), int(np.uint32(checksum))


@kernel
def _open(games: np.ndarray, keys: np.ndarray, states: np.ndarray, is_sound: np.ndarray) -> None:
    for row in range(len(games)):
        high, low = _copy_and_sum(games[row], keys, states[row])
        is_sound[row] = games[row, -2] == high and games[row, -1] == low


@kernel
def _seal(states: np.ndarray, is_sound: np.ndarray, keys: np.ndarray, games: np.ndarray) -> None:
    for row in range(len(games)):
        games[row, -2], games[row, -1] = _copy_and_sum(states[row], keys, games[row])
        if not is_sound[row]:
            games[row].fill(0)
