"""The cluster of docker-compose.yml as plain processes on loopback, to be stopped and killed."""

import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import httpx
import psutil
import valkey
from prometheus_client.parser import text_string_to_metric_families

DOCKER = Path(__file__).resolve().parents[1] / "docker"
PROGRAMS = ("dnsmasq", "haproxy", "valkey-server")


class Server:
    """A program that listens at `host` and `port`, and runs for the length of a `with`."""

    def __init__(
        self,
        command: Sequence[object],
        host: str,
        port: int,
        log: Path,
        environment: Mapping[str, object] | None = None,
    ) -> None:
        self.command = [str(word) for word in command]
        self.host, self.port, self.log = host, port, log
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("LIELEARN_")}
        self.environment = inherited | {k: str(v) for k, v in (environment or {}).items()}

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = psutil.Popen(
                self.command, env=self.environment, stdout=log, stderr=subprocess.STDOUT
            )
        try:
            wait_until(lambda: self.process.poll() is not None or self.answers(), seconds=280)
            if self.process.poll() is not None:
                raise RuntimeError(f"{self.command[0]} ended:\n{self.log.read_text()}")
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if self.process.poll() is None:
            self.process.send_signal(how)
            self.process.wait(60)

    def answers(self) -> bool:
        with suppress(OSError), socket.create_connection((self.host, self.port), timeout=1):
            return True
        return False


class Valkey(Server):
    """Valkey or Redis on the shipped settings."""

    def __init__(self, folder: Path, program: str = "valkey-server") -> None:
        port, self.password = free_port(), secrets.token_hex(12)
        command = [program, DOCKER / "kubernetes/valkey.conf", "--dir", folder]
        command += ["--bind", "127.0.0.1", "--port", str(port), "--requirepass", self.password]
        super().__init__(command, "127.0.0.1", port, folder / "valkey.log")
        self.url = f"valkey://:{self.password}@127.0.0.1:{port}"
        self.client = valkey.Valkey.from_url(self.url)

    def answers(self) -> bool:
        with suppress(valkey.ValkeyError):
            self.client.dbsize()  # refused while the log is being read
            return True
        return False


class Replica(Server):
    def __init__(self, host: str, port: int, log: Path, environment: Mapping[str, object]) -> None:
        command = [Path(sys.executable).with_name("lielearn"), "serve"]
        super().__init__([*command, "--host", host, "--port", port], host, port, log, environment)
        self.url = f"http://{host}:{port}"

    def answers(self) -> bool:
        return super().answers() and is_ready(self.url)


@dataclass
class Cluster:
    url: str
    token: str
    replicas: list[Replica]
    valkey: Valkey
    haproxy: Server

    def metric(self, name: str, replica: Replica) -> float:
        """The sum of a metric's series on one replica."""
        headers = {"Authorization": f"Bearer {self.token}"}
        page = httpx.get(f"{replica.url}/metrics", headers=headers, trust_env=False, timeout=60)
        families = text_string_to_metric_families(page.raise_for_status().text)
        return sum(s.value for family in families for s in family.samples if s.name == name)

    def wait_for_routes(self) -> None:
        """Until HAProxy sends to every replica, as it does a moment after they are ready."""

        def all_up() -> bool:
            latest = dict(re.findall(r"Server (\S+) is (UP|DOWN)", self.haproxy.log.read_text()))
            return "DOWN" not in latest.values()

        wait_until(all_up)


@contextmanager
def haproxy(
    folder: Path, replica_hosts: Sequence[str], replica_port: int, pem: Path | None = None
) -> Iterator[Server]:
    """HAProxy on the shipped configuration; dnsmasq names the replicas, as Docker would."""
    dns_port, port = free_port(), free_port()
    dns = ["dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts"]
    dns += ["--listen-address=127.0.0.1", "--bind-interfaces", f"--port={dns_port}"]
    dns += [f"--host-record=replica,{host}" for host in replica_hosts]
    environment = {
        "LIELEARN_PROXY_BIND": f"127.0.0.1:{port}",
        "LIELEARN_PROXY_CONNECTIONS": 400,
        "LIELEARN_PROXY_DNS": f"127.0.0.1:{dns_port}",
        "LIELEARN_PROXY_PEM": pem or "",
        "LIELEARN_PROXY_REPLICA_PORT": replica_port,
    }
    command = ["haproxy", "-db", "-f", DOCKER / "haproxy.cfg"]
    with (
        Server(dns, "127.0.0.1", dns_port, folder / "dnsmasq.log"),
        Server(command, "127.0.0.1", port, folder / "haproxy.log", environment) as proxy,
    ):
        wait_until(lambda: all(f"to {host}" in proxy.log.read_text() for host in replica_hosts))
        yield proxy


@contextmanager
def cluster(folder: Path, **settings: object) -> Iterator[Cluster]:
    """HAProxy, two replicas with `settings` as options of `serve`, and Valkey."""
    hosts, port, token = ["127.0.0.2", "127.0.0.3"], free_port(), secrets.token_hex(16)
    with ExitStack() as stack:
        store = stack.enter_context(Valkey(folder))
        settings |= {"store": store.url, "token": token, "data_dir": folder}
        environment = {f"LIELEARN_{name.upper()}": value for name, value in settings.items()}
        replicas = [
            stack.enter_context(Replica(host, port, folder / f"{host}.log", environment))
            for host in hosts
        ]
        proxy = stack.enter_context(haproxy(folder, hosts, port))
        yield Cluster(f"http://127.0.0.1:{proxy.port}", token, replicas, store, proxy)


def is_ready(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/readyz", trust_env=False).is_success
    return False


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


def wait_until(condition: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {seconds} s")
        time.sleep(0.05)
