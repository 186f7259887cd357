"""Blocks of any length are filled correctly, whichever vector instructions the CPU has."""

import numpy as np
import pytest

from matrio_env.compiler.jit import kernel
from matrio_env.compiler.record import Record, field, laid_out
from matrio_env.compiler.vectors import flags, lanes, write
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
    result = run_python(
        "-m", "pytest", "-p", "no:cacheprovider", __file__, NUMBA_CPU_NAME="generic"
    )
    assert result.returncode == 0, result.stdout
