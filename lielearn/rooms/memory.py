"""Which frames are remembered. Replaying them, unlike an average, keeps no old model's errors."""

from collections import deque

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.lanes import GRAIN

CAPACITY = 192  # frames: about six seconds
NOBODY = -1
QUIET = 100  # times below the typical energy
ACCIDENT = 300  # times above it
QUIET_SLOTS = CAPACITY // 8
QUOTA_SLOTS = CAPACITY // 2  # divided among the talkers
# A frame counts for less as its talker says more, so that the model keeps up with those who move.
FRESH, FADE = 24, 48  # frames


class Memory:
    """The book-keeping of the slots: each talker keeps a quota, and quiet frames are capped."""

    def __init__(self, sources: int) -> None:
        self.sources = sources
        self.count = 0  # the slots in use are the first ones
        self.clock = 0
        self.born = np.zeros(CAPACITY, np.int64)
        self.talker = np.full(CAPACITY, NOBODY, np.int64)
        self.energy = np.ones(CAPACITY)
        self.idle = np.zeros(CAPACITY, bool)  # nothing had begun to sound for a while
        self.typical = 1.0
        self._recent: deque[float] = deque(maxlen=128)

    @property
    def lanes(self) -> int:
        """The slots in use, rounded up to whole vectors."""
        return -(-self.count // GRAIN) * GRAIN

    def faintness(self) -> Array:
        """How far each frame is below the typical energy, within bounds, (lanes,)."""
        ratios = self.typical / self.energy[: self.lanes]
        return np.minimum(np.maximum(ratios, 0.1), 1e5).astype(np.float32)

    def weights(self) -> Array:
        """(lanes,), in all 1: less for stale frames, and none for empty slots or accidents."""
        limit = ACCIDENT * self.typical
        return _weights(self.newest_first(), self.talker, self.energy < limit, self.lanes)

    def newest_first(self) -> Array:
        """The slots in use."""
        return (-self.born[: self.count]).argsort()

    def latest(self, talker: int, count: int) -> Array:
        """The slots of a talker's newest frames."""
        slots = self.newest_first()
        theirs: Array = slots[self.talker[slots] == talker]
        return theirs[:count]

    def admit(self, energies: list[float], talkers: list[int], idle: list[bool]) -> Array:
        """Choose and book the slots for new frames."""
        self._recent.extend(e for e, rest in zip(energies, idle, strict=True) if not rest)
        ranked = sorted(self._recent or energies)
        self.typical = ranked[2 * len(ranked) // 3]

        slots = np.arange(self.count, self.count + len(energies))
        order, quiet = self.newest_first(), self.idle | (self.energy < self.typical / QUIET)
        worth = _worth(order, quiet, self.talker, self.sources)
        if (lacking := self.count + len(slots) - CAPACITY) > 0:
            slots[-lacking:] = order[::-1][worth[::-1].argsort(kind="stable")[:lacking]]
        self.born[slots] = np.arange(self.clock, self.clock + len(slots))
        self.energy[slots], self.talker[slots], self.idle[slots] = energies, talkers, idle
        self.clock += len(slots)
        self.count = min(self.count + len(slots), CAPACITY)
        return slots

    def keep(self, slots: Array) -> None:
        """Forget all but these slots, which become the first ones."""
        self.count = len(slots)
        for values in (self.born, self.talker, self.energy, self.idle):
            values[: self.count] = values[slots]


@kernel
def _worth(newest_first: Array, quiet: Array, talker: Array, sources: int) -> Array:
    """For each of these slots: 0 if it is a quiet one too many, 2 if in a quota, otherwise 1."""
    worth, seen = np.empty(len(newest_first), np.int64), np.zeros(sources + 1, np.int64)
    for rank in range(len(worth)):
        slot, worth[rank] = newest_first[rank], 1
        if quiet[slot]:
            seen[sources] += 1
            worth[rank] -= seen[sources] > QUIET_SLOTS
        elif talker[slot] != NOBODY:
            seen[talker[slot]] += 1
            worth[rank] += seen[talker[slot]] <= QUOTA_SLOTS // sources
    return worth


@kernel
def _weights(newest_first: Array, talker: Array, counted: Array, lanes: int) -> Array:
    weights, seen = np.zeros(lanes, np.float32), np.zeros(len(talker), np.int64)
    everything = np.float32(1e-9)
    for slot in newest_first:
        seen[talker[slot]] += 1
        if counted[slot]:
            weights[slot] = np.exp(min(FRESH - seen[talker[slot]], 0) / FADE)
            everything += weights[slot]
    for slot in newest_first:
        weights[slot] /= everything
    return weights
