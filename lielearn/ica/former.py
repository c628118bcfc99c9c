"""The model from before a pause.

Sources come out at unit variance, so in a long pause a learner amplifies the noise that is left.
No causal learner can tell a pause from a lasting fall. So it learns on, but the last settled model
that amplified no more than its predecessor is kept, to take over when the signal comes back.
"""

import numpy as np

from lielearn.arrays import Array
from lielearn.ica.learned import Fitted
from lielearn.ica.model import OVERSHOOT, STRAYS, Model, kurtosis
from lielearn.ica.output import CALMER, Lens

REVIEW = 4096  # samples between two chances to replace the former model
_BURST = 1024  # samples; a louder signal must outlast them to count
_SETTLING = 16384  # samples
_UNFIT = 3.0  # in amplitude: a former model that amplifies the present signal more is out of date
_CREST = 12.0  # a source's ceiling in energy, over its fourth moment
_LEAST_CEILING = 36.0


def ceilings(former: Fitted, n_components: int) -> Array:
    """For each output, an energy that its source hardly ever reached."""
    crests = np.zeros(n_components)
    for source, slot in enumerate(former.model.slots):
        crests[slot] = _CREST * (kurtosis(former.model, source) + 3)
    return np.maximum(crests, _LEAST_CEILING)


def supersedes(present: Fitted, former: Fitted, calm: int) -> bool:
    """Whether a model, `calm` samples after an alarm, is of as loud a signal or another mixing."""
    model = present.model
    if calm < _BURST or len(model.slots) < len(former.model.slots) or model.health[0]["faint"]:
        return False
    new, old = present.lens, former.lens
    onward, back = _amplification(new, old), _amplification(old, new)
    if back > _UNFIT:
        # A channel that drops out looks like a new mixing, until its noise has been amplified.
        return onward <= (back * _UNFIT if calm > _SETTLING else back / _UNFIT)
    fading = model.covariance.diagonal().real.min() < 0.8
    return not fading and onward <= back * max(back, 1.1)


def is_back(former: Fitted, present: Model, block: Array, loudest: float) -> bool:
    """Whether the former signal is back, in a block that gave an output this mean energy."""
    # A pause with no noise in it lowers the rank instead, and its end shows outside the frame.
    revived = len(present.slots) < len(former.model.slots) and present.health[0]["strays"] >= STRAYS
    if not (revived or loudest > OVERSHOOT):
        return False
    theirs = energies(former.lens, block)
    return bool(theirs.max() > 1 / CALMER and CALMER * loudness(theirs) < max(loudest, OVERSHOOT))


def energies(lens: Lens, block: Array) -> Array:
    """Of each output (n, rank) for (n, channels), before any rotation."""
    return np.asarray(np.abs((block - lens.mean) @ lens.filters.conj().T) ** 2)


def loudness(output_energies: Array) -> float:
    """The greatest mean among the columns."""
    return float(output_energies.mean(axis=0).max(initial=0))


def _amplification(lens: Lens, other: Lens) -> float:
    """The greatest deviation among one model's outputs, for the signal that another learned."""
    gains = lens.filters.conj() @ (other.frame / other.gain).T @ other.mixing
    return float(np.linalg.norm(gains, axis=1).max())
