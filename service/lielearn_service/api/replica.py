"""What one server process shares among its requests and sockets."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from time import monotonic

from lielearn_service.api.access import Access
from lielearn_service.api.capacity import Capacity
from lielearn_service.api.metrics import Metrics
from lielearn_service.config import Config
from lielearn_service.errors import ServiceError
from lielearn_service.store import Session, open_store
from lielearn_service.warm_up import separation_cost, warm_up
lazy from lielearn_service.api.connection import Connection

DRAIN_SECONDS = 5.0

logger = logging.getLogger("lielearn")


class Replica:
    def __init__(self, config: Config, on_warm: Callable[[], None]) -> None:
        self.config = config
        self.access = Access(config)
        self.capacity = Capacity(config)
        self.metrics = Metrics()
        url = config.store.get_secret_value() if config.store else None
        self.store = open_store(url, config.data_dir)
        # Up to one for each stream, so that none queues behind another's long message.
        self.threads = ThreadPoolExecutor(config.max_streams, "stream")
        self.connections: set[Connection] = set()
        self.warm = not config.warm_up
        self.draining = False
        self.loop_delay = 0.0  # how long ready work waits for the event loop
        self._on_warm = on_warm

        self.metrics.load.set_function(self.capacity.load)
        self.metrics.lag.set_function(lambda: max((c.lag for c in self.connections), default=0))
        self.metrics.checkpoint_age.set_function(
            lambda: max((c.keeper.unsaved_for for c in self.connections if c.keeper), default=0)
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self.store:
            if not self.warm:
                threading.Thread(target=self._warm_up, daemon=True).start()
            timer = asyncio.create_task(self._time_the_loop())
            try:
                yield
            finally:
                timer.cancel()
                self.threads.shutdown(wait=False, cancel_futures=True)

    def holder(self, session: Session) -> Connection | None:
        """The socket that owns the session, if it is on this replica."""
        for connection in self.connections:
            held = connection.keeper and connection.keeper.session
            if held and (held.id, held.epoch) == (session.id, session.epoch):
                return connection
        return None

    def check_not_draining(self) -> None:
        if self.draining:
            raise _stopping()

    async def drain(self) -> None:
        """Fail readiness, then checkpoint and close every stream."""
        self.draining = True
        await asyncio.sleep(self.config.drain_delay)
        if ends := [connection.end(_stopping()) for connection in self.connections]:
            await asyncio.wait(ends, timeout=DRAIN_SECONDS)

    def _warm_up(self) -> None:
        logger.info("preparing the kernels; the first start ever has to compile them")
        try:
            warm_up()
            self.capacity.separation_cost = separation_cost()
        except Exception:
            logger.exception("the kernels could not be prepared, so the server is not ready")
        else:
            self._on_warm()
            self.warm = True
            logger.info("ready")

    async def _time_the_loop(self) -> None:
        while True:
            due = monotonic() + 0.1
            await asyncio.sleep(0.1)
            self.loop_delay = (self.loop_delay + max(monotonic() - due, 0)) / 2


def _stopping() -> ServiceError:
    return ServiceError("shutting_down", "the server is stopping; connect again to resume")
