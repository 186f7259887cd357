"""Random numbers (SplitMix64) whose whole state is one field of a record."""

import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np

from matrio_env.compiler.bits import BitSet, count, nth
from matrio_env.compiler.jit import jit, kernel
from matrio_env.compiler.record import Record, field
from matrio_env.core.errors import InputError, whole_number

Seeds = int | Sequence[int] | np.ndarray | np.random.SeedSequence | None
"""For many envs: one seed for them all, or one for each."""

MAX_SEED = 2**64 - 1
SEED_STRIDE = 0xD1B54A32D192ED03
"""Between the seeds that one seed gives, so that neighbouring seeds share none of them."""
_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIX_A = np.uint64(0xBF58476D1CE4E5B9)
_MIX_B = np.uint64(0x94D049BB133111EB)

# Each use of a seed draws from a stream of its own, so equal seeds never give related numbers.
DEALING, NEXT_GAME, RESAMPLING, CHOOSING = range(4)


class Generator(Record):
    """Every game state is one; a policy has its own."""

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
def next_bits(generator: Generator) -> np.uint64:
    generator.rng = np.add(generator.rng, _STEP)
    return _mixed(generator.rng)


@jit
def below(generator: Generator, limit: int) -> int:
    """A uniform number from 0 to `limit` - 1."""
    return int(
        np.int64((next_bits(generator) >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32))
    )


@jit
def uniform(generator: Generator) -> float:
    """A number in [0, 1)."""
    return float(next_bits(generator) >> np.uint64(11)) / 2.0**53


@jit
def weighted(weights: np.ndarray, number: float) -> int:
    """The index whose share of `weights` holds `number`, from [0, 1). -1 if all are zero."""
    total, chosen = 0.0, -1
    for weight in weights:
        total += weight
    rest = number * total
    for index in range(len(weights)):
        if weights[index] > 0:
            if not rest >= 0:
                break
            rest, chosen = rest - weights[index], index
    return chosen


@jit
def any_member(generator: Generator, bits: BitSet) -> int:
    return nth(bits, below(generator, count(bits)))


@jit
def some_members(generator: Generator, bits: BitSet, size: int) -> BitSet:
    """A uniform subset of `bits` with `size` members. For sets of numbers below 63."""
    chosen = 0
    for _ in range(size):
        chosen |= 1 << any_member(generator, bits & ~chosen)
    return chosen


def checked_seed(seed: object) -> int:
    """`seed` if it is valid; a fresh one for None."""
    if isinstance(seed, np.random.SeedSequence):
        return int(seed.generate_state(1, np.uint64)[0])
    return secrets.randbits(64) if seed is None else whole_number("seed", seed, 0, MAX_SEED)


def seed_range(first: int, size: int, stride: int = 1) -> np.ndarray:
    """`first`, `first` + `stride`, ..., wrapping around after the largest seed."""
    return np.arange(size, dtype=np.uint64) * np.uint64(stride) + np.uint64(first)


def seeds_for(seed: Seeds, size: int) -> np.ndarray:
    """A new array with a seed for each of `size` envs. An integer is the first env's own."""
    if isinstance(seed, np.random.SeedSequence):
        return seed.generate_state(size, np.uint64)
    if not isinstance(seed, list | tuple | range) and getattr(seed, "ndim", 0) != 1:
        return seed_range(checked_seed(seed), size, SEED_STRIDE)
    given: Any = seed
    if len(given) != size:
        raise InputError(f"Expected {size} seeds, one per env, not {len(given)}.")
    if isinstance(given, np.ndarray) and given.dtype == np.uint64:
        return given.copy()
    return np.array([whole_number("seed", each, 0, MAX_SEED) for each in given], np.uint64)


def new_generators(seeds: np.ndarray) -> np.ndarray:
    """A generator for each seed, for making choices."""
    generators = np.zeros(len(seeds), Generator.dtype)
    _seed_generators(generators, seeds)
    return generators


@kernel
def _seed_generators(generators: np.ndarray, seeds: np.ndarray) -> None:
    for index in range(len(generators)):
        generators[index].rng = derived(seeds[index], CHOOSING)
