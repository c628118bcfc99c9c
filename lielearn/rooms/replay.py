"""Learning: sweeps over the remembered frames, in slices that fit between two new ones."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.lanes import WIDTH, aligned, as_lanes, padded, square
from lielearn.rooms.alignment import align, delay_scores, describe, reorder
from lielearn.rooms.bands import Bands
from lielearn.rooms.census import Census, take_census
from lielearn.rooms.likelihood import revisit
from lielearn.rooms.memory import NO_WEIGHT, SPAN, Memory
from lielearn.rooms.pairs import microphone_pairs
from lielearn.rooms.zone import Zone

DETAIL = 0.7  # the share of a level that single bins predict, in the low zone
RIDGE = 1e-6
TRACE = 0.1  # of a frame, below which a source has no part in it

# Frames needed before whitening, before levels may vary with frequency, and for each component.
FIRST_FRAMES = 12
FLAT_FRAMES = 24
FRAMES_PER_COMPONENT = 10
YOUNG_FRAMES = 80  # until then every sweep covers every bin
HIGH_EVERY = 3  # sweeps, after that: the high zone holds little, and can wait
STAGES = 8  # in a sweep
BACKLOGS = 2 * STAGES, (HIGH_EVERY + 1) * STAGES  # frames that each zone may have yet to store
PACE = 190  # frames: a hop has time for one stage over so many, or for more stages over fewer


class Frame(NamedTuple):
    """One analysed frame, scaled to unit energy."""

    stack: Array  # (2, rows, F) of the low zone, good until the next frame is separated
    energy: float  # before scaling
    faintness: float  # the background's level beside it
    powers: Array  # (K, F) of the low zone
    band_sums: Array  # (zones, K, B)


class Replay:
    """Improves a low and a high zone, which have F bins between them, from T slots."""

    def __init__(
        self, zones: tuple[Zone, Zone], bands: Bands, microphones: int, reference: int
    ) -> None:
        self._zones, self._bands, self._reference = zones, bands, reference
        (sources, _, capacity), bins = zones[0].band_sums.shape, len(bands.position)
        self.memory = Memory(sources, capacity)
        self.waiting: list[tuple[Frame, Array, int, bool]] = []
        self.spectrum = aligned(microphones, padded(bins))  # mean power
        self.anchor = 1.0  # the energy of a frame whose faintness is 1
        self.blend = bands.flat_blend
        self.started = False
        self.unsettled = False  # True while a change needs every sweep to cover every bin
        self.finite = True  # False if input beyond single precision has broken the arithmetic
        self.census: Census | None = None  # the latest, until someone takes it
        self._powers, self._faintness = aligned(bins, sources, capacity), aligned(capacity)
        self._powers[:] = self._faintness[:] = 1
        self._newness = aligned(zones[0].count, capacity)
        self._pairs = microphone_pairs(microphones)
        self._retention, self._sweeps = 0.0, 0
        self._stages: list[Callable[[], None]] = []

    def learn(
        self, frame: Frame, newness: Array, talker: int, idle: bool, retention: float
    ) -> None:
        """Queue the frame that was last separated, and do one hop's share of a sweep."""
        self.waiting.append((frame, newness[: len(self._newness)], talker, idle))
        self._retention = retention
        if not self.started:
            if len(self.waiting) == FIRST_FRAMES:
                self._admit()
                self._start()
            return
        for _ in range(round(PACE / max(self.memory.count, FLAT_FRAMES))):
            self._stages = self._stages or self._plan_sweep()
            self._stages.pop(0)()
            if not (self._stages and self.finite):
                break

    def noise(self, zone: Zone) -> Array:
        """A faint noise, (M, F), imagined at each microphone: it keeps every matrix invertible."""
        ridge, first = RIDGE + 0.01 / self.memory.count**2, zone.bins.start
        return ridge * (self.spectrum[:, first : first + zone.width] + np.float32(1e-8))

    def imagine(self, size: int, talker_of_source: Array, age: int) -> Array:
        """Book slots for frames in which the sources speak by turns, `size` frames at a time, and
        return their levels, (K, n). A model that is young in hops of `age` is held loosely."""
        memory, sources = self.memory, len(talker_of_source)
        count = memory.capacity if age >= SPAN else max(age // 2, FLAT_FRAMES)
        count = size * sources * max(1, count // (size * sources))
        speaker = np.arange(count) // size % sources
        memory.admit([self.anchor] * count, talker_of_source[speaker].tolist(), [False] * count)
        memory.spare[:] = False  # these do not overlap
        levels = np.where(speaker == np.arange(sources)[:, None], sources, 1e-3)
        for zone in self._zones:
            zone.band_sums[:, :, :count] = levels[:, None] * self._bands.widths[:, None] / 2
        self._powers[:, :, :count] = levels
        self.blend, self.started = self._bands.blend, True
        return levels

    def frames_without(self, source: int, talker: int) -> Array:
        """The slots of the frames in which a source and its talker have no part."""
        count = self.memory.count
        levels = self._zones[0].band_sums[:, :, :count].sum(1)
        absent = levels[source] < TRACE * levels.sum(0)
        return np.flatnonzero(absent & (self.memory.talker[:count] != talker))

    def keep(self, slots: Array, afresh: bool) -> None:
        """Let go of all other frames, which makes sweeps quicker; `afresh`, of the demixers too."""
        self.memory.keep(slots)
        for zone in self._zones:
            zone.remember(zone.remembered(slots))
        band_sums = [zone.band_sums for zone in self._zones]
        for array in (*band_sums, self._powers, self._newness, self._faintness):
            array[..., : len(slots)] = array[..., slots]
        self._stages, self.census = [], None
        if afresh:
            self._powers[:] = 1
            for sums in band_sums:
                sums[:] = self._bands.widths[:, None] / 2
            self._start()

    def _start(self) -> None:
        for zone in self._zones:
            zone.start(self._faintness[: self.memory.count], self.noise(zone))
        self.started = True

    def _plan_sweep(self) -> list[Callable[[], None]]:
        """Stages of about equal cost: one a hop once the memory is full."""
        self._sweeps += 1
        low, high = (
            [
                partial(self._revisit, zone, 0),
                partial(self._revisit, zone, 1),
                partial(self._step, zone),
            ]
            for zone in self._zones
        )
        if self.memory.count > YOUNG_FRAMES and self._sweeps % HIGH_EVERY and not self.unsettled:
            return [self._admit, *low, *(STAGES - 4) * [_rest]]
        return [self._admit, *low, *high, self._align]

    def _admit(self) -> None:
        frames, newness, talkers, idle = zip(*self.waiting, strict=True)
        _, energies, backgrounds, powers, band_sums = zip(*frames, strict=True)
        memory, (low, high), self.waiting = self.memory, self._zones, []
        slots = memory.admit(energies, talkers, idle)
        self._newness.T[slots] = newness
        self._powers[low.bins].transpose(2, 1, 0)[slots] = powers  # a sweep needs no others
        low.band_sums.T[slots], high.band_sums.T[slots] = np.array(band_sums).transpose(1, 0, 3, 2)
        faintness = memory.faintness()[slots]
        for zone in self._zones:
            places, first = zone.book(slots), zone.bins.start
            _follow_spectrum(zone.stacks, places, faintness, memory.count, first, self.spectrum)

        self._weights = memory.weights()
        # The background is steady, unless the speech's level has moved as only a gain moves it.
        self.anchor = min(max(self.anchor, memory.typical / 4), memory.typical * 4)
        self._faintness[slots] = backgrounds
        if not self.started:
            self.anchor, self._faintness[slots] = memory.typical, faintness

        self.blend = self._bands.flat_blend if memory.count < FLAT_FRAMES else self._bands.blend
        self._levels = self.blend.T @ (low.band_sums + high.band_sums) + np.float32(1e-6)

    def _revisit(self, zone: Zone, half: int) -> None:
        if half == 0:
            zone.band_sums[:] = 0
        bins = half * zone.count // 2, (half + 1) * zone.count // 2
        zone.store(bins)
        detailed = zone is self._zones[0] and self.memory.count >= FLAT_FRAMES
        revisit(
            zone.parameters,
            zone.frames,
            self._weights,
            self._faintness,
            self._levels,
            DETAIL if detailed else 0.0,
            bins,
            self._powers[zone.bins],
            zone.band_sums,
            zone.sums,
        )

    def _step(self, zone: Zone) -> None:
        self.finite = zone.step(self._retention, self.noise(zone))
        deeper = zone.size + len(self.spectrum)
        if deeper <= zone.rows and self.memory.count >= FRAMES_PER_COMPONENT * deeper:
            zone.deepen(self.noise(zone))

    def _align(self) -> None:
        memory, (bins, sources, _) = self.memory, self._powers.shape
        phases = np.empty((sources, len(self._pairs), padded(bins)), np.complex64)
        strength = np.empty((sources, padded(bins)), np.float32)
        for zone in self._zones:
            gains, first = zone.parameters.gains, zone.bins.start
            describe(zone.mixer, gains, self._pairs, self._reference, first, phases, strength)
        emphasis = (self._weights > NO_WEIGHT) * memory.faintness() ** -0.25
        maturity = 1 if memory.count == memory.capacity else np.count_nonzero(emphasis) / SPAN
        order = align(self._powers, strength, emphasis, delay_scores(phases, bins, maturity))
        for zone in self._zones:
            reorder(zone.parameters.gains, order, zone.bins.start)
        self.census = take_census(self._powers, strength, self._newness, memory.newest_first)


@kernel
def _follow_spectrum(
    stacks: Array, places: Array, faintness: Array, remembered: int, first: int, spectrum: Array
) -> None:
    """Move the mean power (M, F), from bin `first` on, towards that of some of the `stacks`."""
    x, mean, start = as_lanes(stacks), as_lanes(spectrum), first // WIDTH
    for m in range(len(mean)):
        for v in range(x.shape[3]):
            power = mean[m, start + v] * (remembered - len(places))
            for i in range(len(places)):
                power += (
                    square(complex(x[places[i], 0, m, v], x[places[i], 1, m, v])) / faintness[i]
                )
            mean[m, start + v] = power / remembered


def _rest() -> None:
    pass
