"""How a run went, in a bounded number of points however long it was."""

from typing import Any, NamedTuple

import numpy as np

from lielearn.arrays import Array

_MOST_POINTS = 2000
_MOST_OUTPUTS = 8


class Point(NamedTuple):
    position: int
    lows: Array  # of the first few outputs, since the point before
    highs: Array
    metrics: dict[str, Any]


class Trace:
    def __init__(self) -> None:
        self.points: list[Point] = []
        self._stride = 1  # blocks to a point
        self._filled = 0

    def add(self, position: int, samples: Array, metrics: dict[str, Any]) -> None:
        values = np.nan_to_num(samples[:, :_MOST_OUTPUTS].real)
        point = Point(position, values.min(axis=0), values.max(axis=0), metrics)
        self.points.append(_merge(self.points.pop(), point) if self._filled else point)
        self._filled = (self._filled + 1) % self._stride
        if len(self.points) == _MOST_POINTS and not self._filled:
            self.points = list(map(_merge, self.points[::2], self.points[1::2], strict=False))
            self._stride *= 2


def _merge(first: Point, second: Point) -> Point:
    lows, highs = np.minimum(first.lows, second.lows), np.maximum(first.highs, second.highs)
    return second._replace(lows=lows, highs=highs)
