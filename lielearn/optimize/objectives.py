"""Objectives U(M) with their gradients G, where dU = Re tr(GᴴdM). All are minimised."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from lielearn.arrays import Array
from lielearn.geometry.stacks import adjoint
from lielearn.geometry.stiefel import inner
from lielearn.optimize.checks import Operator, finite, hermitian_operator


class Objective(ABC):
    """Subclass this, and give `evaluate`, to share work between a value and its gradient."""

    rows: int | None = None  # the p and the q that M must have, if any
    columns: int | None = None

    @abstractmethod
    def evaluate(self, point: Array) -> tuple[float, Array]:
        """U and G (p, q) at M (p, q)."""

    def __call__(self, point: Array) -> float:
        return self.evaluate(point)[0]

    def gradient(self, point: Array) -> Array:
        return self.evaluate(point)[1]


class Rayleigh(Objective):
    """−½ tr(MᴴCMW) for a Hermitian C (p, p), dense, sparse or an operator; + if `minor`.

    With no weights, its minima span the principal (or minor) subspace. Falling positive weights
    (q,) give the eigenvectors in order, and repeated ones give a flag of eigenspaces.
    """

    def __init__(
        self, matrix: Operator, weights: Sequence[float] | Array | None = None, minor: bool = False
    ) -> None:
        self.matrix, self.rows = hermitian_operator(matrix), np.shape(matrix)[0]
        self.columns = None if weights is None else len(weights)
        self.weights = (1 if minor else -1) * np.asarray(1 if weights is None else weights, float)

    def evaluate(self, point: Array) -> tuple[float, Array]:
        gradient = np.asarray(self.matrix @ point) * self.weights
        return inner(point, gradient) / 2, gradient


class LogDeterminant(Objective):
    """Xu's −½ log det(MᴴCM) + ½γ log det(MᴴM), for positive C: finds the principal subspace."""

    def __init__(self, matrix: Operator, gamma: float = 1.0) -> None:
        self.matrix, self.rows, self.gamma = hermitian_operator(matrix), np.shape(matrix)[0], gamma

    def evaluate(self, point: Array) -> tuple[float, Array]:
        value, gradient = 0.0, 0 * point
        for weight, image in ((-1, np.asarray(self.matrix @ point)), (self.gamma, point)):
            gram = adjoint(point) @ image
            value += weight * float(np.linalg.slogdet(gram).logabsdet) / 2
            gradient = gradient + weight * image @ np.linalg.inv(gram)
        return value, gradient


class Procrustes(Objective):
    """½‖AM − T‖², for A (n, p) and T (n, q)."""

    def __init__(self, source: Array, target: Array) -> None:
        self.source, self.target = finite(source, "source"), finite(target, "target")
        if len(self.source) != len(self.target):
            raise ValueError(f"source has {len(source)} rows, but target has {len(target)}")
        self.rows, self.columns = self.source.shape[1], self.target.shape[1]

    def evaluate(self, point: Array) -> tuple[float, Array]:
        residual = self.source @ point - self.target
        return inner(residual, residual) / 2, adjoint(adjoint(residual) @ self.source)


class JointDiagonalization(Objective):
    """−¼ Σₖ ‖diag(MᴴCₖM)‖², for Hermitian matrices (count, p, p)."""

    def __init__(self, matrices: Array) -> None:
        self.matrices = np.array([hermitian_operator(matrix) for matrix in matrices])
        if not len(self.matrices):
            raise ValueError("matrices must hold at least one matrix")
        self.rows = self.matrices.shape[1]

    def evaluate(self, point: Array) -> tuple[float, Array]:
        images = self.matrices @ point
        diagonals = np.einsum("ij,kij->kj", point.conj(), images).real
        return -inner(diagonals, diagonals) / 4, -np.einsum("kij,kj->ij", images, diagonals)


class Kurtosis(Objective):
    """¼ Σ wᵢ E|yᵢ|⁴, with y = Mᴴx over white samples (n, p): independent component analysis.

    A positive weight seeks a flat source, a negative one a spiky source. With no weights, each is
    −sign kᵢ for the excess kurtosis kᵢ at the current point, and the value is −¼ Σ|kᵢ|.
    """

    def __init__(self, samples: Array, weights: Sequence[float] | Array | None = None) -> None:
        self.samples = finite(samples, "samples")
        self.weights = None if weights is None else np.asarray(weights, float)
        self.rows, self.columns = self.samples.shape[1], None if weights is None else len(weights)

    def evaluate(self, point: Array) -> tuple[float, Array]:
        outputs, count = self.samples @ point.conj(), len(self.samples)
        powers = (outputs * outputs.conj()).real
        moments, scores = np.einsum("ni,ni->i", powers, powers) / count, powers * outputs
        weights = self.weights
        if weights is None:
            if np.iscomplexobj(outputs):
                improper = np.mean(outputs * outputs, axis=0)  # 0 for a circular source
                moments, scores = (
                    moments - 2 - abs(improper) ** 2,
                    scores - improper * outputs.conj(),
                )
            else:
                moments = moments - 3
            weights = -np.sign(moments)
        return float(weights @ moments) / 4, self.samples.T @ scores.conj() * (weights / count)
