from types import SimpleNamespace

import pytest

from lielearn_service.api import capacity
from lielearn_service.client import ServiceError, Sessions
from lielearn_service.config import Config
from lielearn_service.protocol import parse_settings
from lielearn_service.server import local_server
from tests.service.streams import SEPARATE, SUBSPACE, socket_to


def room_for(monkeypatch, cpu_seconds, wall_seconds, signal_seconds):
    """How many streams are admitted, once the first has been seen to take so long."""
    limits = capacity.Capacity(Config(cores=1, max_streams=100))
    for count in range(101):
        try:
            usage = limits.admit()
        except ServiceError:
            return count
        limits.reserve_learner(usage, parse_settings(SEPARATE))
        if count == 0:
            monkeypatch.setattr(capacity, "monotonic", iter([0, wall_seconds]).__next__)
            usage.measure(0, 16000)
            usage.cpu_seconds = cpu_seconds
            usage.measure(16000 * signal_seconds, 16000)
    return None


@pytest.mark.parametrize(("cost", "room"), [(1.3e-7, 52), (4e-7, 17)])
def test_a_burst_of_unmeasured_streams_cannot_overfill_the_core(cost, room):
    limits, settings = capacity.Capacity(Config(cores=1, max_streams=100)), parse_settings(SEPARATE)
    limits.separation_cost = cost
    usages = [limits.admit() for _ in range(80)]
    for usage in usages[:room]:
        limits.reserve_learner(usage, settings)
    with pytest.raises(ServiceError, match="processor time"):
        limits.reserve_learner(usages[room], settings)


def test_admission_counts_real_time_demand(monkeypatch):
    assert room_for(monkeypatch, 0.1, wall_seconds=1, signal_seconds=1) == 9
    assert room_for(monkeypatch, 1.0, wall_seconds=1, signal_seconds=10) == 9  # a file
    assert room_for(monkeypatch, 0.0, wall_seconds=1, signal_seconds=0) == 100  # idle


def test_each_limit_has_its_refusal():
    limits = {"max_streams": 2, "max_sessions": 1, "max_memory_mb": 20, "max_checkpoint_mb": 1}
    with local_server(**limits) as url:
        server, sessions = SimpleNamespace(ws_url=url.replace("http", "ws")), Sessions(url)
        session = sessions.create(**SUBSPACE)["id"]
        with pytest.raises(ServiceError, match="limit of 1 sessions"):
            sessions.create(**SUBSPACE)
        with pytest.raises(ServiceError, match="too large"):
            sessions.import_checkpoint(session, bytes(2**20 + 1))
        with socket_to(server, SUBSPACE) as first, socket_to(server, SUBSPACE) as second:
            second.until("ready")
            with socket_to(server, SUBSPACE) as third:
                assert "2 streams" in third.refusal()["message"]
            second.send(bytes(8 << 20))
            assert "20 MiB" in second.refusal()["message"]
            assert first.process(bytes(32))
