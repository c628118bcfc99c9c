"""The broad, overlapping bands over which a source's level is pooled."""

import numpy as np

from lielearn.arrays import Array

BANDS = 6
WARP = 0.4
COUPLING = 0.02  # how much of every band's level each band takes on


class Bands:
    """Triangles over F bins. A `blend` (B, B) makes levels of the sums in the bands."""

    def __init__(self, bins: int) -> None:
        self.position = (np.arange(bins) / bins) ** WARP * (BANDS - 1)
        self.widths = np.maximum(0, 1 - abs(self.position - np.arange(BANDS)[:, None])).sum(1)
        self.blend, self.flat_blend = self._blend(COUPLING), self._blend(10)

    def _blend(self, coupling: float) -> Array:
        shares = np.eye(BANDS) + coupling
        blend: Array = (shares / shares.sum(0) / self.widths[:, None]).astype(np.float32)
        return blend
