"""Algebra for kernels on matrices so small that a call to LAPACK costs more than the work."""

import math

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable
from lielearn.geometry.stacks import adjoint, product

TINY = 1e-300
_LARGEST_FOR_JACOBI = 8


@jitable
def square(number: complex) -> float:
    """|z|², without the root."""
    return number.real * number.real + number.imag * number.imag


@jitable
def inner(left: Array, right: Array) -> float:
    """⟨X, Y⟩ = Re tr(XᴴY), for C-contiguous arrays of one shape."""
    first, second, total = left.flat, right.flat, 0.0
    for i in range(left.size):
        total += (first[i].conjugate() * second[i]).real
    return total


@jitable
def blend(target: Array, keep: float, source: Array, add: float) -> None:
    """target ← keep · target + add · source, in place, for C-contiguous arrays of one shape."""
    first, second = target.flat, source.flat
    for i in range(target.size):
        first[i] = keep * first[i] + add * second[i]


@jitable
def project(rows: Array, vector: Array, coordinates: Array) -> None:
    """coordinates ← conj(rows) @ vector. Unlike a matrix product, it rounds alike in any batch."""
    for i in range(len(rows)):
        total = rows.dtype.type(0)
        for j in range(len(vector)):
            total += rows[i, j].conjugate() * vector[j]
        coordinates[i] = total


@jitable
def combine(rows: Array, coordinates: Array, vector: Array) -> None:
    """vector ← coordinates @ rows."""
    for j in range(len(vector)):
        vector[j] = 0
    for i in range(len(rows)):
        weight = coordinates[i]
        if weight != 0:
            for j in range(len(vector)):
                vector[j] += weight * rows[i, j]


@jitable
def eigen(matrix: Array) -> tuple[Array, Array]:
    """Eigenvalues, ascending, and eigenvectors, as C-contiguous rows vᴴ, of a Hermitian matrix."""
    size = len(matrix)
    if size > _LARGEST_FOR_JACOBI:
        values, vectors = np.linalg.eigh(matrix)
        return values, np.ascontiguousarray(adjoint(vectors))
    work, rows, values = matrix.copy(), np.zeros((size, size), matrix.dtype), np.empty(size)
    for i in range(size):
        rows[i, i], values[i] = 1, work[i, i].real
    for _ in range(30):
        settled = True
        for p in range(size):
            for q in range(p):
                coupling = square(work[p, q])
                if coupling <= 1e-32 * abs(values[p] * values[q]) + TINY:
                    continue
                settled = False
                half = (values[p] - values[q]) / 2
                ratio = 1 / (half + math.copysign(math.sqrt(half * half + coupling), half))
                cosine = 1 / math.sqrt(1 + ratio * ratio * coupling)
                sine = cosine * ratio * work[p, q]
                values[p] += ratio * coupling
                values[q] -= ratio * coupling
                for k in range(size):
                    a, b = rows[p, k], rows[q, k]
                    rows[p, k] = cosine * a + sine * b
                    rows[q, k] = cosine * b - sine.conjugate() * a
                    if k != p and k != q:
                        a, b = work[p, k], work[q, k]
                        work[p, k] = cosine * a + sine * b
                        work[q, k] = cosine * b - sine.conjugate() * a
                        work[k, p], work[k, q] = work[p, k].conjugate(), work[q, k].conjugate()
                work[p, q] = work[q, p] = 0
        if settled:
            break
    for p in range(size):
        for q in range(p):
            if values[q] > values[p]:
                values[p], values[q] = values[q], values[p]
                for k in range(size):
                    rows[p, k], rows[q, k] = rows[q, k], rows[p, k]
    return values, rows


@jitable
def compose(values: Array, rows: Array) -> Array:
    """The Hermitian matrix with these eigenvalues, and eigenvectors as `eigen` gives them."""
    scaled = rows.copy()
    for i in range(len(rows)):
        for j in range(len(rows)):
            scaled[i, j] *= values[i]
    return product(adjoint(rows), scaled)


@jitable
def solve_positive(matrix: Array, rows: Array) -> None:
    """rows ← rows @ matrix⁻¹, for a positive definite matrix, which is overwritten."""
    size = len(matrix)
    for i in range(size):
        for j in range(i + 1):
            total = matrix[i, j]
            for k in range(j):
                total -= matrix[i, k] * matrix[j, k].conjugate()
            if j < i:
                matrix[i, j] = total * matrix[j, j].real
            else:  # the diagonal holds reciprocals
                matrix[i, i] = 1 / math.sqrt(max(total.real, 1e-16 * matrix[i, i].real, TINY))
    for n in range(len(rows)):
        for i in range(size):
            total = rows[n, i]
            for k in range(i):
                total -= rows[n, k] * matrix[i, k].conjugate()
            rows[n, i] = total * matrix[i, i].real
        for i in range(size - 1, -1, -1):
            rows[n, i] = solved = rows[n, i] * matrix[i, i].real
            for k in range(i):
                rows[n, k] -= solved * matrix[i, k]
