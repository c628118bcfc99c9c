"""The room model: separates one frame at a time, and learns in small slices between frames."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.lanes import aligned
from lielearn.rooms.alignment import align, delay_scores, describe, reorder
from lielearn.rooms.census import Census, take_census
from lielearn.rooms.fit import breadth, direction_fit
from lielearn.rooms.likelihood import revisit
from lielearn.rooms.memory import CAPACITY, Memory
from lielearn.rooms.pairs import microphone_pairs
from lielearn.rooms.stored import stored
from lielearn.rooms.wiener import separate_frame, stack_frame
from lielearn.rooms.zone import Zone, scatter
from lielearn.rules.momentum import Energy

BANDS = 6
BAND_WARP = 0.4
BAND_COUPLING = 0.02  # how much of every band's level each band takes on
DETAIL = 0.7  # the share of a level that single bins predict, in the low zone
LOW_BINS = 192  # up to 1.5 kHz, where most of the energy of speech is
DEPTH = 3  # the most frames that the low zone demixes together
MOST_COMPONENTS = 16
RIDGE = 1e-6

# Frames needed before whitening, before levels may vary with frequency, and for each component.
FIRST_FRAMES = 12
FLAT_FRAMES = 24
FRAMES_PER_COMPONENT = 10
YOUNG_FRAMES = 80  # until then every sweep covers every bin
HIGH_EVERY = 3  # sweeps, after that: the high zone holds little, and can wait
SILENCE = 1e-36  # a frame's energy, below which single precision has nothing to say
FAINT, BROAD = 0.02, 0.5  # a loud frame has this share of its bins above that of their mean power
TRACE = 0.1  # of a frame, below which a source has no part in it
ZONE_NAMES = ("low", "high")


class Frame(NamedTuple):
    """One analysed frame, scaled to unit energy."""

    stacks: tuple[Array, Array]  # (2, rows, F) for each zone: the microphones now, then earlier
    energy: float  # before scaling
    faintness: float  # the background's level beside it
    powers: list[Array]  # (K, F) for each zone
    band_sums: Array  # (zones, K, B)


class RoomModel:
    """K sources at M microphones, in F bins."""

    def __init__(self, microphones: int, sources: int, bins: int, reference: int) -> None:
        self.microphones, self.sources, self.reference = microphones, sources, reference
        self.memory = Memory(sources)
        position = (np.arange(bins) / bins) ** BAND_WARP * (BANDS - 1)
        depth = DEPTH if microphones == 2 else 2
        if sources > microphones or depth * microphones > MOST_COMPONENTS:
            depth = 1
        self._powers = aligned(bins * sources, CAPACITY).reshape(bins, sources, CAPACITY)
        self._powers[:] = 1
        self._newness = aligned(LOW_BINS, CAPACITY)
        self.zones = [
            Zone(span, position.astype(np.float32), rows, sources, BANDS)
            for span, rows in [
                (slice(0, LOW_BINS), depth * microphones),
                (slice(LOW_BINS, bins), microphones),
            ]
        ]
        self.started = False
        self.unsettled = False  # True while a newcomer needs every sweep to cover every bin
        self.finite = True  # False if input beyond single precision has broken the arithmetic
        self._widths = np.maximum(0, 1 - abs(position - np.arange(BANDS)[:, None])).sum(1)
        self._pairs = microphone_pairs(microphones)
        self._spectrum = np.zeros((microphones, bins), np.float32)  # mean power
        self._waiting: list[tuple[Frame, Array, int, bool]] = []
        self._faintness = aligned(1, CAPACITY)[0]
        self._faintness[:] = 1
        self._anchor = 1.0  # the energy of a frame whose faintness is 1
        self._retention = 0.0
        self.census: Census | None = None  # the latest, until someone takes it
        self._stages: list[Callable[[], None]] = []
        self._sweeps = 0
        self._flat = False
        self._couple(flat=True)

    def separate(
        self, spectra: Array, history: Array, microphones: Array, previous: Frame | None
    ) -> tuple[Array, Frame] | None:
        """Each source at the reference microphone, (K, F), and the frame as `learn` wants it.

        The input is the `microphones` of `spectra` (M, bins) and of the frames before it,
        (DEPTH - 1, M, LOW_BINS). The results are scaled to unit energy; silence has none.
        """
        low, high = self.zones
        stacks = np.empty(low.stack_shape, np.float32), np.empty(high.stack_shape, np.float32)
        energy = stack_frame(spectra, history, microphones, *stacks)
        if energy < SILENCE:
            return None
        if not self.started:
            band_sums = np.zeros((2, self.sources, BANDS), np.float32)
            band_sums[0] = self._widths
            powers = [np.ones((self.sources, stack.shape[2]), np.float32) for stack in stacks]
            heard = spectra[microphones[self.reference], : len(self._powers)]
            images = np.tile(heard * (energy**-0.5 / self.sources), (self.sources, 1))
            return images, Frame(stacks, energy, 1.0, powers, band_sums)

        faintness = min(max(self._anchor / energy, 1e-2), 1e6)
        before = previous.band_sums if previous else np.ones((2, self.sources, BANDS), np.float32)
        images, faintness, *powers, band_sums = separate_frame(
            low.parameters,
            high.parameters,
            stacks,
            (low.mixer[self.reference], high.mixer[self.reference]),
            self._blend,
            before,
            min(previous.energy / energy, 1e3) if previous else 1.0,
            faintness,
        )
        return images, Frame(stacks, energy, faintness, powers, band_sums)

    def learn(
        self, frame: Frame, newness: Array, talker: int, idle: bool, retention: float
    ) -> None:
        """Queue a frame, and do one hop's share of a sweep over the remembered ones."""
        self._waiting.append((frame, newness[:LOW_BINS], talker, idle))
        self._retention = retention
        if not self.started:
            if len(self._waiting) == FIRST_FRAMES:
                self._admit()
                self._start()
            return
        for _ in range(round(CAPACITY / max(self.memory.count, FLAT_FRAMES))):
            self._stages = self._stages or self._plan_sweep()
            self._stages.pop(0)()
            if not (self._stages and self.finite):
                break

    def fit(self, frame: Frame) -> float | None:
        """How well the low zone describes where a frame's sound comes from.

        None for a faint or narrow sound, whose bins hold mostly noise and echoes.
        """
        low, stack = self.zones[0], frame.stacks[0]
        faint = FAINT * self.memory.typical / frame.energy
        if not self.started or breadth(stack, self._spectrum, faint) < BROAD:
            return None
        return direction_fit(*low.parameters[:2], low.log_volume, stack)

    def energy(self) -> Energy:
        """The rotation's kinetic energy per bin, and the negative log-likelihood per component."""
        if not self.started:
            return Energy(0.0, 0.0)
        bins = len(self._powers)
        return Energy(
            sum(zone.kinetic for zone in self.zones) / bins,
            sum(zone.potential * len(zone.position) for zone in self.zones) / bins,
        )

    def state(self) -> dict[str, Array]:
        """What was learned, without the frames; empty until learning has begun."""
        if not self.started:
            return {}
        state = {"spectrum": self._spectrum.copy(), "energy": np.array(self._anchor)}
        for name, zone in zip(ZONE_NAMES, self.zones, strict=True):
            state[f"{name}_demixer"] = zone.parameters.demixer.copy()
            state[f"{name}_gains"] = zone.parameters.gains.copy()
        return state

    def restore(self, state: Mapping[str, Array], talker_of_source: Array, age: int) -> None:
        """Continue from `state`, with imagined frames that hold it until real ones replace them."""
        if not any(name.startswith(ZONE_NAMES) for name in state):
            return
        self._spectrum = stored(state, "spectrum", self._spectrum, least=0)
        self._anchor = float(stored(state, "energy", np.array(1.0), least=1e-300))
        size = len(np.atleast_1d(state.get("low_demixer", 0)))
        if size not in range(self.microphones, self.zones[0].rows + 1, self.microphones):
            raise ValueError("the state's low_demixer does not suit its microphones")
        # A model under `CAPACITY` hops of `age` is still improving, and is held loosely.
        count = CAPACITY if age >= CAPACITY else max(age // 2, FLAT_FRAMES)
        count = size * self.sources * max(1, count // (size * self.sources))
        speaker = np.arange(count) // size % self.sources
        self.memory.admit(
            [self._anchor] * count, talker_of_source[speaker].tolist(), [False] * count
        )
        levels = np.where(speaker == np.arange(self.sources)[:, None], self.sources, 1e-3)
        for name, zone, rows in zip(ZONE_NAMES, self.zones, (size, self.microphones), strict=True):
            bins = len(zone.position)
            demixer = stored(state, f"{name}_demixer", np.empty((rows, rows, bins), np.complex64))
            like = np.empty((self.sources + 1, rows, bins), np.float32)
            gains = stored(state, f"{name}_gains", like, least=1e-12, most=2)
            with np.errstate(all="ignore"):
                zone.adopt(demixer, gains, self._noise(zone))
                zone.imagine(levels)
            if not (np.isfinite(zone.frames).all() and np.isfinite(zone.parameters.loading).all()):
                raise ValueError(f"the state's {name}_demixer cannot be inverted")
            zone.band_sums[:, :, :count] = levels[:, None] * self._widths[:, None] / 2
        self._powers[:, :, :count] = levels
        self._couple(flat=False)
        self.started = True

    def frames_without(self, source: int, talker: int) -> Array:
        """The slots of the frames in which a source and its talker have no part."""
        count = self.memory.count
        levels = self.zones[0].band_sums[:, :, :count].sum(1)
        absent = levels[source] < TRACE * levels.sum(0)
        return np.flatnonzero(absent & (self.memory.talker[:count] != talker))

    def keep(self, slots: Array, afresh: bool) -> None:
        """Let go of all other frames, which makes sweeps quicker; `afresh`, of the demixers too."""
        self.memory.keep(slots)
        remembered = [array for zone in self.zones for array in (zone.frames, zone.band_sums)]
        for array in (*remembered, self._powers, self._newness, self._faintness):
            array[..., : len(slots)] = array[..., slots]
        self._stages, self.census = [], None
        if afresh:
            self._powers[:] = 1
            for zone in self.zones:
                zone.band_sums[:] = self._widths[:, None] / 2
            self._start()

    def _start(self) -> None:
        for zone in self.zones:
            parts = zone.frames[:, :, : self.microphones, : self.memory.count]
            x = (parts[:, 0] + 1j * parts[:, 1]) / np.sqrt(self._faintness[: self.memory.count])
            covariance = (x @ x.conj().swapaxes(1, 2)).astype(complex) / self.memory.count
            zone.start(covariance, self._noise(zone))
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
            for zone in self.zones
        )
        if self.memory.count > YOUNG_FRAMES and self._sweeps % HIGH_EVERY and not self.unsettled:
            return [self._admit, *low, *4 * [_rest]]
        return [self._admit, *low, *high, self._align]

    def _admit(self) -> None:
        frames, newness, talkers, idle = zip(*self._waiting, strict=True)
        self._waiting = []
        memory = self.memory
        slots = memory.admit([frame.energy for frame in frames], list(talkers), list(idle))
        self._newness.T[slots] = newness
        faintness = memory.faintness()[slots]
        for z, zone in enumerate(self.zones):
            stacks = np.array([frame.stacks[z] for frame in frames])
            scatter(np.array([frame.powers[z] for frame in frames]), slots, self._powers[zone.bins])
            zone.store(slots, stacks, np.array([frame.band_sums[z] for frame in frames]))
            _follow_spectrum(stacks, faintness, 1 / memory.count, self._spectrum, zone.bins.start)

        self._weights = memory.weights()
        # The background is steady, unless the speech's level has moved as only a gain moves it.
        self._anchor = min(max(self._anchor, memory.typical / 4), memory.typical * 4)
        self._faintness[slots] = [frame.faintness for frame in frames]
        if not self.started:
            self._anchor, self._faintness[slots] = memory.typical, faintness

        self._couple(flat=memory.count < FLAT_FRAMES)
        low, high = self.zones
        self._levels = self._blend.T @ (low.band_sums + high.band_sums) + np.float32(1e-6)

    def _couple(self, flat: bool) -> None:
        if flat != self._flat:
            coupling, self._flat = np.eye(BANDS) + (10 if flat else BAND_COUPLING), flat
            self._blend = (coupling / coupling.sum(0) / self._widths[:, None]).astype(np.float32)

    def _revisit(self, zone: Zone, half: int) -> None:
        bins = len(zone.position)
        if half == 0:
            zone.band_sums[:] = 0
        detailed = zone is self.zones[0] and self.memory.count >= FLAT_FRAMES
        revisit(
            zone.parameters,
            zone.frames,
            self._weights,
            self._faintness[: len(self._weights)],
            self._levels,
            DETAIL if detailed else 0.0,
            (half * bins // 2, (half + 1) * bins // 2),
            self._powers[zone.bins],
            zone.band_sums,
            zone.sums,
        )

    def _step(self, zone: Zone) -> None:
        zone.step(self._retention, self._noise(zone))
        self.finite = math.isfinite(zone.potential + zone.parameters.loading.sum())
        deeper = zone.size + self.microphones
        if deeper <= zone.rows and self.memory.count >= FRAMES_PER_COMPONENT * deeper:
            zone.deepen(self._noise(zone))

    def _noise(self, zone: Zone) -> Array:
        """A faint noise, (M, F), imagined at each microphone: it keeps every matrix invertible."""
        ridge = RIDGE + 0.01 / self.memory.count**2
        return ridge * (self._spectrum[:, zone.bins] + np.float32(1e-8))

    def _align(self) -> None:
        parts = [
            describe(zone.mixer, zone.parameters.gains[:-1], self._pairs, self.reference)
            for zone in self.zones
        ]
        phases, strength = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
        emphasis = (self._weights > 0) * self.memory.faintness() ** -0.25
        delays = delay_scores(phases, np.count_nonzero(emphasis) / CAPACITY)
        order = align(self._powers, strength, emphasis, delays)
        for zone in self.zones:
            reorder(zone.parameters.gains, order, zone.bins.start)
        ranks = np.full(len(emphasis), -1)
        ranks[self.memory.newest_first()] = np.arange(self.memory.count)
        self.census = take_census(self._powers, strength, self._newness, ranks)


@kernel
def _follow_spectrum(
    stacks: Array, faintness: Array, rate: float, spectrum: Array, first: int
) -> None:
    """Move the mean power (M, bins), from bin `first` on, towards that of n `stacks`."""
    kept = np.float32(1 - rate * len(stacks))
    for m in range(len(spectrum)):
        mean = spectrum[m, first:]
        for i in range(len(stacks)):
            keep, weight = np.float32(1) if i else kept, np.float32(rate / faintness[i])
            for f in range(stacks.shape[3]):
                power = stacks[i, 0, m, f] ** 2 + stacks[i, 1, m, f] ** 2
                mean[f] = keep * mean[f] + weight * power


def _rest() -> None:
    pass
