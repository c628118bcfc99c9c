import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from lielearn.geometry.rank_two import rank_two_exponential
from lielearn.linking import KernelCompiler

SEPARATE = """
import hashlib
from lielearn import Separator
from lielearn_service.recording import load_recording
output = Separator(4, 2, 16000).process(load_recording().mixture[:64000])
print(hashlib.sha256(output).hexdigest())
"""


def test_the_first_run_and_a_cached_one_give_the_same_samples(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, cached = (
        subprocess.check_output([sys.executable, "-c", SEPARATE], env=environment) for _ in range(2)
    )
    assert list(tmp_path.rglob("*.nbc"))
    assert first == cached


def test_cached_kernels_load_without_the_compilers_libraries():
    code = f"{SEPARATE}import sys; print('scipy.linalg' in sys.modules)"
    *_, cached = (subprocess.check_output([sys.executable, "-c", code]) for _ in range(2))
    assert cached.split()[-1] == b"False"


def test_a_kernel_hides_its_helpers_from_a_programs_own_numba_code():
    def twice(left, right, point):
        return rank_two_exponential(right, left, rank_two_exponential(left, right, point))

    left, right, *point = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
    for compiler in (numba.njit(pipeline_class=KernelCompiler), numba.njit):
        assert compiler(twice)(left, right, np.array(point)) == pytest.approx(
            np.array(point), abs=1e-4
        )
