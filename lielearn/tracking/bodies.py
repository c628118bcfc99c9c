"""Bodies that turn Newton steps into moves, and choose their own memory.

The light body (Nishimori) is a running mean of its steps. The heavy one (MEC) is a running
straight-line fit, so it follows steady motion without lag. A well-tuned filter's steps are
uncorrelated: the memory grows by a block per block, shrinks while steps agree with their trend,
and collapses when two in a row agree beyond chance.
"""

import math
from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable
from lielearn.rules.momentum import kick
from lielearn.tracking.algebra import TINY, blend, inner

DIALS = np.dtype(
    [
        ("memory", float),  # in blocks
        ("age", float),  # blocks that still count, which the memory never exceeds
        ("power", float),  # running mean of <weighted step, step>
        ("chance", float),  # running variance of the jump test's statistic
    ]
)
HEAVY_SPAN = 4  # a heavy body needs this much more memory for the same gain
_REBOUND = 6
_LONGEST_TREND = 256  # blocks; a longer trend would be slow to notice motion after a long rest


class Temper(NamedTuple):
    """What kind of body it is. Memories are in blocks."""

    heavy: bool
    damped: bool  # a body that is not heavy may keep some velocity too: overdamped MEC
    agility: float  # how fast drift shortens the memory
    sigmas: float  # threshold of the jump test
    shortest: float
    fixed: float  # a memory that overrides the self-tuned one, or 0


class Body(NamedTuple):
    """A matrix and its motion, all of one shape."""

    point: Array
    velocity: Array
    trend: Array  # of recent steps
    slope: Array  # of that trend
    previous: Array  # step
    dials: Array  # (1,) of DIALS


def body_at(point: Array, chance: float, age: float = 0.0) -> Body:
    """A body at rest, which trusts its place as if it had seen `age` blocks there."""
    dials = np.array([(max(age, 1.0), age, 0.0, chance)], DIALS)
    velocity, trend, slope, previous = (np.zeros(point.shape, point.dtype) for _ in range(4))
    return Body(point.copy(), velocity, trend, slope, previous, dials)


def tempers(
    learner: str, freedom: int, sigmas: float, shortest: float, memory: float
) -> tuple[Temper, Temper]:
    """The light and the heavy body's tempers, for a manifold of dimension `freedom`."""
    agility = min(6.0, math.sqrt(freedom) / 2)
    return (
        Temper(False, learner == "mec", agility, sigmas, shortest, memory),
        # A line fitted over twice the memory forgets as fast as a mean does.
        Temper(True, False, agility / 6, sigmas, shortest, 2 * memory),
    )


@jitable
def gain(memory: float, heavy: bool) -> float:
    """The share of a step that a least-squares point, or line, over the memory takes."""
    return (4 * memory - 2) / (memory * (memory + 1)) if heavy else 1 / memory


@jitable
def retune(body: Body, temper: Temper, step: Array, weighted: Array, echo: float) -> None:
    """Choose the memory from a block's step, and that step weighted by its precision.

    `echo` is the correlation time of the steps' noise, in blocks, which would pass for drift.
    """
    dials = body.dials[0]
    dials["age"] += 1
    power = inner(weighted, step)
    dials["power"] += 0.1 * (power - dials["power"])
    drift = inner(weighted, body.trend) / max(power, dials["power"], TINY)
    agility = temper.agility / (1 + temper.agility * echo)
    memory = (dials["memory"] + 1) * math.exp(-min(max(agility * drift, -0.5), 0.5))

    norms = math.sqrt(inner(step, step)) * math.sqrt(inner(body.previous, body.previous))
    agreement = math.atanh(0.9999 * inner(step, body.previous) / max(norms, TINY))
    jump = math.tanh(agreement - temper.sigmas * math.sqrt(dials["chance"]))
    if jump > 0:
        memory = min(memory, (HEAVY_SPAN if temper.heavy else 1) / jump)
    if norms > 0:
        dials["chance"] += 0.02 * (min(agreement**2, 4 * dials["chance"]) - dials["chance"])
    dials["memory"] = max(min(temper.fixed or memory, dials["age"]), temper.shortest)
    # What has been forgotten cannot be remembered again, however uncorrelated the steps look.
    dials["age"] = min(dials["age"], _REBOUND * dials["memory"])


@jitable
def drive(body: Body, temper: Temper, step: Array) -> Array:
    """Kick the body with the Newton step of one block, and return the move that it makes."""
    memory = body.dials[0]["memory"]
    share = gain(memory, temper.heavy)
    if not temper.heavy:
        retention = min(max(1 - 8 / memory, 0.0), 0.9) if temper.damped else 0.0
        push, direct, bend = (1 - retention) * share, 0.0, 0.0
    elif memory > HEAVY_SPAN:
        retention, push, direct = 1.0, 6 / (memory * (memory + 1)), share
        bend = push
    else:  # too little to fit a line to
        retention, push, direct, bend = 0.0, 0.0, share, 0.0
    rate, carry = max(share, 1 / _LONGEST_TREND), 1.0 if bend > 0 else 0.0
    move = np.empty_like(step)
    velocity, trend, slope, previous = body.velocity, body.trend, body.slope, body.previous
    for i in range(step.shape[0]):
        for j in range(step.shape[1]):
            velocity[i, j] = kick(velocity[i, j], step[i, j], retention, push)
            move[i, j] = velocity[i, j] + direct * step[i, j]
        for j in range(step.shape[1]):
            slope[i, j] = kick(slope[i, j], 2 * step[i, j] - trend[i, j], carry, bend)
            trend[i, j] += rate * (step[i, j] - trend[i, j]) + slope[i, j]
    blend(previous, 0.0, step, 1.0)
    return move


@jitable
def vote(lead: float, light: Body, heavy: Body, advantage: float) -> float:
    """The running mean of the heavy body's advantage: while positive, that body is published."""
    memory, dials = light.dials[0]["memory"], heavy.dials[0]
    rate = max(min(1 / memory, gain(dials["memory"], True)), 1 / (8 * memory))
    lead += rate * (advantage - lead)
    if lead < 0:  # a losing heavy body must not sleep through what has woken the light one
        dials["memory"] = min(dials["memory"], 2 * HEAVY_SPAN * memory)
    return lead


def winner(learner: str, lead: float, light: Body, heavy: Body) -> tuple[Body, str]:
    """The published body, and the name of its rule."""
    if learner != "nishimori" and lead > 0:
        return heavy, "mec"
    return light, "mec" if learner == "mec" else "nishimori"


@jitable
def join(follower: Body, leader: Body, memory_ratio: float) -> None:
    """Put one body at rest where the other is."""
    blend(follower.point, 0.0, leader.point, 1.0)
    for motion in (follower.velocity, follower.trend, follower.slope):
        blend(motion, 0.0, leader.point, 0.0)
    follower.dials[0]["age"] = leader.dials[0]["age"]
    follower.dials[0]["memory"] = max(leader.dials[0]["memory"] * memory_ratio, 1.0)
