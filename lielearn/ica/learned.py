"""All that an unmixer has learned, and the calls that take the whole of it."""

from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.ica.model import Model, model_of
from lielearn.ica.output import Lens, lens_of
from lielearn.ica.score import copy_score
from lielearn.ica.self_tuned import Pair, Plan, pair_at
from lielearn.ica.textbook import Textbook
from lielearn.rules.sequential import at_rest
from lielearn.tracking.bodies import HEAVY_SPAN, join, tempers
from lielearn.tracking.grassmann import gram_error
from lielearn.tracking.intake import Intake, Policy, blank_intake, vet_intake
from lielearn.tracking.settings import Learning

BLOCK = 64
SPIKE = 400.0  # twenty times the usual amplitude: sources may well be spiky themselves


class Fitted(NamedTuple):
    """A model, with the statistics and bodies that learn it."""

    intake: Intake
    model: Model
    pair: Pair | None  # if self-tuned
    textbook: Textbook | None  # if not

    @property
    def lens(self) -> Lens:
        rotation = self.textbook.body.point if self.textbook else self.model.mixing[:0]
        return lens_of(self.model, rotation, self.intake)


class Learned(NamedTuple):
    """The present `Fitted`, laid flat as checkpoints have it, and what outlives it."""

    intake: Intake
    model: Model
    pair: Pair | None
    textbook: Textbook | None
    position: Array
    alarm: Array
    former: Fitted | None  # from the end of the first warm-up

    @property
    def present(self) -> Fitted:
        return Fitted(self.intake, self.model, self.pair, self.textbook)


def whitening(frame: Array, deviations: Array, textbook: bool) -> Fitted:
    """A model that whitens within a frame (rank, channels), and has learned no more."""
    whitener = np.diag(1 / deviations).astype(frame.dtype)
    return Fitted(
        blank_intake(frame.shape[1], frame.dtype),
        model_of(frame, np.arange(len(frame))),
        None if textbook else pair_at(whitener),
        Textbook(whitener, at_rest(np.eye(len(frame), dtype=frame.dtype))) if textbook else None,
    )


def plan_for(learning: Learning, center: bool, rank: int, block: int) -> Plan:
    shortest, memory = max(4 * max(rank, 8) / block, 1.0), (learning.memory or 0) / block
    light, heavy = tempers(learning.learner, rank * (rank - 1), 6.0, shortest, memory)
    policy = Policy(center, False, SPIKE, learning.longest)
    heavy = heavy._replace(shortest=HEAVY_SPAN * shortest)
    return Plan(light, heavy, policy, learning.learner != "nishimori", block)


def wake_heavy(pair: Pair) -> None:
    """Start the heavy body from the light one."""
    join(pair.heavy.body, pair.light.body, float(HEAVY_SPAN))
    copy_score(pair.heavy.score, pair.light.score)
    pair.lead[0] = 0


def vet(fitted: Fitted, n_components: int) -> None:
    """Raise ValueError if a restored state cannot be an unmixer's."""
    intake, model, pair, textbook = fitted
    vet_intake(intake)
    bases, squares = [model.frame], []
    if len(set(model.slots.tolist()) & set(range(n_components))) < len(model.slots):
        raise ValueError("the state's slots are not different components")
    if pair:
        squares += [pair.light.body.point, pair.heavy.body.point]
    if textbook:
        squares.append(textbook.whitener)
        bases.append(textbook.body.point)
    if not all(gram_error(basis) < 1e-3 for basis in bases):
        raise ValueError("the state's frame is not orthonormal")
    if not intake.gain.all() or any(np.linalg.slogdet(matrix).sign == 0 for matrix in squares):
        raise ValueError("the state's unmixing is singular")
