"""A subspace, held as orthonormal rows (rank, channels)."""

import math

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable
from lielearn.geometry.stacks import adjoint, product
from lielearn.tracking.algebra import blend, compose, eigen


def gram_error(rows: Array) -> float:
    """‖WWᴴ − I‖."""
    return float(np.linalg.norm(rows @ rows.conj().T - np.eye(len(rows))))


@jitable
def turn(basis: Array, move: Array, velocity: Array) -> None:
    """Follow the geodesic towards basis + move, and carry a velocity along, all in place.

    The angles are the arctangents of the move's singular values, so no move overshoots. The new
    rows are orthonormalised as they stand, so rounding cannot pile up. `velocity` may be empty.
    """
    target = basis.copy()
    blend(target, 1.0, move, 1.0)
    cosines, axes = eigen(product(target, adjoint(target)))
    steep = cosines[-1] > 10
    for i in range(len(cosines)):
        cosines[i] = 1 / math.sqrt(max(cosines[i], 0.5))
    target = product(compose(cosines, axes), target)
    if steep:  # the Gram matrix was ill-conditioned, and its rounding shows
        blend(target, 1.5, product(product(target, adjoint(target)), target), -0.5)
    if len(velocity):
        for i in range(len(cosines)):
            cosines[i] /= 1 + cosines[i]
        along = product(product(velocity, adjoint(move)), compose(cosines, axes))
        blend(basis, 1.0, target, 1.0)
        blend(velocity, 1.0, product(along, basis), -1.0)
    blend(basis, 0.0, target, 1.0)
