"""A policy that is a table by information state, as `solve` and best responses give."""

import hashlib
from typing import Any

import numpy as np

from matrio_env.baselines.network.weights import Weights
from matrio_env.baselines.policies.base import WeighingPolicy
from matrio_env.baselines.policies.opinions import Opinion
from matrio_env.baselines.policies.turns import Turns
from matrio_env.compiler.jit import jit, kernel
from matrio_env.core.chance import derived
from matrio_env.core.errors import InputError
from matrio_env.core.files import PathLike
from matrio_env.encoders import Encoding
from matrio_env.games import find_game
from matrio_env.games.variant import Variant

__all__ = ["TablePolicy"]

_DTYPES = {"keys": np.dtype("u8"), "starts": np.dtype("u4"), "probabilities": np.dtype("f4")}


class TablePolicy(WeighingPolicy):
    """It is uniform where it has no entry: at forced picks, and where its own play never leads."""

    pure = True

    def __init__(
        self, weights: Weights, game: str, seed: int | None = None, mode: str = "sample"
    ) -> None:
        super().__init__(game, seed, "table", mode)
        self.weights = weights
        # A game without a history encoder has its last key carried along, in four 16-bit parts.
        self.encoder, self.memory_size = ("history", 0) if find_game(game).history else ("flat", 4)

    @property
    def settings(self) -> dict[str, Any]:
        content = hashlib.sha256()
        for name in _DTYPES:
            content.update(self.weights.tensors[name].tobytes())
        return super().settings | {"weights": content.hexdigest()[:16]}

    def save(self, path: PathLike) -> None:
        """As a file that `load_policy` reads."""
        self.weights.save(path, find_game(self.game))

    def encoding_for(self, variant: Variant) -> Encoding:
        # Only the games need be the same: it may be paid in another way.
        made_for = {**self.weights.about["options"], "reward": variant.options["reward"]}
        if variant.name == self.game and variant.options != made_for:
            raise InputError(f"The table {self.name!r} is for {made_for}, not {variant.options}.")
        return super().encoding_for(variant)

    def distribution(self, turns: Turns) -> Opinion:
        keys = np.zeros(len(turns), np.uint64)
        if self.memory_size:
            keys = turns.memory.astype("<u2").view("<u8")[:, 0].astype(np.uint64)
        extend_keys(keys, turns.player, turns.observation)
        if self.memory_size:
            turns.memory = keys.astype("<u8").view("<u2").reshape(-1, 4)
        table, probabilities = self.weights.tensors, turns.action_mask.astype(np.float64)
        places = np.searchsorted(table["keys"], keys)
        _look_up(
            table["keys"], table["starts"], table["probabilities"], keys, places, probabilities
        )
        return Opinion(probabilities)


def check_table(weights: Weights, path: PathLike) -> None:
    parts = [weights.tensors.get(name, np.empty(())) for name in _DTYPES]
    keys, starts, probabilities = parts
    if not (
        [(part.ndim, part.dtype) for part in parts] == [(1, dtype) for dtype in _DTYPES.values()]
        and len(starts) == len(keys) + 1
        and (starts[0], starts[-1]) == (0, len(probabilities))
        and (keys[1:] > keys[:-1]).all()
        and (starts[1:] > starts[:-1]).all()
        and ((probabilities >= 0) & (probabilities <= 1)).all()
        and (not len(keys) or np.add.reduceat(probabilities, starts[:-1]).min() > 0.99)
        and isinstance(weights.about.get("options"), dict)
    ):
        raise InputError(f"{path} is damaged: its table is malformed.")


def multipliers_for(size: int) -> np.ndarray:
    """(2, size) fixed numbers for `key_of`. Saved tables depend on them."""
    stream = hashlib.shake_128(b"matrio-env table-1").digest(8 * size)
    return np.frombuffer(stream, "<u4").reshape(size, 2).T.astype(np.uint32, order="C")


@jit
def key_of(previous: np.uint64, seat: int, words: np.ndarray, multipliers: np.ndarray) -> np.uint64:
    """64 bits that stand for an observation, given as its raw `words`, after a `previous` key."""
    first = second = np.uint64(0)
    for index in range(len(words)):
        first = np.add(first, np.uint64(words[index]) * np.uint64(multipliers[0, index]))
        second = np.add(second, np.uint64(words[index]) * np.uint64(multipliers[1, index]))
    return derived(derived(derived(previous, seat) ^ first, 0) ^ second, 0)


def extend_keys(keys: np.ndarray, seats: np.ndarray, observations: np.ndarray) -> None:
    words = np.ascontiguousarray(observations).view(np.uint32)
    _extend_keys(keys, seats.astype(np.int64), words, multipliers_for(words.shape[1]))


@kernel
def _extend_keys(
    keys: np.ndarray, seats: np.ndarray, words: np.ndarray, multipliers: np.ndarray
) -> None:
    for row in range(min(len(keys), len(seats), len(words))):
        keys[row] = key_of(keys[row], seats[row], words[row], multipliers)


@kernel
def _look_up(
    keys: np.ndarray,
    starts: np.ndarray,
    probabilities: np.ndarray,
    wanted: np.ndarray,
    places: np.ndarray,
    out: np.ndarray,
) -> None:
    """`out` begins as the masks. An entry has a probability for each legal action, in order."""
    for row in range(min(len(wanted), len(out))):
        place, total = places[row], 0.0
        is_known = place < min(len(keys), len(starts) - 1) and keys[place] == wanted[row]
        entry = int(starts[place]) if is_known else len(probabilities)
        for action in range(out.shape[1]):
            if out[row, action]:
                if entry < len(probabilities):
                    out[row, action] = probabilities[entry]
                    entry += 1
                total += out[row, action]
        for action in range(out.shape[1]):
            out[row, action] *= 1 / total
