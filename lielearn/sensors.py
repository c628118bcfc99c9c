"""Where an array's sensors are. Azimuths run anticlockwise from the x axis, in degrees."""

from collections.abc import Sequence

import numpy as np

from lielearn.arrays import Array

type Geometry = str | Sequence[Sequence[float]] | Array

_DEVICES = {"respeaker-4": (4, 0.032), "respeaker-6": (6, 0.0463)}  # microphones, radius in metres


def sensor_positions(geometry: Geometry, count: int) -> Array:
    """The (count, 3) positions of a named array, or of one given as rows of x, y and maybe z.

    `circle:RADIUS` has sensor 0 on the x axis and runs anticlockwise, as do `respeaker-4` and
    `respeaker-6`. `line:SPACING` runs along the y axis, so that azimuth 0 is broadside.
    """
    rows = _named(geometry, count) if isinstance(geometry, str) else geometry
    try:
        positions = np.array(rows, float)
    except TypeError, ValueError:
        positions = np.empty(0)
    if positions.shape not in ((count, 2), (count, 3)):
        raise ValueError(f"geometry needs {count} positions, each x, y or x, y, z")
    if not np.isfinite(positions).all() or not np.ptp(positions[:, :2], axis=0).any():
        raise ValueError("geometry needs finite positions that differ in x or y")
    return np.pad(positions, ((0, 0), (0, 3 - positions.shape[1])))


def _named(name: str, count: int) -> Array:
    shape, _, size = name.partition(":")
    if name in _DEVICES:
        shape, (count, length) = "circle", _DEVICES[name]
    elif shape in ("circle", "line") and size.replace(".", "", 1).isdecimal():
        length = float(size)
    else:
        known = ", ".join([*_DEVICES, "circle:RADIUS", "line:SPACING"])
        raise ValueError(f"geometry {name!r} is not one of {known}")
    if shape == "line":
        return length * np.column_stack([np.zeros(count), np.arange(count)])
    angles = 2 * np.pi * np.arange(count) / count
    ring: Array = np.column_stack([np.cos(angles), np.sin(angles)])
    return length * ring
