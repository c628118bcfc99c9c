"""The learning rules in continuous time: each function gives Ṁ at a point M (p, q).

C is a Hermitian (p, p) matrix or operator, G the objective's ordinary gradient at M. Follow a flow
exactly with `integrate`, in plain steps with `euler_step`, or on the manifold with any `Move`.
"""

from collections.abc import Callable, Sequence

import numpy as np
lazy from scipy.integrate import solve_ivp  # slow to load, and only experiments need it

from lielearn.arrays import Array
from lielearn.geometry.stacks import adjoint, wedge
from lielearn.geometry.stiefel import Metric, apply_wedge, lift_factor, riemannian_gradient
from lielearn.rules.rigid_body import RigidBody


def gradient_flow(
    point: Array, gradient: Array, metric: Metric = "euclidean", scale: float = 1.0
) -> Array:
    """−grad U."""
    return -riemannian_gradient(point, gradient, metric, scale)


def douglas_kung(point: Array, gradient: Array) -> Array:
    """−(G∧M) M: the canonical gradient flow, in a form that conserves any MᴴM."""
    return -apply_wedge(gradient, point, point)


def xu(
    point: Array, matrix: Array, beta: float = 1.0, gamma: float = 1.0, *, normalized: bool = False
) -> Array:
    """(CM (MᴴCM)⁻¹ − γM (MᴴM)⁻¹) / β, which finds the principal subspace.

    The scale follows m² = m₀² + 2(1 − γ)t/β. If `normalized`, the flow is multiplied by MᴴM and
    m = m₀ exp((1 − γ)t/β).
    """
    image, gram = matrix @ point, adjoint(point) @ point
    flow = image @ np.linalg.inv(adjoint(point) @ image) - gamma * point @ np.linalg.inv(gram)
    return np.asarray((flow @ gram if normalized else flow) / beta)


def oja(point: Array, matrix: Array, scale: float = 1.0) -> Array:
    """CM − MMᴴCM/m², which finds the principal subspace. Negated, it leaves the manifold."""
    return weighted_oja(point / scale, matrix, np.ones(point.shape[1])) * scale


def weighted_oja(point: Array, matrix: Array, weights: Array) -> Array:
    """CMW − MWMᴴCM: for falling positive weights (q,), finds the eigenvectors in order."""
    return gradient_flow(point, -(matrix @ point) * weights, "canonical")


def chen_amari_lin(point: Array, matrix: Array, *, minor: bool = False) -> Array:
    """±(CMMᴴM − MMᴴCM), which finds the principal or the minor subspace."""
    return douglas_kung(point, matrix @ point if minor else -(matrix @ point))


def mec(point: Array, velocity: Array, gradient: Array, body: RigidBody) -> tuple[Array, Array]:
    """Ṁ = σBM and Ḃ = −(κG + μBM)∧M, for an angular velocity B (p, p)."""
    tangent = velocity @ point
    return body.mobility * tangent, wedge(point, body.force * gradient + body.viscosity * tangent)


def reduced_mec(
    point: Array, tangent: Array, gradient: Array, body: RigidBody
) -> tuple[Array, Array]:
    """Ṁ and V̇ for V = BM (p, q), in O(pq²): MEC exactly, if B has no spin outside M's span."""
    load = -body.force * gradient - body.viscosity * tangent
    inertia = body.mobility * apply_wedge(lift_factor(point, tangent), point, tangent)
    return body.mobility * tangent, load - point @ (adjoint(load) @ point) + inertia


def euler_step(point: Array, flow: Array, step: float) -> Array:
    """M + hṀ, which leaves the manifold by O(h²)."""
    return point + step * flow


def integrate(
    flow: Callable[..., Array | Sequence[Array]],
    start: Sequence[Array],
    times: Sequence[float] | Array,
    tolerance: float = 1e-11,
) -> list[Array]:
    """Follow `flow(*parts)` from `start` at time 0; give each part's path, (len(times), ...).

    The parts are M alone, or M and a velocity: arrays with p rows.
    """
    joined = np.hstack(start)
    cuts = np.cumsum([part.shape[1] for part in start[:-1]], dtype=int)

    def derivative(_: float, state: Array) -> Array:
        rates = flow(*np.hsplit(state.reshape(joined.shape), cuts))
        return (rates if isinstance(rates, np.ndarray) else np.hstack(rates)).ravel()

    solution = solve_ivp(
        derivative, (0, times[-1]), joined.ravel(), "DOP853", times, rtol=tolerance, atol=tolerance
    )
    if not solution.success:
        raise ValueError(f"the flow cannot be followed to time {times[-1]}: {solution.message}")
    return np.split(solution.y.T.reshape(-1, *joined.shape), cuts, axis=2)
