"""Frames in, talkers out: the model, the roster and the seating, and all that they have learned."""

from collections.abc import Mapping

import numpy as np

from lielearn.arrays import Array
from lielearn.rooms.directions import Compass
from lielearn.rooms.fit import Watch
from lielearn.rooms.memory import CAPACITY, NOBODY
from lielearn.rooms.model import Frame, RoomModel
from lielearn.rooms.onsets import GROUP, Onsets
from lielearn.rooms.pairs import microphone_pairs
from lielearn.rooms.seating import Seating
from lielearn.rooms.stored import stored
from lielearn.rooms.talkers import LEAST_WEIGHT, Roster

# In hops of 32 ms.
LABEL_HOLD = 4  # that frames count as a talker's after an onset
RUSH = 128  # between two arrivals, for them to count as one event
RELEASE = 56  # the most frames kept when a talker is replaced, as they may be the newcomer's
CENSUS_FRAMES = 48  # before a census means anything

LOUD = 0.1  # of the typical energy: fainter frames are mostly noise and echoes
IMMUNITY = 512
AFRESH=128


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
        self.sound, self.microphones = sound, np.flatnonzero(sound).copy()
        wanted = self._wanted_reference
        self.reference = wanted if sound[wanted] else int(self.microphones[0])
        row = int(np.searchsorted(self.microphones, self.reference))
        self.model = RoomModel(len(self.microphones), self.outputs, self._bins, row)
        self._watch = Watch()
        self.changes += 1
        self.pairs = self._all_pairs
        if len(self.microphones) > 1 and not sound[self.pairs].all(1).any():
            others = self.microphones[microphone_pairs(len(self.microphones))]
            self.pairs = np.resize(others, self.pairs.shape)
        self.roster.patterns.usable = np.repeat(sound[self.pairs].all(1), 3).astype(np.float32)
        self.seating.can_locate = self.pairs is self._all_pairs
        self._loosen_talkers()
        self._follow_roster()

    def learn(self, frame: Frame, onsets: Onsets, idle: bool, retention: float) -> None:
        """Take one hop's share of learning. `idle` means that nothing has begun for a while."""
        roster, model = self.roster, self.model
        self._hops += 1
        separable = len(self.microphones) > 1 and self.outputs > 1
        if model.started or not separable:
            roster.hear(onsets)
        talkers = roster.talkers
        newest = min([talker.age for talker in talkers], default=CAPACITY)
        if separable:
            silence, latest = min([(t.silent_for, t.row) for t in talkers], default=(0, NOBODY))
            label = latest if silence < LABEL_HOLD else NOBODY
            model.unsettled = newest < CAPACITY and self._hops - newest > RUSH
            model.learn(frame, onsets.newness, label, idle, retention)
        census, model.census = model.census, None
        if census and census.frames >= CENSUS_FRAMES and not roster.departure:
            roster.count(census, self.seating.sources, len(self.microphones))
        if roster.departure:
            self._replace(*roster.departure)
        if not model.finite:
            self.restart(self.sound)
        elif model.started and frame.energy > LOUD * model.memory.typical:
            self._check_fit(frame, newest)
        if census or max(onsets.totals) >= LEAST_WEIGHT or self._hops % 4 == 0:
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

    def _check_fit(self, frame: Frame, newest: int) -> None:
        watch, model, talkers = self._watch, self.model, self.roster.talkers
        if watch.former_fits(frame.stacks[0]) and watch.former and self.roster.missed is None:
            self.restore(watch.former.state)
            self._immune_until = self._hops + IMMUNITY
        elif watch.lost(model.fit(frame)):
            arriving = len(talkers) < self.outputs
            if arriving and watch._doubt < ROOMY * 7:
                return
            if newest < RUSH or self._hops < self._immune_until:
                watch.excuse()
            else:
                self.restart(self.sound)
                self._watch, self._fresh_at, self.roster.missed = watch, self._hops, None
                watch.begin_again()
        elif watch.wants_state:
            watch.save(self.state(), model.zones[0].log_volume)

    def _replace(self, talker: int, silent_for: int) -> None:
        self.roster.departure = None
        if self._hops - self._fresh_at > AFRESH:
            spared = self.model.frames_without(self.seating.sources[talker], talker)
            self.changes += 1
            if self.model.forget(min(silent_for, RELEASE), spared):
                self._begin_again()
            self._watch.begin_again()
        else:
            self.roster.missed = None

    def _begin_again(self) -> None:
        self.changes += 1
        self._fresh_at = self._hops
        self._loosen_talkers()

    def _loosen_talkers(self) -> None:
        """A fresh model deals out its sources anew."""
        for place in self.roster.places:
            place.affinity = [0.1 * claim for claim in place.affinity]

    def _follow_roster(self) -> None:
        self.seating.follow(self._hops, len(self.microphones), self.model.started)
FORMER=0;ROOMY=2
