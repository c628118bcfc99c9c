"""Subspace tracking beside IncrementalPCA, and online ICA beside the fastest offline method.

Run as `python -m benchmarks.tracking [--quick]`. Streams are learned call by call, from the first
sample, and the model is read after each call. An offline method gets all the samples at once.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from picard import picard
from sklearn.decomposition import PCA, FastICA, IncrementalPCA

from benchmarks.rows import Row, print_table
from benchmarks.timing import best_seconds
from lielearn import OnlineICA, SubspaceTracker
from lielearn.applications.separation import amari_index
from lielearn.arrays import Array

SEPARATED = 0.1  # the Amari index that an ICA must reach for its time to count


class Case(NamedTuple):
    channels: int
    rank: int
    call: int  # samples in one
    samples: int


class Race(NamedTuple):
    """In seconds."""

    ours: float
    peer: str
    theirs: float


# The first of each is the usual size.
SUBSPACE = [
    Case(64, 4, 64, 16384),
    Case(64, 4, 1, 2048),
    Case(64, 4, 4096, 65536),
    Case(4, 2, 1, 2048),
    Case(4, 2, 64, 16384),
    Case(4, 2, 4096, 65536),
    Case(1024, 16, 64, 4096),
    Case(10_000, 8, 1, 512),
    Case(10_000, 8, 64, 1024),
    Case(10_000, 8, 512, 1024),
]
ICA = [
    Case(16, 16, 256, 32768),
    Case(16, 16, 1, 32768),
    Case(16, 16, 8192, 32768),
    Case(4, 4, 256, 32768),
    Case(64, 64, 256, 32768),
    Case(128, 128, 256, 32768),
    Case(1024, 8, 256, 8192),
    Case(10_000, 4, 256, 2048),
]
QUICK = [Case(4, 4, 64, 2048), Case(8, 2, 1, 1024)]


def run(quick: bool) -> Iterator[Row]:
    budget = 0.0 if quick else 0.4
    for kind in (SubspaceTracker, OnlineICA):  # compile outside the clock
        stream(kind, mixture(4, 4, 1024)[0], 100)
    for task, race, cases in (("subspace", race_subspace, SUBSPACE), ("ica", race_ica, ICA)):
        yield from rows(task, cache(partial(race, budget=budget)), QUICK if quick else cases)


def rows(task: str, race: Callable[[Case], Race], cases: list[Case]) -> Iterator[Row]:
    """The speed in each case, then how the cost grows from the first."""
    for case in cases:
        ours, peer, theirs = race(case)
        label = f"{case.channels} channels, rank {case.rank}, calls of {case.call} (samples/s)"
        speeds = case.samples / ours, peer, case.samples / theirs
        yield Row(task, "library", label, *speeds, more_is_better=True)
    usual = race(cases[0])
    for size in ("samples", "channels"):
        count = getattr(cases[0], size)
        large = race(cases[0]._replace(**{size: 10 * count}))
        label = f"cost at {10 * count} {size}, over cost at {count}"
        growths = large.ours / usual.ours, large.peer, large.theirs / usual.theirs
        yield Row(task, "library", label, *growths)


def race_subspace(case: Case, budget: float) -> Race:
    x, _ = mixture(case.channels, case.rank, case.samples)
    ours, theirs = (
        best_seconds(partial(stream, partial(kind, case.rank), x, case.call), budget)
        for kind in (SubspaceTracker, IncrementalPCA)
    )
    return Race(ours, "IncrementalPCA", theirs)


def race_ica(case: Case, budget: float) -> Race:
    x, mixing = mixture(case.channels, case.rank, case.samples)

    def seconds(unmix: Callable[[], Array]) -> float:
        found: list[Array] = []
        taken = best_seconds(lambda: found.append(unmix()), budget)
        return taken if amari_index(found[0] @ mixing) < SEPARATED else np.inf

    ours = seconds(partial(stream, partial(OnlineICA, case.rank), x, case.call))
    with warnings.catch_warnings(action="ignore"):  # of convergence, which is judged here
        peers = {name: seconds(partial(offline, name, x, case.rank)) for name in OFFLINE}
    peer = min(peers, key=peers.__getitem__)
    if np.isinf([ours, peers[peer]]).any():
        raise RuntimeError(f"{case} was not separated: ours took {ours} s, and the peers {peers}")
    return Race(ours, peer, peers[peer])


def mixture(channels: int, rank: int, samples: int) -> tuple[Array, Array]:
    """Spiky and flat sources by turns, mixed, with noise if there are channels to spare."""
    rng = np.random.default_rng(200)
    spiky, flat = rng.laplace(size=(samples, rank)), rng.uniform(-2, 2, (samples, rank))
    mixing = rng.standard_normal((channels, rank))
    x = np.where(np.arange(rank) % 2, flat, spiky) @ mixing.T
    return x + 0.1 * rng.standard_normal(x.shape) if channels > rank else x, mixing


def stream(make: Callable[[], Any], x: Array, call: int) -> Array:
    """The last components."""
    first = max(call, 16)  # IncrementalPCA refuses a first call below its rank
    estimator = make().partial_fit(x[:first])
    components: Array = estimator.components_
    for start in range(first, len(x), call):
        components = estimator.partial_fit(x[start : start + call]).components_
    return components


def offline(name: str, x: Array, rank: int) -> Array:
    """The unmixing (rank, channels). Wide input is first reduced, far sooner than by their SVD."""
    if x.shape[1] == rank:
        return OFFLINE[name](x)
    pca = PCA(rank, random_state=0)
    return np.asarray(OFFLINE[name](pca.fit_transform(x)) @ pca.components_)


def picard_o(x: Array) -> Array:
    whitener, rotation, _ = picard(x.T, ortho=True, extended=True, random_state=0, tol=1e-4)
    return np.asarray(rotation @ whitener)


def fastica(x: Array) -> Array:
    return np.asarray(FastICA(whiten_solver="eigh", random_state=0).fit(x).components_)


OFFLINE = {"Picard-O": picard_o, "FastICA": fastica}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="check that it runs")
    print_table(run(parser.parse_args().quick))
