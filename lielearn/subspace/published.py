"""The basis that users see, as ordered eigenvectors, and how well it fits."""

import math
from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable
from lielearn.geometry.stacks import adjoint, product
from lielearn.tracking.algebra import TINY, blend, eigen
from lielearn.tracking.bodies import Body, Temper, drive, retune

FIT = np.dtype(
    [
        ("total", float),  # running energy of a sample
        ("outside", float),  # the part of it outside the subspace
    ]
)


class Published(NamedTuple):
    basis: Array  # (rank, channels), orthonormal eigenvectors
    spread: Body  # its point is the diagonal (rank, rank) covariance along them
    fit: Array  # (1,) of FIT


@jitable
def publish(
    published: Published, temper: Temper, basis: Array, scatter: Array, echo: float, minor: bool
) -> Array:
    """Turn to the eigenvectors within a new basis, along which a block had this mean scatter.

    The covariance has a memory of its own, since it can change while the subspace rests. Each
    row keeps the sign or phase of the one before it. Returns the turn within the subspace.
    """
    spread, rank = published.spread, len(basis)
    overlap = product(basis, adjoint(published.basis))
    before = spread.point
    # The block's step is judged along the old eigenvectors, where the covariance is diagonal.
    step = product(product(adjoint(overlap), scatter), overlap)
    floor = TINY
    for i in range(rank):
        floor += 1e-9 * (before[i, i].real + step[i, i].real)
    sizes = np.empty(rank)
    for i in range(rank):
        sizes[i] = 1 / math.sqrt(max(before[i, i].real, step[i, i].real / 16) + floor)
        step[i, i] -= before[i, i]
    for i in range(rank):
        for j in range(rank):
            step[i, j] *= sizes[i] * sizes[j]
    retune(spread, temper, step, step, echo)
    drive(spread, temper, step)

    covariance = product(product(overlap, before), adjoint(overlap))
    share = 1 / min(spread.dials[0]["memory"], spread.dials[0]["age"])
    sign = 1.0 if minor else -1.0  # the order of the eigenvalues
    blend(covariance, sign * (1 - share), scatter, sign * share)
    values, axes = eigen(covariance)
    alignment = product(axes, overlap)
    for i in range(rank):
        before[i, i] = max(sign * values[i], 0.0)
        if abs(alignment[i, i]) > 1e-100:
            phase = alignment[i, i].conjugate() / abs(alignment[i, i])
            for j in range(rank):
                axes[i, j] *= phase
    blend(published.basis, 0.0, product(axes, basis), 1.0)
    return axes


@jitable
def account(fit: Array, total: float, outside: float, age: float) -> None:
    """Keep the running energies of a sample."""
    rate = 1 / min(max(age, 1.0), 16.0)
    fit[0]["total"] += rate * (total - fit[0]["total"])
    fit[0]["outside"] += rate * (outside - fit[0]["outside"])
