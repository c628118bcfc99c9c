"""What happens to a block before a learner sees it: spikes go, and it is centred and scaled."""

import math
from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable
from lielearn.tracking.algebra import square

GAUGES = np.dtype(
    [
        ("spikes", np.int64),  # samples left out
        ("samples", float),  # taken in
        ("level", float),  # running energy of a centred, scaled sample
        ("run", float),  # spikes in a row
        ("offset", float),  # running energy of a block's mean
        ("shifts", float),  # blocks in a row whose mean was far off
        ("faded", float),  # samples in a row that were next to nothing beside the level
    ]
)
_LEVEL_MEMORY = 256  # samples
_SHIFT = 25.0  # a block mean with this many times the usual energy is a jump
_FADED = 1e-6  # of the level
_FADING = 256  # samples


class Intake(NamedTuple):
    """Each channel's statistics, all (channels,)."""

    mean: Array
    mean_weight: Array  # samples behind the mean
    gain: Array  # multiplies the centred channel
    variance: Array  # kept only when standardising
    variance_weight: Array  # samples behind the variance
    gauges: Array  # (1,) of GAUGES


class Policy(NamedTuple):
    """How blocks are taken in."""

    center: bool
    standardize: bool
    spike: float  # a sample with this many times the running energy is a spike
    memory: float  # of the variances, in samples


class Verdict(NamedTuple):
    """What a block turned out to be."""

    usable: bool
    shifted: bool  # the mean has jumped
    faded: bool  # the signal has become so weak that all earlier statistics would swamp it


def blank_intake(channels: int, dtype: np.dtype[np.generic]) -> Intake:
    weight, variance, count = (np.zeros(channels) for _ in range(3))
    gauges = np.zeros(1, GAUGES)
    return Intake(np.zeros(channels, dtype), weight, np.ones(channels), variance, count, gauges)


def vet_intake(intake: Intake) -> None:
    """Raise ValueError if restored statistics are impossible."""
    if min(part.min() for part in intake[1:-1]) < 0:
        raise ValueError("the state's intake is out of range")


def prime(intake: Intake, policy: Policy, block: Array) -> None:
    """Start from the medians of a first block, so that even a spike in it is known as one."""
    seen = ~np.isnan(block)
    if policy.center:
        known = np.where(seen.any(axis=0), np.where(seen, block, np.nan), 0)
        intake.mean.real = _median(known.real)
        if np.iscomplexobj(block):
            intake.mean.imag = _median(np.where(np.isnan(known), np.nan, known.imag))
    energies = np.abs(block - intake.mean) ** 2
    if policy.standardize:
        typical = np.nan_to_num(_median(energies)) / 0.455  # a Gaussian's median square
        intake.gain[:] = np.where(typical > 0, typical, np.inf) ** -0.5
    intake.gauges["level"] = np.median(np.nansum(energies * intake.gain**2, axis=1))


def _median(columns: Array) -> Array:
    """Of each column's numbers. NumPy's own `nanmedian` warns of empty columns, and is slow."""
    middle = (~np.isnan(columns)).sum(axis=0, keepdims=True) // 2
    medians: Array = np.take_along_axis(np.sort(columns, axis=0), middle, axis=0)[0]
    return medians


@jitable
def is_flat(block: Array) -> bool:
    """Whether nothing moves in (samples, channels): silence, a stuck input, or all missing."""
    for j in range(block.shape[1]):
        first = block.dtype.type(0 if len(block) == 1 else np.nan)
        for t in range(len(block)):
            if first != first:
                first = block[t, j]
            elif block[t, j] != first and block[t, j] == block[t, j]:
                return False
    return True


@jitable
def centre(sample: Array, mean: Array, gain: Array, centred: Array) -> tuple[float, int]:
    """centred ← (sample − mean) · gain, 0 where missing. Returns its energy and the gaps' count."""
    energy, gaps = 0.0, 0
    for j in range(len(sample)):
        value = (sample[j] - mean[j]) * gain[j]
        missing = value != value
        centred[j] = value = 0 if missing else value
        energy += square(value)
        gaps += missing
    return energy, gaps


@jitable
def admit(
    intake: Intake, policy: Policy, block: Array, memory: float, centred: Array, gaps: Array
) -> Verdict:
    """Update the statistics from a block, the mean over `memory` samples, and centre the block.

    `gaps` gets each sample's count of missing entries. A spike counts as missing altogether.
    """
    mean, weight, gain, variance, count, _ = intake
    gauges, (size, channels) = intake.gauges[0], block.shape
    excess, seen, whole = np.zeros(channels, block.dtype), np.zeros(channels), 0
    total = 0.0
    for t in range(size):
        energy, gaps[t] = centre(block[t], mean, gain, centred[t])
        if 0 < policy.spike * gauges["level"] < energy:
            # The level gives way to a run of them, which is no spike but a louder signal.
            gauges["run"] += 1
            gauges["level"] *= 1.1 if gauges["run"] <= 2 else 4.0
            gauges["spikes"] += 1
            gaps[t] = channels
        elif gaps[t] < channels:
            total += energy
            gauges["run"] = 0
            gauges["samples"] += 1
            rate = 1 / min(gauges["samples"] + 1, _LEVEL_MEMORY)
            gauges["level"] += (rate if gauges["level"] else 1) * (energy - gauges["level"])
            if gaps[t] == 0:
                whole += 1
                for j in range(channels):
                    excess[j] += block[t, j] - mean[j]
            else:
                for j in range(channels):
                    if block[t, j] == block[t, j]:
                        excess[j] += block[t, j] - mean[j]
                        seen[j] += 1

    offset, present = 0.0, 0.0
    for j in range(channels):
        seen[j] += whole
        present += seen[j]
        offset += square(excess[j] * gain[j]) / max(seen[j], 1.0)
    liveliness = max(total - offset, 0.0) if size > 1 else total
    weak = present > 0 and liveliness < _FADED * size * gauges["level"]
    gauges["faded"] = gauges["faded"] + size if weak else 0
    faded, shifted = gauges["faded"] >= _FADING, False
    if faded:
        gauges["faded"] = gauges["level"] = gauges["offset"] = 0
    if policy.center and present > 0:
        blocks = gauges["samples"] / size
        shifted = size >= 8 and blocks > 4 and offset > _SHIFT * gauges["offset"] > 0
        if not faded:
            usual = _SHIFT * gauges["offset"] if shifted else offset
            span = min(max(blocks, 1.0), 32.0) if gauges["offset"] else 1.0
            gauges["offset"] += (usual - gauges["offset"]) / span
        gauges["shifts"] = gauges["shifts"] + 1 if shifted else 0
        if shifted:  # the jump has passed for a louder signal
            gauges["level"] = min(gauges["level"], 4 * liveliness * channels / present)
        kept = 0.0 if shifted or faded else max(memory - size, 0.0)
        for j in range(channels):
            weight[j] = min(weight[j], kept) + seen[j]
            mean[j] += excess[j] * (1 / max(weight[j], 1.0))

    if policy.standardize:
        for j in range(channels):
            total = 0.0
            for t in range(size):
                if gaps[t] < channels and block[t, j] == block[t, j]:
                    total += square(block[t, j] - mean[j])
            count[j] = min(count[j], max(policy.memory - size, 0.0)) + seen[j]
            variance[j] += (total - seen[j] * variance[j]) / max(count[j], 1.0)
            varies = variance[j] > 1e-28 * square(mean[j]) + 1e-200
            gain[j] = 1 / math.sqrt(variance[j]) if varies else 0.0
    for t in range(size):
        if gaps[t] < channels:
            centre(block[t], mean, gain, centred[t])
        else:
            centred[t] = 0
    # The block in which the mean jumps holds some of each mean, and so may the next.
    return Verdict(present > 0 and not 0 < gauges["shifts"] <= 2, shifted, faded)
