"""Directions of arrival from a signal subspace, by the MUSIC spectrum (Schmidt 1986).

A plane wave from azimuth θ reaches the sensor at (x, y), in wavelengths, with the factor
exp(2πi (x cos θ + y sin θ)).
"""

from functools import lru_cache

import numpy as np

from lielearn.arrays import Array
from lielearn.sensors import Geometry, sensor_positions

_FEWEST_ANGLES, _MOST_ANGLES = 720, 4096
_ZOOM = np.linspace(-1, 1, 9)


def directions_of_arrival(basis: Array, geometry: Geometry, count: int | None = None) -> Array:
    """The azimuths, in degrees and ascending, of the waves that lie closest to a subspace.

    `basis` is (channels, rank), with columns that span the snapshots; `geometry` is in
    wavelengths. There are `count` azimuths (by default `rank`), or fewer if the spectrum has fewer
    peaks. They lie in [−180, 180). Sensors in a line cannot tell front from back, so theirs lie
    within 90° of broadside: in [−90, 90] for `line:SPACING`.
    """
    basis, positions = _checked(basis, geometry)
    count = basis.shape[1] if count is None else count
    if count < 1:
        raise ValueError("count must be at least 1")
    angles, waves, wraps = _grid(positions.tobytes())
    gaps = _gaps(basis, waves)
    padded = np.pad(gaps, 1, "wrap" if wraps else "reflect")
    dips = np.flatnonzero((gaps < padded[:-2]) & (gaps <= padded[2:]))
    found = angles[dips[np.argsort(gaps[dips])[: 2 * count]]]
    for width in (angles[1] - angles[0]) / 4.0 ** np.arange(5):
        nearby = found[:, None] + width * _ZOOM
        gaps = _gaps(basis, _waves(positions, nearby))
        found = nearby[np.arange(len(found)), gaps.argmin(axis=1)]
    found = found[np.argsort(gaps.min(axis=1))[:count]]
    if angles[-1] - angles[0] < 181:  # a line: fold back what the zoom took past its ends
        found = 90 + angles[0] + np.degrees(np.arcsin(np.sin(np.radians(found - angles[0] - 90))))
    azimuths: Array = np.sort((found + 180) % 360 - 180)
    return azimuths


def music_spectrum(basis: Array, geometry: Geometry, azimuths: Array) -> Array:
    """1 / ‖Πa‖² for the unit wave a from each azimuth, where Π projects the subspace away."""
    basis, positions = _checked(basis, geometry)
    return 1 / np.maximum(_gaps(basis, _waves(positions, np.asarray(azimuths))), 1e-16)


def _checked(basis: Array, geometry: Geometry) -> tuple[Array, Array]:
    basis = np.asarray(basis, complex)
    if basis.ndim != 2 or not 0 < basis.shape[1] < basis.shape[0] or not np.isfinite(basis).all():
        raise ValueError("basis must be finite and (channels, rank), with rank below channels")
    return np.linalg.qr(basis)[0], sensor_positions(geometry, len(basis))[:, :2]


def _waves(positions: Array, azimuths: Array) -> Array:
    """Unit steering vectors, (*azimuths.shape, channels)."""
    radians = np.radians(azimuths)
    paths = np.stack([np.cos(radians), np.sin(radians)], axis=-1) @ positions.T
    return np.asarray(np.exp(2j * np.pi * paths) / np.sqrt(len(positions)))


def _gaps(basis: Array, waves: Array) -> Array:
    """The squared distance of each wave from the subspace."""
    return np.asarray(1 - np.sum(np.abs(waves @ basis.conj()) ** 2, axis=-1))


@lru_cache(maxsize=8)
def _grid(packed_positions: bytes) -> tuple[Array, Array, bool]:
    """The azimuths to scan, their waves, and whether the scan ends on the wave that began it."""
    positions = np.frombuffer(packed_positions).reshape(-1, 2)
    centred = positions - positions.mean(axis=0)
    _, spreads, axes = np.linalg.svd(centred, full_matrices=False)
    first, span = -180.0, 360.0
    if spreads[1] < 1e-6 * spreads[0]:
        first, span = np.degrees(np.arctan2(axes[0, 1], axes[0, 0])) % 180 - 180, 180.0
        first += 180 * (first < -179.999)  # along the x axis, report the side of positive y
    radius = np.linalg.norm(centred, axis=1).max()
    size = int(np.clip(span * radius / 2, _FEWEST_ANGLES, _MOST_ANGLES))
    angles = np.linspace(first, first + span, size + 1)
    waves = _waves(positions, angles)
    wraps = bool(abs(np.vdot(waves[0], waves[-1])) > 1 - 1e-9)
    return angles[: size + 1 - wraps], waves[: size + 1 - wraps], wraps
