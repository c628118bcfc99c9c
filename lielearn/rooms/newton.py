"""From the likelihood's sums to a move of the demixers: bins are the vector lanes."""

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable, kernel
from lielearn.rooms.likelihood import ONE, TINY, Sums

FEATHER = np.float32(1e-18)  # so that two zeros still define a rotation
STIFFNESS = np.float32(1.3)  # components that rise and fall together have a singular Hessian


@kernel
def newton_direction(sums: Sums, noise: Array) -> tuple[Array, Array]:
    """The rotation and the stretch, each (D, D, F), of the B in the step Q ← exp(B) Q.

    Each pair of components has a 2×2 Hessian. `noise` is what `noise_covariance` gave.
    """
    gradient, curvature, precision = sums.gradient, sums.curvature, sums.precision
    rotation, stretch = np.zeros_like(gradient), np.zeros_like(gradient)
    for m in range(len(gradient)):
        for n in range(m):
            for f in range(gradient.shape[2]):
                coupling = curvature[m, m, f] * curvature[n, n, f]
                both = curvature[m, n, f] * curvature[n, m, f]
                stiff = max(both, STIFFNESS * coupling)
                scale = np.float32(0.5) / (stiff - coupling)
                other, own = np.sqrt(coupling) * scale, np.sqrt(stiff / both) * scale
                g = gradient[m, n, f] + precision[m, f] * noise[m, n, f]
                h = gradient[n, m, f].conjugate() + precision[n, f] * noise[m, n, f]
                forth = other * h - own * curvature[n, m, f] * g
                back = other * g - own * curvature[m, n, f] * h
                rotation[m, n, f], stretch[m, n, f] = forth - back, forth + back
            for f in range(gradient.shape[2]):
                rotation[n, m, f] = -rotation[m, n, f].conjugate()
                stretch[n, m, f] = stretch[m, n, f].conjugate()
    return rotation, stretch


@kernel
def noise_covariance(demixer: Array, noise: Array, loading: Array) -> Array:
    """What a `noise` (M, F) at each microphone gives the components: (D, D, F), below the
    diagonal. The diagonal is written to `loading` (D, F)."""
    size, _, bins = demixer.shape
    covariance = np.zeros_like(demixer)
    for m in range(size):
        for n in range(m + 1):
            for i in range(size):
                microphone = i % len(noise)
                for f in range(bins):
                    turn = demixer[m, i, f] * demixer[n, i, f].conjugate()
                    covariance[m, n, f] += turn * noise[microphone, f]
        for f in range(bins):
            loading[m, f] = covariance[m, m, f].real
    return covariance


@kernel
def brake(velocity: Array, stretch: Array, limit: float) -> Array:
    """The generator `velocity` + `stretch`, (D, D, F), with every row within `limit` in norm.

    It takes the place of `stretch`, and `velocity` is slowed with it.
    """
    generator, (size, _, bins) = stretch, stretch.shape
    longest, row = np.full(bins, np.float32(limit**2)), np.empty(bins, np.float32)
    for m in range(size):
        for f in range(bins):
            row[f] = 0
        for n in range(size):
            for f in range(bins):
                generator[m, n, f] += velocity[m, n, f]
                row[f] += generator[m, n, f].real ** 2 + generator[m, n, f].imag ** 2
        for f in range(bins):
            longest[f] = max(longest[f], row[f])
    for f in range(bins):
        row[f] = np.float32(limit) / np.sqrt(longest[f])
    for m in range(size):
        for n in range(size):
            for f in range(bins):
                generator[m, n, f] *= row[f]
                velocity[m, n, f] *= row[f]
    return generator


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
