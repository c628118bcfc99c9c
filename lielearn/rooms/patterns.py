"""Running means of onset patterns, and how well a new pattern fits them.

Shapes: R rows, C features, G groups of bins.
"""

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel


class Patterns:
    """`means` (R, C, G), each standing on the `mass` (R, G) of onsets that it has absorbed."""

    def __init__(self, rows: int, features: int, groups: int) -> None:
        self.means = np.zeros((rows, features, groups), np.float32)
        self.mass = np.zeros((rows, groups), np.float32)
        self.usable = np.ones(features, np.float32)  # 0 for the features of a faulty microphone

    def copy(self, row: int, to: int) -> None:
        self.means[to], self.mass[to] = self.means[row], self.mass[row]

    def swap(self, row: int, other: int) -> None:
        for values in (self.means, self.mass):
            values[[row, other]] = values[[other, row]]

    def only(self, row: int) -> Patterns:
        """A copy of one row, as row 0."""
        single = Patterns(1, *self.means.shape[1:])
        single.means[0], single.mass[0], single.usable = (
            self.means[row],
            self.mass[row],
            self.usable,
        )
        return single

    def absorb(
        self, row: int, pattern: Array, weight: Array, memory: float, keep: float = 1.0
    ) -> None:
        """Move a row towards a `pattern` (C, G) of `weight` (G,), after its mass fades."""
        _absorb(self.means, self.mass, row, pattern, weight, self.usable, memory, keep)

    def misfit(self, row: int, pattern: Array, weight: Array) -> tuple[float, float]:
        """The share of a pattern that a row leaves unexplained, and the weight that was judged:
        only groups that the row has heard before are."""
        return _misfit(self.means, self.mass, row, pattern, weight, self.usable)

    def distance(self, row: int, others: Patterns, other: int) -> float | None:
        """The misfit of a row to one of `others`; None if too little of them overlaps."""
        cover = others.mass[other] / (others.mass[other] + 1)
        misfit, judged = self.misfit(row, others.means[other], cover)
        return misfit if judged >= 3 else None


@kernel
def _absorb(
    means: Array,
    mass: Array,
    row: int,
    pattern: Array,
    weight: Array,
    usable: Array,
    memory: float,
    keep: float,
) -> None:
    step = np.empty(len(weight), np.float32)
    for g in range(len(step)):
        both = np.float32(keep) * mass[row, g] + weight[g]
        step[g], mass[row, g] = weight[g] / (both + np.float32(1e-9)), min(both, np.float32(memory))
    for c in range(len(usable)):
        for g in range(len(step)):
            means[row, c, g] += usable[c] * step[g] * (pattern[c, g] - means[row, c, g])


@kernel
def _misfit(
    means: Array, mass: Array, row: int, pattern: Array, weight: Array, usable: Array
) -> tuple[float, float]:
    known, judged = np.empty(len(weight), np.float32), np.float32(0)
    for g in range(len(known)):
        known[g] = weight[g] * mass[row, g] / (mass[row, g] + np.float32(1))
        judged += known[g]
    both = old = new = np.float32(1e-12)
    for c in range(len(usable)):
        for g in range(len(known) if usable[c] else 0):
            both += known[g] * means[row, c, g] * pattern[c, g]
            old += known[g] * means[row, c, g] ** 2
            new += known[g] * pattern[c, g] ** 2
    fit = max(float(both), 0.0) ** 2 / (old * new)
    return max(0.0, float(1 - fit * judged / (judged + 0.1))), float(judged)
