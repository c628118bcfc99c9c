"""The last few hops of input, with each microphone's offset removed."""

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel

OFFSET_HOPS = 64  # the memory of the offset: a high-pass at 0.08 Hz
LOUDEST = 1e15  # squares must fit single precision


class Intake:
    """`recent` is (M, hops · hop), and its last hop is the one being filled."""

    def __init__(self, columns: Array, hop: int, hops: int) -> None:
        self.columns, self.hop = columns, hop
        self.recent = np.zeros((len(columns), hops * hop), np.float32)
        self.filled = 0
        self.offsets = np.zeros(len(columns))
        self.count = 0  # samples that the offsets stand on
        self.raw = np.zeros((len(columns), hop), np.float32)

    def take(self, samples: Array) -> None:
        """Append (n, channels), no more than the hop has room for."""
        _take(samples, self.columns, self.filled, self.count, self.offsets, self.raw, self.recent)
        self.filled += len(samples)
        self.count = min(self.count + len(samples), OFFSET_HOPS * self.hop)

    def shift(self) -> None:
        """Make room for the next hop."""
        advance(self.recent, self.hop)
        self.filled = 0


@kernel
def advance(signals: Array, hop: int) -> None:
    """Move rows of samples one hop to the left, and clear the hop that this frees."""
    for row in signals:
        for start in range(0, len(row) - hop, hop):
            earlier, later = row[start : start + hop], row[start + hop :]
            for n in range(hop):
                earlier[n] = later[n]
        last = row[len(row) - hop :]
        for n in range(hop):
            last[n] = 0


@kernel
def first_unsound(samples: Array, columns: Array) -> int:
    """The first row of (n, channels) with NaN, infinity or a huge value in `columns`, or -1."""
    values, sound = samples.ravel(), 0
    for i in range(len(values)):
        sound += abs(values[i]) <= np.float32(LOUDEST)
    for n in range(len(samples) if sound < len(values) else 0):
        for column in columns:
            if not abs(samples[n, column]) <= LOUDEST:
                return n
    return -1


@kernel
def _take(
    samples: Array,
    columns: Array,
    filled: int,
    count: int,
    offsets: Array,
    raw: Array,
    recent: Array,
) -> None:
    hop = raw.shape[1]
    start = recent.shape[1] - hop + filled
    for n in range(len(samples)):
        rate = 1 / min(count + n + 1, OFFSET_HOPS * hop)
        for m in range(len(columns)):
            value = samples[n, columns[m]]
            offsets[m] += rate * (value - offsets[m])
            raw[m, filled + n], recent[m, start + n] = value, value - offsets[m]
    if filled + len(samples) == hop:
        for m in range(len(columns)):
            changes = 0
            for n in range(hop):
                changes += raw[m, n] != raw[m, 0]
            if not changes:  # digital silence stays exact, whatever came before
                offsets[m] = raw[m, 0]
