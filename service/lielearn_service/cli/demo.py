"""`demo`: hear two talkers come apart."""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option
lazy import numpy as np

from lielearn_service.cli.console import compiling_announced, progress_bar
from lielearn_service.cli.options import Json
lazy from lielearn.arrays import Array
lazy from lielearn_service.client import connect
lazy from lielearn_service.recording import Recording, listening, load_recording
lazy from lielearn_service.server import local_server

_FOLDER = Path("lielearn-demo")
_MESSAGE_SECONDS = 0.02
_WARM_UP_SECONDS = 2


def demo(
    folder: Annotated[Path, Option("--output", "-o", help="The folder to write to.")] = _FOLDER,
    show: Annotated[
        bool, Option("--open/--no-open", help="On a desktop, open a page that plays the result.")
    ] = True,
    as_json: Json = False,
) -> None:
    """Hear two people who spoke at once come apart.

    Starts a server on this machine and streams a four-microphone recording through it, live.
    """
    recording = load_recording()
    length, rate = len(recording.mixture), recording.sample_rate
    folder = listening.unused_folder(folder)
    with compiling_announced(), local_server() as url:
        # A session of its own loads the kernels, so that the speed is that of separating.
        _stream(url, recording, _WARM_UP_SECONDS * rate, lambda position: None)
        with progress_bar(length, rate, quiet=as_json) as advance:
            outputs, metrics, seconds = _stream(url, recording, length, advance)

    order, gains = recording.gains(outputs)
    page = listening.write_page(folder, recording, outputs[:, order], gains)
    talkers = [
        {
            "file": str(folder / f"talker-{number}.wav"),
            "gain_db": round(gains[number], 1),
            "azimuth": metrics["azimuths"][output],
            "true_azimuth": recording.azimuths[number],
        }
        for number, output in enumerate(order)
    ]
    speed = length / rate / seconds
    if as_json:
        print(json.dumps({"page": str(page), "talkers": talkers, "times_real_time": speed}))
        return

    print(f"Separated {length / rate:.0f} s over a websocket, at {speed:.0f} times real time.\n")
    print(f"  {folder / 'mixture.wav'}   both talkers, as one microphone heard them")
    for talker in talkers:
        line = f"  {talker['file']}  {talker['gain_db']} dB clearer"
        if talker["azimuth"] is not None:
            line += f", heard from {talker['azimuth']:.0f} degrees (truly {talker['true_azimuth']})"
        print(line)
    print("\nGains are in SI-SDR, over the second half: learning starts from nothing.")
    print(f"Listen: {page.resolve().as_uri()}")
    if show and sys.stdout.isatty() and _has_desktop():
        typer.launch(page.resolve().as_uri())


def _stream(
    url: str, recording: Recording, length: int, advance: Callable[[int], None]
) -> tuple[Array, dict[str, Any], float]:
    """The output for the first `length` samples, the last metrics, and the seconds taken."""
    mixture, rate = recording.mixture[:length], recording.sample_rate
    step = round(_MESSAGE_SECONDS * rate)
    with connect(
        url,
        task="separate",
        channels=mixture.shape[1],
        outputs=len(recording.azimuths),
        sample_rate=rate,
        geometry=recording.geometry,
    ) as stream:
        started, pieces = time.perf_counter(), []
        for piece in stream.pipe(np.split(mixture, range(step, length, step))):
            pieces.append(piece)
            advance(sum(map(len, pieces)))
        return np.concatenate(pieces), stream.metrics, time.perf_counter() - started


def _has_desktop() -> bool:
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
