"""Blocks of any length are filled correctly, whichever vector instructions the CPU has."""

import numpy as np
import pytest

from matrio_env.core.jit import kernel
from matrio_env.core.layout import Block, Layout
from matrio_env.core.record import Record, field, laid_out
from matrio_env.core.vectors import write_members, write_scaled
from tests.support import run_python

LENGTHS = {"one": 1, "nine": 9, "trays": 24, "odd": 33, "cards": 52, "word": 64}
LAYOUT = Layout(
    *(Block(name, (length,), "") for name, length in LENGTHS.items()),
    Block("scaled", (21,), ""),
    Block("untouched", (16,), ""),
)
_BLOCKS = LAYOUT.dtype


class Numbers(Record):
    small = field(np.int8, 24)


@kernel
def fill(row, bits, numbers):
    out = laid_out(row, _BLOCKS)
    # Last to first, so that a write past the end of a block would show.
    write_scaled(out.scaled, numbers[0].small, 0.1)
    write_members(out.word, bits)
    write_members(out.cards, bits)
    write_members(out.odd, bits)
    write_members(out.trays, bits)
    write_members(out.nine, bits)
    write_members(out.one, bits)


def test_blocks_hold_the_members_and_the_scaled_numbers():
    row, numbers = np.ones(LAYOUT.size, np.float32), np.zeros(1, Numbers.dtype)
    numbers["small"] = range(-7, 17)
    for bits in (0, -1, *np.random.default_rng(0).integers(-(2**63), 2**63, 20).tolist()):
        fill(row, bits, numbers)
        blocks = LAYOUT.split(row)
        for name, length in LENGTHS.items():
            assert blocks[name].tolist() == [bits >> number & 1 for number in range(length)]
        assert np.array_equal(blocks["scaled"], np.float32(np.arange(-7, 14) / 10))
        assert not blocks["untouched"].any()


@pytest.mark.slow
def test_they_do_so_on_a_cpu_with_only_the_oldest_vector_instructions():
    test = test_blocks_hold_the_members_and_the_scaled_numbers.__name__
    result = run_python("-c", f"import {__name__} as t; t.{test}()", NUMBA_CPU_NAME="generic")
    assert result.returncode == 0, result.stderr
