"""What the roster knows of one talker, apart from their pattern."""

from dataclasses import dataclass

RECENT = 3.0  # trusted frames in the running mean of the affinity


@dataclass(slots=True)
class Talker:
    """One of the K places. Times are in hops."""

    row: int
    affinity: list[float]  # for each source: the onsets that both claim
    present: bool = False
    usual_misfit: float = 1.0
    age: int = 0
    silent_for: int = 0
    proven: bool = True  # False for a newcomer, while the memory holds the frames to judge them by

    @property
    def source(self) -> int:
        return self.affinity.index(max(self.affinity))

    @property
    def tolerance(self) -> float:
        """Below 1 without echoes, where onsets are exact and small differences are real."""
        return min(1.0, 0.04 + 6 * self.usual_misfit)

    def claim(self, source: int, strength: float) -> None:
        self.affinity = [strength * (other == source) for other in range(len(self.affinity))]

    def trade(self, other: Talker) -> None:
        """Exchange all that belongs to the voice, and not to the place."""
        self.affinity, other.affinity = other.affinity, self.affinity
        self.usual_misfit, other.usual_misfit = other.usual_misfit, self.usual_misfit
        self.silent_for, other.silent_for = other.silent_for, self.silent_for

    def credit(self, source: int, misfit: float, trust: float) -> None:
        """Note onsets of theirs in a source, believed as far as `trust`, from 0 to 1."""
        if trust > 0.1:
            self.silent_for = 0
        self.usual_misfit += trust / 2 * (misfit - self.usual_misfit)
        self.affinity = [claim * (1 - trust / RECENT) for claim in self.affinity]
        self.affinity[source] += trust / RECENT
