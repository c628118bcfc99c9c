"""Vectors at a point M (p, q) of the Stiefel manifold MᴴM = m²I, real or complex.

Tangents V are (p, q) with sym(MᴴV) = 0. `scale` is m. Nothing here forms a p × p matrix but `lift`.
"""

from typing import Literal

import numpy as np

from lielearn.arrays import Array
from lielearn.geometry.stacks import adjoint, hermitian, wedge

type Metric = Literal["euclidean", "canonical"]


def inner(left: Array, right: Array) -> float:
    """The Euclidean metric, Re tr(XᴴY)."""
    return float(np.vdot(left, right).real)


def canonical_inner(point: Array, left: Array, right: Array, scale: float = 1.0) -> float:
    """The metric whose geodesics are exp(t lift V) M: turns within the span count half."""
    within = inner(adjoint(point) @ left, adjoint(point) @ right)
    return inner(left, right) - within / (2 * scale**2)


def to_tangent(point: Array, vector: Array, scale: float = 1.0) -> Array:
    """The nearest tangent to a (p, q) matrix."""
    return vector - point @ (hermitian(adjoint(point) @ vector) / scale**2)


def riemannian_gradient(
    point: Array, gradient: Array, metric: Metric = "euclidean", scale: float = 1.0
) -> Array:
    """The gradient on the manifold, from the ordinary one, G."""
    if metric == "euclidean":
        return to_tangent(point, gradient, scale)
    if metric == "canonical":
        return np.asarray(gradient - point @ (adjoint(gradient) @ point / scale**2))
    raise ValueError(f"metric {metric!r} is not one of euclidean, canonical")


def lift_factor(point: Array, tangent: Array, scale: float = 1.0) -> Array:
    """X (p, q) such that lift(V) = X∧M."""
    return np.asarray((tangent - point @ (adjoint(point) @ tangent / (2 * scale**2))) / scale**2)


def lift(point: Array, tangent: Array, scale: float = 1.0) -> Array:
    """The smallest skew B (p, p) with BM = V."""
    return wedge(lift_factor(point, tangent, scale), point)


def apply_wedge(left: Array, right: Array, matrix: Array) -> Array:
    """(X∧Y) M, in O(pq²)."""
    return np.asarray(left @ (adjoint(right) @ matrix) - right @ (adjoint(left) @ matrix))


def scale_of(point: Array) -> float:
    """m, the length of each column."""
    return float(np.linalg.norm(point) / np.sqrt(point.shape[1]))


def rotation_and_stretch(point: Array, velocity: Array) -> tuple[Array, float]:
    """Skew Ω (p, p) and a = ṁ/m with Ṁ = (Ω + aI) M, for a path that keeps MᴴM = m(t)²I."""
    stretch = inner(point, velocity) / inner(point, point)
    return lift(point, velocity - stretch * point, scale_of(point)), stretch


def orthonormality_error(point: Array, scale: float = 1.0) -> float:
    """The largest entry of MᴴM/m² − I."""
    unit = point / scale
    return float(np.abs(adjoint(unit) @ unit - np.eye(point.shape[1])).max())


def orthonormalize(matrix: Array) -> Array:
    """The nearest point to a (p, q) matrix: its polar factor."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return np.asarray(left @ right)


def gaussian(rng: np.random.Generator, shape: tuple[int, ...], is_complex: bool = False) -> Array:
    """Independent N(0, 1) entries; if complex, in the real and in the imaginary part."""
    values = rng.standard_normal(shape)
    return values + 1j * rng.standard_normal(shape) if is_complex else values
