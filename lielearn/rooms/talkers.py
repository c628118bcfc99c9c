"""Who is in the room. A talker is a pattern of onsets, born when no known one explains them, or
when the census counts more voices than there are talkers.

The model always fits as many sources as there are outputs, so it may split one voice or change
its order. The roster says which of its sources is which talker, and which are nobody.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.rooms.census import Census
from lielearn.rooms.onsets import Onsets
from lielearn.rooms.patterns import Patterns
from lielearn.rooms.stored import stored

# Weights count bins of new sound.
LEAST_WEIGHT = 7
HALF_TRUST = 40
SOURCE_PROOF = 20  # unexplained weight from one source, before it may be a new talker
STRANGER_PROOF = 40  # the same for a voice that no source has taken up
INTRUDER_PROOF = 25  # the same from all sources, once the census finds a voice too many
TALKER_MEMORY = 10.0  # per group of bins
CANDIDATE_MEMORY = 3.0
RECENT = 3.0  # trusted frames in a running mean
FADE = 0.985  # per hop, of all that candidates have gathered
STALE = 0.3  # per trusted frame, of a talker's pattern, so that it follows one who moves

# Times are in hops of 32 ms.
YOUTH = 96  # a new talker's pattern follows its source, which is still settling
PROBATION = 256  # until then, a talker whom the census does not bear out is dropped
VACANCY = 44  # of silence, before a talker's place may go to a newcomer

# Misfits: the share of a pattern that another leaves unexplained. In rooms, a talker's own onsets
# leave 0.1 to 0.4, and another's 0.6 to 1.
FAMILIAR = 0.5
MOVING = 5  # times the usual misfit: up to that, a lone talker has only moved
ALIEN = 0.8
TWINS = 0.27
DISTINCT = 0.65
HABIT = 0.1  # in favour of the talker who has held the source: it tells twins apart

# The census's ratios. One voice gives under 0.05 and two over 0.1, but few frames add luck.
CONTESTED, LUCK, UNCONTESTED = 0.06, 3, 0.02


@dataclass(slots=True)
class Talker:
    """One of the K places. Times are in hops."""

    row: int
    affinity: list[float]  # for each source: the onsets that both claim
    present: bool = False
    usual_misfit: float = 1.0
    age: int = 0
    silent_for: int = 0

    @property
    def source(self) -> int:
        return self.affinity.index(max(self.affinity))

    @property
    def tolerance(self) -> float:
        """Below 1 without echoes, where onsets are exact and small differences are real."""
        return min(1.0, 0.04 + 4 * self.usual_misfit)


class Departure(NamedTuple):
    talker: int
    silent_for: int


_TRAITS = ("affinity", "present", "usual_misfit", "age", "silent_for")


class Roster:
    """Patterns in rows: K talkers, a candidate for each of the K sources, and a stranger."""

    def __init__(self, sources: int, features: int, groups: int) -> None:
        self.sources = sources
        self.patterns = Patterns(2 * sources + 1, features, groups)
        self.places = [Talker(row, [0.0] * sources) for row in range(sources)]
        self.unexplained = [0.0] * (sources + 1)  # weight, for each candidate and the stranger
        self.departure: Departure | None = None  # whose place the last frame gave to a newcomer
        self.missed: Patterns | None = None  # the last to be replaced, until heard again
        self._voices = 0  # by the last census
        self._intruded = False  # it found more voices lately than the talkers who were heard

    @property
    def talkers(self) -> list[Talker]:
        return [talker for talker in self.places if talker.present]

    def hear(self, onsets: Onsets) -> None:
        """Learn from a frame."""
        for talker in self.places:
            talker.age += 1
            talker.silent_for += 1
        self.patterns.mass[self.sources :] *= FADE
        self.unexplained = [FADE * weight for weight in self.unexplained]
        top_two = sum(sorted(onsets.totals)[-2:])
        for source, total in enumerate(onsets.totals):
            # Any mask finds some odd bins; only a source that leads its frame is believed.
            lead = (total / top_two) ** 4 if total >= LEAST_WEIGHT else 0
            if lead > 0.02:
                weight = onsets.weights[source] * lead
                self.patterns.absorb(
                    self.sources + source, onsets.pattern, weight, CANDIDATE_MEMORY
                )
                self._recognise(source, onsets.pattern, weight, total * lead)
                if self.unexplained[source] >= SOURCE_PROOF and len(self.talkers) < self.sources:
                    self._consider(self.sources + source, source)
                if self.unexplained[-1] >= STRANGER_PROOF:
                    self._consider(2 * self.sources, source)

    def count(self, census: Census, sources: list[int], microphones: int) -> None:
        """Have as many talkers as a census found voices. `sources` is each place's."""
        talkers = self.talkers
        self._voices = _voices(census.together, CONTESTED + LUCK / census.frames)
        heard = sum(talker.silent_for < VACANCY for talker in talkers)
        self._intruded = len(talkers) > heard and _voices(
            census.lately, CONTESTED + LUCK / 72
        ) > max(heard, 1)
        if self._voices > max(1, len(talkers)):
            for talker in talkers:
                if talker.age < PROBATION:  # its pattern is a blend of all who speak
                    self.patterns.copy(self.sources + sources[talker.row], talker.row)
                    talker.affinity = self._claim(sources[talker.row], 0.3)
            vacant = [place for place in self.places if not place.present]
            free = sorted((sources[place.row] for place in vacant), key=lambda k: -census.onsets[k])
            for place, source in zip(vacant, free[: self._voices - len(talkers)], strict=False):
                self._admit(place, self.sources + source, source)
        elif self._intruded and sum(self.unexplained[:-1]) > INTRUDER_PROOF:
            self._consider(2 * self.sources, sources[max(talkers, key=lambda t: t.silent_for).row])
        elif 1 < len(talkers) <= microphones and census.ever[len(talkers) - 2] < UNCONTESTED:
            youngest = min(talkers, key=lambda talker: talker.age)
            youngest.present = not YOUTH < youngest.age < PROBATION

    def state(self) -> dict[str, Array]:
        state = {name: np.array([getattr(t, name) for t in self.places]) for name in _TRAITS}
        state |= {"patterns": self.patterns.means.copy(), "mass": self.patterns.mass.copy()}
        return {f"talker_{name}": values for name, values in state.items()}

    def restore(self, state: Mapping[str, Array]) -> None:
        read = {
            name: stored(state, name, like, -2 if name == "talker_patterns" else 0, 1e15)
            for name, like in self.state().items()
        }
        self.patterns.means, self.patterns.mass = read["talker_patterns"], read["talker_mass"]
        traits = zip(*(read[f"talker_{name}"].tolist() for name in _TRAITS), strict=True)
        self.places = [Talker(row, *values) for row, values in enumerate(traits)]

    def _recognise(self, source: int, pattern: Array, weight: Array, total: float) -> None:
        """Credit a source's onsets to the talker that they fit, or count them as unexplained."""
        patterns, talkers = self.patterns, self.talkers
        if not talkers:
            self.unexplained[source] += total
            return
        fits = [(*patterns.misfit(talker.row, pattern, weight), talker) for talker in talkers]
        fits.sort(key=lambda fit: fit[0] - HABIT * fit[2].affinity[source])
        misfit, amount, talker = fits[0]
        trust = amount / (amount + HALF_TRUST)
        if (
            self.missed
            and trust > 0.15
            and self.missed.misfit(0, pattern, weight)[0] < min(misfit, FAMILIAR)
        ):
            self.missed = None
        young, own = talker.age < YOUTH, talker.source == source
        if young and own and sum(other.source == source for other in talkers) == 1:
            patterns.copy(self.sources + source, talker.row)
        elif young and misfit < FAMILIAR:
            patterns.absorb(talker.row, pattern, weight, CANDIDATE_MEMORY)

        if misfit > FAMILIAR * talker.tolerance and amount > 0.1 * total:
            self.unexplained[source] += amount
            talker.usual_misfit = min(1.0, talker.usual_misfit * (1 + 0.1 * trust * own))
            if young:
                return
            strange, judged = patterns.misfit(2 * self.sources, pattern, weight)
            patterns.absorb(2 * self.sources, pattern, weight, CANDIDATE_MEMORY)
            if misfit > ALIEN * talker.tolerance:
                self.unexplained[-1] += judged * (strange < FAMILIAR)
            elif len(talkers) == 1 and misfit < MOVING * talker.usual_misfit:
                patterns.absorb(talker.row, pattern, weight, TALKER_MEMORY)
            elif all(other.silent_for > VACANCY for other in talkers):  # the rig has changed
                patterns.absorb(talker.row, pattern, weight, CANDIDATE_MEMORY)
            return

        if not young:
            patterns.absorb(talker.row, pattern, weight, TALKER_MEMORY, 1 - STALE * trust)
        if trust > 0.1:
            talker.silent_for = 0
        talker.usual_misfit += trust / 2 * (misfit - talker.usual_misfit)
        talker.affinity = [claim * (1 - trust / RECENT) for claim in talker.affinity]
        talker.affinity[source] += trust / RECENT
        self.unexplained[source] *= 1 - 0.2 * trust
        if len(talkers) > max(1, self._voices) and fits[1][0] < ALIEN:
            twin = fits[1][2]
            distance = patterns.distance(twin.row, talker.row)
            if distance is not None and distance < TWINS * twin.tolerance:
                min(talker, twin, key=lambda each: each.age).present = False

    def _consider(self, row: int, source: int) -> None:
        """Make a candidate a talker, if it is like none of them and there is a place."""
        place = min(self.places, key=lambda each: (each.present, -each.present * each.silent_for))
        if place.present and place.silent_for < VACANCY:
            return
        for talker in self.talkers:
            if (self.patterns.distance(talker.row, row) or 0) < DISTINCT * (
                1 if place.present else talker.tolerance
            ):
                return
        if place.present:
            self.departure = Departure(place.row, place.silent_for)
            self.missed = self.patterns.only(place.row)
        self._admit(place, row, source)

    def _admit(self, place: Talker, row: int, source: int) -> None:
        stranger = row == 2 * self.sources  # who has no source to follow
        self.patterns.copy(row, place.row)
        place.present, place.usual_misfit, place.silent_for = True, 0.3, 0
        place.age = YOUTH if stranger else 0
        place.affinity = self._claim(source, 0.03 if stranger else 0.3)
        self.unexplained = [0.0] * (self.sources + 1)

    def _claim(self, source: int, strength: float) -> list[float]:
        return [strength * (other == source) for other in range(self.sources)]


def _voices(ratios: list[float], limit: float) -> int:
    # Each further voice is harder to see, and less often a matter of luck.
    contested = [rank * ratio > limit for rank, ratio in enumerate(ratios, 1)]
    return 1 + [*contested, False].index(False)
