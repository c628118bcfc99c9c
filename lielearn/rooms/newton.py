"""From the likelihood's sums to a move of the demixers: bins are the vector lanes."""

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable, kernel
from lielearn.lanes import as_lanes, conjugate, fill, root, square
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
    """The inverses of a (D, D, F) stack, and each |det|², by elimination."""
    size, _, bins = stack.shape
    width = 2 * size
    real, imag = (
        np.zeros((size, width, bins), np.float32),
        np.zeros((size, width, bins), np.float32),
    )
    for i in range(size):
        real[i, size + i] = 1
        for j in range(size):
            for f in range(bins):
                real[i, j, f], imag[i, j, f] = stack[i, j, f].real, stack[i, j, f].imag
    a, b, volume = np.empty(bins, np.float32), np.empty(bins, np.float32), np.ones(bins)
    for c in range(size):
        # Lanes cannot each choose a pivot row, so they rotate all of the column into this one.
        for i in range(c + 1, size):
            _rotate(real[c], imag[c], real[i], imag[i], c)
        for f in range(bins):
            square = real[c, c, f] ** 2 + imag[c, c, f] ** 2 + TINY
            volume[f] *= square
            a[f], b[f] = real[c, c, f] / square, -imag[c, c, f] / square
        for j in range(c + 1, width):
            p, q = real[c, j], imag[c, j]
            for f in range(bins):
                p[f], q[f] = a[f] * p[f] - b[f] * q[f], a[f] * q[f] + b[f] * p[f]
        for i in range(c):
            u, v = real[i, c], imag[i, c]
            for j in range(c + 1, width):
                p, q, x, y = real[c, j], imag[c, j], real[i, j], imag[i, j]
                for f in range(bins):
                    x[f] -= u[f] * p[f] - v[f] * q[f]
                for f in range(bins):
                    y[f] -= u[f] * q[f] + v[f] * p[f]
    inverses = np.empty_like(stack)
    for i in range(size):
        for j in range(size):
            for f in range(bins):
                inverses[i, j, f] = complex(real[i, size + j, f], imag[i, size + j, f])
    return inverses, volume


@jitable
def _rotate(top_real: Array, top_imag: Array, real: Array, imag: Array, column: int) -> None:
    """A Givens rotation of two rows, each (columns, F), that clears `column` of the second."""
    bins = real.shape[1]
    turn = np.empty((4, bins), np.float32)
    for f in range(bins):
        p, q, x, y = (
            top_real[column, f] + FEATHER,
            top_imag[column, f],
            real[column, f],
            imag[column, f],
        )
        scale = ONE / np.sqrt(p * p + q * q + x * x + y * y)
        turn[0, f], turn[1, f], turn[2, f], turn[3, f] = p * scale, q * scale, x * scale, y * scale
    for j in range(column, len(real)):
        for f in range(bins):
            a, b, c, d = turn[0, f], turn[1, f], turn[2, f], turn[3, f]
            p, q, x, y = top_real[j, f], top_imag[j, f], real[j, f], imag[j, f]
            top_real[j, f], top_imag[j, f] = (
                a * p + b * q + c * x + d * y,
                a * q - b * p + c * y - d * x,
            )
            real[j, f], imag[j, f] = a * x - b * y - c * p + d * q, a * y + b * x - c * q - d * p
