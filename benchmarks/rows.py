"""What every benchmark reports, and how it is printed."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple


class Row(NamedTuple):
    """One of our figures, beside a peer's or a target if there is one."""

    feature: str
    interface: str
    case: str  # with the unit
    ours: float
    peer: str | None = None
    theirs: float | None = None
    more_is_better: bool = False

    @property
    def ratio(self) -> float | None:
        """Above 1 where ours is the better figure."""
        if self.theirs is None:
            return None
        over, under = (self.ours, self.theirs) if self.more_is_better else (self.theirs, self.ours)
        return over / under if under > 0 else math.inf


def table_lines(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """A Markdown table."""
    for cells in chain([heading, ["---"] * len(heading)], rows):
        yield f"| {' | '.join(cells)} |"


def table(heading: str, rows: Iterable[Sequence[str]]) -> str:
    """The same as one text, with " | " between the columns of the heading."""
    return "\n".join(table_lines(heading.split(" | "), rows))


def print_table(rows: Iterable[Row]) -> None:
    """Print each row as soon as it is measured."""
    heading = ("Feature", "Interface", "Case", "Ours", "Peer", "Theirs", "Ratio")
    for line in table_lines(heading, map(_cells, rows)):
        print(line, flush=True)


def _cells(row: Row) -> list[str]:
    ours, theirs, ratio = map(_figure, (row.ours, row.theirs, row.ratio))
    return [row.feature, row.interface, row.case, ours, row.peer or "", theirs, ratio]


def _figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
