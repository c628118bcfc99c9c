"""One websocket's life: pump messages through a stream, keep house, and end with a reason."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from time import monotonic, thread_time
from typing import NoReturn

from pydantic_core import to_json
from starlette.types import Receive, Send

from lielearn_service.api.capacity import Usage
from lielearn_service.api.keeper import Keeper
from lielearn_service.api.refusals import as_refusal, close
from lielearn_service.api.replica import Replica
from lielearn_service.errors import ServiceError
from lielearn_service.protocol import messages, parse_message
from lielearn_service.protocol.messages import Event, model_message
from lielearn_service.store import Session, StoreError
from lielearn_service.stream import Stream

_TURN = 0.001  # seconds of the event loop that a stream may use before others have theirs
_THREAD_ABOVE = 0.002  # a message expected to take longer goes to a thread
_THREAD_TURN = 0.05
_SHORT_MESSAGE = 8192  # bytes
_QUICK_TO_COPY = 32 << 20  # a learner's footprint
_LINGER = 60.0  # how long a client that has stopped reading has to learn why it was closed
_LAST_ACK = 1.0
_UNACKNOWLEDGED = 15.0


class Connection:
    def __init__(
        self,
        replica: Replica,
        usage: Usage,
        stream: Stream,
        session: Session | None,
        receive: Receive,
        send: Send,
    ) -> None:
        self.keeper = Keeper(replica, session, stream) if session else None
        self._replica = replica
        self._usage = usage
        self._stream = stream
        self._receive = receive
        self._send = send
        loop = asyncio.get_running_loop()
        self._cause: asyncio.Future[ServiceError | None] = loop.create_future()
        self._saved: asyncio.Future[None] = loop.create_future()
        # The stream is touched on the event loop, or on one thread that holds this lock.
        self._lock = asyncio.Lock()
        self._on_thread = False
        self._cost_per_byte = 0.0
        self._cost_of_step = 0.0  # of a slow message that completes a block, however short it is
        # The longest message that an unsettled stream may take on the event loop.
        quick = replica.config.warm_up and replica.warm and stream.settings.STARTS_QUICKLY
        self._safe_size = _SHORT_MESSAGE if quick else 0
        self._busy = False
        self._since = monotonic()  # when the pump last began to work, or to wait
        self._sending_since: float | None = None
        self._caught_up = (self._since, stream.position)
        self._counted = (stream.position, 0.0)

    async def run(self) -> ServiceError | None:
        """Serve the socket to its end, and return the refusal that ended it, if one did."""
        replica, task = self._replica, self._stream.settings.task
        jobs = [self._pump(), self._keep_house()]
        if self.keeper:
            jobs += [self._keep_saving(self.keeper), self._follow_store(self.keeper)]
        tasks = [asyncio.create_task(job) for job in jobs]
        for each in tasks:
            each.add_done_callback(self._job_done)
        replica.connections.add(self)
        replica.metrics.streams.labels(task).inc()
        try:
            cause = await self._cause
            # Again and again, as a library may lose a cancellation.
            while running := [each for each in tasks if each.cancel()]:
                await asyncio.wait(running, timeout=0.1)
            await self._save_last()
        finally:
            for each in tasks:
                each.cancel()
            self._count()
            replica.connections.discard(self)
            replica.metrics.streams.labels(task).dec()
            self._saved.set_result(None)
        if cause:
            replica.metrics.refused(cause)
        await self._close(cause)
        return cause

    async def _close(self, cause: ServiceError | None) -> None:
        async def discard() -> None:  # a client that is stuck sending would never read on
            while (await self._receive())["type"] != "websocket.disconnect":
                pass

        discarding = asyncio.create_task(discard())
        try:
            with suppress(TimeoutError, OSError, RuntimeError):
                async with asyncio.timeout(1 if self._replica.draining else _LINGER):
                    await self._tell_news()
                    await close(self._send, cause)
        finally:
            discarding.cancel()

    def end(self, cause: ServiceError | None) -> asyncio.Future[None]:
        """Begin to close. The future is done once the last checkpoint has been dealt with."""
        if not self._cause.done():
            self._cause.set_result(cause)
        return self._saved

    @property
    def lag(self) -> float:
        """Seconds by which the reply in hand is late."""
        if not self._busy:
            return self._replica.loop_delay
        now, (then, position) = monotonic(), self._caught_up
        rate = self._stream.settings.sample_rate
        backlog = now - then - (self._stream.position - position) / rate if rate else 0.0
        return max(backlog, now - self._since) + self._replica.loop_delay

    async def model(self) -> str:
        async with self._lock:
            position, matrices = self._stream.position, self._stream.learner.model()
        return await asyncio.to_thread(model_message, position, matrices)

    async def adopt(self, session: Session) -> None:
        """Take on settings that were changed in the store."""
        if self.keeper:
            self.keeper.heard(session)
            async with self._lock:
                wanted = self.keeper.wanted
                if wanted != self._stream.final_settings.changeable_part():
                    self._stream.update(wanted, requested=False)

    def _job_done(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            error = task.exception()
            cause = None if error is None or isinstance(error, OSError) else as_refusal(error)
            self.end(copy(cause))  # with no traceback, whose cycle would keep the learner alive

    # Messages

    async def _pump(self) -> None:
        """The path of every message, kept short: no timer, task or lock for a small one."""
        stream, usage, replica, receive = self._stream, self._usage, self._replica, self._receive
        await self._emit(stream.ready(self.keeper.session.id if self.keeper else None))
        turn_began = monotonic()
        while True:
            message = await receive()
            now = monotonic()
            if now - self._since > _TURN + 3 * replica.loop_delay:  # nothing was waiting
                self._caught_up, turn_began = (now, stream.position), now
            self._busy, self._since = True, now
            usage.messages += 1
            if (data := message.get("bytes")) is not None:
                await self._feed(data)
            elif message["type"] == "websocket.disconnect" or await self._obey(message["text"]):
                return
            self._busy, self._since = False, monotonic()
            if self._since - turn_began > _TURN:
                await asyncio.sleep(0)  # receiving a message that is already here never yields
                turn_began = self._since = monotonic()

    async def _feed(self, data: bytes) -> None:
        stream, usage, size = self._stream, self._usage, len(data)
        if size > usage.largest_message:
            self._replica.capacity.reserve_message(usage, size)
        spent, expected = usage.cpu_seconds, size * self._cost_per_byte
        usage.threaded = expected > _THREAD_ABOVE
        slow_step = self._cost_of_step > _THREAD_ABOVE and stream.completes_block(size)
        if usage.threaded or slow_step or (size > self._safe_size and not stream.settled):
            await self._feed_on_thread(stream.feed(data))
        else:
            began = thread_time()
            for item in stream.feed(data):
                if item is not None or stream.learner.behind:
                    usage.cpu_seconds += thread_time() - began
                    # A reply leaves only when the loop has a turn.
                    await (asyncio.sleep(0) if item is None else self._emit(item))
                    began = thread_time()
            usage.cpu_seconds += thread_time() - began
        cost = usage.cpu_seconds - spent
        # Running means: in the first a long message counts for more, and in the second one
        # hiccup does not send the next step to a thread.
        self._cost_per_byte += (cost - expected) / (size + 65536)
        if slow_step or cost > _THREAD_ABOVE:
            self._cost_of_step += (cost - self._cost_of_step) / 4

    async def _feed_on_thread(self, items: Iterator[bytes | Event | None]) -> None:
        def take_a_turn() -> tuple[list[bytes | Event], bool]:
            began, taken, more = thread_time(), [], False
            for item in items:
                if item is not None:
                    taken.append(item)
                elif more := len(taken) >= 16 or thread_time() - began > _THREAD_TURN:
                    break
            self._usage.cpu_seconds += thread_time() - began
            return taken, more

        more = True
        while more:
            taken, more = await self._in_thread(take_a_turn)
            for item in taken:
                await self._emit(item)

    async def _in_thread[Result](self, work: Callable[[], Result]) -> Result:
        def flagged() -> Result:
            try:
                return work()
            finally:
                self._on_thread = False

        async with self._lock:
            self._on_thread = True
            return await asyncio.get_running_loop().run_in_executor(self._replica.threads, flagged)

    async def _emit(self, item: bytes | Event | str) -> None:
        if isinstance(item, bytes):
            message = {"type": "websocket.send", "bytes": item}
        else:
            if isinstance(item, dict) and item["type"] == "metrics":
                item["lag_ms"] = round(1000 * self.lag, 2)
            text = item if isinstance(item, str) else to_json(item, inf_nan_mode="null").decode()
            message = {"type": "websocket.send", "text": text}
        self._sending_since = self._sending_since or monotonic()
        await self._send(message)
        self._sending_since = None

    async def _obey(self, text: str) -> bool:
        """Act on a text message, and say whether it was the last."""
        stream, keeper = self._stream, self.keeper
        match parse_message(text):
            case messages.Ack(position=position):
                stream.history.acknowledge(position)
            case messages.Keepalive():
                await self._emit({"type": "keepalive"})
            case messages.Update(changes=changes):
                await self._in_thread(lambda: stream.update(changes, requested=True))
                if keeper:
                    applied = stream.settings.changeable_part()
                    keeper.unsaved_changes |= {n: applied[n] for n in applied if n in changes}
                    await keeper.save_promptly()
            case messages.Reset():
                await self._in_thread(stream.reset)
            case messages.Gap(samples=count):
                await self._in_thread(lambda: stream.gap(count))
            case messages.AskModel():
                await self._emit(await self.model())
            case messages.AskCheckpoint() if keeper:
                await self._in_thread(stream.checkpoint)
                await keeper.save_promptly()
            case messages.Finish():
                await self._finish()
                return True
        await self._tell_news()
        return False

    async def _finish(self) -> None:
        stream = self._stream
        if tail := await self._in_thread(stream.finish):
            await self._emit(tail)
        if self.keeper:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LAST_ACK):
                    while stream.history.unacknowledged and (
                        text := (await self._receive()).get("text")
                    ):
                        if isinstance(message := parse_message(text), messages.Ack):
                            stream.history.acknowledge(message.position)
            await self.keeper.save()
        await self._tell_news()
        await self._emit(
            {
                "type": "summary",
                "position": stream.position,
                "samples": stream.position - stream.first_position,
                "clipped": stream.clipped,
                "cpu_seconds": self._usage.cpu_seconds,
                "warnings": stream.warnings,
            }
        )

    async def _tell_news(self) -> None:
        """Send what happened outside `feed`."""
        if self._on_thread:
            return
        keeper = self.keeper
        if keeper and keeper.failure:
            self._stream.warn("store_unavailable", f"learning is not being saved: {keeper.failure}")
        events = self._stream.take_events()
        if keeper and keeper.stored_start is not None:
            events.append({"type": "checkpoint", "position": keeper.stored_start})
            keeper.stored_start = None
        for event in events:
            await self._emit(event)

    # Chores

    async def _keep_house(self) -> NoReturn:
        """Never sends while a send is stuck, and never waits long, so that it can end a stall."""
        config, stream = self._replica.config, self._stream
        tick = min(1.0, config.idle_timeout / 4, config.send_timeout / 4)
        while True:
            await asyncio.sleep(tick)
            self._count()
            if stream.settled:
                self._usage.measure(stream.position, stream.settings.sample_rate)
            now = monotonic()
            if self._sending_since is not None:
                if now - self._sending_since > config.send_timeout:
                    raise ServiceError("not_reading", f"nothing read for {config.send_timeout:g} s")
            elif self._busy and now - self._since > tick:
                with suppress(TimeoutError):
                    async with asyncio.timeout(tick):
                        await self._emit({"type": "keepalive"})
            elif not self._busy and now - self._since > config.idle_timeout:
                message = f"nothing sent for {config.idle_timeout:g} s; `keepalive` holds a socket"
                raise ServiceError("idle", message)

    async def _keep_saving(self, keeper: Keeper) -> NoReturn:
        stream, interval = self._stream, self._replica.config.checkpoint_interval
        version, waited = 0, 0.0
        while True:
            await asyncio.sleep(interval)
            async with self._lock:
                # Counted in rounds, since a round may have waited long for a compiler.
                stuck = stream.history.unacknowledged and stream.history.version == version
                version, waited = stream.history.version, waited + interval if stuck else 0.0
                if waited > _UNACKNOWLEDGED:
                    stream.warn("unacknowledged", "learning is not being saved: send `ack`")
                stream.checkpoint(at_once=stream.settings.footprint < _QUICK_TO_COPY)
            await keeper.save()
            await self._tell_news()

    async def _follow_store(self, keeper: Keeper) -> NoReturn:
        while True:
            await self.adopt(await self._replica.store.changed(keeper.session))
            await keeper.save_promptly()
            await self._tell_news()

    async def _save_last(self) -> None:
        if self.keeper:
            if not self._on_thread:
                await asyncio.to_thread(self._stream.checkpoint)
            with suppress(StoreError):
                await self.keeper.save()

    def _count(self) -> None:
        metrics, task = self._replica.metrics, self._stream.settings.task
        before, self._counted = self._counted, (self._stream.position, self._usage.cpu_seconds)
        metrics.samples.labels(task).inc(self._counted[0] - before[0])
        metrics.processing.labels(task).inc(self._counted[1] - before[1])
