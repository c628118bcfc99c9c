"""One settings model per task. To add a task, add its model here and to `_Task`.

Learners are imported as they are built, so that the protocol itself loads no compiler.
"""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from lielearn.arrays import Array
from lielearn.online import OnlineLearner
from lielearn.sensors import sensor_positions
from lielearn_service.errors import ServiceError
from lielearn_service.pcm import FORMATS, Encoding, is_complex
from lielearn_service.protocol.base import Model, describe
from lielearn_service.protocol.settings import Channel, Settings
lazy from lielearn.applications.directions import directions_of_arrival
lazy from lielearn.ica import Unmixer
lazy from lielearn.rooms import Separator
lazy from lielearn.subspace import Tracker

Coordinate = Annotated[float, Field(ge=-1e4, le=1e4)]
Geometry = Annotated[str, Field(max_length=40)] | list[list[Coordinate]]
Positive = Annotated[float, Field(gt=0, le=1e12)]


def _examples(*examples: dict[str, Any]) -> ConfigDict:
    """Shown in the OpenAPI document, and run at start-up to compile the task's kernels."""
    return ConfigDict(json_schema_extra={"examples": list(examples)})


class SeparateSettings(Settings):
    """Separate talkers on a microphone array."""

    model_config = _examples(
        {"task": "separate", "channels": 4, "outputs": 2, "sample_rate": 16000},
        {"task": "separate", "channels": 4, "outputs": 2, "sample_rate": 16000, "latency_ms": 8},
    )
    LEARNER_CHANGES = Settings.LEARNER_CHANGES | {"directions"}
    STARTS_QUICKLY = True

    task: Literal["separate"]
    channels: int = Field(ge=2, le=64)
    """Channels in the input, of which 2 to 16 are used."""
    outputs: int = Field(ge=1, le=8)
    """Talkers."""
    sample_rate: int = Field(ge=8000, le=96000)
    """Samples a second."""
    encoding: Literal["pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le", "pcm_f64le"] = "pcm_f32le"
    """Of the input."""
    latency_ms: float = Field(128, ge=4, le=1000)
    """How late the output may be."""
    reference: Channel | None = None
    """The input channel at which the talkers are heard."""
    geometry: Geometry | None = None
    """The microphones' positions in metres, or a name such as `respeaker-4` or `circle:0.05`."""
    directions: list[Coordinate | None] | None = None
    """An azimuth in degrees, or null, for each output; needs `geometry`."""

    def _learner(self) -> OnlineLearner:
        own = {"latency_ms", "select", "reference", "geometry", *self.LEARNER_CHANGES}
        return Separator(
            self.channels, self.outputs, self.sample_rate, **self.model_dump(include=own)
        )

    @property
    def footprint(self) -> int:
        microphones, rate = min(self.used_channels, 16), self.sample_rate
        model = min(rate, 16000) * (256 * microphones + 64 * self.outputs)  # it ends at 8 kHz
        filters = 5 * (microphones + 2 * self.outputs) if self.latency_ms < 128 else 0
        return 4_000_000 + model + rate * microphones * (16 + filters)


class Schedule(Model):
    """The step `scale / (n + offset) ** power` at the nth update."""

    scale: Positive
    offset: Positive = 1.0
    power: float = Field(1.0, ge=0, le=1)


class TrackingSettings(Settings):
    """What `subspace` and `ica` share."""

    LEARNER_CHANGES = Settings.LEARNER_CHANGES | {
        *("memory", "step", "viscosity", "mobility", "force")
    }

    outputs: int = Field(ge=1, le=256)
    """Components."""
    center: bool = True
    """Track the mean, and take it away."""
    memory: Positive | None = None
    """In samples; by default it tunes itself."""
    block: int | None = Field(None, ge=1, le=65536)
    """Samples per learning step."""
    step: Positive | Schedule | None = None
    """Selects the textbook rule: a number, or `{"scale": h, "offset": n0}` for h / (n + n0)."""
    viscosity: float | None = Field(None, ge=0, le=1e12)
    """Of textbook MEC."""
    mobility: Positive | None = None
    """Of textbook MEC."""
    force: Positive | None = None
    """Of textbook MEC."""

    @property
    def encoding_out(self) -> Encoding:
        if self.output_encoding or FORMATS[self.encoding].integer is None:
            return super().encoding_out
        return "pcm_f64le" if FORMATS[self.encoding].dtype is np.float64 else "pcm_f32le"

    def learner_input(self, samples: Array) -> Array:
        return samples[:, self.select] if self.select else samples

    def _arguments(self, *own: str) -> dict[str, Any]:
        arguments = self.model_dump(include={"center", "block", *own, *self.LEARNER_CHANGES})
        return arguments | {"dtype": np.dtype(FORMATS[self.encoding].dtype).name}

    def _bytes_for(self, vectors: int) -> int:
        """For so many vectors of the input's length, besides the block and some small matrices."""
        block = self.block or 4 * self.outputs + 16
        values = (vectors + 4 * block) * self.used_channels + 64 * self.outputs**2
        return values * (16 if is_complex(self.encoding) else 8)


class SubspaceSettings(TrackingSettings):
    """Track the principal or minor subspace of a stream. NaN marks a missing entry."""

    model_config = _examples(
        {"task": "subspace", "channels": 64, "outputs": 4},
        {
            "task": "subspace",
            "channels": 8,
            "outputs": 2,
            "encoding": "complex64",
            "geometry": "line:0.5",
        },
    )

    task: Literal["subspace"]
    channels: int = Field(ge=1, le=16384)
    """Channels in the input."""
    output: Literal["projections", "denoised", "residual"] = "projections"
    """What the stream returns; the last two have as many channels as were selected."""
    subspace: Literal["principal", "minor"] = "principal"
    """The strongest directions, or the weakest."""
    standardize: bool = False
    """Scale each channel to unit variance, for mixed units."""
    basis: list[list[float | tuple[float, float]]] | None = None
    """Where to start: one row per component. A complex entry is `[real, imaginary]`."""
    geometry: Geometry | None = None
    """The sensors' positions in wavelengths; with complex input, metrics give `azimuths`."""

    def _learner(self) -> OnlineLearner:
        arguments = self._arguments("output", "subspace", "standardize")
        if self.basis is not None:
            if {len(row) for row in self.basis} != {self.used_channels}:
                raise ValueError(f"basis needs {self.used_channels} entries in each row")
            arguments["basis"] = np.array(
                [[complex(*x) if isinstance(x, tuple) else x for x in row] for row in self.basis]
            )
        return Tracker(self.used_channels, self.outputs, **arguments)

    @property
    def output_channels(self) -> int:
        return self.outputs if self.output == "projections" else self.used_channels

    @property
    def footprint(self) -> int:
        covariance = 8 * self.used_channels if self.subspace == "minor" else 0
        return self._bytes_for(48 * self.outputs + covariance)

    def readings(self, learner: OnlineLearner) -> dict[str, Any]:
        readings = learner.metrics()
        if self.geometry is not None:
            basis = learner.model()["components"].T
            readings["azimuths"] = directions_of_arrival(basis, self.geometry).tolist()
        return readings

    @model_validator(mode="after")
    def _check_geometry(self) -> Self:
        if self.geometry is None:
            return self
        if not is_complex(self.encoding) or self.subspace == "minor" or self.standardize:
            raise ValueError(
                "geometry needs a complex encoding and the principal subspace, not standardized"
            )
        if not self.outputs < self.used_channels <= 256:
            raise ValueError("geometry needs more channels than outputs, and at most 256")
        sensor_positions(self.geometry, self.used_channels)
        return self


class IcaSettings(TrackingSettings):
    """Unmix an instantaneous mixture into independent components."""

    model_config = _examples({"task": "ica", "channels": 4, "outputs": 4})
    LEARNER_CHANGES = TrackingSettings.LEARNER_CHANGES | {"remove"}

    task: Literal["ica"]
    channels: int = Field(ge=1, le=512)
    """Channels in the input."""
    output: Literal["sources", "sensors"] = "sources"
    """What the stream returns: the components, or the sensors rebuilt from them."""
    remove: list[Channel] = Field([], max_length=256)
    """Components to leave out, numbered from 0."""

    def _learner(self) -> OnlineLearner:
        return Unmixer(self.used_channels, self.outputs, **self._arguments("output"))

    @property
    def output_channels(self) -> int:
        return self.outputs if self.output == "sources" else self.used_channels

    @property
    def footprint(self) -> int:
        warm_start = 4 * 128 * self.outputs
        return self._bytes_for(16 * self.used_channels + warm_start)


_Task = SeparateSettings | SubspaceSettings | IcaSettings
AnySettings = Annotated[_Task, Field(discriminator="task")]
TASKS: tuple[type[Settings], ...] = get_args(_Task)
_SCHEMAS = [task.model_json_schema() for task in TASKS]
EXAMPLES: list[dict[str, Any]] = [example for each in _SCHEMAS for example in each["examples"]]

_LISTS = {
    name
    for schema in _SCHEMAS
    for name, field in schema["properties"].items()
    if field.get("anyOf", [field])[0].get("type") == "array"
}
_ADAPTER: TypeAdapter[Settings] = TypeAdapter(AnySettings)


def parse_settings(values: Mapping[str, Any]) -> Settings:
    try:
        return _ADAPTER.validate_python(values)
    except ValidationError as error:
        raise ServiceError("invalid_settings", describe(error.errors(), skip=1)) from None


def parse_query(query: Mapping[str, str]) -> Settings:
    """Settings from a URL, where a list is JSON, with or without its outer brackets."""
    values: dict[str, Any] = dict(query)
    for name, text in query.items():
        if name in _LISTS or (name != "name" and text.startswith(("[", "{"))):
            try:
                values[name] = json.loads(text if text.startswith(("[", "{")) else f"[{text}]")
            except ValueError, RecursionError:
                raise ServiceError("invalid_settings", f"{name[:40]}: not valid JSON") from None
    return parse_settings(values)
