"""`minimize`: checks the request, runs a solver, and decides when it has finished.

A solver is a generator of states, starting with the first. It returns if it can go no lower.
"""

import inspect
import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from lielearn.arrays import Array
from lielearn.geometry.exponentials import Exponential
from lielearn.geometry.manifolds import Stiefel
from lielearn.geometry.moves import MOVES, gram_schmidt, move_by
from lielearn.geometry.series import polish
from lielearn.geometry.stiefel import inner, orthonormality_error
from lielearn.optimize.checks import finite
from lielearn.optimize.descent import conjugate_gradient, langevin, steepest_descent
from lielearn.optimize.mechanics import mec
from lielearn.optimize.objectives import Objective
from lielearn.optimize.problem import EPSILON, Function, HessianProduct, Jacobian, Problem, State
from lielearn.optimize.quasi_newton import lbfgs
from lielearn.optimize.result import Progress, Result, Status
from lielearn.optimize.second_order import algebra_newton, lie_euler, manifold_newton
from lielearn.rules.momentum import Energy

METHODS: dict[str, Callable[..., Iterator[State]]] = {
    "auto": lbfgs,
    "lbfgs": lbfgs,
    "mec": mec,
    "nishimori": steepest_descent,
    "euler": partial(steepest_descent, metric="euclidean", exponential=MOVES["gram-schmidt"]),
    "douglas-kung": partial(steepest_descent, exponential=MOVES["gram-schmidt"]),
    "cg": conjugate_gradient,
    "newton": manifold_newton,
    "mahony": algebra_newton,
    "owren-welfert": partial(algebra_newton, form="owren-welfert"),
    "lopez-mastroserio-politi": partial(
        algebra_newton, form="owren-welfert", exponential=MOVES["cayley"]
    ),
    "lie-euler": lie_euler,
    "langevin": langevin,
}
_PATIENCE = 6  # steps in a row that must agree that the minimum is near
_IN_USERS_UNITS = {"step", "viscosity", "velocity", "temperature"}


def minimize(
    fun: Function,
    x0: Array,
    *,
    jac: Jacobian = None,
    method: str | None = "auto",
    hessp: HessianProduct = None,
    exponential: str | Exponential | None = None,
    scale: float = 1.0,
    tol: float = 1e-8,
    maxiter: int = 20_000,
    callback: Callable[[Progress], object] | None = None,
    options: dict[str, Any] | None = None,
    **settings: Any,
) -> Result:
    """Find a local minimum of `fun` over matrices x (p, q), real or complex, with xᴴx = scale²I.

    Parameters
    ----------
    fun : a function of x that returns a real number, or an `Objective`.
    x0 : (p, q), the start, on the manifold. It becomes complex if the gradient is.
    jac : the ordinary gradient, (p, q), which is 2 ∂fun/∂x̄ for complex x. True if `fun` returns
        (value, gradient). If None, it is found by differences, at 2pq calls of `fun` each.
    method : one of `METHODS`.
    hessp : (x, Δ) ↦ the derivative of jac along Δ, for Newton's methods. If None, by differences.
    exponential : the name of one of `geometry.moves.MOVES`, or your own (X, Y, M) ↦ exp(X∧Y) M.
    tol : the distance to the minimum, in radians, at which to stop. It is estimated as the
        gradient over the curvature along the last step, so the objective's scale does not matter.
    callback : called with a `Progress` after each step; it may raise StopIteration.
    options, settings : the method's own, as a dict in SciPy's manner or as keywords.
    """
    settings = {**(options or {}), **settings}
    tol, maxiter = settings.pop("tol", tol), settings.pop("maxiter", maxiter)
    if not (tol >= 0 and maxiter >= 0):
        raise ValueError("tol and maxiter must not be negative")
    if exponential := settings.pop("exponential", exponential):
        settings["exponential"] = move_by(exponential)
    solver = _solver((method or "auto").lower(), frozenset(settings))
    self_tuned = all(settings.get(name) is None for name in _IN_USERS_UNITS)
    problem = Problem(fun, jac, hessp, scale)
    first = start = problem.start(_checked_start(x0, scale, fun), normalize=self_tuned)
    if self_tuned and maxiter and _is_critical(start, problem):
        first = _nudged(problem, start)  # it may be a saddle or a maximum, where nothing would move

    tol = max(tol, 4 * EPSILON)
    while True:
        steps = solver(problem, first, **settings)
        state, status, energies = _follow(steps, problem, tol, maxiter, callback)
        if first is not start and state.value >= start.value - problem.noise:
            state = start
        value = problem.value(state.point) if state.inferred else state.value / problem.unit
        if math.isfinite(value) or not state.inferred:
            break
        problem.stop_inferring()  # the run crossed a barrier unawares, so it starts again
    if status is Status.CONVERGED and solver is not lbfgs and _stopped_short(problem, state, tol):
        status = Status.ILL_CONDITIONED
    energies[-1] = Energy(energies[-1].kinetic, state.force * value)
    counts = len(energies) - 1, problem.nfev, problem.njev, problem.nhev
    norm = state.norm / problem.unit / scale
    return Result(state.point * scale, value, norm, status, energies, *counts)


def _follow(
    steps: Iterator[State],
    problem: Problem,
    tol: float,
    maxiter: int,
    callback: Callable[[Progress], object] | None,
) -> tuple[State, Status, list[Energy]]:
    """Take steps until there is a reason to stop."""
    energies: list[Energy] = []
    unit, scale, calm, before = problem.unit, problem.scale, 0, None
    for nit, state in enumerate(steps):
        energies.append(Energy(state.kinetic / unit, state.force * state.value / unit))
        if callback is not None and nit:
            x, norm = state.point * scale, state.norm / unit / scale
            try:
                callback(Progress(x, state.value / unit, norm, energies[-1], nit))
            except StopIteration:
                return state, Status.STOPPED, energies
        # Only a short step measures the curvature where the point now is.
        measurable = 0 < state.distance**2 <= tol
        remaining = _distance_left(before, state) if before and measurable else math.inf
        # One estimate can be fooled by a stiff direction that hides slack ones.
        calm, before = (calm + 1) * (remaining <= 100 * tol), state
        at_rest = _is_critical(state, problem) and (nit or not state.kinetic)
        if at_rest or (calm >= _PATIENCE and remaining <= tol):
            return state, Status.CONVERGED, energies
        if nit >= maxiter:
            return state, Status.MAX_ITERATIONS, energies
    # No step goes lower, which is success if only rounding is in the way.
    near = calm or state.norm <= 1e4 * problem.precision * problem.steepest
    return state, Status.CONVERGED if near else Status.STALLED, energies


def _stopped_short(problem: Problem, state: State, tol: float) -> bool:
    """Whether BFGS still goes far down from here: gradient methods can miss slack directions."""
    if _is_critical(state, problem):
        return False
    probe = _follow(lbfgs(problem, state), problem, tol, 60, None)[0]
    far = np.linalg.norm(probe.point - state.point) > 10 * math.sqrt(tol)
    return bool(far and probe.value < state.value - problem.noise)


@cache
def _solver(method: str, settings: frozenset[str]) -> Callable[..., Iterator[State]]:
    if method not in METHODS:
        raise ValueError(f"method {method!r} is not one of {', '.join(METHODS)}")
    known = list(inspect.signature(METHODS[method]).parameters)[2:]
    if unknown := sorted(settings.difference(known)):
        raise ValueError(f"method {method!r} takes {', '.join(known)}; not {', '.join(unknown)}")
    return METHODS[method]


def _checked_start(x0: Array, scale: float, fun: Function) -> Array:
    point = np.ascontiguousarray(finite(x0, "x0"))
    p, q = point.shape
    if not 0 < scale < math.inf:
        raise ValueError("scale must be positive and finite")
    if p < q:
        raise ValueError(f"x0 has shape {point.shape}, but needs at least as many rows as columns")
    if isinstance(fun, Objective) and (p, q) != (needed := (fun.rows or p, fun.columns or q)):
        raise ValueError(f"x0 has shape {point.shape}, but the objective needs {needed}")
    error = orthonormality_error(point, scale)
    if not error <= 1e-5:
        raise ValueError(
            f"x0 is off the manifold: its columns are {error:.2g} from orthonormal."
            " Use numpy.linalg.qr(x0).Q, or give their length as scale"
        )
    return polish(polish(point / scale)) if error > 8 * EPSILON else point / scale


def _is_critical(state: State, problem: Problem) -> bool:
    """Whether the gradient on the manifold is nothing but rounding."""
    rounding = 4 * problem.precision
    return state.norm <= rounding * problem.steepest and (
        state.norm**2 <= rounding**2 * inner(state.gradient, state.gradient)
    )


def _nudged(problem: Problem, state: State) -> State:
    manifold = Stiefel(*state.point.shape, is_complex=np.iscomplexobj(state.point))
    tangent = 0.01 * manifold.random_tangent(state.point, 0)
    return problem.visit(gram_schmidt(state.point, tangent), state) or state


def _distance_left(before: State, after: State) -> float:
    """The gradient over the curvature that the last step met."""
    change = after.parts - before.parts
    square = change.dot(change)
    return after.norm * after.distance / math.sqrt(square) if square else math.inf
