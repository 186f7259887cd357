"""Games as rows of bytes that the caller keeps, and pure functions of them.

Compiled code checks no bounds, so each row ends in a checksum, its seal, which is keyed by the
game and its options. A row with a broken seal is never read: it acts as a game that has ended.
"""

import hashlib
from typing import NamedTuple

import numpy as np

from matrio_env.compiler.jit import jit, kernel
from matrio_env.core import engine
from matrio_env.core.chance import Generator
from matrio_env.core.errors import InputError
from matrio_env.core.state import RUNNING, TRUNCATED
from matrio_env.encoders import Encoding, Observation
from matrio_env.envs import kernels
from matrio_env.envs.batch import GameBatch

_SEAL_WORDS = 2
_NO_ACTIONS, _NONE_HELD = np.empty(0, np.int64), np.empty(0, np.bool_)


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
        self._undealt, self._ended = np.zeros((2, 1, model.itemsize // 4), np.uint32)
        # Field by field, so that the padding is zero and equal games have equal bytes.
        for name in model.dtype.names or ():
            self._states(self._undealt)[name] = self._states(self._ended)[name] = model[name]
        _deal_and_end(self._states(self._ended))
        identity = hashlib.shake_128(f"{variant} {model.dtype.descr}".encode())
        self._keys = np.frombuffer(identity.digest(self.size), np.uint32) | np.uint32(1)

    def deal(self, out: Outputs, keys: np.ndarray) -> None:
        """`keys` are (N, 2) uint32: the high and the low half of each seed."""
        words, size = self._undealt.repeat(len(keys), axis=0), len(keys)
        kernels.deal(0, size, self._states(words), _generators(size), np.arange(size), _seeds(keys))
        self._play(out, words, np.ones(size, np.bool_), _NO_ACTIONS)

    def step(self, out: Outputs, games: np.ndarray, actions: np.ndarray, held: np.ndarray) -> None:
        """A game that is `held` stays as it is."""
        self._play(out, *self._opened(games), actions.astype(np.int64), held)

    def resample(
        self, out: Outputs, games: np.ndarray, seats: np.ndarray, keys: np.ndarray
    ) -> None:
        words, is_sound, seats = self._opened_for(games, seats)
        size = len(games)
        kernels.redraw_all(0, size, self._states(words), _generators(size), seats, _seeds(keys))
        self._play(out, words, is_sound, _NO_ACTIONS)

    def describe(self, out: Outputs, games: np.ndarray) -> None:
        self._play(out, *self._opened(games), _NO_ACTIONS)

    def observe(self, out: Observation, games: np.ndarray, seats: np.ndarray) -> None:
        words, _, seats = self._opened_for(games, seats)
        _fill(out, self._encoding.of(self._states(words), seats, np.arange(len(games))))

    def from_batch(self, batch: GameBatch) -> np.ndarray:
        if batch.variant != self._encoding.variant:
            raise InputError(f"Expected games of {self._encoding.variant}, not {batch.variant}.")
        games = np.empty((len(batch), self.size), np.uint8)
        is_sound = np.ones(len(batch), np.bool_)
        words = batch.raw_states().view(np.uint32).reshape(len(batch), -1)
        _seal(words, is_sound, self._keys, games.view(np.uint32))
        return games

    def to_batch(self, games: np.ndarray) -> GameBatch:
        words, is_sound = self._opened(games)
        states, variant = self._states(words), self._encoding.variant
        if not is_sound.all():
            raise InputError(f"State {is_sound.argmin()} does not hold a game of {variant}.")
        batch = GameBatch(
            variant.name, len(states), encoder=self._encoding, autoreset=False, **variant.options
        )
        batch.deal(None, states["seed"].copy())
        batch.apply(_replace, states)
        return batch

    def _states(self, words: np.ndarray) -> np.ndarray:
        return np.frombuffer(words, self._dtype)

    def _opened(self, games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A copy of each game's record, as a row of words, and whether its seal was whole."""
        if games.shape[1:] != (self.size,) or games.dtype != np.uint8:
            raise InputError(f"A game is {self.size} bytes, not {games.shape[1:]} {games.dtype}.")
        words = np.empty((len(games), self._ended.size), np.uint32)
        is_sound = np.empty(len(games), np.bool_)
        _open(np.ascontiguousarray(games).view(np.uint32), self._keys, words, is_sound)
        words[~is_sound] = self._ended
        return words, is_sound

    def _opened_for(self, games: np.ndarray, seats: np.ndarray) -> tuple[np.ndarray, ...]:
        """A seat that does not exist is shown no game, and never another seat's view."""
        words, is_sound = self._opened(games)
        exists = (seats >= 0) & (seats < self._encoding.variant.game.players)
        words[~exists] = self._ended
        return words, is_sound & exists, np.where(exists, seats, 0).astype(np.int64)

    def _play(
        self,
        out: Outputs,
        words: np.ndarray,
        is_sound: np.ndarray,
        actions: np.ndarray,
        held: np.ndarray = _NONE_HELD,
    ) -> None:
        size, states, paused = len(words), self._states(words), held.nonzero()[0]
        statuses = states["status"]
        paused = paused[statuses[paused] == RUNNING]
        is_direct = bool(self._encoding.direct_row[0]) and not len(paused)
        players, flags = np.empty(size, np.int64), np.empty(out.rewards.shape, np.bool_)
        statuses[paused] = TRUNCATED
        rows = out.observation if is_direct else np.empty((size, 0), np.float32)
        kernels.step_all(
            *(
                0,
                size,
                states,
                states,
                kernels.rows_ahead(states, rows),
                self._autoreset,
                actions,
                rows,
            ),
            *(out.mask.view(np.int8), players, out.rewards, out.terminated, out.truncated),
            *(flags, np.empty(size, np.bool_)),
        )
        if not (self._autoreset and len(actions)):
            # No softmax over the mask can then divide by zero.
            out.mask[out.terminated | out.truncated] = True
        statuses[paused], out.truncated[paused], out.player[:] = RUNNING, False, players
        if not is_direct:
            _fill(out.observation, self._encoding.of(states, players, np.arange(size)))
        _seal(words, is_sound, self._keys, out.games.view(np.uint32))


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
