"""A run of bins that share one shape of model, with the frames that they remember."""

import math

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.geometry.series import series
from lielearn.geometry.stacks import adjoint, product
from lielearn.lanes import WIDTH, aligned, as_lanes, fill, padded, root
from lielearn.rooms.bands import BANDS
from lielearn.rooms.likelihood import MISFIT_EVERY, NOWHERE, Parameters, Sums
from lielearn.rooms.newton import invert, noise_covariance, steer
from lielearn.rules.momentum import kinetic_energy

GAIN_FLOOR = np.float32(1e-2)  # of a source's largest: a room leaks everyone into every component
LEAST_GAIN = np.float32(1e-7)


class Zone:
    """Demixers for D inputs: the microphones, and the same one hop earlier if `rows` allows.

    With the earlier frame a demixer can undo echoes that outlast the window. Arrays that end in
    bins are `width` long, which is whole vectors; those past `count` hear nothing, and rest.
    """

    def __init__(
        self,
        bins: slice,
        position: Array,
        rows: int,
        sources: int,
        capacity: int,
        backlog: int,
        reference: int,
    ) -> None:
        self.bins, self.rows, self._reference = bins, rows, reference
        self.count = bins.stop - bins.start
        self.width = padded(self.count)
        self.position = self._widen(position[bins], NOWHERE)
        self.frames = aligned(capacity // WIDTH, self.count, 2, rows, WIDTH)
        self.band_sums = aligned(sources, BANDS, capacity)
        self.stacks = aligned(backlog, 2, rows, self.width)  # a ring of frames yet to be stored
        self._booked = 0
        self._moves: list[tuple[int, int]] = []

    @property
    def size(self) -> int:
        return len(self.parameters.demixer)

    def start(self, faintness: Array, noise: Array) -> None:
        """Whiten the first n frames, of `faintness` (n,), and deal out the components."""
        sources, size = len(self.band_sums), len(noise)
        spread = np.sqrt(noise[:, : self.count])  # equalise, or a weak microphone is drowned
        real, imag = self.remembered(np.arange(len(faintness)))[..., :size].transpose(2, 3, 0, 1)
        x = (real + 1j * imag) / (spread[:, None] * np.sqrt(faintness * len(faintness))[:, None])
        whitener = _whitener(product(x, adjoint(x)))
        gains = np.full((sources + 1, size, self.count), 0.1, np.float32)
        gains[np.arange(size) % sources, np.arange(size)] = 1
        gains[size:-1] = 0.5  # sources beyond the microphones have no component to themselves
        gains[-1] = 0.01
        self.adopt(whitener / spread, gains, noise)

    def deepen(self, noise: Array) -> None:
        """Take in one more earlier frame, demixed at first as the newest of those it had."""
        (old, gains), microphones = self.learned(), len(noise)
        demixer = np.pad(old, ((0, microphones), (0, microphones), (0, 0)))
        demixer[len(old) :, microphones:] = old[-microphones:]
        self.adopt(demixer, np.concatenate([gains, gains[:, -microphones:]], axis=1), noise)

    def learned(self) -> tuple[Array, Array]:
        """Copies of the demixer (D, D, count) and the gains (K + 1, D, count)."""
        demixer, gains, *_ = self.parameters
        return demixer[..., : self.count].copy(), gains[..., : self.count].copy()

    def adopt(self, demixer: Array, gains: Array, noise: Array) -> None:
        """Begin, at rest, from what was `learned`."""
        size, width = len(demixer), self.width
        self.parameters = Parameters(
            self._widen(demixer, np.eye(size)[..., None], np.complex64),
            self._widen(gains, 1 / len(gains)),
            aligned(size, width),
            aligned(size, width, dtype=np.complex64),
            self.position,
        )
        self.velocity = aligned(size, size, width, dtype=np.complex64)
        self.sums = Sums(
            aligned(size, size, width, dtype=np.complex64),
            self._widen(np.ones((size, size, self.count)), 1),
            aligned(size, width),
            self._widen(np.ones(gains.shape), 1),
            np.zeros(-(-self.count // MISFIT_EVERY)),
        )
        self.potential = 0.0
        self._kinetic: float | None = 0.0
        self._derive(noise)

    def step(self, retention: float, noise: Array) -> bool:
        """Q ← exp(B) Q. The rule makes B's rotation; its stretch is Newton's own.

        Returns whether the model is still finite.
        """
        demixer, gains, loading, *_ = self.parameters
        misfit = self.sums.misfit - np.log(self._pivots[:, : self.count : MISFIT_EVERY]).sum(0)
        self.potential = float(misfit.sum()) / len(misfit) / len(demixer)
        generator, self._kinetic = steer(self.sums, self._noise, self.velocity, retention), None
        # The square root is the safe step. Sources that share components need a bolder one.
        bold = len(self.band_sums) > len(demixer)
        _rescale(gains, self.sums.growth, bold, series(generator, demixer, 2), demixer)
        self._derive(noise)
        return math.isfinite(self.potential + loading.sum())

    @property
    def kinetic(self) -> float:
        if self._kinetic is None:
            self._kinetic = kinetic_energy(self.velocity)
        return self._kinetic

    def _derive(self, noise: Array) -> None:
        demixer, _, loading, heard, _ = self.parameters
        self.mixer, self._pivots = invert(demixer)
        heard[:] = self.mixer[self._reference]
        self._noise = noise_covariance(demixer, noise, loading)
        self._log_volume: float | None = None

    @property
    def log_volume(self) -> float:
        """The mean of log |det Q|²."""
        if self._log_volume is None:
            self._log_volume = float(np.log(self._pivots[:, : self.count]).sum()) / self.count
        return self._log_volume

    def next_stack(self, waiting: int) -> Array:
        """Where to put a new frame, (2, rows, width), when some are `waiting` for their slots."""
        stack: Array = self.stacks[(self._booked + waiting) % len(self.stacks)]
        return stack

    def book(self, slots: Array) -> Array:
        """Give the waiting frames their slots, and return their places among the `stacks`."""
        places = np.arange(self._booked, self._booked + len(slots)) % len(self.stacks)
        self._booked += len(slots)
        self._moves += zip(places.tolist(), slots.tolist(), strict=True)
        return places

    def store(self, bins: tuple[int, int]) -> None:
        """Move the booked frames to their slots, for a range of bins; the last range ends it.

        This passes over all the memory, so it is best done seldom, and just before a visit.
        """
        if self._moves:
            _store(self.stacks, np.array(self._moves), bins, self.frames)
        if bins[1] == self.count:
            self._moves = []

    def remembered(self, slots: Array) -> Array:
        """The frames in some slots, (n, count, 2, rows)."""
        self.store((0, self.count))
        frames: Array = self.frames[slots // WIDTH, ..., slots % WIDTH]
        return frames

    def remember(self, frames: Array) -> None:
        """Put (n, count, 2, D) in the first slots."""
        slots = np.arange(len(frames))
        self.frames[slots // WIDTH, :, :, : frames.shape[3], slots % WIDTH] = frames

    def imagine(self, levels: Array) -> None:
        """Fill the first slots with frames that fit the model exactly, at (K, n) levels.

        Over any D frames in a row at one level, the components are exactly uncorrelated.
        """
        count = levels.shape[1]
        turns = np.exp(2j * np.pi * np.outer(np.arange(self.size), np.arange(count)) / self.size)
        with_noise = np.vstack([levels, np.ones(count)])
        components = np.sqrt(self.parameters.gains.T @ with_noise) * turns
        frames = (self.mixer.transpose(2, 0, 1) @ components)[: self.count].transpose(2, 0, 1)
        self.remember(np.stack([frames.real, frames.imag], axis=2))

    def _widen(
        self, values: Array, rest: Array | float, dtype: type[np.inexact] = np.float32
    ) -> Array:
        wide = aligned(*values.shape[:-1], self.width, dtype=dtype)
        wide[..., : self.count], wide[..., self.count :] = values, rest
        return wide


def _whitener(covariance: Array) -> Array:
    """The inverse square root of a loaded stack (M, M, F), by Newton and Schulz's iteration."""
    identity = np.eye(len(covariance), dtype=np.complex64)[..., None]
    loaded = covariance + (1e-2 * covariance.trace().real / len(covariance) + 1) * identity
    size = loaded.trace().real
    half, inverse = loaded / size, np.broadcast_to(identity, loaded.shape)
    for _ in range(14):  # enough for the least eigenvalue that the loading allows
        factor = 1.5 * identity - 0.5 * product(inverse, half)
        half, inverse = product(half, factor), product(factor, inverse)
    whitener: Array = inverse / np.sqrt(size)
    return whitener


@kernel
def _rescale(gains: Array, growth: Array, bold: bool, moved: Array, demixer: Array) -> None:
    """Grow the `gains` (K + 1, D, F), and pass their scale to the `moved` demixer's rows."""
    gain, factor, old, new = as_lanes(gains), as_lanes(growth), as_lanes(moved), as_lanes(demixer)
    sources, size, lanes = gain.shape
    for m in range(size):
        for v in range(lanes):
            scale = fill(0)
            for k in range(sources):
                gain[k, m, v] *= factor[k, m, v] if bold else root(factor[k, m, v])
                scale += gain[k, m, v]
            for k in range(sources):
                gain[k, m, v] /= scale
            scale = 1 / root(scale)
            for n in range(size):
                new[m, n, v] = old[m, n, v] * scale
    for k in range(sources):
        for v in range(lanes):
            largest = fill(0)
            for m in range(size):
                largest = max(largest, gain[k, m, v])
            for m in range(size):
                gain[k, m, v] = max(GAIN_FLOOR * largest + LEAST_GAIN, gain[k, m, v])


@kernel
def _store(stacks: Array, moves: Array, bins: tuple[int, int], frames: Array) -> None:
    """Copy a range of bins from places in `stacks` to slots in `frames`, by `moves` (n, 2)."""
    blocks, count, _, rows, _ = frames.shape
    values = stacks.reshape(len(stacks), 2 * rows, stacks.shape[3])
    memory, width = frames.reshape(blocks, count, 2 * rows, WIDTH), np.uint64(WIDTH)
    for f in range(np.uint64(bins[0]), np.uint64(bins[1])):
        for i in range(len(moves)):
            place, slot = np.uint64(moves[i, 0]), np.uint64(moves[i, 1])
            for row in range(2 * rows):
                memory[slot // width, f, row, slot % width] = values[place, row, f]
