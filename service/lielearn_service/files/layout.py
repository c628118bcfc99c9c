"""Work out from a table's first lines where its numbers are and how they are written."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
lazy from _csv import Reader

from lielearn_service.files.cells import is_missing, is_number, is_text, to_number

type Row = list[str]

_DELIMITERS = "\t;|, "  # the least likely to occur inside a cell comes first
_CLOCK_NAME = re.compile(
    r"(?i:(date|time|datetime|elapsed|seconds|index|sample|frame|zeit|unnamed:)([\W_].*)?"
    r"|.*time_?stamp.*)|t( ?[(\[].*)?"
)
_DATE_OR_TIME = re.compile(r"\d[-/:.]\d+[-/.]\d|\d:\d\d")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    decimal: str
    preamble: int  # rows above the data
    names: list[str]  # of all columns
    channels: list[int]  # the columns to analyse
    labels: list[int]  # the columns to copy
    clocks: list[int]  # those of the labels that hold a time or a count
    ignored: list[int]  # those of the labels that hold text


def split_rows(lines: Iterable[str], delimiter: str, strict: bool = False) -> Reader:
    if delimiter == " ":
        lines = map(str.strip, lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def is_blank(row: Row) -> bool:
    """An empty row, or a comment."""
    return not "".join(row).strip() or row[0] == "#" or row[0].startswith(("# ", "```"))


def find_layout(lines: Sequence[str], decimal: str | None, select: Sequence[str]) -> Layout:
    """`select` holds column names or channel numbers; empty means every channel."""
    delimiter = max(_DELIMITERS, key=lambda mark: sum(map(_has_numbers, split_rows(lines, mark))))
    rows = list(split_rows(lines, delimiter))
    candidates = [row for row in rows if _has_numbers(row)]
    if not candidates:
        raise ValueError("found no rows of numbers; a table needs a column for each channel")
    # The later rows are surely data, and show what data looks like.
    typical = _columns(candidates[len(candidates) // 2 :])
    numeric = [index for index, cells in enumerate(typical) if any(map(is_number, cells))]
    preamble, header = _find_header(rows, numeric)

    body = [row for row in rows[preamble:] if not is_blank(row)]
    width = len(header) or len(typical)
    given = [name.strip() for name in header] or [""] * width
    columns = _columns([*body, [""] * width])[:width]
    columns = [cells[:-1] for cells in columns]
    used = [index for index in range(width) if given[index] or any(columns[index])]
    clocks = [index for index in used if _is_clock(given[index], columns[index], index == 0)]
    ignored = [
        index
        for index in used
        if index not in clocks
        and any(map(is_text, columns[index]))
        and not any(map(is_number, columns[index]))
    ]
    names = [name or f"column {index}" for index, name in enumerate(given)]
    channels = sorted({*used} - {*clocks, *ignored})
    if select:
        channels, ignored = [_find_column(choice, names, channels) for choice in select], []
    if not channels:
        raise ValueError("found no column of measurements; name the columns with --select")
    labels = sorted({*used} - {*channels})
    decimal = decimal or _find_decimal({c for i in channels for c in columns[i]}, delimiter)
    clocks = [index for index in clocks if index in labels]
    return Layout(delimiter, decimal, preamble, names, channels, labels, clocks, ignored)


def _has_numbers(row: Row) -> bool:
    numbers = filter(is_number, row)
    return not is_blank(row) and bool(next(numbers, "") and next(numbers, ""))


def _columns(rows: Sequence[Row]) -> list[Row]:
    width = max(map(len, rows))
    return [[row[index] if index < len(row) else "" for row in rows] for index in range(width)]


def _find_header(rows: Sequence[Row], numeric: Sequence[int]) -> tuple[int, Row]:
    """How many rows stand above the data, and which of them names the columns, if any."""

    def cells(row: Row) -> Row:
        return [row[index] for index in numeric if index < len(row)]

    def is_full(row: Row) -> bool:
        return _has_numbers(row) and 2 * sum(map(is_number, cells(row))) > len(numeric)

    def is_sparse(row: Row) -> bool:
        has_time = len(row) > 1 and _DATE_OR_TIME.search(row[0])
        has_values = any(is_number(cell) or cell.lower() == "nan" for cell in cells(row))
        is_remark = is_text(row[0]) and not has_time and any(map(is_missing, cells(row)))
        is_wide = len(row) > numeric[-1]
        return is_wide and not is_remark and bool(has_values or has_time)

    start = next((index for index, row in enumerate(rows) if is_full(row)), len(rows))
    if start + 1 < len(rows) and _names_are_numbers(rows[start], rows[start + 1]):
        return start + 1, rows[start]
    for index in reversed(range(start)):
        if not is_blank(rows[index]):
            if not is_sparse(rows[index]):
                break
            start = index

    titles = [row for row in rows[:start] if not is_blank(row) and sum(map(bool, row)) > 1]
    if start and not titles and rows[start - 1][:1] and rows[start - 1][0].startswith("#"):
        first, *rest = rows[start - 1]  # numpy.savetxt writes its header as a comment
        commented = [*filter(None, [first.lstrip("# ")]), *rest]
        titles = [commented] if start < len(rows) and len(commented) == len(rows[start]) else []
    # Names fill more of the row than a title or group names do, and stand above units.
    return start, max(titles, key=lambda row: sum(map(is_text, cells(row))), default=[])


def _names_are_numbers(row: Row, below: Row) -> bool:
    """Whether a row is a header such as `time,400,410` or pandas's `,0,1,2`."""
    if is_text(row[0]) and _CLOCK_NAME.fullmatch(row[0].strip()):
        return not _CLOCK_NAME.fullmatch("".join(below[:1]).strip())
    names = row if row[0] else row[1:]
    counts = any(names == [str(n) for n in range(first, first + len(names))] for first in (0, 1))
    return counts and (len(names) > 3 or not "".join(below).replace("-", "").isdecimal())


def _is_clock(name: str, cells: Row, is_first: bool) -> bool:
    """Whether a column holds times or row numbers rather than measurements."""
    if 2 * sum(bool(_DATE_OR_TIME.search(cell)) and is_text(cell) for cell in cells) > len(cells):
        return True
    values = [
        to_number(cell, ".") or to_number(cell, ",") or 0 for cell in cells if is_number(cell)
    ]
    steps = [after - before for before, after in pairwise(values)]
    if _CLOCK_NAME.fullmatch(name):  # a clock runs one way, but for a restart
        rises, falls = sum(step > 0 for step in steps), sum(step < 0 for step in steps)
        has_digits = any(re.search(r"\d", cell) for cell in cells)
        return has_digits and 10 * min(rises, falls) <= len(steps)
    return is_first and len(steps) > 4 and max(steps) - min(steps) < 1e-4 * min(steps)


def _find_column(choice: str, names: list[str], channels: list[int]) -> int:
    if choice.isdecimal() and int(choice) < len(channels):
        return channels[int(choice)]
    folded = [name.casefold() for name in names]
    if choice.casefold() not in folded:
        raise ValueError(
            f"--select asks for {choice!r}; give channel numbers below {len(channels)}, "
            f"or names out of {', '.join(names[:20])}"
        )
    return names.index(choice) if choice in names else folded.index(choice.casefold())


def _find_decimal(cells: set[str], delimiter: str) -> str:
    readings = {cell: (to_number(cell, "."), to_number(cell, ",")) for cell in sorted(cells)}
    points = sum(point is not None for point, _ in readings.values())
    commas = sum(comma is not None for _, comma in readings.values())
    if points != commas:
        return "." if points > commas else ","
    for cell, (point, comma) in readings.items():
        in_doubt = point and comma and point != comma and not is_missing(cell)
        if in_doubt and ("," in cell or delimiter == ";"):
            raise ValueError(
                f"{cell!r} could be {point:g} or {comma:g}; "
                "say which with --decimal . or --decimal ,"
            )
    return "," if delimiter == ";" else "."
