"""What a session has learned, and its stored form.

Format 1, little-endian throughout:

    b"LIELEARN", uint32 format, uint32 length of the header
    the header: JSON, as `_Header`
    each array's values, in the header's order and in C order
    uint32 CRC-32 of all that came before
"""

import math
import struct
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field, ValidationError

from lielearn.arrays import Array
from lielearn_service.errors import ServiceError
from lielearn_service.protocol import AnySettings, Settings
from lielearn_service.protocol.base import Model, describe
from lielearn_service.protocol.messages import Position

FORMAT = 1
MAX_CHANGES = 64

_MAGIC = b"LIELEARN"
_PREFIX = struct.Struct("<8sII")
_CHECKSUM = struct.Struct("<I")
_MAX_HEADER_BYTES = 4 << 20

Change = tuple[int, dict[str, Any]]  # a position, and the changeable settings from there on


class _Entry(Model):
    dtype: str = Field(pattern=r"^(\|[biu]1|<[iu][248]|<f[48]|<c8|<c16)$")
    shape: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field(max_length=8)


class _Header(Model):
    position: Position
    priming: Position
    settings: AnySettings
    changes: list[tuple[Position, dict[str, Any]]] = Field(max_length=MAX_CHANGES)
    arrays: dict[str, _Entry] | None


@dataclass(frozen=True)
class Checkpoint:
    """A learner's state at `position`, which holds no input samples.

    A `state` of None stands for a learner that knows nothing. `changes` are those made to the
    settings since, which a client that resends its input must meet at the same places.
    """

    position: int
    settings: Settings
    state: Mapping[str, Array] | None = None
    priming: int = 0
    changes: Sequence[Change] = ()

    @property
    def start(self) -> int:
        """The position from which a resumed stream is fed."""
        return self.position - self.priming

    def to_bytes(self) -> bytes:
        arrays = {name: np.asarray(array) for name, array in (self.state or {}).items()}
        entries = {n: {"dtype": a.dtype.str, "shape": a.shape} for n, a in arrays.items()}
        header = _Header.model_validate(
            {
                "position": self.position,
                "priming": self.priming,
                "settings": self.settings,
                "changes": self.changes,
                "arrays": None if self.state is None else entries,
            }
        )
        text = header.model_dump_json().encode()
        parts = [_PREFIX.pack(_MAGIC, FORMAT, len(text)), text]
        parts += [array.tobytes() for array in arrays.values()]
        checksum = 0
        for part in parts:
            checksum = zlib.crc32(part, checksum)
        return b"".join([*parts, _CHECKSUM.pack(checksum)])

    @classmethod
    def from_bytes(cls, data: bytes) -> Checkpoint:
        """Raises ServiceError for anything but a whole checkpoint of a known format."""
        if len(data) < _PREFIX.size + _CHECKSUM.size or not data.startswith(_MAGIC):
            raise _corrupt("it does not begin as a lielearn checkpoint does")
        _, version, length = _PREFIX.unpack_from(data)
        if version > FORMAT:
            message = f"the checkpoint has the newer format {version}; upgrade lielearn to read it"
            raise ServiceError("invalid_checkpoint", message)
        content = memoryview(data)[: -_CHECKSUM.size]
        if _CHECKSUM.pack(zlib.crc32(content)) != data[-_CHECKSUM.size :]:
            raise _corrupt("its checksum is wrong")
        if length > _MAX_HEADER_BYTES:
            raise _corrupt("its header is too long")
        end = _PREFIX.size + length
        try:
            header = _Header.model_validate_json(data[_PREFIX.size : end])
        except ValidationError as error:
            raise _corrupt(describe(error.errors())) from None
        if header.priming > header.position:
            raise _corrupt("it begins before the stream does")
        state = None if header.arrays is None else _read_arrays(header.arrays, content[end:])
        return cls(header.position, header.settings, state, header.priming, header.changes)


def is_finite(array: Array) -> bool:
    if array.dtype.kind == "c":  # NumPy checks real values several at a time, but not complex ones
        array = array.ravel("K").view(array.real.dtype)
    return array.dtype.kind != "f" or bool(np.isfinite(array).all())


def _read_arrays(entries: Mapping[str, _Entry], data: memoryview) -> dict[str, Array]:
    arrays = {}
    for name, entry in entries.items():
        size = math.prod(entry.shape) * np.dtype(entry.dtype).itemsize
        try:
            arrays[name] = np.frombuffer(data[:size], entry.dtype).reshape(entry.shape).copy()
        except ValueError:
            raise _corrupt("its arrays are not the size that its header gives") from None
        if not is_finite(arrays[name]):
            raise _corrupt("it holds values that are not finite")
        data = data[size:]
    if data:
        raise _corrupt("it is longer than its header says")
    return arrays


def _corrupt(cause: str) -> ServiceError:
    return ServiceError("invalid_checkpoint", f"the checkpoint is corrupt: {cause}")
