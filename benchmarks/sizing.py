"""What one stream costs a cluster, and from that, what many would. Run by failover.py."""

import asyncio
import math
from collections.abc import Mapping
from dataclasses import dataclass
from time import monotonic

import numpy as np

from benchmarks.cluster import Cluster
from benchmarks.paced import WORKLOADS, streaming
from benchmarks.rows import table
from lielearn.arrays import Array

# Assumed, not measured.
CORE_SHARE = 0.5  # the rest takes the streams of a replica that fails
DISK_BYTES_PER_SECOND = 200e6  # of a Valkey's log
PROXY_BITS_PER_SECOND = 5e9  # half of a 10 Gbit/s link
PROXY_CONNECTIONS = 8000  # as in docker/haproxy.cfg
REPLICA_STREAMS = 250  # half of the default limit


@dataclass
class Cost:
    """Of one stream. Cores are processor seconds a second."""

    replica_cores: float
    proxy_cores: float
    valkey_cores: float
    saved_bytes_per_second: float
    checkpoint_bytes: float
    sample_bits_per_second: float


async def measure_cost(cluster: Cluster, task: str, streams: int, seconds: float) -> Cost:
    idle = await _rates(cluster, seconds)
    async with streaming(cluster, [task] * streams) as clients:
        await asyncio.sleep(seconds / 4)
        replicas, proxy, valkey, saved = (await _rates(cluster, seconds) - idle).clip(0) / streams
        await asyncio.gather(*(client.finish() for client in clients))
        size = len(clients[0].api.export_checkpoint(clients[0].session))
    settings = WORKLOADS[task]
    bits = 32 * settings["sample_rate"] * (settings["channels"] + settings["outputs"])
    return Cost(replicas, proxy, valkey, saved, size, bits)


async def _rates(cluster: Cluster, seconds: float) -> Array:
    def totals() -> Array:
        groups = (cluster.replicas, [cluster.haproxy], [cluster.valkey])
        # User and system time, with that of children: Valkey rewrites its log in one.
        used = [sum(sum(s.process.cpu_times()[:4]) for s in group) for group in groups]
        saved = sum(cluster.metric("lielearn_checkpoint_bytes_total", r) for r in cluster.replicas)
        return np.array([monotonic(), *used, saved])

    before = await asyncio.to_thread(totals)
    await asyncio.sleep(seconds)
    change = await asyncio.to_thread(totals) - before
    return change[1:] / change[0]


def cost_table(costs: Mapping[str, Cost]) -> str:
    heading = "One stream, measured | Replica | HAProxy | Valkey | Checkpoint | Checkpoint traffic"
    rows = (
        [f"`{task}`"]
        + [f"{100 * x:.2f}% of a core" for x in (c.replica_cores, c.proxy_cores, c.valkey_cores)]
        + [_scaled(c.checkpoint_bytes, "B"), _scaled(c.saved_bytes_per_second, "B/s")]
        for task, c in costs.items()
    )
    return table(heading, rows)


def sizing_table(costs: Mapping[str, Cost]) -> str:
    heading = (
        "Streams, calculated | Replicas of one core | Sample traffic | Checkpoint traffic"
        " | Stored | Valkeys | HAProxies | Their cores | Limited by"
    )
    counts = (100, 10_000, 1_000_000)
    return table(heading, (_size(task, c, n) for task, c in costs.items() for n in counts))


def _size(task: str, cost: Cost, streams: int) -> list[str]:
    stores = {
        "Valkey's core": cost.valkey_cores / CORE_SHARE,
        "Valkey's disk": cost.saved_bytes_per_second / DISK_BYTES_PER_SECOND,
    }
    proxies = {
        "HAProxy's link": cost.sample_bits_per_second / PROXY_BITS_PER_SECOND,
        "HAProxy's connections": 1 / PROXY_CONNECTIONS,
    }
    needed = [
        (math.ceil(streams * max(shares.values())), max(shares, key=shares.__getitem__))
        for shares in (stores, proxies)
    ]
    limits = [limit for count, limit in needed if count > 1]
    replicas = streams * max(cost.replica_cores / CORE_SHARE, 1 / REPLICA_STREAMS)
    return [
        f"{streams:,} `{task}`",
        f"{max(2, math.ceil(replicas)):,}",
        _scaled(streams * cost.sample_bits_per_second, "bit/s"),
        _scaled(streams * cost.saved_bytes_per_second, "B/s"),
        _scaled(streams * cost.checkpoint_bytes, "B"),
        *(f"{max(count, 1):,}" for count, _ in needed),
        f"{max(1, math.ceil(streams * cost.proxy_cores / CORE_SHARE)):,}",
        ", ".join(limits) or "replicas' cores",
    ]


def _scaled(value: float, unit: str) -> str:
    power = int(math.log10(max(float(f"{value:.2g}"), 1)) // 3)
    return f"{float(f'{value / 1000**power:.2g}'):g} {['', 'k', 'M', 'G', 'T'][power]}{unit}"
