"""Samples as interleaved little-endian bytes. Integers stand for the range -1 to 1."""

from typing import Literal, NamedTuple

import numpy as np

from lielearn.arrays import Array

Encoding = Literal[
    "pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le", "pcm_f64le", "complex64", "complex128"
]


class Format(NamedTuple):
    width: int  # bytes per value
    dtype: type[np.inexact]  # the narrowest type that holds every value exactly
    integer: type[np.signedinteger] | None = None


FORMATS: dict[Encoding, Format] = {
    "pcm_s16le": Format(2, np.float32, np.int16),
    "pcm_s24le": Format(3, np.float32, np.int32),
    "pcm_s32le": Format(4, np.float64, np.int32),
    "pcm_f32le": Format(4, np.float32),
    "pcm_f64le": Format(8, np.float64),
    "complex64": Format(8, np.complex64),
    "complex128": Format(16, np.complex128),
}


# One step, full scale, and the least and greatest values. NumPy takes arrays faster than floats.
_SCALES = {
    encoding: [np.array(value, dtype) for value in (1 / full, full, -full, full - 1)]
    for encoding, (width, dtype, integer) in FORMATS.items()
    if (full := integer and 2 ** (8 * width - 1))
}


def is_complex(encoding: Encoding) -> bool:
    return issubclass(FORMATS[encoding].dtype, np.complexfloating)


def decode(data: bytes, encoding: Encoding, channels: int) -> Array:
    """The whole samples in `data` as (samples, channels), which may be a read-only view of it."""
    width, dtype, integer = FORMATS[encoding]
    shape = (len(data) // (width * channels), channels)
    values: Array
    if width == 3:
        # Read four bytes at steps of three, and shift out the one that is the neighbour's.
        values = np.ndarray(shape, integer, b"\0" + data, strides=(3 * channels, 3)) >> 8
    else:
        values = np.ndarray(shape, integer or dtype, data)
    if integer:
        values = values.astype(dtype)
        values *= _SCALES[encoding][0]
    return values


def encode(samples: Array, encoding: Encoding) -> tuple[bytes, int]:
    """The bytes of (samples, channels), and how many values saturated an integer encoding."""
    width, dtype, integer = FORMATS[encoding]
    samples = np.asarray(samples, dtype)
    if integer is None:
        return samples.tobytes(), 0
    _, full_scale, least, greatest = _SCALES[encoding]
    rounded = np.rint(samples * full_scale)
    limited = rounded.clip(least, greatest)
    values: Array = limited.astype(integer, order="C")
    if width == 3:
        values = values.view(np.uint8).reshape(-1, 4)[:, :3]
    return values.tobytes(), int(np.count_nonzero(limited != rounded))
