"""More sparse sources than sensors, for real signals. Experimental.

No matrix unmixes them. Each sample is explained by the sources of least total size, and the mixing
is the one that makes that total least.
"""

import math
from itertools import combinations

import numpy as np

from lielearn.applications.separation import whitener
from lielearn.arrays import Array
from lielearn.geometry.manifolds import Stiefel
from lielearn.optimize import Objective, minimize
from lielearn.optimize.checks import finite

MOST_SUBSETS = 500


def overcomplete_ica(samples: Array, n_sources: int, restarts: int = 8) -> tuple[Array, Array]:
    """The mixing (channels, n_sources), with unit columns, and the sources (n, n_sources).

    `samples` (n, channels) must rest at zero, and each source should be silent much of the time.
    """
    samples = finite(samples, "samples")
    channels = samples.shape[1]
    if np.iscomplexobj(samples) or not 2 <= channels < n_sources:
        raise ValueError("samples must be real, with at least 2 channels and fewer than n_sources")
    if math.comb(n_sources, channels) > MOST_SUBSETS:
        raise ValueError(f"there must be at most {MOST_SUBSETS} ways to pick a source per channel")
    whiten = whitener(samples, channels)
    objective, manifold = _Sparsity(samples @ whiten.T), Stiefel(n_sources, channels)
    # The objective has a kink at each sample, so a run ends by its budget as often as not.
    runs = [
        minimize(objective, manifold.random_point(seed), tol=1e-5, maxiter=60)
        for seed in range(max(1, restarts))
    ]
    best = min(runs, key=lambda result: result.fun).x
    mixing = np.linalg.solve(whiten, best.T)
    lengths = np.linalg.norm(mixing, axis=0)
    return mixing / lengths, objective.explain(best)[0] * lengths


class _Sparsity(Objective):
    """E min {Σ‖aⱼ‖|sⱼ| : As = x} over white samples x, where A = Mᵀ has columns aⱼ."""

    def __init__(self, white: Array) -> None:
        self.white = white

    def evaluate(self, point: Array) -> tuple[float, Array]:
        sources, duals = self.explain(point)
        lengths, sizes = np.linalg.norm(point, axis=1), np.abs(sources).mean(axis=0)
        gradient = point * (sizes / lengths)[:, None] - sources.T @ duals / len(duals)
        return float(lengths @ sizes), gradient

    def explain(self, point: Array) -> tuple[Array, Array]:
        """Each sample's sources and dual vector. An optimum uses one source per channel."""
        lengths, (n, channels) = np.linalg.norm(point, axis=1), self.white.shape
        lowest = np.full(n, np.inf)
        sources, duals = np.zeros((n, len(point))), np.zeros((n, channels))
        for subset in map(list, combinations(range(len(point)), channels)):
            inverse = np.linalg.inv(point[subset])
            values = self.white @ inverse
            costs = np.abs(values) @ lengths[subset]
            better = np.flatnonzero(costs < lowest)
            lowest[better], sources[better] = costs[better], 0
            sources[better[:, None], subset] = values[better]
            duals[better] = np.sign(values[better]) * lengths[subset] @ inverse.T
        return sources, duals
