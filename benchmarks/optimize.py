"""`minimize` beside pymanopt, and beside SciPy's eigensolvers: `python -m benchmarks.optimize`.

Every solver gets the same start and the same functions, and runs until the gradient on the manifold
is a millionth of its first size. pymanopt's figure is that of its fastest solver on each problem;
its trust-region solver is also given the exact Hessian. A ratio is the peer's time over ours.
With `--counts`, calls are counted in place of seconds, which a busy machine does not disturb.
"""

import argparse
import math
import statistics
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pymanopt
from pymanopt.optimizers import ConjugateGradient, SteepestDescent, TrustRegions
from scipy import sparse
from scipy.sparse.linalg import eigsh, lobpcg

from benchmarks.rows import Row, print_table
from benchmarks.timing import best_seconds
from lielearn import minimize
from lielearn.arrays import Array
from lielearn.geometry.manifolds import Stiefel
from lielearn.geometry.stiefel import to_tangent
from lielearn.rules.integrators import reduced_step
from lielearn.rules.rigid_body import RigidBody

ACCURACY = 1e-6
row = partial(Row, "optimiser", "library")


class Case(NamedTuple):
    name: str
    start: Array
    fun: Callable[[Array], float]
    jac: Callable[[Array], Array]
    hessp: Callable[[Array, Array], Array]
    matrix: Any = None  # of an eigenproblem

    def slope(self, point: Array) -> float:
        return float(np.linalg.norm(to_tangent(point, self.jac(point))))


def eigenvectors(rng: np.random.Generator, p: int, q: int, density: float = 1) -> Case:
    if density < 1:
        half = sparse.random_array((p, p), density=density, rng=rng, data_sampler=rng.normal)
        matrix = (half + half.T).tocsr()
    else:
        half = rng.standard_normal((p, p))
        matrix = half + half.T
    weights = np.arange(q, 0.0, -1)
    return Case(
        f"weighted eigenvectors, {'sparse ' * (density < 1)}{p} × {q}",
        Stiefel(p, q).random_point(rng),
        lambda x: -np.vdot(x, matrix @ x * weights) / 2,
        lambda x: -(matrix @ x) * weights,
        lambda _, v: -(matrix @ v) * weights,
        matrix,
    )


def procrustes(rng: np.random.Generator, p: int, q: int) -> Case:
    source = rng.standard_normal((2 * p, p))
    start, planted = (Stiefel(p, q).random_point(rng) for _ in range(2))
    planted[:, 0] *= np.sign(np.linalg.det(start.T @ planted))  # within reach, if square
    target = source @ planted + 0.1 * rng.standard_normal((2 * p, q))
    return Case(
        f"Procrustes, {p} × {q}",
        start,
        lambda x: np.sum((source @ x - target) ** 2) / 2,
        lambda x: source.T @ (source @ x - target),
        lambda _, v: source.T @ (source @ v),
    )


def joint_diagonalization(rng: np.random.Generator, p: int, q: int, count: int = 8) -> Case:
    axes, noise = Stiefel(p, p).random_point(rng), rng.standard_normal((count, p, p))
    matrices = axes * rng.standard_normal((count, 1, p)) @ axes.T + (noise + noise.mT) / (20 * p)

    def diagonals(left: Array, images: Array) -> Array:
        return np.einsum("ij,kij->kj", left, images)

    def jac(x: Array) -> Array:
        images = matrices @ x
        return -np.einsum("kij,kj->ij", images, diagonals(x, images))

    def hessp(x: Array, v: Array) -> Array:
        images = matrices @ x
        first = np.einsum("kij,kj->ij", matrices @ v, diagonals(x, images))
        return -first - 2 * np.einsum("kij,kj->ij", images, diagonals(v, images))

    return Case(
        f"joint diagonalisation, {p} × {q}",
        Stiefel(p, q).random_point(rng),
        lambda x: -np.sum(diagonals(x, matrices @ x) ** 2) / 4,
        jac,
        hessp,
    )


def ica(rng: np.random.Generator, p: int, q: int, n: int) -> Case:
    mixed = rng.laplace(size=(n, p)) @ Stiefel(p, p).random_point(rng)
    white = np.linalg.qr(mixed - mixed.mean(axis=0)).Q * math.sqrt(n)

    def fun(x: Array) -> float:
        powers = np.square(white @ x)
        return -np.vdot(powers, powers) / (4 * n)

    def jac(x: Array) -> Array:
        outputs = white @ x
        return white.T @ (outputs * outputs * outputs) / -n

    def hessp(x: Array, v: Array) -> Array:
        return white.T @ (np.square(white @ x) * (white @ v)) * (-3 / n)

    return Case(f"ICA, {p} × {q}", Stiefel(p, q).random_point(rng), fun, jac, hessp)


SMALL = [
    (eigenvectors, 10, 3),
    (procrustes, 10, 10),
    (joint_diagonalization, 10, 10),
    (ica, 10, 10, 2000),
]
LARGE = [
    (eigenvectors, 200, 10),
    (eigenvectors, 1000, 3),
    (eigenvectors, 2000, 10, 0.005),
    (procrustes, 100, 100),
    (procrustes, 1000, 5),
    (joint_diagonalization, 60, 60),
    (joint_diagonalization, 300, 5),
    (ica, 40, 40, 10_000),
    (ica, 200, 5, 20_000),
]


def cases(quick: bool) -> Iterator[Case]:
    for make, *sizes in SMALL if quick else SMALL + LARGE:
        yield make(np.random.default_rng(0), *sizes)


def ours(case: Case, target: float) -> Array:
    def stop(progress: Any) -> None:
        if progress.gradient_norm < target:
            raise StopIteration

    return minimize(case.fun, case.start, jac=case.jac, callback=stop).x


def pymanopt_solvers(case: Case, target: float) -> Iterator[tuple[str, Callable[[float], Array]]]:
    """Each solver, as a function of the seconds that it may take."""
    p, q = case.start.shape
    # The gradient has the same norm on both manifolds.
    manifolds = [pymanopt.manifolds.Stiefel(p, q)]
    manifolds += [pymanopt.manifolds.SpecialOrthogonalGroup(p)] * (p == q)
    rules = ("HestenesStiefel", "PolakRibiere", "HagerZhang", "LiuStorey")
    optimizers = {f"CG {rule}": partial(ConjugateGradient, rule) for rule in rules}
    optimizers |= {"trust regions": TrustRegions, "steepest descent": SteepestDescent}

    def solve(optimizer: Any, problem: Any, seconds: float) -> Array:
        limits = {"max_time": seconds, "max_iterations": 5000, "max_cost_evaluations": math.inf}
        solver = optimizer(min_gradient_norm=target, min_step_size=1e-14, verbosity=0, **limits)
        with np.errstate(all="ignore"):
            return solver.run(problem, initial_point=case.start).point

    for manifold in manifolds:
        wrap = pymanopt.function.numpy(manifold)
        problem = pymanopt.Problem(
            manifold,
            wrap(lambda x: case.fun(x)),
            euclidean_gradient=wrap(lambda x: case.jac(x)),
            euclidean_hessian=wrap(lambda x, v: case.hessp(x, v)),
        )
        for name, optimizer in optimizers.items():
            yield f"pymanopt {name}, {type(manifold).__name__}", partial(solve, optimizer, problem)


def scipy_solvers(case: Case) -> Iterator[tuple[str, Callable[[float], Array]]]:
    """Each solver, as a function of its own tolerance."""

    def ordered(values: Array, vectors: Array) -> Array:
        return vectors[:, np.argsort(-values)]

    def block(tol: float) -> Array:
        with warnings.catch_warnings(action="ignore"):  # it warns when it solves small ones densely
            return ordered(*lobpcg(case.matrix, case.start.copy(), tol=tol, maxiter=5000)[:2])

    q, first = case.start.shape[1], case.start[:, 0]
    yield "eigsh", lambda tol: ordered(*eigsh(case.matrix, q, which="LA", v0=first, tol=tol))
    yield "lobpcg", block


def race(case: Case, budget: float) -> Iterator[Row]:
    target, label = ACCURACY * case.slope(case.start), f"{case.name} (ms)"
    if case.slope(ours(case, target)) > 1.01 * target:
        raise RuntimeError(f"minimize missed the accuracy on {case.name}")
    time_ours = 1e3 * best_seconds(lambda: ours(case, target), budget)

    times: dict[str, float] = {}
    solvers = dict(pymanopt_solvers(case, target))
    for name, solve in solvers.items():
        # A solver that is behind the best so far cannot be the best, and is cut short.
        begin, limit = time.perf_counter(), 1.1 * min(times.values(), default=20) + 0.05
        with suppress(np.linalg.LinAlgError):
            point, taken = solve(limit), time.perf_counter() - begin
            if case.slope(point) <= 1.01 * target:
                times[name] = taken
    for name in sorted(times, key=times.__getitem__)[:3]:  # one short run is too noisy to rank by
        if times[name] < budget:
            times[name] = best_seconds(partial(solvers[name], 60), budget)
    peer = min(times, key=times.__getitem__, default="pymanopt: no solver reached the accuracy")
    time_peer = 1e3 * times[peer] if times else None
    yield row(label, time_ours, peer, time_peer)

    for name, solve in scipy_solvers(case) if case.matrix is not None else ():
        loosest = next(tol for tol in 0.1 ** np.arange(3, 13) if case.slope(solve(tol)) <= target)
        yield row(label, time_ours, name, 1e3 * best_seconds(partial(solve, loosest), budget))


def growth(label: str, usual: Case, large: Case, budget: float) -> Row:
    """How the time grows, ours and that of the fastest peer at each size."""
    before, after = (
        min(race(case, budget), key=lambda entry: entry.theirs or math.inf)
        for case in (usual, large)
    )
    theirs = after.theirs / before.theirs if after.theirs and before.theirs else None
    return row(label, after.ours / before.ours, after.peer, theirs)


def tenfold(quick: bool, budget: float) -> Iterator[Row]:
    n, p = (500, 20) if quick else (2000, 200)
    seeded = partial(np.random.default_rng, 0)
    label = f"ICA, 10 × 10: cost at {10 * n} samples, over cost at {n}"
    yield growth(label, ica(seeded(), 10, 10, n), ica(seeded(), 10, 10, 10 * n), budget)
    # As many entries in each row, so that a product costs ten times as much.
    usual, large = (eigenvectors(seeded(), rows, 3, 10 / rows) for rows in (p, 10 * p))
    label = f"3 sparse eigenvectors: cost at {10 * p} rows, over cost at {p}"
    yield growth(label, usual, large, budget)


def mec_growth(sizes: list[int], budget: float) -> Iterator[Row]:
    """The time of a reduced MEC step, less the gradient, and the power of p that it grows by."""
    times = []
    for p in sizes:
        manifold = Stiefel(p, 4)
        point = manifold.random_point(0)
        velocity, gradient = (manifold.random_tangent(point, seed) for seed in (1, 2))
        step = partial(reduced_step, RigidBody(1.0), point, velocity, gradient, 0.1)
        times.append(1e6 * best_seconds(step, budget))
        yield row(f"reduced MEC step, {p} × 4 (µs)", times[-1])
    power = np.polyfit(np.log(sizes[-3:]), np.log(times[-3:]), 1)[0]
    yield row("reduced MEC step, power of p over the last three sizes", float(power))


def run(quick: bool) -> list[Row]:
    budget = 0.03 if quick else 0.2
    rows = [entry for case in cases(quick) for entry in race(case, budget)]
    rivals = [entry for entry in rows if entry.theirs and "pymanopt" in str(entry.peer)]
    means = [
        statistics.geometric_mean(x) for x in np.transpose([(r.ours, r.theirs) for r in rivals])
    ]
    rows.append(row("geometric mean (ms)", means[0], "pymanopt's best", means[1]))
    rows += tenfold(quick, budget)
    return rows + list(mec_growth([50, 100, 200] if quick else [250, 1000, 4000, 16000], budget))


def counts(quick: bool) -> Iterator[str]:
    """Calls of fun, jac and hessp: ours, and those of the pymanopt solver that makes fewest."""
    calls: Counter[str] = Counter()

    def counted(name: str, function: Callable[..., Any], *arguments: Array) -> Any:
        calls[name] += 1
        return function(*arguments)

    def tally(case: Case, target: float, solve: Callable[[], Array]) -> list[float]:
        calls.clear()
        point, made = solve(), [calls[name] for name in names]
        return made if case.slope(point) <= 1.01 * target else [math.inf]

    names = ("fun", "jac", "hessp")
    for case in cases(quick):
        case = case._replace(**{n: partial(counted, n, getattr(case, n)) for n in names})
        target = ACCURACY * case.slope(case.start)
        peers = {
            name: tally(case, target, partial(solve, 60))
            for name, solve in pymanopt_solvers(case, target)
            if "steepest" not in name  # never the fewest, and slow to count
        }
        peer = min(peers, key=lambda name: sum(peers[name]))
        mine = tally(case, target, partial(ours, case, target))
        ratio = sum(peers[peer]) / sum(mine)
        yield f"{case.name}: ours {mine}, {peer} {peers[peer]}, ratio {ratio:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the smallest problems")
    parser.add_argument("--counts", action="store_true", help="count calls in place of seconds")
    arguments = parser.parse_args()
    if arguments.counts:
        for line in counts(arguments.quick):
            print(line, flush=True)
    else:
        print_table(run(arguments.quick))
