"""Options that several commands share."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

lazy from lielearn_service.files.inputs import Input
lazy from lielearn_service.files.outputs import Output
lazy from lielearn_service.pcm import FORMATS, Encoding

type Command = Callable[..., None]

Force = Annotated[bool, Option("--force", "-f", help="Replace files that exist.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Url = Annotated[str, Option(metavar="ws://HOST:PORT", envvar="LIELEARN_URL", help="The server.")]
Token = Annotated[
    str | None, Option(envvar="LIELEARN_TOKEN", show_envvar=True, help="The server's token.")
]
Learner = Annotated[Literal["auto", "mec", "nishimori"], Option(help="The learning rule.")]
DecimalMark = Annotated[
    Literal[".", ","] | None, Option(help="A table's decimal mark, where that is in doubt.")
]
MoreSettings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Any other setting, as in --set memory=500."),
]
DEFAULT_URL = "ws://127.0.0.1:8000"


def with_options(**groups: Callable[..., object]) -> Callable[[Command], Command]:
    """Give a command the options of each group, and pass it what the group makes of them."""
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def decorate(command: Command) -> Command:
        def expanded(**values: Any) -> None:
            for name, group in groups.items():
                values[name] = group(**{member: values.pop(member) for member in members[name]})
            command(**values)

        parameters = [
            member.replace(kind=member.KEYWORD_ONLY)
            for name, own in inspect.signature(command).parameters.items()
            for member in (members[name].values() if name in groups else [own])
        ]
        expanded.__name__, expanded.__doc__ = command.__name__, command.__doc__
        expanded.__annotations__ = {member.name: member.annotation for member in parameters}
        vars(expanded)["__signature__"] = inspect.Signature(parameters)
        return expanded

    return decorate


def input_options(
    path: Annotated[
        Path | None, Argument(metavar="IN", help="A file, or - for standard input.")
    ] = None,
    select: Annotated[
        str, Option(metavar="1,2,3,4", help="Channels to use, from 0; or a table's column names.")
    ] = "",
    device: Annotated[
        str | None, Option(metavar="NAME", help="Record from one of `lielearn devices` instead.")
    ] = None,
    seconds: Annotated[
        float | None, Option(min=0.001, metavar="S", help="Stop after this much input.")
    ] = None,
    channels: Annotated[
        int | None, Option(min=1, metavar="N", help="Channels of raw PCM or a device.")
    ] = None,
    rate: Annotated[
        int | None, Option(min=1, metavar="HZ", help="Samples a second, where IN does not say.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="IN is raw PCM: pcm_s16le, pcm_f32le, ...")
    ] = None,
) -> "Input":
    return Input(
        path=path,
        device=device,
        channels=channels,
        sample_rate=rate,
        encoding=_encoding(encoding, "--encoding"),
        select=split_list(select),
        seconds=seconds,
    )


def output_options(
    out: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            readable=False,
            help="A .wav, .flac, .raw, .npy, .csv or .tsv file, or - for standard output.",
        ),
    ],
    split: Annotated[
        bool, Option("--split", help="A file for each output: OUT-0.wav, OUT-1.wav, ...")
    ] = False,
    output_format: Annotated[
        Literal["wav", "flac", "raw", "npy", "csv", "tsv"] | None,
        Option(metavar="NAME", help="The format, where OUT has no suffix; by default IN's."),
    ] = None,
    output_encoding: Annotated[
        str | None, Option(metavar="NAME", help="By default IN's for talkers, otherwise floats.")
    ] = None,
    force: Force = False,
) -> "Output":
    encoding = _encoding(output_encoding, "--output-encoding")
    return Output(path=out, format=output_format, encoding=encoding, split=split, force=force)


@dataclass(frozen=True)
class Reporting:
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the run on one page: .png, .pdf or .svg.")
    ] = None
    as_json: Json = False
    quiet: Annotated[bool, Option("--quiet", "-q", help="No progress bar or summary.")] = False


def room_options(
    latency_ms: Annotated[
        float | None, Option(metavar="MS", help="Delay of live output, from 4.  [default: 128]")
    ] = None,
    reference: Annotated[
        int | None, Option(metavar="CHANNEL", help="The microphone that outputs sound like.")
    ] = None,
    geometry: Annotated[
        str | None,
        Option(
            metavar="ARRAY",
            help="To find directions: respeaker-4, respeaker-6, circle:RADIUS, line:SPACING or "
            "[[x, y], ...], in metres.",
        ),
    ] = None,
    directions: Annotated[
        str, Option(metavar="40,,160", help="An azimuth for each output; leave one out for any.")
    ] = "",
) -> dict[str, Any]:
    """The separator's settings, of those that were given."""
    azimuths = [split_numbers(part, float, "--directions") for part in directions.split(",")]
    settings = {
        "latency_ms": latency_ms,
        "reference": reference,
        "geometry": geometry and _value(geometry),
        "directions": [next(iter(given), None) for given in azimuths] if directions else None,
    }
    return {name: value for name, value in settings.items() if value is not None}


def split_list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def split_numbers(text: str, kind: type[int | float], option: str) -> list[float]:
    try:
        return [kind(part) for part in split_list(text)]
    except ValueError:
        raise BadParameter(f"{option} takes numbers with commas between them") from None


def parse_pairs(pairs: list[str] | None) -> dict[str, Any]:
    if not all("=" in pair for pair in pairs or []):
        raise BadParameter("--set takes NAME=VALUE")
    return {name: _value(text) for name, text in (pair.split("=", 1) for pair in pairs or [])}


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _encoding(name: str | None, option: str) -> "Encoding | None":
    if name is not None and name not in FORMATS:
        raise BadParameter(f"{option} is one of {', '.join(FORMATS)}")
    return next((known for known in FORMATS if known == name), None)
