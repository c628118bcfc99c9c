"""Which frames are remembered. Replaying them, unlike an average, keeps no old model's errors."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.lanes import padded

SPAN = 192  # hops that a full memory reaches back, or more: about six seconds
DENSE = 48  # hops. Neighbours overlap by three quarters, so every second older frame can go.
NOBODY = -1
NO_WEIGHT = np.float32(1e-9)  # not 0, which the likelihood would divide by
QUIET = 100  # times below the typical energy
ACCIDENT = 300  # times above it
QUIET_SLOTS = 24
QUOTA_SLOTS = 96  # divided among the talkers
# A frame counts for less as its talker says more, so that the model keeps up with those who move.
FRESH, FADE = 24, 48  # frames


def capacity_for(components: int, sources: int) -> int:
    """The frames to remember: a larger model needs more."""
    return min(padded(max(160, 12 * components, 40 * sources)), SPAN)


class Memory:
    """The book-keeping of the slots: each talker keeps a quota, and quiet frames are capped."""

    def __init__(self, sources: int, capacity: int) -> None:
        self.capacity, self._quota = capacity, QUOTA_SLOTS // sources
        self.count = 0  # the slots in use are the first ones
        self.newest_first = np.arange(0)  # those slots
        self.talker = np.full(capacity, NOBODY, np.int64)
        self.spare = np.zeros(capacity, bool)  # every second frame
        self.typical = 1.0  # energy
        self._clock, self._born = 0, np.zeros(capacity, np.int64)
        self._energy = np.ones(capacity)
        self._idle = np.zeros(capacity, bool)  # nothing had begun to sound for a while
        self._recent: deque[float] = deque(maxlen=128)

    @property
    def reach(self) -> int:
        """The age in hops of the oldest frame."""
        return int(self._clock - self._born[self.newest_first[-1]])

    def faintness(self) -> Array:
        """How far each frame is below the typical energy, within bounds, in whole vectors."""
        ratios = self.typical / self._energy[: padded(self.count)]
        return np.minimum(np.maximum(ratios, 0.1), 1e5).astype(np.float32)

    def weights(self) -> Array:
        """As many, in all 1: less for stale frames, and NO_WEIGHT for empty slots or accidents."""
        counted = self._energy[: padded(self.count)] < ACCIDENT * self.typical
        return _weights(self.newest_first, self.talker, counted)

    def latest(self, talker: int, count: int) -> Array:
        """The slots of a talker's newest frames."""
        theirs: Array = self.newest_first[self.talker[self.newest_first] == talker]
        return theirs[:count]

    def admit(
        self, energies: Sequence[float], talkers: Sequence[int], idle: Sequence[bool]
    ) -> Array:
        """Choose and book the slots for new frames."""
        self._recent.extend([e for e, rest in zip(energies, idle, strict=True) if not rest])
        ranked = sorted(self._recent or energies)
        self.typical = ranked[2 * len(ranked) // 3]

        slots = np.arange(self.count, self.count + len(energies))
        spare = self.spare & (self._born < self._clock - DENSE)
        quiet = self._idle | (self._energy < self.typical / QUIET)
        lacking = slots[self.capacity - self.count :]  # called for none too, to compile it early
        _evict(self.newest_first, spare, quiet, self.talker, self._quota, lacking)
        self._born[slots] = born = np.arange(self._clock, self._clock + len(slots))
        self._energy[slots], self.talker[slots], self._idle[slots] = energies, talkers, idle
        self.spare[slots] = born & 1
        self._clock += len(slots)
        self._hold(min(self.count + len(slots), self.capacity))
        return slots

    def keep(self, slots: Array) -> None:
        """Forget all but these slots, which become the first ones."""
        for values in (self._born, self.talker, self.spare, self._energy, self._idle):
            values[: len(slots)] = values[slots]
        self._hold(len(slots))

    def _hold(self, count: int) -> None:
        self.count, self.newest_first = count, (-self._born[:count]).argsort()


@kernel
def _evict(
    newest_first: Array, spare: Array, quiet: Array, talker: Array, quota: int, chosen: Array
) -> None:
    """Fill `chosen` with the oldest slots that are spare or quiet ones too many; failing those,
    with those outside a quota; and then with any."""
    worth, seen = np.empty(len(newest_first), np.int64), np.zeros(len(talker), np.int64)
    for rank in range(len(worth)):
        slot, worth[rank] = newest_first[rank], 1
        if spare[slot]:
            worth[rank] = 0
        elif quiet[slot]:
            seen[NOBODY] += 1
            worth[rank] -= seen[NOBODY] > QUIET_SLOTS
        elif talker[slot] != NOBODY:
            seen[talker[slot]] += 1
            worth[rank] += seen[talker[slot]] <= quota
    count = 0
    for least in range(3):
        for rank in range(len(worth) - 1, -1, -1):
            if worth[rank] == least and count < len(chosen):
                chosen[count] = newest_first[rank]
                count += 1


@kernel
def _weights(newest_first: Array, talker: Array, counted: Array) -> Array:
    weights, seen = np.zeros(len(counted), np.float32), np.zeros(len(talker), np.int64)
    everything = np.float32(1e-9)
    for slot in newest_first:
        seen[talker[slot]] += 1
        if counted[slot]:
            weights[slot] = np.exp(min(FRESH - seen[talker[slot]], 0) / FADE)
            everything += weights[slot]
    for slot in range(len(weights)):
        weights[slot] = max(weights[slot] / everything, NO_WEIGHT)
    return weights
