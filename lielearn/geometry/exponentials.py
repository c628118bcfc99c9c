"""Ways to compute exp(X∧Y) M, or a unitary approximation of it.

Each takes the factors X and Y, (p, k), and M, (p, q), all real or all complex. A skew B with no
thin factors is (B/2)∧I.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import expm

from lielearn.arrays import Array
from lielearn.geometry import series as power_series
from lielearn.geometry.rank_two import rank_two_exponential
from lielearn.geometry.stacks import adjoint, wedge

type Exponential = Callable[[Array, Array, Array], Array]


def cheapest(left: Array, right: Array, point: Array) -> Array:
    """The exact exponential, by the route with the fewest operations for this shape."""
    p, k = left.shape
    route = rank_two if k == 1 else low_rank if 3 * k + point.shape[1] <= p else pade
    return route(left, right, point)


def pade(left: Array, right: Array, point: Array) -> Array:
    """By scaling, squaring and a Padé approximant: O(p³)."""
    return np.asarray(expm(wedge(left, right)) @ point)


def eigen(left: Array, right: Array, point: Array) -> Array:
    """By an eigendecomposition: O(p³)."""
    rates, vectors = np.linalg.eigh(1j * wedge(left, right))
    moved = vectors * np.exp(-1j * rates) @ (adjoint(vectors) @ point)
    return np.asarray(moved if np.result_type(left, right, point).kind == "c" else moved.real)


def series(left: Array, right: Array, point: Array, order: int | None = None) -> Array:
    """By the power series, to `order` or else to rounding: O(p²q) a term."""
    if order is None:
        return power_series.exponential(wedge(left, right), point)
    return power_series.series(wedge(left, right), point, order)


def low_rank(left: Array, right: Array, point: Array) -> Array:
    """M + P φ₁(SᴴP) SᴴM, where X∧Y = PSᴴ and φ₁(z) = (eᶻ − 1)/z: O(pq²)."""
    outer, inner = _factors(left, right)
    size = len(inner)
    # SᴴP may be singular, so φ₁ is read from a corner of a larger exponential.
    block = np.zeros((size + point.shape[1],) * 2, np.result_type(outer, point))
    block[:size, :size], block[:size, size:] = inner @ outer, inner @ point
    return np.asarray(point + outer @ expm(block)[:size, size:])


def qr(left: Array, right: Array, point: Array) -> Array:
    """By a 2k × 2k exponential in an orthonormal basis of the span of X and Y: O(pq²)."""
    basis, factors = np.linalg.qr(np.hstack([left, right]))
    coordinates = adjoint(basis) @ point
    small_left, small_right = np.hsplit(factors, 2)
    return np.asarray(point + basis @ (pade(small_left, small_right, coordinates) - coordinates))


def rank_two(left: Array, right: Array, point: Array) -> Array:
    """The closed form, in O(pq), for k = 1. For more columns, the product of theirs: O(h²) off."""
    for left_column, right_column in zip(left.T, right.T, strict=True):
        point = rank_two_exponential(left_column, right_column, point)
    return point


def cayley(left: Array, right: Array, point: Array) -> Array:
    """(I − Ω/2)⁻¹(I + Ω/2) M: O(h³) off, in O(pq²)."""
    if 2 * left.shape[1] >= len(left):
        half = wedge(left, right) / 2
        return np.linalg.solve(np.eye(len(half)) - half, point + half @ point)
    outer, inner = _factors(left, right)
    core = np.eye(len(inner)) - inner @ outer / 2
    return np.asarray(point + outer @ np.linalg.solve(core, inner @ point))


def splitting(left: Array, right: Array, point: Array) -> Array:
    """The quasi-geodesic: one rank-2 turn for each column of Ω. O(h²) off, in O(p²q)."""
    return rank_two(*_columns(left, right), point)


def symmetric_splitting(left: Array, right: Array, point: Array) -> Array:
    """Half a splitting forwards, then half backwards: O(h³) off."""
    columns, axes = _columns(left / 2, right)
    return rank_two(columns[:, ::-1], axes[:, ::-1], rank_two(columns, axes, point))


def _factors(left: Array, right: Array) -> tuple[Array, Array]:
    """P (p, 2k) and Sᴴ (2k, p) with X∧Y = PSᴴ."""
    return np.concatenate([left, -right], 1), adjoint(np.concatenate([right, left], 1))


def _columns(left: Array, right: Array) -> tuple[Array, Array]:
    """A lower triangle A, and I, with X∧Y = A∧I."""
    generator = wedge(left, right)
    identity = np.eye(len(generator), dtype=generator.dtype)
    return np.tril(generator) - identity * generator / 2, identity


EXPONENTIALS: dict[str, Exponential] = {
    "auto": cheapest,
    "pade": pade,
    "eigen": eigen,
    "series": series,
    "low-rank": low_rank,
    "qr": qr,
    "rank-two": rank_two,
    "cayley": cayley,
    "splitting": splitting,
    "symmetric-splitting": symmetric_splitting,
}
