"""Put the sources of every bin in the same order, by their delays and by their timing.

Shapes: K sources, P microphone pairs, F bins, T remembered frames.
"""

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable, kernel
from lielearn.lanes import (
    WIDTH,
    as_lanes,
    conjugate,
    fill,
    root,
    rough_fourth_root,
    square,
    total,
    vectors,
)
from lielearn.rooms.transforms import signals_of, spectra_of

ONE = np.float32(1)
TINY = np.float32(1e-20)

# Bins are about 7.8 Hz apart at every sample rate.
PIVOT = 128  # the order spreads up and down from 1 kHz, where it is surest
VOICE = (20, 400)  # the bins whose loudness makes a talker's envelope
LOWEST_PITCH = 9
DECIDING_BINS = 384  # between two delays that one source shows
LONGEST_DELAY = 1 / 32  # of a frame: 4 ms, or 1.4 m

# The weights of the cues below and above the pivot. An echo can fake a delay in a low bin.
DELAY = (0.8, 6.0)
ONE_PAIR_DELAY = 1.6
ENVELOPE = (4.0, 3.0)
NEIGHBOURS = (1.0, 3.0)
NEIGHBOURS_RATE = (0.15, 0.03)
HARMONICS = 4.0
MARGIN = 0.05
PURE = 0.55  # the share of a correlation in its peak, above which paths count as delays
SETTLED = 0.6  # maturity. Before it, the lower bins are no surer than the others.


def delay_scores(phases: Array, bins: int, maturity: float) -> Array:
    """How well source k's `phases` (K, P, F) in each of `bins` fit source j's delays: (K, K, F).

    Delays count for more while there are few frames to judge timing by (`maturity` below 1), and
    for little when the paths are not delays at all.
    """
    size = 2 * bins - 2
    correlation = signals_of(phases, size)
    purity = _keep_delays(correlation)
    if purity > PURE and maturity >= SETTLED:
        # If half of the bins are out of order, both delays show and each half confirms itself.
        lower = np.maximum(signals_of(phases[..., :DECIDING_BINS], size), 0)
        correlation *= np.square(np.square(lower / (lower.max(2, keepdims=True) + TINY)))
    trust = min(1, purity / PURE) ** (4 * min(1, 3 * maturity))
    return _compare(phases, spectra_of(correlation, size), bins, trust / maturity**2)


@kernel
def _keep_delays(correlation: Array) -> float:
    """Sharpen (K, P, lags) in place, and clear the lags that no array has.

    Returns the share of the purest source's correlation that lies in its peaks.
    """
    size, purity = correlation.shape[2], 0.0
    reach = round(LONGEST_DELAY * size)
    for k in range(len(correlation)):
        direct = whole = TINY
        for p in range(correlation.shape[1]):
            lags, peak = correlation[k, p], 0
            for lag in range(size - 2 * reach - 1):
                lags[np.uint64(lag + reach + 1)] = 0
            for lag in range(-reach, reach + 1):
                whole += lags[lag] ** 2
                peak = lag if lags[lag] > lags[peak] else peak
            direct += lags[peak - 1] ** 2 + lags[peak] ** 2 + lags[peak + 1] ** 2
            for lag in range(-reach, reach + 1):
                lags[lag] = max(lags[lag], 0) ** 2
        purity = max(purity, float(direct / whole))
    return purity


@kernel
def describe(
    mixer: Array,
    gains: Array,
    pairs: Array,
    reference: int,
    first: int,
    phases: Array,
    strength: Array,
) -> None:
    """From bin `first` on, write each source's `phases` (K, P, F) between `pairs` (P, 2), and its
    `strength` (K, F)."""
    paths, gain, phase = as_lanes(mixer), as_lanes(gains), as_lanes(phases)
    for k in range(len(phase)):
        for v in range(gain.shape[2]):
            heard = fill(0)
            for m in range(len(paths)):
                heard += gain[k, m, v] * square(paths[reference, m, v])
            as_lanes(strength)[k, first // WIDTH + v] = heard
            for p in range(len(pairs)):
                i, j, z = pairs[p, 0], pairs[p, 1], fill(0j)
                for m in range(len(paths)):
                    z += paths[i, m, v] * conjugate(paths[j, m, v]) * gain[k, m, v]
                phase[k, p, first // WIDTH + v] = z / root(square(z) + TINY**1.5)


@kernel
def _compare(phases: Array, expectations: Array, bins: int, weight: float) -> Array:
    phase, expected = as_lanes(phases), as_lanes(expectations)
    sources, pairs, lanes = phase.shape
    for k in range(sources):
        for p in range(pairs):
            energy = fill(TINY)
            for v in range(lanes):
                energy += square(expected[k, p, v])
            for v in range(lanes):
                expected[k, p, v] *= np.sqrt(bins / total(energy))
    result = np.empty((sources, sources, lanes * WIDTH), np.float32)
    scores = as_lanes(result)
    for v in range(lanes):
        likeness = widest = fill(0)
        for k in range(sources):
            for j in range(sources):
                scores[k, j, v] = _inner(phase, k, expected, j, v)
            for j in range(k):
                norms = _inner(expected, k, expected, k, v) * _inner(expected, j, expected, j, v)
                likeness += _inner(expected, k, expected, j, v) / root(norms + TINY)
                gain = scores[k, j, v] + scores[j, k, v] - scores[k, k, v] - scores[j, j, v]
                widest = max(widest, max(gain, 0 - gain))
        # Where the sources lie close together, as in low bins, a small difference says much.
        scale = weight * DELAY[1] / pairs / (1.03 - likeness * (2 / (sources * sources - sources)))
        if v * WIDTH < PIVOT:
            scale *= DELAY[0] / max(DELAY[1], scale * widest / (weight + TINY))
        elif pairs == 1:  # but one pair's echoes say as much
            scale = fill(weight * ONE_PAIR_DELAY)
        for k in range(sources):
            for j in range(sources):
                scores[k, j, v] *= scale
    for k in range(sources):
        for j in range(sources):
            result[k, j, 0] = 0  # no delay shows at 0 Hz, where only rounding would be magnified
    return result


@kernel
def align(powers: Array, strength: Array, emphasis: Array, delays: Array) -> Array:
    """Reorder `powers` (F, K, T) and `strength` (K, F) in place; return where each row came from.

    A bin is compared only with bins already settled, so a wrong band cannot confirm itself.
    `emphasis` (T,) restores each frame's loudness, and is 0 for slots that hold nothing.
    """
    bins, sources, count = len(powers), powers.shape[1], len(emphasis)
    held, loudness = as_lanes(powers), _loudness(powers, strength, emphasis)
    envelope, neighbours, guide = (
        vectors(sources, count),
        vectors(sources, count),
        vectors(1, count),
    )
    _add_up(loudness, VOICE[0], min(VOICE[1], bins), ONE, envelope)
    _add_up(loudness, VOICE[0], min(VOICE[1], bins), ONE, neighbours)
    order, scores = np.empty((sources, bins), np.int64), np.empty((sources, sources), np.float32)
    lanes, envelope_norms = guide.shape[1], np.empty(sources, np.float32)
    for t in range(lanes):
        guide[0, t] = fill(0)
    for j in range(sources):
        envelope_norms[j] = _norm(envelope, j)
    for turn in range(bins):
        f = PIVOT + turn if PIVOT + turn < bins else bins - 1 - turn
        side = int(f >= PIVOT)
        if f == PIVOT - 1:
            _add_up(loudness, PIVOT, PIVOT + 8, np.float32(1 / 8), neighbours)
        for j in range(sources):
            a = np.float32(0)
            if LOWEST_PITCH <= f < PIVOT:
                for t in range(lanes):
                    harmonics = fill(0)
                    for h in (2 * f - 1, 2 * f, 2 * f + 1, 3 * f - 1, 3 * f, 3 * f + 1, 4 * f):
                        harmonics += loudness[h * sources + j, t]
                    guide[0, t] = harmonics
                a = np.float32(HARMONICS) / _norm(guide, 0)
            b = np.float32(ENVELOPE[side]) / envelope_norms[j]
            c = np.float32(NEIGHBOURS[side]) / _norm(neighbours, j)
            for k in range(sources):
                score = fill(0)
                for t in range(lanes):
                    cue = a * guide[0, t] + b * envelope[j, t] + c * neighbours[j, t]
                    score += loudness[f * sources + k, t] * cue
                scores[k, j] = delays[k, j, f] + total(score)
            order[j, f] = j
        # Swap pairs while that helps: K² work a swap, where trying every order would cost K!.
        while True:
            best, one, two = MARGIN, 0, 0
            for k in range(sources):
                for j in range(k):
                    gain = scores[k, j] + scores[j, k] - scores[k, k] - scores[j, j]
                    if gain > best:
                        best, one, two = gain, k, j
            if one == two:
                break
            order[one, f], order[two, f] = order[two, f], order[one, f]
            strength[one, f], strength[two, f] = strength[two, f], strength[one, f]
            for j in range(sources):
                scores[one, j], scores[two, j] = scores[two, j], scores[one, j]
            _swap(loudness, f * sources + one, f * sources + two)
            _swap(held[f], one, two)
        rate = np.float32(NEIGHBOURS_RATE[side])
        for k in range(sources):
            for t in range(lanes):
                neighbours[k, t] += rate * (loudness[f * sources + k, t] - neighbours[k, t])
    return order


@jitable
def _loudness(powers: Array, strength: Array, emphasis: Array) -> Array:
    """The fourth root of power, centred, and of unit norm in each bin: (F · K, T) as vectors."""
    (bins, sources, _), power, weight = powers.shape, as_lanes(powers), as_lanes(emphasis)
    loudness, held = vectors(bins * sources, len(emphasis)), vectors(1, len(emphasis))
    count = fill(0)
    for t in range(len(weight)):
        held[0, t] = min(weight[t] * 1e6, 1)
        count += held[0, t]
    share = ONE / total(count)
    for f in range(bins):
        squares = fill(TINY)
        for k in range(sources):
            row, mean = f * sources + k, fill(0)
            for t in range(len(weight)):
                loudness[row, t] = rough_fourth_root(power[f, k, t] * strength[k, f]) * weight[t]
                mean += loudness[row, t]
            centre = total(mean) * share
            for t in range(len(weight)):
                loudness[row, t] -= centre * held[0, t]
                squares += loudness[row, t] * loudness[row, t]
        scale = ONE / np.sqrt(total(squares))
        for row in range(f * sources, (f + 1) * sources):
            for t in range(len(weight)):
                loudness[row, t] *= scale
    return loudness


@jitable
def _add_up(loudness: Array, first: int, last: int, scale: np.float32, sums: Array) -> None:
    sources, lanes = sums.shape
    for k in range(sources):
        for t in range(lanes):
            value = fill(0)
            for f in range(first, last):
                value += loudness[f * sources + k, t]
            sums[k, t] = scale * value


@jitable
def _norm(rows: Array, row: int) -> np.float32:
    squares = fill(TINY)
    for t in range(rows.shape[1]):
        squares += rows[row, t] * rows[row, t]
    return np.float32(np.sqrt(total(squares)))


@jitable
def _swap(rows: Array, one: int, two: int) -> None:
    for t in range(rows.shape[1]):
        rows[one, t], rows[two, t] = rows[two, t], rows[one, t]


@jitable
def _inner(left: Array, k: int, right: Array, j: int, v: int) -> Array:
    """The real inner product, over the pairs, of two sources in (K, P, vectors)."""
    inner: Array = fill(0)
    for p in range(left.shape[1]):
        inner += (left[k, p, v] * conjugate(right[j, p, v])).real
    return inner


@kernel
def reorder(gains: Array, order: Array, first: int) -> None:
    """Put the sources of `gains` (K + 1, D, F) in the `order` (K, all bins) from bin `first` on."""
    _, size, bins = gains.shape
    old = gains.copy()
    for k in range(len(order)):
        for f in range(min(bins, order.shape[1] - first)):
            for m in range(size if order[k, first + f] != k else 0):
                gains[k, m, f] = old[order[k, first + f], m, f]
