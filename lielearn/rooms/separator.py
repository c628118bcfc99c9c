"""The public face of the room separator."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lielearn.arrays import Array
from lielearn.checks import one_of
from lielearn.online import LearnerName
from lielearn.rooms.causal import BLOCK_HOPS, Imitator
from lielearn.rooms.convolver import Convolver
from lielearn.rooms.directions import Compass
from lielearn.rooms.intake import LOUDEST, first_unsound
from lielearn.rooms.listener import FRAME_HOPS, SPEECH_HOLD, Listener
from lielearn.rooms.onsets import GROUP
from lielearn.rooms.pairs import microphone_pairs
from lielearn.rooms.scene import Scene
from lielearn.rooms.settings import RETENTION, Layout, check_directions
from lielearn.rooms.sharpener import Sharpener, window_for
from lielearn.sensors import Geometry, sensor_positions


class Separator:
    """Separates the talkers that a microphone array hears, live, and learns as it goes.

    Each output is one talker as the reference microphone hears them. Outputs are taken in the
    order in which talkers are found, and are silent until then.

    Parameters
    ----------
    n_channels
        Columns of the input: 2 to 16 microphones, or up to 64 with `select`.
    n_sources
        Outputs, 1 to 8: the most talkers expected.
    sample_rate
        8000 to 96000 Hz.
    latency_ms
        The longest delay allowed, from 4. Quality is best from 128.
    learner
        The rule that turns the demixers. "auto" is "mec".
    select
        The columns that are microphones, if not all.
    reference
        The column whose sound the outputs have; by default the first selected.
    geometry
        The selected microphones' positions in metres, or a name as in `sensor_positions`.
    directions
        With `geometry`, an azimuth in degrees or None for each output: who lands where.
    frozen
        Separate with what is known, and learn nothing.
    """

    def __init__(
        self,
        n_channels: int,
        n_sources: int,
        sample_rate: int,
        latency_ms: float = 128,
        learner: LearnerName = "auto",
        *,
        select: Sequence[int] | None = None,
        reference: int | None = None,
        geometry: Geometry | None = None,
        directions: Sequence[float | None] | None = None,
        frozen: bool = False,
    ) -> None:
        self._layout = layout = Layout.of(
            n_channels, n_sources, sample_rate, latency_ms, select, reference
        )
        self.n_channels, self.n_sources, self.sample_rate = n_channels, n_sources, sample_rate
        self.latency = layout.latency
        self._direct = layout.latency < FRAME_HOPS * layout.hop
        self._window = window_for(layout.latency, sample_rate)
        self.priming = (2 * FRAME_HOPS + 1) * layout.hop
        self._compass = None
        if geometry is not None:
            count, bin_hertz = len(layout.columns), sample_rate / (FRAME_HOPS * layout.hop)
            self._compass = Compass(
                sensor_positions(geometry, count),
                microphone_pairs(count),
                bin_hertz,
                layout.bins // GROUP,
            )
        self.learner, self.frozen, self.directions = learner, frozen, directions
        self._scene = self._new_scene()
        self._imitator = self._new_imitator(self._scene)
        self._begin_signal()
        self.configure(learner=learner, directions=directions)

    @property
    def until_boundary(self) -> int:
        """Samples to go until the next hop ends; 0 between hops."""
        return -self._listener.intake.filled % self._layout.hop

    @property
    def behind(self) -> bool:
        """At short latency, a call that ends a hop returns before learning from it."""
        return self._listener.intake.filled == self._layout.hop

    def catch_up(self) -> None:
        """Learn from that hop now, once its output is on its way. Other calls do so first."""
        if self.behind:
            self._end_hop()

    def process(self, samples: ArrayLike, /) -> Array:
        """Take (n, n_channels) and return (n, n_sources) float32, `latency` samples late.

        Raises ValueError, and changes nothing, if the samples are not finite real numbers.
        """
        samples = self._checked(samples)
        listener, hop = self._listener, self._layout.hop
        intake = listener.intake
        output = np.empty((len(samples), self.n_sources), np.float32)
        done = 0
        while done < len(samples):
            self.catch_up()
            start = intake.filled
            count = min(len(samples) - done, hop - start)
            intake.take(samples[done : done + count])
            if self._convolver:
                self._convolver.render(intake.recent, start, output[done : done + count])
            else:
                listener.render(start, output[done : done + count])
            done += count
        if not self._direct:
            self.catch_up()
        if self._sharpener:
            self._sharpener.apply(output)
        return output

    def flush(self) -> Array:
        """The last (latency, n_sources) samples. Nothing changes: more input may follow."""
        self.catch_up()
        ending = copy.copy(self)
        ending.frozen = True
        ending._imitator = copy.copy(self._imitator)
        ending._listener, ending._convolver, ending._sharpener = copy.deepcopy(
            (self._listener, self._convolver, self._sharpener)
        )
        padding = np.zeros((self.latency, self.n_channels))
        padding[:, self._layout.columns] = self._listener.intake.offsets
        return ending.process(padding)

    def skip(self, count: int, /) -> None:
        """Note that samples were lost here: frames across the join are not learned from."""
        self.catch_up()
        if count:
            self._listener.unsettled = FRAME_HOPS + 1

    def rewind(self) -> None:
        """Keep what was learned, and begin the signal again."""
        self.catch_up()
        self._begin_signal()

    def reset(self) -> None:
        """Forget all that was learned. The signal runs on without a break."""
        self.catch_up()
        self._scene = self._new_scene()
        self._imitator = self._new_imitator(self._scene)

    def configure(self, **changes: Any) -> None:
        """Change `learner`, `frozen` or `directions`."""
        if unknown := changes.keys() - {"learner", "frozen", "directions"}:
            raise ValueError(f"{', '.join(sorted(unknown))} cannot be changed")
        one_of("learner", changes.get("learner", self.learner), *RETENTION)
        check_directions(changes.get("directions"), self.n_sources, self._compass is not None)
        self.catch_up()
        vars(self).update(changes)
        self._scene.seating.directions = self.directions
        self._scene.seating.reseat()

    def metrics(self) -> dict[str, Any]:
        """Readings: `energy`, `talkers` and `rank`; `input_levels` for each microphone; and
        `speaking`, `occupied` and, with geometry, `azimuths` for each output."""
        self.catch_up()
        scene, health, places = self._scene, self._listener.health, self._scene.seating.places()
        metrics = {
            "energy": scene.model.energy().as_dict(),
            "speaking": [hops < SPEECH_HOLD for hops in self._listener.quiet_for],
            "occupied": [scene.roster.places[place].present for place in places],
            "talkers": len(scene.roster.talkers),
            "input_levels": health.levels(),
            "rank": health.rank(),
        }
        if self._compass:
            metrics["azimuths"] = [scene.seating.azimuths()[place] for place in places]
        return metrics

    def conditions(self) -> dict[str, str]:
        """Dead, noisy, duplicated or clipping channels, as code and message."""
        self.catch_up()
        return self._listener.health.conditions()

    def model(self) -> dict[str, Array]:
        """Each zone's `demixer` (D, D, F) and `gains` (K + 1, D, F), and any `taps` (K, M, L)."""
        return {
            name: value
            for name, value in self._learned().items()
            if name.endswith(("demixer", "gains", "taps"))
        }

    def state(self) -> dict[str, Array] | None:
        """All that was learned, and no sound; None in the middle of a hop."""
        return None if self.until_boundary else self._learned()

    def restore(self, state: Mapping[str, Array], /) -> None:
        """Continue from a `state`, once the `priming` samples before it have been fed again."""
        scene = self._new_scene()
        scene.restore(state)
        imitator = self._new_imitator(scene)
        if imitator:
            imitator.restore(state, scene)
        self._scene, self._imitator = scene, imitator
        self._begin_signal()
        self._listener.unsettled = self.priming // self._layout.hop

    def _begin_signal(self) -> None:
        layout = self._layout
        hops = FRAME_HOPS + (BLOCK_HOPS if self._direct else 0)
        self._listener = Listener(
            layout.columns, self._scene, layout.hop, layout.bins, hops, routed=not self._direct
        )
        self._convolver = self._imitator and Convolver(self._imitator.taps, layout.hop)
        self._sharpener = None
        if self._imitator:
            self._imitator.unbroken = 0
            self._sharpener = Sharpener(self.n_sources, self._window, self.sample_rate)

    def _learned(self) -> dict[str, Array]:
        self.catch_up()
        taps = self._imitator.state() if self._imitator else {}
        return self._scene.state() | taps

    def _new_scene(self) -> Scene:
        layout = self._layout
        scene = Scene(
            len(layout.columns), self.n_sources, layout.bins, layout.reference, self._compass
        )
        scene.seating.directions = self.directions
        return scene

    def _new_imitator(self, scene: Scene) -> Imitator | None:
        hop = self._layout.hop
        return Imitator(scene, hop, self.latency, self._window) if self._direct else None

    def _checked(self, samples: ArrayLike) -> Array:
        samples = np.asarray(samples)
        if samples.ndim != 2 or samples.shape[1] != self.n_channels:
            raise ValueError(f"samples must have shape (n, {self.n_channels}), not {samples.shape}")
        if samples.dtype.kind not in "fiu":
            raise ValueError(f"samples must be real numbers, not {samples.dtype}")
        single: Array
        if samples.dtype.itemsize > 4:  # what single precision cannot hold stays out of range
            single = np.clip(samples, -2 * LOUDEST, 2 * LOUDEST).astype(np.float32, order="C")
        else:
            single = np.array(samples, np.float32, order="C")
        if (row := first_unsound(single, self._layout.columns)) >= 0:
            raise ValueError(
                f"samples must be finite and within ±{LOUDEST:g}, but row {row} is {samples[row]}"
            )
        return single

    @np.errstate(all="ignore")  # what overflows is found, and begun again
    def _end_hop(self) -> None:
        listener, scene = self._listener, self._scene
        learned = listener.end_hop(scene, None if self.frozen else RETENTION[self.learner])
        if self._imitator and self._convolver:
            self._imitator.end_hop(listener, scene, learned)
            self._convolver.end_hop(listener.intake.recent, self._imitator.taps)
        listener.intake.shift()
