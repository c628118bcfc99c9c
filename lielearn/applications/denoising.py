"""Noise removal, for signals that lie near a subspace or are sparse in some basis."""

import numpy as np

from lielearn.applications.eigen import principal_subspace
from lielearn.applications.separation import independent_components
from lielearn.arrays import Array
from lielearn.geometry.stiefel import orthonormalize
from lielearn.optimize.checks import finite


def denoise(samples: Array, rank: int) -> Array:
    """Samples (n, p) projected on their principal subspace, which keeps rank/p of white noise."""
    samples = finite(samples, "samples")
    basis = principal_subspace(samples, rank)
    return np.asarray(samples @ basis.conj() @ basis.T)


def sparse_code_shrinkage(noisy: Array, noise: float, clean: Array | None = None) -> Array:
    """Samples (n, p) with white noise of deviation `noise` shrunk out (Hyvärinen 1999).

    The sparse basis is learned from `clean` samples of the same kind, or else from `noisy` itself.
    Each coefficient is then soft-thresholded, as is best for a Laplace source of its variance.
    """
    noisy = finite(noisy, "noisy")
    training = noisy if clean is None else finite(clean, "clean")
    if training.shape[1] != noisy.shape[1] or not 0 <= noise < np.inf:
        raise ValueError("clean must have the channels of noisy, and noise must not be negative")
    components = independent_components(training)
    basis = orthonormalize(components.unmixing)  # so that the noise stays white
    codes = (noisy - components.mean) @ basis.T
    variances = np.var(training @ basis.T, axis=0) - (noise**2 if clean is None else 0)
    tiny = np.finfo(float).eps * np.abs(codes).max() + np.finfo(float).tiny
    thresholds = np.sqrt(2) * noise * (noise / (np.sqrt(np.maximum(variances, 0)) + tiny))
    shrunk = np.sign(codes) * np.maximum(np.abs(codes) - thresholds, 0)
    return np.asarray(shrunk @ basis.conj() + components.mean)
