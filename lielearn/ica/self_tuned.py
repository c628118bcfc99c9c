"""Two bodies on the general linear group take Newton steps, and the better one is published."""

import math
from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable, kernel
from lielearn.geometry.series import series
from lielearn.geometry.stacks import adjoint, product
from lielearn.ica.model import (
    OVERSHOOT,
    Model,
    follow,
    greatest_energy,
    measure,
    publish,
    rescaling,
)
from lielearn.ica.output import Delivery, Lens, emit, lens_of
from lielearn.ica.score import Score, apply_score, blank_score, copy_score
from lielearn.tracking.alarm import watch
from lielearn.tracking.algebra import blend, inner, square
from lielearn.tracking.bodies import (
    HEAVY_SPAN,
    Body,
    Temper,
    body_at,
    drive,
    gain,
    join,
    retune,
    vote,
)
from lielearn.tracking.intake import Intake, Policy, admit, is_flat

_SCORE_MEMORY = 512  # samples
_LONGEST_MOVE = 0.25  # of a row, in one block


class Learner(NamedTuple):
    body: Body  # its point is the unmixing, (rank, rank)
    score: Score


class Pair(NamedTuple):
    light: Learner
    heavy: Learner
    lead: Array  # (1,): positive while the heavy body predicts better


class Plan(NamedTuple):
    """The settings, as the kernel takes them."""

    light: Temper
    heavy: Temper
    policy: Policy
    both: bool  # whether the heavy body runs
    block: int


def pair_at(unmixing: Array) -> Pair:
    rank = len(unmixing)
    light, heavy = (
        Learner(body_at(unmixing, max(rank, 1) ** -2), blank_score(rank, unmixing.dtype))
        for _ in range(2)
    )
    return Pair(light, heavy, np.zeros(1))


@kernel
def unmix(
    pair: Pair,
    model: Model,
    intake: Intake,
    alarm: Array,
    position: Array,
    plan: Plan,
    former: Lens,
    delivery: Delivery,
    samples: Array,
    output: Array,
    centred: Array,
) -> tuple[int, float]:
    """Give output for, then learn from, whole blocks, until a new start may be due.

    Returns how many samples they held, and the greatest mean energy of an output in the last.
    `centred` is scratch, (block, channels).
    """
    light, heavy, size, rank = pair.light, pair.heavy, plan.block, len(model.slots)
    gaps, done, health = np.empty(size, np.int64), 0, model.health[0]
    alarms, lens, loudest = alarm[0]["count"], lens_of(model, model.mixing[:0], intake), 0.0
    unpublished = False
    while done + size <= len(samples) and alarm[0]["count"] == alarms:
        block, rows = samples[done : done + size], output[done : done + size]
        emit(lens, former, delivery, block, rows)
        done += size
        position[0] += size
        if is_flat(block):
            continue
        memory = light.body.dials[0]["memory"]
        usable, shifted, _ = admit(intake, plan.policy, block, max(memory, 2) * size, centred, gaps)
        if not usable:
            if shifted:
                watch(alarm, math.exp(alarm[0]["usual"]), shifted, position[0])
            continue
        reduced = product(adjoint(model.frame).T, centred.T)
        leader, other = (heavy, light) if plan.both and pair.lead[0] > 0 else (light, heavy)

        outputs = product(leader.body.point, reduced)
        loudest = greatest_energy(outputs) / size
        factor = rescaling(model.health, inner(outputs, outputs) / outputs.size)
        if factor != 1:
            for matrix in (light.body.point, heavy.body.point, outputs):
                blend(matrix, factor, matrix, 0.0)
            blend(model.mixing, 1 / factor, model.mixing, 0.0)
        follow(model, leader.body.point, centred, reduced, 1 / memory, len(delivery.removed))
        ahead = plan.both and pair.lead[0] > 0
        gradient, scatter = _learn(leader, plan.heavy if ahead else plan.light, outputs)
        misfit = measure(model, outputs, scatter, alarm[0]["blocks"] + 1)
        watch(alarm, misfit, shifted or factor < 1, position[0])
        if plan.both:
            gap = product(other.body.point, model.mixing)
            outputs = product(other.body.point, reduced)
            blend(
                gradient, 1.0, _learn(other, plan.light if ahead else plan.heavy, outputs)[0], 1.0
            )
            for i in range(rank):
                gap[i, i] = 0
            advantage = inner(gradient, gap) * (1 if ahead else -1)
            pair.lead[0] = vote(pair.lead[0], light.body, heavy.body, advantage)
            if greatest_energy(gap) > 0.25:  # too far apart to compare, or to share an output order
                join(other.body, leader.body, 1 / HEAVY_SPAN if ahead else float(HEAVY_SPAN))
                copy_score(other.score, leader.score)
                pair.lead[0] = 0
        unpublished = not (plan.both or len(output))  # as no block then reads what is published
        if not unpublished:
            best = heavy if plan.both and pair.lead[0] > 0 else light
            publish(model, best.body.point, intake.gain)
        if health["stale"] or loudest > OVERSHOOT:
            break
    if unpublished:
        publish(model, light.body.point, intake.gain)
    if alarm[0]["count"] > alarms:
        health["doubt"] = 1
    return done, loudest


@jitable
def _learn(learner: Learner, temper: Temper, outputs: Array) -> tuple[Array, Array]:
    """Move one body by a block of outputs; return the relative gradient and their scatter."""
    body, (rank, size) = learner.body, outputs.shape
    rate = min(max(1 / (body.dials[0]["age"] + 1), size / _SCORE_MEMORY), 1.0)
    scores, powers, curvature, pseudo, twist = apply_score(learner.score, outputs, rate)
    conjugates = adjoint(outputs)
    scatter, gradient = product(outputs, conjugates), product(scores, conjugates)
    for matrix in (scatter, gradient):
        blend(matrix, 1 / size, matrix, 0.0)

    # Correlation stretches the unmixing, and the scores turn it, each pair by its own Hessian.
    step, weighted = np.empty_like(scatter), np.empty_like(scatter)
    for i in range(rank):
        for j in range(rank):
            hessian = curvature[i] + curvature[j] + 0.005
            torque = gradient[i, j] - gradient[j, i].conjugate()
            torque -= (curvature[i] - curvature[j]) / 2 * scatter[i, j]
            if np.iscomplexobj(outputs):  # a turn ε gives the torque hessian · ε + skew · ε̄
                mine, theirs = twist[i] * pseudo[j].conjugate(), twist[j].conjugate() * pseudo[i]
                torque -= (mine - theirs) * 0.5 * scatter[j, i]
                skew = (mine + theirs) * (1 / max(hessian, math.sqrt(square(mine + theirs)) / 0.98))
                torque = (torque - skew * torque.conjugate()) * (1 / (1 - square(skew)))
            step[i, j] = 0.5 * scatter[i, j] + torque * (1 / hessian)
            weighted[i, j] = hessian * step[i, j]
        step[i, i] = weighted[i, i] = 0
    retune(body, temper, step, weighted, 0.0)
    move = drive(body, temper, step)
    share = gain(body.dials[0]["memory"], temper.heavy)
    for i in range(rank):
        move[i, i] = share * (scatter[i, i].real - 1) / 2
        for j in range(rank):
            gradient[i, j] += scatter[i, j] * (1 / powers[i])
    blend(move, -1 / max(1.0, math.sqrt(greatest_energy(move)) / _LONGEST_MOVE), move, 0.0)
    blend(body.point, 0.0, series(move, body.point, 2), 1.0)
    return gradient, scatter
