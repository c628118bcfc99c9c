"""The short-latency output: causal filters that learn to imitate the model's sources."""

from collections.abc import Mapping

import numpy as np

from lielearn.arrays import Array
from lielearn.rooms.least_squares import FilterFit
from lielearn.rooms.listener import FRAME_HOPS, Listener
from lielearn.rooms.scene import Scene
from lielearn.rooms.stored import stored

BLOCK_HOPS = 8
ROUND = 4  # hops of work on a block: one to observe, two to solve, one to publish
TAIL_HOPS = 2.75  # of taps after the look-ahead
LARGEST_TAP = 1e6

# In blocks.
MEMORY = 32
MEMORY_WHILE_WAITING = 128  # for a silent talker, whose part of the statistics would fade
HASTE = 32  # after a fresh start: no round is skipped, and each takes more steps
REFILL = 20  # after a restore, the taps rest until the statistics are back


class Imitator:
    """Decides when the filters learn, and hands them to the outputs.

    Taps are (K, M, L): sources or outputs, microphones, and samples. The filters delay by
    `latency` less the `reserve` that a later stage needs. Stored taps delay by all of `latency`.
    """

    taps: Array  # the outputs' filters
    unbroken: int  # hops in a row that the model has learned from
    _changes: int

    def __init__(self, scene: Scene, hop: int, latency: int, reserve: int) -> None:
        self._hop, self._lookahead, self._reserve = hop, latency - reserve, reserve
        self._window = np.hanning(BLOCK_HOPS * hop + 1)[:-1].astype(np.float32)
        self._begin(scene)

    def state(self) -> dict[str, Array]:
        """The sources' filters."""
        return {"taps": np.concatenate([self._too_early, self._fit.taps()], axis=2)}

    def restore(self, state: Mapping[str, Array], scene: Scene) -> None:
        self._adopt(stored(state, "taps", self.state()["taps"], -LARGEST_TAP, LARGEST_TAP), scene)
        self._blocks, self._resting = 2 * MEMORY, REFILL

    def end_hop(self, listener: Listener, scene: Scene, learned: bool) -> None:
        """Do one hop's share of the work. `taps` is replaced now and then."""
        self.unbroken = self.unbroken + 1 if learned else 0
        if scene.changes != self._changes:
            self._changes, self._blocks, self._resting = scene.changes, 0, 0
            if scene.sound.tolist() != self._sound:
                self._begin(scene)
        turn, phase = divmod(self.unbroken - BLOCK_HOPS - FRAME_HOPS, ROUND)
        if phase == 0:
            self._working = turn >= 0 and (self._blocks < HASTE or turn % 2 == 0)
        if not (self._working and learned):
            self._working = False
        elif phase == 0:
            self._observe(listener, scene)
        elif phase < ROUND - 1 and not self._resting:
            for _ in range(1 + (self._blocks < HASTE)):
                self._fit.improve()
            self._too_early[:] = 0
            if not self._fit.largest_tap() < LARGEST_TAP:
                self._begin(scene)
        routing = scene.seating.routing
        improved = self._working and phase == ROUND - 1 and routing.lone is None
        if improved or (routing.lone, routing.outputs) != self._routed:
            self._publish(scene)

    def _publish(self, scene: Scene) -> None:
        routing, sources = scene.seating.routing, self._fit.taps()
        self._routed = routing.lone, routing.outputs
        self.taps = np.zeros(sources.shape, np.float32)
        if routing.lone is None:
            for output, taps in zip(routing.outputs, sources, strict=True):
                self.taps[output] += taps
        else:
            self.taps[routing.lone, scene.reference, self._lookahead] = 1

    def _begin(self, scene: Scene) -> None:
        """Share the reference microphone equally among the sources, as the model does at first."""
        latency = self._reserve + self._lookahead
        shape = (scene.outputs, len(scene.sound), latency + int(TAIL_HOPS * self._hop))
        taps = np.zeros(shape, np.float32)
        taps[:, scene.reference, latency] = 1 / scene.outputs
        self._adopt(taps, scene)
        self._blocks = self._resting = self.unbroken = 0
        self._working = False

    def _adopt(self, taps: Array, scene: Scene) -> None:
        self._too_early, usable = np.split(taps, [self._reserve], axis=2)
        self._fit = FilterFit(usable, len(self._window), self._lookahead)
        self._sound, self._changes = scene.sound.tolist(), scene.changes
        self._publish(scene)

    def _observe(self, listener: Listener, scene: Scene) -> None:
        """Add the newest block for which the long-frame output is finished."""
        size, late = len(self._window), (FRAME_HOPS - 1) * self._hop
        samples = listener.intake.recent[:, -late - size : -late] * scene.sound[:, None]
        typical = scene.model.replay.memory.typical / (0.375 * FRAME_HOPS * self._hop)
        power = float(np.vdot(samples, samples)) / samples.size
        window = self._window * max(power, typical, 1e-30) ** -0.5
        waiting = any(talker.silent_for > 64 for talker in scene.roster.talkers)
        memory = min(2 + self._blocks / 5, MEMORY_WHILE_WAITING if waiting else MEMORY)
        self._blocks, self._resting = self._blocks + 1, max(self._resting - 1, 0)
        self._fit.observe(
            samples * window, listener.output[:, -late - size : -late] * window, memory
        )
        if self._blocks % 16 == 0 or self._blocks <= 8 or self._resting == 1:
            self._fit.precondition()
