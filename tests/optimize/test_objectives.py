import numpy as np
import pytest

from lielearn import minimize, optimize
from lielearn.geometry.stiefel import gaussian
from lielearn.optimize import check_gradient
from tests.optimize.problems import WEIGHTS, both_fields, eigenproblem, projector


def objectives(is_complex):
    matrix, vectors, _ = eigenproblem(is_complex)
    rng = np.random.default_rng(0)
    samples = gaussian(rng, (300, 7), is_complex) * rng.uniform(0.5, 1.5, (300, 7))
    return [
        optimize.Rayleigh(matrix, WEIGHTS, minor=True),
        optimize.LogDeterminant(matrix, 0.5),
        optimize.Procrustes(samples, samples[::-1, :3]),
        optimize.JointDiagonalization(vectors * rng.normal(size=(4, 1, 7)) @ vectors.conj().T),
        optimize.Kurtosis(samples),
        optimize.Kurtosis(samples, [1, -1, 2]),
    ]


@both_fields
@pytest.mark.parametrize("index", range(6))
def test_gradients_match_differences_and_both_main_methods_converge(is_complex, index):
    objective, start = objectives(is_complex)[index], eigenproblem(is_complex, seed=1)[2]
    assert check_gradient(objective, start) < 1e-7
    for method in ("auto", "mec"):
        result = minimize(objective, start, method=method)
        assert result.success
        assert result.gradient_norm < 1e-6 * np.linalg.norm(objective.gradient(start))


@both_fields
def test_xus_objective_and_joint_diagonalization_find_eigenvectors(is_complex):
    _, vectors, start = eigenproblem(is_complex)
    _, xu, _, joint, *_ = objectives(is_complex)
    np.testing.assert_allclose(
        projector(minimize(xu, start).x), projector(vectors[:, :3]), atol=1e-6
    )
    np.testing.assert_allclose(abs(vectors.conj().T @ minimize(joint, start).x).max(axis=0), 1)


@pytest.mark.parametrize("mistake", [np.conj, np.negative, np.real, lambda g: g / 2])
def test_the_checker_catches_the_usual_mistakes(mistake):
    objective, start = objectives(True)[0], eigenproblem(True)[2]
    assert check_gradient(objective, start, jac=lambda x: mistake(objective.gradient(x))) > 0.1


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((2, 3)), "square"),
        (np.tri(3), "symmetric"),
        (np.full((2, 2), np.nan), "NaN"),
        (1j * np.eye(2), "Hermitian"),
    ],
)
def test_a_matrix_that_is_not_hermitian_is_refused(matrix, message):
    with pytest.raises(ValueError, match=message):
        optimize.Rayleigh(matrix)


def test_joint_diagonalization_of_nothing_is_refused():
    with pytest.raises(ValueError, match="at least one"):
        optimize.JointDiagonalization([])
