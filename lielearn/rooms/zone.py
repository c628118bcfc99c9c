"""A run of bins that share one shape of model, with the frames that they remember."""

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.geometry.series import series
from lielearn.lanes import aligned
from lielearn.rooms.likelihood import MISFIT_EVERY, Parameters, Sums
from lielearn.rooms.memory import CAPACITY
from lielearn.rooms.newton import brake, invert, newton_direction, noise_covariance
from lielearn.rules.momentum import kick, kinetic_energy

LONGEST_STEP = 0.5
GAIN_FLOOR = np.float32(1e-2)  # of a source's largest: a room leaks everyone into every component
LEAST_GAIN = np.float32(1e-7)


class Zone:
    """Demixers for D inputs: the microphones, and the same one hop earlier if `rows` allows.

    With the earlier frame a demixer can undo echoes that outlast the window.
    """

    def __init__(self, bins: slice, position: Array, rows: int, sources: int, bands: int) -> None:
        self.bins, self.position, self.rows = bins, position[bins].copy(), rows
        self.stack_shape = (2, rows, len(self.position))  # of one frame: real and imaginary parts
        self.frames = aligned(len(self.position) * 2 * rows, CAPACITY).reshape(
            -1, 2, rows, CAPACITY
        )
        self.band_sums = aligned(sources * bands, CAPACITY).reshape(sources, bands, CAPACITY)

    @property
    def size(self) -> int:
        return len(self.parameters.demixer)

    def start(self, covariance: Array, noise: Array) -> None:
        """Whiten a covariance (F, M, M), and deal the components out among the sources."""
        spread = np.sqrt(noise.T)  # equalise first, so that a weak microphone is not drowned
        values, vectors = np.linalg.eigh(covariance / spread[:, :, None] / spread[:, None])
        values += 1e-2 * values.mean(1, keepdims=True) + 1
        whitener = vectors / np.sqrt(values)[:, None] @ vectors.conj().swapaxes(1, 2)
        sources, (size, bins) = len(self.band_sums), noise.shape
        gains = np.full((sources + 1, size, bins), 0.1, np.float32)
        gains[np.arange(size) % sources, np.arange(size)] = 1
        gains[size:-1] = 0.5  # sources beyond the microphones have no component to themselves
        gains[-1] = 0.01
        self.adopt((whitener / spread[:, None]).transpose(1, 2, 0), gains, noise)

    def deepen(self, noise: Array) -> None:
        """Take in one more earlier frame, demixed at first as the newest of those it had."""
        old, gains, microphones = self.parameters.demixer, self.parameters.gains, len(noise)
        demixer = np.pad(old, ((0, microphones), (0, microphones), (0, 0)))
        demixer[len(old) :, microphones:] = old[-microphones:]
        self.adopt(demixer, np.concatenate([gains, gains[:, -microphones:]], axis=1), noise)

    def adopt(self, demixer: Array, gains: Array, noise: Array) -> None:
        """Begin, at rest, from a demixer (D, D, F) and gains (K + 1, D, F)."""
        demixer = np.array(demixer, np.complex64, order="C")
        size, _, bins = demixer.shape
        loading = np.empty((size, bins), np.float32)
        self.parameters = Parameters(
            demixer, np.array(gains, np.float32, order="C"), loading, self.position
        )
        self.velocity = np.zeros_like(demixer)
        self.sums = Sums(
            np.zeros_like(demixer),
            np.zeros(demixer.shape, np.float32),
            np.zeros_like(loading),
            np.zeros_like(self.parameters.gains),
            np.zeros(-(-bins // MISFIT_EVERY)),
        )
        self.potential = 0.0
        self._kinetic: float | None = 0.0
        self._derive(noise)

    def step(self, retention: float, noise: Array) -> None:
        """Q ← exp(B) Q. The rule makes B's rotation; its stretch is Newton's own."""
        demixer, gains = self.parameters.demixer, self.parameters.gains
        misfit = self.sums.misfit - self._log_volumes[::MISFIT_EVERY]
        self.potential = float(misfit.sum()) / len(misfit) / self.size
        rotation, stretch = newton_direction(self.sums, self._noise)
        self.velocity, self._kinetic = kick(self.velocity, rotation, retention, 1.0), None
        moved = series(brake(self.velocity, stretch, LONGEST_STEP), demixer, 2)
        # The square root is the safe step. Sources that share components need a bolder one.
        crowded = len(self.band_sums) > self.size
        _rescale(gains, self.sums.growth if crowded else np.sqrt(self.sums.growth), moved, demixer)
        self._derive(noise)

    @property
    def kinetic(self) -> float:
        if self._kinetic is None:
            self._kinetic = kinetic_energy(self.velocity)
        return self._kinetic

    def _derive(self, noise: Array) -> None:
        demixer, _, loading, _ = self.parameters
        self.mixer, volumes = invert(demixer)
        self._log_volumes = np.log(volumes)
        self.log_volume = float(self._log_volumes.sum()) / len(volumes)
        self._noise = noise_covariance(demixer, noise, loading)

    def store(self, slots: Array, stacks: Array, band_sums: Array) -> None:
        """Remember n frames: stacks (n, 2, rows, F) and band sums (n, K, B)."""
        count, bins = len(slots), len(self.position)
        scatter(stacks.reshape(count, -1, bins), slots, self.frames.reshape(bins, -1, CAPACITY))
        self.band_sums.T[slots] = band_sums.swapaxes(1, 2)

    def imagine(self, levels: Array) -> None:
        """Fill the first slots with frames that fit the model exactly, at (K, n) levels.

        Over any D frames in a row at one level, the components are exactly uncorrelated.
        """
        count = levels.shape[1]
        turns = np.exp(2j * np.pi * np.outer(np.arange(self.size), np.arange(count)) / self.size)
        with_noise = np.vstack([levels, np.ones(count)])
        components = np.sqrt(self.parameters.gains.T @ with_noise) * turns
        frames = self.mixer.transpose(2, 0, 1) @ components
        self.frames[:, 0, : self.size, :count] = frames.real
        self.frames[:, 1, : self.size, :count] = frames.imag


@kernel
def _rescale(gains: Array, growth: Array, moved: Array, demixer: Array) -> None:
    """Grow the `gains` (K + 1, D, F), and pass their scale to the `moved` demixer's rows."""
    (sources, size, bins), scale = gains.shape, np.empty(gains.shape[2], np.float32)
    floor = np.zeros((sources, bins), np.float32)
    for m in range(size):
        for f in range(bins):
            scale[f] = 0
        for k in range(sources):
            for f in range(bins):
                gains[k, m, f] *= growth[k, m, f]
                scale[f] += gains[k, m, f]
        for k in range(sources):
            for f in range(bins):
                gains[k, m, f] /= scale[f]
                floor[k, f] = max(floor[k, f], GAIN_FLOOR * gains[k, m, f] + LEAST_GAIN)
        for f in range(bins):
            scale[f] = np.float32(1) / np.sqrt(scale[f])
        for n in range(size):
            for f in range(bins):
                demixer[m, n, f] = moved[m, n, f] * scale[f]
    for k in range(sources):
        for m in range(size):
            for f in range(bins):
                gains[k, m, f] = max(gains[k, m, f], floor[k, f])


@kernel
def scatter(values: Array, slots: Array, memory: Array) -> None:
    """Write `values` (n, rows, F) into `slots` of `memory` (F, rows, T)."""
    for f in range(len(memory)):
        for row in range(memory.shape[1]):
            for i in range(np.uint64(len(slots))):
                memory[f, row, np.uint64(slots[i])] = values[i, row, f]
