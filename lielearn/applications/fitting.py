"""Fits with an orthonormal unknown: Procrustes and total least squares."""

import numpy as np

from lielearn.applications.eigen import eigenpairs
from lielearn.arrays import Array
from lielearn.geometry.manifolds import Stiefel
from lielearn.geometry.stacks import adjoint
from lielearn.geometry.stiefel import orthonormalize
from lielearn.optimize import Procrustes, minimize
from lielearn.optimize.checks import finite


def procrustes(source: Array, target: Array, restarts: int = 4) -> Array:
    """The M (p, q) with orthonormal columns that brings `source` (n, p) nearest `target` (n, q).

    For q = p the answer is the global one, and may be a reflection. For q < p there are local
    minima, so this is the best from two informed starts and `restarts` random ones.
    """
    objective = Procrustes(source, target)
    source, target = objective.source, objective.target
    p, q = source.shape[1], target.shape[1]
    if q > p:
        raise ValueError(f"target has {q} columns, more than the {p} of source")
    starts = [orthonormalize(adjoint(source) @ target)]
    if q < p:
        manifold = Stiefel(p, q, is_complex=np.iscomplexobj(starts[0]))
        starts.append(orthonormalize(np.linalg.lstsq(source, target)[0]))
        starts += [manifold.random_point(seed) for seed in range(restarts)]
    return min((minimize(objective, x0) for x0 in starts), key=lambda result: result.fun).solution()


def total_least_squares(inputs: Array, outputs: Array) -> Array:
    """x (p,) with Ax ≈ b, when `inputs` A (n, p) are as noisy as `outputs` b (n,)."""
    inputs = finite(inputs, "inputs")
    if np.shape(outputs) != inputs.shape[:1]:
        raise ValueError("inputs must be (n, p), and outputs (n,)")
    joined = finite(np.column_stack([inputs, outputs]), "outputs")
    if np.linalg.matrix_rank(inputs) < inputs.shape[1]:
        raise ValueError("there is no single fit: the columns of inputs are dependent")
    # The minor vector of the Gram matrix is the principal one of its inverse, where it stands out
    # however ill-conditioned the rest is. The rows of the identity shift it, so that it has one.
    shift = 1e-14 * np.eye(joined.shape[1])
    root = np.linalg.inv(np.linalg.qr(np.vstack([joined / (abs(joined).max() or 1), shift]), "r"))
    normal = eigenpairs(root @ adjoint(root), 1).vectors[:, 0]
    if abs(normal[-1]) < 1e-11:
        raise ValueError("the best fit is vertical: outputs are unrelated to inputs, or far larger")
    return np.asarray(-normal[:-1] / normal[-1])
