"""What every live learner offers, so that one stream can drive any of them."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol

from lielearn.arrays import Array

LearnerName = Literal["auto", "mec", "nishimori"]


class OnlineLearner(Protocol):
    """Samples in, as many samples out, with results that do not depend on the chunking."""

    @property
    def latency(self) -> int:
        """How many samples the output lags the input."""

    @property
    def priming(self) -> int:
        """How much input from before a checkpoint must be fed again after `restore`.

        The output for those samples is not valid, and nothing is learned from them.
        """

    @property
    def until_boundary(self) -> int:
        """Samples to go until the next block boundary; 0 when on one."""

    def process(self, samples: Array, /) -> Array:
        """Learn from (n, channels) and return (n, outputs).

        Raises ValueError, with the state unchanged, for input that it cannot take.
        """

    @property
    def behind(self) -> bool:
        """Whether `process` has put off work that its output did not need."""

    def catch_up(self) -> None:
        """Do that work now, once the output is on its way. Any other call would do it first."""

    def flush(self) -> Array:
        """Return the last (latency, outputs) samples, with the state unchanged."""

    def skip(self, count: int, /) -> None:
        """Note that `count` samples were lost before the next one."""

    def reset(self) -> None:
        """Forget all that was learned."""

    def configure(self, **changes: Any) -> None:
        """Change `learner`, `frozen` or a setting of the task's own, from the next block on."""

    def metrics(self) -> dict[str, Any]:
        """Finite, JSON-ready readings: `energy` (kinetic, potential, total) and the task's own."""

    def conditions(self) -> dict[str, str]:
        """Faults of the input that are being survived just now, as code and message."""

    def model(self) -> dict[str, Array]:
        """The learned matrices, for users."""

    def state(self) -> dict[str, Array] | None:
        """A copy of all that was learned, with no input samples in it.

        None away from a block boundary, and during a warm-up that buffers input.
        """

    def restore(self, state: Mapping[str, Array], /) -> None:
        """Continue from `state`; raises ValueError, changing nothing, if it does not fit."""
