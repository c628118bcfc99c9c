"""Filters fitted by recursive least squares over windowed blocks, a little at a time.

Conjugate gradients keep the filters within their taps; a matrix per bin preconditions them.
Shapes: M microphones, K targets, L taps, F bins of a block, padded to whole vectors.
Transforms are orthonormal.
"""

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.geometry.stacks import product
from lielearn.lanes import as_lanes, conjugate
from lielearn.rooms.newton import invert
from lielearn.rooms.transforms import signals_of, spectra_of

RIDGE = 1e-5
PRECONDITIONER_RIDGE = 5e-4


class FilterFit:
    def __init__(self, taps: Array, size: int, delay: int) -> None:
        """Start from `taps` (K, M, L), for blocks of `size` samples and targets `delay` late."""
        self._size, self._taps = size, taps.swapaxes(0, 1).copy()
        self._response = self._spectra(self._taps)
        microphones, _, bins = self._response.shape
        self._delay = np.exp(-2j * np.pi * np.arange(bins) * delay / size).astype(np.complex64)
        self._delay /= size**0.5
        self._covariance = np.zeros((microphones, microphones, bins), np.complex64)
        self._residual = np.zeros_like(self._response)
        self._level = np.zeros(bins, np.float32)
        self._ridge: Array = np.zeros(bins, np.float32)
        self._direction: tuple[Array, Array, Array] | None = None

    def taps(self) -> Array:
        """(K, M, L), as a view."""
        return self._taps.swapaxes(0, 1)

    def largest_tap(self) -> float:
        return float(abs(self._taps).max())

    def observe(self, samples: Array, targets: Array, memory: float) -> None:
        """Add a block of `samples` (M, size) and `targets` (K, size) to the last `memory`."""
        x = self._spectra(samples)
        error = self._spectra(targets) * self._delay - product(x[None], self._response)[0]
        # Speech has sharp peaks, which would slow the solver: flatten them by half.
        power = (x.real**2 + x.imag**2).sum(0)
        self._level += (power - self._level) / min(memory, 16)
        weight = 1 / np.sqrt(self._level + power + 2e-3 * self._level.mean() + 1e-20)
        _accumulate(self._covariance, x, x, weight, 1 - 1 / memory)
        _accumulate(self._residual, x, error, weight, 1 - 1 / memory)
        power = self._covariance.diagonal().real.T
        self._ridge = RIDGE * (power + 1e-2 * power.mean()) + 1e-20
        self._direction = None

    def precondition(self) -> None:
        loaded, diagonal = self._covariance.copy(), np.arange(len(self._covariance))
        power = loaded.diagonal().real.T
        floor = power + 1e-2 * power.mean(1, keepdims=True)
        loaded[diagonal, diagonal] += PRECONDITIONER_RIDGE * floor + self._ridge
        self._preconditioner = invert(loaded)[0]

    def improve(self) -> None:
        """One conjugate-gradient step, in both the taps and their spectra."""
        residual = self._spectra(self._truncated(self._residual))
        taps = self._truncated(product(self._preconditioner, residual)).copy()
        spectra = self._spectra(taps)
        size = _inner(residual, spectra)
        if self._direction:
            old_spectra, old_taps, old_size = self._direction
            _add(spectra.view(np.float32), size / old_size, old_spectra.view(np.float32))
            _add(taps, size / old_size, old_taps)
        self._direction = spectra, taps, size
        change = product(self._covariance, spectra)
        change += self._ridge[:, None] * spectra
        step = size / _inner(spectra, change)
        _add(self._taps, step, taps)
        _add(self._response.view(np.float32), step, spectra.view(np.float32))
        _add(residual.view(np.float32), -step, change.view(np.float32))
        self._residual = residual

    def _spectra(self, signals: Array) -> Array:
        return spectra_of(signals, self._size)

    def _truncated(self, spectra: Array) -> Array:
        return signals_of(spectra, self._size)[..., : self._taps.shape[2]]


@kernel
def _accumulate(sums: Array, left: Array, right: Array, weight: Array, keep: float) -> None:
    """sums ← keep · sums + weight · leftᴴ right, in each bin."""
    total, x, y, share = as_lanes(sums), as_lanes(left), as_lanes(right), as_lanes(weight)
    for m in range(len(x)):
        for k in range(len(y)):
            for v in range(len(share)):
                total[m, k, v] = keep * total[m, k, v] + conjugate(x[m, v]) * y[k, v] * share[v]


@kernel
def _add(sums: Array, scales: Array, terms: Array) -> None:
    """sums ← sums + scales · terms, for (M, K, n) and a scale for each of the K."""
    for m in range(len(sums)):
        for k in range(len(scales)):
            for i in range(sums.shape[2]):
                sums[m, k, i] += scales[k] * terms[m, k, i]


def _inner(left: Array, right: Array) -> Array:
    """The real inner product of two (M, K, F) arrays, for each of the K."""
    products: Array = np.vecdot(left.view(np.float32), right.view(np.float32)).sum(0)
    return products + 1e-30
