"""How near the separator's sweep comes to what this processor can compute and read."""

from collections.abc import Iterator
from functools import partial

import numba
import numpy as np

from benchmarks.rows import Row, print_table
from benchmarks.separation import recording
from benchmarks.timing import best_seconds
from lielearn import Separator
from lielearn.arrays import Array
from lielearn.lanes import GRAIN, WIDTH, aligned, as_lanes, fill, total


@numba.njit
def multiply_add(values: Array, rounds: int) -> float:
    """Six independent sums in registers."""
    x = as_lanes(values)
    scale, a, b, c, d, e, f = x[0, 0], x[1, 0], x[2, 0], x[3, 0], x[4, 0], x[5, 0], x[6, 0]
    for _ in range(rounds):
        a, b, c = a * scale + 1, b * scale + 1, c * scale + 1
        d, e, f = d * scale + 1, e * scale + 1, f * scale + 1
    return total(a + b + c + d + e + f)


@numba.njit
def read(values: Array) -> float:
    x, first, second = as_lanes(values), fill(0), fill(0)
    for t in range(x.shape[1]):
        first, second = first + x[0, t], second + x[1, t]
    return total(first + second)


def operations(components: int, sources: int) -> int:
    """Multiplications and additions, a fused pair counting once, for one bin of one frame."""
    demixing = 4 * components**2 + 3 * components
    pairs = 5 * components * (components - 1) + 3 * components
    levels = components * (6 * sources + 7) + 9 * sources
    return demixing + pairs + levels


def run(quick: bool) -> Iterator[Row]:
    budget, rounds = 0.05 if quick else 1.0, 100_000
    seeds = aligned(7, GRAIN) + np.float32(0.5)
    multiply_add(seeds, 1), read(aligned(2, GRAIN))
    separator = Separator(4, 2, 16000)
    separator.process(recording(4, 16000, 10))
    model = separator._scene.model
    for name, zone in zip(("low", "high"), model.zones, strict=True):
        seconds = sum(
            best_seconds(partial(model.replay._revisit, zone, h), budget) for h in range(2)
        )
        values, traffic = zone.frames[:, :, 0, 0].size, zone.frames.nbytes
        traffic += 2 * 4 * model.sources * values  # the powers are read and written
        as_large = aligned(2, traffic // 8 // GRAIN * GRAIN)
        as_large += 1
        peak = 6 * WIDTH * rounds / best_seconds(partial(multiply_add, seeds, rounds), budget)
        reading = as_large.nbytes / best_seconds(partial(read, as_large), budget)
        for unit, ours, limit in [
            ("billion operations", values * operations(zone.size, model.sources), peak),
            ("GB", traffic, reading),
        ]:
            case = f"a sweep of the {name} zone: {unit} a second"
            yield Row("separate", "kernel", case, ours / seconds / 1e9, "limit", limit / 1e9, True)


if __name__ == "__main__":
    print_table(run(quick=False))
