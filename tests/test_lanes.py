import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from lielearn.lanes import (
    GRAIN,
    WIDTH,
    aligned,
    as_lanes,
    conjugate,
    fill,
    pair_sums,
    root,
    rough_fourth_root,
    rough_log,
    square,
    total,
    totals,
)


@numba.njit
def apply_each(values, results):
    x, y, sums = as_lanes(values), as_lanes(results), fill(0)
    for t in range(len(x)):
        y[0, t] = (2 * x[t] - 1) / (x[t] + 3)
        y[1, t] = min(max(root(x[t]), 0.5), 2)
        y[2, t] = rough_log(x[t])
        y[3, t] = rough_fourth_root(x[t])
        y[4, t] = x[t] > 1
        sums += x[t]
    return total(sums)


@pytest.mark.parametrize("start", [0, 1], ids=["aligned", "not aligned"])
def test_lanes_do_what_numbers_do(start):
    values, results = aligned(1, 3 * GRAIN + start)[0, start:], aligned(5, 3 * GRAIN)
    values[:] = np.exp(np.random.default_rng(100).uniform(-20, 20, len(values)))
    assert apply_each(values, results) == pytest.approx(values.sum(), rel=1e-5)
    np.testing.assert_allclose(results[0], (2 * values - 1) / (values + 3), rtol=1e-5)
    np.testing.assert_allclose(results[1], np.sqrt(values).clip(0.5, 2), rtol=1e-5)
    np.testing.assert_allclose(results[2], np.log(values), atol=0.04)
    np.testing.assert_allclose(results[3], values**0.25, rtol=0.05)
    np.testing.assert_array_equal(results[4], values > 1)


@numba.njit
def apply_complex(values, results):
    x, y = as_lanes(values), as_lanes(results)
    for t in range(x.shape[1]):
        a, b = x[0, t], x[1, t]
        y[0, t] = a * conjugate(b) - (1 + 2j) * a
        y[1, t] = square(a) - b / 2
        y[2, t] = complex(a.imag, b.real)


def test_complex_lanes_do_what_complex_numbers_do():
    a, b = values = np.random.default_rng(100).normal(size=(2, 4 * GRAIN)).astype("f4").view("c8")
    results = aligned(3, 2 * GRAIN, dtype=np.complex64)
    apply_complex(values, results)
    expected = [a * b.conj() - (1 + 2j) * a, abs(a) ** 2 - b / 2, a.imag + 1j * b.real]
    np.testing.assert_allclose(results, expected, atol=1e-5)


@numba.njit
def add_up(values, pairs):
    x = as_lanes(values)
    as_lanes(pairs)[0] = pair_sums(x[0], x[1])
    return totals((x[0], x[1], x[2], x[3], x[4], x[5]))


def test_sums_across_lanes():
    values, pairs = np.random.default_rng(100).normal(size=(6, WIDTH)).astype("f4"), aligned(WIDTH)
    np.testing.assert_allclose(add_up(values.ravel(), pairs), values.sum(1), atol=1e-5)
    np.testing.assert_allclose(pairs, values[:2].reshape(-1, 2).sum(1), atol=1e-6)


def test_only_contiguous_single_precision_can_be_viewed():
    for values in (np.ones(GRAIN), np.ones(2 * GRAIN, np.float32)[::2]):
        with pytest.raises(numba.TypingError):
            apply_each(values, aligned(5, GRAIN))


NARROW = """
from lielearn import lanes
from tests.rooms.signals import first_pass, score
assert lanes.WIDTH == 16 and score(first_pass(8)) > 10
"""


def test_a_processor_without_wide_vectors_separates_too(tmp_path):
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    environment = os.environ | generic | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", NARROW], env=environment, check=True)
