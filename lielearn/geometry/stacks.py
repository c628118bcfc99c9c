"""Algebra on one matrix, (p, q), or on a stack of them, (p, q, n), real or complex.

The stack axis is last, so that it fills the processor's vector lanes however small the matrices.
"""

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable, kernel
from lielearn.lanes import WIDTH, widest


@jitable
def adjoint(matrix: Array) -> Array:
    """The conjugate transpose."""
    if matrix.ndim == 2:
        return matrix.conj().T
    return matrix.conj().transpose(1, 0, 2)


@jitable
def skew(matrix: Array) -> Array:
    """The skew-Hermitian part: of a generator, its rotation."""
    return np.asarray((matrix - adjoint(matrix)) * 0.5)


@jitable
def hermitian(matrix: Array) -> Array:
    """The Hermitian part: of a generator, its stretch."""
    return np.asarray((matrix + adjoint(matrix)) * 0.5)


@jitable
def product(left: Array, right: Array) -> Array:
    """The matrix product of two matrices, or of two stacks, of one element type."""
    if left.ndim == 2:
        return left @ right
    return _stack_product(np.ascontiguousarray(left), np.ascontiguousarray(right))


@jitable
def wedge(left: Array, right: Array) -> Array:
    """X ∧ Y = XYᴴ − YXᴴ, skew-Hermitian and (p, p)."""
    outer = product(left, adjoint(right))
    return outer - adjoint(outer)


@kernel
def _stack_product(left: Array, right: Array) -> Array:
    result = np.zeros((len(left), right.shape[1], left.shape[2]), left.dtype)
    if left.shape[2] % WIDTH:
        _multiply(left, right, result)
    else:
        _multiply(widest(left), widest(right), widest(result))
    return result


@jitable
def _multiply(left: Array, right: Array, result: Array) -> None:
    rows, inner, count = left.shape
    for n in range(count if inner else 0):
        for i in range(rows):
            for j in range(right.shape[1]):
                total = left[i, 0, n] * right[0, j, n]
                for k in range(1, inner):
                    total += left[i, k, n] * right[k, j, n]
                result[i, j, n] = total
