"""Blocks of any length are filled correctly, whichever vector instructions the CPU has."""

from pathlib import Path

import numpy as np
import pytest

from matrio_env.compiler.jit import kernel
from matrio_env.compiler.record import Record, field, laid_out
from matrio_env.compiler.vectors import (
    flags,
    lanes,
    largest,
    maximum,
    places_of,
    total,
    write,
    write_flags,
    write_scaled,
)
from matrio_env.core.engine import write_mask
from matrio_env.core.layout import Block, Layout
from matrio_env.core.state import GameState, action_set, nth_legal
from tests.support import run_python

LENGTHS = {"one": 1, "nine": 9, "trays": 24, "odd": 33, "cards": 52, "word": 64}
LAYOUT = Layout(
    *(Block(name, (length,), "") for name, length in LENGTHS.items()),
    Block("sums", (2, 23), ""),
    Block("untouched", (16,), ""),
)
_BLOCKS = LAYOUT.dtype


class Numbers(Record):
    small = field(np.int8, 2, 23)


class Small(GameState):
    pass


class Large(GameState):
    legal = action_set(192)


@kernel
def fill(row, bits, numbers):
    out = laid_out(row, _BLOCKS)
    # Last to first, so that a write past the end of a block would show.
    write(out.sums, (1 - lanes(numbers[0].small, 1)) / 10 + flags(out.sums, bits) * 2, 1)
    write(out.word, flags(out.word, bits))
    write(out.cards, flags(out.cards, bits))
    write(out.odd, flags(out.odd, bits))
    write(out.trays, flags(out.trays, bits))
    write(out.nine, flags(out.nine, bits))
    write(out.one, flags(out.one, bits))


def test_blocks_hold_the_members_and_the_sums():
    row, numbers = np.ones(LAYOUT.size, np.float32), np.zeros(1, Numbers.dtype)
    numbers["small"] = np.arange(-30, 16).reshape(2, 23)
    for bits in (0, -1, *np.random.default_rng(0).integers(-(2**63), 2**63, 20).tolist()):
        fill(row, bits, numbers)
        blocks = LAYOUT.split(row)
        for name, length in LENGTHS.items():
            assert blocks[name].tolist() == [bits >> number & 1 for number in range(length)]
        sums = [(8 - number) / 10 + 2 * (bits >> number & 1) for number in range(23)]
        assert blocks["sums"][1] == pytest.approx(sums, abs=1e-6)
        assert not blocks["sums"][0].any()
        assert not blocks["untouched"].any()


PACKING = LAYOUT.packing


@kernel
def fill_either(row, bits, numbers):
    out = laid_out(row, PACKING)
    write_scaled(out.sums, lanes(numbers[0].small, 0), 2.0, 1)
    out.sums[0, 3] = out.sums[1, 22] - 1
    write_flags(out.word, bits)
    write_flags(out.cards, bits)
    write_flags(out.odd, bits)
    write(out.trays, flags(out.trays, bits))
    write_flags(out.nine, bits)
    write_scaled(out.one, bits & 7, 3.0, 0)


def test_one_function_fills_float32_and_int8_alike():
    rows, numbers = (
        [np.ones(LAYOUT.size, t) for t in (np.float32, np.int8)],
        np.zeros(1, Numbers.dtype),
    )
    numbers["small"] = np.arange(-30, 16).reshape(2, 23)
    for bits in (0, -1, *np.random.default_rng(0).integers(-(2**63), 2**63, 20).tolist()):
        for row in rows:
            fill_either(row, bits, numbers)
        blocks = LAYOUT.split(rows[1])
        assert np.array_equal(*rows)
        assert blocks["odd"].tolist() == [bits >> number & 1 for number in range(33)]
        assert (blocks["sums"][0, 3], blocks["one"][0]) == (-17, 3 * (bits & 7))


@kernel
def fold(numbers):
    values = maximum(lanes(numbers[0].small, 0), lanes(numbers[0].small, 1))
    return largest(values), total(values), places_of(values, largest(values))


def test_lanes_fold_to_their_largest_and_their_total():
    numbers = np.zeros(1, Numbers.dtype)
    for seed in range(40):
        numbers["small"] = np.random.default_rng(seed).integers(-20, -2, (2, 23))
        values = numbers["small"][0].max(axis=0)
        places = sum(2**place for place in np.flatnonzero(values == values.max()))
        assert fold(numbers) == (values.max(), values.sum(), places)


@kernel
def spread(states, mask, ranked):
    write_mask(states[0], mask)
    for index in range(len(ranked)):
        ranked[index] = nth_legal(states[0], index)


def test_a_mask_of_any_length_holds_the_legal_actions_in_order():
    for state, lengths in ((Small, (1, 9, 63, 64)), (Large, (129, 150, 191, 192))):
        for length in lengths:
            legal = np.random.default_rng(length).integers(2, size=length, dtype=np.uint8)
            states, mask = np.zeros(1, state.dtype), np.full(length + 1, 7, np.int8)
            padded = np.pad(legal, (0, -length % 64))
            states["legal"] = np.packbits(padded, bitorder="little").view(np.int64)
            ranked = np.empty(legal.sum(), np.int64)
            spread(states, mask[:-1], ranked)
            assert mask.tolist() == [*legal, 7]
            assert np.array_equal(ranked, np.flatnonzero(legal))


@pytest.mark.slow
def test_they_do_so_on_a_cpu_with_only_the_oldest_vector_instructions():
    files = __file__, Path(__file__).with_name("test_matrices.py")
    result = run_python("-m", "pytest", "-p", "no:cacheprovider", *files, NUMBA_CPU_NAME="generic")
    assert result.returncode == 0, result.stdout
