"""Bit sets, action sets and random numbers, compiled and not, against plain statements of them."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from matrio_env.compiler.bits import count, has, lowest, members, nth, only, set_of
from matrio_env.compiler.jit import kernel
from matrio_env.core.chance import (
    Generator,
    below,
    new_generators,
    next_bits,
    seed_range,
    some_members,
)
from matrio_env.core.state import GameState, action_set, allow, count_legal, is_legal, nth_legal

sets = st.sets(st.integers(0, 63), min_size=1)


class Wide(GameState):
    legal = action_set(192)


def read_bits(bits, found):
    size = 0
    for member in members(bits):
        found[0, size], found[1, size] = member, nth(bits, size)
        size += 1
    for number in range(64):
        found[2, number] = has(bits, number)
        found[3, number] = (bits & only(number)) != 0
    return size, count(bits), lowest(bits)


def read_legal(states, first, choices, found):
    allow(states[0], first, choices)
    for index in range(count_legal(states[0])):
        found[0, index] = nth_legal(states[0], index)
    for action in range(-1, 193):
        found[1, action + 1] = is_legal(states[0], action)


def both_ways(function):
    return pytest.mark.parametrize("read", [function, kernel(function)], ids=["python", "compiled"])


@both_ways(read_bits)
@settings(max_examples=40)
@given(numbers=sets)
@example(numbers={63})
@example(numbers=set(range(64)))
def test_bit_sets_behave_as_sets(read, numbers):
    found, size = np.zeros((4, 64), np.int64), len(numbers)
    assert read(set_of(numbers), found) == (size, size, min(numbers))
    assert found[0, :size].tolist() == found[1, :size].tolist() == sorted(numbers)
    assert set(np.flatnonzero(found[2])) == set(np.flatnonzero(found[3])) == numbers


@both_ways(read_legal)
@settings(max_examples=40)
@given(first=st.integers(0, 128), numbers=sets)
@example(first=1, numbers={0, 62, 63})
@example(first=127, numbers=set(range(64)))
def test_allowed_actions_may_straddle_words(read, first, numbers):
    found, expected = np.zeros((2, 194), np.int64), sorted(first + number for number in numbers)
    read(np.zeros(1, Wide.dtype), first, set_of(numbers), found)
    assert found[0, : len(numbers)].tolist() == expected
    assert (np.flatnonzero(found[1]) - 1).tolist() == expected


def test_the_generator_is_splitmix64():
    dice = np.zeros(1, Generator.dtype)[0]
    first = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert [next_bits(dice) for _ in first] == first


def test_neighbouring_seeds_roll_uniformly_and_independently():
    rolls = np.array([below(dice, 3) for dice in new_generators(seed_range(2**64 - 900, 1801))])
    assert np.bincount(3 * rolls[:-1] + rolls[1:]) == pytest.approx([200] * 9, abs=55)


def test_every_subset_is_equally_likely():
    (dice,) = new_generators(seed_range(0, 1))
    subsets = [some_members(dice, set_of([0, 7, 40, 62]), 2) for _ in range(900)]
    assert np.unique(subsets, return_counts=True)[1] == pytest.approx([150] * 6, abs=45)
