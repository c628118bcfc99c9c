"""MEC as a solver: a damped rigid body that chooses its own step and viscosity."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from lielearn.arrays import Array
from lielearn.geometry.moves import GEODESIC, Move
from lielearn.geometry.stacks import adjoint, hermitian
from lielearn.geometry.stiefel import canonical_inner, inner, lift, to_tangent
from lielearn.optimize.checks import finite
from lielearn.optimize.descent import step_at
from lielearn.optimize.line_search import reach
from lielearn.optimize.problem import EPSILON, Problem, State
from lielearn.rules.integrators import INTEGRATORS, reduced_kinetic_energy
from lielearn.rules.momentum import kinetic_energy
from lielearn.rules.rigid_body import RigidBody
from lielearn.rules.schedules import Schedule

_DAMPING = 0.7  # of critical: the measured curvature overstates that of the slowest mode
_STRIDE = 1.4  # hω of the stiffest mode; 2 is the edge of stability


def mec(
    problem: Problem,
    state: State,
    *,
    exponential: Move = GEODESIC,
    form: str = "reduced",
    step: Schedule | None = None,
    viscosity: float | None = None,
    mobility: float = 1.0,
    force: float = 1.0,
    velocity: Array | None = None,
) -> Iterator[State]:
    """Roll downhill from a starting `velocity` V = BM, (p, q), or else from rest.

    With no `step`, the total energy never rises. With no `viscosity`, the motion under way is
    damped critically, for the curvature measured along it.
    """
    if form not in INTEGRATORS:
        raise ValueError(f"form {form!r} is not one of {', '.join(INTEGRATORS)}")
    if step is None and form in ("fiori", "celledoni"):
        raise ValueError(f"form {form!r} needs a step: no step keeps its energy from rising")
    advance, reduced = INTEGRATORS[form]

    def charged(state: State, motion: Array) -> State:
        state.force = force
        state.kinetic = (
            reduced_kinetic_energy(state.point, motion, mobility)
            if reduced
            else kinetic_energy(motion, mobility)
        )
        return state

    body = RigidBody(viscosity or 0.0, mobility, force)
    motion = _first_velocity(state.point, velocity, problem.scale)
    motion = motion if reduced else lift(state.point, motion)
    yield charged(state, motion)
    gauge = _Curvatures((state.norm or problem.steepest or 1) / reach(state))
    h = math.inf
    for n in count():
        if viscosity is None:
            body = replace(body, viscosity=_DAMPING * body.critical_viscosity(gauge.along_path))
        longest = _STRIDE / math.sqrt(mobility * force * gauge.largest)
        h = min(1.1 * h, longest) if step is None else step_at(step, n)
        while True:
            moved, new_motion = advance(body, state.point, motion, state.gradient, h, exponential)
            after = (problem.visit if step is None else problem.land)(moved, state)
            if after is not None:
                gain = charged(after, new_motion).kinetic - state.kinetic
                if step is not None or gain + force * problem.rise(state, after) <= 0:
                    break
                gauge.largest = max(gauge.largest, _felt(state, after))
            h /= 2
            if h < EPSILON * longest:
                return
        gauge.observe(state, after)
        state, motion = after, new_motion
        yield state


class _Curvatures:
    """The objective's largest curvature, which limits the step, and the one along the path."""

    def __init__(self, guess: float) -> None:
        self.largest = self.along_path = guess
        self._idle = 0  # steps since the largest was last felt
        self._travel: Array | float = 0.0
        self._tilt: Array | float = 0.0

    def observe(self, before: State, after: State) -> None:
        if not after.distance:
            return
        # The stiff modes are felt only when they ring, so let the step creep up until they do.
        self._idle += 1
        self.largest *= math.exp(-0.1 * after.distance / reach(after) - (self._idle / 1000) ** 2)
        if (felt := _felt(before, after)) > self.largest:
            self.largest, self._idle = felt, 0
        # Summed over several steps, the ringing cancels and the slow motion remains.
        self._travel = travel = 0.8 * self._travel + (after.point - before.point)
        self._tilt = tilt = 0.8 * self._tilt + (after.slope - before.slope)
        self.along_path = abs(inner(travel, tilt)) / inner(travel, travel)


def _felt(before: State, after: State) -> float:
    """The change of force over the length of a step; turns within the span weigh half as much."""
    chord, change = after.point - before.point, after.slope - before.slope
    within = adjoint(before.point) @ change
    square = canonical_inner(before.point, chord, chord)
    return math.sqrt((inner(change, change) + inner(within, within)) / square) if square else 0.0


def _first_velocity(point: Array, velocity: Array | None, scale: float) -> Array:
    if velocity is None:
        return np.zeros_like(point)
    velocity = finite(velocity, "velocity") / scale
    if velocity.shape != point.shape or np.iscomplexobj(velocity) > np.iscomplexobj(point):
        raise ValueError(f"velocity must have x0's shape, {point.shape}, and be real if x0 is")
    if np.abs(hermitian(adjoint(point) @ velocity)).max() > 1e-5 * np.abs(velocity).max():
        raise ValueError("velocity must be tangent at x0: B @ x0 for a skew B")
    return to_tangent(point, velocity)
