"""From talkers' onset patterns to azimuths, and from azimuths to the outputs asked for."""

from collections.abc import Sequence

import numpy as np

from lielearn.arrays import Array
from lielearn.rooms.onsets import GROUP

SPEED_OF_SOUND = 343.0
ELEVATIONS = np.radians([0, 20, 40, 60])
PADDING = 16  # samples of the correlation for each group of bins
ANYWHERE = 45.0  # degrees: what an output with no direction costs a talker


class Compass:
    """Steered response power over whole degrees."""

    def __init__(self, positions: Array, pairs: Array, bin_hertz: float, groups: int) -> None:
        self._size = PADDING * groups
        self._azimuths = np.arange(360)
        _, spread, axes = np.linalg.svd(positions[:, :2] - positions[:, :2].mean(0))
        elevations = ELEVATIONS
        if spread[1] < 1e-3 * spread[0]:
            # A line cannot tell front from back, nor height from azimuth. Its front faces +x or +y.
            front = axes[1] * np.sign(axes[1] @ [1, 1e-3])
            angles = np.radians(self._azimuths)
            self._azimuths = self._azimuths[front @ [np.cos(angles), np.sin(angles)] >= -1e-9]
            elevations = elevations[:1]
        around, up = np.meshgrid(np.radians(self._azimuths), elevations)
        towards = np.stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)])
        baselines = positions[pairs[:, 1]] - positions[pairs[:, 0]]
        delays = np.tensordot(baselines, towards, 1) / SPEED_OF_SOUND * bin_hertz  # in frames
        self._lags = np.round(delays * GROUP * self._size).astype(int) % self._size
        self._centring = np.exp(1j * np.pi * (GROUP - 1) * delays).astype(np.complex64)

    def azimuth(self, pattern: Array, mass: Array) -> float:
        """Degrees, for a pattern (3P, G) that stands on `mass` (G,)."""
        phases = (pattern[0::3] + 1j * pattern[1::3]) * (mass / (mass + 1))
        correlation = np.fft.ifft(phases, self._size)
        rows = np.arange(len(phases))[:, None, None]
        response = (correlation[rows, self._lags] * self._centring).real.sum(0)
        return float(self._azimuths[response.max(0).argmax()])


def seating_costs(azimuths: Sequence[float | None], directions: Sequence[float | None]) -> Array:
    """The degrees, (talker, output), by which each talker misses each output's direction."""
    costs = np.full((len(azimuths), len(directions)), 360.0)
    for talker, azimuth in enumerate(azimuths):
        for output, direction in enumerate(directions):
            if azimuth is not None:
                miss = ANYWHERE if direction is None else (azimuth - direction + 180) % 360 - 180
                costs[talker, output] = abs(miss)
    return costs
