"""Which old output each new source continues."""

from collections.abc import Sequence


def match(scores: Sequence[Sequence[float]]) -> list[int]:
    """A different column for each row of (rows, as many columns or more), the best pair first."""
    pairs = [(-score, i, j) for i, row in enumerate(scores) for j, score in enumerate(row)]
    chosen = [-1] * len(scores)
    for _, row, column in sorted(pairs):
        if chosen[row] < 0 and column not in chosen:
            chosen[row] = column
    return chosen
