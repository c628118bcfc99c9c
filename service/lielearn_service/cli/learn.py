"""`separate`, `track` and `ica`: run a learner in this process."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal

from typer import Option
lazy import numpy as np

from lielearn_service.cli.console import compiling_announced, warnings_shown
from lielearn_service.cli.options import (
    DecimalMark,
    Learner,
    MoreSettings,
    Reporting,
    input_options,
    output_options,
    parse_pairs,
    room_options,
    split_numbers,
    with_options,
)
lazy from lielearn.ica import Unmixer
lazy from lielearn.online import OnlineLearner
lazy from lielearn.rooms import Separator
lazy from lielearn.subspace import Tracker
lazy from lielearn_service.cli.job import Job, output_names, run_job
lazy from lielearn_service.files.inputs import Input
lazy from lielearn_service.files.outputs import Output
lazy from lielearn_service.files.pipeline import rehearse, require_finite, run_learner, warm_up
lazy from lielearn_service.files.source import Block, Source
lazy from lielearn_service.pcm import FORMATS

Components = Annotated[
    int, Option("--components", "-k", min=1, metavar="K", help="How many to find.")
]

# The library's names for what the user knows as options or as properties of the input.
_WORDS = {
    "n_sources": "--sources",
    "n_components": "--components",
    "n_channels": "the number of channels",
    "sample_rate": "the sample rate",
    "latency_ms": "--latency-ms",
}


@with_options(given=input_options, output=output_options, room=room_options, reporting=Reporting)
def separate(
    *,
    sources: Annotated[
        int, Option("--sources", "-k", min=1, metavar="K", help="The most talkers to expect.")
    ],
    output: "Output",
    given: "Input",
    live: Annotated[
        bool, Option("--live", help="Never look ahead in a file, as if it were a pipe.")
    ] = False,
    room: dict[str, Any],
    learner: Learner = "auto",
    reporting: Reporting,
) -> None:
    """Separate the talkers that a microphone array heard.

    A file's opening seconds are learned first, so that its first words come apart too.

    \b
      lielearn separate meeting.wav --sources 2 -o talkers.wav
      lielearn separate meeting.wav --sources 2 -o talker.wav --split --plot run.png
      lielearn separate --device ReSpeaker --select 1,2,3,4 --sources 2 -o talkers.wav
      arecord -c 4 -r 16000 -f S16_LE | lielearn separate - -k 2 --latency-ms 8 -o - | aplay
    """
    with warnings_shown() as warnings, given.open(is_sound=True) as source, compiling_announced():
        rate, select = source.sample_rate or 0, given.channel_numbers(source)
        settings = {"sample_rate": rate, "learner": learner, "select": select, **room}
        separator = _build(Separator, given, source, sources, settings)

        def transform(blocks: Iterator["Block"]) -> Iterator["Block"]:
            blocks = require_finite(blocks, source, select=select)
            if not (live or source.live):
                blocks = rehearse(separator, blocks, rate)
            return run_learner(separator, blocks)

        names = output_names(source, sources, "talkers")
        job = Job(transform, separator.metrics, names, source.encoding)
        run_job(job, source, output, reporting, warnings)


@with_options(given=input_options, output=output_options, reporting=Reporting)
def track(
    *,
    components: Components,
    output: "Output",
    write: Annotated[
        Literal["projections", "denoised", "residual"], Option(help="What OUT holds.")
    ] = "projections",
    standardize: Annotated[
        bool, Option("--standardize", help="Weigh channels alike; for columns of mixed units.")
    ] = False,
    given: "Input",
    decimal: DecimalMark = None,
    learner: Learner = "auto",
    more: MoreSettings = None,
    reporting: Reporting,
) -> None:
    """Follow the principal subspace of sensors as it changes.

    IN is WAV, NPY or CSV. Empty cells and NaN count as missing. A table's time column is kept.

    \b
      lielearn track sensors.csv --components 3 --standardize -o scores.csv --plot run.png
      lielearn track array.npy --components 4 --write denoised -o clean.npy
      lielearn track array.npy --components 1 --set subspace=minor -o quietest.npy
    """
    settings = {"learner": learner, "output": write, "standardize": standardize}
    given, settings = replace(given, decimal=decimal), settings | parse_pairs(more)
    _analyse(Tracker, given, components, settings, output, reporting, may_miss=True)


@with_options(given=input_options, output=output_options, reporting=Reporting)
def ica(
    *,
    components: Components,
    output: "Output",
    remove: Annotated[
        str, Option(metavar="0,3", help="Write the sensors, less these components.")
    ] = "",
    given: "Input",
    decimal: DecimalMark = None,
    learner: Learner = "auto",
    more: MoreSettings = None,
    reporting: Reporting,
) -> None:
    """Unmix sensors into independent components.

    IN is WAV, NPY or CSV, mixed without echoes: EEG or ECG, say. For talkers, use `separate`.

    \b
      lielearn ica eeg.csv --components 8 -o components.csv --plot components.png
      lielearn ica eeg.csv --components 8 --remove 0,3 -o clean.csv
    """
    settings = {
        "learner": learner,
        "output": "sensors" if remove else "sources",
        "remove": split_numbers(remove, int, "--remove"),
    }
    given, settings = replace(given, decimal=decimal), settings | parse_pairs(more)
    _analyse(Unmixer, given, components, settings, output, reporting)


def _analyse(
    kind: "type[Tracker | Unmixer]",
    given: "Input",
    components: int,
    settings: dict[str, Any],
    output: "Output",
    reporting: Reporting,
    may_miss: bool = False,
) -> None:
    with warnings_shown() as warnings, given.open(is_sound=False) as source, compiling_announced():
        _, dtype, integer = FORMATS[source.encoding]
        settings = {"dtype": np.result_type(dtype, float).name, **settings}
        learner = _build(kind, given, source, components, settings)
        job = Job(
            lambda blocks: run_learner(learner, require_finite(blocks, source, may_miss=may_miss)),
            learner.metrics,
            output_names(source, components, settings["output"]),
            "pcm_f32le" if integer else source.encoding,
        )
        run_job(job, source, output, reporting, warnings)


def _build[Built: OnlineLearner](
    kind: Callable[..., Built],
    given: "Input",
    source: "Source",
    outputs: int,
    settings: dict[str, Any],
) -> Built:
    try:
        learner = kind(source.channels, outputs, **settings)
    except (ValueError, TypeError) as error:
        message = re.sub("|".join(_WORDS), lambda word: _WORDS[word[0]], str(error))
        if re.search("channels|microphones|--components", message):
            plural = "s" * (source.channels > 1)
            message += f" ({source.name} has {source.channels} channel{plural})"
        raise ValueError(message) from None
    if given.device:
        warm_up(kind(source.channels, outputs, **settings), source)
    return learner
