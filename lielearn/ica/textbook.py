"""The textbook rules: a running whitener, then a rotation M that descends U = ¼ Σ wᵢ E|yᵢ|⁴."""

from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.geometry.series import series
from lielearn.geometry.stacks import adjoint, product
from lielearn.ica.model import Model, follow, greatest_energy, kurtosis, measure, publish, rescaling
from lielearn.ica.output import Delivery, Lens, emit, lens_of
from lielearn.rules.sequential import SequentialBody, SequentialRule, sequential_step
from lielearn.tracking.alarm import watch
from lielearn.tracking.algebra import blend, inner, project, square
from lielearn.tracking.intake import Intake, Policy, admit, centre, is_flat


class Textbook(NamedTuple):
    whitener: Array  # (rank, rank); the model's filters give white samples
    body: SequentialBody  # its point is M


@kernel
def step_through(
    body: SequentialBody,
    rule: SequentialRule,
    model: Model,
    intake: Intake,
    policy: Policy,
    former: Lens,
    delivery: Delivery,
    samples: Array,
    output: Array,
) -> None:
    """Give output for each sample, then step on it."""
    rotation, mean, rank = body.point, intake.mean, len(body.point)
    centred, white, error = (
        np.empty_like(mean),
        np.empty(rank, mean.dtype),
        np.empty(rank, mean.dtype),
    )
    lens, limit = lens_of(model, rotation, intake), policy.spike * intake.gauges[0]["level"]
    for t in range(len(samples)):
        sample = samples[t : t + 1]
        emit(lens, former, delivery, sample, output[t : t + 1])
        if is_flat(sample) or centre(samples[t], mean, intake.gain, centred)[0] > limit:
            continue
        for j in range(len(mean)):
            centred[j] = samples[t, j] - mean[j]
        project(model.filters, centred, white)
        for i in range(rank):
            source = mean.dtype.type(0)
            for j in range(rank):
                source += rotation[j, i].conjugate() * white[j]
            error[i] = (-1.0 if kurtosis(model, i) > 0 else 1.0) * square(source) * source
        sequential_step(body, rule, white, error)


@kernel
def take_stock(
    textbook: Textbook,
    model: Model,
    intake: Intake,
    alarm: Array,
    position: int,
    policy: Policy,
    wanted: int,
    block: Array,
    centred: Array,
) -> float:
    """After a block, update the mean, the frame, the whitener and the signs of the kurtoses.

    Returns the greatest mean energy of a whitened coordinate.
    """
    size, whitener = len(block), textbook.whitener
    if is_flat(block):
        return 0.0
    usable, shifted, _ = admit(
        intake, policy, block, policy.memory, centred, np.empty(size, np.int64)
    )
    if not usable:
        return 0.0
    reduced = product(adjoint(model.frame).T, centred.T)
    white = product(whitener, reduced)
    loudest = greatest_energy(white) / size
    factor = rescaling(model.health, inner(white, white) / white.size)
    for matrix in (whitener, white):
        blend(matrix, factor, matrix, 0.0)
    rate = min(size / min(intake.gauges[0]["samples"], policy.memory), 0.5)
    follow(model, whitener, centred, reduced, rate, wanted)

    outputs = product(adjoint(textbook.body.point), white)
    scatter, move = product(outputs, adjoint(outputs)), product(white, adjoint(white))
    blend(scatter, 1 / size, scatter, 0.0)
    misfit = measure(model, outputs, scatter, alarm[0]["blocks"] + 1)
    watch(alarm, misfit, shifted or factor < 1, position)
    for i in range(len(move)):
        move[i, i] -= size
    blend(move, -min(rate / 2 / size, 0.25 / (inner(move, move) ** 0.5 + 1e-9)), move, 0.0)
    blend(whitener, 0.0, series(move, whitener, 2), 1.0)
    publish(model, whitener, intake.gain)
    return loudest
