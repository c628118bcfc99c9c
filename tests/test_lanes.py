import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from lielearn.lanes import GRAIN, aligned, as_lanes, fill, root, rough_log, total


@numba.njit
def apply_each(values, results):
    x, y, sums = as_lanes(values), as_lanes(results), fill(0)
    for t in range(len(x)):
        y[0, t] = (2 * x[t] - 1) / (x[t] + 3)
        y[1, t] = min(max(root(x[t]), 0.5), 2)
        y[2, t] = rough_log(x[t])
        sums += x[t]
    return total(sums)


@pytest.mark.parametrize("start", [0, 1], ids=["aligned", "not aligned"])
def test_lanes_do_what_numbers_do(start):
    values, results = aligned(1, 3 * GRAIN + start)[0, start:], aligned(3, 3 * GRAIN)
    values[:] = np.exp(np.random.default_rng(100).uniform(-20, 20, len(values)))
    assert apply_each(values, results) == pytest.approx(values.sum(), rel=1e-5)
    np.testing.assert_allclose(results[0], (2 * values - 1) / (values + 3), rtol=1e-5)
    np.testing.assert_allclose(results[1], np.sqrt(values).clip(0.5, 2), rtol=1e-5)
    np.testing.assert_allclose(results[2], np.log(values), atol=0.04)


def test_only_contiguous_single_precision_can_be_viewed():
    for values in (np.ones(GRAIN), np.ones(2 * GRAIN, np.float32)[::2]):
        with pytest.raises(numba.TypingError):
            apply_each(values, aligned(3, GRAIN))


NARROW = """
from lielearn import lanes
from tests.rooms.signals import first_pass, score
assert lanes.WIDTH == 16 and score(first_pass(8)) > 10
"""


def test_a_processor_without_wide_vectors_separates_too(tmp_path):
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    environment = os.environ | generic | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", NARROW], env=environment, check=True)
