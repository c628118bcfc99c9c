"""Online ICA's core, which needs no scikit-learn."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np

from lielearn.arrays import Array
from lielearn.checks import flag, one_of, whole_number
from lielearn.ica.former import REVIEW, ceilings, energies, is_back, loudness, supersedes
from lielearn.ica.learned import BLOCK, SPIKE, Fitted, Learned, plan_for, vet, wake_heavy, whitening
from lielearn.ica.model import kurtosis
from lielearn.ica.output import Delivery, emit
from lielearn.ica.self_tuned import unmix
from lielearn.ica.survey import Survey, mean_contrast, survey
from lielearn.ica.textbook import step_through, take_stock
from lielearn.ica.warm_start import warm_start
from lielearn.online import LearnerName
from lielearn.rules.momentum import Energy, kinetic_energy
from lielearn.rules.sequential import sequential_kinetic_energy
from lielearn.tracking.alarm import ALARM
from lielearn.tracking.blocks import MOST_CHANNELS, BlockLearner
from lielearn.tracking.bodies import winner
from lielearn.tracking.grassmann import gram_error
from lielearn.tracking.intake import is_flat
from lielearn.tracking.settings import Learning, Step
from lielearn.tracking.stored import clone

_MOST_COMPONENTS = 256
_MOST_ENTRIES = 2**18  # in the unmixing; the warm-up buffers 128 times as many
_PATIENCE = 1024  # samples after an alarm, before the outputs' contrast tells of their fate
_LOST = 0.5  # of the contrast before it


class Unmixer(BlockLearner[Learned]):
    """Unmixes x = mean + A s into sources of unit variance, in an order that then holds.

    It starts with a warm-up of `warm_up` samples, which it buffers and replays; meanwhile it gives
    output from a provisional model. If the input's rank is below `n_components`, the spare
    sources are 0. A change of rank, or a jump that loses the sources, brings a new warm-up. When
    a source or a channel comes back from a pause, so does the model from before it.

    Args:
        n_channels: the width of the input.
        n_components: how many sources to find, within the principal subspace of that dimension.
        learner: "auto" publishes the better of a Nishimori and a MEC body; the others keep to
            one rule.
        output: what `process` returns: the "sources", or the "sensors" without the removed ones.
        remove: numbers of components to subtract from the sensors, or to mute among the sources.
        dtype: "float32", "float64", "complex64" or "complex128": the field and the output's type.
        center: subtract a running mean.
        memory: in samples; overrides the self-tuned one.
        block: samples per step; by default 64.
        step: selects the textbook rule, with this constant step, or the Robbins-Monro schedule
            {"scale": h0, "offset": n0}, which gives h0 / (n + n0).
        viscosity, mobility, force: textbook MEC's μ, σ and κ; each is 1 by default.
        frozen: give output, but learn nothing.

    `configure` also takes `remove`. Besides the shared readings, `metrics` gives `rank`,
    `kurtosis` (excess, per component), `explained_variance`, `whiteness_error`,
    `orthonormality_error` and `warming_up`.
    """

    configurable = BlockLearner.configurable | {"remove"}
    _takes_missing = False

    def __init__(
        self,
        n_channels: int,
        n_components: int,
        *,
        learner: LearnerName = "auto",
        output: Literal["sources", "sensors"] = "sources",
        remove: Iterable[int] = (),
        dtype: str = "float64",
        center: bool = True,
        memory: float | None = None,
        block: int | None = None,
        step: Step | None = None,
        viscosity: float | None = None,
        mobility: float | None = None,
        force: float | None = None,
        frozen: bool = False,
    ) -> None:
        one_of("output", output, "sources", "sensors")
        n_channels = whole_number("n_channels", n_channels, 1, MOST_CHANNELS)
        most = min(n_channels, _MOST_COMPONENTS, _MOST_ENTRIES // n_channels)
        self.n_components = whole_number("n_components", n_components, 1, most)
        self.n_outputs = self.n_components if output == "sources" else n_channels
        self._center = flag("center", center)
        self._sensors, self._next_removed = output == "sensors", self._mask(remove)
        self._no_ceilings = np.full(self.n_components, np.inf)
        learning = Learning(learner, frozen, memory, step, viscosity, mobility, force)
        super().__init__(n_channels, dtype, learning, block, BLOCK)
        self.warm_up = -(-max(512, 128 * self.n_components) // self.block) * self.block
        self._work = np.zeros((self.block, n_channels), self._field)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._lens = self._learned.present.lens  # joblib loads an array held twice as two

    @property
    def components(self) -> Array:
        """The unmixing (n_components, n_channels): sources = (x − mean) @ components.T."""
        filters, rotation = self._lens.filters, self._lens.rotation
        return self._in_slots(rotation.T @ filters if len(rotation) else filters).conj()

    @property
    def mixing(self) -> Array:
        """Each source's pattern on the sensors, (n_channels, n_components)."""
        model, rotation = self._learned.model, self._lens.rotation
        mixing = model.mixing @ rotation if len(rotation) else model.mixing
        return self._in_slots(mixing.T @ model.frame / self._learned.intake.gain).T

    @property
    def rank(self) -> int:
        """How many sources the input holds, up to `n_components`."""
        return len(self._learned.model.slots)

    def transform(self, samples: Array, /) -> Array:
        """The sources (n, n_components) of (n, channels), with no learning; removed ones are 0."""
        samples = self._checked(samples)
        sources = np.empty((len(samples), self.n_components), self._field)
        delivery = Delivery(False, self._delivery.removed, self._no_ceilings)
        emit(self._lens, self._lens, delivery, samples, sources)
        return sources.astype(self.dtype, copy=False)

    def inverse_transform(self, sources: Array, /) -> Array:
        """The sensors (n, channels) that these sources give."""
        sensors: Array = sources @ self.mixing.T + self._learned.intake.mean
        return sensors.astype(self.dtype, copy=False)

    def configure(self, **changes: Any) -> None:
        """As for any block learner, and `remove` too."""
        before = self._next_removed
        if "remove" in changes:
            self._next_removed = self._mask(changes.pop("remove"))
        try:
            super().configure(**changes)
        except ValueError:
            self._next_removed = before
            raise

    def conditions(self) -> dict[str, str]:
        if self._provisional or self.rank == self.n_components:
            return {}
        return {
            "rank_deficient": f"the input has rank {self.rank}, so only that many of the "
            f"{self.n_components} components carry a signal"
        }

    def model(self) -> dict[str, Array]:
        return {"unmixing": self.components, "mixing": self.mixing, "mean": self.mean}

    def state(self) -> dict[str, Array] | None:
        return None if self._held else super().state()

    def _mask(self, remove: Iterable[int]) -> Array:
        if not isinstance(remove, Iterable):
            raise ValueError(f"remove must be a list of component numbers, not {remove!r}")
        mask = np.zeros(self.n_components, bool)
        mask[[whole_number("remove", number, 0, len(mask) - 1) for number in remove]] = True
        return mask

    def _in_slots(self, rows: Array) -> Array:
        placed = np.zeros((self.n_components, self.n_channels), self.dtype)
        placed[self._learned.model.slots] = rows
        return placed

    @property
    def _started(self) -> bool:
        return self._warm

    @property
    def _provisional(self) -> bool:
        return not self.rank or bool(self._learned.model.health[0]["provisional"])

    def _adopt(self, learned: Learned) -> None:
        self._held: list[Array] = []
        super()._adopt(learned)
        self._note_health()

    def _blank(self, state: Mapping[str, Array]) -> Learned:
        def fitted(slots: str) -> Fitted:
            rank = min(np.size(state.get(slots, ())), self.n_components)
            frame = np.zeros((rank, self.n_channels), self._field)
            return whitening(frame, np.ones(rank), self.textbook)

        former = fitted("former.model.slots") if "former.model.slots" in state else None
        return Learned(*fitted("model.slots"), np.zeros(1, np.int64), np.zeros(1, ALARM), former)

    def _vet(self, learned: Learned) -> None:
        vet(learned.present, self.n_components)
        if learned.former:
            vet(learned.former, self.n_components)
            if not len(learned.former.model.slots):
                raise ValueError("the state's former model is empty")

    def _settle(self, was: Learning) -> None:
        learning, pair = self._learning, self._learned.pair
        self._delivery = Delivery(self._sensors, self._next_removed, self._no_ceilings)
        if learning.frozen:  # or there could be no checkpoint until it thaws
            self._held = []
        self._plan = plan_for(learning, self._center, self.rank, self.block)
        if self.textbook:
            self._rule = learning.rule(self._step_block)
        elif pair and was.learner == "nishimori" != learning.learner:
            wake_heavy(pair)
        self._lens = self._former_lens = self._learned.present.lens
        if self._learned.former:
            self._keep(self._learned.former)

    def _keep(self, former: Fitted) -> None:
        self._learned, self._former_lens = self._learned._replace(former=former), former.lens
        self._delivery = self._delivery._replace(ceilings=ceilings(former, self.n_components))

    def _install(self, fitted: Fitted, spikes: int = 0) -> None:
        """Go on with another model, and with the counts so far."""
        old = self._learned
        fitted.intake.gauges["spikes"] = old.intake.gauges["spikes"] + spikes
        self._learned = Learned(*fitted, old.position, old.alarm, old.former)
        self._settle(self._learning)

    def _run(self, samples: Array, output: Array) -> int:
        intake, model, pair, _, position, alarm, _ = self._learned
        assert pair is not None
        samples = samples[: self._until_review() + self.block - 1]
        plan, lens, delivery = self._plan, self._former_lens, self._delivery
        done, loudest = unmix(
            pair, model, intake, alarm, position, plan, lens, delivery, samples, output, self._work
        )
        self._look_back(samples[done - self.block : done], loudest)
        return done

    def _until_review(self) -> int:
        return REVIEW - int(self._learned.position[0]) % REVIEW

    def _look_back(self, block: Array, loudest: float) -> None:
        """After a block, bring the former model back, or let the present one take its place."""
        learned, former = self._learned, self._learned.former
        if former and is_back(former, learned.model, block, loudest):
            self._held, former = [], clone(former)
            if former.pair:  # its motion is out of date, or it slept
                wake_heavy(former.pair)
            self._install(former)
        self._note_health()
        if self._warm and REVIEW - self._until_review() < self.block and learned is self._learned:
            calm = learned.position[0] - learned.alarm[0]["last"]
            if not former or supersedes(learned.present, former, calm):
                self._keep(clone(learned.present))

    def _note_health(self) -> None:
        health = self._learned.model.health[0]
        self._warm = not (self._provisional or health["stale"] or health["doubt"])

    def _pass(self, samples: Array, output: Array) -> None:
        textbook, former, delivery = self._learned.textbook, self._former_lens, self._delivery
        if textbook and self._warm and not self._learning.frozen:
            model, intake, policy = self._learned.model, self._learned.intake, self._plan.policy
            step_through(
                textbook.body, self._rule, model, intake, policy, former, delivery, samples, output
            )
        elif len(output):
            emit(self._lens, former, delivery, samples, output)

    def _absorb(self, block: Array) -> None:
        intake, model, _, textbook, position, alarm, _ = self._learned
        health = model.health[0]
        if textbook and self._warm:
            position[0] += self.block
            policy, wanted = self._plan.policy, self.n_components
            loudest = take_stock(
                textbook, model, intake, alarm, position[0], policy, wanted, block, self._work
            )
            self._look_back(block, loudest)
            return
        if health["doubt"] and not health["stale"]:
            self._run(block, self._nowhere)
        else:
            position[0] += self.block
            self._look_back(block, loudness(energies(self._lens, block)))
        if not (self._warm or is_flat(block)):
            self._hold(block)

    def _hold(self, block: Array) -> None:
        """Buffer a block for a warm start, and make that start when it is due."""
        self._held.append(block.copy())
        count, health = len(self._held), self._learned.model.health[0]
        samples = count * self.block
        if health["doubt"] and samples >= min(self.warm_up, _PATIENCE) and self._survived():
            self._held, health["doubt"] = [], 0
        elif samples >= self.warm_up:
            self._refit(final=True)
            self._held = []
        elif self._provisional and count.bit_count() == 1 and samples >= BLOCK:
            self._refit(final=False)  # each time that the buffer has doubled
        self._note_health()

    def _survived(self) -> bool:
        """Whether the outputs are still far from Gaussian, and the rank is what it was."""
        health = self._learned.model.health[0]
        if not health["stale"]:
            found = self._survey()
            sources = (found.samples - found.mean) @ self._learned.model.filters.conj().T
            lost = mean_contrast(sources) < _LOST * health["contrast"]
            health["stale"] = lost or len(found.frame) != self.rank
        return not health["stale"]

    def _survey(self) -> Survey:
        return survey(np.concatenate(self._held), self.n_components, self._center, SPIKE)

    def _refit(self, final: bool) -> None:
        found = self._survey()
        if len(found.frame):
            new = warm_start(
                found, self.components, self._learning, self._center, self.block, final
            )
            self._install(new, len(self._held) * self.block - len(found.samples) if final else 0)
            if final and not self._learned.former:
                self._keep(clone(new))

    def _readings(self) -> tuple[Energy, dict[str, Any]]:
        intake, model, pair, textbook = self._learned.present
        rule: str = self._learning.learner
        kurtoses = np.zeros(self.n_components)
        kurtoses[model.slots] = [kurtosis(model, source) for source in range(self.rank)]
        # The textbook contrast, less its value for Gaussian outputs.
        potential, error = -float(np.abs(kurtoses).sum()) / 4, gram_error(model.frame)
        if pair:
            body, rule = winner(rule, pair.lead[0], pair.light.body, pair.heavy.body)
            energy = Energy(kinetic_energy(body.velocity), potential)
            memory = body.dials[0]["memory"] * self.block
        else:
            assert textbook is not None
            kinetic = sequential_kinetic_energy(textbook.body, self._rule)
            energy = Energy(kinetic, self._rule.force * potential)
            memory = min(intake.gauges[0]["samples"], self._learning.longest)
            error = max(error, gram_error(textbook.body.point))
        return energy, {
            "rule": rule,
            "memory": float(memory),
            "orthonormality_error": error,
            "whiteness_error": float(np.linalg.norm(model.covariance - np.eye(self.rank))),
            "explained_variance": float(model.health[0]["explained"]),
            "kurtosis": kurtoses.tolist(),
            "rank": self.rank,
            "warming_up": self._provisional or bool(model.health[0]["stale"]),
        }
