"""Dynamic textures (Doretto and others 2003): a film as a linear system driven by noise."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from lielearn.applications.eigen import principal_subspace
from lielearn.arrays import Array
from lielearn.optimize.checks import finite

_HORIZON = 50  # frames over which two textures are compared


@dataclass(frozen=True)
class DynamicTexture:
    """Frames y = mean + Mz, with states z ← Az + Sw for white noise w."""

    mean: Array  # one frame
    basis: Array  # M (pixels, order)
    transition: Array  # A (order, order)
    drive: Array  # S (order, order)
    state: Array  # (order,), at the last frame learned

    @classmethod
    def learn(cls, frames: Array, order: int) -> Self:
        """Fit a system with `order` states to real frames (count, ...)."""
        frames = np.asarray(frames)
        if frames.ndim < 2 or np.iscomplexobj(frames) or not 1 <= order <= len(frames) - 2:
            raise ValueError("frames must be real, (count, ...), and order from 1 to count − 2")
        pixels = finite(frames.reshape(len(frames), -1), "frames")
        mean = pixels.mean(axis=0)
        basis = principal_subspace(pixels - mean, order)
        states = (pixels - mean) @ basis
        transition = np.linalg.lstsq(states[:-1], states[1:], rcond=1e-9)[0].T
        # A fit to few frames can be unstable, and its film would burn out.
        transition /= max(1, np.abs(np.linalg.eigvals(transition)).max())
        shocks = states[1:] - states[:-1] @ transition.T
        drive = np.linalg.qr(shocks).R.T / np.sqrt(len(shocks))
        return cls(mean.reshape(frames.shape[1:]), basis, transition, drive, states[-1])

    @property
    def poles(self) -> Array:
        """The eigenvalues of A: each mode's decay and turn per frame."""
        return np.linalg.eigvals(self.transition)

    def synthesize(self, count: int, seed: int = 0) -> Array:
        """New frames (count, ...) that carry on from the last one learned."""
        states = (
            np.random.default_rng(seed).standard_normal((count, len(self.state))) @ self.drive.T
        )
        for n in range(count):
            states[n] += self.transition @ (states[n - 1] if n else self.state)
        return np.asarray(self.mean + (states @ self.basis.T).reshape(count, *self.mean.shape))

    def distance(self, other: Self) -> float:
        """Martin's distance, −log ∏ cos²θ over the angles between the films that each can make."""
        if self.mean.shape != other.mean.shape:
            raise ValueError(f"frames of {self.mean.shape} and {other.mean.shape} do not compare")
        overlap = self._futures().mT @ (self.basis.T @ other.basis) @ other._futures()
        cosines = np.linalg.svd(overlap.sum(axis=0), compute_uv=False)
        return float(-2 * np.log(np.clip(cosines, 1e-16, 1)).sum())

    def _futures(self) -> Array:
        """An orthonormal basis of the states' free motions, (frames, order, order)."""
        powers = np.array([np.linalg.matrix_power(self.transition, n) for n in range(_HORIZON)])
        return np.linalg.qr(np.vstack(list(powers))).Q.reshape(powers.shape)


def recognize[Label](frames: Array, known: Mapping[Label, DynamicTexture]) -> Label:
    """The label of the known texture that is nearest to these frames."""
    if not known:
        raise ValueError("known must hold at least one texture")
    orders = {len(texture.state) for texture in known.values()}
    if len(orders) > 1:
        raise ValueError(
            "the known textures must have one order, or their distances do not compare"
        )
    texture = DynamicTexture.learn(frames, orders.pop())
    return min(known, key=lambda label: texture.distance(known[label]))
