"""Separate one new frame: fit the sources' levels to it, then apply their Wiener filters.

Shapes are those of `likelihood`. Here the vector lanes are bins.
"""

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable, kernel
from lielearn.rooms.likelihood import ONE, TINY, Parameters, explain

DETAILS = (0.0, 0.0, 0.9)  # for each fit, the share of a level that the bins next door predict
LOYALTY = np.float32(0.7)  # a source starts from its own last levels, and partly from everyone's


@kernel
def stack_frame(
    spectra: Array, history: Array, microphones: Array, low: Array, high: Array
) -> float:
    """Fill each zone's stack (2, rows, F) with real and imaginary parts, at unit energy.

    The rows are the `microphones` of `spectra` (M, bins), and then of `history`
    (hops, M, low bins), the newest first. Returns the energy that was taken out.
    """
    count, split, bins = len(microphones), low.shape[2], low.shape[2] + high.shape[2]
    energy = 0.0
    for m in microphones:
        for f in range(bins):
            energy += np.float64(spectra[m, f].real) ** 2 + np.float64(spectra[m, f].imag) ** 2
    energy /= count * bins
    scale = np.float32(energy**-0.5)
    for row in range(low.shape[1]):
        m, age = microphones[row % count], row // count
        _split(history[age - 1, m] if age else spectra[m], scale, low, row)
        if not age:
            _split(spectra[m, split:], scale, high, row)
    return float(energy)


@jitable
def _split(values: Array, scale: np.float32, stack: Array, row: int) -> None:
    for f in range(stack.shape[2]):
        stack[0, row, f], stack[1, row, f] = scale * values[f].real, scale * values[f].imag


@kernel
def separate_frame(
    low: Parameters,
    high: Parameters,
    stacks: tuple[Array, Array],
    heard: tuple[Array, Array],
    blend: Array,
    last_sums: Array,
    last_energy: float,
    faintness: float,
) -> tuple[Array, float, Array, Array, Array]:
    """Separate a frame, given as a stack (2, D or more, F) for each of the two zones.

    `heard` is the reference microphone's row of each mixer. `blend` (B, B) makes levels of band
    sums (2, K, B), and the last frame's are the starting point. Returns the images (K, all bins),
    the background's level, each zone's powers (K, F) and the band sums.
    """
    zones, sources = (low, high), last_sums.shape[1]
    parts = _demix(low, stacks[0]), _demix(high, stacks[1])
    split, bins = len(low.position), len(high.position)
    powers = np.zeros((sources, split), np.float32), np.zeros((sources, bins), np.float32)
    faintness = _limit_background(high, parts[1][1], faintness)

    levels, band_sums = _levels(last_sums, blend), np.zeros_like(last_sums)
    for b in range(len(blend)):
        shared = np.float32(0)
        for k in range(sources):
            shared += (ONE - LOYALTY) / sources * levels[k, b]
        for k in range(sources):
            levels[k, b] = (LOYALTY * levels[k, b] + shared) * last_energy + 1e-3 * faintness

    images = np.zeros((sources, split + bins), np.complex64)
    for detail in DETAILS:
        for z in range(2):
            zone, (components, power) = zones[z], parts[z]
            level = _fit(zone, power, faintness, levels, detail, powers[z], band_sums[z])
            if detail:
                _wiener(zone.gains, components, level, powers[z], heard[z], images, z * split)
        levels = _levels(band_sums, blend)
    return images, faintness, powers[0], powers[1], band_sums


@jitable
def _levels(band_sums: Array, blend: Array) -> Array:
    levels = np.full(band_sums.shape[1:], np.float32(1e-6))
    for k in range(len(levels)):
        for b in range(len(blend)):
            for c in range(len(blend)):
                levels[k, c] += (band_sums[0, k, b] + band_sums[1, k, b]) * blend[b, c]
    return levels


@jitable
def _demix(model: Parameters, stack: Array) -> tuple[Array, Array]:
    """The components of one frame's `stack` (2, D or more, F), and their power, both (D, F)."""
    size, bins = model.loading.shape
    components, power = np.zeros((size, bins), np.complex64), np.empty((size, bins), np.float32)
    for m in range(size):
        for n in range(size):
            for f in range(bins):
                components[m, f] += model.demixer[m, n, f] * complex(stack[0, n, f], stack[1, n, f])
        for f in range(bins):
            y = components[m, f]
            power[m, f] = y.real**2 + y.imag**2 + model.loading[m, f]
    return components, power


@jitable
def _limit_background(model: Parameters, power: Array, faintness: float) -> float:
    """Lower `faintness` until the background is not far above a frame's `power` (D, F).

    Without this, speech would be taken for noise after the input's gain is turned down.
    """
    for _ in range(16):
        below, limit = 0, np.float32(0.03 * faintness)
        for m in range(len(power)):
            for f in range(power.shape[1]):
                below += power[m, f] < limit * model.gains[-1, m, f]
        if below < 0.15 * power.size:
            break
        faintness /= 3
    return faintness


@jitable
def _fit(
    model: Parameters,
    power: Array,
    faintness: float,
    band_levels: Array,
    detail: float,
    powers: Array,
    band_sums: Array,
) -> Array:
    """Improve the sources' `powers` (K, F) in one frame, and write their `band_sums` (K, B).

    Returns the levels, (K, F), that `band_levels` (K, B) and the old powers predicted.
    """
    sources, bins = powers.shape
    level = np.zeros((sources + 1, bins), np.float32)
    level[sources] = faintness
    broad, near = np.float32(1 - detail), np.float32(detail / 2)
    bands = range(int(model.position[0]), int(model.position[-1]) + 2)
    for k in range(sources):
        for b in bands:
            for f in range(bins):
                level[k, f] += broad * band_levels[k, b] * _triangle(model.position[f], b)
        for f in range(bins - 2 if detail else 0):
            level[k, f + 1] += near * (powers[k, f] + powers[k, f + 2])
    precision, scratch = np.empty_like(power), np.empty(bins, np.float32)
    explain(power, model.gains, level, precision, np.empty_like(power), powers, scratch)
    for k in range(sources):
        for b in bands:
            total = TINY
            for f in range(bins):
                total += powers[k, f] * _triangle(model.position[f], b)
            band_sums[k, b] = total
    return level


@jitable
def _wiener(
    gains: Array,
    components: Array,
    level: Array,
    powers: Array,
    heard: Array,
    images: Array,
    first: int,
) -> None:
    """Add each source to `images` from bin `first` on, as the components are `heard` (D, F)."""
    (sources, bins), size = powers.shape, len(components)
    for k in range(sources):  # half way from the prediction to what this bin says
        for f in range(bins):
            level[k, f] = np.sqrt(level[k, f] * powers[k, f])
    variance, scaled = np.empty(bins, np.float32), np.empty(bins, np.complex64)
    for m in range(size):
        variance[:] = TINY
        for k in range(sources + 1):
            for f in range(bins):
                variance[f] += gains[k, m, f] * level[k, f]
        for f in range(bins):
            scaled[f] = heard[m, f] * components[m, f] * (ONE / variance[f])
        for k in range(sources):
            image = images[k, first:]
            for f in range(bins):
                image[f] += scaled[f] * (gains[k, m, f] * level[k, f])


@jitable
def _triangle(position: np.float32, band: int) -> np.float32:
    return max(np.float32(0), ONE - abs(position - np.float32(band)))
