"""The model's likelihood, and the sums over remembered frames that improve it.

In each bin the components y = Qx are independent, and component m has the variance
Σₖ gains[k, m] · level[k], as in FastMNMF (Sekiguchi et al. 2020). Source k's level is predicted
from its power elsewhere in the frame: over a broad band, in the two bins next door, and at the
harmonics. Bands overlap as triangles, and `position` says where among them a bin lies. One more
source is the steady background: frames are scaled to unit energy, so its level is how faint
they were.

Shapes: D components, K sources, F bins, T remembered frames, B bands.
"""

from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable, kernel
from lielearn.lanes import as_lanes, fill, rough_log, total, totals, vectors

ONE = np.float32(1)
TINY = np.float32(1e-30)
HARMONIC_SHARE = np.float32(0.3)  # of the detail; neighbours alone can split a steady pitch
NOWHERE = -10.0  # the position of a bin that only fills a vector
MISFIT_EVERY = 32  # bins: the misfit is only reported


class Parameters(NamedTuple):
    """The model of a run of bins."""

    demixer: Array  # (D, D, F)
    gains: Array  # (K + 1, D, F)
    loading: Array  # (D, F): what a faint noise at every input adds to each component's power
    heard: Array  # (D, F): the reference microphone's row of the demixer's inverse
    position: Array  # (F,)


class Sums(NamedTuple):
    """Weighted means over the remembered frames, with v for a component's variance."""

    gradient: Array  # (D, D, F): yₘ ȳₙ / vₘ
    curvature: Array  # (D, D, F): |yₙ|² / vₘ
    precision: Array  # (D, F): faintness / vₘ
    growth: Array  # (K + 1, D, F): above 1 where a gain should rise
    misfit: Array  # (F / MISFIT_EVERY,): Σₘ log vₘ + |yₘ|² / vₘ


@kernel
def revisit(
    model: Parameters,
    frames: Array,
    weights: Array,
    faintness: Array,
    band_levels: Array,
    detail: float,
    bins: tuple[int, int],
    powers: Array,
    band_sums: Array,
    sums: Sums,
) -> None:
    """Fill `sums` for a range of bins from `frames` (T / WIDTH, F, 2, D, WIDTH), which are real
    and imaginary parts.

    `detail` is the share of a level that comes from single bins and not from `band_levels`
    (K, B, T). The sources' `powers` (F, K, T) are improved, and added up in `band_sums`.
    """
    size, sources, count = len(model.demixer), len(band_levels), len(weights)
    x, weight, faint = as_lanes(frames), as_lanes(weights), as_lanes(faintness)
    bands, held, band_sum = as_lanes(band_levels), as_lanes(powers), as_lanes(band_sums)
    real, imag, power = vectors(size, count), vectors(size, count), vectors(size, count)
    precision, surprise = vectors(size, count), vectors(size, count)
    level, explained = vectors(sources + 1, count), vectors(sources, count)
    gains, lanes = np.empty((sources + 1, size), np.float32), len(weight)
    for t in range(lanes):
        level[sources, t] = faint[t]
    for f in range(max(bins[0], 0), bins[1]):
        _demix_frames(model, f, x, faint, real, imag, power)
        band = np.uint64(model.position[f])
        above, upper = band + np.uint64(1), model.position[f] - np.float32(band)
        for k in range(sources + 1):
            for m in range(size):
                gains[k, m] = model.gains[k, m, f]
        for k in range(sources):
            for t in range(lanes):
                level[k, t] = (ONE - upper) * bands[k, band, t] + upper * bands[k, above, t]
        if detail:
            _add_detail(held, f, np.float32(detail), level)
        explain(power, gains, level, weight, precision, surprise, explained)

        for k in range(sources):
            mean = fill(TINY)
            for t in range(lanes):
                mean += explained[k, t] * weight[t]
            scale = ONE / total(mean)  # scale belongs to the gains, so that bins are comparable
            for t in range(lanes):
                held[f, k, t] = value = explained[k, t] * scale
                band_sum[k, band, t] += (ONE - upper) * value
                band_sum[k, above, t] += upper * value
        if f % MISFIT_EVERY == 0:
            sums.misfit[f // MISFIT_EVERY] = _misfit(power, precision, weight)
        _sum_gains(gains, level, precision, surprise, f, sums)
        _sum_pairs(real, imag, power, precision, f, sums)


@jitable
def _gain(gains: Array, k: int, m: int, lane: int) -> Array:
    """Gains differ between lanes that are bins, but not between lanes that are frames."""
    gain: Array = gains[k, m] if gains.ndim == 2 else gains[k, m, lane]
    return gain


@jitable
def explain(
    power: Array,
    gains: Array,
    level: Array,
    weight: Array,
    precision: Array,
    surprise: Array,
    explained: Array,
) -> None:
    """From `power` (D, n), `level` (K + 1, n) and a positive `weight` (n,), fill `precision` with
    weight / v, `surprise` with weight · |y|² / v², and `explained` (K, n) with the levels after
    one multiplicative step."""
    (sources, lanes), size = level.shape, len(power)
    for i in range(lanes):
        first, second, third, share = level[0, i], level[1, i], level[2, i], weight[i]
        more_0 = less_0 = more_1 = less_1 = fill(0)
        for m in range(size):  # there are always two sources and the background
            gain_0, gain_1 = _gain(gains, 0, m, i), _gain(gains, 1, m, i)
            variance = gain_0 * first + gain_1 * second + _gain(gains, 2, m, i) * third
            for k in range(3, sources):
                variance += _gain(gains, k, m, i) * level[k, i]
            inverse = ONE / variance
            precision[m, i] = less = share * inverse
            surprise[m, i] = more = power[m, i] * inverse * less
            more_0, less_0 = more_0 + gain_0 * more, less_0 + gain_0 * less
            more_1, less_1 = more_1 + gain_1 * more, less_1 + gain_1 * less
        explained[0, i], explained[1, i] = first * (more_0 / less_0), second * (more_1 / less_1)
        for k in range(2, sources - 1):
            more = less = fill(0)
            for m in range(size):
                more += _gain(gains, k, m, i) * surprise[m, i]
                less += _gain(gains, k, m, i) * precision[m, i]
            explained[k, i] = level[k, i] * (more / less)


@jitable
def _demix_frames(
    model: Parameters, f: int, x: Array, faintness: Array, real: Array, imag: Array, power: Array
) -> None:
    size, lanes = real.shape
    for m in range(0, size, 2):  # two rows a pass halve the loads; an odd one is done twice
        o = min(m + 1, size - 1)
        for t in range(lanes):
            re_m = im_m = re_o = im_o = fill(0)
            for n in range(size):
                a, b = x[t, f, 0, n, 0], x[t, f, 1, n, 0]
                p, q = model.demixer[m, n, f], model.demixer[o, n, f]
                re_m, im_m = re_m + p.real * a - p.imag * b, im_m + p.real * b + p.imag * a
                re_o, im_o = re_o + q.real * a - q.imag * b, im_o + q.real * b + q.imag * a
            real[m, t], imag[m, t], real[o, t], imag[o, t] = re_m, im_m, re_o, im_o
            power[m, t] = re_m * re_m + im_m * im_m + model.loading[m, f] * faintness[t]
            power[o, t] = re_o * re_o + im_o * im_o + model.loading[o, f] * faintness[t]


@jitable
def _add_detail(powers: Array, f: int, detail: np.float32, level: Array) -> None:
    top = len(powers) - 1
    below, above = abs(f - 1), top - abs(top - f - 1)
    second, third = (2 * f, 3 * f) if 3 * f <= top else (below, above)
    harmonic = detail * HARMONIC_SHARE / np.float32(2)
    near = detail / np.float32(2) - harmonic
    for k in range(powers.shape[1]):
        for t in range(level.shape[1]):
            level[k, t] = (
                (ONE - detail) * level[k, t]
                + near * (powers[below, k, t] + powers[above, k, t])
                + harmonic * (powers[second, k, t] + powers[third, k, t])
            )


@jitable
def _misfit(power: Array, precision: Array, weights: Array) -> float:
    misfit = fill(0)
    for m in range(len(power)):
        for t in range(len(weights)):
            inverse = precision[m, t] / weights[t]
            misfit += weights[t] * (power[m, t] * inverse - rough_log(inverse))
    return float(total(misfit))


@jitable
def _sum_gains(
    gains: Array, level: Array, precision: Array, surprise: Array, f: int, sums: Sums
) -> None:
    (sources, size), lanes = gains.shape, level.shape[1]
    for m in range(size):
        own = np.float32(0)
        for a in range(0, sources, 3):  # three a pass; the last may be done again
            b, c = min(a + 1, sources - 1), min(a + 2, sources - 1)
            more_a = less_a = more_b = less_b = more_c = less_c = fill(TINY)
            for t in range(lanes):
                more, less = surprise[m, t], precision[m, t]
                more_a, less_a = more_a + level[a, t] * more, less_a + level[a, t] * less
                more_b, less_b = more_b + level[b, t] * more, less_b + level[b, t] * less
                more_c, less_c = more_c + level[c, t] * more, less_c + level[c, t] * less
            up_a, down_a, up_b, down_b, up_c, down_c = totals(
                (more_a, less_a, more_b, less_b, more_c, less_c)
            )
            sums.growth[a, m, f], sums.growth[b, m, f] = up_a / down_a, up_b / down_b
            sums.growth[c, m, f], sums.precision[m, f] = up_c / down_c, down_c
            own += gains[a, m] * up_a + gains[b, m] * up_b * (b > a) + gains[c, m] * up_c * (c > b)
        sums.curvature[m, m, f] = own


@jitable
def _sum_pairs(
    real: Array, imag: Array, power: Array, precision: Array, f: int, sums: Sums
) -> None:
    size, lanes = real.shape
    for m in range(size):
        for n in range(m):
            re_m = im_m = re_n = im_n = over_m = over_n = fill(0)
            for t in range(lanes):
                re = real[m, t] * real[n, t] + imag[m, t] * imag[n, t]
                im = imag[m, t] * real[n, t] - real[m, t] * imag[n, t]
                re_m += re * precision[m, t]
                im_m += im * precision[m, t]
                re_n += re * precision[n, t]
                im_n -= im * precision[n, t]
                over_m += power[n, t] * precision[m, t]
                over_n += power[m, t] * precision[n, t]
            a, b, c, d, sums.curvature[m, n, f], sums.curvature[n, m, f] = totals(
                (re_m, im_m, re_n, im_n, over_m, over_n)
            )
            sums.gradient[m, n, f], sums.gradient[n, m, f] = complex(a, b), complex(c, d)
