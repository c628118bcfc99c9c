"""Filtering with no delay of its own, sample by sample, and changing filters without a click."""

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.geometry.stacks import product
from lielearn.lanes import GRAIN, as_lanes, fill, scratch, total
from lielearn.rooms.transforms import signals_of, spectra_of


class Convolver:
    """Applies taps (K, M, L) to the last hop of `recent` (M, samples).

    Earlier hops reach the output by one transform a hop; the current hop directly. While one
    filter fades into another, the old one's K outputs follow the new one's.
    """

    def __init__(self, taps: Array, hop: int) -> None:
        self._hop, self._size = hop, (-(-taps.shape[2] // hop) + 1) * hop
        self._taps = taps
        self._response, self._head = self._prepare(taps)
        self._ringing: Array = np.zeros((len(taps), hop), np.float32)
        self._past = np.zeros((taps.shape[1], self._size), np.float32)
        self._fade = np.sin(np.linspace(0, np.pi / 2, hop, dtype=np.float32)) ** 2

    def render(self, recent: Array, start: int, output: Array) -> None:
        """Fill `output` (n, K) with the samples from `start` in the current hop."""
        _render(self._head, self._ringing, self._fade, recent, start, output)

    def end_hop(self, recent: Array, taps: Array) -> None:
        """Prepare the next hop, over which new `taps` fade in."""
        outputs, hop = len(taps), self._hop
        response, head = self._response[:outputs], self._head[:outputs]
        if taps is not self._taps:
            new_response, new_head = self._prepare(taps)
            response, head = np.vstack([new_response, response]), np.vstack([new_head, head])
        self._taps, self._response, self._head = taps, response, head
        self._past[:, :-hop] = recent[:, hop - self._size :]
        past = spectra_of(self._past, self._size)
        ringing = signals_of(product(response, past[:, None])[:, 0], self._size)
        self._ringing = ringing[:, -hop:].copy()

    def _prepare(self, taps: Array) -> tuple[Array, Array]:
        """The spectra; and the first hop of taps, backwards, with the microphones interleaved."""
        first = taps[:, :, self._hop - 1 :: -1].swapaxes(1, 2).reshape(len(taps), -1)
        head = np.zeros((len(taps), first.shape[1] + GRAIN), np.float32)
        head[:, :-GRAIN] = first
        return spectra_of(taps * self._size**0.5, self._size), head


@kernel
def _render(
    head: Array, ringing: Array, fade: Array, recent: Array, start: int, output: Array
) -> None:
    (count, outputs), hop, microphones = output.shape, len(fade), len(recent)
    interleaved = scratch(1, (start + count) * microphones + GRAIN)[0]
    interleaved[-GRAIN:] = 0
    for m in range(microphones):
        current = recent[m, recent.shape[1] - hop :]
        for n in range(start + count):
            interleaved[n * microphones + m] = current[n]
    samples = as_lanes(interleaved)
    for row in range(len(head)):
        for i in range(count):
            n, products = start + i, fill(0)
            taps = as_lanes(head[row, (hop - 1 - n) * microphones :])
            for t in range(len(taps)):
                products += taps[t] * samples[t]
            value = ringing[row, n] + total(products)
            if row >= outputs:
                value += fade[n] * (output[i, row - outputs] - value)
            output[i, row % outputs] = value
