"""Time whole commands as a user runs them, start-up included, and weigh their memory.

    python -m benchmarks.command_line [--quick] [--minutes 600]

A ratio above 1 is in our favour. Peers are the scripts that a user would otherwise write.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from benchmarks.rows import Row, print_table
from lielearn_service.recording import load_recording

INTERFACE = "command line"
LIELEARN = [sys.executable, "-m", "lielearn_service"]
AUXIVA = """
import sys, pyroomacoustics as pra, soundfile
x, rate = soundfile.read(sys.argv[1])
window = pra.hann(2048)
dual = pra.transform.stft.compute_synthesis_window(window, 512)
Y = pra.bss.auxiva(pra.transform.stft.analysis(x, 2048, 512, win=window), n_src=2)
soundfile.write("peer.wav", pra.transform.stft.synthesis(Y, 2048, 512, win=dual), rate)
"""
SCIKIT_LEARN = """
import sys, numpy as np
from sklearn import decomposition
model = getattr(decomposition, sys.argv[2])(4)
if sys.argv[1].endswith(".csv"):
    import pandas as pd
    pd.DataFrame(model.fit_transform(pd.read_csv(sys.argv[1]))).to_csv("peer.csv", index=False)
else:
    np.save("peer.npy", model.fit_transform(np.load(sys.argv[1])))
"""
# A child's peak memory starts from its parent's, so a small process does the starting.
METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(command: list[str], folder: Path, repeats: int = 1, **environment: str) -> Cost:
    """The fastest of several runs on one thread."""
    costs = []
    for _ in range(repeats):
        report = subprocess.check_output(
            [sys.executable, "-c", METER, *command],
            cwd=folder,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} | environment,
        )
        seconds, peak = map(float, report.split())
        costs.append(Cost(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)))
    return min(costs)


def write_meeting(path: Path, seconds: int) -> str:
    recording = load_recording()
    mixture, rate = recording.mixture, recording.sample_rate
    with soundfile.SoundFile(path, "w", rate, mixture.shape[1], "PCM_16", format="RF64") as file:
        for start in range(0, seconds * rate, len(mixture)):
            file.write(mixture[: seconds * rate - start])
    return path.name


def write_sensors(path: Path, samples: int, channels: int) -> str:
    random = np.random.default_rng(100)
    signal = random.laplace(size=(samples, 4)) @ random.normal(size=(4, channels))
    signal += 0.1 * random.normal(size=signal.shape)
    if path.suffix == ".npy":
        np.save(path, signal)
    else:
        header = ",".join(f"sensor {number}" for number in range(channels))
        np.savetxt(path, signal, "%.5f", ",", header=header, comments="")
    return path.name


def separate(folder: Path, seconds: int) -> list[str]:
    name = write_meeting(folder / "meeting.wav", seconds)
    return [*LIELEARN, "separate", name, "-k", "2", "-o", "out.wav", "--force"]


def start_rows(folder: Path, quick: bool) -> Iterator[Row]:
    repeats = 1 if quick else 3
    yield Row("--help", INTERFACE, "(s)", measure([*LIELEARN, "--help"], folder, repeats).seconds)
    # Long enough for both talkers to be found, so that every kernel is needed.
    command, cache = separate(folder, 4), str(folder / "empty-cache")
    for case, runs in (("cold start, compiling", 1), ("warm start", repeats)):
        cost = measure(command, folder, runs, NUMBA_CACHE_DIR=cache)
        yield Row("separate", INTERFACE, f"4 s file, {case} (s)", cost.seconds)
        yield Row("separate", INTERFACE, f"4 s file, {case} (MB)", cost.megabytes)


def separation_rows(folder: Path, quick: bool) -> Iterator[Row]:
    measure(separate(folder, 4), folder)  # fills the usual cache
    for seconds, repeats in [(20, 1)] if quick else [(20, 3), (120, 1)]:
        ours = measure(separate(folder, seconds), folder, repeats)
        peer = measure([sys.executable, "-c", AUXIVA, "meeting.wav"], folder, repeats)
        case = f"{seconds} s file, 4 microphones"
        yield from compared("separate", case, ours, "pyroomacoustics AuxIVA", peer)


def memory_row(folder: Path, minutes: int) -> Row:
    """Ten hours need 7 GB of scratch space."""
    short = measure(separate(folder, 60), folder, repeats=2)  # the first may have to compile
    long = measure(separate(folder, 60 * minutes), folder)
    case = f"peak memory, {minutes} min file (MB)"
    return Row("separate", INTERFACE, case, long.megabytes, "ours, 1 min file", short.megabytes)


def sensor_rows(folder: Path, quick: bool) -> Iterator[Row]:
    sizes = [(".npy", 2000, 16), (".csv", 2000, 16), (".npy", 250_000, 64), (".csv", 100_000, 16)]
    for suffix, samples, channels in sizes[:2] if quick else sizes:
        name = write_sensors(folder / f"sensors{suffix}", samples, channels)
        repeats = 2 if samples == 2000 else 1  # the very first run may have to compile
        for command, peer_name in (("track", "IncrementalPCA"), ("ica", "FastICA")):
            arguments = [*LIELEARN, command, name, "-k", "4", "-o", f"out{suffix}", "--force"]
            ours = measure(arguments, folder, repeats)
            peer = measure([sys.executable, "-c", SCIKIT_LEARN, name, peer_name], folder, repeats)
            yield from compared(command, f"{samples} × {channels} {suffix}", ours, peer_name, peer)


def compared(command: str, case: str, ours: Cost, peer: str, theirs: Cost) -> Iterator[Row]:
    yield Row(command, INTERFACE, f"{case} (s)", ours.seconds, peer, theirs.seconds)
    yield Row(command, INTERFACE, f"{case} (MB)", ours.megabytes, peer, theirs.megabytes)


def run(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from start_rows(folder, quick)
        yield from separation_rows(folder, quick)
        yield memory_row(folder, 3 if quick else 10)
        yield from sensor_rows(folder, quick)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="the smallest sizes, as a check")
    parser.add_argument("--minutes", type=int, help="only weigh so long a file against one minute")
    options = parser.parse_args()
    if options.minutes:
        with tempfile.TemporaryDirectory() as name:
            print_table([memory_row(Path(name), options.minutes)])
    else:
        print_table(run(options.quick))


if __name__ == "__main__":
    main()
