"""The same stream for programs without an event loop: it runs on a thread of its own."""

import asyncio
import queue
import threading
from collections.abc import AsyncIterator, Coroutine, Iterable, Iterator
from concurrent.futures import Future
from typing import Any

import numpy as np

from lielearn.arrays import Array
from lielearn_service.client.sessions import Json
from lielearn_service.client.stream import AsyncStream


class LoopThread:
    """An event loop that keeps the socket alive while the caller does other things."""

    def __init__(self) -> None:
        self._started: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._live()), daemon=True)
        self._thread.start()
        self._loop, self._stopping = self._started.result()

    async def _live(self) -> None:
        stopping = asyncio.Event()
        self._started.set_result((asyncio.get_running_loop(), stopping))
        await stopping.wait()

    def run[Result](self, work: Coroutine[Any, Any, Result]) -> Result:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()


class BlockingStream:
    """AsyncStream's methods and attributes, without `await`."""

    def __init__(self, stream: AsyncStream, thread: LoopThread) -> None:
        self._stream = stream
        self._run = thread.run
        self.session = stream.session
        self.latency = stream.latency

    @property
    def settings(self) -> Json:
        return self._stream.settings

    @property
    def metrics(self) -> Json:
        return self._stream.metrics

    @property
    def summary(self) -> Json:
        return self._stream.summary

    @property
    def lost(self) -> int:
        return self._stream.lost

    @property
    def lag(self) -> float:
        return self._stream.lag

    def pipe(self, blocks: Array | Iterable[Array], *, aligned: bool = True) -> Iterator[Array]:
        """Blocks are read on another thread, so that a slow source holds no output back."""
        source = blocks if isinstance(blocks, np.ndarray) else _read_on_thread(iter(blocks))
        outputs = self._stream.pipe(source, aligned=aligned)

        async def take() -> Array | None:
            return await anext(outputs, None)

        while (output := self._run(take())) is not None:
            yield output

    def process(self, samples: Array) -> Array:
        return self._run(self._stream.process(samples))

    def send(self, samples: Array) -> None:
        self._run(self._stream.send(samples))

    def receive(self) -> Array:
        return self._run(self._stream.receive())

    def finish(self) -> Array:
        return self._run(self._stream.finish())

    def update(self, **changes: Any) -> None:
        self._run(self._stream.update(**changes))

    def model(self) -> dict[str, Array]:
        return self._run(self._stream.model())

    def reset(self) -> None:
        self._run(self._stream.reset())

    def gap(self, samples: int) -> None:
        self._run(self._stream.gap(samples))


async def _read_on_thread(blocks: Iterator[Array]) -> AsyncIterator[Array]:
    """The thread is a daemon, as a pool's is not: a read that never returns cannot block exit."""
    requests: queue.SimpleQueue[Future[Array | None] | None] = queue.SimpleQueue()

    def read() -> None:
        while (request := requests.get()) and request.set_running_or_notify_cancel():
            try:
                request.set_result(next(blocks, None))
            except BaseException as error:
                request.set_exception(error)

    threading.Thread(target=read, daemon=True).start()
    try:
        while True:
            request: Future[Array | None] = Future()
            requests.put(request)
            if (block := await asyncio.wrap_future(request)) is None:
                return
            yield block
    finally:
        requests.put(None)
