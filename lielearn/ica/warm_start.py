"""Learn afresh from buffered input, by replaying it: many sources are slow to find in one pass."""

from dataclasses import replace

import numpy as np

from lielearn.arrays import Array
from lielearn.ica.learned import BLOCK, Fitted, plan_for, wake_heavy, whitening
from lielearn.ica.model import publish
from lielearn.ica.output import Delivery
from lielearn.ica.self_tuned import unmix
from lielearn.ica.survey import Survey
from lielearn.pairing import match
from lielearn.tracking.alarm import ALARM
from lielearn.tracking.bodies import join
from lielearn.tracking.intake import Intake
from lielearn.tracking.settings import Learning

_REPLAYS, _MOST_REPLAYS = 6, 32
_LEAST_REPLAYED = 96  # blocks


def warm_start(
    found: Survey, earlier: Array, learning: Learning, center: bool, block: int, final: bool
) -> Fitted:
    """A model whose sources continue those of an `earlier` unmixing, (n_components, channels).

    A textbook rule is only given its whitener. A start that is not `final` takes less trouble.
    """
    fitted = whitening(found.frame, found.deviations, learning.step is not None)
    intake, model, pair, textbook = fitted
    intake.gain[:], intake.gauges["level"] = found.gain, found.level
    model.health["floor"] = found.floor
    model.health["explained"] = 1 - found.floor / found.level
    if pair:
        count, body = len(found.samples), pair.light.body
        crowding = min(len(found.frame) ** 2 // 600, _MOST_REPLAYS)  # many sources part slowly
        passes = max(_REPLAYS, crowding, _LEAST_REPLAYED * BLOCK // count)
        passes = passes if final else _REPLAYS // 2
        _replay(fitted, found, replace(learning, memory=None), center, len(earlier), passes)
        # The buffer is trusted only for the samples that it has.
        body.dials["age"] = blocks = max(count / block, 1.0)
        body.dials["memory"] = np.clip(body.dials["memory"] * BLOCK / block, 1, blocks)
        unmixing = body.point
    else:
        assert textbook is not None
        unmixing = textbook.whitener
    _trust(intake, found)
    model.health["stale"] = model.health["doubt"] = 0
    model.health["provisional"] = not final

    centred = found.samples - found.mean
    sources = centred * found.gain @ (unmixing @ model.frame.conj()).T
    model.slots[:], phases = _continuation(sources, centred @ earlier.T)
    unmixing *= phases[:, None]
    publish(model, unmixing, intake.gain)
    if pair:
        join(pair.light.body, pair.light.body, 1.0)  # its motion was of the old phases
        wake_heavy(pair)
    return fitted


def _replay(
    fitted: Fitted, found: Survey, learning: Learning, center: bool, wanted: int, passes: int
) -> None:
    """Take the light body over the buffer, each time in a new order."""
    intake, model, pair, _ = fitted
    assert pair is not None
    plan = plan_for(learning, center, len(found.frame), BLOCK)._replace(both=False)
    delivery, lens = Delivery(False, np.zeros(wanted, bool), np.zeros(wanted)), fitted.lens
    alarm, position = np.zeros(1, ALARM), np.zeros(1, np.int64)
    shuffle = np.random.default_rng(0x5EED)
    work = np.empty((BLOCK, len(found.mean)), found.samples.dtype)
    _trust(intake, found)
    publish(model, pair.light.body.point, found.gain)
    for _ in range(passes):
        samples = shuffle.permutation(found.samples)
        while len(samples) >= BLOCK:
            done, _ = unmix(
                pair, model, intake, alarm, position, plan, lens, delivery, samples, work[:0], work
            )
            samples = samples[done:]


def _trust(intake: Intake, found: Survey) -> None:
    intake.mean[:] = found.mean
    intake.gauges["samples"] = intake.mean_weight[:] = len(found.samples)


def _continuation(sources: Array, earlier: Array) -> tuple[Array, Array]:
    """For sources (n, rank), the slot among earlier outputs (n, slots) that each continues.

    Also returns the sign or phase that makes each agree with the output that it continues.
    """
    sizes = np.linalg.norm(earlier, axis=0)
    overlap = sources.conj().T @ (earlier / np.where(sizes > 0, sizes, 1))
    slots = np.array(match(np.abs(overlap).tolist()))
    phases = np.sign(overlap[np.arange(len(slots)), slots])
    return slots, np.where(phases == 0, 1, phases)
