"""Independent components of a whole recording, and the uses of them."""

from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.geometry.manifolds import Stiefel
from lielearn.geometry.stacks import adjoint
from lielearn.optimize import Kurtosis, minimize
from lielearn.optimize.checks import finite


class Components(NamedTuple):
    """`unmixing` (q, channels), `mixing` (channels, q) and the channels' `mean`.

    The sources have unit variance, and are ordered by their excess `kurtosis` (q,), spikiest first.
    """

    unmixing: Array
    mixing: Array
    mean: Array
    kurtosis: Array

    def sources(self, samples: Array) -> Array:
        """(n, q), from samples (n, channels)."""
        return np.asarray((samples - self.mean) @ self.unmixing.T)


def whitener(centred: Array, rank: int | None = None) -> Array:
    """K (rank, channels) that makes centred samples (n, channels) white.

    It keeps the `rank` strongest directions; by default, all that are more than rounding. If that
    is all of them, K is the Hermitian whitener.
    """
    _, spreads, directions = np.linalg.svd(centred, full_matrices=False)
    available = int(np.sum(spreads > 1e-7 * spreads[0]))
    rank = available if rank is None else rank
    if not 1 <= rank <= available:
        raise ValueError(f"the samples vary in {available} directions, so cannot give {rank or 1}")
    matrix = directions[:rank].conj() * (np.sqrt(len(centred)) / spreads[:rank, None])
    return np.asarray(directions.T @ matrix if rank == centred.shape[1] else matrix)


def independent_components(
    samples: Array, n_sources: int | None = None, n_components: int | None = None, restarts: int = 3
) -> Components:
    """Unmix samples (n, channels), real or complex, that hold `n_sources` ≤ channels sources.

    Flat and spiky sources may be mixed. `n_components` extracts only some of them.
    """
    samples = finite(samples, "samples")
    mean = samples.mean(axis=0)
    centred = samples - mean
    # With all directions kept, a channel's unit must not decide whether it counts as rounding.
    sizes = np.abs(samples).max(axis=0) if n_sources is None else np.ones(len(mean))
    sizes[sizes == 0] = 1
    whiten = whitener(centred / sizes, n_sources) / sizes
    white, rank = centred @ whiten.T, len(whiten)
    if n_components is not None and not 1 <= n_components <= rank:
        raise ValueError(f"n_components must be from 1 to {rank}")
    manifold = Stiefel(rank, n_components or rank, is_complex=np.iscomplexobj(white))
    objective = Kurtosis(white)
    runs = [minimize(objective, manifold.random_point(seed)) for seed in range(max(1, restarts))]
    rotation = min(runs, key=lambda result: result.fun).solution()
    sources = white @ rotation.conj()
    kurtosis = np.mean(abs(sources) ** 4, axis=0) - 2 - abs(np.mean(sources**2, axis=0)) ** 2
    order = np.argsort(-kurtosis)
    mixing = centred.T @ sources.conj() / len(sources)
    return Components(adjoint(rotation[:, order]) @ whiten, mixing[:, order], mean, kurtosis[order])


def remove_artefacts(samples: Array, count: int = 1, n_sources: int | None = None) -> Array:
    """Samples (n, channels) less their `count` spikiest components, such as an EEG's blinks."""
    components = independent_components(samples, n_sources)
    if not 0 <= count <= len(components.kurtosis):
        raise ValueError(f"count must be from 0 to {len(components.kurtosis)}")
    artefacts = components.sources(samples)[:, :count] @ components.mixing[:, :count].T
    return np.asarray(samples - artefacts)


def separate_images(mixtures: Array, n_sources: int | None = None) -> Array:
    """Pictures (n_sources, height, width), standardised, from mixtures (count, height, width).

    It learns from the differences of neighbouring pixels: two pictures often share their broad
    shading, but seldom their edges. Each picture has the sign that adds light to the mixtures.
    """
    mixtures = np.asarray(mixtures, float)
    if mixtures.ndim != 3 or min(mixtures.shape) < 2:
        raise ValueError("mixtures must be (count, height, width), with each at least 2")
    count = len(mixtures)
    edges = np.hstack([np.diff(mixtures, axis=axis).reshape(count, -1) for axis in (1, 2)])
    components = independent_components(edges.T, n_sources)
    signs = np.where(components.mixing.sum(axis=0) < 0, -1, 1)
    pictures = np.tensordot(signs[:, None] * components.unmixing, mixtures, 1)
    pictures -= pictures.mean(axis=(1, 2), keepdims=True)
    return np.asarray(pictures / pictures.std(axis=(1, 2), keepdims=True))


def amari_index(product: Array) -> float:
    """How far unmixing @ mixing, (q, q), is from a scaled permutation: from 0, perfect, to 1."""
    sizes, q = np.abs(product), len(product)
    excess = sum(np.sum(sizes.sum(axis=axis) / sizes.max(axis=axis) - 1) for axis in (0, 1))
    return float(excess / (2 * q * max(1, q - 1)))
