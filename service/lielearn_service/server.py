"""Runs the application under uvicorn: as the process's one job, or on a thread for a while."""

import asyncio
import gc
import logging
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from ssl import SSLError
from typing import Any

import uvicorn
from threadpoolctl import threadpool_limits

from lielearn_service.api.app import create_app
from lielearn_service.api.replica import Replica
from lielearn_service.api.transport import ReadAhead
from lielearn_service.config import MEBIBYTE, Config
from lielearn_service.logs import set_up_logging

_UNREAD_MS = 180_000  # after which the kernel drops a peer that takes nothing that we send

logger = logging.getLogger("lielearn")


class Server(uvicorn.Server):
    """Raises ValueError, OSError or StoreError, with a printable message, if it cannot start."""

    def __init__(self, config: Config, on_warm: Callable[[], None] = lambda: None) -> None:
        self.url: Future[str] = Future()
        self._replica = Replica(config, on_warm)
        if config.tls_key and not config.tls_cert:
            raise ValueError("a TLS key needs its certificate: give --tls-cert too")
        super().__init__(
            uvicorn.Config(
                create_app(self._replica),
                lifespan="off",
                log_config=None,
                server_header=False,
                ssl_certfile=config.tls_cert,
                ssl_keyfile=config.tls_key,
                timeout_graceful_shutdown=2,
                timeout_keep_alive=75,  # longer than a proxy's, so that it is the one to close
                ws=ReadAhead,
                ws_max_size=config.max_message_mb * MEBIBYTE,
                ws_per_message_deflate=False,  # costs more than the learner, and saves a tenth
                ws_ping_interval=None,  # a pong queues behind the samples; idleness is timed
            )
        )
        try:
            self.config.load()
        except SSLError:
            raise ValueError("the TLS certificate and key must be a matching PEM pair") from None

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        config = self._replica.config
        with _listen(config.host, config.port) as listener:
            async with self._replica.running():
                await super().serve([listener])

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        host, port = self.servers[0].sockets[0].getsockname()[:2]
        scheme = "https" if self.config.ssl else "http"
        self.url.set_result(f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}")
        logger.info("listening on %s", self.url.result())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Before uvicorn's own, which closes every socket without a word.
        await self._replica.drain()
        await asyncio.sleep(0.1)
        await super().shutdown(sockets)
        logger.info("stopped")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise OSError(f"cannot listen on {host}:{port}: {cause}; try --host or --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNREAD_MS)
    return listener


def _freeze() -> None:
    """A full collection over all that was imported or compiled would hold up every stream."""
    gc.collect()
    gc.freeze()


def run(config: Config) -> None:
    """Serve until SIGTERM or Ctrl-C, with the whole process tuned for it."""
    set_up_logging(config.log_level, as_json=config.log_format == "json")
    server = Server(config, on_warm=_freeze)
    # The event loop must get the interpreter back quickly from a stream on a thread.
    sys.setswitchinterval(0.0005)
    _freeze()
    # uvicorn raises the signal again when it has finished, which would hide a clean exit.
    signal.signal(signal.SIGTERM, server.handle_exit)
    signal.signal(signal.SIGINT, server.handle_exit)
    with threadpool_limits(1):  # streams run side by side already
        server.run()


@contextmanager
def local_server(**settings: Any) -> Iterator[str]:
    """Serve on a thread, on a free loopback port and a temporary store, and give the URL.

    `settings` are those of Config. The environment's `LIELEARN_*` variables are ignored.
    """
    with tempfile.TemporaryDirectory(prefix="lielearn-") as folder:
        defaults = Config.model_construct(port=0, data_dir=Path(folder), warm_up=False)
        server = Server(Config(**dict(defaults) | settings))

        def serve() -> None:
            try:
                server.run()
            except BaseException as error:
                server.url.set_exception(error)

        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield server.url.result()
        finally:
            server.should_exit = True
            thread.join()
