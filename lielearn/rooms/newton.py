"""From the likelihood's sums to a move of the demixers: bins are the vector lanes."""

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable, kernel
from lielearn.lanes import WIDTH, as_lanes, conjugate, fill, root, square, vectors
from lielearn.rooms.likelihood import ONE, TINY, Sums
from lielearn.rules.momentum import kick

LONGEST_STEP = 0.5
FEATHER = np.float32(1e-18)  # so that two zeros still define a rotation
STIFFNESS = np.float32(1.3)  # components that rise and fall together have a singular Hessian


@kernel
def steer(sums: Sums, noise: Array, velocity: Array, retention: float) -> Array:
    """The B, (D, D, F), of the step Q ← exp(B) Q: the rotation's new `velocity`, plus a stretch.

    Each pair of components has a 2×2 Hessian. `noise` is what `noise_covariance` gave.
    """
    gradient, curvature = as_lanes(sums.gradient), as_lanes(sums.curvature)
    precision, leak, spin = as_lanes(sums.precision), as_lanes(noise), as_lanes(velocity)
    result = np.empty_like(velocity)
    generator, (size, _, lanes) = as_lanes(result), spin.shape
    for m in range(size):
        for v in range(lanes):
            generator[m, m, v] = fill(0j)
        for n in range(m):
            for v in range(lanes):
                coupling = curvature[m, m, v] * curvature[n, n, v]
                both = curvature[m, n, v] * curvature[n, m, v]
                stiff = max(both, STIFFNESS * coupling)
                scale = 0.5 / (stiff - coupling)
                other, own = root(coupling) * scale, root(stiff / both) * scale
                g = gradient[m, n, v] + precision[m, v] * leak[m, n, v]
                h = conjugate(gradient[n, m, v]) + precision[n, v] * leak[m, n, v]
                forth = other * h - own * curvature[n, m, v] * g
                back = other * g - own * curvature[m, n, v] * h
                spin[m, n, v] = turn = kick(spin[m, n, v], forth - back, retention, 1.0)
                generator[m, n, v] = forth + back + turn
                generator[n, m, v] = conjugate(forth + back - turn)
    _brake(generator, spin)
    return result


@jitable
def _brake(generator: Array, spin: Array) -> None:
    """Slow both, so that no row of the `generator` is longer than a step may be."""
    size, _, lanes = generator.shape
    for v in range(lanes):
        longest = fill(LONGEST_STEP**2)
        for m in range(size):
            row = fill(0)
            for n in range(size):
                row += square(generator[m, n, v])
            longest = max(longest, row)
        scale = LONGEST_STEP / root(longest)
        for m in range(size):
            for n in range(size):
                generator[m, n, v] *= scale
            for n in range(m):
                spin[m, n, v] = turn = spin[m, n, v] * scale
                spin[n, m, v] = -1 * conjugate(turn)


@kernel
def noise_covariance(demixer: Array, noise: Array, loading: Array) -> Array:
    """What a `noise` (M, F) at each microphone gives the components: (D, D, F), filled below the
    diagonal. The diagonal is written to `loading` (D, F)."""
    result = np.empty_like(demixer)
    rows, power, covariance = as_lanes(demixer), as_lanes(noise), as_lanes(result)
    size, _, lanes = rows.shape
    for v in range(lanes):
        for m in range(size):
            for n in range(m + 1):
                value = fill(0j)
                for first in range(0, size, len(power)):
                    for i in range(len(power)):
                        turn = rows[m, first + i, v] * conjugate(rows[n, first + i, v])
                        value += turn * power[i, v]
                covariance[m, n, v] = value
            as_lanes(loading)[m, v] = covariance[m, m, v].real
    return result


@kernel
def invert(stack: Array) -> tuple[Array, Array]:
    """The inverses of a (D, D, F) stack, by elimination, and (D, F) factors of each |det|²."""
    inverses, pivots = np.empty_like(stack), np.empty(stack.shape[1:], np.float32)
    matrix, inverse, pivot = as_lanes(stack), as_lanes(inverses), as_lanes(pivots)
    size, _, lanes = matrix.shape
    real, imag = vectors(size, 2 * size * WIDTH), vectors(size, 2 * size * WIDTH)
    for v in range(lanes):
        for i in range(size):
            for j in range(size):
                real[i, j], imag[i, j] = matrix[i, j, v].real, matrix[i, j, v].imag
                real[i, size + j], imag[i, size + j] = fill(int(i == j)), fill(0)
        for c in range(size):
            # Lanes cannot each choose a pivot row, so they rotate all of the column into this one.
            for i in range(c + 1, size):
                _rotate(real, imag, c, i)
            corner = complex(real[c, c], imag[c, c])
            pivot[c, v] = square(corner) + TINY
            reciprocal = conjugate(corner) / pivot[c, v]
            for j in range(c + 1, 2 * size):
                z = complex(real[c, j], imag[c, j]) * reciprocal
                real[c, j], imag[c, j] = z.real, z.imag
                for i in range(c):
                    excess = z * complex(real[i, c], imag[i, c])
                    real[i, j], imag[i, j] = real[i, j] - excess.real, imag[i, j] - excess.imag
        for i in range(size):
            for j in range(size):
                inverse[i, j, v] = complex(real[i, size + j], imag[i, size + j])
    return inverses, pivots


@jitable
def _rotate(real: Array, imag: Array, top: int, row: int) -> None:
    """A Givens rotation of two rows of a matrix of vectors, that clears column `top` of `row`."""
    cosine = complex(real[top, top] + FEATHER, imag[top, top])
    sine = complex(real[row, top], imag[row, top])
    scale = ONE / root(square(cosine) + square(sine))
    cosine, sine = cosine * scale, sine * scale
    for j in range(top, real.shape[1]):
        upper, lower = complex(real[top, j], imag[top, j]), complex(real[row, j], imag[row, j])
        kept, rest = (
            conjugate(cosine) * upper + conjugate(sine) * lower,
            cosine * lower - sine * upper,
        )
        real[top, j], imag[top, j], real[row, j], imag[row, j] = (
            kept.real,
            kept.imag,
            rest.real,
            rest.imag,
        )
