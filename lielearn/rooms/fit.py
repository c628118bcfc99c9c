"""Whether a model still describes what the microphones hear.

When a gain is turned or a channel slips, starting afresh is quicker than waiting for the old frames
to go. The model from before is kept for a while, in case it was only a passing noise.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.lanes import WIDTH, as_lanes, fill, rough_log, square, total, vectors
from lielearn.rooms.wiener import component

# Fits are in nats a component. Evidence is their excess over a share of the usual, added up.
LOST, PROOF_OF_LOSS = 0.3, 7.0
FOUND, PROOF_OF_RETURN = 0.7, 3.0
MOST_PER_FRAME = 1.0

# In loud frames.
SETTLING = 24
USUAL_OVER = 100
SAVE_EVERY = 48
ONE_EVENT = 200  # a model that lasts no longer was itself learned from the noise
KEEP_FOR = 1000


class Saved(NamedTuple):
    state: dict[str, Array]
    log_volume: float
    usual: float


class Watch:
    """Follows the fit of loud frames to the model, and to the one before it."""

    def __init__(self) -> None:
        self._former: Saved | None = None
        self._former_age, self._belief = 0, 0.0
        self._saved: deque[Saved] = deque(maxlen=2)  # the newer may already hold the noise
        self.begin_again()

    def begin_again(self) -> None:
        """Follow a new model, and hold on to the old one."""
        if self._saved and not (self._former and self._former_age < ONE_EVENT):
            self._former, self._former_age, self._belief = self._saved[0], 0, 0.0
        self._saved.clear()
        self._usual, self._count, self._save_at = 0.0, 0, SETTLING
        self.doubt = 0.0  # above 1 once the model has stopped fitting

    def note(self, fit: float) -> None:
        """Take in a frame's fit to the model."""
        self._count += 1
        if self._count >= SETTLING:
            evidence = min(LOST * self._usual - fit, MOST_PER_FRAME)
            self.doubt = max(0.0, self.doubt + evidence / PROOF_OF_LOSS)
        if self.doubt < 0.25:
            self._usual += (fit - self._usual) / min(self._count, USUAL_OVER)

    @property
    def wants_state(self) -> bool:
        return not self.doubt and self._count >= self._save_at

    def save(self, state: dict[str, Array], log_volume: float) -> None:
        self._saved.append(Saved(state, log_volume, self._usual))
        self._save_at = self._count + SAVE_EVERY

    def former_state(self, stack: Array) -> dict[str, Array] | None:
        """Try the former model on a frame's low zone, and give its state if it fits again."""
        self._former_age += 1
        if not self._former or self._former_age > KEEP_FOR:
            self._former = None
            return None
        state, log_volume, usual = self._former
        fit = direction_fit(state["low_demixer"], state["low_gains"], log_volume, stack)
        self._belief = max(0.0, self._belief + max(fit - FOUND * usual, -MOST_PER_FRAME))
        return state if self._belief > PROOF_OF_RETURN else None


@kernel
def breadth(stack: Array, spectrum: Array, scale: float) -> float:
    """The share of the bins of a `stack` (2, D, F) that are above `scale` times a `spectrum`."""
    above = 0
    for f in range(stack.shape[2]):
        above += stack[0, 0, f] ** 2 + stack[1, 0, f] ** 2 > np.float32(scale) * spectrum[0, f]
    return float(above / stack.shape[2])


@kernel
def direction_fit(demixer: Array, gains: Array, log_volume: float, stack: Array) -> float:
    """The log-likelihood of a frame's directions, whatever its levels, over that of white noise.

    Each bin of the `stack` (2, D or more, F) is credited to the source that suits it best, as an
    angular Gaussian (Tyler 1987). `log_volume` is the mean of log |det Q|².
    """
    (sources, size, bins), x, gain = gains.shape, as_lanes(stack), as_lanes(gains)
    power, fit = vectors(size, WIDTH), fill(0)
    for v in range(gain.shape[2]):
        heard, best = fill(1e-20), fill(-100)
        for m in range(size):
            heard += square(complex(x[0, m, v], x[1, m, v]))
            power[m, 0] = square(component(as_lanes(demixer), x, m, v))
        for k in range(sources):
            whitened, spread = fill(1e-20), fill(0)
            for m in range(size):
                whitened += power[m, 0] / gain[k, m, v]
                spread += rough_log(gain[k, m, v])
            best = max(best, rough_log(heard / whitened) - spread / size)
        fit += best
    return float(total(fit) / bins + log_volume / size)
