"""The text messages of a websocket.

The server writes its messages as plain dictionaries, for speed; tests hold them to these models.
"""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic_core import to_json

from lielearn.arrays import Array
from lielearn_service.errors import ServiceError
from lielearn_service.protocol.base import Model, describe

type Event = dict[str, Any]
Position = Annotated[int, Field(ge=0, lt=2**62)]

MAX_TEXT_LENGTH = 65536


class Update(Model):
    """Change settings, as `PATCH` does. The answer is `updated`."""

    model_config = ConfigDict(extra="allow")

    type: Literal["update"]
    settings: dict[str, Any] = Field(default_factory=dict)
    """The changes. They may also stand beside `type`."""

    @property
    def changes(self) -> dict[str, Any]:
        return (self.model_extra or {}) | self.settings


class Reset(Model):
    """Forget all that was learned. Positions run on."""

    type: Literal["reset"]


class AskModel(Model):
    """Ask for the learned matrices."""

    type: Literal["model"]


class Gap(Model):
    """Say that capture dropped some samples here. Positions do not count them."""

    type: Literal["gap"]
    samples: Position
    """How many."""


class Ack(Model):
    """Say how much output has arrived, so that checkpoints up to there may be stored."""

    type: Literal["ack"]
    position: Position
    """`ready.position` plus the samples received since."""


class AskCheckpoint(Model):
    """Store the latest checkpoint now, if there is a new one, so that less must be kept."""

    type: Literal["checkpoint"]


class Keepalive(Model):
    """Holds an idle socket open. The server answers in kind, and sends one each second of work."""

    type: Literal["keepalive"]


class Finish(Model):
    """End the stream: the last `latency` samples follow, then `summary`, then close code 1000."""

    type: Literal["finish"]


class Ready(Model):
    """The first message."""

    type: Literal["ready"]
    session: str | None
    """The session's id; null if nothing is stored."""
    settings: dict[str, Any]
    """The settings applied."""
    output_channels: int
    """Channels in each binary reply."""
    latency: int
    """Samples by which the output is late."""
    position: Position
    """Of the first sample to send."""
    priming: int
    """So many first samples only prime the learner, and their output is not valid."""


class Energy(Model):
    kinetic: float
    potential: float
    total: float


class Metrics(Model):
    """Sent every `metrics_every` samples, with more fields for each task."""

    model_config = ConfigDict(extra="allow")

    type: Literal["metrics"]
    position: Position
    """Input samples so far."""
    energy: Energy
    """`kinetic`, `potential` and `total`, of the body being published."""
    levels: list[float]
    """Per output channel since the last message, in dB re full scale, from -120 up."""
    clipped: int
    """Output values that saturated on this socket."""
    lag_ms: float
    """How far the server is behind this stream."""


class Updated(Model):
    """Settings have changed."""

    type: Literal["updated"]
    position: Position
    """The change holds from the first block boundary at or after this."""
    settings: dict[str, Any]
    """All the settings now applied."""
    requested: bool
    """True in answer to `update`, and false after a `PATCH`."""


class ComplexMatrix(Model):
    real: Any
    imag: Any


class Matrices(Model):
    """The learned matrices, as nested lists."""

    type: Literal["model"]
    position: Position
    """Input samples so far."""
    matrices: dict[str, list[Any] | float | ComplexMatrix]
    """By name. A complex one is `{"real": ..., "imag": ...}`."""


class CheckpointStored(Model):
    """A checkpoint is in the store."""

    type: Literal["checkpoint"]
    position: Position
    """Where a resumed stream would start: earlier input is no longer needed."""


class Warned(Model):
    """A condition that the stream survives; each is told once."""

    type: Literal["warning"]
    code: str
    """For programs."""
    message: str
    """For people."""


class Summary(Model):
    """The last message of a finished stream."""

    type: Literal["summary"]
    position: Position
    """Input samples in all."""
    samples: int
    """Input samples on this socket."""
    clipped: int
    """Output values that saturated on this socket."""
    cpu_seconds: float
    """Spent on this socket's samples."""
    warnings: list[str]
    """The codes of the warnings sent."""


class Error(Model):
    """A refusal; on a websocket the close follows. REST errors have the same body."""

    type: Literal["error"]
    code: str
    """For programs."""
    message: str
    """For people."""
    retry: bool
    """Whether trying again later may help."""


ClientMessage = Update | Reset | AskModel | Gap | Ack | AskCheckpoint | Keepalive | Finish
CLIENT_MESSAGES: tuple[type[Model], ...] = get_args(ClientMessage)
SERVER_MESSAGES: tuple[type[Model], ...] = (
    *(Ready, Metrics, Updated, Matrices, CheckpointStored, Warned, Keepalive, Summary, Error),
)

_ADAPTER: TypeAdapter[ClientMessage] = TypeAdapter(
    Annotated[ClientMessage, Field(discriminator="type")]
)


def parse_message(text: str) -> ClientMessage:
    if len(text) > MAX_TEXT_LENGTH:
        raise ServiceError("too_large", f"a text message may have {MAX_TEXT_LENGTH} characters")
    try:
        return _ADAPTER.validate_json(text)
    except ValidationError as error:
        raise ServiceError("invalid_message", describe(error.errors(), skip=1)) from None


def model_message(position: int, matrices: Mapping[str, Array]) -> str:
    """The `model` message, as JSON."""
    fields = ",".join(f"{json.dumps(name)}:{_as_json(array)}" for name, array in matrices.items())
    return f'{{"type":"model","position":{position},"matrices":{{{fields}}}}}'


def _as_json(array: Array) -> str:
    if np.iscomplexobj(array):
        return f'{{"real":{_as_json(array.real)},"imag":{_as_json(array.imag)}}}'
    if array.ndim > 1 and array.size > 4096:  # row by row, so that other threads get their turn
        return f"[{','.join(map(_as_json, array))}]"
    return to_json(array.tolist(), inf_nan_mode="null").decode()
