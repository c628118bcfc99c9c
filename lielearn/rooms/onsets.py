"""What a frame says about where its sound comes from: the pattern of its onsets at the microphones.

A sound that has just begun has not met the walls yet, so its differences of phase and level
between microphones belong to the talker's seat. Shapes: P pairs, F bins, G groups of bins.
"""

from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable, kernel

GROUP = 4  # bins
LOWEST_GROUP = 8  # below 250 Hz every seat sounds alike
PEAK_DECAY = np.float32(0.8)  # per hop
ABOVE_NOISE = np.float32(5)
SURELY_ABOVE = np.float32(7.5)
NOISE_RISE = 1.01  # per hop; faster at first, from a low guess
FIRST_GUESS = 0.8
LEVEL_WEIGHT = np.float32(0.6)  # beside phase, so that a turned gain knob changes little
EMPTY = np.float32(1e-5)  # of the frame's mean power: below it there is only leakage
TINY, ONE, HUGE = np.float32(1e-18), np.float32(1), np.float32(1e20)


class Onsets(NamedTuple):
    pattern: Array  # (3P, G): cosine and sine of the phase difference, and the level difference
    weights: Array  # (K, G): how many of a group's bins hold new sound that is clearly a source's
    totals: list[float]  # of each source's weights
    newness: Array  # (F,): the share of each bin that is surely new sound


class OnsetDetector:
    """Follows each bin's recent peak and steady noise."""

    def __init__(self, bins: int) -> None:
        self._peak = np.zeros(bins // GROUP * GROUP, np.float32)
        self._floors = np.zeros((2, bins // GROUP), np.float32)  # the smoothed power, and the noise
        self._energy, self._frames = 1.0, 0

    def hear(
        self, spectra: Array, sound: Array, energy: float, images: Array, pairs: Array
    ) -> Onsets:
        """Study the `sound` rows of `spectra` (M, F), and the sources' `images` (K, F)."""
        rescale, self._energy = min(self._energy / energy, 1e12), energy
        self._frames += 1
        rise = 1.06 if self._frames < 60 else NOISE_RISE
        pattern, weights, newness, totals = _study(
            spectra, sound, energy, images, pairs, rescale, rise, self._peak, self._floors
        )
        if self._frames <= 4:  # the first frames are only part full
            self._floors[1] = FIRST_GUESS * self._floors[0]
            weights[:] = newness[:] = totals[:] = 0
        return Onsets(pattern, weights, totals.tolist(), newness)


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
) -> tuple[Array, Array, Array, Array]:
    bins, groups, unit = len(peak), floors.shape[1], np.float32(energy**-0.5)
    power, total = np.empty((len(spectra), bins), np.float32), np.zeros(bins, np.float32)
    for m in range(len(spectra)):
        scale = unit if sound[m] else np.float32(0)
        for f in range(bins):
            power[m, f] = (scale * spectra[m, f].real) ** 2 + (scale * spectra[m, f].imag) ** 2
            power[m, f] += TINY
            total[f] += power[m, f]
    new, newness = _newness(total, np.float32(rescale), np.float32(rise), peak, floors)

    pattern, weight = np.zeros((3 * len(pairs), groups), np.float32), np.zeros(groups, np.float32)
    weights, heard = np.zeros((len(images), groups), np.float32), np.empty(len(images), np.float32)
    for f in range(GROUP * LOWEST_GROUP, bins):
        if not new[f] > 0:
            continue
        g, everyone = f // GROUP, TINY
        weight[g] += new[f]
        for p in range(len(pairs)):
            i, j = pairs[p, 0], pairs[p, 1]
            turn = (unit * spectra[i, f]) * (unit * spectra[j, f]).conjugate()
            if sound[i] and sound[j]:
                size = new[f] / np.sqrt(power[i, f] * power[j, f])
                pattern[3 * p, g] += turn.real * size
                pattern[3 * p + 1, g] += turn.imag * size
            level = (power[i, f] - power[j, f]) / (power[i, f] + power[j, f])
            pattern[3 * p + 2, g] += new[f] * LEVEL_WEIGHT * level
        for k in range(len(images)):
            heard[k] = images[k, f].real ** 2 + images[k, f].imag ** 2
            everyone += heard[k]
        for k in range(len(images)):
            weights[k, g] += new[f] * heard[k] / everyone
    for row in range(len(pattern)):
        for g in range(groups):
            pattern[row, g] /= weight[g] + TINY
    totals = np.zeros(len(images), np.float32)
    for k in range(len(images)):
        for g in range(groups):
            weights[k, g] *= (weights[k, g] / (weight[g] + TINY)) ** 2
            totals[k] += weights[k, g]
    return pattern, weights, newness, totals


@jitable
def _newness(
    power: Array, scale: np.float32, rise: np.float32, peak: Array, floors: Array
) -> tuple[Array, Array]:
    """The share of each bin's `power` that is above its recent peak and the noise, and that is
    surely so. The `peak` and the `floors` follow, once `scale` has put them in this frame's unit.
    """
    new, sure = np.empty_like(power), np.empty_like(power)
    for g in range(floors.shape[1]):
        steady, mean = min(floors[1, g] * scale, HUGE), np.float32(0)
        for f in range(GROUP * g, GROUP * (g + 1)):
            new[f], mean = steady, mean + power[f] / np.float32(GROUP)
        smooth = np.float32(0.7) * min(floors[0, g] * scale, HUGE) + np.float32(0.3) * mean
        floors[0, g], floors[1, g] = smooth, min(steady * rise, smooth)
    for f in range(len(power)):
        before, steady = min(peak[f] * scale, HUGE), new[f]
        peak[f] = max(before * PEAK_DECAY, power[f])
        new[f] = ONE - max(before, ABOVE_NOISE * steady, EMPTY) / power[f]
        sure[f] = max(min(new[f], ONE - SURELY_ABOVE * steady / power[f]), np.float32(0))
    return new, sure
