"""From the model's sources to the outputs."""

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.lanes import WIDTH, as_lanes, fill, square, total, vectors

TINY = np.float32(1e-20)
WHOLE_BAND = np.float32(0.1)  # a spare source may hold a band that its talker's own source lacks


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

    def apply(self, images: Array, scale: float, bins: int, whole: Array) -> Array:
        """Each output's spectrum, from the `bins` of the sources' `images` (K, F) times `scale`,
        and from the `whole` mixture's, which may have more. A lone voice gets that untouched."""
        spectra = np.zeros((len(images), len(whole)), np.complex64)
        if self.lone is None:
            _route(images, scale, bins, self._own, self._affinity, whole, spectra)
        else:
            spectra[self.lone] = whole
        return spectra


@kernel
def _route(
    images: Array, scale: float, bins: int, own: Array, affinity: Array, whole: Array, out: Array
) -> None:
    image, spectra = as_lanes(images), as_lanes(out)
    (outputs, lanes), claims = image.shape, vectors(len(images), WIDTH)
    for k in range(outputs):
        owner = -1
        for o in range(outputs):
            owner = o if own[o] == k else owner
        for v in range(lanes if owner >= 0 else 0):
            spectra[owner, v] += image[k, v] * scale
        # A spare source goes to the talkers who are loud in that bin, and known to use it.
        for v in range(lanes if owner < 0 else 0):
            piece, claimed = WHOLE_BAND * square(image[k, v]) + TINY, fill(0)
            for o in range(outputs):
                claim = (affinity[o, k] + 0.01) ** 2 if own[o] >= 0 else 0.0
                claims[o, 0] = claim * (square(image[own[o], v]) + piece)
                claimed += claims[o, 0]
            for o in range(outputs):
                spectra[o, v] += image[k, v] * (claims[o, 0] / claimed * scale)
    # The bins above the model's are shared out as its highest quarter is.
    top, everyone = np.empty(outputs, np.float32), TINY
    for o in range(outputs):
        power = fill(0)
        for v in range(lanes - lanes // 4, lanes):
            power += square(spectra[o, v] * (1 / scale))
        top[o] = total(power)
        everyone += top[o]
    for o in range(outputs):
        above, heard, share = out[o, bins:], whole[bins:], top[o] / everyone
        for f in range(len(heard)):
            above[f] = heard[f] * share
