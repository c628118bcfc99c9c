"""How the library's benchmarks read the clock."""

import time
from collections.abc import Callable


def best_seconds(work: Callable[[], object], budget: float) -> float:
    """The best time of as many runs as fit the budget, and of at least one."""
    best, spent = float("inf"), 0.0
    while True:
        begin = time.perf_counter()
        work()
        taken = time.perf_counter() - begin
        best, spent = min(best, taken), spent + taken
        if spent >= budget:
            return best
