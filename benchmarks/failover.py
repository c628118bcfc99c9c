"""Break a running cluster in four ways, check what its clients got, and measure what it costs.

    python -m benchmarks.failover [--streams 20] [--seconds 20]

Needs HAProxy, dnsmasq and Valkey (.ci/install-tools). A broken promise raises AssertionError.
"""

import argparse
import asyncio
import itertools
import json
import signal
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

import numpy as np
from scipy.signal import correlate
from websockets.asyncio.client import connect as open_socket

from benchmarks.cluster import Cluster, Replica, cluster
from benchmarks.paced import WORKLOADS, PacedClient, streaming, until
from benchmarks.rows import table
from benchmarks.sizing import cost_table, measure_cost, sizing_table
from lielearn.arrays import Array

type Clients = Sequence[PacedClient]
type Fault = Callable[[Cluster, Clients], Awaitable[None]]


async def kill_a_replica(cluster: Cluster, clients: Clients) -> None:
    victim, moved = _busiest(cluster, clients)
    victim.stop(signal.SIGKILL)
    await moved
    await asyncio.to_thread(victim.start)


async def restart_both_replicas(cluster: Cluster, clients: Clients) -> None:
    start = monotonic()
    for replica in cluster.replicas:
        await asyncio.to_thread(replica.stop)
        await asyncio.to_thread(replica.start)
        await asyncio.to_thread(cluster.wait_for_routes)
    await until(clients, lambda: all(client.times_of("ready", start) for client in clients))


async def restart_valkey(cluster: Cluster, clients: Clients) -> None:
    start = monotonic()
    await asyncio.to_thread(cluster.valkey.stop)
    await until(clients, lambda: all(_warned_and_served(client, start) for client in clients))

    api = clients[0].api
    url = api.stream_url(clients[0].session)
    async with open_socket(url, additional_headers=api.headers, proxy=None) as socket:
        refusal = json.loads(await socket.recv())
    assert (refusal["code"], refusal["retry"]) == ("store_unavailable", True), refusal

    await asyncio.to_thread(cluster.valkey.start)
    assert not any(client.times_of("ready", start) for client in clients), "a stream was cut"


async def freeze_a_replica(cluster: Cluster, clients: Clients) -> None:
    start = monotonic()
    victim, moved = _busiest(cluster, clients)
    victim.process.suspend()
    await moved

    # A stream that has ended will write no more, so any change to its checkpoint is the victim's.
    # The others go on, to show that the victim does not take them back.
    ended = [client for client in clients if client.times_of("ready", start)][::2]
    await asyncio.gather(*(client.finish() for client in ended))
    before = await asyncio.to_thread(_checkpoints, ended)
    victim.process.resume()
    await asyncio.to_thread(cluster.wait_for_routes)
    await until(clients, lambda: not cluster.metric("lielearn_streams", victim))
    assert await asyncio.to_thread(_checkpoints, ended) == before, "a checkpoint was overwritten"


FAULTS: dict[str, Fault] = {
    "SIGKILL of a replica": kill_a_replica,
    "Rolling restart": restart_both_replicas,
    "Restart of Valkey": restart_valkey,
    "SIGSTOP of a replica": freeze_a_replica,
}


@dataclass
class Outcome:
    moved: int
    longest_wait: float
    separate_difference: float  # dB: the worst stream's, from an unbroken run


async def survive(
    cluster: Cluster, fault: Fault, tasks: Sequence[str], settle: float = 0
) -> Outcome:
    """Cause the fault under one stream per task, and check that no sample or session is lost."""
    await asyncio.to_thread(cluster.wait_for_routes)
    async with streaming(cluster, tasks) as clients:
        await asyncio.sleep(settle)
        start = monotonic()
        await fault(cluster, clients)
        end, live = monotonic(), [client for client in clients if not client.running.done()]
        await until(clients, lambda: all(client.times_of("checkpoint", end) for client in live))
        await asyncio.gather(*(client.finish() for client in clients))

        differences = []
        for client in clients:
            output, unbroken = await client.compare()
            assert output.shape == unbroken.shape, "samples were lost or repeated"
            if client.task == "separate":
                _check_in_step(output, unbroken)
                differences.append(np.linalg.norm(output - unbroken) / np.linalg.norm(unbroken))
            else:
                assert np.array_equal(output, unbroken), f"{client.task} is not bit-identical"
            assert client.api.get(client.session)["position"] > 0
            assert not any(event.get("code") == "learning_lost" for _, event in client.events)
    with np.errstate(divide="ignore"):
        difference = float(20 * np.log10(max(differences)))
    return Outcome(
        moved=sum(bool(client.times_of("ready", start)) for client in clients),
        longest_wait=max(client.longest_wait(start) for client in clients),
        separate_difference=difference,
    )


def _busiest(cluster: Cluster, clients: Clients) -> tuple[Replica, Awaitable[None]]:
    """The replica with the most streams, and a wait for as many to have attached again."""
    counts = {replica: cluster.metric("lielearn_streams", replica) for replica in cluster.replicas}
    victim, start = max(counts, key=counts.__getitem__), monotonic()
    assert counts[victim] > 0
    return victim, until(
        clients, lambda: sum(bool(c.times_of("ready", start)) for c in clients) >= counts[victim]
    )


def _warned_and_served(client: PacedClient, since: float) -> bool:
    return any(
        since < time < client.arrivals[-1] and event.get("code") == "store_unavailable"
        for time, event in client.events
    )


def _check_in_step(output: Array, unbroken: Array) -> None:
    """Over the last second, each output must be most like its own twin, with no shift."""
    ours, theirs = output[-16000:].T, unbroken[-16000:].T
    for number, channel in enumerate(ours):
        nearest = np.linalg.norm(theirs - channel, axis=1).argmin()
        assert nearest == number, "separate's outputs changed places"
        shift = correlate(channel, theirs[number]).argmax() - (len(channel) - 1)
        assert shift == 0, f"separate is shifted by {shift} samples"


def _checkpoints(clients: Clients) -> list[bytes]:
    return [client.api.export_checkpoint(client.session) for client in clients]


async def report(cluster: Cluster, streams: int, seconds: float) -> None:
    tasks, rows = list(itertools.islice(itertools.cycle(WORKLOADS), streams)), []
    for name, fault in FAULTS.items():
        outcome = await survive(cluster, fault, tasks, settle=seconds / 4)
        difference = outcome.separate_difference
        match = "identical" if np.isinf(difference) else f"{difference:.0f} dB"
        rows.append([name, str(outcome.moved), f"{outcome.longest_wait:.2f} s", match])
    heading = (
        f"Fault, under {streams} streams | Streams moved | Longest wait for output"
        " | `separate` against an unbroken run"
    )
    print(table(heading, rows), flush=True)
    costs = {task: await measure_cost(cluster, task, streams, seconds) for task in WORKLOADS}
    print("", cost_table(costs), "", sizing_table(costs), sep="\n")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Failover and cost of a cluster.")
    parser.add_argument("--streams", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=20, help="to measure each cost for")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder, cluster(Path(folder)) as running:
        asyncio.run(report(running, options.streams, options.seconds))


if __name__ == "__main__":
    main()
