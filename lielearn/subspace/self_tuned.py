"""Two bodies on the Grassmannian take Newton steps, and the better predictor is published."""

import math
from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable, kernel
from lielearn.geometry.stacks import adjoint, product
from lielearn.subspace.missing import count_seen, impute
from lielearn.subspace.output import emit
from lielearn.subspace.published import Published, account, publish
from lielearn.tracking.alarm import watch
from lielearn.tracking.algebra import TINY, blend, compose, eigen, inner, solve_positive, square
from lielearn.tracking.bodies import Body, Temper, body_at, drive, gain, retune, vote
from lielearn.tracking.grassmann import turn
from lielearn.tracking.intake import Intake, Policy, admit, is_flat

_TRUST = 8  # a starting basis counts as this many blocks
_OUTLIER = 40.0  # times the residual energy of the other samples in its block
_SILENCE = 1e-100  # energy
_MOST_OVERLOAD = 1e24
_HEARING = np.dtype(
    [
        ("blocks", float),
        ("quiet", float),  # the least recent loss
        ("echo", float),  # correlation time of the torque's noise, in blocks
    ]
)


class Learner(NamedTuple):
    body: Body  # its point is an orthonormal basis, (rank, channels)
    inertia: Array  # (rank, rank): the running covariance along it
    whitener: Array  # the inertia's inverse square root
    lags: Array  # (2,): running lag-one correlations of the residual and of the coordinates
    hearing: Array  # (1,) of _HEARING


class Pair(NamedTuple):
    light: Learner
    heavy: Learner
    lead: Array  # (1,): positive while the heavy body predicts better
    covariance: Array  # (channels, channels) for a minor subspace, else empty


class Plan(NamedTuple):
    """The settings, as the kernel takes them."""

    light: Temper
    heavy: Temper
    spread: Temper
    policy: Policy
    both: bool  # whether the heavy body runs
    minor: bool
    kind: int  # of output
    block: int


def pair_at(basis: Array, trusted: bool, minor: bool) -> Pair:
    rank, channels = basis.shape

    def learner() -> Learner:
        body = body_at(basis, 1 / max(channels - rank, 1), _TRUST if trusted else 0)
        inertia, whitener = (np.zeros((rank, rank), basis.dtype) for _ in range(2))
        return Learner(body, inertia, whitener, np.zeros(2, basis.dtype), np.zeros(1, _HEARING))

    covariance = np.zeros((channels, channels) if minor else (0, 0), basis.dtype)
    return Pair(learner(), learner(), np.zeros(1), covariance)


@kernel
def track(
    pair: Pair,
    published: Published,
    intake: Intake,
    alarm: Array,
    position: Array,
    plan: Plan,
    samples: Array,
    output: Array,
    work: Array,
) -> None:
    """Give output for, then learn from, each whole block. `work` is (2, block, channels)."""
    light, heavy, size = pair.light, pair.heavy, plan.block
    centred, channels, gaps = work[0], samples.shape[1], np.empty(size, np.int64)
    for start in range(0, len(samples) - size + 1, size):
        block, rows = samples[start : start + size], output[start : start + size]
        if len(rows):
            emit(published.basis, intake.mean, intake.gain, plan.minor, plan.kind, block, rows)
        position[0] += size
        if is_flat(block):
            continue
        memory = light.body.dials[0]["memory"]
        usable, shifted, faded = admit(
            intake, plan.policy, block, max(memory, 2) * size, centred, gaps
        )
        if faded:
            for learner in (light, heavy):
                learner.body.dials[0]["age"] = learner.hearing[0]["blocks"] = 0
            published.spread.dials[0]["age"] = 0
        present, seen = count_seen(centred, gaps, plan.minor)
        if not usable or not _any(centred):
            if shifted:
                watch(alarm, math.exp(alarm[0]["usual"]), shifted, position[0])
            continue
        if plan.minor:
            age = light.hearing[0]["blocks"] + 1
            rate = max(1 / age, min(1 / memory, size / (4 * channels)))
            blend(pair.covariance, 1 - rate, product(adjoint(centred), centred), rate / seen)

        leader = 1 if plan.both and pair.lead[0] > 0 else 0
        losses, scatter, power = np.zeros(2), light.inertia, 0.0
        for which in range(2 if plan.both else 1):
            learner, data = heavy if which else light, centred
            if seen < present:
                data = work[1]
                blend(data, 0.0, centred, 1.0)
                for t in range(size):
                    if 0 < gaps[t] < channels:
                        impute(learner.body.point, block[t], data[t], plan.minor)
            temper = plan.heavy if which else plan.light
            losses[which], energy, own = _learn(
                learner, temper, data, present, seen, pair.covariance
            )
            if which == leader:
                scatter, power = own, energy
        loss = losses[leader] / seen
        inside = 0.0
        blend(scatter, 1 / present, scatter, 0.0)
        for i in range(len(scatter)):
            inside += scatter[i, i].real
        outside = max(power / seen - inside, 0.0) if plan.minor else loss
        account(published.fit, inside + outside, outside, light.hearing[0]["blocks"])
        watch(alarm, loss + 1e-10 * power / seen + TINY, shifted, position[0])
        if alarm[0]["calm"] == 0:  # a jump of the mean may be small, yet stand out of the subspace
            blend(intake.mean_weight, 0.0, intake.mean_weight, 0.0)

        basis = (heavy if leader else light).body.point
        if leader:  # the heavy body stands at the middle of the next block: go back by half
            basis, back = basis.copy(), heavy.body.velocity.copy()
            blend(back, -0.5, back, 0.0)
            turn(basis, back, back[:0])
        pole = min(square(light.lags[1]), 0.999)
        publish(published, plan.spread, basis, scatter, 2 * pole / (1 - pole) / size, plan.minor)
        if plan.both:
            # The quicker body also predicts correlated noise: give it no credit for that.
            haste = gain(heavy.body.dials[0]["memory"], True) - 1 / light.body.dials[0]["memory"]
            unearned = max(haste, 0.0) * len(basis) * light.hearing[0]["echo"] / 2
            advantage = (losses[0] - losses[1]) / (losses[0] + losses[1] + TINY)
            pair.lead[0] = vote(pair.lead[0], light.body, heavy.body, advantage - unearned)


@jitable
def _any(rows: Array) -> bool:
    t = 0
    while t < len(rows) and inner(rows[t], rows[t]) < _SILENCE:
        t += 1
    return t < len(rows)


@jitable
def _drop_outlier(data: Array, coordinates: Array, loss: float) -> bool:
    """Zero a lone sample that lies far outside the subspace, though it may be of usual size."""
    others = len(data) - 1
    for t in range(len(data) if others >= 7 else 0):
        residual = inner(data[t], data[t]) - inner(coordinates[t], coordinates[t])
        if residual * others > _OUTLIER * (loss - residual) > 1e-9 * residual:
            data[t], coordinates[t] = 0, 0
            return True
    return False


@jitable
def _sums(rows: Array) -> tuple[float, complex, float]:
    """The rows' energy, their product with the rows before, and the energy to compare that with."""
    width, entries = rows.shape[1], rows.ravel()
    early, late = entries[: len(entries) - width], entries[width:]
    first = inner(rows[0], rows[0])
    energy, lagged = first, rows.dtype.type(0)
    for i in range(len(late)):
        energy += square(late[i])
        lagged += early[i].conjugate() * late[i]
    return energy, lagged, energy - (first + inner(rows[-1], rows[-1])) / 2


@jitable
def _learn(
    learner: Learner,
    temper: Temper,
    data: Array,
    present: int,
    seen: float,
    covariance: Array,
) -> tuple[float, float, Array]:
    """Move one body by a block. Returns its prior loss, the block's energy, and the scatter."""
    body, inertia, whitener, lags, _ = learner
    basis, hearing, minor = body.point, learner.hearing[0], len(covariance) > 0
    coordinates = product(data, adjoint(basis))
    # The basis is orthonormal, so the residual's sums are the data's less the coordinates'.
    sums, (inside, lagged, paired) = _sums(data), _sums(coordinates)
    excess = sums[0] - inside
    if not minor and excess > 2 * hearing["quiet"] and _drop_outlier(data, coordinates, excess):
        sums, (inside, lagged, paired) = _sums(data), _sums(coordinates)
    conjugates = adjoint(coordinates)
    scatter, torque = product(conjugates, coordinates), product(conjugates, data)
    blend(torque, 1 / seen, product(scatter, basis), -1 / seen)

    rounding = 1e-13 * sums[0] + TINY
    loss = max(inside if minor else sums[0] - inside, rounding)
    hearing["blocks"] += 1
    rate = max(1 / hearing["blocks"], 0.02)
    lags[0] += rate * ((sums[1] - lagged) / max(sums[2] - paired, rounding) - lags[0])
    lags[1] += rate * (lagged / max(paired, rounding) - lags[1])
    # Noise that outlasts a block passes for drift. A loss too large to be noise is no echo.
    pole = min(max((lags[0].conjugate() * lags[1]).real, 0.0), 0.999)
    hearing["quiet"] = min(1.005 * hearing["quiet"], loss) if hearing["quiet"] > 0 else loss
    usual = min(1.0, 3 * hearing["quiet"] / loss)
    hearing["echo"] = usual**2 * 2 * pole / (1 - pole) / len(data)

    if minor:
        step = _minor_step(basis, covariance, torque)
        retune(body, temper, step, step, hearing["echo"])
    else:
        overload = sums[0] * inner(whitener, whitener) / _MOST_OVERLOAD
        if overload > 1:  # the level has leapt so far that the step would overflow
            blend(whitener, 1 / math.sqrt(overload), whitener, 0.0)
        weighted = product(whitener, torque)
        retune(body, temper, product(whitener, weighted), weighted, hearing["echo"])
        rate = max(gain(body.dials[0]["memory"], temper.heavy), 1 / hearing["blocks"])
        blend(inertia, 1 - rate, scatter, rate / present)
        values, axes = eigen(inertia)
        ridge = 1e-9 * len(values) * values[-1] + rounding / seen
        # The curvature is the gap between a variance and the noise, trusted as the memory grows.
        noise = loss / seen / max(basis.shape[1] - len(basis), 1)
        least = min(max(8 / body.dials[0]["memory"], 0.4), 1.0)
        for i in range(len(values)):
            values[i] = 1 / math.sqrt(max(values[i] - noise, least * values[i], 0.0) + ridge)
        blend(whitener, 0.0, compose(values, axes), 1.0)
        step = product(product(whitener, whitener), torque)
    carried = body.velocity if temper.heavy or temper.damped else body.velocity[:0]
    turn(basis, drive(body, temper, step), carried)
    return loss, sums[0], scatter


@jitable
def _minor_step(basis: Array, covariance: Array, torque: Array) -> Array:
    """The Newton step away from the data, whose curvature is the covariance outside the basis."""
    channels, level = len(covariance), TINY
    for j in range(channels):
        level += covariance[j, j].real / channels
    # With P = I − WᴴW, this is PΣP + level · WᴴW.
    half = product(basis, covariance)
    blend(half, -1.0, product(product(half, adjoint(basis)), basis), 0.5)
    blend(half, 1.0, basis, level / 2)
    curvature = product(adjoint(basis), half)
    for i in range(channels):
        for j in range(i + 1):
            curvature[i, j] += curvature[j, i].conjugate() + covariance[i, j]
        curvature[i, i] += 1e-10 * level
    solve_positive(curvature, torque)
    blend(torque, -1.0, product(product(torque, adjoint(basis)), basis), 1.0)
    return torque
