"""Whether a model still describes what the microphones hear.

When a gain is turned, a channel slips or a machine starts, starting afresh is quicker than waiting
for the old frames to go. The model from before is kept, in case it was only a passing noise.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.lanes import as_lanes, fill, rough_log, total, vectors

# Fits are in nats a component, and times in loud frames.
LOST = 0.3  # of the usual
FOUND = 0.7
PROOF = 7.0  # the excess over those margins, added up
RETURN = 3
USUAL_OVER = 100
LONGEST = 1.0
SAVE_EVERY = 48
KEEP_FOR = 1000


class Saved(NamedTuple):
    state: dict[str, Array]
    log_volume: float
    usual: float


class Watch:
    """Follows the fit of loud frames to the model, and to the one before it."""

    def __init__(self) -> None:
        self.former: Saved | None = None
        self.doubted_for = 0  # frames in a row that have fitted badly on the whole
        self._saved: deque[Saved] = deque(maxlen=2)
        self._usual, self._count, self._doubt, self._belief, self._former_age = 0.0, 0, 0.0, 0.0, 0

    def lost(self, fit: float) -> bool:
        """Note a frame's fit to the model, and say whether the model has stopped fitting."""
        self._count += 1
        self._doubt = max(0.0, self._doubt + min(LOST * self._usual - fit, LONGEST))
        if self._count < SETTLE:
            self._doubt = 0.0
        self.doubted_for = self.doubted_for + 1 if self._doubt else 0
        if self._doubt < PROOF / 4:
            self._usual += (fit - self._usual) / min(self._count, USUAL_OVER)
        return self._doubt > PROOF

    def excuse(self) -> None:
        self._doubt = 0.0

    @property
    def wants_state(self) -> bool:
        return not self._doubt and self._count >= self._due

    def save(self, state: dict[str, Array], log_volume: float) -> None:
        self._saved.append(Saved(state, log_volume, self._usual))
        self._due = self._count + SAVE_EVERY

    def begin_again(self) -> None:
        """Follow a new model, and keep an old one as `former` unless there is one already."""
        if self._saved and not (self.former and self._former_age < OLDEST):
            self.former, self._belief, self._former_age = self._saved[0], 0.0, 0
        self._saved.clear()
        self._count, self._doubt, self._due = 0, 0.0, SETTLE

    def former_fits(self, stack: Array) -> bool:
        """Note a frame's fit to the former model, and say whether that one fits again."""
        self._former_age += 1
        if not self.former or self._former_age > KEEP_FOR:
            self.former = None
            return False
        state, log_volume, usual = self.former
        fit = direction_fit(state["low_demixer"], state["low_gains"], log_volume, stack)
        self._belief = max(0.0, self._belief + max(fit - FOUND * usual, -LONGEST))
        return self._belief > RETURN
    _due=24
SETTLE=24;OLDEST=200

@kernel
def direction_fit(demixer: Array, gains: Array, log_volume: float, stack: Array) -> float:
    """The log-likelihood of a frame's directions, whatever its levels, over that of white noise.

    Each bin of the `stack` (2, D or more, F) is credited to the source that suits it best, as an
    angular Gaussian (Tyler 1987). `log_volume` is the mean of log |det Q|².
    """
    (sources, size, bins), x, gain = gains.shape, as_lanes(stack), as_lanes(gains)
    real, imag, power = np.zeros(bins, np.float32), np.zeros(bins, np.float32), vectors(size, bins)
    re, im, fit = as_lanes(real), as_lanes(imag), fill(0)
    for m in range(size):
        for n in range(size):
            for f in range(bins):
                y = demixer[m, n, f] * complex(stack[0, n, f], stack[1, n, f])
                real[f], imag[f] = real[f] + y.real, imag[f] + y.imag
        for t in range(len(re)):
            power[m, t], re[t], im[t] = re[t] * re[t] + im[t] * im[t], fill(0), fill(0)
    for t in range(len(re)):
        heard, best = fill(1e-20), fill(-100)
        for m in range(size):
            heard += x[0, m, t] * x[0, m, t] + x[1, m, t] * x[1, m, t]
        for k in range(sources):
            whitened, spread = fill(1e-20), fill(0)
            for m in range(size):
                whitened += power[m, t] / gain[k, m, t]
                spread += rough_log(gain[k, m, t])
            best = max(best, rough_log(heard / whitened) - spread / size)
        fit += best
    return float(total(fit)) / bins + log_volume / size
