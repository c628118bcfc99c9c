"""The unmixing that users see, the subspace that it works in, and its running statistics."""

import math
from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable, kernel
from lielearn.geometry.stacks import adjoint, product
from lielearn.tracking.algebra import TINY, blend, inner, square
from lielearn.tracking.grassmann import turn

HEALTH = np.dtype(
    [
        ("floor", float),  # energy per sample that the warm start found outside the frame
        ("explained", float),  # running share of the energy that is inside it
        ("strays", float),  # blocks in a row with a new source outside the frame
        ("faint", float),  # blocks in a row with outputs far too weak
        ("stale", float),  # 1 if a warm start is due
        ("provisional", float),  # 1 for a model from part of the first warm-up
        ("doubt", float),  # 1 after an alarm, until it is clear whether the sources were lost
        ("contrast", float),  # running mean of the outputs' `contrast`, while there is no doubt
    ]
)
OVERSHOOT = 36.0  # an output with this mean energy over a block may be back from a pause
STRAYS = 4  # blocks in a row that show a new source
_MOST_AMPLIFICATION = 1e13  # in energy; beyond it an output holds nothing but rounding
_MOMENT_MEMORY = 2048  # samples


class Model(NamedTuple):
    """With x centred and equalised: z = conj(frame) x, y = unmixing z, and z = mixing y."""

    frame: Array  # (rank, channels), orthonormal
    mixing: Array  # (rank, rank)
    filters: Array  # (rank, channels): y = conj(filters) (sample − mean)
    slots: Array  # (rank,): the output that carries each source
    covariance: Array  # (rank, rank): running E[yyᴴ]
    moments: Array  # (2, rank): running E|y|⁴ and E[y²]
    health: Array  # (1,) of HEALTH


def model_of(frame: Array, slots: Array) -> Model:
    """A model that is yet to be published."""
    rank, dtype = len(frame), frame.dtype
    mixing, covariance = np.eye(rank, dtype=dtype), np.eye(rank, dtype=dtype)
    moments, health = np.zeros((2, rank), dtype), np.zeros(1, HEALTH)
    return Model(
        frame.copy(), mixing, np.zeros(frame.shape, dtype), slots, covariance, moments, health
    )


@kernel
def publish(model: Model, unmixing: Array, gain: Array) -> None:
    """Derive the filters and the mixing from a (rank, rank) unmixing and the channels' gains."""
    filters, inverse = product(adjoint(unmixing).T, model.frame), np.linalg.inv(unmixing)
    for i in range(len(filters)):
        for j in range(len(gain)):
            model.filters[i, j] = filters[i, j] * gain[j]
        for j in range(len(filters)):
            model.mixing[i, j] = inverse[i, j]


@jitable
def follow(
    model: Model, unmixing: Array, centred: Array, reduced: Array, rate: float, wanted: int
) -> None:
    """Keep the frame on the principal subspace of a block, and notice if the rank has changed.

    `centred` is (samples, channels), and `reduced` its coordinates in the frame, (rank, samples).
    """
    frame, health, size = model.frame, model.health[0], len(centred)
    rank, channels = frame.shape
    total, inside = inner(centred, centred) / size, inner(reduced, reduced) / size
    health["explained"] += (min(inside / (total + TINY), 1.0) - health["explained"]) / 16
    if inner(unmixing, unmixing) * total > _MOST_AMPLIFICATION * rank * channels:
        health["stale"] = 1
    if rank < wanted:
        stray = total - inside > 30 * health["floor"] + 1e-9 * total
        health["strays"] = health["strays"] + 1 if stray else 0
        if health["strays"] >= STRAYS:
            health["stale"] = 1
    elif rank < channels:
        # The outputs are white, so the unmixing holds the inverse of the frame's inertia.
        outputs = product(unmixing, reduced)
        conjugates = adjoint(outputs).T
        torque = product(conjugates, centred)
        blend(torque, 1.0, product(product(conjugates, reduced.T), frame), -1.0)
        move = product(unmixing.T, torque)
        blend(move, rate / max(size, inner(outputs, outputs) / rank), move, 0.0)
        turn(frame, move, move[:0])


@jitable
def greatest_energy(rows: Array) -> float:
    """Of any row of a matrix."""
    greatest = 0.0
    for i in range(len(rows)):
        greatest = max(greatest, inner(rows[i], rows[i]))
    return greatest


@jitable
def rescaling(health: Array, power: float) -> float:
    """The factor that undoes a change of level too large to learn, from a block's output power."""
    dials = health[0]
    dials["faint"] = dials["faint"] + 1 if 0 < power < 0.01 else 0
    return 1 / math.sqrt(power) if power > 400 or dials["faint"] > 64 else 1.0


@jitable
def measure(model: Model, outputs: Array, scatter: Array, age: float) -> float:
    """Keep the moments of a block of outputs (rank, samples); return how correlated they are."""
    rank, size = outputs.shape
    rate, moments, misfit = min(max(size / _MOMENT_MEMORY, 1 / age), 1.0), model.moments, 4 / size
    blend(model.covariance, 1 - rate, scatter, rate)
    for i in range(rank):
        fourth, second = 0.0, outputs.dtype.type(0)
        for t in range(size):
            fourth += square(outputs[i, t]) * square(outputs[i, t])
            second += outputs[i, t] * outputs[i, t]
        moments[0, i] += rate * (fourth / size - moments[0, i])
        moments[1, i] += rate * (second * (1 / size) - moments[1, i])
        for j in range(i):
            misfit += square(scatter[i, j]) / (scatter[i, i].real * scatter[j, j].real + TINY)
    health = model.health[0]
    if not health["doubt"]:
        present = 0.0
        for i in range(rank):
            present += contrast(kurtosis(model, i)) / rank
        health["contrast"] += rate * (present - health["contrast"])
    return float(misfit)


@jitable
def contrast(excess_kurtosis: float) -> float:
    """How far from Gaussian an output is, from 0 to 1."""
    return 1 - 1 / (1 + excess_kurtosis * excess_kurtosis)


@jitable
def kurtosis(model: Model, source: int) -> float:
    """An output's running excess kurtosis: positive if it is spiky, negative if it is flat."""
    power = model.covariance[source, source].real ** 2 + 1e-100
    fourth, second = model.moments[0, source], model.moments[1, source]
    return float((fourth.real - square(second)) / power - 2) if fourth != 0 else 0.0
