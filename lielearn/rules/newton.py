"""Second-order rules. `derivative(Δ)` is G′[Δ], the change of the gradient G along Δ (p, q).

The rules on the Lie algebra solve a dense system of about p²/2 unknowns, so they suit small p.
That of Edelman, Arias and Smith needs only products. All are local, and all can find saddles.
"""

from collections.abc import Callable
from typing import Literal, get_args

import numpy as np
from scipy.linalg import pinv

from lielearn.arrays import Array
from lielearn.geometry.moves import GEODESIC, Move
from lielearn.geometry.packing import pack, packed_size, unpack
from lielearn.geometry.stacks import adjoint, hermitian, skew, wedge
from lielearn.geometry.stiefel import canonical_inner, inner, riemannian_gradient, to_tangent

type Derivative = Callable[[Array], Array]
Form = Literal["hessian", "mahony", "owren-welfert"]
type Geometry = Literal["canonical", "euclidean", "grassmann"]

MOST_UNKNOWNS = 2500
_DOUBT = 0.05  # curvature below this share of the gradient is taken for a symmetry's


def algebra_system(point: Array, gradient: Array, derivative: Derivative) -> tuple[Array, Array]:
    """g = G∧M packed, and Jₖₗ = ⟨G′[XₖM], XₗM⟩ + ⟨G, XₗXₖM⟩, over the basis Xₖ of `pack`."""
    size = packed_size(len(point), np.iscomplexobj(point))
    if size > MOST_UNKNOWNS:
        raise ValueError(
            f"Newton's method on the Lie algebra takes at most {MOST_UNKNOWNS} unknowns, and"
            f" p = {len(point)} gives {size}: use method='newton', which needs only products"
        )
    tangents = unpack(np.eye(size), len(point)) @ point
    rows = [wedge(derivative(tangent), point) + wedge(gradient, tangent) for tangent in tangents]
    return pack(wedge(gradient, point)), pack(np.array(rows))


def newton_generator(
    point: Array,
    gradient: Array,
    derivative: Derivative,
    form: Form = "hessian",
    *,
    downhill: bool = False,
) -> Array:
    """The skew X (p, p) of the step M ← exp(X) M.

    Mahony solves Jξ = −g, or better, with the true Hessian, sym(J)ξ = −g. Owren and Welfert solve
    Jᵀξ = −g; with the Cayley map for exp, that is the method of Lopez, Mastroserio and Politi.
    `downhill` shifts negative curvature away, so that the step cannot lead to a saddle.
    """
    if form not in get_args(Form):
        raise ValueError(f"form {form!r} is not one of {', '.join(get_args(Form))}")
    slopes, jacobian = algebra_system(point, gradient, derivative)
    matrix = {"hessian": hermitian(jacobian), "mahony": jacobian, "owren-welfert": jacobian.T}[form]
    doubt = _DOUBT * np.linalg.norm(slopes)
    if downhill:
        lowest = np.linalg.eigvalsh(hermitian(jacobian))[0]
        matrix = matrix + (max(0, -1.5 * lowest) + 2 * doubt) * np.eye(len(matrix))
    return unpack(-pinv(matrix, atol=doubt, rtol=1e-12) @ slopes, len(point))


def lie_euler_generator(
    point: Array,
    gradient_at: Callable[[Array], Array],
    derivative: Derivative,
    step: float,
    move: Move = GEODESIC,
) -> Array | None:
    """The X that solves X + hF(exp(X) M) = 0, where F = G∧M; None if the step h is too long."""
    slopes, jacobian = algebra_system(point, gradient_at(point), derivative)
    inverse = np.linalg.pinv(np.eye(len(slopes)) + step * jacobian.T)
    solution = correction = -step * inverse @ slopes
    for _ in range(50):
        moved = move.rotate(unpack(solution, len(point)), point)
        before = np.linalg.norm(correction)
        correction = -inverse @ (solution + step * pack(wedge(gradient_at(moved), moved)))
        solution = solution + correction
        if not 1e-10 * np.linalg.norm(solution) < np.linalg.norm(correction) < before:
            break  # solved, diverging, or down to the noise in the gradient
    solved = np.linalg.norm(correction) <= 1e-3 * np.linalg.norm(solution) + 1e-13
    return unpack(solution, len(point)) if solved else None


def hessian_product(
    point: Array, gradient: Array, change: Array, tangent: Array, geometry: Geometry = "canonical"
) -> Array:
    """Hess Δ (Edelman, Arias and Smith 1998), where `change` is G′[Δ]."""
    inside = adjoint(point) @ gradient
    if geometry == "euclidean":
        return to_tangent(point, change - tangent @ hermitian(inside))
    if geometry == "grassmann":
        return _outside(point, change - tangent @ inside)
    within = point @ (adjoint(change) @ point + skew(adjoint(gradient) @ tangent))
    twist = tangent @ adjoint(inside) - gradient @ (adjoint(tangent) @ point)
    return np.asarray(change - within - (twist + _outside(point, tangent) @ inside) / 2)


def newton_tangent(
    point: Array,
    gradient: Array,
    derivative: Derivative,
    geometry: Geometry = "canonical",
    tolerance: float = 1e-7,
) -> Array:
    """The tangent Δ with Hess Δ = −grad, by conjugate gradients, to a relative `tolerance`.

    Where the curvature is negative or too slight to trust, Δ stops short and still leads downhill.
    """
    if geometry == "grassmann":
        residual = -_outside(point, gradient)
    else:
        residual = -riemannian_gradient(point, gradient, geometry)

    def metric(left: Array, right: Array) -> float:
        return (
            canonical_inner(point, left, right) if geometry == "canonical" else inner(left, right)
        )

    tangent, direction = 0 * residual, residual
    square, steepest = metric(residual, residual), 0.0
    doubt = _DOUBT * np.sqrt(square)
    enough = max(tolerance**2 * square, 1e-30 * inner(gradient, gradient))  # or down to rounding
    for count in range(4 * point.size):
        if square <= enough:
            break
        image = hessian_product(point, gradient, derivative(direction), direction, geometry)
        curvature, length = metric(direction, image), metric(direction, direction)
        steepest = max(steepest, abs(curvature) / length)
        if curvature / length <= 1e-12 * steepest + doubt * (count > 0):
            return tangent if count else np.asarray(direction / np.sqrt(length))
        tangent = tangent + square / curvature * direction
        residual = to_tangent(point, residual - square / curvature * image)
        square, before = metric(residual, residual), square
        direction = residual + square / before * direction
    return tangent


def _outside(point: Array, matrix: Array) -> Array:
    return np.asarray(matrix - point @ (adjoint(point) @ matrix))
