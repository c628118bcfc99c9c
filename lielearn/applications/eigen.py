"""Extreme eigenpairs of Hermitian matrices, operators and pencils."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, splu

from lielearn.arrays import Array
from lielearn.geometry.manifolds import Stiefel
from lielearn.geometry.stacks import adjoint
from lielearn.optimize import Rayleigh, minimize
from lielearn.optimize.checks import Operator, hermitian_operator


class Eigenpairs(NamedTuple):
    """Values (count,), the most extreme first, and their vectors (p, count)."""

    values: Array
    vectors: Array


def eigenpairs(
    matrix: Operator,
    count: int,
    *,
    smallest: bool = False,
    mass: Operator | None = None,
    **options: Any,
) -> Eigenpairs:
    """The largest (or `smallest`) solutions of Hv = λv, or of Hv = λBv for a positive `mass` B.

    H may be dense, sparse or a `LinearOperator`, and B dense or sparse. The vectors are
    orthonormal, or B-orthonormal. `options` go to `minimize`.
    """
    matrix = hermitian_operator(matrix)
    p = matrix.shape[0]
    if not 1 <= count <= p:
        raise ValueError(f"count must be from 1 to {p}")
    if mass is not None:
        operator, to_vectors = _standard_form(matrix, hermitian_operator(mass))
        values, vectors = eigenpairs(operator, count, smallest=smallest, **options)
        return Eigenpairs(values, to_vectors(vectors))
    objective = Rayleigh(matrix, np.arange(count, 0, -1), minor=smallest)
    start = Stiefel(p, count).random_point(0)
    basis = minimize(
        objective, start, **{"tol": 1e-11, "maxiter": 50 * p + 20_000} | options
    ).solution()
    values, turn = np.linalg.eigh(adjoint(basis) @ np.asarray(matrix @ basis))
    order = slice(None, None, 1 if smallest else -1)
    return Eigenpairs(values[order], basis @ turn[:, order])


def principal_subspace(samples: Array, rank: int) -> Array:
    """The leading eigenvectors (p, rank) of E[xxᴴ], for rows x of `samples` (n, p)."""
    n, p = samples.shape
    if not 1 <= rank <= min(n, p):
        raise ValueError(f"rank must be from 1 to {min(n, p)}")
    samples = samples / (np.abs(samples).max() or 1)
    if p <= n:
        return eigenpairs(samples.T @ samples.conj(), rank).vectors
    # Few long samples, such as the frames of a film: the n × n problem has the same answer.
    return np.linalg.qr(samples.T @ principal_subspace(adjoint(samples), rank)).Q


def _standard_form(matrix: Operator, mass: Operator) -> tuple[Operator, Callable[[Array], Array]]:
    """F⁻¹HF⁻ᴴ, where B = FFᴴ, and the map F⁻ᴴ from its eigenvectors to the pencil's."""
    if mass.shape != matrix.shape or isinstance(mass, LinearOperator):
        raise ValueError(f"mass must be a dense or sparse matrix of shape {matrix.shape}")
    dtype = np.result_type(matrix.dtype, mass.dtype, float)
    # With no pivoting, the sparse LU factors of a Hermitian matrix are L and DLᴴ.
    try:
        lu = splu(
            sparse.csc_array(mass, dtype=dtype), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}
        )
    except RuntimeError as error:
        raise ValueError("mass must be positive definite, but is singular") from error
    pivots = lu.U.diagonal().real
    if (pivots <= 0).any() or (lu.perm_r != lu.perm_c).any():
        raise ValueError("mass must be positive definite")
    factor = (lu.L @ sparse.diags_array(np.sqrt(pivots))).tocsr()[lu.perm_r]
    factor_adjoint = factor.conj().T

    def to_vectors(block: Array) -> Array:
        return np.asarray(lu.solve(factor @ block))

    def apply(block: Array) -> Array:
        return np.asarray(factor_adjoint @ lu.solve(np.asarray(matrix @ to_vectors(block))))

    return LinearOperator(matrix.shape, matvec=apply, matmat=apply, dtype=dtype), to_vectors
