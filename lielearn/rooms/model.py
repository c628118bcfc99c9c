"""The room model: separates one frame at a time, and saves what its replay has learned."""

from collections.abc import Mapping

import numpy as np

from lielearn.arrays import Array
from lielearn.lanes import padded
from lielearn.rooms.bands import BANDS, Bands
from lielearn.rooms.fit import breadth, direction_fit
from lielearn.rooms.memory import capacity_for
from lielearn.rooms.replay import BACKLOGS, Frame, Replay
from lielearn.rooms.stored import stored
from lielearn.rooms.wiener import separate_frame, stack_frame
from lielearn.rooms.zone import Zone
from lielearn.rules.momentum import Energy

LOW_BINS = 192  # up to 1.5 kHz, where most of the energy of speech is
DEPTH = 3  # the most frames that the low zone demixes together
MOST_COMPONENTS = 16
SILENCE = 1e-36  # a frame's energy, below which single precision has nothing to say
FAINT, BROAD = 0.02, 0.5  # a loud frame has this share of its bins above that of their mean power
ZONE_NAMES = ("low", "high")


class RoomModel:
    """K sources at M microphones, in F bins."""

    def __init__(self, microphones: int, sources: int, bins: int, reference: int) -> None:
        self.microphones, self.sources, self.reference = microphones, sources, reference
        self._bins, self._bands = bins, Bands(bins)
        self._images_shape = sources, padded(bins)
        rows = microphones * (DEPTH if microphones == 2 else 2)
        if sources > microphones or rows > MOST_COMPONENTS:
            rows = microphones
        position, capacity = self._bands.position, capacity_for(rows, sources)
        self.zones = (
            Zone(slice(0, LOW_BINS), position, rows, sources, capacity, BACKLOGS[0], reference),
            Zone(
                slice(LOW_BINS, bins),
                position,
                microphones,
                sources,
                capacity,
                BACKLOGS[1],
                reference,
            ),
        )
        self.replay = Replay(self.zones, self._bands, microphones, reference)

    def separate(
        self, spectra: Array, history: Array, microphones: Array, previous: Frame | None
    ) -> tuple[Array, Frame] | None:
        """Each source at the reference microphone, (K, F padded), and the frame to learn from.

        The input is the `microphones` of `spectra` (M, bins) and of the frames before it,
        (DEPTH - 1, M, LOW_BINS), which move on by one. The results are scaled to unit energy;
        silence has none.
        """
        (low, high), replay = self.zones, self.replay
        stacks = low.next_stack(len(replay.waiting)), high.next_stack(len(replay.waiting))
        energy = stack_frame(spectra, history, microphones, self._bins, *stacks)
        if energy < SILENCE:
            return None
        band_sums = np.empty((2, self.sources, BANDS), np.float32)
        powers = np.empty((self.sources, LOW_BINS), np.float32)
        images = np.empty(self._images_shape, np.complex64)
        if not replay.started:
            band_sums[0], band_sums[1], powers[:] = self._bands.widths, 0, 1
            heard = spectra[microphones[self.reference], : self._bins]
            images[:, : self._bins] = heard * (energy**-0.5 / self.sources)
            images[:, self._bins :] = 0
            return images, Frame(stacks[0], energy, 1.0, powers, band_sums)

        faintness = separate_frame(
            (low.parameters, high.parameters),
            stacks,
            self._bins,
            self.reference,
            replay.blend,
            previous.band_sums if previous else np.ones_like(band_sums),
            min(previous.energy / energy, 1e3) if previous else 1.0,
            min(max(replay.anchor / energy, 1e-2), 1e6),
            powers,
            band_sums,
            images,
        )
        return images, Frame(stacks[0], energy, faintness, powers, band_sums)

    def fit(self, frame: Frame) -> float | None:
        """How well the low zone describes where a frame's sound comes from.

        None for a faint or narrow sound, whose bins hold mostly noise and echoes.
        """
        low, replay = self.zones[0], self.replay
        faint = FAINT * replay.memory.typical / frame.energy
        if not replay.started or breadth(frame.stack, replay.spectrum, faint) < BROAD:
            return None
        demixer, gains = low.parameters.demixer, low.parameters.gains
        return direction_fit(demixer, gains, low.log_volume, frame.stack)

    def energy(self) -> Energy:
        """The rotation's kinetic energy per bin, and the negative log-likelihood per component."""
        if not self.replay.started:
            return Energy(0.0, 0.0)
        low, high = self.zones
        return Energy(
            (low.kinetic + high.kinetic) / self._bins,
            (low.potential * low.count + high.potential * high.count) / self._bins,
        )

    def state(self) -> dict[str, Array]:
        """What was learned, without the frames; empty until learning has begun."""
        if not self.replay.started:
            return {}
        spectrum = self.replay.spectrum[:, : self._bins].copy()
        state = {"spectrum": spectrum, "energy": np.array(self.replay.anchor)}
        for name, zone in zip(ZONE_NAMES, self.zones, strict=True):
            state[f"{name}_demixer"], state[f"{name}_gains"] = zone.learned()
        return state

    def restore(self, state: Mapping[str, Array], talker_of_source: Array, age: int) -> None:
        """Continue from `state`, with imagined frames that hold it until real ones replace them."""
        if not any(name.startswith(ZONE_NAMES) for name in state):
            return
        replay, spectrum = self.replay, self.replay.spectrum[:, : self._bins]
        spectrum[:] = stored(state, "spectrum", spectrum, least=0)
        replay.anchor = float(stored(state, "energy", np.array(1.0), least=1e-300))
        size = len(np.atleast_1d(state.get("low_demixer", 0)))
        if size not in range(self.microphones, self.zones[0].rows + 1, self.microphones):
            raise ValueError("the state's low_demixer does not suit its microphones")
        levels = replay.imagine(size, talker_of_source, age)
        for name, zone, rows in zip(ZONE_NAMES, self.zones, (size, self.microphones), strict=True):
            like: Array = np.empty((rows, rows, zone.count), np.complex64)
            demixer = stored(state, f"{name}_demixer", like)
            like = np.empty((self.sources + 1, rows, zone.count), np.float32)
            gains = stored(state, f"{name}_gains", like, least=1e-12, most=2)
            with np.errstate(all="ignore"):
                zone.adopt(demixer, gains, replay.noise(zone))
                zone.imagine(levels)
            if not (np.isfinite(zone.frames).all() and np.isfinite(zone.parameters.loading).all()):
                raise ValueError(f"the state's {name}_demixer cannot be inverted")
