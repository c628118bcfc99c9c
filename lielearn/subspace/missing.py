"""Samples with missing entries."""

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable
from lielearn.geometry.stacks import adjoint, product
from lielearn.tracking.algebra import combine, project, solve_positive


@jitable
def impute(basis: Array, sample: Array, centred: Array, minor: bool) -> None:
    """Fill in a centred sample where `sample` is NaN, so as to fit the subspace best.

    That is as near as can be to a principal subspace, and as far as can be from a minor one.
    """
    rank = len(basis)
    gaps, count = np.empty(len(sample), np.int64), 0
    for j in range(len(sample)):
        gaps[count] = j
        count += sample[j] != sample[j]
    hidden = np.empty((rank, count), basis.dtype)
    for i in range(rank):
        for k in range(count):
            hidden[i, k] = basis[i, gaps[k]]
    gram, sign = product(hidden, adjoint(hidden)), -1.0 if minor else 1.0
    for i in range(rank):
        for j in range(rank):
            gram[i, j] *= -sign
        gram[i, i] += 1e-3 if minor else 1 + 1e-3 * (1 - count / len(sample))
    coordinates = np.empty((1, rank), basis.dtype)
    project(basis, centred, coordinates[0])
    solve_positive(gram, coordinates)
    filled = np.empty(count, basis.dtype)
    combine(hidden, coordinates[0], filled)
    for k in range(count):
        centred[gaps[k]] = sign * filled[k]


@jitable
def count_seen(centred: Array, gaps: Array, minor: bool) -> tuple[int, float]:
    """How many samples of a block have any entries, and how many samples' worth those make.

    A filled-in sample says nothing true of a minor subspace, so there it is dropped.
    """
    channels, present, entries = centred.shape[1], 0, 0
    for t in range(len(gaps)):
        if minor and gaps[t]:
            gaps[t] = channels
            centred[t] = 0
        present += gaps[t] < channels
        entries += channels - gaps[t]
    return present, present - (present * channels - entries) / channels
