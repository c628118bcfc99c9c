"""The short-latency output: causal filters that learn to imitate the model's sources.

Shapes: M microphones, K outputs, L taps, F bins of a block.
"""

from collections.abc import Mapping

import numpy as np

from lielearn.arrays import Array
from lielearn.geometry.stacks import product
from lielearn.rooms.fourier import spectrum
from lielearn.rooms.listener import FRAME_HOPS, Listener
from lielearn.rooms.newton import invert
from lielearn.rooms.scene import Scene
from lielearn.rooms.stored import stored

BLOCK_HOPS = 8
ROUND = 4  # hops of work on a block: one to observe, two to solve, one to publish
TAIL_HOPS = 2.75  # of taps after the look-ahead
LARGEST_TAP = 1e6
RIDGE = 1e-5
PRECONDITIONER_RIDGE = 3e-3

# In blocks.
MEMORY = 32
MEMORY_WHILE_WAITING = 128  # for a silent talker, whose part of the statistics would fade
HASTE = 32  # after a fresh start: no round is skipped, and each takes more steps
REFILL = 20  # after a restore, the taps rest until the statistics are back


class Imitator:
    """Recursive least squares over windowed blocks, solved a little at a time.

    Conjugate gradients keep the filters within their taps; a matrix per bin preconditions them.
    """

    taps: Array  # (K, M, L): the outputs' filters
    _draft: Array  # (M, K, L): the sources' filters, being improved
    _routing: tuple[int | None, bytes]
    _changes: int

    def __init__(self, scene: Scene, hop: int, lookahead: int) -> None:
        self._hop, self._lookahead, self._size = hop, lookahead, BLOCK_HOPS * hop
        self._window = np.hanning(self._size + 1)[:-1].astype(np.float32)
        turns = np.arange(self._size // 2 + 1) * lookahead / self._size
        self._delay = np.exp(-2j * np.pi * turns).astype(np.complex64)
        self.unbroken = 0  # hops in a row that the model has learned from
        self._begin(scene)

    def state(self) -> dict[str, Array]:
        """The sources' filters, (K, M, L)."""
        return {"taps": self._draft.swapaxes(0, 1).copy()}

    def restore(self, state: Mapping[str, Array], scene: Scene) -> None:
        self._adopt(stored(state, "taps", self.taps, -LARGEST_TAP, LARGEST_TAP), scene)
        self._blocks, self._resting = 2 * MEMORY, REFILL

    def end_hop(self, listener: Listener, scene: Scene, learned: bool) -> None:
        """Do one hop's share of the work. `taps` is replaced now and then."""
        self.unbroken = self.unbroken + 1 if learned else 0
        if scene.sound.tolist() != self._sound:
            self._begin(scene)
        if scene.changes != self._changes:
            self._changes, self._blocks, self._resting = scene.changes, 0, 0
        turn, phase = divmod(self.unbroken - BLOCK_HOPS - FRAME_HOPS, ROUND)
        if phase == 0:
            self._working = turn >= 0 and (self._blocks < HASTE or turn % 2 == 0)
        if not (self._working and learned):
            self._working = False
        elif phase == 0:
            self._observe(listener, scene)
        elif phase < ROUND - 1:
            steps = 1 + (self._blocks < HASTE) + (self._blocks < 2 * HASTE // 3)
            for _ in range(0 if self._resting else steps):
                self._improve()
            if not abs(self._draft).max() < LARGEST_TAP:
                self._begin(scene)
        if (self._working and phase == ROUND - 1) or _routing(scene) != self._routing:
            self._publish(scene)

    def _publish(self, scene: Scene) -> None:
        self._routing = _routing(scene)
        if (seat := scene.seating.routing.lone) is None:
            self.taps = np.einsum("os,msl->oml", np.eye(scene.outputs,dtype="f4")[:,scene.seating.routing.outputs], self._draft, order="C")
        else:
            self.taps = np.zeros(self._draft.swapaxes(0, 1).shape, np.float32)
            self.taps[seat, scene.reference, self._lookahead] = 1

    def _begin(self, scene: Scene) -> None:
        """Share the reference microphone equally among the sources, as the model does at first."""
        length = self._lookahead + int(TAIL_HOPS * self._hop)
        taps = np.zeros((scene.outputs, len(scene.sound), length), np.float32)
        taps[:, scene.reference, self._lookahead] = 1 / scene.outputs
        self._adopt(taps, scene)
        self._sound, self._changes = scene.sound.tolist(), scene.changes
        self._blocks = self._resting = self.unbroken = 0
        self._working = False

    def _adopt(self, taps: Array, scene: Scene) -> None:
        self._draft = taps.swapaxes(0, 1).copy()
        self._publish(scene)
        self._response = spectrum(self._draft, self._size)
        microphones, _, bins = self._response.shape
        self._covariance = np.zeros((microphones, microphones, bins), np.complex64)
        self._residual = np.zeros_like(self._response)
        self._level = np.zeros(bins, np.float32)

    def _observe(self, listener: Listener, scene: Scene) -> None:
        """Add the newest block for which the long-frame output is finished."""
        hop, size, late = self._hop, self._size, (FRAME_HOPS - 1) * self._hop
        samples = listener.intake.recent[:, -late - size : -late] * scene.sound[:, None]
        target = listener.output[:, -late - size : -late]
        typical = scene.model.memory.typical / (0.375 * FRAME_HOPS * hop)
        window = self._window * max(float(np.square(samples).mean()), typical, 1e-30) ** -0.5
        x = spectrum(samples * window)[None]
        error = spectrum(target * window) * self._delay - product(x, self._response)[0]

        # Speech has sharp peaks, which would slow the solver: flatten them by half.
        power = (x.real**2 + x.imag**2).mean(1)[0]
        self._level += (power - self._level) / min(self._blocks + 1, 16)
        flatten = (self._level + power + 2e-3 * self._level.mean() + 1e-20) ** -0.25
        x *= flatten
        error *= flatten

        roster = scene.roster
        waiting = any(t.silent_for > 64 for t in roster.talkers)
        keep = 1 - 1 / min(2 + 0.25 * self._blocks, MEMORY_WHILE_WAITING if waiting else MEMORY)
        column = x.conj().swapaxes(0, 1)
        self._covariance *= keep
        self._covariance += product(column, x)
        self._residual *= keep
        self._residual += product(column, error[None])

        self._blocks += 1
        self._resting = max(self._resting - 1, 0)
        self._direction: tuple[Array, Array, Array] | None = None
        power = self._covariance.diagonal().real.T
        self._ridge = RIDGE * (power + 1e-2 * power.mean()) + 1e-20
        if self._blocks % 16 == 0 or self._blocks < 16 or self._resting == 1:
            loaded, diagonal = self._covariance.copy(), np.arange(len(power))
            floor = power + 1e-2 * power.mean(1, keepdims=True)
            loaded[diagonal, diagonal] += PRECONDITIONER_RIDGE * floor + self._ridge
            self._preconditioner = invert(loaded)[0]

    def _improve(self) -> None:
        """One conjugate-gradient step, in both the taps and their spectra."""
        length = self._draft.shape[2]
        residual = spectrum(np.fft.irfft(self._residual)[..., :length], self._size)
        taps = np.fft.irfft(product(self._preconditioner, residual))[..., :length]
        spectra = spectrum(taps, self._size)
        size = _inner(residual, spectra)
        if self._direction:
            old_spectra, old_taps, old_size = self._direction
            spectra += size / old_size * old_spectra
            taps += size / old_size * old_taps
        self._direction = spectra, taps, size
        change = product(self._covariance, spectra) + self._ridge[:, None] * spectra
        step = size / _inner(spectra, change)
        self._draft += step * taps
        self._response += step * spectra
        self._residual = residual - step * change


def _routing(scene: Scene) -> tuple[int | None, bytes]:
    return scene.seating.routing.lone, scene.seating.routing.outputs


def _inner(left: Array, right: Array) -> Array:
    """The real inner product of two (M, K, F) arrays for each output, (K, 1)."""
    total: Array = np.einsum("mkf,mkf->k", left.view(np.float32), right.view(np.float32))
    return total[:, None] + 1e-30
