"""The settings that every task has, and all that the service needs to know about a task."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, ValidationError, model_validator

from lielearn.arrays import Array
from lielearn.online import LearnerName, OnlineLearner
from lielearn_service.errors import ServiceError
from lielearn_service.pcm import Encoding, is_complex
from lielearn_service.protocol.base import Model, describe

Channel = Annotated[int, Field(ge=0)]

_SETTING_NAMES = {"n_channels": "channels", "n_sources": "outputs", "n_components": "outputs"}


class Settings(Model):
    """A session's settings. A subclass is a task: it builds the learner."""

    LEARNER_CHANGES: ClassVar[frozenset[str]] = frozenset({"learner", "frozen"})
    """The settings that the learner's `configure` takes."""
    STARTS_QUICKLY: ClassVar[bool] = False
    """Whether the task's examples compile all its kernels, and its first blocks are no slower."""

    task: str
    """What to learn."""
    channels: int = Field(ge=1)
    """Channels in the input."""
    outputs: int = Field(ge=1)
    """Talkers or components to find."""
    sample_rate: float | None = Field(None, gt=0, le=1e10)
    """Samples a second."""
    encoding: Encoding = "pcm_f32le"
    """Of the input."""
    output_encoding: Encoding | None = None
    """By default the input's for `separate`, and otherwise a floating-point one."""
    select: list[Channel] | None = Field(None, min_length=1)
    """The input channels to use, numbered from 0; by default all."""
    learner: LearnerName = "auto"
    """The learning rule."""
    frozen: bool = False
    """Apply what was learned, and learn no more."""
    metrics_every: int | None = Field(None, ge=1, le=2**40)
    """Samples between `metrics` messages: a tenth of a second, or 1024 with no `sample_rate`."""
    name: str | None = Field(None, max_length=200)
    """A label of your own."""
    expires_in: float | None = Field(None, gt=0, le=1e9)
    """Delete the session after this many seconds without use; by default never."""

    @abstractmethod
    def _learner(self) -> OnlineLearner: ...

    @property
    @abstractmethod
    def footprint(self) -> int:
        """A generous estimate of the bytes that a stream holds, known before it is built."""

    @property
    def output_channels(self) -> int:
        return self.outputs

    @property
    def used_channels(self) -> int:
        return len(self.select) if self.select else self.channels

    @property
    def encoding_out(self) -> Encoding:
        return self.output_encoding or self.encoding

    @property
    def metrics_period(self) -> int:
        return self.metrics_every or max(1, round((self.sample_rate or 10240) / 10))

    def learner_input(self, samples: Array) -> Array:
        """What the learner takes of (samples, channels)."""
        return samples

    def readings(self, learner: OnlineLearner) -> dict[str, Any]:
        """The task's part of a `metrics` message."""
        return learner.metrics()

    def build(self) -> OnlineLearner:
        """A new learner. It has the last word on whether the settings go together."""
        with _refusing():
            return self._learner()

    def reconfigure(self, learner: OnlineLearner, before: Settings) -> None:
        """Bring a learner that follows `before` into line with these settings."""
        names = {n for n in self.LEARNER_CHANGES if getattr(self, n) != getattr(before, n)}
        if names:
            with _refusing():
                learner.configure(**self.model_dump(include=names))

    def applied(self) -> dict[str, Any]:
        """As JSON, with the defaults worked out."""
        worked_out = {"output_encoding": self.encoding_out, "metrics_every": self.metrics_period}
        return self.model_dump(mode="json") | worked_out

    @classmethod
    def changeable(cls) -> set[str]:
        return {"metrics_every", "name", *cls.LEARNER_CHANGES}

    def changeable_part(self) -> dict[str, Any]:
        return {name: value for name, value in self.applied().items() if name in self.changeable()}

    def patched(self, changes: Mapping[str, Any]) -> Self:
        """A copy with `changes`; a fixed setting may only be given the value that it has."""
        before = self.applied()
        for name in changes.keys() & before.keys() - self.changeable():
            if changes[name] != before[name]:
                raise ServiceError("invalid_settings", f"{name} is fixed; make a new session")
        try:
            return self.model_validate(before | dict(changes))
        except ValidationError as error:
            raise ServiceError("invalid_settings", describe(error.errors())) from None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if is_complex(self.encoding) != is_complex(self.encoding_out):
            raise ValueError("output_encoding must be complex if, and only if, encoding is")
        if self.select and (
            max(self.select) >= self.channels or len(set(self.select)) < len(self.select)
        ):
            raise ValueError(f"select needs different channels from 0 to {self.channels - 1}")
        return self


@contextmanager
def _refusing() -> Iterator[None]:
    """Pass on a learner's complaint, in the names that sessions use."""
    try:
        yield
    except ValueError as error:
        message = re.sub(r"\bn_\w+", lambda word: _SETTING_NAMES.get(word[0], word[0]), str(error))
        raise ServiceError("invalid_settings", message[:300]) from None
