"""The settings that both learners take, checked."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from lielearn.checks import flag, one_of
from lielearn.online import LearnerName
from lielearn.rules.schedules import RobbinsMonro
from lielearn.rules.sequential import SequentialRule

type Step = float | RobbinsMonro | Mapping[str, float]


def _number(name: str, value: Any, least: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= 1e30:
        raise ValueError(f"{name} must be a number from {least:g} to 1e30, not {value!r}")


@dataclass(frozen=True)
class Learning:
    """How to learn: the settings that can change during a stream."""

    learner: LearnerName = "auto"
    frozen: bool = False
    memory: float | None = None
    step: Step | None = None
    viscosity: float | None = None
    mobility: float | None = None
    force: float | None = None

    def __post_init__(self) -> None:
        one_of("learner", self.learner, "auto", "mec", "nishimori")
        flag("frozen", self.frozen)
        if self.memory is not None:
            _number("memory", self.memory, 1)
        if self.step is not None:
            self._schedule()
            if self.learner == "auto":
                raise ValueError("step needs learner to be mec or nishimori")
        for name, least in (("viscosity", 0.0), ("mobility", 1e-30), ("force", 1e-30)):
            if (value := getattr(self, name)) is not None:
                _number(name, value, least)
                if self.step is None or self.learner != "mec":
                    raise ValueError(f"{name} needs a step, and learner to be mec")

    @property
    def longest(self) -> float:
        """The memory in samples, for statistics that do not tune their own."""
        return float(self.memory or math.inf)

    def rule(self, block: int) -> SequentialRule:
        """The textbook rule that `step` selects."""
        viscosity, mobility, force = (
            1.0 if value is None else float(value)
            for value in (self.viscosity, self.mobility, self.force)
        )
        scale, offset, power = self._schedule()
        mec = self.learner == "mec"
        return SequentialRule(mec, scale, offset, power, viscosity, mobility, force, block)

    def _schedule(self) -> tuple[float, float, float]:
        step: Any = self.step
        if isinstance(step, Mapping):
            try:
                step = RobbinsMonro(**step)
            except (TypeError, ValueError) as error:
                raise ValueError(f"step is no schedule of scale, offset, power: {error}") from None
        if not isinstance(step, RobbinsMonro):
            _number("step", step, 1e-30)
            return float(step), 1.0, 0.0
        _number("step", step.scale / step.offset**step.power, 1e-30)
        return float(step.scale), float(step.offset), float(step.power)
