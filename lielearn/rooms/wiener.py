"""Separate one new frame: fit the sources' levels to it, then apply their Wiener filters.

Shapes are those of `likelihood`. Here the vector lanes are bins, and V counts vectors.
"""

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable, kernel
from lielearn.lanes import WIDTH, as_lanes, fill, root, scratch, square, total, vectors
from lielearn.rooms.likelihood import ONE, TINY, Parameters, explain

DETAILS = (0.0, 0.0, 0.9)  # for each fit, the share of a level that the bins next door predict
LOUDEST = 2  # the sources' power in a frame, over the reference microphone's
SPAN = 3  # the most bands that one vector of bins touches
LOYALTY = np.float32(0.7)  # a source starts from its own last levels, and partly from everyone's


@kernel
def stack_frame(
    spectra: Array, history: Array, microphones: Array, bins: int, low: Array, high: Array
) -> float:
    """Fill each zone's stack (2, rows, F) with real and imaginary parts, at unit energy.

    The rows are the `microphones` of `spectra` (M, `bins` or more), and then of `history`
    (hops, M, low bins), the newest first, which takes this frame in. Returns the energy that was
    taken out.
    """
    count, split = len(microphones), low.shape[2]
    energy = 0.0
    for m in microphones:
        for f in range(bins):
            energy += np.float64(spectra[m, f].real) ** 2 + np.float64(spectra[m, f].imag) ** 2
    energy /= count * bins
    scale = np.float32(energy**-0.5)
    for row in range(low.shape[1] + count):
        age, m = row // count - 1, microphones[row % count]
        values = history[age - 1, m] if age > 0 else spectra[m, :split]
        stack, at = low, row - count
        if age < 0:
            values, stack, at = spectra[m, split:bins], high, row
        for f in range(len(values)):
            stack[0, at, f], stack[1, at, f] = scale * values[f].real, scale * values[f].imag
    for age in range(len(history) - 1, -1, -1):
        for m in range(len(spectra)):
            newer, older = as_lanes(history[age - 1, m] if age else spectra[m]), history[age, m]
            for v in range(split // WIDTH):
                as_lanes(older)[v] = newer[v]
    return float(energy)


@kernel
def separate_frame(
    zones: tuple[Parameters, Parameters],
    stacks: tuple[Array, Array],
    bins: int,
    reference: int,
    blend: Array,
    last_sums: Array,
    last_energy: float,
    faintness: float,
    low_powers: Array,
    band_sums: Array,
    images: Array,
) -> float:
    """Separate a frame, given as a stack (2, D or more, F) for each of the two zones.

    `blend` (B, B) makes levels of band sums (2, K, B), and the last frame's are the starting
    point. Fills the `low_powers` (K, F), the `band_sums` and the `images` (K, both zones' F),
    and returns the background's level, or NaN if the arithmetic has overflowed.
    """
    sources, split = len(images), stacks[0].shape[2]
    parts = _demix(zones[0], stacks[0]), _demix(zones[1], stacks[1])
    powers = low_powers, scratch(sources, stacks[1].shape[2])
    faintness = _limit_background(zones[1], parts[1][2], bins - split, faintness)

    levels = scratch(sources, len(blend))
    _blend(last_sums, blend, levels)
    for b in range(len(blend)):
        shared = np.float32(0)
        for k in range(sources):
            shared += (ONE - LOYALTY) / sources * levels[k, b]
        for k in range(sources):
            levels[k, b] = (LOYALTY * levels[k, b] + shared) * last_energy + 1e-3 * faintness

    for detail in DETAILS:
        for z in range(2):
            zone, (real, imag, power) = zones[z], parts[z]
            level = _fit(zone, power, faintness, levels, detail, powers[z], band_sums[z])
            if detail:
                _wiener(zone, real, imag, level, powers[z], images, z * split // WIDTH)
        _blend(band_sums, blend, levels)
    return faintness if _restrain(as_lanes(images), stacks, reference) else np.nan


@jitable
def _restrain(images: Array, stacks: tuple[Array, Array], reference: int) -> bool:
    """Turn down a sound that the model has never heard, and so takes for parts that cancel."""
    heard = loudness = fill(0)
    for z in range(2):
        x = as_lanes(stacks[z])
        for v in range(x.shape[2]):
            heard += square(complex(x[0, reference, v], x[1, reference, v]))
    for k in range(len(images)):
        for v in range(images.shape[1]):
            loudness += square(images[k, v])
    allowed = LOUDEST * total(heard) / total(loudness)
    for k in range(len(images) if allowed < 1 else 0):
        for v in range(images.shape[1]):
            images[k, v] *= np.sqrt(allowed)
    return bool(total(loudness) < np.inf)


@jitable
def _blend(band_sums: Array, blend: Array, levels: Array) -> None:
    for k in range(len(levels)):
        for c in range(len(blend)):
            level = np.float32(1e-6)
            for b in range(len(blend)):
                level += (band_sums[0, k, b] + band_sums[1, k, b]) * blend[b, c]
            levels[k, c] = level


@jitable
def _demix(model: Parameters, stack: Array) -> tuple[Array, Array, Array]:
    """The real and imaginary parts of the components of a `stack`, and their power, all (D, V)."""
    (size, bins), x = model.loading.shape, as_lanes(stack)
    demixer, loading = as_lanes(model.demixer), as_lanes(model.loading)
    real, imag, power = vectors(size, bins), vectors(size, bins), vectors(size, bins)
    for m in range(size):
        for v in range(power.shape[1]):
            y = component(demixer, x, m, v)
            real[m, v], imag[m, v], power[m, v] = y.real, y.imag, square(y) + loading[m, v]
    return real, imag, power


@jitable
def component(demixer: Array, stack: Array, m: int, v: int) -> Array:
    """One vector of row `m` of a `demixer` (D, D, V) times a `stack` (2, D or more, V)."""
    y: Array = fill(0j)
    for n in range(len(demixer)):
        y += demixer[m, n, v] * complex(stack[0, n, v], stack[1, n, v])
    return y


@jitable
def _limit_background(model: Parameters, power: Array, bins: int, faintness: float) -> float:
    """Lower `faintness` until the background is not far above a frame's `power` (D, V).

    Without this, speech would be taken for noise after the input's gain is turned down.
    """
    background, position = as_lanes(model.gains[-1]), as_lanes(model.position)
    for _ in range(16):
        below, limit = fill(0), np.float32(0.03 * faintness)
        for m in range(len(power)):
            for v in range(len(position)):
                below += (limit * background[m, v] > power[m, v]) * (position[v] > 0)
        if total(below) < 0.15 * len(power) * bins:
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

    Returns the levels, (K + 1, V), that `band_levels` (K, B) and the old powers predicted.
    """
    (sources, bins), (size, lanes) = powers.shape, power.shape
    position, held = as_lanes(model.position), as_lanes(powers)
    level, row = vectors(sources + 1, bins), scratch(1, bins + 2 * WIDTH)[0]
    middle, below, above = as_lanes(row), as_lanes(row[WIDTH - 1 :]), as_lanes(row[WIDTH + 1 :])
    middle[0] = middle[lanes + 1] = fill(0)
    for k in range(sources):
        for v in range(lanes):
            level[sources, v], broad = fill(faintness), fill(0)
            first = _first_band(model.position[v * WIDTH], band_levels.shape[1])
            for b in range(first, first + SPAN):
                broad += band_levels[k, b] * _triangle(position[v], b)
            level[k, v] = (1 - detail) * broad
            middle[v + 1] = held[k, v]
        for v in range(lanes if detail else 0):
            level[k, v] += detail / 2 * (below[v] + above[v]) * (position[v] > -1)
    precision, surprise = vectors(size, bins), vectors(size, bins)
    for v in range(lanes):
        middle[v] = fill(1)
    explain(power, as_lanes(model.gains), level, middle, precision, surprise, held)
    for k in range(sources):
        for b in range(band_sums.shape[1]):
            middle[b] = fill(TINY)
        for v in range(lanes):
            first = _first_band(model.position[v * WIDTH], band_sums.shape[1])
            for b in range(first, first + SPAN):
                middle[b] += held[k, v] * _triangle(position[v], b)
        for b in range(band_sums.shape[1]):
            band_sums[k, b] = total(middle[b])
    return level


@jitable
def _wiener(
    model: Parameters,
    real: Array,
    imag: Array,
    level: Array,
    powers: Array,
    images: Array,
    first: int,
) -> None:
    """Write each source, as the reference microphone hears it, from vector `first` of `images`."""
    gains, heard, held = as_lanes(model.gains), as_lanes(model.heard), as_lanes(powers)
    (sources, lanes), image = held.shape, as_lanes(images)
    for v in range(lanes):
        for k in range(sources):  # half way from the prediction to what this bin says
            level[k, v] = root(level[k, v] * held[k, v])
        for m in range(len(real)):
            variance = fill(TINY)
            for k in range(sources + 1):
                variance += gains[k, m, v] * level[k, v]
            y = heard[m, v] * complex(real[m, v], imag[m, v]) / variance
            real[m, v], imag[m, v] = y.real, y.imag
        for k in range(sources):
            y = fill(0j)
            for m in range(len(real)):
                y += complex(real[m, v], imag[m, v]) * gains[k, m, v]
            image[k, first + v] = y * level[k, v]


@jitable
def _first_band(position: float, bands: int) -> int:
    return min(max(int(position), 0), bands - SPAN)


@jitable
def _triangle(position: Array, band: int) -> Array:
    weight: Array = max(min(position - (band - 1), (band + 1) - position), fill(0))
    return weight
