"""The law that MEC and Nishimori's rule share, and the energies that it defines."""

from typing import NamedTuple

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import jitable


class Energy(NamedTuple):
    """A body's energies. Only differences of the potential mean anything."""

    kinetic: float
    potential: float

    @property
    def total(self) -> float:
        return self.kinetic + self.potential

    def as_dict(self) -> dict[str, float]:
        return {"kinetic": self.kinetic, "potential": self.potential, "total": self.total}


@jitable
def kick(velocity: Array, torque: Array, retention: float, gain: float) -> Array:
    """v ← retention · v + gain · torque. Nishimori's rule is the one that retains nothing."""
    return retention * velocity + gain * torque


@jitable
def kinetic_energy(angular_velocity: Array, mobility: float = 1.0) -> float:
    """σ‖B‖² / 4 for B (p, p); for a stack (p, p, n), the sum over its bodies."""
    entries = angular_velocity.ravel()
    return mobility * float(np.vdot(entries, entries).real) / 4
