"""`lielearn serve`. Defaults, limits and `LIELEARN_*` variables are those of config.py."""

from pathlib import Path
from typing import Annotated

from typer import Option
lazy from pydantic import ValidationError

lazy from lielearn_service.config import Config
lazy from lielearn_service.protocol.base import describe
lazy from lielearn_service.server import run
lazy from lielearn_service.store import StoreError


def serve(
    host: Annotated[str | None, Option(help="Address to listen on (127.0.0.1).")] = None,
    port: Annotated[int | None, Option(help="Port (8000); 0 takes a free one.")] = None,
    data_dir: Annotated[Path | None, Option(help="Folder of the SQLite store.")] = None,
    store: Annotated[str | None, Option(help="valkey://HOST:PORT, in place of SQLite.")] = None,
    token: Annotated[str | None, Option(help="Bearer tokens, separated by commas.")] = None,
    token_file: Annotated[Path | None, Option(help="File of tokens; made if missing.")] = None,
    allow_anonymous: Annotated[
        bool | None, Option("--allow-anonymous", help="Listen beyond loopback with no token.")
    ] = None,
    allowed_hosts: Annotated[str | None, Option(help="Host names, separated by commas.")] = None,
    allowed_origins: Annotated[str | None, Option(help="Sites whose pages may call.")] = None,
    tls_cert: Annotated[Path | None, Option(help="PEM certificate chain.")] = None,
    tls_key: Annotated[Path | None, Option(help="Its private key.")] = None,
    log_format: Annotated[str | None, Option(help="text or json.")] = None,
    log_level: Annotated[str | None, Option(help="debug, info, warning or error.")] = None,
    warm_up: Annotated[bool | None, Option(help="Compile before /readyz passes (yes).")] = None,
    checkpoint_interval: Annotated[float | None, Option(help="Seconds between saves (2).")] = None,
    drain_delay: Annotated[float | None, Option(help="Seconds unready before closing (0).")] = None,
    idle_timeout: Annotated[float | None, Option(help="Seconds of sending nothing (60).")] = None,
    send_timeout: Annotated[float | None, Option(help="Seconds of reading nothing (30).")] = None,
    max_sessions: Annotated[int | None, Option(help="Stored sessions (10000).")] = None,
    max_streams: Annotated[int | None, Option(help="Live streams (500).")] = None,
    max_memory_mb: Annotated[int | None, Option(help="MiB for all streams (4096).")] = None,
    max_message_mb: Annotated[int | None, Option(help="MiB in a message (16).")] = None,
    max_checkpoint_mb: Annotated[int | None, Option(help="MiB in an import (256).")] = None,
    cores: Annotated[float | None, Option(help="Cores that streams may fill (all).")] = None,
) -> None:
    """Run the server and its dashboard.

    Each option is also a variable: --data-dir is LIELEARN_DATA_DIR.

    \b
    Examples:
      lielearn serve
      lielearn serve --host 0.0.0.0 --token-file token.txt
    """
    given = {name: value for name, value in locals().items() if value is not None}

    try:
        run(Config(**given))
    except ValidationError as error:
        raise ValueError(describe(error.errors())) from None
    except StoreError as error:
        raise ValueError(str(error)) from None
