"""Show a run from a source to an output as it goes, and report on it when it ends."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import typer

from lielearn_service.cli.console import progress_bar, say
from lielearn_service.cli.interrupts import Interrupts
from lielearn_service.cli.options import Reporting
from lielearn_service.files.outputs import Output, new_file
from lielearn_service.files.source import Block, Source
from lielearn_service.files.trace import Trace
from lielearn_service.pcm import Encoding
lazy from lielearn_service.files.plot import draw

logger = logging.getLogger(__name__)

_BLOCK_VALUES = 1 << 16
_PLOT_POINTS = 1000


@dataclass(frozen=True)
class Job:
    """What becomes of a source's blocks."""

    transform: Callable[[Iterator[Block]], Iterator[Block]]
    metrics: Callable[[], dict[str, Any]]
    names: Sequence[str]  # of the outputs
    encoding: Encoding  # of the output, unless the user names one


def output_names(
    source: Source, count: int, content: str, select: Sequence[int] | None = None
) -> Sequence[str]:
    """Names for an output that holds `content`: talkers, or a learner's `output` setting."""
    if content in ("denoised", "residual", "sensors"):
        names = source.channel_names
        return [names[number] for number in select] if select else names
    noun = "talker" if content == "talkers" else "component"
    return [f"{noun} {number}" for number in range(count)]


def run_job(
    job: Job, source: Source, output: Output, reporting: Reporting, warnings: list[str]
) -> None:
    paths = output.paths(len(job.names))
    _check_destinations(source, paths, reporting.plot)
    trace, position, started = Trace(), 0, time.perf_counter()
    with ExitStack() as stack:
        interrupts = stack.enter_context(Interrupts())
        page = reporting.plot and stack.enter_context(new_file(reporting.plot, output.force))
        with (
            output.open(source, job.names, job.encoding) as write,
            progress_bar(source.length, source.sample_rate, reporting.quiet) as show,
        ):
            blocks = source.read(_block_size(source, is_plotted=bool(page)))
            for block in job.transform(interrupts.until_first(blocks)):
                if not len(block.samples):
                    continue
                write(block)
                position += len(block.samples)
                interrupts.has_begun = True
                show(position)
                if page:
                    trace.add(position, block.samples, job.metrics())
            if not position:
                empty = ValueError(f"{source.name} holds no samples; check what wrote it")
                raise KeyboardInterrupt if interrupts.occurred else empty
        elapsed = time.perf_counter() - started
        if page and reporting.plot:
            draw(page, reporting.plot.suffix[1:].lower(), trace, source, job.names)

    metrics = job.metrics()
    if metrics.get("warming_up"):
        logger.warning("the input ended during a warm-up, so the last components are provisional")
    summary = {
        "input": source.name,
        "outputs": [str(path) for path in paths],
        "channels": source.channels,
        "columns": list(source.column_names),
        "samples": position,
        "sample_rate": source.sample_rate,
        "elapsed_seconds": round(elapsed, 3),
        "interrupted": interrupts.occurred,
        "warnings": warnings,
        "metrics": metrics,
    }
    if reporting.as_json:
        print(json.dumps(summary), file=sys.stderr if str(output.path) == "-" else sys.stdout)
    elif sys.stderr.isatty() and not reporting.quiet:
        for line in describe(summary):
            say(line)
    if interrupts.occurred and not source.live:
        say(f"interrupted: the output holds the first {position} samples")
        raise typer.Exit(130)


def describe(summary: dict[str, Any]) -> Iterator[str]:
    samples, rate, metrics = summary["samples"], summary["sample_rate"], summary["metrics"]
    amount = f"{samples / rate:,.1f} s" if rate else f"{samples:,} samples"
    written = ", ".join(summary["outputs"])
    yield f"Wrote {written}: {amount} from {summary['channels']} channels."
    if columns := summary["columns"]:
        yield f"Channels: {', '.join(columns[:20])}{', ...' * (len(columns) > 20)}"
    if "talkers" in metrics:
        yield f"Talkers found: {metrics['talkers']}"
    for number, azimuth in enumerate(metrics.get("azimuths") or []):
        if azimuth is not None:
            yield f"Output {number} comes from {azimuth:.0f} degrees."
    if "explained_variance" in metrics:
        yield f"Variance explained at the end: {metrics['explained_variance']:.1%}"
    if metrics.get("alarms"):
        yield f"Change alarms: {metrics['alarms']}, the last at sample {metrics['last_alarm']:,}"


def _check_destinations(source: Source, paths: list[Path], plot: Path | None) -> None:
    if plot and plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"cannot draw {plot}; end its name in .png, .pdf or .svg")
    if plot and not find_spec("matplotlib"):
        raise ValueError("--plot needs matplotlib; run `pip install matplotlib`")
    for path in paths:
        if source.path and path.is_file() and path.samefile(source.path):
            raise ValueError(f"{path} is the input; choose another name for the output")


def _block_size(source: Source, is_plotted: bool) -> int:
    size = max(1, _BLOCK_VALUES // source.channels)
    if is_plotted:
        length = source.length or 30 * (source.sample_rate or _PLOT_POINTS)
        return max(1, min(size, length // _PLOT_POINTS))
    return size
