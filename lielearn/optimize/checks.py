"""Checks of the matrices that users pass in."""

from typing import Any

import numpy as np

from lielearn.arrays import Array
from lielearn.geometry.stacks import adjoint
from lielearn.geometry.stiefel import gaussian

type Operator = Any  # an array, a sparse matrix or a LinearOperator: it has `shape` and `@`


def finite(matrix: Array, name: str) -> Array:
    """A matrix in double precision, or a ValueError that names it."""
    matrix = np.asarray(matrix)
    if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "biufc":
        raise ValueError(
            f"{name} must be a 2-D array of numbers, not {matrix.dtype} of shape {matrix.shape}"
        )
    if not np.isfinite(matrix).all():
        raise ValueError(f"{name} holds NaN or infinity")
    return matrix.astype(complex if np.iscomplexobj(matrix) else float, copy=False)


def hermitian_operator(matrix: Operator) -> Operator:
    """The matrix, once a random probe has shown it to be square, finite and Hermitian."""
    matrix = matrix if hasattr(matrix, "shape") else np.asarray(matrix)
    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"the matrix must be square, not of shape {matrix.shape}")
    probe = gaussian(np.random.default_rng(0), (matrix.shape[0], 3))
    form = probe.T @ finite(matrix @ probe, "the matrix")
    if np.abs(form - adjoint(form)).max() > 1e-4 * np.abs(form).max():
        raise ValueError("the matrix must be symmetric, or Hermitian if complex")
    return matrix
