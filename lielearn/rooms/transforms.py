"""Orthonormal Fourier transforms of rows, whose spectra are padded with zeros to whole vectors."""

import numpy as np

from lielearn.arrays import Array
from lielearn.lanes import padded


def spectra_of(signals: Array, size: int) -> Array:
    """From float32 (..., `size` or fewer) to (..., padded(size / 2 + 1))."""
    *rows, length = signals.shape
    if length < size:  # NumPy transforms several rows at once only if it need not pad them
        given, signals = signals, np.zeros((*rows, size), np.float32)
        signals[..., :length] = given
    bins = size // 2 + 1
    spectra = np.zeros((*rows, padded(bins)), np.complex64)
    np.fft.rfft(signals, norm="ortho", out=spectra[..., :bins])
    return spectra


def signals_of(spectra: Array, size: int) -> Array:
    """The inverse, (..., size)."""
    return np.fft.irfft(spectra, size, norm="ortho")
