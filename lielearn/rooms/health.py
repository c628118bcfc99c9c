"""Which microphones can be trusted, and what is wrong with the others."""

import math

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel

DEAD_HOPS = 16  # of a flat signal while another microphone hears something
CLIP_HOPS = 32  # that clipping is reported for
FULL_SCALE = np.float32(0.9)
DISTINCT = 1e-6  # the least share of a signal that counts as its own
COMPARE_EVERY = 4  # hops: frames that do not overlap
RATE = 1 / 5  # per comparison, of the running means
# Between 125 and 625 Hz, microphones in one room agree. Bins are pooled in fours.
FIRST_BIN, GROUPS, GROUP = 16, 16, 4
AGREEING, LOST, FOUND = 0.7, 0.35, 0.55  # mean coherence with the closest other microphone


class Health:
    """Watches M microphones, which the user knows by the numbers in `columns`."""

    def __init__(self, columns: Array, noisy: Array) -> None:
        self.columns = columns.tolist()
        count = len(columns)
        self.flat_for = np.full(count, DEAD_HOPS)
        self._noisy = noisy
        self.sound: list[bool] = [False] * count  # neither dead nor turned to noise
        self._rank: int | None = None
        self.power = np.zeros(count)
        self._heard = 0
        self._clipped_for = np.zeros(count, np.int64)
        self._agreement = np.zeros((count, count, GROUPS), np.complex64)
        self._covariance = np.zeros((count, count), np.complex128)

    def watch(self, raw: Array) -> bool:
        """Study a hop of samples (M, hop); say whether any microphone heard anything."""
        heard, changed = _watch(raw, self.power, self.flat_for, self._clipped_for)
        if changed:
            self._distrust(self._noisy)
        return heard

    def compare(self, spectra: Array) -> None:
        """Study a frame's spectra (M, F)."""
        self._heard += 1
        if self._heard % COMPARE_EVERY == 0:
            closest = _compare(spectra, self._agreement, self._covariance)
            self._rank = None
            agreement = closest.tolist()
            if max(agreement) > AGREEING and (min(agreement) < LOST or self._noisy.any()):
                self._distrust(closest < np.where(self._noisy, FOUND, LOST))

    def _distrust(self, noisy: Array) -> None:
        """Flag microphones as noisy. Only a live one can be, and only beside a sound one."""
        live = self.flat_for < DEAD_HOPS
        self._noisy = noisy & live if (live & ~noisy).any() else np.zeros_like(live)
        self.sound = (live & ~self._noisy).tolist()
        self._rank = None

    def levels(self) -> list[float]:
        """Decibels re full scale."""
        return [10 * math.log10(max(power, 1e-12)) for power in self.power.tolist()]

    def rank(self) -> int:
        """How many of the microphones' signals are linearly independent."""
        if self._rank is None:
            self._rank = int(np.count_nonzero(np.linalg.eigvalsh(self._correlation()) > DISTINCT))
        return self._rank

    def conditions(self) -> dict[str, str]:
        if self._heard < DEAD_HOPS:
            return {}
        twins = np.argwhere(np.triu(abs(self._correlation()) > 1 - DISTINCT, 1))
        faults = {
            "dead_channel": (self.flat_for >= DEAD_HOPS, "silent, and left out"),
            "noisy_channel": (self._noisy, "unrelated to the others, and left out"),
            "duplicate_channels": (np.isin(np.arange(len(self.columns)), twins), "identical"),
            "input_clipping": (self._clipped_for > 0, "clipping; lower the gain"),
        }
        return {
            code: f"{self._name(np.flatnonzero(flags))} {fault}"
            for code, (flags, fault) in faults.items()
            if flags.any()
        }

    def _name(self, microphones: Array) -> str:
        numbers = ", ".join(str(self.columns[m]) for m in microphones)
        return f"channel {numbers} is" if len(microphones) == 1 else f"channels {numbers} are"

    def _correlation(self) -> Array:
        scale = (self.flat_for < DEAD_HOPS) / np.sqrt(self._covariance.diagonal().real + 1e-100)
        correlation: Array = self._covariance * scale * scale[:, None]
        return correlation


@kernel
def _watch(raw: Array, power: Array, flat_for: Array, clipped_for: Array) -> tuple[bool, bool]:
    """Returns whether anything was heard, and whether a microphone died or came to life."""
    count, hop = raw.shape
    flat, heard, changed = np.empty(count, np.bool_), False, False
    for m in range(count):
        first, total, squares, loud, peak = raw[m, 0], 0.0, 0.0, 0, np.float32(0)
        for n in range(hop):
            total += raw[m, n] - first
            squares += np.float64(raw[m, n] - first) ** 2
            loud += abs(raw[m, n]) > FULL_SCALE
        for n in range(hop if loud else 0):
            peak = max(peak, abs(raw[m, n]))
        plateau = 0
        for n in range(hop - 2 if loud else 0):
            plateau += (
                (abs(raw[m, n]) == peak)
                & (raw[m, n + 1] == raw[m, n])
                & (raw[m, n + 2] == raw[m, n])
            )
        flat[m] = squares == 0
        heard |= squares != 0
        variance = max(squares / hop - (total / hop) ** 2, 0.0)
        power[m] += 0.3 * (variance - power[m])
        clipping = plateau > 1 and variance > 0.01 * peak**2
        clipped_for[m] = CLIP_HOPS if clipping else max(clipped_for[m] - 1, 0)
    for m in range(count if heard else 0):
        was_dead = flat_for[m] == DEAD_HOPS
        flat_for[m] = min(flat_for[m] + 1, DEAD_HOPS) if flat[m] else 0
        changed |= was_dead != (flat_for[m] == DEAD_HOPS)
    return heard, changed


@kernel
def _compare(spectra: Array, agreement: Array, covariance: Array) -> Array:
    """Update the running means; return each microphone's coherence with its closest other."""
    count = len(spectra)
    closest = np.zeros(count)
    for i in range(count):
        for j in range(i + 1):
            product, coherence = 0j, 0.0
            for g in range(GROUPS):
                turn = 0j
                for f in range(FIRST_BIN + GROUP * g, FIRST_BIN + GROUP * (g + 1)):
                    cross = np.complex128(spectra[i, f]) * spectra[j, f].conjugate()
                    product += cross
                    turn += cross * (1 / (GROUP * np.sqrt(cross.real**2 + cross.imag**2) + 1e-200))
                mean = agreement[i, j, g] = (1 - RATE) * agreement[i, j, g] + RATE * turn
                coherence += np.sqrt(mean.real**2 + mean.imag**2) / GROUPS
            covariance[i, j] += RATE * (product - covariance[i, j])
            covariance[j, i] = covariance[i, j].conjugate()
            if i != j:
                closest[i], closest[j] = max(closest[i], coherence), max(closest[j], coherence)
    return closest
