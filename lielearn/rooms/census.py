"""How many voices the remembered frames hold, whatever their directions.

One voice has one path to the microphones, so in each bin all its onsets fall to the same source.
Its echoes may fill the other sources, but they begin nothing. A bin whose onsets fall now to one
source and now to another holds two voices.
"""

from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.lanes import as_lanes, fill, padded, total, vectors

LOWEST_BIN = 12
SPELL = 48  # frames. Voices must alternate within it, or one who moves would count twice.
SPARSE = 10  # onsets, below which a ratio says little
# One voice gives ratios under 0.05 and two give over 0.1, but few frames add luck.
UNCONTESTED, CONTESTED, CONTESTED_LATELY, LUCK = 0.02, 0.06, 0.1, 3


class Census(NamedTuple):
    """The first three compare each bin's second busiest source with its first, and so on."""

    lately: list[float]  # in the newest spell
    together: list[float]  # within spells
    ever: list[float]  # over all the frames
    onsets: list[float]  # each source's, in all
    frames: int

    def voices(self) -> int:
        # Each further voice is harder to see, and less often a matter of luck.
        ratios = [rank * ratio for rank, ratio in enumerate(self.together, 1)]
        return _voices(ratios, CONTESTED + LUCK / self.frames)

    def voices_lately(self) -> int:
        return _voices(self.lately, CONTESTED_LATELY)

    def rules_out(self, voices: int) -> bool:
        """Whether there are surely fewer."""
        return self.ever[voices - 2] < UNCONTESTED


def _voices(ratios: list[float], limit: float) -> int:
    return 1 + [ratio > limit for ratio in (*ratios, 0)].index(False)


def take_census(powers: Array, strength: Array, newness: Array, slots: Array) -> Census:
    """From `powers` (F, K, T) times `strength` (K, F), the share of each bin that is new sound,
    (F, T), and the `slots` in use, the newest first."""
    spells = np.zeros((-(-len(slots) // SPELL), padded(len(slots))), np.float32)
    spells[np.arange(len(slots)) // SPELL, slots] = 1
    ranked, onsets = _count_onsets(powers, strength, newness, spells)
    totals = np.array([ranked[0], ranked[:-1].sum(0), ranked[-1]])
    lately, together, ever = (totals[:, 1:] / (totals[:, :-1] + SPARSE)).tolist()
    return Census(lately, together, ever, onsets.tolist(), len(slots))


@kernel
def _count_onsets(
    powers: Array, strength: Array, newness: Array, spells: Array
) -> tuple[Array, Array]:
    """The onsets of each bin's busiest source, its second and so on, added up over the bins: for
    each spell and then for all, (spells + 1, K). And each source's own onsets, (K,)."""
    sources, power, new, spell = (
        len(strength),
        as_lanes(powers),
        as_lanes(newness),
        as_lanes(spells),
    )
    ranked, onsets = np.zeros((len(spells) + 1, sources), np.float32), np.zeros(sources, np.float32)
    counts, claims = np.empty_like(ranked), vectors(sources, spells.shape[1])
    for f in range(LOWEST_BIN, len(newness)):
        for t in range(spell.shape[1]):
            everyone = fill(1e-30)
            for k in range(sources):
                everyone += power[f, k, t] * strength[k, f]
            for k in range(sources):
                share = max(power[f, k, t] * strength[k, f] / everyone, 0.01)
                cube = share * share * share
                claims[k, t] = new[f, t] * cube * cube
        for k in range(sources):
            counts[-1, k] = 0
            for s in range(len(spells)):
                count = fill(0)
                for t in range(spell.shape[1]):
                    count += claims[k, t] * spell[s, t]
                counts[s, k] = total(count)
                counts[-1, k] += counts[s, k]
            onsets[k] += counts[-1, k]
        for s in range(len(counts)):
            for k in range(sources):
                rank = 0
                for j in range(sources):
                    rank += counts[s, j] > counts[s, k] or (counts[s, j] == counts[s, k] and j < k)
                ranked[s, rank] += counts[s, k]
    return ranked, onsets
