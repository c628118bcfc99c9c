"""The separator's limits, and the sizes that follow from its settings."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple, Self

import numpy as np

from lielearn.arrays import Array
from lielearn.checks import whole_number
from lielearn.rooms.listener import FRAME_HOPS

HOP_SECONDS = 0.032
MODEL_BINS = 1025  # up to 8 kHz; the bins above follow the highest of these

# The share of its angular velocity that the rotation keeps from one step to the next.
RETENTION = {"auto": 0.5, "mec": 0.5, "nishimori": 0.0}


class Layout(NamedTuple):
    columns: Array  # (M,): where the microphones are in the input
    reference: int  # among the microphones
    hop: int
    bins: int
    latency: int

    @classmethod
    def of(
        cls,
        n_channels: int,
        n_sources: int,
        sample_rate: float,
        latency_ms: float,
        select: Sequence[int] | None,
        reference: int | None,
    ) -> Self:
        """Raises ValueError, naming the setting, for any that is out of range."""
        whole_number("n_channels", n_channels, 2, 16 if select is None else 64)
        whole_number("n_sources", n_sources, 1, 8)
        if not (isinstance(sample_rate, Real) and 8000 <= sample_rate <= 96000):
            raise ValueError(f"sample_rate must be from 8000 to 96000, not {sample_rate!r}")
        if not (isinstance(latency_ms, Real) and latency_ms >= 4):
            raise ValueError(f"latency_ms must be at least 4, not {latency_ms!r}")
        if select is not None and np.ndim(select) != 1:
            raise ValueError(f"select must be a list of channels, not {select!r}")
        columns = list(range(n_channels) if select is None else select)
        for column in columns:
            whole_number("each channel in select", column, 0, n_channels - 1)
        if not 2 <= len(set(columns)) == len(columns) <= 16:
            raise ValueError(f"select must name 2 to 16 different channels, not {columns}")
        if reference is not None and reference not in columns:
            raise ValueError(f"reference must be one of the channels {columns}, not {reference!r}")

        hop = _quick_size(int(HOP_SECONDS * sample_rate + 1e-6))
        return cls(
            np.array(columns, np.int64),
            0 if reference is None else columns.index(reference),
            hop,
            min(MODEL_BINS, FRAME_HOPS * hop // 2 + 1),
            int(min(FRAME_HOPS * hop, latency_ms * sample_rate / 1000)),
        )


def check_directions(
    directions: Sequence[float | None] | None, n_sources: int, has_geometry: bool
) -> None:
    if directions is None:
        return
    if not has_geometry:
        raise ValueError("directions needs the microphones' geometry")
    if np.array(directions, object).shape != (n_sources,) or not all(
        d is None or (isinstance(d, Real) and math.isfinite(d)) for d in directions
    ):
        raise ValueError(f"directions needs {n_sources} entries, each degrees or None")


def _quick_size(most: int) -> int:
    """The largest size up to `most` whose prime factors are all small."""
    return next(size for size in range(most, 0, -1) if pow(2 * 3 * 5 * 7, 12, size) == 0)
