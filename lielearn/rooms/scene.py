"""Frames in, talkers out: the model, the roster and the seating, and all that they have learned."""

from collections.abc import Mapping

import numpy as np

from lielearn.arrays import Array
from lielearn.rooms.directions import Compass
from lielearn.rooms.fit import Watch
from lielearn.rooms.memory import NOBODY, SPAN
from lielearn.rooms.model import RoomModel
from lielearn.rooms.onsets import GROUP, Onsets
from lielearn.rooms.pairs import microphone_pairs
from lielearn.rooms.replay import FIRST_FRAMES, YOUNG_FRAMES, Frame
from lielearn.rooms.roster import INTRUDER_PROOF, LEAST_WEIGHT, Departure, Roster
from lielearn.rooms.seating import Seating
from lielearn.rooms.stored import stored
from lielearn.rooms.talker import Talker

# In hops of 32 ms.
LABEL_HOLD = 4  # that frames count as a talker's after an onset
HUSH = 16  # of a talker's silence, which unexplained onsets may account for
RUSH = 128  # between two changes, for them to count as one event
IMMUNITY = 512  # after going back to a model, for which it is not given up again

# In frames.
CENSUS_FRAMES = 48  # before a census means anything
KEPT_OF_FIRST = 32  # talker, when the second arrives
MARGIN = 4  # that may still hold a talker who has stopped
KEPT_AT_MOST = 48  # of those since a talker was last heard, who is then replaced
TOO_FEW = 24  # older ones, to hold on to the demixers for


class Scene:
    """What is known of a room with M microphones and K outputs."""

    def __init__(
        self, microphones: int, outputs: int, bins: int, reference: int, compass: Compass | None
    ) -> None:
        self.outputs, self._bins, self._wanted_reference = outputs, bins, reference
        self._all_pairs = microphone_pairs(microphones)
        self.roster = Roster(outputs, 3 * len(self._all_pairs), bins // GROUP)
        self.seating = Seating(self.roster, compass)
        self.changes = 0  # how often the model has begun again, wholly or in part
        self._hops, self._fresh_at, self._immune_until = 0, -RUSH, 0
        self.restart(np.ones(microphones, bool))

    def restart(self, sound: Array) -> None:
        """Model the room afresh with the microphones that are `sound`. Talkers stay known."""
        self._watch = Watch()
        self._begin_model(sound)

    def _begin_model(self, sound: Array) -> None:
        self.sound, self.microphones = sound, np.flatnonzero(sound).copy()
        wanted = self._wanted_reference
        self.reference = wanted if sound[wanted] else int(self.microphones[0])
        row = int(np.searchsorted(self.microphones, self.reference))
        self.model = RoomModel(len(self.microphones), self.outputs, self._bins, row)
        self.changes += 1
        self.pairs = self._all_pairs
        if len(self.microphones) > 1 and not sound[self.pairs].all(1).any():
            others = self.microphones[microphone_pairs(len(self.microphones))]
            self.pairs = np.resize(others, self.pairs.shape)
        self.roster.patterns.usable = np.repeat(sound[self.pairs].all(1), 3).astype(np.float32)
        self.seating.can_locate = self.pairs is self._all_pairs
        for talker in self.roster.talkers:
            talker.proven = True
        self._loosen_talkers()
        self._follow_roster()

    def learn(self, frame: Frame, onsets: Onsets, idle: bool, retention: float) -> None:
        """Take one hop's share of learning. `idle` means that nothing has begun for a while."""
        roster, replay, before = self.roster, self.model.replay, self.roster.talkers
        self._hops += 1
        separable = len(self.microphones) > 1 and self.outputs > 1
        if replay.started or not separable:
            roster.hear(onsets)
        if separable:
            talkers = roster.talkers
            silence, latest = min([(t.silent_for, t.row) for t in talkers], default=(0, NOBODY))
            newest = min([talker.age for talker in talkers], default=SPAN)
            replay.unsettled = (newest < SPAN and self._hops - newest > RUSH) or (
                sum(roster.unexplained) > INTRUDER_PROOF
                and any(talker.silent_for >= HUSH for talker in talkers)
            )
            label = latest if silence < LABEL_HOLD else NOBODY
            replay.learn(frame, onsets.newness, label, idle, retention)
        census, replay.census = replay.census, None
        if census and census.frames >= CENSUS_FRAMES:
            roster.count(census, self.seating.sources, len(self.microphones))

        departure, roster.departure = roster.departure, None
        if not replay.finite:
            self.restart(self.sound)
        elif departure:
            self._replace(departure)
        elif len(roster.talkers) > len(before) == 1:
            self._make_room(*before)
        elif (fit := self.model.fit(frame)) is not None:
            self._check_fit(frame, fit)
        heard = max(onsets.totals) >= LEAST_WEIGHT
        if self._hops % (2 if heard else 8) == 0 or len(roster.talkers) != len(before):
            self._follow_roster()

    def state(self) -> dict[str, Array]:
        own = {"sound": self.sound.copy(), "seats": np.array(self.seating.seats)}
        return own | self.roster.state() | self.model.state()

    def restore(self, state: Mapping[str, Array]) -> None:
        sound = stored(state, "sound", self.sound)
        self.seating.seats = stored(state, "seats", np.arange(self.outputs)).tolist()
        if not sound.any() or sorted(self.seating.seats) != list(range(self.outputs)):
            raise ValueError("the state's microphones or seats make no sense")
        self.restart(sound)
        self.roster.restore(state)
        self._follow_roster()
        age = max(place.age for place in self.roster.places)
        self.model.restore(state, np.argsort(self.seating.sources), age)
        self._follow_roster()

    def _check_fit(self, frame: Frame, fit: float) -> None:
        """Start afresh if the model has stopped fitting, or go back to one that fits again."""
        watch, talkers = self._watch, self.roster.talkers
        watch.note(fit)
        if (former := watch.former_state(frame.stack)) and not self.roster.missed:
            self.restore(former)
            self._immune_until = self._hops + IMMUNITY
        elif watch.doubt > (2 if len(talkers) < self.outputs else 1):  # a newcomer fits badly too
            if self._hops < self._immune_until or any(talker.age < RUSH for talker in talkers):
                watch.doubt = 0
            else:
                self._begin_model(self.sound)
                self._fresh_at, self.roster.missed = self._hops, None
                watch.begin_again()
        elif watch.wants_state:
            watch.save(self.state(), self.model.zones[0].log_volume)

    def _make_room(self, first: Talker) -> None:
        """Begin again for a second talker, as a lone voice has spread over every source."""
        memory = self.model.replay.memory
        if memory.count > YOUNG_FRAMES and first.age > RUSH:
            recent = memory.newest_first[:FIRST_FRAMES]
            self._keep(np.union1d(recent, memory.latest(first.row, KEPT_OF_FIRST)), afresh=True)

    def _replace(self, departure: Departure) -> None:
        """Forget the frames that hold a talker who has gone."""
        (talker, silent_for), replay = departure, self.model.replay
        since = replay.memory.newest_first[: silent_for - MARGIN]
        if replay.started and self._hops - self._fresh_at > RUSH:
            recent = since[:KEPT_AT_MOST]
            slots = np.union1d(recent, replay.frames_without(self.seating.sources[talker], talker))
            self._keep(slots, afresh=len(slots) - len(recent) < TOO_FEW)
            self._watch.begin_again()
            return
        # It is part of the last change, and the model is too new to say which frames hold whom.
        self.roster.missed = None
        if replay.started and replay.memory.reach > silent_for:
            self._keep(np.sort(since[:YOUNG_FRAMES]), afresh=True)

    def _keep(self, slots: Array, afresh: bool) -> None:
        self.model.replay.keep(slots, afresh)
        self.changes += 1
        if afresh:
            self._fresh_at = self._hops
            self._loosen_talkers()

    def _loosen_talkers(self) -> None:
        """A fresh model deals out its sources anew."""
        for place in self.roster.places:
            place.affinity = [0.1 * claim for claim in place.affinity]

    def _follow_roster(self) -> None:
        self.seating.follow(self._hops, len(self.microphones), self.model.replay.started)
