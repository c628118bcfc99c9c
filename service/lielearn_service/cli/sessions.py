"""`sessions`: look after a server's stored sessions."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from lielearn_service.cli.console import print_table, say
from lielearn_service.cli.options import DEFAULT_URL, Force, Json, Token, Url, with_options
lazy from lielearn_service.client import Sessions
lazy from lielearn_service.files.outputs import new_file

app = Typer(
    help="""List, export, import and delete a server's sessions.

\b
  lielearn sessions list
  lielearn sessions export ID -o kitchen.checkpoint
  lielearn sessions import ID kitchen.checkpoint
  lielearn sessions delete ID
"""
)
Id = Annotated[str, Argument(metavar="ID", help="As `lielearn sessions list` shows it.")]


def server_options(url: Url = DEFAULT_URL, token: Token = None) -> "Sessions":
    return Sessions(url, token)


@app.command("list")
@with_options(server=server_options)
def list_sessions(server: "Sessions", as_json: Json = False) -> None:
    """List the sessions."""
    sessions = server.list()
    if as_json:
        print(json.dumps(sessions))
    elif sessions:
        shown = ("name", "task", "channels", "outputs")
        print_table(
            [
                {"id": session["id"]}
                | {name: session["settings"].get(name) or "-" for name in shown}
                | {"position": session["position"]}
                for session in sessions
            ]
        )
    else:
        say("The server has no sessions.")


@app.command()
@with_options(server=server_options)
def export(
    session: Id,
    output: Annotated[Path, Option("--output", "-o", help="A file, or - for standard output.")],
    server: "Sessions",
    force: Force = False,
) -> None:
    """Save what a session has learned."""
    with new_file(output, force) as file:
        file.write(server.export_checkpoint(session))


@app.command("import")
@with_options(server=server_options)
def import_checkpoint(
    session: Id,
    file: Annotated[Path, Argument(metavar="FILE", help="What `export` wrote.")],
    server: "Sessions",
) -> None:
    """Replace what a session has learned."""
    server.import_checkpoint(session, file.read_bytes())


@app.command()
@with_options(server=server_options)
def delete(
    sessions: Annotated[list[str], Argument(metavar="ID...", help="One or more sessions.")],
    server: "Sessions",
) -> None:
    """Delete sessions and all that they have learned."""
    for session in sessions:
        server.delete(session)
