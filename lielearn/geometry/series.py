"""The exponential as a truncated series: the move that needs nothing but products."""

import math

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable
from lielearn.geometry.stacks import adjoint, product


@jitable
def series(generator: Array, point: Array, order: int) -> Array:
    """Σₖ Bᵏ M / k! up to k = order, for B (p, p) and M (p, q), or stacks of them."""
    result = point.copy()
    for k in range(order, 0, -1):
        result = product(generator, result)
        if k > 1:
            result *= 1 / k
        result += point
    return result


@jitable
def exponential(generator: Array, point: Array, tolerance: float = 1e-16) -> Array:
    """exp(B) M, by as many terms of the series as the relative `tolerance` needs.

    B may hold a stretch as well as a rotation. The cost grows with its norm.
    """
    norm = float(np.abs(generator).sum(axis=1).max())
    pieces = max(1, math.ceil(norm))
    order, next_term = 1, (norm / pieces) ** 2 / 2
    while next_term > tolerance:
        order += 1
        next_term *= norm / pieces / (order + 1)
    piece = generator.copy()
    piece /= pieces
    for _ in range(pieces):
        point = series(piece, point, order)
    return point


@jitable
def polish(point: Array) -> Array:
    """M (3I − MᴴM) / 2: squares the distance from orthonormality, so rounding cannot pile up."""
    result = point - product(point, product(adjoint(point), point))
    result /= 2
    result += point
    return result
