"""What a stretch of buffered input says before learning starts: its rank, and how to whiten it."""

from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.ica.model import contrast

_ROUNDING = 1e-12  # of the largest variance; single precision leaves about 1e-15
_WEAK = 1e-4  # of the largest variance; only below it can a direction be mere quantisation
_SPARE, _POWER_STEPS = 8, 4  # directions beyond those wanted, and passes, in a random range


class Survey(NamedTuple):
    """With x = (sample − mean) · gain, conj(frame) x / deviations is white."""

    samples: Array  # (n, channels), without the spikes
    mean: Array
    gain: Array
    frame: Array  # (rank, channels)
    deviations: Array  # (rank,)
    level: float  # the mean energy of x
    floor: float  # the part of it outside the frame


def survey(samples: Array, most: int, center: bool, spike: float) -> Survey:
    """Find up to `most` principal directions of (n, channels) that hold more than rounding."""
    samples, rounding = _screened(samples, spike)
    mean = samples.mean(axis=0) * center
    equalised = samples - mean
    sizes = np.sqrt(np.einsum("ij,ij->j", equalised.conj(), equalised).real / len(samples))
    # Equalising first makes the rank independent of each channel's units.
    live = sizes > 1e-14 * np.abs(mean) + 1e-100
    gain = 1 / np.where(live, sizes, sizes[live].min() if live.any() else 1.0)
    equalised *= gain * live
    _, values, rows = np.linalg.svd(_condensed(equalised, most + _SPARE), full_matrices=False)
    variances = values**2 / len(samples)

    noise = np.abs(rows) ** 2 @ (rounding * gain**2)
    quantised = (variances < 4 * noise) & (variances < _WEAK * variances[0])
    kept = np.flatnonzero((variances > _ROUNDING * variances[0]) & ~quantised)[:most]
    level = float(np.count_nonzero(live))
    floor = max(level - float(variances[kept].sum()), 0.0)
    return Survey(samples, mean, gain, rows[kept], np.sqrt(variances[kept]), level, floor)


def _condensed(samples: Array, wanted: int) -> Array:
    """Few rows with the same leading singular values and right vectors as (n, channels).

    A large table is projected on a randomly found range (Halko, Martinsson and Tropp 2011).
    """
    if min(samples.shape) < 4 * wanted:
        return np.linalg.qr(samples, mode="r")
    rows = np.random.default_rng(0x5EED).standard_normal((wanted, samples.shape[1]))
    for _ in range(_POWER_STEPS):
        rows = np.linalg.qr(samples @ rows.conj().T).Q.conj().T @ samples
    return rows


def _screened(samples: Array, spike: float) -> tuple[Array, Array]:
    """The samples without those that tower over the largest few in a hundred, in any channel; and
    each channel's rounding variance, taking the least gap between its values as the step."""
    ranked = np.array(samples.real.T, order="C")  # rows sort far sooner than columns
    ranked.sort()
    sizes = np.abs(np.subtract(samples.T, ranked[:, len(samples) // 2, None], order="C"))
    rank = int(0.97 * (len(samples) - 1))
    large = np.partition(sizes, rank)[:, rank, None]
    calm = ~(sizes > np.where(large > 0, spike**0.5 * large, np.inf)).any(axis=0)
    gaps = np.diff(ranked)
    steps = gaps.min(axis=1, where=gaps > 0, initial=np.inf)
    rounding = np.where(np.isfinite(steps), steps, 0) ** 2 / (6 if np.iscomplexobj(samples) else 12)
    return samples[calm] if len(samples) / 2 < calm.sum() < len(samples) else samples, rounding


def mean_contrast(sources: Array) -> float:
    """How far from Gaussian the columns of centred (n, rank) are, on average, from 0 to 1."""
    unit = sources / (np.sqrt(np.mean(np.abs(sources) ** 2, axis=0)) + 1e-100)
    excess = np.mean(np.abs(unit) ** 4, axis=0) - np.abs(np.mean(unit**2, axis=0)) ** 2 - 2
    return float(np.mean([contrast(value) for value in excess]))
