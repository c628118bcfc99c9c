"""The user's functions as the solvers see them: checked, counted, and on the manifold MᴴM = I."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from lielearn.arrays import Array
from lielearn.geometry.stacks import adjoint, hermitian
from lielearn.geometry.stiefel import gaussian, inner
from lielearn.optimize.checks import finite
from lielearn.optimize.objectives import Objective

type Function = Callable[[Array], Any]
type Jacobian = Callable[[Array], Array] | bool | None
type HessianProduct = Callable[[Array, Array], Array] | None

EPSILON = float(np.finfo(float).eps)
_DIFFERENCE = EPSILON ** (1 / 3)  # the best step for a central difference
_WARM_UP, _MOST_INFERRED = 3, 15


class State:
    """A point M (p, q) with the value and the gradient G there."""

    kinetic, force = 0.0, 1.0  # MEC sets its own
    inferred = 0  # how many values in a row, up to this one, were found without calling fun
    distance = 0.0  # from the state before

    def __init__(self, point: Array, value: float, gradient: Array) -> None:
        self.point, self.value, self.gradient = point, value, gradient
        self.inside = inside = adjoint(point).dot(gradient)
        # The gradient on the manifold, split: a skew (q, q) turn within M's span, then the (p, q)
        # part that leaves the span, if there is room to; all as one real vector.
        parts = (inside - adjoint(inside)) * 0.5
        if len(point) > len(parts):
            parts = np.concatenate((parts, gradient - point.dot(inside)))
        self.parts: Array = parts.ravel().view(float)
        self.norm = math.sqrt(self.parts.dot(self.parts))

    @cached_property
    def slope(self) -> Array:
        """The gradient on the manifold, (p, q), in the Euclidean metric."""
        return np.asarray(self.gradient - self.point @ hermitian(self.inside))


class Problem:
    """Evaluates `unit` · U(`scale` · M); the unit keeps any objective's squares within range."""

    def __init__(
        self, fun: Function, jac: Jacobian = None, hessp: HessianProduct = None, scale: float = 1.0
    ) -> None:
        if isinstance(fun, Objective) and not callable(jac):
            fun, jac = fun.evaluate, True
        if not callable(fun) or not (callable(jac) or jac is None or isinstance(jac, bool)):
            raise TypeError("fun must be a function, and jac a function, True or None")
        self._fun, self._hessp, self._together = fun, hessp, jac is True
        self._jac = jac if callable(jac) else self._differences
        self.scale, self.unit = scale, 1.0
        self.nfev = self.njev = self.nhev = 0
        self.steepest = 0.0  # the largest gradient met
        self.precision = EPSILON
        self.noise = 0.0  # a change of value smaller than this may be rounding
        self._roughness = 0.0  # the trapezoid rule's worst error so far, over distance cubed

    def start(self, point: Array, normalize: bool) -> State:
        """The state at the first point, which becomes complex if the gradient there is."""
        value, gradient = self._evaluate(point)
        if not math.isfinite(value):
            raise ValueError(f"fun is {value} at x0")
        if gradient.dtype.kind == "c" and point.dtype.kind != "c":
            return self.start(point.astype(complex), normalize)
        if gradient.dtype.kind in "fc":
            self.precision = max(EPSILON, float(np.finfo(gradient.dtype).eps))
        if normalize:
            self.unit = 2.0 ** -max(-1000, math.frexp(np.abs(gradient).max())[1])
        return self._state(point, value * self.unit, self._converted(gradient, point))

    def visit(self, point: Array, before: State) -> State | None:
        """The state at a point, reached from `before`; None if the objective is not finite there.

        Two gradients give the change of value by the trapezoid rule. That is exact to rounding
        for a quadratic, and for short steps on anything smooth; where it has proved so, fun is
        called only now and then, as a check.
        """
        chord = point - before.point
        distance = math.sqrt(inner(chord, chord))
        infer = (
            not self._together
            and self.nfev > _WARM_UP
            and before.inferred < _MOST_INFERRED
            and self._roughness * distance**3 < self.noise / _MOST_INFERRED
        )
        value, gradient = (0.0, self._gradient(point)) if infer else self._evaluate(point)
        if not math.isfinite(value):
            self.stop_inferring()
            return None
        gradient = self._converted(gradient, point)
        expected = before.value + inner(before.gradient + gradient, chord) / 2
        if infer and not math.isfinite(expected) and not math.isfinite(self.value(point)):
            return None
        state = self._state(point, expected if infer else value * self.unit, gradient)
        state.distance, state.inferred = distance, infer * (before.inferred + 1)
        if abs(state.value - expected) > self.noise and distance > 0:
            self._roughness = max(self._roughness, abs(state.value - expected) / distance**3)
        return state

    def stop_inferring(self) -> None:
        """Call fun at every point from now on: it has a barrier, which no gradient shows."""
        self._roughness = math.inf

    def land(self, point: Array, before: State) -> State:
        """As `visit`, for a rule that cannot shorten its step."""
        state = self.visit(point, before)
        if state is None:
            raise ValueError("fun is not finite at a point that the method reached")
        return state

    def rise(self, before: State, after: State) -> float:
        """The change of value; from the slopes, where rounding would hide it."""
        change = after.value - before.value
        if abs(change) > self.noise:
            return change
        return inner(before.slope + after.slope, after.point - before.point) / 2

    def value(self, point: Array) -> float:
        """The objective, in the user's units."""
        self.nfev += 1
        answer = self._fun(self._scaled(point))
        return _number(answer[0] if self._together else answer)

    def gradient(self, point: Array) -> Array:
        """G alone."""
        gradient = self._evaluate(point)[1] if self._together else self._gradient(point)
        return finite(self._converted(gradient, point), "the gradient")

    def derivative(self, state: State) -> Callable[[Array], Array]:
        """Δ ↦ G′[Δ] at a state: from hessp, or else by differences of the gradient."""
        return partial(self._derivative, state.point)

    def _derivative(self, point: Array, direction: Array) -> Array:
        if self._hessp is not None:
            self.nhev += 1
            answer = np.asarray(self._hessp(self._scaled(point), self._scaled(direction)))
            return finite(self._converted(answer, point, "hessp"), "hessp's result")
        length = math.sqrt(inner(direction, direction))
        if length == 0:
            return direction
        step = self.precision ** (1 / 3) / length
        ahead, behind = (self.gradient(point + sign * step * direction) for sign in (1, -1))
        return np.asarray((ahead - behind) / (2 * step))

    def _evaluate(self, point: Array) -> tuple[float, Array]:
        if not self._together:
            value = self.value(point)
            return value, self._gradient(point) if math.isfinite(value) else point
        self.nfev, self.njev = self.nfev + 1, self.njev + 1
        answer = self._fun(self._scaled(point))
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise ValueError("with jac=True, fun must return (value, gradient)")
        return _number(answer[0]), np.asarray(answer[1])

    def _gradient(self, point: Array) -> Array:
        self.njev += 1
        return np.asarray(self._jac(self._scaled(point)))

    def _differences(self, x: Array) -> Array:
        point, gradient = x / self.scale, np.zeros_like(x)
        for index in np.ndindex(x.shape):
            for axis in (1, 1j) if np.iscomplexobj(x) else (1,):
                nudge = np.zeros_like(x)
                nudge[index] = _DIFFERENCE * axis
                gradient[index] += axis * (self.value(point + nudge) - self.value(point - nudge))
        return np.asarray(gradient / (2 * _DIFFERENCE * self.scale))

    def _scaled(self, point: Array) -> Array:
        return point * self.scale  # a copy, too, which the user's function may write to

    def _converted(self, gradient: Array, point: Array, name: str = "jac") -> Array:
        if gradient.shape != point.shape:
            raise ValueError(f"{name} returned shape {gradient.shape}, but x0 has {point.shape}")
        return np.asarray(np.multiply(gradient, self.unit * self.scale, dtype=point.dtype))

    def _state(self, point: Array, value: float, gradient: Array) -> State:
        size = math.sqrt(inner(gradient, gradient))
        if not math.isfinite(size):
            raise ValueError(f"the gradient is not finite (NaN or infinity) at call {self.njev}")
        self.steepest = max(self.steepest, size)
        self.noise = max(self.noise, 64 * self.precision * (abs(value) + size))
        return State(point, value, gradient)


def check_gradient(fun: Function, x: Array, jac: Jacobian = None, seed: int = 0) -> float:
    """How far jac is from fun's differences at x (p, q), relative to the gradient's size.

    A right gradient gives about 1e-8, and a wrong one 0.01 to 2. For complex x, it is 2 ∂U/∂x̄.
    """
    if jac is None and not isinstance(fun, Objective):
        raise ValueError("give the jac to check")
    problem, rng = Problem(fun, jac), np.random.default_rng(seed)
    state = problem.start(finite(x, "x"), normalize=True)
    point, claimed, measured = state.point, [], []
    step = problem.precision ** (1 / 3) * (np.abs(point).max() or 1)
    for _ in range(8):
        nudge = step * gaussian(rng, point.shape, np.iscomplexobj(point))
        claimed.append(2 * inner(state.gradient, nudge))
        measured.append(
            problem.unit * (problem.value(point + nudge) - problem.value(point - nudge))
        )
    size = max(np.linalg.norm(claimed), np.linalg.norm(measured))
    return float(np.linalg.norm(np.subtract(claimed, measured)) / size) if size else 0.0


def _number(answer: Any) -> float:
    if isinstance(answer, float):
        return float(answer)
    value = np.asarray(answer)
    if value.size != 1 or value.dtype.kind not in "biufc":
        raise ValueError(f"fun must return one real number, not {value.dtype} {value.shape}")
    return float(value.real.item())
