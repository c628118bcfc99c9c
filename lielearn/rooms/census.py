"""How many voices the remembered frames hold, whatever their directions.

One voice has one path to the microphones, so in each bin all its onsets fall to the same source.
Its echoes may fill the other sources, but they begin nothing. A bin whose onsets fall now to one
source and now to another holds two voices.
"""

from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.lanes import as_lanes, fill, total, vectors

LOWEST_BIN = 12
SPELL = 48  # frames. Voices must alternate within it, or one who moves would count twice.
SPARSE = 10  # onsets, below which a ratio says little


class Census(NamedTuple):
    """Entry j compares the onsets of each bin's (j + 2)th busiest source with its (j + 1)th's."""

    lately: Array  # (K - 1,): in the newest spell
    together: Array  # (K - 1,): within spells
    ever: Array  # (K - 1,): over all the frames
    onsets: Array  # (K,): each source's, in all
    frames: int


def take_census(powers: Array, strength: Array, newness: Array, ranks: Array) -> Census:
    """From `powers` (F, K, T) times `strength` (K, F), the share of each bin that is new sound,
    (F, T), and how many frames are newer than each, (T,), which is -1 for an empty slot."""
    spells = ranks // SPELL == np.arange(ranks.max() // SPELL + 1)[:, None]
    counts = _count_onsets(powers, strength, newness, spells.astype(np.float32))
    whole = counts.sum(0)
    spelled, ever = np.sort(counts).sum(1), np.sort(whole).sum(0)
    totals = np.array([spelled[0], spelled.sum(0), ever])
    lately, together, ever = totals[:, -2::-1] / (totals[:, :0:-1] + SPARSE)
    return Census(lately, together, ever, whole.sum(0), int(ranks.max()) + 1)


@kernel
def _count_onsets(powers: Array, strength: Array, newness: Array, spells: Array) -> Array:
    """(spells, F, K): the onsets that are clearly each source's."""
    sources, power, new, spell = len(strength), as_lanes(powers), as_lanes(newness), as_lanes(spells)
    counts = np.zeros((len(spells), len(newness), sources), np.float32)
    claims = vectors(sources, spells.shape[1])
    for f in range(LOWEST_BIN, len(newness)):
        for t in range(spell.shape[1]):
            everyone = fill(1e-30)
            for k in range(sources):
                everyone += power[f, k, t] * strength[k, f]
            for k in range(sources):
                share = max(power[f, k, t] * strength[k, f] / everyone, 0.01)
                cube = share * share * share
                claims[k, t] = new[f, t] * cube * cube
        for s in range(len(spells)):
            for k in range(sources):
                count = fill(0)
                for t in range(spell.shape[1]):
                    count += claims[k, t] * spell[s, t]
                counts[s, f, k] = total(count)
    return counts
