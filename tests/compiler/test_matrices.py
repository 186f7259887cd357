"""The compiled product is NumPy's, at every size and whichever instructions the CPU has."""

import itertools

import numpy as np
import pytest

from matrio_env.compiler.matrices import affine, empty_matrix, padded_width


def drawn(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def test_a_product_of_any_size_is_numpys_and_stays_in_its_matrix():
    sizes = itertools.product((0, 1, 5, 6, 7, 8, 9, 25), (1, 67), (16, 32, 48, 64, 80, 112, 144))
    for (rows, depth, columns), low in itertools.product(sizes, (0.0, -np.inf)):
        right, terms, owners = drawn(depth, columns), drawn(3, columns + 16), np.arange(rows) % 3
        for left in (drawn(rows, depth), drawn(depth, rows).T):
            room = np.full((rows + 2, columns), 7, np.float32)
            affine(room[1:-1], left, right, terms, owners, low)
            wanted = np.maximum(terms[owners, :columns] + left @ right, low)
            np.testing.assert_allclose(room[1:-1], wanted, atol=1e-4)
            assert (room[[0, -1]] == 7).all()


def test_a_product_adds_to_its_own_output_once_and_keeps_a_nan():
    out, left, right = drawn(7, 16), drawn(7, 3), drawn(3, 16)
    left[2, 1] = np.nan
    wanted = np.maximum(out + left @ right, 0)
    affine(out, left, right, out, np.arange(7), 0.0)
    np.testing.assert_allclose(out, wanted, atol=1e-5)
    assert np.isnan(out[2]).all()


@pytest.mark.parametrize(
    ("out", "left", "right", "terms", "owners"),
    [
        ((2, 16), (3, 4), (4, 16), (1, 16), [0, 0]),
        ((2, 16), (2, 4), (5, 16), (1, 16), [0, 0]),
        ((2, 17), (2, 4), (4, 17), (1, 17), [0, 0]),
        ((2, 32), (2, 4), (4, 16), (1, 32), [0, 0]),
        ((2, 32), (2, 4), (4, 32), (1, 16), [0, 0]),
        ((2, 16), (2, 4), (4, 16), (1, 16), [0, 1]),
        ((2, 16), (2, 4), (4, 16), (1, 16), [0, -1]),
        ((2, 16), (2, 4), (4, 16), (1, 16), [0]),
    ],
)
def test_matrices_that_do_not_fit_are_refused(out, left, right, terms, owners):
    with pytest.raises(ValueError, match="changed in place"):
        affine(*(drawn(*shape) for shape in (out, left, right, terms)), np.array(owners), 0.0)


def test_matrices_are_aligned_and_padded():
    assert all(empty_matrix(rows, 16).ctypes.data % 64 == 0 for rows in range(1, 30))
    assert [padded_width(width) for width in (1, 16, 17, 512)] == [16, 16, 32, 528]
