"""Who is in the room. A talker is a pattern of onsets, born when no known one explains them, or
when the census counts more voices than there are talkers.

The model always fits as many sources as there are outputs, so it may split one voice or change
its order. The roster says which of its sources is which talker, and which are nobody.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.rooms.census import Census
from lielearn.rooms.onsets import Onsets
from lielearn.rooms.patterns import Patterns
from lielearn.rooms.stored import stored
from lielearn.rooms.talker import Talker

# Weights count bins of new sound.
LEAST_WEIGHT = 7
HALF_TRUST = 40
SOURCE_PROOF = 20  # unexplained weight from one source, before it may be a new talker
STRANGER_PROOF = 40  # the same for a voice that no source has taken up
INTRUDER_PROOF = 25  # the same from all sources, once the census finds a voice too many
TALKER_MEMORY = 10.0  # per group of bins
CANDIDATE_MEMORY = 3.0
FADE = 0.985  # per hop, of all that candidates have gathered
STALE = 0.3  # per trusted frame, of a talker's pattern, so that it follows one who moves

# Times are in hops of 32 ms.
YOUTH = 96  # a new talker's pattern follows its source, which is still settling
PROBATION = 256  # until then, a talker whom the census does not bear out is dropped
VACANCY = 44  # of silence, before a talker's place may go to a newcomer

# Misfits: the share of a pattern that another leaves unexplained. In rooms, a talker's own onsets
# leave 0.1 to 0.4, and another's 0.6 to 1.
OWN = 0.25  # so good a fit to an older talker outranks any newcomer
FAMILIAR = 0.5
ALIEN = 0.8
TWINS = 0.27
DISTINCT = 0.65
HABIT = 0.1  # in favour of the talker who has held the source: it tells twins apart


class Departure(NamedTuple):
    talker: int
    silent_for: int


_TRAITS = ("affinity", "present", "usual_misfit", "age", "silent_for")


class Roster:
    """Patterns in rows: K talkers, a candidate for each of the K sources, and a stranger."""

    def __init__(self, sources: int, features: int, groups: int) -> None:
        self.sources, self._stranger = sources, 2 * sources
        self.patterns = Patterns(2 * sources + 1, features, groups)
        self.places = [Talker(row, [0.0] * sources) for row in range(sources)]
        self.unexplained = [0.0] * (sources + 1)  # weight, for each candidate and the stranger
        self.departure: Departure | None = None  # whose place the last frame gave to a newcomer
        self.missed: Patterns | None = None  # the last to be replaced, until heard again
        self._elders: dict[int, Patterns] = {}  # by place, as they were before the latest arrival
        self._voices = 0  # by the last census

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
                    self._consider(self._stranger, source)

    def count(self, census: Census, sources: list[int], microphones: int) -> None:
        """Have as many talkers as a census found voices. `sources` is each place's."""
        talkers = self.talkers
        self._voices = census.voices()
        heard = sum(talker.silent_for < VACANCY for talker in talkers)
        if self._voices > max(1, len(talkers)):
            self._fill_places(census, sources)
        elif max(heard, 1) < census.voices_lately() and heard < len(talkers):
            if sum(self.unexplained[:-1]) > INTRUDER_PROOF:
                silent = max(talkers, key=lambda talker: talker.silent_for)
                self._consider(self._stranger, sources[silent.row])
        elif 1 < len(talkers) <= microphones and census.rules_out(len(talkers)):
            youngest = min(talkers, key=lambda talker: talker.age)
            youngest.present = youngest.proven or not YOUTH < youngest.age < PROBATION
        elif self._voices == len(talkers):
            for talker in talkers:  # two may have come to follow one voice, and left another
                source = sources[talker.row]
                if talker.source != source and self.unexplained[source] > 2 * STRANGER_PROOF:
                    self._admit(talker, self.sources + source, source)
        self._return_places()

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
        for fit in fits[1:] if talker.age < YOUTH else []:
            if fit[2].age > talker.age + YOUTH and fit[0] < OWN:
                self._give_way(talker, fit[2], source)
                misfit, amount, talker = fit
                break
        trust = amount / (amount + HALF_TRUST)
        missed = self.missed if trust > 0.15 else None
        if missed and missed.misfit(0, pattern, weight)[0] < min(misfit, FAMILIAR):
            self.missed = None
        young, own = talker.age < YOUTH, talker.source == source
        if young and own and sum(other.source == source for other in talkers) == 1:
            patterns.copy(self.sources + source, talker.row)
        elif young and misfit < FAMILIAR:
            patterns.absorb(talker.row, pattern, weight, CANDIDATE_MEMORY)

        if misfit > FAMILIAR * talker.tolerance and amount > 0.1 * total:
            self.unexplained[source] += amount
            talker.usual_misfit = min(1.0, talker.usual_misfit * (1 + 0.1 * trust * own))
            if not young:
                self._wonder(talker, misfit, pattern, weight)
            return
        if not young:
            patterns.absorb(talker.row, pattern, weight, TALKER_MEMORY, 1 - STALE * trust)
        talker.credit(source, misfit, trust)
        self.unexplained[source] *= 1 - 0.2 * trust
        ambiguous = len(talkers) > max(1, self._voices) and fits[1][0] < ALIEN
        if ambiguous and (twin := self._twin_of(talker)):
            min(talker, twin, key=lambda each: each.age).present = False

    def _give_way(self, newcomer: Talker, elder: Talker, source: int) -> None:
        """A newcomer has been following a source that holds an older talker."""
        elder.claim(source, 0.3)
        taken = {talker.source for talker in self.talkers}
        if newcomer.source == source and (free := set(range(self.sources)) - taken):
            newcomer.claim(max(free, key=self.unexplained.__getitem__), 0.3)

    def _wonder(self, nearest: Talker, misfit: float, pattern: Array, weight: Array) -> None:
        """Onsets that fit nobody are a stranger's, unless a talker or the rig has moved."""
        patterns, talkers = self.patterns, self.talkers
        strange, judged = patterns.misfit(self._stranger, pattern, weight)
        patterns.absorb(self._stranger, pattern, weight, CANDIDATE_MEMORY)
        if misfit > ALIEN * nearest.tolerance:
            self.unexplained[-1] += judged * (strange < FAMILIAR)
        elif len(talkers) == 1:
            patterns.absorb(nearest.row, pattern, weight, TALKER_MEMORY)
        elif all(talker.silent_for > VACANCY for talker in talkers):
            patterns.absorb(nearest.row, pattern, weight, CANDIDATE_MEMORY)

    def _consider(self, row: int, source: int) -> None:
        """Make a candidate a talker, if it is like none of them and there is a place."""
        place = min(self.places, key=lambda each: (each.present, -each.present * each.silent_for))
        if place.present and place.silent_for < VACANCY:
            return
        for talker in self.talkers:
            if self._distance(talker, row) < DISTINCT * (1 if place.present else talker.tolerance):
                return
        if place.present:
            self.departure = Departure(place.row, place.silent_for)
            self.missed = self.patterns.only(place.row)
        self._note_elders()
        self._admit(place, row, source)

    def _fill_places(self, census: Census, sources: list[int]) -> None:
        """Make talkers of the free sources with the most onsets."""
        talkers = self.talkers
        self._note_elders()
        for talker in talkers:
            if talker.age < PROBATION:  # its pattern is a blend of all who speak
                self.patterns.copy(self.sources + sources[talker.row], talker.row)
                talker.claim(sources[talker.row], 0.3)
        vacant = [place for place in self.places if not place.present]
        free = sorted((sources[place.row] for place in vacant), key=lambda k: -census.onsets[k])
        for place, source in zip(vacant, free[: self._voices - len(talkers)], strict=False):
            self._admit(place, self.sources + source, source)

    def _admit(self, place: Talker, row: int, source: int) -> None:
        stranger = row == self._stranger  # who has no source to follow
        self.patterns.copy(row, place.row)
        place.present, place.proven, place.usual_misfit, place.silent_for = True, False, 0.3, 0
        place.age = YOUTH if stranger else 0
        place.claim(source, 0.03 if stranger else 0.3)
        self.unexplained = [0.0] * (self.sources + 1)

    def _note_elders(self) -> None:
        settled = [talker.row for talker in self.talkers if talker.age > YOUTH]
        self._elders = {row: self.patterns.only(row) for row in settled} | self._elders

    def _return_places(self) -> None:
        """While sources settle after an arrival, patterns can slide from one voice to another."""
        newcomers = [talker for talker in self.talkers if talker.age < PROBATION]
        for row, former in self._elders.items() if newcomers else ():
            elder = self.places[row]
            if elder.present and (former.distance(0, self.patterns, row) or 0) > FAMILIAR:
                for other in newcomers:
                    distance = former.distance(0, self.patterns, other.row)
                    if distance is not None and distance < OWN:
                        self.patterns.swap(row, other.row)
                        elder.trade(other)
                        break
        if not newcomers:
            self._elders = {}

    def _twin_of(self, talker: Talker) -> Talker | None:
        for other in self.talkers:
            if (
                other is not talker
                and self._distance(other, talker.row, 1) < TWINS * other.tolerance
            ):
                return other
        return None

    def _distance(self, talker: Talker, row: int, if_unknown: float = 0) -> float:
        distance = self.patterns.distance(talker.row, self.patterns, row)
        return if_unknown if distance is None else distance
