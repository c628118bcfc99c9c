"""The service's speed, against a real server process held to one core.

python -m benchmarks.service [--quick] [--only paced,lone] [--duration 300] [--streams 50]
"""

import argparse
import asyncio
import json
import os
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlencode

import numpy as np
import psutil
import uvloop
from threadpoolctl import threadpool_limits
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed
lazy from sklearn.decomposition import IncrementalPCA

from benchmarks.cluster import Replica, free_port
from benchmarks.paced import WORKLOADS, signal
from benchmarks.rows import Row, print_table
from lielearn_service import pcm
from lielearn_service.client import ServiceError, Sessions
from lielearn_service.protocol import parse_settings

INTERFACE = "websocket"
TALKERS = WORKLOADS["separate"]
LOW_LATENCY = TALKERS | {"latency_ms": 8}
SUBSPACE = {"task": "subspace", "channels": 64, "outputs": 4}
# A name, the settings, and the samples in a message: one, 20 ms and a second.
MESSAGES = [
    ("128 ms latency", TALKERS, (1, 320, 16000)),
    ("128 ms latency, 16-bit", TALKERS | {"encoding": "pcm_s16le"}, (320,)),
    ("8 ms latency", LOW_LATENCY, (1, 320, 16000)),
    ("8 channels at 1 kHz", WORKLOADS["ica"], (1, 20, 1000)),
    ("64 channels at 1 kHz", WORKLOADS["subspace"], (1, 20, 1000)),
]


@dataclass(frozen=True)
class Plan:
    duration: float  # seconds of each paced run
    streams: int
    signal_seconds: int  # per round of the unpaced runs
    rounds: int


QUICK, FULL = Plan(2, 4, 4, 1), Plan(10, 50, 30, 3)


@dataclass(frozen=True)
class Server:
    url: str
    sessions: Sessions
    process: psutil.Process

    def cpu_seconds(self) -> float:
        # The clock that clock_getcpuclockid names; psutil counts only in hundredths of a second.
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def mebibytes(self) -> float:
        return self.process.memory_info().rss / 2**20

    @asynccontextmanager
    async def stream(
        self, settings: dict[str, Any], *, stored: bool = True, **options: Any
    ) -> AsyncIterator[ClientConnection]:
        """A stored session's checkpoints are part of the cost."""
        url = f"{self.url.replace('http', 'ws', 1)}/v1/stream?{urlencode(settings)}"
        if stored:
            session = await asyncio.to_thread(self.sessions.create, **settings)
            url = self.sessions.stream_url(session["id"])
        options |= {"compression": None, "ping_interval": None, "proxy": None, "max_size": None}
        async with connect(url, **options) as socket:
            ready = json.loads(await socket.recv())
            if ready["type"] != "ready":
                raise ServiceError(ready["code"], ready["message"])
            yield socket


@contextmanager
def server_on_one_core() -> Iterator[Server]:
    cores = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        environment = {"LIELEARN_DATA_DIR": folder}
        os.sched_setaffinity(0, cores[-1:])  # which the server inherits
        try:
            with Replica("127.0.0.1", free_port(), Path(folder) / "log", environment) as replica:
                os.sched_setaffinity(0, cores[:-1] or cores)
                yield Server(replica.url, Sessions(replica.url), replica.process)
        finally:
            os.sched_setaffinity(0, cores)


def cut(task: str, size: int, encoding: pcm.Encoding = "pcm_f32le") -> Iterator[bytes]:
    """A task's signal, round and round, in messages of `size` samples."""
    samples = signal(task, seed=0)
    starts = range(0, len(samples) - size + 1, size)
    return cycle(pcm.encode(samples[start : start + size], encoding)[0] for start in starts)


def speech(milliseconds: int) -> list[bytes]:
    size = TALKERS["sample_rate"] * milliseconds // 1000
    return list(islice(cut("separate", size), 12000 // milliseconds))


def against_limit(case: str, ours: float, limit: float | None) -> Row:
    return Row("separate", INTERFACE, case, ours, None if limit is None else "target", limit)


async def reply(socket: ClientConnection) -> None:
    while isinstance(message := await socket.recv(), str):
        if '"error"' in message:
            raise RuntimeError(message)


async def exchange(socket: ClientConnection, messages: list[bytes], ahead: int) -> None:
    """Send them all, with at most `ahead` unanswered."""
    for index, message in enumerate(messages, 1):
        await socket.send(message)
        if index >= ahead:
            await reply(socket)
    for _ in range(min(ahead - 1, len(messages))):
        await reply(socket)


async def round_trips(
    socket: ClientConnection,
    messages: list[bytes],
    period: float,
    seconds: float,
    offset: float = 0,
) -> np.ndarray:
    """Send in real time, whether or not replies come, and give each round trip in ms."""
    count, departures, trips = round(seconds / period), [], []

    async def send() -> None:
        start = time.perf_counter() + offset
        for index, message in enumerate(islice(cycle(messages), count)):
            await asyncio.sleep(start + index * period - time.perf_counter())
            departures.append(time.perf_counter())
            await socket.send(message)

    sender = asyncio.create_task(send())
    for index in range(count):
        await reply(socket)
        trips.append(time.perf_counter() - departures[index])
    await sender
    return 1000 * np.array(trips)


async def overhead(server: Server, plan: Plan) -> list[Row]:
    """Server CPU beside the library's, for one message at a time, as a live client sends."""
    rows = []
    for name, settings, sizes in MESSAGES:
        for size in sizes:
            cost, floor, longest = await message_cost(server, plan, settings, size)
            task, case = settings["task"], f"{name}, {size} at a time"
            rows += [
                Row(task, INTERFACE, f"{case}: µs of CPU per message", cost, "the library", floor),
                Row(task, INTERFACE, f"{case}: longest round trip, ms", longest),
            ]
    return rows


async def message_cost(
    server: Server, plan: Plan, values: dict[str, Any], size: int
) -> tuple[float, float, float]:
    """Microseconds of CPU in the server and in the library, and the longest round trip in ms."""
    settings, rate = parse_settings(values), values["sample_rate"]
    count = min(plan.signal_seconds * rate // size, 100 * plan.signal_seconds)
    source = cut(settings.task, size, settings.encoding)
    # The first round is not counted: one message takes both learners past their start.
    rounds = [[next(cut(settings.task, 4 * rate, settings.encoding))]]
    rounds += [list(islice(source, count)) for _ in range(plan.rounds)]
    learner, ours, library, trips = settings.build(), [], [], []
    async with server.stream(values) as socket:
        for messages in rounds:
            began = server.cpu_seconds()
            for message in messages:
                sent = time.perf_counter()
                await socket.send(message)
                await reply(socket)
                trips.append(time.perf_counter() - sent)
            ours.append(server.cpu_seconds() - began)
            blocks = [pcm.decode(data, settings.encoding, settings.channels) for data in messages]
            began = time.process_time()
            for block in blocks:
                learner.process(block)
            library.append(time.process_time() - began)
    return 1e6 * median(ours[1:]) / count, 1e6 * median(library[1:]) / count, 1e3 * max(trips[1:])


async def subspace(server: Server, plan: Plan) -> list[Row]:
    random = np.random.default_rng(100)
    samples = random.normal(size=(1024 * plan.signal_seconds, 4)) @ random.normal(size=(4, 64))
    samples = (samples + 0.1 * random.normal(size=samples.shape)).astype(np.float32)
    rows = []
    for size in (64, 1024):
        blocks = np.split(samples, len(samples) // size)
        messages, peer, ours, theirs = [b.tobytes() for b in blocks], IncrementalPCA(4), [], []
        async with server.stream(SUBSPACE) as socket:
            for _ in range(plan.rounds + 1):
                began = time.perf_counter()
                await exchange(socket, messages, ahead=8)
                middle = time.perf_counter()
                for block in blocks:
                    peer.partial_fit(block)
                ours.append(middle - began)
                theirs.append(time.perf_counter() - middle)
        speed, peers = (len(samples) / median(times[1:]) for times in (ours, theirs))
        case = f"64 channels, rank 4, {size} at a time: samples/s"
        rows.append(
            Row("subspace", INTERFACE, case, speed, "IncrementalPCA", peers, more_is_better=True)
        )
    return rows


async def paced(server: Server, plan: Plan) -> list[Row]:
    messages, memory = speech(20), server.mebibytes()
    async with AsyncExitStack() as stack:
        sockets = []
        try:
            while len(sockets) < plan.streams:
                sockets.append(await stack.enter_async_context(server.stream(TALKERS)))
        except ServiceError as refusal:
            if refusal.code != "server_full":
                raise
        cpu, began = server.cpu_seconds(), time.perf_counter()
        # Independent clients neither begin together nor learn in step.
        runs = [
            round_trips(socket, messages, 0.02, plan.duration, offset=index / len(sockets) * 0.98)
            for index, socket in enumerate(sockets)
        ]
        trips = np.array(await asyncio.gather(*runs))
        share = (server.cpu_seconds() - cpu) / (time.perf_counter() - began)
        memory = (server.mebibytes() - memory) / len(sockets)
    later = trips[:, min(trips.shape[1] // 2, 1500) :]  # a separator's first seconds cost the most
    case = f"{len(sockets)} paced streams admitted of {plan.streams}, for {plan.duration:g} s"
    return [
        against_limit(f"{case}: 99th percentile, ms", np.percentile(trips, 99), 20),
        against_limit(f"{case}: maximum, ms", trips.max(), None),
        against_limit(f"{case}: 99th percentile after the start, ms", np.percentile(later, 99), 20),
        against_limit(f"{case}: maximum after the start, ms", later.max(), None),
        against_limit(f"{case}: backlog (last second's median), ms", np.median(trips[:, -50:]), 20),
        against_limit(f"{case}: share of the core", share, 1),
        against_limit(f"{case}: MiB per stream", memory, 20),
    ]


async def lone(server: Server, plan: Plan) -> list[Row]:
    rows = []
    for stored in (True, False):
        async with server.stream(LOW_LATENCY, stored=stored) as socket:
            trips = await round_trips(socket, speech(2), 0.002, min(plan.duration, 60))
        case = f"one {'stored' if stored else 'passing'} 8 ms stream in 2 ms messages"
        rows += [
            against_limit(f"{case}: 99.9th percentile, ms", np.percentile(trips, 99.9), 2),
            against_limit(f"{case}: maximum, ms", trips.max(), None),
        ]
    return rows


async def unruly(server: Server, plan: Plan) -> list[Row]:
    """A paced stream beside one client that floods and one that never reads."""

    async def flood(socket: ClientConnection, messages: list[bytes]) -> None:
        with suppress(ConnectionClosed):
            for message in cycle(messages):
                await socket.send(message)
                await asyncio.sleep(0)

    async def read(socket: ClientConnection) -> None:
        async for _ in socket:
            pass

    async def watch_memory() -> None:
        while True:
            memory.append(server.mebibytes())
            await asyncio.sleep(0.1)

    rows = []
    for milliseconds in (20, 4000):
        messages, memory = speech(milliseconds), []
        async with (
            server.stream(TALKERS) as polite,
            server.stream(TALKERS) as flooder,
            server.stream(TALKERS, max_queue=1) as deaf,
        ):
            jobs = (flood(flooder, messages), read(flooder), flood(deaf, messages), watch_memory())
            tasks = [asyncio.create_task(job) for job in jobs]
            trips = await round_trips(polite, speech(20), 0.02, min(plan.duration, 60))
            for task in tasks:
                task.cancel()
            flooder.transport.abort()
            deaf.transport.abort()
        case = f"beside a flood of {milliseconds} ms messages and a non-reader"
        growth = max(memory[len(memory) // 2 :]) - max(memory[: len(memory) // 4])
        rows += [
            against_limit(f"{case}: 99th percentile, ms", np.percentile(trips, 99), 25),
            against_limit(f"{case}: maximum, ms", trips.max(), None),
            against_limit(f"{case}: server's peak, MiB", max(memory), None),
            against_limit(f"{case}: growth after the first quarter, MiB", growth, None),
        ]
    return rows


CASES: dict[str, Callable[[Server, Plan], Any]] = {
    case.__name__: case for case in (overhead, subspace, paced, lone, unruly)
}


def measure(plan: Plan, names: list[str]) -> Iterator[Row]:
    with server_on_one_core() as server, threadpool_limits(1):
        for name in names:
            yield from uvloop.run(CASES[name](server, plan))


def run(quick: bool) -> Iterator[Row]:
    return measure(QUICK if quick else FULL, list(CASES))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="the smallest sizes, as a check")
    parser.add_argument("--only", default=",".join(CASES), help="of " + ", ".join(CASES))
    parser.add_argument("--duration", type=float, help="seconds of each paced run")
    parser.add_argument("--streams", type=int, help="the most paced streams")
    options = parser.parse_args()
    base = QUICK if options.quick else FULL
    plan = replace(
        base, duration=options.duration or base.duration, streams=options.streams or base.streams
    )
    print_table(measure(plan, options.only.split(",")))


if __name__ == "__main__":
    main()
