"""Time the separator through the library, beside pyroomacoustics' offline methods."""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from pyroomacoustics import bss
from scipy.signal import ShortTimeFFT, fftconvolve, resample_poly
from scipy.signal.windows import hann

from benchmarks.rows import Row, print_table
from lielearn import Separator
from lielearn.arrays import Array
from lielearn_service.recording import load_recording

# Microphones, outputs, sample rate, latency in ms, and samples in a call.
CASES = [
    (4, 2, 16000, 128, 320),
    (4, 2, 16000, 8, 320),
    (2, 2, 16000, 128, 320),
    (8, 3, 16000, 128, 320),
    (16, 3, 16000, 128, 320),
    (16, 3, 48000, 8, 960),
    (4, 2, 48000, 128, 960),
    (4, 2, 48000, 8, 960),
    (4, 2, 16000, 128, 1),
    (4, 2, 16000, 128, 16000),
]


def recording(microphones: int, rate: int, seconds: int) -> Array:
    """The bundled voices, through random decaying echoes to each microphone."""
    voices = np.resize(load_recording().talkers, (seconds * 16000, 2))
    random = np.random.default_rng(microphones)
    echoes = random.normal(0, 0.02, (2000, 2, microphones))
    echoes *= np.exp(-np.arange(2000) / 600)[:, None, None]
    echoes[random.integers(0, 8, (2, microphones)), [[0], [1]], np.arange(microphones)] = 1
    mixture = fftconvolve(voices[:, :, None], echoes, axes=0).sum(1)[: len(voices)]
    return resample_poly(mixture, rate, 16000).astype(np.float32)


def live(samples: Array, outputs: int, rate: int, latency_ms: int, chunk: int) -> None:
    separator = Separator(samples.shape[1], outputs, rate, latency_ms)
    for start in range(0, len(samples), chunk):
        separator.process(samples[start : start + chunk])


def offline(samples: Array, method: str, iterations: int) -> None:
    transform = ShortTimeFFT(hann(2048, sym=False), hop=512, fs=1)
    spectra = transform.stft(samples.T.astype(float)).transpose(2, 1, 0)
    transform.istft(getattr(bss, method)(spectra, n_src=2, n_iter=iterations).transpose(2, 1, 0))


def speed(job: Callable[[], None], seconds: int) -> float:
    began = time.process_time()
    job()
    return seconds / (time.process_time() - began)


def run(quick: bool) -> list[Row]:
    seconds, rows = 4 if quick else 60, []
    live(recording(4, 16000, 4), 2, 16000, 8, 320)  # compile outside the clock
    for microphones, outputs, rate, latency_ms, chunk in CASES:
        samples = recording(microphones, rate, seconds)
        ours = speed(partial(live, samples, outputs, rate, latency_ms, chunk), seconds)
        case = f"{microphones} → {outputs}, {rate} Hz, {latency_ms} ms, calls of {chunk}"
        rows.append(Row("separate", "library", f"{case}; × real time", ours, more_is_better=True))
    usual = rows[0].ours
    longer = speed(partial(live, recording(4, 16000, 10 * seconds), 2, 16000, 128, 320), seconds)
    case = "cost of ten times the sound, over the usual"
    rows.append(Row("separate", "library", case, usual / longer))
    seconds = min(seconds, 10)
    samples = recording(4, 16000, seconds)
    ours = speed(partial(live, samples, 2, 16000, 128, 320), seconds)
    for method, iterations in [("auxiva", 50), ("fastmnmf2", 60)]:
        theirs = speed(partial(offline, samples, method, iterations), seconds)
        case = f"4 → 2, the first {seconds} s; × real time"
        rows.append(Row("separate", "library", case, ours, method, theirs, more_is_better=True))
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="check that it runs")
    print_table(run(parser.parse_args().quick))
