"""From the model's sources to the outputs."""

from collections.abc import Sequence

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel

TINY = np.float32(1e-20)
WHOLE_BAND = np.float32(0.1)  # a spare source may hold a band that its talker's own source lacks


def match(scores: Sequence[Sequence[float]]) -> list[int]:
    """A different column for each row of (K, K) scores, the best remaining pair first."""
    pairs = [(-score, i, j) for i, row in enumerate(scores) for j, score in enumerate(row)]
    chosen = [-1] * len(scores)
    for _, row, column in sorted(pairs):
        if chosen[row] < 0 and column not in chosen:
            chosen[row] = column
    return chosen


class Routing:
    """Where each source goes.

    `own` is each output's source, or -1 if it is not in use. The other sources hold pieces of the
    talkers, and `affinity` (output, source) says whose onsets each has lately held.
    """

    def __init__(self, own: list[int], affinity: Array) -> None:
        used = [output for output, source in enumerate(own) if source >= 0]
        self.lone = None if len(used) > 1 else next(iter(used), 0)
        # The nearest that fixed filters come to `apply`: one output for each source.
        self.outputs = [
            own.index(k) if k in own else max(used or [0], key=lambda o: affinity[o, k])
            for k in range(len(own))
        ]
        self._own, self._affinity = np.array(own), affinity

    def apply(self, images: Array, whole: Array) -> Array:
        """Each output's spectrum, from the sources' `images` (K, F) and the `whole`
        mixture's, which may have more bins. A lone voice gets the mixture untouched."""
        if self.lone is None:
            return _route(images, self._own, self._affinity, whole)
        spectra = np.zeros((len(images), len(whole)), np.complex64)
        spectra[self.lone] = whole
        return spectra


@kernel
def _route(images: Array, own: Array, affinity: Array, whole: Array) -> Array:
    outputs, bins = images.shape
    spectra = np.zeros((outputs, len(whole)), np.complex64)
    power, spare = np.zeros((outputs, bins), np.float32), np.ones(outputs, np.bool_)
    for o in range(outputs):
        source = own[o]
        for f in range(bins if source >= 0 else 0):
            spectra[o, f] = images[source, f]
            power[o, f] = images[source, f].real ** 2 + images[source, f].imag ** 2 + TINY
        spare[source] &= source < 0
    # A spare source goes to the talkers who are loud in that bin, and known to use it.
    for k in range(outputs):
        if spare[k]:
            total, claims = np.zeros(bins, np.float32), np.zeros_like(power)
            for o in range(outputs):
                claim = (affinity[o, k] + np.float32(0.01)) ** 2
                for f in range(bins if own[o] >= 0 else 0):
                    piece = images[k, f].real ** 2 + images[k, f].imag ** 2
                    claims[o, f] = claim * (power[o, f] + WHOLE_BAND * piece)
                    total[f] += claims[o, f]
            for o in range(outputs):
                for f in range(bins):
                    spectra[o, f] += images[k, f] * (claims[o, f] / total[f])
    # The bins above the model's are shared out as its highest quarter is.
    top, everyone = np.zeros(outputs, np.float32), TINY
    for o in range(outputs if len(whole) > bins else 0):
        for f in range(bins - bins // 4, bins):
            top[o] += spectra[o, f].real ** 2 + spectra[o, f].imag ** 2
        everyone += top[o]
    for o in range(outputs):
        above, heard, share = spectra[o, bins:], whole[bins:], top[o] / everyone
        for f in range(len(heard)):
            above[f] = heard[f] * share
    return spectra
