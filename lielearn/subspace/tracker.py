"""The subspace tracker's core, which needs no scikit-learn."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lielearn.arrays import Array
from lielearn.checks import flag, one_of, whole_number
from lielearn.online import LearnerName
from lielearn.rules.momentum import Energy, kinetic_energy
from lielearn.rules.sequential import SequentialBody, at_rest, sequential_kinetic_energy
from lielearn.subspace.output import OUTPUTS, emit
from lielearn.subspace.published import FIT, Published
from lielearn.subspace.self_tuned import Pair, Plan, pair_at, track
from lielearn.subspace.textbook import step_through, take_stock
from lielearn.tracking.alarm import ALARM
from lielearn.tracking.blocks import MOST_CHANNELS, BlockLearner
from lielearn.tracking.bodies import HEAVY_SPAN, body_at, join, tempers, winner
from lielearn.tracking.grassmann import gram_error
from lielearn.tracking.intake import Intake, Policy, blank_intake, is_flat, prime, vet_intake
from lielearn.tracking.settings import Learning, Step

_MOST_ENTRIES = 2**23  # in the basis, or in a minor subspace's covariance
_SPIKE = 36.0  # six times the usual amplitude


class _Learned(NamedTuple):
    position: Array
    intake: Intake
    alarm: Array
    published: Published
    pair: Pair | None  # if self-tuned
    textbook: SequentialBody | None  # if not


class Tracker(BlockLearner[_Learned]):
    """Tracks a subspace: x ≈ mean + scale · (z @ components). NaN is a missing entry.

    Args:
        n_channels: the width of the input.
        n_components: the subspace's dimension.
        learner: "auto" publishes the better of a Nishimori and a MEC body; the others keep to
            one rule.
        output: what `process` returns: "projections" z, or, as wide as the input, the
            "denoised" signal or the "residual" that it leaves.
        subspace: "principal", or "minor", which needs O(channels²) memory.
        dtype: "float32", "float64", "complex64" or "complex128": the field and the output's type.
        center: subtract a running mean.
        standardize: divide each channel by its running standard deviation.
        basis: (n_components, n_channels) independent rows to start from.
        memory: in samples; overrides the self-tuned one.
        block: samples per step; by default max(32, 4 · n_components).
        step: selects the textbook rule, with this constant step, or the Robbins-Monro schedule
            {"scale": h0, "offset": n0}, which gives h0 / (n + n0).
        viscosity, mobility, force: textbook MEC's μ, σ and κ; each is 1 by default.
        frozen: give output, but learn nothing.

    Besides the shared readings, `metrics` gives `variances`, `explained_variance` (their share
    of the total), `residual_energy` (per sample), `rank` (how many variances stand out from the
    noise) and `orthonormality_error`.
    """

    _takes_missing = True
    _primed: bool

    def __init__(
        self,
        n_channels: int,
        n_components: int,
        *,
        learner: LearnerName = "auto",
        output: Literal["projections", "denoised", "residual"] = "projections",
        subspace: Literal["principal", "minor"] = "principal",
        dtype: str = "float64",
        center: bool = True,
        standardize: bool = False,
        basis: ArrayLike | None = None,
        memory: float | None = None,
        block: int | None = None,
        step: Step | None = None,
        viscosity: float | None = None,
        mobility: float | None = None,
        force: float | None = None,
        frozen: bool = False,
    ) -> None:
        one_of("output", output, *OUTPUTS)
        one_of("subspace", subspace, "principal", "minor")
        self._minor, self._kind = subspace == "minor", OUTPUTS.index(output)
        most = math.isqrt(_MOST_ENTRIES) if self._minor else MOST_CHANNELS
        n_channels = whole_number("n_channels", n_channels, 1, most)
        most = min(n_channels, _MOST_ENTRIES // n_channels)
        self.n_components = whole_number("n_components", n_components, 1, most)
        self.n_outputs = self.n_components if output == "projections" else n_channels
        self._center, self._standardize = flag("center", center), flag("standardize", standardize)
        self._trusted = basis is not None
        self._start = _starting_basis(basis, (self.n_components, n_channels), dtype)
        learning = Learning(learner, frozen, memory, step, viscosity, mobility, force)
        # A self-tuned minor step costs O(channels³), which a longer block spreads out.
        cubic = n_channels if self._minor and step is None else 0
        super().__init__(n_channels, dtype, learning, block, max(32, 4 * self.n_components, cubic))
        self._work = np.zeros((2, self.block, n_channels), self._field)

    @property
    def components(self) -> Array:
        """Orthonormal eigenvectors (n_components, n_channels), the most extreme variance first."""
        return self._learned.published.basis.astype(self.dtype)

    @property
    def variances(self) -> Array:
        """The variance along each component."""
        return self._learned.published.spread.point.diagonal().real.copy()

    @property
    def variance_ratios(self) -> Array:
        """Each component's share of the total variance."""
        variances, fit = self.variances, self._learned.published.fit[0]
        explained = max(fit["total"] - fit["outside"], 0.0) / (fit["total"] or 1)
        ratios: Array = explained * variances / (variances.sum() or 1)
        return ratios

    @property
    def rank(self) -> int:
        """How many variances are above both rounding and the most that noise alone would give."""
        _, spread, fit = self._learned.published
        spare, floor = self.n_channels - self.n_components, 1e-6 * fit[0]["total"]
        if spare and not self._minor:
            samples = spread.dials[0]["memory"] * self.block
            edge = (1 + math.sqrt(self.n_channels / max(samples, 1))) ** 2  # Marchenko and Pastur's
            floor = max(floor, 1.5 * edge * fit[0]["outside"] / spare)
        return int((self.variances > floor).sum())

    @property
    def scale(self) -> Array:
        """What each channel is divided by: 1 unless standardising, and then 0 if it is constant."""
        gain = self._learned.intake.gain
        scale: Array = np.divide(1, gain, out=np.zeros_like(gain), where=gain > 0)
        return scale

    def transform(self, samples: Array, /) -> Array:
        """The projections (n, n_components) of (n, channels), with no learning."""
        return self._apply("projections", samples, self.n_components)

    def inverse_transform(self, projections: Array, /) -> Array:
        """The signal (n, channels) that has these projections, and no residual."""
        signal: Array = projections @ self._learned.published.basis * self.scale
        return (signal + self._learned.intake.mean).astype(self.dtype, copy=False)

    def residual_energy(self, samples: Array, /) -> Array:
        """Each sample's energy outside the subspace, (n,), in standardised units if any."""
        residual = self._apply("residual", samples, self.n_channels) * self._learned.intake.gain
        energies: Array = (np.abs(residual) ** 2).sum(axis=1)
        return energies

    def conditions(self) -> dict[str, str]:
        intake = self._learned.intake
        if intake.gauges[0]["samples"] < 256 or not self._standardize or intake.gain.all():
            return {}
        constant = ", ".join(map(str, np.flatnonzero(intake.gain == 0)[:16]))
        return {"dead_channel": f"these channels have not varied, and are left out: {constant}"}

    def model(self) -> dict[str, Array]:
        return {
            "components": self.components,
            "variances": self.variances,
            "mean": self.mean,
            "scale": self.scale,
        }

    def _apply(self, output: str, samples: Array, width: int) -> Array:
        samples = self._checked(samples)
        result = np.empty((len(samples), width), self._field)
        self._emit(OUTPUTS.index(output), samples, result)
        return result.astype(self.dtype, copy=False)

    def _emit(self, kind: int, samples: Array, output: Array) -> None:
        intake, basis = self._learned.intake, self._learned.published.basis
        emit(basis, intake.mean, intake.gain, self._minor, kind, samples, output)

    @property
    def _started(self) -> bool:
        self._primed = self._primed or bool(self._learned.intake.gauges[0]["samples"])
        return self._primed

    def _adopt(self, learned: _Learned) -> None:
        self._primed = False
        super()._adopt(learned)

    def _blank(self, state: Mapping[str, Array]) -> _Learned:
        basis, rank = self._start.astype(self._field), self.n_components
        spread = body_at(np.zeros((rank, rank), self._field), 2 / (rank * (rank + 1)))
        return _Learned(
            np.zeros(1, np.int64),
            blank_intake(self.n_channels, self._field),
            np.zeros(1, ALARM),
            Published(basis, spread, np.zeros(1, FIT)),
            None if self.textbook else pair_at(basis, self._trusted, self._minor),
            at_rest(basis.T) if self.textbook else None,
        )

    def _vet(self, learned: _Learned) -> None:
        vet_intake(learned.intake)
        bases = [learned.published.basis]
        if learned.pair:
            bases += [learned.pair.light.body.point, learned.pair.heavy.body.point]
        if learned.textbook:
            bases.append(learned.textbook.point.T)
        if not all(np.abs(basis).max() < 2 and gram_error(basis) < 1e-3 for basis in bases):
            raise ValueError("the state's basis is not orthonormal")

    def _settle(self, was: Learning) -> None:
        learning, rank, pair = self._learning, self.n_components, self._learned.pair
        memory = (learning.memory or 0) / self.block
        shortest = max(1.0, max(16, 4 * rank) / self.block)
        freedom = (self.n_channels - rank) * rank
        self._plan = Plan(
            *tempers(learning.learner, freedom, 4.0, shortest, memory),
            tempers("nishimori", rank * (rank + 1) // 2, 4.0, 4 * shortest, memory)[0],
            Policy(self._center, self._standardize, _SPIKE, learning.longest),
            learning.learner != "nishimori",
            self._minor,
            self._kind,
            self.block,
        )
        if self.textbook:
            self._rule = learning.rule(self._step_block)
        elif pair and was.learner == "nishimori" != learning.learner:  # the heavy body slept
            join(pair.heavy.body, pair.light.body, HEAVY_SPAN)
            for stale, fresh in zip(pair.heavy[1:], pair.light[1:], strict=True):
                stale[...] = fresh
            pair.lead[0] = 0

    def _run(self, samples: Array, output: Array) -> int:
        position, intake, alarm, published, pair, _ = self._learned
        assert pair is not None
        track(pair, published, intake, alarm, position, self._plan, samples, output, self._work)
        return len(samples) - len(samples) % self.block

    def _pass(self, samples: Array, output: Array) -> None:
        _, intake, _, published, _, body = self._learned
        waiting = (self._center or self._standardize) and not self._started
        if body and not (waiting or self._learning.frozen):
            step_through(body, self._rule, published.basis, intake, self._plan, samples, output)
        elif len(output):
            self._emit(self._kind, samples, output)

    def _absorb(self, block: Array) -> None:
        position, intake, alarm, published, _, body = self._learned
        if not self._started and not is_flat(block):
            prime(intake, self._plan.policy, block)
        if body:
            position[0] += self.block
            take_stock(
                body, published, intake, alarm, position[0], self._plan, block, self._work[0]
            )
        else:
            self._run(block, self._nowhere)

    def _readings(self) -> tuple[Energy, dict[str, Any]]:
        _, intake, _, published, pair, textbook = self._learned
        total, outside = float(published.fit[0]["total"]), float(published.fit[0]["outside"])
        inside = max(total - outside, 0.0)
        rule: str = self._learning.learner
        loss = (inside if self._minor else outside) / 2
        if pair:
            body, rule = winner(rule, pair.lead[0], pair.light.body, pair.heavy.body)
            # Newton steps have no units, and so neither has the potential. B holds V twice.
            energy = Energy(2 * kinetic_energy(body.velocity), loss / (total or 1))
            memory = body.dials[0]["memory"] * self.block
        else:
            assert textbook is not None
            energy = Energy(
                sequential_kinetic_energy(textbook, self._rule), self._rule.force * loss
            )
            memory = min(intake.gauges[0]["samples"], self._learning.longest)
        return energy, {
            "rule": rule,
            "memory": float(memory),
            "orthonormality_error": gram_error(published.basis),
            "explained_variance": inside / (total or 1),
            "residual_energy": outside,
            "variances": self.variances.tolist(),
            "rank": self.rank,
        }


def _starting_basis(basis: ArrayLike | None, shape: tuple[int, int], dtype: str) -> Array:
    """The orthonormal rows nearest to those given, or a fixed draw."""
    if basis is None:
        basis = np.random.default_rng(0x5EED).standard_normal(shape[::-1]).T
    try:
        rows = np.asarray(basis).astype(
            complex if "complex" in str(dtype) else float, "C", "same_kind"
        )
    except TypeError, ValueError:
        raise ValueError(f"basis must be an array of numbers that fit {dtype}") from None
    if rows.shape != shape or not np.isfinite(rows).all():
        raise ValueError(f"basis must be finite and {shape}, not {rows.shape}")
    left, values, right = np.linalg.svd(rows, full_matrices=False)
    if not values[-1] > 1e-10 * values[0]:
        raise ValueError("basis must have independent rows")
    nearest: Array = left @ right
    return nearest
