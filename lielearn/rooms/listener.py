"""The path of the signal through one hop: all that holds recent sound, and nothing learned."""

import math

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.rooms.health import Health
from lielearn.rooms.intake import Intake, advance
from lielearn.rooms.model import DEPTH, LOW_BINS
from lielearn.rooms.onsets import OnsetDetector
from lielearn.rooms.replay import Frame
from lielearn.rooms.roster import LEAST_WEIGHT
from lielearn.rooms.routing import Routing
from lielearn.rooms.scene import Scene
from lielearn.rooms.transforms import signals_of, spectra_of

FRAME_HOPS = 4
SPEECH_HOLD = 16  # hops that a talker counts as speaking after an onset
LEAKAGE = 0.3  # of another output's onsets, below which an output's are not its own


class Listener:
    """A short-time Fourier transform there and back, with the scene in between."""

    def __init__(
        self, columns: Array, scene: Scene, hop: int, bins: int, hops: int, routed: bool
    ) -> None:
        """Keep `hops` hops of input and of output: the talkers if `routed`, else the sources."""
        self.hop, self._bins = hop, bins
        sources = list(range(scene.outputs))
        self._routing = None if routed else Routing(sources, np.eye(len(sources), dtype="f4"))
        self.intake, self.health = Intake(columns, hop, hops), Health(columns, ~scene.sound)
        self.output = np.zeros((scene.outputs, hops * hop), np.float32)
        self.quiet_for = [SPEECH_HOLD] * scene.outputs  # hops since each output's last onset
        self.unsettled = 0  # hops to go before frames are whole enough to learn from
        window = np.hanning(FRAME_HOPS * hop + 1)[:-1].astype(np.float32)
        self._window = window * len(window) ** 0.5
        self._synthesis = window / (1.5 * len(window) ** 0.5)  # squared Hann windows add up to 1.5
        self._history = np.zeros((DEPTH - 1, len(columns), LOW_BINS), np.complex64)
        self._detector = OnsetDetector(bins)
        self._frame: Frame | None = None
        self._flat_for = FRAME_HOPS

    def render(self, start: int, output: Array) -> None:
        """Fill `output` (n, K) with the samples from `start` in the current hop, one frame late."""
        _interleave(self.output, start - FRAME_HOPS * self.hop, output)

    def end_hop(self, scene: Scene, retention: float | None) -> bool:
        """Separate the newest frame; learn from it unless `retention` is None, and say so."""
        advance(self.output, self.hop)
        self.quiet_for = [hops + 1 for hops in self.quiet_for]
        self._flat_for = 0 if self.health.watch(self.intake.raw) else self._flat_for + 1
        if self._flat_for or self.unsettled:
            retention, self.unsettled = None, max(self.unsettled - 1, 0)
        if self._flat_for > FRAME_HOPS:
            self._history[:] = 0
            return False

        samples = self.intake.recent[:, -FRAME_HOPS * self.hop :]
        spectra = spectra_of(samples * self._window, len(self._window))
        self.health.compare(spectra)
        if retention is not None and self.health.sound != scene.sound.tolist():
            scene.restart(np.array(self.health.sound))
            self._frame = None
        separated = scene.model.separate(spectra, self._history, scene.microphones, self._frame)
        if not separated:
            return False

        images, frame = separated
        self._frame = frame
        whole = spectra[scene.reference]
        if math.isnan(frame.faintness):
            if retention is not None:
                scene.restart(scene.sound)
            images[:], self._frame, retention = 0, None, None
        onsets = self._detector.hear(spectra, scene.sound, frame.energy, images, scene.pairs)
        if retention is not None:
            idle = min(self.quiet_for) >= SPEECH_HOLD and sum(onsets.totals) < LEAST_WEIGHT
            scene.learn(frame, onsets, idle, retention)
        self._note_speech(onsets.totals, scene.seating.routing)
        routing = self._routing or scene.seating.routing
        routed = routing.apply(images, frame.energy**0.5, self._bins, whole)
        _overlap(signals_of(routed, len(self._window)), self._synthesis, self.output)
        return retention is not None

    def _note_speech(self, totals: list[float], routing: Routing) -> None:
        if sum(totals) >= LEAST_WEIGHT:
            weights = [0.0] * len(totals)
            for output, total in zip(routing.outputs, totals, strict=True):
                weights[output] += total
            for output, weight in enumerate(weights):
                self.quiet_for[output] *= weight < max(LEAST_WEIGHT, LEAKAGE * max(weights))


@kernel
def _interleave(signals: Array, start: int, samples: Array) -> None:
    for k in range(len(signals)):
        row = signals[k, start:]
        for n in range(len(samples)):
            samples[n, k] = row[n]


@kernel
def _overlap(frames: Array, window: Array, output: Array) -> None:
    """Add windowed `frames` (K, n) to the end of `output`."""
    for k in range(len(frames)):
        end = output[k, output.shape[1] - len(window) :]
        for n in range(len(window)):
            end[n] += frames[k, n] * window[n]
