"""`stream`: run a learner on a server."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal

from typer import BadParameter, Option

from lielearn_service.cli.console import warnings_shown
from lielearn_service.cli.options import (
    DEFAULT_URL,
    DecimalMark,
    Learner,
    MoreSettings,
    Reporting,
    Token,
    Url,
    input_options,
    output_options,
    parse_pairs,
    room_options,
    with_options,
)
lazy from lielearn_service.cli.job import Job, output_names, run_job
lazy from lielearn_service.client import Sessions, connect
lazy from lielearn_service.files.inputs import Input
lazy from lielearn_service.files.outputs import Output
lazy from lielearn_service.files.pipeline import require_finite, run_remote
lazy from lielearn_service.files.source import Block

_AHEAD = 3  # blocks


@with_options(given=input_options, output=output_options, room=room_options, reporting=Reporting)
def stream(
    *,
    url: Url = DEFAULT_URL,
    outputs: Annotated[
        int | None,
        Option("--sources", "--components", "-k", min=1, metavar="K", help="How many to find."),
    ] = None,
    task: Annotated[
        Literal["separate", "subspace", "ica"], Option(help="What to learn.")
    ] = "separate",
    session: Annotated[
        str | None, Option(metavar="ID", help="Continue a stored session, with its settings.")
    ] = None,
    token: Token = None,
    output: "Output",
    given: "Input",
    decimal: DecimalMark = None,
    room: dict[str, Any],
    learner: Learner = "auto",
    more: MoreSettings = None,
    reporting: Reporting,
) -> None:
    """Send a signal through a server, and write what comes back.

    \b
      lielearn stream meeting.wav --url ws://127.0.0.1:8000 --sources 2 -o talkers.wav
      lielearn stream sensors.csv --task subspace --components 3 -o scores.csv
      lielearn stream --device ReSpeaker --channels 6 --rate 16000 --session ID -o talkers.wav
    """
    settings = room | parse_pairs(more)
    if learner != "auto":
        settings["learner"] = learner
    if own := settings.keys() & {"url", "token", "session"}:
        raise BadParameter(f"--{own.pop()} is an option, not a setting")
    if session and (outputs or settings):
        raise BadParameter("a stored session has its own settings; give --session alone")
    if not (session or outputs):
        raise BadParameter("give --sources, --components or --session")
    if session:
        task = Sessions(url, token).get(session)["settings"]["task"]
    is_sound = task == "separate"

    with (
        warnings_shown() as warnings,
        replace(given, decimal=decimal).open(is_sound=is_sound) as source,
    ):
        # A stored session has these already, and must agree with them.
        known = {"channels": source.channels, "sample_rate": source.sample_rate}
        known = _given(known | {"select": given.channel_numbers(source) if is_sound else None})
        if not session:
            settings |= known | {"task": task, "outputs": outputs, "encoding": source.encoding}
            if is_sound:  # floats come back, so that clipping is counted, or avoided, on this side
                settings["output_encoding"] = "pcm_f32le"
        with connect(url, token=token, session=session, **_given(settings)) as remote:
            applied, select = remote.settings, remote.settings["select"]
            for name, ours in known.items():
                theirs = applied[name]
                if name == "select":
                    theirs = theirs or list(range(source.channels))
                if theirs and ours != theirs:
                    raise ValueError(
                        f"the session has {name} {theirs}, but {source.name} has {ours}; "
                        "use another session"
                    )

            def transform(blocks: Iterator["Block"]) -> Iterator["Block"]:
                blocks = require_finite(blocks, source, may_miss=task == "subspace", select=select)
                # A live reply must not wait for the next block, nor a plot's readings run ahead.
                return run_remote(remote, blocks, 0 if source.live or reporting.plot else _AHEAD)

            job = Job(
                transform,
                lambda: remote.metrics,
                output_names(source, applied["outputs"], applied.get("output", "talkers"), select),
                source.encoding if is_sound else applied["output_encoding"],
            )
            run_job(job, source, output, reporting, warnings)


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}
