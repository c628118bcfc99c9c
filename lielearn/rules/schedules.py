"""Quantities that change with the count of steps: step sizes and temperatures."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from lielearn.compilation import jitable

type Schedule = float | Callable[[int], float]


@jitable
def robbins_monro(count: int, scale: float, offset: float, power: float) -> float:
    """scale / (count + offset)^power. Power 0 gives a constant step."""
    return float(scale / (count + offset) ** power)


@dataclass(frozen=True)
class RobbinsMonro:
    """Steps hₙ = scale / (n + offset)^power from n = 0: their sum diverges, their squares' not."""

    scale: float
    offset: float = 1.0
    power: float = 1.0

    def __post_init__(self) -> None:
        if not (0 < self.scale < math.inf and 0 < self.offset < math.inf):
            raise ValueError("scale and offset must be positive and finite")
        if not 0.5 < self.power <= 1:
            raise ValueError("power must be above 0.5 and at most 1")

    def __call__(self, count: int) -> float:
        return robbins_monro(count, self.scale, self.offset, self.power)


def value_at(schedule: Schedule, count: int) -> float:
    """The value of a constant, or of a function of the count of steps so far."""
    return schedule(count) if callable(schedule) else schedule
