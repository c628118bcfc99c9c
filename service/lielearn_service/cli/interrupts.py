"""Ctrl-C and SIGTERM end the input, so that the output is completed as at any other end."""

import signal
from collections.abc import Iterator
from typing import Self


class Interrupts:
    """Until `has_begun` is set, and the second time, an interruption is a KeyboardInterrupt."""

    def __init__(self) -> None:
        self.has_begun = False
        self.occurred = False
        self._is_waiting = False

    def __enter__(self) -> Self:
        numbers = (signal.SIGINT, signal.SIGTERM)
        self._handlers = {number: signal.signal(number, self._handle) for number in numbers}
        return self

    def __exit__(self, *details: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def until_first[Item](self, items: Iterator[Item]) -> Iterator[Item]:
        while not self.occurred:
            try:
                self._is_waiting = True
                item = next(items)
                self._is_waiting = False
            except StopIteration, KeyboardInterrupt:
                self._is_waiting = False
                return
            yield item

    def _handle(self, *details: object) -> None:
        is_urgent = self.occurred or self._is_waiting or not self.has_begun
        self.occurred = True
        if is_urgent:
            raise KeyboardInterrupt
