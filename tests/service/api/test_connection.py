import gc
import random
import threading
import time
from contextlib import suppress
from itertools import pairwise
from types import SimpleNamespace

import httpx
import numpy as np
import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from lielearn_service.errors import KINDS
from lielearn_service.server import local_server
from lielearn_service.stream import Stream
from tests.service.conftest import ServerProcess, wait_for
from tests.service.streams import SUBSPACE, TASKS, create, expected, signal, socket_to

ECHO = SUBSPACE | {"output": "denoised", "frozen": True, "metrics_every": 10**9}


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    process = ServerProcess(
        tmp_path_factory.mktemp("strict"),
        idle_timeout=2,
        send_timeout=1,
        max_message_mb=1,
        checkpoint_interval=0.1,
    )
    yield process
    process.kill()
    assert "Traceback" not in process.log, process.log


@pytest.mark.parametrize("task", TASKS)
def test_output_is_the_library_s_for_any_message_size(server, task):
    samples = signal(task)
    data, cuts = samples.tobytes(), [0, 0, 1, 1001, 1002, 5120, 200_003, None]
    with socket_to(server, TASKS[task]) as socket:
        ready = socket.until("ready")
        replies = [socket.process(data[a:b]) for a, b in pairwise(cuts)]
        socket.send({"type": "finish"})
        replies += [socket.until("bytes")] if ready["latency"] else []
        assert socket.until("summary")["samples"] == len(samples)
        with pytest.raises(ConnectionClosed) as closed:
            socket.receive()
    assert closed.value.rcvd.code == 1000
    assert b"".join(replies) == expected(task, samples).tobytes()
    period = ready["settings"]["metrics_every"]
    positions = [event["position"] for event in socket.events if event["type"] == "metrics"]
    assert positions == list(range(period, len(samples) + 1, period))


@pytest.mark.parametrize(
    ("messages", "code"),
    [
        (["hello"], "invalid_message"),
        ([{"type": "gap", "samples": -1}], "invalid_message"),
        ([{"type": "update", "é" * 200: 1}], "invalid_settings"),
        ([" " * 70000], "too_large"),
        ([np.full((1, 8), np.inf, np.float32)], "invalid_samples"),
        ([b"abc", {"type": "finish"}], "invalid_samples"),
    ],
    ids=range(6),
)
def test_a_bad_message_is_refused_with_a_reason(server, messages, code):
    with socket_to(server, SUBSPACE) as socket:
        for message in messages:
            socket.send(message)
        assert socket.refusal()["code"] == code


def test_a_refused_stream_is_freed_without_the_garbage_collector(request):
    def streams():
        return sum(type(each) is Stream for each in gc.get_objects())

    gc.disable()
    request.addfinalizer(gc.enable)
    before = streams()
    with local_server() as url:
        with socket_to(SimpleNamespace(ws_url=url.replace("http", "ws")), SUBSPACE) as socket:
            socket.send("hello")
            assert socket.refusal()["code"] == "invalid_message"
        wait_for(lambda: streams() == before)


@pytest.mark.parametrize(("size", "on_loop"), [(320, True), (4000, False)])
def test_a_warm_server_starts_separating_short_messages_without_a_thread(
    monkeypatch, size, on_loop
):
    threads = []

    def process(self, samples):
        threads.append(threading.current_thread().name)
        return np.zeros((len(samples), 2), np.float32)

    monkeypatch.setattr("lielearn.rooms.Separator.process", process)
    monkeypatch.setattr("lielearn_service.api.replica.warm_up", lambda: None)
    monkeypatch.setattr("lielearn_service.api.replica.separation_cost", lambda: 1e-7)
    with local_server(warm_up=True) as url:
        wait_for(lambda: httpx.get(f"{url}/readyz", trust_env=False).is_success)
        server = SimpleNamespace(ws_url=url.replace("http", "ws"))
        with socket_to(server, TASKS["separate"]) as socket:
            socket.process(signal("separate")[:size])
    assert {name.startswith("stream") for name in threads} == {not on_loop}


def test_an_unknown_route_is_refused_with_a_reason(server):
    with socket_to(server, "no/such") as socket:
        assert socket.refusal()["code"] == "not_found"


def test_an_update_is_answered_and_stored(server):
    session = create(server, SUBSPACE)
    with socket_to(server, session) as socket:
        socket.send({"type": "update", "frozen": True})
        assert socket.until("updated", requested=True)["settings"]["frozen"]
    wait_for(lambda: server.request("GET", f"/v1/sessions/{session}").json()["settings"]["frozen"])


def test_a_second_socket_takes_over_with_all_that_was_learned(server):
    session = create(server, SUBSPACE)
    with socket_to(server, session) as first:
        first.process(signal("subspace"))
        with socket_to(server, session) as second:
            assert second.until("ready")["position"] == 20000
            assert first.refusal()["code"] == "superseded"


def test_a_client_that_left_before_its_hello_takes_nothing_over(server):
    session = create(server, SUBSPACE)
    with socket_to(server, session) as owner:
        owner.until("ready")
        with socket_to(server, session, "hello=true"):
            pass
        assert owner.process(signal("subspace"))


def test_no_checkpoint_passes_the_ack(strict):
    session = create(strict, SUBSPACE)
    with socket_to(strict, session, "ack=true") as socket:
        socket.process(signal("subspace")[:4096])
        socket.send({"type": "ack", "position": 4096})
        socket.process(signal("subspace"))
        assert 3500 < socket.until("checkpoint")["position"] <= 4096
    with socket_to(strict, session) as socket:
        assert socket.until("ready")["position"] <= 4096


def test_keepalives_hold_a_socket_and_silence_closes_it(strict):
    with socket_to(strict, SUBSPACE) as silent, socket_to(strict, SUBSPACE) as held:
        for _ in range(30):
            held.send({"type": "keepalive"})
            held.until("keepalive")
            time.sleep(0.1)
        assert silent.refusal()["code"] == "idle"


def test_a_message_over_the_limit_is_refused(strict):
    with socket_to(strict, SUBSPACE) as socket, pytest.raises(ConnectionClosed) as closed:  # noqa: PT012
        socket.until("ready")
        socket.send(bytes(2**20 + 32))
        socket.receive()
    assert closed.value.rcvd.code == 1009


def test_a_client_that_stops_reading_costs_little_is_told_and_can_resume(strict):
    session, block = create(strict, ECHO), signal("subspace")
    with socket_to(strict, session, max_queue=1) as socket:
        socket.process(block)
        before = psutil.Process(strict.process.pid).memory_info().rss

        def flood():
            with suppress(ConnectionClosed):
                for _ in range(200):
                    socket.send(block)

        flooder = threading.Thread(target=flood)
        flooder.start()
        wait_for(lambda: 'total{code="not_reading"} 1' in strict.request("GET", "/metrics").text)
        assert psutil.Process(strict.process.pid).memory_info().rss - before < 40 * 2**20
        with socket_to(strict, session) as resumed:
            assert resumed.until("ready")["position"] >= len(block)
        assert socket.refusal()["code"] == "not_reading"
        flooder.join()


def random_message(choose, channels):
    values = [None, True, -1, 0, 3, 2**70, 1e-9, 1e9, "mec", "x", [], [0], {}, {"scale": 1}]
    fields = ["frozen", "learner", "memory", "metrics_every", "step", "remove", "directions", "x"]
    noise = np.random.default_rng(choose.getrandbits(32)).normal(
        size=(choose.randrange(3000), channels)
    )
    harmless = [
        (noise * 10.0 ** choose.randint(-40, 36)).astype(np.float32),
        noise.astype(np.float32),
        {"type": choose.choice(["reset", "model", "keepalive", "checkpoint"])},
        {"type": "ack", "position": choose.randrange(10**5)},
        {"type": "gap", "samples": choose.choice([0, 1, 5000, 2**61])},
        {"type": "update", "frozen": choose.random() < 0.3},
        {"type": "update", "learner": choose.choice(["auto", "mec", "nishimori"])},
    ]
    doubtful = [
        choose.randbytes(choose.randrange(200)),
        {"type": "update", "settings": {choose.choice(fields): choose.choice(values)}},
        {"type": choose.choice(["ack", "gap", "x"]), "position": choose.choice(values)},
        choose.choice(["", "[]", "null", "[" * 5000, '{"type":"\\ud800"}']),
    ]
    return choose.choice(harmless if choose.random() < 0.9 else doubtful)


@pytest.mark.parametrize("task", TASKS)
def test_random_sequences_always_end_with_a_reason(server, task):
    session = create(server, TASKS[task])
    for seed in range(10):
        choose = random.Random(seed)
        with socket_to(server, session, f"ack={seed % 2}", max_queue=None) as socket:
            with suppress(ConnectionClosed):
                for _ in range(15):
                    socket.send(random_message(choose, TASKS[task]["channels"]))
                socket.send({"type": "finish"})
                socket.send({"type": "ack", "position": 2**61})
            with pytest.raises(ConnectionClosed) as closed:  # noqa: PT012
                while True:
                    socket.receive()
        last = socket.events[-1]
        assert socket.events[0]["type"] == "ready"
        assert last.get("code") != "internal", server.log
        code = 1000 if last["type"] == "summary" else KINDS[last["code"]].close_code
        assert (closed.value.rcvd.code, bool(closed.value.rcvd.reason)) == (code, True)
