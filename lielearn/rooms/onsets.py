"""What a frame says about where its sound comes from: the pattern of its onsets at the microphones.

A sound that has just begun has not met the walls yet, so its differences of phase and level
between microphones belong to the talker's seat. Shapes: P pairs, F bins, G groups of bins.
"""

from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable, kernel
from lielearn.lanes import (
    WIDTH,
    aligned,
    as_lanes,
    conjugate,
    fill,
    padded,
    pair_sums,
    root,
    scratch,
    square,
    total,
    vectors,
)

GROUP = 4  # bins
LOWEST_GROUP = 8  # below 250 Hz every seat sounds alike
PEAK_DECAY = np.float32(0.8)  # per hop
ABOVE_NOISE = np.float32(5)
SURELY_ABOVE = np.float32(7.5)
NOISE_RISE = 1.01  # per hop; faster at first, from a low guess
FIRST_GUESS = 0.8
LEVEL_WEIGHT = np.float32(0.6)  # beside phase, so that a turned gain knob changes little
EMPTY = np.float32(1e-5)  # of the frame's mean power: below it there is only leakage
TINY, HUGE = np.float32(1e-18), np.float32(1e20)


class Onsets(NamedTuple):
    pattern: Array  # (3P, G): cosine and sine of the phase difference, and the level difference
    weights: Array  # (K, G): how many of a group's bins hold new sound that is clearly a source's
    totals: list[float]  # of each source's weights
    newness: Array  # (F,): the share of each bin that is surely new sound


class OnsetDetector:
    """Follows each bin's recent peak and steady noise."""

    def __init__(self, bins: int) -> None:
        self._peak = aligned(padded(bins // GROUP * GROUP))
        self._floors = aligned(2, padded(bins // GROUP))  # the smoothed power, and the noise
        self._groups, self._energy, self._frames = bins // GROUP, 1.0, 0

    def hear(
        self, spectra: Array, sound: Array, energy: float, images: Array, pairs: Array
    ) -> Onsets:
        """Study the `sound` rows of `spectra` (M, F), and the sources' `images` (K, F)."""
        rescale, self._energy = min(self._energy / energy, 1e12), energy
        self._frames += 1
        rise = 1.06 if self._frames < 60 else NOISE_RISE
        groups, split = self._floors.shape[1], 3 * len(pairs)
        found = np.empty((split + len(images) + 1, groups), np.float32)
        newness, totals = np.empty_like(self._peak), np.empty(len(images), np.float32)
        _study(
            spectra,
            sound,
            energy,
            images,
            pairs,
            rescale,
            rise,
            self._peak,
            self._floors,
            found,
            newness,
            totals,
        )
        if self._groups < groups:
            found = found[:, : self._groups].copy()
            totals = found[split:-1].sum(1)
        if self._frames <= 4:  # the first frames are only part full
            self._floors[1] = FIRST_GUESS * self._floors[0]
            found[split:] = newness[:] = totals[:] = 0
        return Onsets(found[:split], found[split:-1], totals.tolist(), newness)


@kernel
def _study(
    spectra: Array,
    sound: Array,
    energy: float,
    images: Array,
    pairs: Array,
    rescale: float,
    rise: float,
    peak: Array,
    floors: Array,
    found: Array,
    newness: Array,
    totals: Array,
) -> None:
    """Fill `found` (3P + K + 1, G) with the pattern, the sources' weights and everyone's."""
    bins, split, x, image = len(peak), 3 * len(pairs), as_lanes(spectra), as_lanes(images)
    real, imag, power = vectors(len(x), bins), vectors(len(x), bins), vectors(len(x), bins)
    by_bin = scratch(len(found), bins)
    rows, new = as_lanes(by_bin), as_lanes(by_bin[-1])
    for m in range(len(x)):
        scale = energy**-0.5 if sound[m] else 0.0
        for v in range(len(new)):
            y = x[m, v] * scale
            power[m, v] = square(y) + TINY
            new[v] = power[m, v] + (new[v] if m else fill(0))
            y *= 1 / root(power[m, v])
            real[m, v], imag[m, v] = y.real, y.imag
    _newness(by_bin[-1], np.float32(rescale), np.float32(rise), peak, floors, newness)

    for v in range(len(new)):
        new[v] = share = max(new[v], 0) if v * WIDTH >= GROUP * LOWEST_GROUP else fill(0)
        for p in range(len(pairs)):
            i, j = pairs[p, 0], pairs[p, 1]
            turn = complex(real[i, v], imag[i, v]) * conjugate(complex(real[j, v], imag[j, v]))
            level = (power[i, v] - power[j, v]) / (power[i, v] + power[j, v])
            rows[3 * p, v], rows[3 * p + 1, v] = share * turn.real, share * turn.imag
            rows[3 * p + 2, v] = share * LEVEL_WEIGHT * level
        everyone = fill(TINY)
        for k in range(len(image)):
            rows[split + k, v] = square(image[k, v])
            everyone += rows[split + k, v]
        for k in range(len(image)):
            rows[split + k, v] *= share / everyone
    pooled = as_lanes(found)
    for row in range(len(found) - 1):
        added = fill(0)
        for g in range(pooled.shape[1]):
            if not row:
                pooled[-1, g] = 1 / (_pool(new, g) + TINY)
            value = _pool(rows[row], g)
            mean = value * pooled[-1, g]
            pooled[row, g] = value = mean if row < split else value * mean * mean
            added += value
        if row >= split:
            totals[row - split] = total(added)


@jitable
def _pool(bins: Array, g: int) -> Array:
    """The sums of vector `g` of groups. Past the last bins, it takes them again."""
    a, b, c, d = 4 * g, 4 * g + 1, 4 * g + 2, 4 * g + 3
    top = len(bins) - 1
    low = pair_sums(bins[min(a, top)], bins[min(b, top)])
    sums: Array = pair_sums(low, pair_sums(bins[min(c, top)], bins[min(d, top)]))
    return sums


@jitable
def _newness(
    powers: Array, scale: np.float32, rise: np.float32, peaks: Array, floors: Array, sure: Array
) -> None:
    """Replace each bin's power by the share that is above its recent peak and the noise, and say
    how much is `sure`. The `peaks` and `floors` follow, once `scale` gives them this frame's unit.
    """
    power, peak, steady = as_lanes(powers), as_lanes(peaks), as_lanes(sure)
    sums = scratch(1, floors.shape[1])[0]
    floor, noise = as_lanes(floors), as_lanes(sums)
    for g in range(len(noise)):
        noise[g] = min(floor[1, g] * scale, HUGE)
        smooth = 0.7 * min(floor[0, g] * scale, HUGE) + 0.3 / GROUP * _pool(power, g)
        floor[0, g], floor[1, g] = smooth, min(noise[g] * rise, smooth)
    for g in range(len(sure) // GROUP):
        sure[4 * g] = sure[4 * g + 1] = sure[4 * g + 2] = sure[4 * g + 3] = sums[g]
    for v in range(len(power)):
        before, inverse = min(peak[v] * scale, HUGE), 1 / power[v]
        peak[v] = max(before * PEAK_DECAY, power[v])
        power[v] = 1 - max(max(before, ABOVE_NOISE * steady[v]), EMPTY) * inverse
        steady[v] = max(min(power[v], 1 - SURELY_ABOVE * steady[v] * inverse), 0)
