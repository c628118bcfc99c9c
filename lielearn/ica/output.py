"""The output that an unmixing gives, sample by sample."""

from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable, kernel
from lielearn.ica.model import Model
from lielearn.tracking.algebra import blend, combine, project, square
from lielearn.tracking.intake import Intake

CALMER = 9.0  # in energy: by how much the former model must undercut the present one to stand in


class Lens(NamedTuple):
    """The arrays of a model and its intake that output needs, not copied."""

    filters: Array
    mixing: Array
    frame: Array
    slots: Array
    rotation: Array  # a textbook rule's M, which turns y into Mᴴy; otherwise empty
    mean: Array
    gain: Array


class Delivery(NamedTuple):
    """What the output holds."""

    sensors: bool
    removed: Array  # (n_components,) bool
    ceilings: Array  # (n_components,): a source with more energy may be back from a pause


@jitable
def lens_of(model: Model, rotation: Array, intake: Intake) -> Lens:
    return Lens(
        model.filters, model.mixing, model.frame, model.slots, rotation, intake.mean, intake.gain
    )


@kernel
def emit(lens: Lens, former: Lens, delivery: Delivery, samples: Array, output: Array) -> None:
    """Write the output for (n, channels), by the `former` model where the present overshoots."""
    done = 0
    while done < len(output):
        count, peak = _write(lens, delivery, samples[done:], output[done:])
        done += count
        if peak:
            row = np.empty_like(output[:1])
            always = Delivery(delivery.sensors, delivery.removed, np.zeros_like(delivery.ceilings))
            if peak > CALMER * _write(former, always, samples[done - 1 :], row)[1]:
                blend(output[done - 1], 0.0, row[0], 1.0)


@jitable
def _write(lens: Lens, delivery: Delivery, samples: Array, output: Array) -> tuple[int, float]:
    """Write rows up to the first in which a source passes its ceiling.

    Returns how many, and the greatest energy beyond a ceiling, or 0.
    """
    filters, mixing, frame, slots, rotation, mean, gain = lens
    sensors, removed, ceilings = delivery
    centred, sources = np.empty_like(mean), np.empty(len(slots), mean.dtype)
    other, peak = np.empty_like(sources), 0.0
    for t in range(len(output)):
        if peak:
            return t, peak
        sample, row = samples[t], output[t]
        for j in range(len(sample)):
            centred[j] = sample[j] - mean[j]
        project(filters, centred, sources)
        if len(rotation):
            _conjugate(sources, other)
            combine(rotation, other, sources)
            _conjugate(sources, sources)
        for i in range(len(slots)):
            if square(sources[i]) > ceilings[slots[i]]:
                peak = max(peak, square(sources[i]))
        if not sensors:
            for j in range(len(row)):
                row[j] = 0
            for i in range(len(slots)):
                row[slots[i]] = 0 if removed[slots[i]] else sources[i]
            continue
        # Subtracting what is removed keeps all that the components do not span.
        for i in range(len(slots)):
            other[i] = sources[i].conjugate() if removed[slots[i]] else 0
        if len(rotation):
            project(rotation, other, sources)
            sources, other = other, sources
        project(mixing, other, sources)
        _conjugate(sources, sources)
        combine(frame, sources, row)
        for j in range(len(row)):
            row[j] = sample[j] - row[j] * (1 / gain[j])
    return len(output), peak


@jitable
def _conjugate(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i].conjugate()
