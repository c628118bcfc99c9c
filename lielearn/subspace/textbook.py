"""The textbook rules on U = ∓½ E‖Mᴴx‖², with a step that the user chooses."""

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.geometry.stacks import adjoint, product
from lielearn.rules.sequential import SequentialBody, SequentialRule, sequential_step
from lielearn.subspace.missing import count_seen, impute
from lielearn.subspace.output import emit
from lielearn.subspace.published import Published, account, publish
from lielearn.subspace.self_tuned import Plan
from lielearn.tracking.alarm import watch
from lielearn.tracking.algebra import TINY, blend, inner, project
from lielearn.tracking.intake import Intake, admit, centre, is_flat


@kernel
def step_through(
    body: SequentialBody,
    rule: SequentialRule,
    basis: Array,
    intake: Intake,
    plan: Plan,
    samples: Array,
    output: Array,
) -> None:
    """Give output for each sample, then step on it; `basis` follows the body."""
    rank, channels = basis.shape
    centred, error = np.empty(channels, basis.dtype), np.empty(rank, basis.dtype)
    limit = plan.policy.spike * intake.gauges[0]["level"]
    for t in range(len(samples)):
        sample, row = samples[t : t + 1], output[t : t + 1]
        emit(basis, intake.mean, intake.gain, plan.minor, plan.kind, sample, row)
        energy, gaps = centre(samples[t], intake.mean, intake.gain, centred)
        if is_flat(sample) or energy == 0 or energy > limit > 0 or (gaps and plan.minor):
            continue
        if gaps:
            impute(basis, samples[t], centred, plan.minor)
        project(basis, centred, error)
        blend(error, 1.0 if plan.minor else -1.0, error, 0.0)
        sequential_step(body, rule, centred, error)
        _transpose(body.point, basis)


@kernel
def take_stock(
    body: SequentialBody,
    published: Published,
    intake: Intake,
    alarm: Array,
    position: int,
    plan: Plan,
    block: Array,
    centred: Array,
) -> None:
    """After a block, update the statistics and turn the body's frame to the eigenvectors.

    U depends only on the subspace, so that turn changes nothing in how the subspace moves.
    """
    if is_flat(block):
        return
    gaps, basis = np.empty(len(block), np.int64), published.basis.copy()
    _, shifted, _ = admit(intake, plan.policy, block, plan.policy.memory, centred, gaps)
    present, _ = count_seen(centred, gaps, plan.minor)
    for t in range(len(block)):
        if 0 < gaps[t] < block.shape[1]:
            impute(basis, block[t], centred[t], plan.minor)
    if present == 0:
        return
    coordinates = product(centred, adjoint(basis))
    total, inside = inner(centred, centred) / present, inner(coordinates, coordinates) / present
    outside = max(total - inside, 0.0)
    account(published.fit, total, outside, published.spread.dials[0]["age"] + 1)
    watch(alarm, (inside if plan.minor else outside) + 1e-10 * total + TINY, shifted, position)

    scatter = product(adjoint(coordinates), coordinates)
    blend(scatter, 1 / present, scatter, 0.0)
    axes = publish(published, plan.spread, basis, scatter, 0.0, plan.minor)
    _transpose(published.basis, body.point)
    for motion in (body.velocity, body.owed):
        blend(motion, 0.0, product(motion, axes.T), 1.0)


@kernel
def _transpose(source: Array, target: Array) -> None:
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[j, i] = source[i, j]
