"""Choose the reader for an input."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
lazy import fcntl

from lielearn_service.files.capture import read_device
from lielearn_service.files.npy import read_npy
from lielearn_service.files.raw import read_raw
from lielearn_service.files.sound import read_sound
from lielearn_service.files.source import Block, Source
from lielearn_service.files.table import read_table
from lielearn_service.files.wav import is_wav, read_wav
from lielearn_service.pcm import Encoding, is_complex

_TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".dat", ".log"}
_UNREAD_SUFFIXES = {".xlsx", ".xls", ".ods", ".parquet", ".npz", ".json", ".mat", ".edf", ".gz"}


@dataclass(frozen=True, kw_only=True)
class Input:
    """A path (`-` is standard input) or a device, and what it cannot say of itself."""

    path: Path | None = None
    device: str | None = None
    channels: int | None = None
    sample_rate: int | None = None
    encoding: Encoding | None = None  # makes it raw PCM
    decimal: str | None = None
    select: Sequence[str] = ()
    seconds: float | None = None

    @contextmanager
    def open(self, *, is_sound: bool) -> Iterator[Source]:
        """For sound, `select` is left to the separator, which keeps the channels' numbers."""
        if self.device is not None and self.path is None:
            source = read_device(self.device, self.channels, self.sample_rate)
            yield self._narrow(source, is_sound)
        elif self.device is not None or self.path is None:
            raise ValueError("give one input: a file, - for standard input, or --device NAME")
        else:
            path = None if str(self.path) == "-" else self.path
            with open(path or sys.stdin.fileno(), "rb", closefd=bool(path)) as file:
                source = self._read(file, path, is_sound)
                source = replace(source, path=path, live=source.live or path is None)
                yield self._narrow(source, is_sound)

    def channel_numbers(self, source: Source) -> list[int] | None:
        for choice in self.select:
            if not choice.isdecimal() or int(choice) >= source.channels:
                raise ValueError(
                    f"--select asks for {choice!r}, "
                    f"but {source.name} has channels 0 to {source.channels - 1}"
                )
        return [int(choice) for choice in self.select] or None

    def _read(self, file: io.BufferedReader, path: Path | None, is_sound: bool) -> Source:
        name = str(path or "standard input")
        if file.isatty():
            raise ValueError(f"{name} is a terminal; pipe a signal in, or name a file")
        size = path.stat().st_size if path and path.is_file() else None
        suffix = path.suffix.lower() if path else ""
        if size is None:
            _deepen_pipe(file)
        if not (head := file.peek(8)):
            raise ValueError(f"{name} is empty; check the program that wrote it")

        if is_wav(head):
            source = read_wav(file, name, size)
            if not (source or size):
                raise ValueError(f"{name} must hold 16 to 32-bit PCM or floats; convert it first")
            return source or read_sound(file, name)
        if head.startswith(b"\x93NUMPY") or suffix == ".npy":
            if not (path and size):
                raise ValueError("an NPY array cannot come through a pipe; name its file")
            return read_npy(path, self.sample_rate, is_sound)
        if self.encoding and not head.startswith(b"fLaC"):
            if not self.channels:
                raise ValueError("raw PCM does not say how many channels it has; give --channels")
            return read_raw(file, name, self.channels, self.sample_rate, self.encoding, size)
        if suffix in _UNREAD_SUFFIXES:
            raise ValueError(f"{name} is not WAV, NPY or CSV; save it as one of those")
        if size and suffix not in _TABLE_SUFFIXES:
            return read_sound(file, name)
        if is_sound or self.channels:
            raise ValueError(
                f"{name} is not WAV; convert it, or for raw PCM give --channels, --rate "
                "and --encoding"
            )
        return read_table(file, name, size, self.decimal, self.select)

    def _narrow(self, source: Source, is_sound: bool) -> Source:
        for option, given, found in (
            ("--channels", self.channels, source.channels),
            ("--rate", self.sample_rate, source.sample_rate),
        ):
            if given and found and given != found:
                raise ValueError(f"{source.name} has {found}, not {option} {given}; leave it out")
        source = replace(source, sample_rate=source.sample_rate or self.sample_rate)
        if (is_sound or self.seconds) and not source.sample_rate:
            raise ValueError(f"{source.name} does not state its sample rate; give --rate")
        if is_sound and is_complex(source.encoding):
            raise ValueError(f"{source.name} is complex, not sound; use `track` or `ica`")
        if self.seconds and source.sample_rate:
            source = _first_samples(source, round(self.seconds * source.sample_rate))
        if self.select and not is_sound and source.format != "csv":
            source = _some_channels(source, self.channel_numbers(source) or [])
        return source


def _first_samples(source: Source, count: int) -> Source:
    def read(block_size: int) -> Iterator[Block]:
        left = count
        for samples, labels in source.read(block_size):
            yield Block(samples[:left], labels[:left])
            if (left := left - len(samples)) <= 0:
                break

    return replace(source, read=read, length=min(count, source.length or count))


def _some_channels(source: Source, numbers: list[int]) -> Source:
    def read(block_size: int) -> Iterator[Block]:
        return (Block(block.samples[:, numbers]) for block in source.read(block_size))

    names = [f"channel {number}" for number in numbers]
    return replace(source, read=read, channels=len(numbers), column_names=names)


def _deepen_pipe(file: io.BufferedReader) -> None:
    """Let a recorder run seconds ahead, so that it loses nothing while the kernels load."""
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, 1 << 20)
