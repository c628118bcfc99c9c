"""What is printed. Remarks go to standard error, so that standard output can carry the signal."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

lazy from numba.core import event
lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

_MOST_WARNINGS = 20


def printable(text: str) -> str:
    """One line, in which names from a file or a server cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def print_table(rows: Sequence[dict[str, object]]) -> None:
    lines = [list(rows[0]), *([printable(str(value)) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if len(self.messages) == _MOST_WARNINGS:
            message = "there are more warnings, which are not shown"
        if message not in self.messages and len(self.messages) <= _MOST_WARNINGS:
            self.messages.append(message)
            say(f"warning: {message}")


@contextmanager
def warnings_shown() -> Iterator[list[str]]:
    """Print each logged warning once, and gather them in the list that is yielded."""
    handler = _Warnings()
    logging.root.addHandler(handler)
    try:
        yield handler.messages
    finally:
        logging.root.removeHandler(handler)


@contextmanager
def compiling_announced() -> Iterator[None]:
    class Announcer(event.Listener):  # type: ignore[misc]
        has_spoken = False

        def on_start(self, started: event.Event) -> None:
            # Numba compiles a few helpers of its own in every process.
            is_ours = started.data["dispatcher"].py_func.__module__.startswith("lielearn")
            if is_ours and not self.has_spoken:
                self.has_spoken = True
                say("Compiling for this machine. This happens once; later runs start at once.")

        def on_end(self, ended: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


@contextmanager
def progress_bar(
    length: int | None, sample_rate: int | None, quiet: bool
) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the position, and shows it if there is a terminal."""
    if quiet or not sys.stderr.isatty():
        yield lambda position: None
        return
    done = "{task.completed:,.1f} s" if sample_rate else "{task.completed:,.0f} samples"
    rest = (TaskProgressColumn(), TimeRemainingColumn()) if length else ("(Ctrl-C stops)",)
    console, rate = Console(stderr=True), sample_rate or 1
    with Progress(
        BarColumn(), done, *rest, console=console, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=length and length / rate)
        yield lambda position: bar.update(task, completed=position / rate)
