"""Random numbers (SplitMix64) whose whole state is one field of a record."""

import secrets

import numpy as np

from matrio_env.core.bits import BitSet, count, nth
from matrio_env.core.errors import whole_number
from matrio_env.core.jit import jit, kernel
from matrio_env.core.record import Array, Record, field

MAX_SEED = 2**64 - 1
_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIX_A = np.uint64(0xBF58476D1CE4E5B9)
_MIX_B = np.uint64(0x94D049BB133111EB)

# Each use of a seed draws from a stream of its own, so equal seeds never give related numbers.
DEALING, NEXT_GAME, RESAMPLING, CHOOSING = range(4)


class Dice(Record):
    """A generator. Every game state is one; a policy has its own."""

    rng: np.uint64 = field(np.uint64)


@jit
def _mixed(value: np.uint64) -> np.uint64:
    # The ufuncs wrap around in silence, where NumPy's operators would warn when uncompiled.
    value = np.multiply(value ^ (value >> np.uint64(30)), _MIX_A)
    value = np.multiply(value ^ (value >> np.uint64(27)), _MIX_B)
    return np.uint64(value ^ (value >> np.uint64(31)))


@jit
def derived(seed: np.uint64, stream: int) -> np.uint64:
    """A seed unrelated to `seed`, and to its other streams."""
    return _mixed(np.add(_mixed(np.add(seed, _STEP)), np.multiply(np.uint64(stream), _STEP)))


@jit
def next_bits(dice: Dice) -> np.uint64:
    dice.rng = np.add(dice.rng, _STEP)
    return _mixed(dice.rng)


@jit
def below(dice: Dice, limit: int) -> int:
    """A uniform number from 0 to `limit` - 1."""
    return int(np.int64((next_bits(dice) >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32)))


@jit
def any_member(dice: Dice, bits: BitSet) -> int:
    return nth(bits, below(dice, count(bits)))


@jit
def some_members(dice: Dice, bits: BitSet, size: int) -> BitSet:
    """A uniform subset of `bits` with `size` members. For sets of numbers below 63."""
    chosen = 0
    for _ in range(size):
        chosen |= 1 << any_member(dice, bits & ~chosen)
    return chosen


def checked_seed(seed: object) -> int:
    """`seed` if it is valid; a fresh one for None."""
    return secrets.randbits(64) if seed is None else whole_number("seed", seed, 0, MAX_SEED)


def seed_range(first: int, size: int) -> Array:
    """`first`, `first` + 1, ..., wrapping around after the largest seed."""
    return np.arange(size, dtype=np.uint64) + np.uint64(first)


def new_dice(seeds: Array) -> Array:
    """A generator for each seed, for making choices."""
    dice = np.zeros(len(seeds), Dice.dtype)
    _seed_dice(dice, seeds)
    return dice


@kernel
def _seed_dice(dice: Array, seeds: Array) -> None:
    for index in range(len(dice)):
        dice[index].rng = derived(seeds[index], CHOOSING)
