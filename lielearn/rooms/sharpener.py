"""What fixed filters cannot do: hand each output's leakage back, moment by moment.

A filter leaks some of every talker and their echoes into every output. Where an output is faint
beside the recent sound, it is mostly leakage, and goes to the outputs that are loud there. The
outputs' sum never changes, so a lone voice is left as it is.

Shapes: K outputs, W samples of a window, F bins.
"""

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable, kernel
from lielearn.lanes import GRAIN, aligned, as_lanes, fill, scratch, total, vectors

WINDOW_SECONDS = 0.004
BINS = GRAIN  # 250 Hz apart, up to 8 kHz
LEAKAGE = 0.11  # of the recent power
OWN_SECONDS, RECENT_SECONDS = 0.013, 0.02  # the memories of an output's power, and of everyone's
TINY, HUGE = 1e-30, 1e30


def window_for(latency: int, sample_rate: float) -> int:
    """The samples of latency to spend here, and not on the filters: they gain little from it."""
    return min(round(WINDOW_SECONDS * sample_rate), latency // 2) // 2 * 2


class Sharpener:
    """Works in place on (n, K) samples, and delays them by `window`."""

    def __init__(self, outputs: int, window: int, sample_rate: float) -> None:
        padded, bins = -(-window // GRAIN) * GRAIN, np.arange(BINS)
        shape = np.sin(np.pi * (np.arange(window) + 0.5) / window)[:, None]
        turns = 2 * np.pi * np.outer(np.arange(window), bins) / window
        waves = np.hstack([np.cos(turns), np.sin(turns)]) * shape * np.tile(2 * bins < window, 2)
        self._analysis, self._synthesis = aligned(window, 2 * BINS), aligned(2 * BINS, padded)
        self._analysis[:] = waves
        self._synthesis[:, :window] = (waves * np.tile(1 + (bins > 0), 2) / window).T
        self._heard = np.zeros((outputs, window), np.float32)
        self._pending = aligned(outputs, padded)
        self._powers = aligned(outputs + 1, BINS)  # each output's, and the recent
        step = window / 2 / sample_rate
        self._rates = (-np.expm1(-step / np.array([OWN_SECONDS, RECENT_SECONDS]))).astype("f4")
        self._filled = 0

    def apply(self, samples: Array) -> None:
        self._filled = _sharpen(
            samples,
            self._filled,
            self._heard,
            self._pending,
            self._powers,
            self._analysis,
            self._synthesis,
            self._rates,
        )


@kernel
def _sharpen(
    samples: Array,
    filled: int,
    heard: Array,
    pending: Array,
    powers: Array,
    analysis: Array,
    synthesis: Array,
    rates: Array,
) -> int:
    """`heard` (K, W) ends with the half window being `filled`; `pending` begins with its output."""
    (outputs, window), half = heard.shape, heard.shape[1] // 2
    spectra, gains = scratch(outputs, 2 * BINS), vectors(outputs, BINS)
    spectrum, waves, back = as_lanes(spectra), as_lanes(analysis), as_lanes(synthesis)
    sums = as_lanes(pending)
    for n in range(len(samples)):
        for k in range(outputs):
            heard[k, half + filled], samples[n, k] = samples[n, k], pending[k, filled]
        filled += 1
        if filled < half:
            continue
        filled = 0
        for k in range(outputs):
            for v in range(waves.shape[1]):
                value = fill(0)
                for i in range(window):
                    value += heard[k, i] * waves[i, v]
                spectrum[k, v] = value
        _find_changes(spectrum, as_lanes(powers), gains, rates[0], rates[1])
        for k in range(outputs):
            for i in range(half):
                pending[k, i], pending[k, half + i] = pending[k, half + i] + heard[k, i], 0
                heard[k, i] = heard[k, half + i]
            for v in range(back.shape[1]):
                value = sums[k, v]
                for f in range(2 * BINS):
                    value += spectra[k, f] * back[f, v]
                sums[k, v] = value
    return filled


@jitable
def _find_changes(
    spectra: Array, powers: Array, gains: Array, own_rate: float, recent_rate: float
) -> None:
    """Replace `spectra`, real parts and then imaginary, by what each output gains or loses."""
    outputs, lanes = gains.shape
    for k in range(outputs):
        for v in range(lanes):
            power = spectra[k, v] * spectra[k, v] + spectra[k, lanes + v] * spectra[k, lanes + v]
            powers[k, v] = max(powers[k, v] + own_rate * (min(power, HUGE) - powers[k, v]), TINY)
    for k in range(outputs):  # an output that leads in most bins is believed in the others
        lead = fill(0)
        for v in range(lanes):
            lead += powers[k, v] / _sum(powers, outputs, v)
        for v in range(lanes):
            gains[k, v] = powers[k, v] / _sum(powers, outputs, v) * total(lead)
    for v in range(lanes):
        everyone = _sum(powers, outputs, v)
        powers[outputs, v] += recent_rate * (everyone - powers[outputs, v])
        leakage = min(LEAKAGE * powers[outputs, v] / everyone, 1e3) * _sum(gains, outputs, v)
        for k in range(outputs):
            gains[k, v] /= gains[k, v] + leakage
        for part in (v, lanes + v):
            spare = fill(0)
            for k in range(outputs):
                spectra[k, part] *= gains[k, v] - 1
                spare -= spectra[k, part]
            spare /= _sum(gains, outputs, v)
            for k in range(outputs):
                spectra[k, part] += gains[k, v] * spare


@jitable
def _sum(rows: Array, count: int, lane: int) -> Array:
    value: Array = rows[0, lane]
    for k in range(1, count):
        value += rows[k, lane]
    return value
