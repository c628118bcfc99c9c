"""One page that shows a run: the outputs, the learner's energies, and what the task measures."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lielearn.arrays import Array
from lielearn_service.files.source import Source
from lielearn_service.files.trace import Trace

_READINGS = {
    "azimuths": "azimuth (°)",
    "explained_variance": "explained\nvariance",
    "residual_energy": "residual\nenergy",
    "kurtosis": "kurtosis",
}


def draw(file: BinaryIO, kind: str, trace: Trace, source: Source, names: Sequence[str]) -> None:
    """Write the page as `kind`: png, pdf or svg."""
    positions, lows, highs, metrics = zip(*trace.points, strict=True)
    rate = source.sample_rate or 1
    times = np.array(positions) / rate
    names = names[: len(lows[0])]
    readings = [key for key in _READINGS if metrics[-1].get(key) is not None]
    figure = Figure(figsize=(11, 8), layout="constrained")
    figure.suptitle(_printable(source.name), parse_math=False)
    panels = figure.subplots(len(names) + len(readings) + 1, sharex=True)

    for number, name in enumerate(names):
        low, high = np.array(lows)[:, number], np.array(highs)[:, number]
        panels[number].fill_between(times, low, high, color=f"C{number}", linewidth=0.7)
        panels[number].set_ylabel(_printable(name), parse_math=False)
    for panel, key in zip(panels[len(names) : -1], readings, strict=True):
        blank = np.full(np.shape(metrics[-1][key]), np.nan)
        values = np.array([reading.get(key, blank) for reading in metrics], float)
        panel.plot(times, values.reshape(len(times), -1)[:, : len(names)])
        panel.set_ylabel(_READINGS[key])
    _draw_energies(panels[-1], times, [reading.get("energy", {}) for reading in metrics])

    alarms = {reading.get("last_alarm") for reading in metrics} - {None}
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.margins(x=0)
        for alarm in alarms:
            panel.axvline(alarm / rate, color="black", linestyle=":", linewidth=1)
    unit = "seconds" if source.sample_rate else "samples"
    panels[-1].set_xlabel(f"{unit} (dotted lines are alarms)" if alarms else unit)
    figure.align_ylabels()
    figure.savefig(file, format=kind, dpi=120)


def _draw_energies(panel: Axes, times: Array, energies: list[dict[str, float]]) -> None:
    for name, colour in (("total", "black"), ("potential", "C9"), ("kinetic", "C3")):
        panel.plot(times, [energy.get(name, np.nan) for energy in energies], colour, label=name)
    panel.set_ylabel("energy")
    panel.legend(loc="upper right", ncols=3, frameon=False)


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()
