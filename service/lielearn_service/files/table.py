"""CSV and its relatives: a row for each sample, a column for each channel."""

import csv
import io
import json
import logging
import time
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import BinaryIO

import numpy as np
from pydantic_core import to_json

from lielearn_service.files.cells import as_plain_text, is_text, to_numbers, with_decimal_point
from lielearn_service.files.layout import Layout, Row, find_layout, is_blank, split_rows
from lielearn_service.files.source import Block, Source
from lielearn_service.pcm import FORMATS, Encoding, is_complex

logger = logging.getLogger(__name__)

_HEAD_LINES = 100  # the layout is judged from these
_LONGEST_LINE = 1 << 24
_LIVE_SECONDS = 0.05  # how long rows from a pipe are gathered into one block


def read_table(
    file: io.BufferedReader,
    name: str,
    size: int | None,
    decimal: str | None,
    select: Sequence[str],
) -> Source:
    """Read a table of `size` bytes, or from a pipe if that is None."""
    text = _lines(file)
    csv.field_size_limit(_LONGEST_LINE)
    try:
        head = list(islice(text, _HEAD_LINES))
        layout = find_layout(head, decimal, select)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{name}: {error}") from None
    if layout.ignored:
        ignored = ", ".join(repr(layout.names[index]) for index in layout.ignored)
        logger.warning("%s: not analysed, as there are no plain numbers in it: %s", name, ignored)

    def read(block_size: int) -> Iterator[Block]:
        values, labels, due = array("d"), [], 0.0
        for numbers, cells in _samples(chain(head, text), name, layout):
            values.fromlist(numbers)
            labels.append(cells)
            if len(labels) == block_size or (size is None and time.monotonic() > due):
                yield Block(np.reshape(values, (len(labels), -1)), labels)
                values, labels, due = array("d"), [], time.monotonic() + _LIVE_SECONDS
        if labels:
            yield Block(np.reshape(values, (len(labels), -1)), labels)

    return Source(
        name=name,
        format="csv",
        channels=len(layout.channels),
        read=read,
        length=size and size * len(head) // sum(map(len, head)),
        live=size is None,
        column_names=[layout.names[index] for index in layout.channels],
        label_names=[layout.names[index] for index in layout.labels],
    )


def _lines(file: io.BufferedReader) -> Iterator[str]:
    encoding = json.detect_encoding(file.peek(4)[:4])
    # Text in another code page passes through to the output unchanged.
    with io.TextIOWrapper(file, encoding, "surrogateescape", newline="") as text:
        while line := text.readline(_LONGEST_LINE):
            if "\0" in line or len(line) == _LONGEST_LINE:
                raise ValueError("is not text; for raw PCM give --channels and --encoding")
            yield line


def _samples(lines: Iterable[str], name: str, layout: Layout) -> Iterator[tuple[list[float], Row]]:
    """Each row's channels and labels."""
    rows = split_rows(lines, layout.delimiter, strict=True)
    width = len(layout.names)
    spare = sorted({*range(width)} - {*layout.channels, *layout.labels})
    try:
        for row in islice(rows, layout.preamble, None):
            if is_blank(row):
                continue
            row += [""] * (width - len(row))
            if "".join(row[width:] + [row[index] for index in spare]).strip():
                raise ValueError(
                    "has a value outside the table's columns; "
                    "name every column, and quote numbers that contain the separator"
                )
            when = row[layout.clocks[0]].strip() if layout.clocks else ""
            if when[:1].isalpha() and not any(map(str.isdecimal, when)) and is_text(when):
                logger.warning(
                    "%s: line %d is left out, as %r is not a time", name, rows.line_num, when
                )
                continue
            labels = [row[index] for index in layout.labels]
            if layout.decimal == ",":  # as the output has points
                labels = list(map(with_decimal_point, labels))
            yield _numbers(row, layout), labels
    except ValueError as error:
        raise ValueError(f"{name}: line {rows.line_num}: {error}") from None
    except csv.Error as error:
        raise ValueError(f"{name}: line {rows.line_num}: {error}; look for a stray quote") from None


def _numbers(row: Row, layout: Layout) -> list[float]:
    numbers = to_numbers([row[index] for index in layout.channels], layout.decimal)
    if len(numbers) < len(layout.channels):
        index = layout.channels[len(numbers)]
        raise ValueError(
            f"{row[index]!r} in {layout.names[index]!r} is not a finite number with the "
            f"decimal mark {layout.decimal!r}; correct it, or see --decimal and --select"
        )
    return numbers


class TableWriter:
    """Writes the source's labels, or else the time if it is known, beside the samples."""

    def __init__(
        self,
        file: BinaryIO,
        source: Source,
        names: Sequence[str],
        encoding: Encoding,
        delimiter: str,
    ) -> None:
        self._file, self._delimiter = file, delimiter
        self._rate = None if source.label_names else source.sample_rate
        self._dtype, self._position = FORMATS[encoding].dtype, 0
        if is_complex(encoding):
            names = [f"{name} {part}" for name in names for part in ("real", "imaginary")]
        label_names = ["time"] if self._rate else source.label_names
        self._write_rows([map(as_plain_text, [*label_names, *names])])

    def write(self, block: Block) -> None:
        samples = np.ascontiguousarray(block.samples, self._dtype)
        values = samples.view(samples.real.dtype)
        if values.dtype == np.float32:  # widened as it is, 0.1 would be written with 17 digits
            values = values.astype(str).astype(float)
        text = to_json(values.tolist(), inf_nan_mode="null").decode()  # far sooner than `repr`
        lines = text[2:-2].replace("null", "").split("],[")[: len(values)]
        rows = [line.split(",") for line in lines]
        if self._rate:
            rows = [[str(n / self._rate), *row] for n, row in enumerate(rows, self._position)]
        elif block.labels:
            pairs = zip(block.labels, rows, strict=True)
            rows = [[*map(as_plain_text, labels), *row] for labels, row in pairs]
        self._position += len(rows)
        self._write_rows(rows)

    def close(self) -> None:
        pass

    def _write_rows(self, rows: Iterable[Iterable[object]]) -> None:
        text = io.StringIO()
        csv.writer(text, delimiter=self._delimiter).writerows(rows)
        self._file.write(text.getvalue().encode(errors="surrogateescape"))
        self._file.flush()
