"""One live session with no I/O: bytes and commands in, bytes and events out."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.online import OnlineLearner
from lielearn_service import pcm
from lielearn_service.checkpoint import Change, Checkpoint, is_finite
from lielearn_service.errors import ServiceError
from lielearn_service.history import History
from lielearn_service.protocol import Settings
from lielearn_service.protocol.messages import Event

_PIECE_VALUES = 1 << 17  # a long message is worked through in pieces of so many values
_CHECKPOINT_SPACING = 8192  # samples; half a second where that is more
_FLOOR = 1e-12  # -120 dB
_NUMERICAL = (ArithmeticError, np.linalg.LinAlgError)


class Stream:
    """Drives a learner, and keeps its checkpoints. Methods raise ServiceError to refuse.

    With `acknowledged`, the client resends its input from `position`, so the stream begins with
    the checkpoint's settings and changes them where they were changed before. Unless they are
    `stored`, checkpoints serve only to fall back on, and are taken more rarely.
    """

    def __init__(
        self,
        settings: Settings,
        start: Checkpoint | None = None,
        *,
        acknowledged: bool = False,
        stored: bool = True,
    ) -> None:
        start = start or Checkpoint(0, settings)
        self._planned: deque[Change] = deque()
        if acknowledged:
            self._planned.extend(start.changes)
            wanted = settings.changeable_part()
            settings = settings.patched(start.settings.changeable_part())
            position, last = (start.changes or [(0, settings.changeable_part())])[-1]
            if last != wanted:
                self._planned.append((position, wanted))
        self.settings = settings
        self.learner = restored_learner(settings, start)
        self.history = History(replace(start, settings=settings), acknowledged=acknowledged)
        self.position = self.first_position = start.start
        self.priming = start.priming
        self.clipped = 0
        self.warnings: list[str] = []
        self.settled = False  # whether the learner is past its start, which may be slow

        self._sample_bytes = settings.channels * pcm.FORMATS[settings.encoding].width
        self._output_encoding = settings.encoding_out
        self._piece = max(1, _PIECE_VALUES // settings.channels)
        self._spacing = max(_CHECKPOINT_SPACING, int(settings.sample_rate or 0) // 2)
        self._rarity = 1 if stored else 8
        self._carried = b""
        self._events: list[Event] = []
        self._power = np.zeros(settings.output_channels)
        self._power_since = self.position
        self._conditions_due = self.position + min(self._spacing, settings.metrics_period * 5)
        self._interrupted_at = -1
        self._checkpoint_due = self._checkpoint_allowed = 0
        self._follow_plan()
        self._start_over(start.position)

    def ready(self, session_id: str | None) -> Event:
        return {
            "type": "ready",
            "session": session_id,
            "settings": self.final_settings.applied(),
            "output_channels": self.settings.output_channels,
            "latency": self.learner.latency,
            "position": self.position,
            "priming": self.priming,
        }

    @property
    def final_settings(self) -> Settings:
        """The settings once all planned changes are made."""
        return self.settings.patched(self._planned[-1][1]) if self._planned else self.settings

    def feed(self, data: bytes) -> Iterator[bytes | Event | None]:
        """Yield one reply with as many samples as `data` completes, and the events that fall due.

        The work is done as the caller iterates, and None marks a place to pause. Every other
        method may be called during a pause.
        """
        if self._carried:
            data = self._carried + data
        settings = self.settings
        samples = settings.learner_input(pcm.decode(data, settings.encoding, settings.channels))
        self._carried = data[len(samples) * self._sample_bytes :]
        replies = []
        while self.position + len(samples) > self._stop:
            count = self._stop - self.position
            replies.append(self._process(samples[:count]))
            samples = samples[count:]
            self._attend()
            yield from self.take_events()
            yield None
        replies.append(self._process(samples))
        due = self.position == self._stop
        yield b"".join(replies)  # first, so that it does not wait for the metrics
        if self.learner.behind:
            yield None
            self._catch_up()
        if due:
            self._attend()
        if self._events:
            yield from self.take_events()

    def finish(self) -> bytes:
        """The last `latency` samples."""
        if self._carried:
            raise ServiceError(
                "invalid_samples",
                f"the input ends {len(self._carried)} bytes into a sample of "
                f"{self._sample_bytes}; check channels and encoding",
            )
        self._check_conditions()
        self.checkpoint()
        try:
            tail = self.learner.flush()
        except _NUMERICAL:
            tail = None
        return self._encode(self._sound(tail, self.learner.latency))

    def update(self, changes: Mapping[str, Any], *, requested: bool) -> None:
        self._apply(changes)
        self._planned.clear()
        self.history.note((self.position, self.settings.changeable_part()))
        # The stream is unsettled until its next checkpoint.
        self._checkpoint_due = min(self._checkpoint_due, self.position + self._spacing)
        self._plan_stop()
        self._events.append(
            {
                "type": "updated",
                "position": self.position,
                "settings": self.settings.applied(),
                "requested": requested,
            }
        )

    def reset(self) -> None:
        self.learner.reset()
        self.history.add(Checkpoint(self.position, self.settings))
        self._interrupted_at = self.position
        self._start_over(self.position)

    def gap(self, count: int) -> None:
        self.learner.skip(count)
        self._carried = b""
        self._interrupted_at = self.position
        self._plan_stop()

    def completes_block(self, size: int) -> bool:
        """Whether `size` more bytes would complete a block that is under way."""
        return 0 < self.learner.until_boundary * self._sample_bytes <= size + len(self._carried)

    def checkpoint(self, *, at_once: bool = True) -> None:
        """Take a checkpoint at the next block boundary, or `at_once` if this is one."""
        self._checkpoint_due = max(self.position, self._checkpoint_allowed)
        # A client resends the reset or gap at a checkpoint's position, so it must not be in it.
        if at_once and self._checkpoint_due == self.position != self._interrupted_at:
            self._take_checkpoint()
        self._plan_stop()

    def warn(self, code: str, message: str) -> None:
        if code not in self.warnings:
            self.warnings.append(code)
            self._events.append({"type": "warning", "code": code, "message": message})

    def take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def _process(self, samples: Array) -> bytes:
        if not len(samples):
            return b""
        try:
            output = self.learner.process(samples)
        except _NUMERICAL:
            output = None
        except ValueError as error:
            message = f"{error} (at or after position {self.position})"
            raise ServiceError("invalid_samples", message) from None
        self.position += len(samples)
        return self._encode(self._sound(output, len(samples)))

    def _catch_up(self) -> None:
        try:
            self.learner.catch_up()
        except _NUMERICAL:
            self._fall_back()

    def _sound(self, output: Array | None, count: int) -> Array:
        """The output, added to the levels; or silence, if the learner has diverged."""
        if output is not None and _add_power(output, self._power):
            return output
        self._fall_back()
        return np.zeros((count, len(self._power)))

    def _encode(self, output: Array) -> bytes:
        data, clipped = pcm.encode(output, self._output_encoding)
        if clipped:
            self.clipped += clipped
            self.warn("output_clipped", f"the output is too loud for {self._output_encoding}")
        return data

    def _attend(self) -> None:
        """Do what falls due at this position."""
        if self.position >= self._checkpoint_due:
            self._take_checkpoint()
        if self.position % self.settings.metrics_period == 0:
            self._report()
        if self.position >= self._conditions_due:
            self._check_conditions()
        self._follow_plan()
        self._plan_stop()

    def _plan_stop(self) -> None:
        """Find the next position at which something may fall due."""
        position, period = self.position, self.settings.metrics_period
        due = self._checkpoint_due
        if due <= position:
            due = position + (self.learner.until_boundary or 1)
        stop = min(due, position + period - position % period, position + self._piece)
        self._stop = min(stop, self._planned[0][0]) if self._planned else stop

    def _follow_plan(self) -> None:
        while self._planned and self._planned[0][0] <= self.position:
            self._apply(self._planned.popleft()[1])

    def _apply(self, changes: Mapping[str, Any]) -> None:
        settings = self.settings.patched(changes)
        settings.reconfigure(self.learner, self.settings)
        self.settings = settings
        self.settled = False  # another rule may have to be compiled

    def _start_over(self, position: int) -> None:
        """Note that the learner, new or restored, has its first new sample at `position`."""
        self.settled = False
        self._began_at = position
        self._checkpoint_due = self._checkpoint_allowed = position + self.learner.priming + 1
        self._plan_stop()

    def _take_checkpoint(self) -> None:
        if self.learner.until_boundary:
            return
        # Often at first, so that a short stream keeps nearly all that it learned.
        age = self.position - self._began_at
        self._checkpoint_due = self.position + self._rarity * min(age // 16 + 1, self._spacing)
        self._checkpoint_allowed = self.position + 1
        state = self.learner.state()
        if state is None:
            return
        if all(map(is_finite, state.values())):
            self.history.add(Checkpoint(self.position, self.settings, state, self.learner.priming))
            self.settled = True
        else:
            self._fall_back()

    def _fall_back(self) -> None:
        self.learner = restored_learner(self.settings, self.history.latest)
        self._power[:] = 0
        self._start_over(self.position)
        self.warn("diverged", "the learner went non-finite, and is back at its last good state")

    def _report(self) -> None:
        scale = 1 / max(self.position - self._power_since, 1)
        levels = [10 * math.log10(max(power * scale, _FLOOR)) for power in self._power.tolist()]
        self._power[:] = 0
        self._power_since = self.position
        event = {"type": "metrics", "position": self.position, "levels": levels}
        self._events.append(
            self.settings.readings(self.learner) | event | {"clipped": self.clipped}
        )

    def _check_conditions(self) -> None:
        self._conditions_due = self.position + self._spacing
        for code, message in self.learner.conditions().items():
            self.warn(code, message)


@kernel
def _add_power(output: Array, power: Array) -> bool:
    """Add up the squares of (samples, channels) in `power`, and say whether all are finite."""
    for channel in range(len(power)):
        for row in range(len(output)):
            value = output[row, channel]
            power[channel] += np.float64(value.real) ** 2 + np.float64(value.imag) ** 2
    return math.isfinite(power.sum())


def restored_learner(settings: Settings, checkpoint: Checkpoint) -> OnlineLearner:
    learner = settings.build()
    if checkpoint.state is not None:
        try:
            learner.restore(checkpoint.state)
        except ValueError as error:
            message = f"the checkpoint does not fit the session: {error}"
            raise ServiceError("invalid_checkpoint", message) from None
    return learner
