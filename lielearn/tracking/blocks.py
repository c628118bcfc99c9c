"""The part of a live learner that cuts any chunking of its input into the same blocks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, Protocol

import numpy as np

from lielearn.arrays import Array
from lielearn.checks import one_of, whole_number
from lielearn.compilation import kernel
from lielearn.rules.momentum import Energy
from lielearn.tracking import stored
from lielearn.tracking.intake import Intake
from lielearn.tracking.settings import Learning

MOST_CHANNELS = 100_000
_LARGEST = 1e50  # its fourth power, which the learners meet, is finite
_MOST_BUFFERED = 2**26  # entries in a block


class Learned(Protocol):
    """Nested named tuples of arrays, which kernels change in place."""

    @property
    def intake(self) -> Intake: ...

    @property
    def alarm(self) -> Array: ...

    @property
    def position(self) -> Array:
        """(1,) int64: the samples in all completed blocks."""


class BlockLearner[State: Learned](ABC):
    """An `OnlineLearner` with no latency. It learns in double precision, whatever `dtype` is."""

    latency = 0
    priming = 0
    configurable = frozenset(field.name for field in fields(Learning))
    n_outputs: int
    _alarms_read: int
    _takes_missing: bool

    def __init__(
        self, n_channels: int, dtype: str, learning: Learning, block: int | None, usual_block: int
    ) -> None:
        one_of("dtype", dtype, "float32", "float64", "complex64", "complex128")
        self.n_channels, self.dtype = n_channels, np.dtype(dtype)
        self._field = np.promote_types(dtype, np.float64)
        most = max(usual_block, _MOST_BUFFERED // n_channels)
        self.block = usual_block if block is None else whole_number("block", block, 1, most)
        # A textbook rule may step on every sample, but its statistics want whole blocks.
        self._step_block, self.textbook = self.block, learning.step is not None
        if self.textbook:
            self.block *= -(-usual_block // self.block)
        self._buffer = np.empty((self.block, n_channels), self._field)
        self._nowhere = np.empty((0, self.n_outputs), self._field)
        self._learning = self._next_learning = learning
        self.reset()

    @property
    def until_boundary(self) -> int:
        return -self._filled % self.block

    @property
    def mean(self) -> Array:
        """Each channel's running mean, (channels,); zero unless centring."""
        return self._learned.intake.mean.astype(self.dtype)

    def process(self, samples: Array, /) -> Array:
        """Learn from (n, channels); return (n, n_outputs) by the last whole block's model."""
        samples = self._checked(samples)
        output = np.empty((len(samples), self.n_outputs), self._field)
        self._feed(samples, output)
        return output.astype(self.dtype, copy=False)

    def learn(self, samples: Array, /) -> None:
        """As `process`, without the cost of an output."""
        self._feed(self._checked(samples), self._nowhere)

    @property
    def behind(self) -> bool:
        return False

    def catch_up(self) -> None:  # noqa: B027
        """Nothing is ever put off."""

    def flush(self) -> Array:
        return np.empty((0, self.n_outputs), self.dtype)

    def skip(self, count: int, /) -> None:
        """Lost samples change nothing: the memory shortens by itself if the signal moved on."""
        whole_number("count", count, 0, 2**63)

    def reset(self) -> None:
        self._adopt(self._blank({}))

    def configure(self, **changes: Any) -> None:
        """Change learner, frozen, memory, step, viscosity, mobility or force at the next boundary.

        A textbook rule and a self-tuned one keep different state, so `step` cannot come or go.
        """
        if unknown := changes.keys() - self.configurable:
            raise ValueError(f"{', '.join(sorted(unknown))} cannot be changed")
        learning = replace(self._next_learning, **changes)
        if (learning.step is not None) != self.textbook:
            raise ValueError("step can be changed, but not added or removed")
        self._next_learning, self._changed = learning, True
        if not self._filled:
            self._apply_changes()

    def metrics(self) -> dict[str, Any]:
        """Readings that both tasks give, and the task's own.

        `energy` and `rule` are the published body's, as is `memory`, in samples. `alarm` says
        whether one was raised since the last reading; several readers should each watch the
        count, `alarms`. `last_alarm` is a position in samples, or None. `spikes` counts samples
        that were left out of learning.
        """
        alarm = self._learned.alarm[0]
        count, read = int(alarm["count"]), self._alarms_read
        self._alarms_read = count
        energy, own = self._readings()
        return {
            "energy": energy.as_dict(),
            "alarm": count > read,
            "alarms": count,
            "last_alarm": int(alarm["last"]) if count else None,
            "spikes": int(self._learned.intake.gauges[0]["spikes"]),
            **own,
        }

    def state(self) -> dict[str, Array] | None:
        # The statistics of a very few samples would give those samples away.
        if self._filled or 0 < self._learned.intake.gauges[0]["samples"] < 8:
            return None
        return {key: view.copy() for key, view in stored.views(self._learned).items()}

    def restore(self, state: Mapping[str, Array], /) -> None:
        learned = self._blank(state)
        stored.fill(learned, state)
        self._vet(learned)
        self._adopt(learned)

    def _adopt(self, learned: State) -> None:
        self._learned, self._filled = learned, 0
        self._alarms_read = int(learned.alarm[0]["count"])
        self._learning = self._next_learning
        self._apply_changes()

    def _apply_changes(self) -> None:
        was, self._learning, self._changed = self._learning, self._next_learning, False
        self._settle(was)

    def _checked(self, samples: Array) -> Array:
        """The samples as the one kind of array that the kernels are compiled for."""
        samples = np.asarray(samples)
        if samples.ndim != 2 or samples.shape[1] != self.n_channels:
            raise ValueError(f"samples must be (n, {self.n_channels}), not {samples.shape}")
        if samples.dtype != self._field or not samples.flags.carray:
            if not np.can_cast(samples.dtype, self._field, "same_kind"):
                raise ValueError(f"samples are {samples.dtype}, but dtype is {self.dtype}")
            samples = np.array(samples, self._field, order="C")
        missing, huge = _faults(samples)
        if huge:
            raise ValueError(f"samples hold infinity, or a value beyond {_LARGEST:g}")
        if missing and not self._takes_missing:
            raise ValueError("samples hold NaN; only subspace tracking takes missing entries")
        return samples

    def _feed(self, samples: Array, output: Array) -> None:
        while len(samples):
            if not self._filled and len(samples) >= self.block and self._cruising:
                done = self._run(samples, output)
            else:
                done = min(len(samples), self.block - self._filled)
                self._feed_part(samples[:done], output[:done])
            if done == len(samples):
                return
            samples, output = samples[done:], output[done:]

    def _feed_part(self, samples: Array, output: Array) -> None:
        """Take samples that reach no further than the next boundary."""
        self._pass(samples, output)
        start, self._filled = self._filled, self._filled + len(samples)
        self._buffer[start : self._filled] = samples
        if self._filled == self.block:
            self._filled = 0
            if self._learning.frozen:
                self._learned.position[0] += self.block
            elif self._cruising:
                self._run(self._buffer, self._nowhere)
            else:
                self._absorb(self._buffer)
            if self._changed:
                self._apply_changes()

    @property
    def _cruising(self) -> bool:
        """Whether whole blocks can go through `_run`, with no need of Python between them."""
        return not (self.textbook or self._learning.frozen) and self._started

    @property
    @abstractmethod
    def _started(self) -> bool: ...

    @abstractmethod
    def _blank(self, state: Mapping[str, Array]) -> State:
        """Nothing learned yet, in shapes that suit `state`, which may be empty."""

    @abstractmethod
    def _vet(self, learned: State) -> None:
        """Raise ValueError if a restored state cannot be this task's."""

    @abstractmethod
    def _settle(self, was: Learning) -> None:
        """Derive what the kernels need from new settings."""

    @abstractmethod
    def _run(self, samples: Array, output: Array) -> int:
        """Give output for and learn from whole blocks; return how many samples they held."""

    @abstractmethod
    def _pass(self, samples: Array, output: Array) -> None:
        """Give output within a block. Textbook rules step here. `output` may have no rows."""

    @abstractmethod
    def _absorb(self, block: Array) -> None:
        """Learn from a completed block when not cruising, and advance the position."""

    @abstractmethod
    def _readings(self) -> tuple[Energy, dict[str, Any]]: ...


@kernel
def _faults(samples: Array) -> tuple[int, int]:
    """How many entries are NaN, and how many are too large."""
    missing = huge = 0
    entries = samples.ravel()
    for i in range(len(entries)):
        missing += entries[i] != entries[i]
        huge += (abs(entries[i].real) > _LARGEST) | (abs(entries[i].imag) > _LARGEST)
    return missing, huge
