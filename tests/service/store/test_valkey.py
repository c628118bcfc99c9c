import asyncio
import itertools
import signal
import time
import traceback

import pytest
import trustme

from benchmarks.cluster import Valkey, free_port
from lielearn_service.store import NewerFormat, Session, StoreError, StoreUnavailable, open_store
from lielearn_service.store.base import POLL_INTERVAL
from lielearn_service.store.valkey import ValkeyStore
from tests.programs import require

pytestmark = pytest.mark.anyio


@pytest.fixture
async def store(valkey):
    async with ValkeyStore(valkey.url) as store:
        yield store


@pytest.fixture
async def session(store):
    created = await store.create("ann", {}, limit=10)
    session, _ = await store.attach("ann", created.id)
    await store.save(session, b"good", 1)
    return session


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
async def test_an_outage_loses_nothing_and_ends_no_wait(valkey, store, session, how):
    change = asyncio.create_task(store.changed(session))
    valkey.stop(how)
    with pytest.raises(StoreUnavailable):
        await store.attach("ann", session.id)
    await asyncio.sleep(2 * POLL_INTERVAL)
    valkey.start()
    assert (await store.load("ann", session.id))[1] == b"good"
    await store.save(session, b"better", 2)
    async with ValkeyStore(valkey.url) as other:
        await other.update_settings("ann", session.id, lambda _: {"frozen": True})
    assert (await asyncio.wait_for(change, 30)).settings == {"frozen": True}


async def test_no_answered_write_is_still_on_its_way_to_the_disk(valkey, store, session):
    end = time.monotonic() + 2.5  # past two turns of a log that is synced every second
    while time.monotonic() < end:
        await store.save(session, bytes(2**18), 2)
        log = valkey.client.info("persistence")
        assert (log["aof_buffer_length"], log["aof_pending_bio_fsync"]) == (0, 0)
        await asyncio.sleep(0.002)


async def test_a_restart_between_two_calls_fails_neither(valkey, store, session):
    await asyncio.gather(*(store.get("ann", session.id) for _ in range(8)))
    await asyncio.to_thread(valkey.stop)
    await asyncio.to_thread(valkey.start)
    loaded = await asyncio.gather(*(store.load("ann", session.id) for _ in range(8)))
    assert {checkpoint for _, checkpoint in loaded} == {b"good"}


async def test_calls_to_a_frozen_server_end_and_later_ones_work(valkey, store, session):
    valkey.process.suspend()
    store.timeout = 0.2
    calls = [store.save(session, bytes(2**20), 2) for _ in range(40)]
    results = await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), 30)
    assert {str(result) for result in results} == {"the store did not answer in 0.2 s"}
    valkey.process.resume()
    store.timeout = 30
    await store.save(session, b"better", 3)
    loaded = await asyncio.gather(*(store.load("ann", session.id) for _ in range(40)))
    assert {checkpoint for _, checkpoint in loaded} == {b"better"}


async def test_a_save_that_arrives_after_a_later_one_is_dropped(store, session):
    store._save_numbers = itertools.count(100, -1)
    await store.save(session, b"later", 3)
    await store.save(session, b"earlier", 2)
    assert (await store.load("ann", session.id))[1] == b"later"


async def test_a_stream_goes_on_when_the_server_has_forgotten_its_attachment(
    valkey, store, session
):
    valkey.client.hset(f"lielearn:session:{session.id}", "epoch", session.epoch - 1)
    await store.save(session, b"better", 2)
    stored, checkpoint = await store.load("ann", session.id)
    assert (stored.epoch, checkpoint) == (session.epoch, b"better")


async def test_full_memory_keeps_the_checkpoint_and_allows_deleting(valkey, store, session):
    valkey.client.config_set("maxmemory", 1)
    with pytest.raises(StoreUnavailable, match="maxmemory"):
        await store.save(session, b"lost", 2)
    assert (await store.load("ann", session.id))[1] == b"good"
    await store.delete("ann", session.id)
    assert valkey.client.keys() == [b"lielearn:format"]


async def test_keys_of_format_1_open_whole(valkey, store):
    for command in [
        "SET lielearn:format 1",
        "ZADD lielearn:owner:ann 1e9 01",
        'HSET lielearn:session:01 id 01 owner ann settings {"task":"ica"} created_at 1e9 revision 2'
        " expires_in null expires_at null epoch 3 position 4800 saved_at 2e9 checkpoint learned",
    ]:
        valkey.client.execute_command(*command.split())
    valkey.client.zadd("lielearn:expiries", {"01 ann": float("inf")})
    session = Session("01", "ann", {"task": "ica"}, 1e9, None, None, 2, 3, 4800, 2e9)
    assert await store.sessions("ann") == [session]
    assert await store.load("ann", "01") == (session, b"learned")


async def test_a_newer_format_stops_running_and_new_replicas(valkey, store, session):
    assert valkey.client.set("lielearn:format", 2, get=True) == b"1"
    with pytest.raises(NewerFormat, match=r"has format 2.*reads format 1"):
        await store.save(session, b"old", 2)
    with pytest.raises(NewerFormat):
        await ValkeyStore(valkey.url).__aenter__()


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("valkey://:{}@127.0.0.1:PORT", "invalid username-password"),
        ("valkey://127.0.0.1:PORT?password={}", "invalid username-password"),
        ("valkey://:{}/x@127.0.0.1:PORT", "percent-encoded"),
        ("valkey://user:{}#x@127.0.0.1:PORT", "percent-encoded"),
        ("valkey://user:{}", "must have the form"),
        ("valkey://:[{}]@127.0.0.1:PORT", "must have the form"),
        ("valkey://:{}@127.0.0.1:PORT?misspelt=1", "must have the form"),
        ("postgres://:{}@127.0.0.1:PORT", "must start with valkey://"),
    ],
)
async def test_no_error_shows_the_password(valkey, tmp_path, template, message):
    url = template.format("hunter2").replace("PORT", str(valkey.port))
    with pytest.raises(StoreError, match=message) as caught:
        await open_store(url, tmp_path).__aenter__()
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


async def test_tls_checks_the_name_on_the_certificate(tmp_path):
    require("redis-server")
    authority, pem, port = trustme.CA(), tmp_path / "server.pem", free_port()
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = Valkey(tmp_path, "redis-server")
    server.command += ["--tls-port", str(port), "--tls-auth-clients", "no"]
    server.command += ["--tls-cert-file", str(pem), "--tls-key-file", str(pem)]
    url = f"rediss://:{server.password}@localhost:{port}?ssl_ca_certs={tmp_path / 'ca.pem'}"
    with server:
        async with ValkeyStore(url) as store:
            assert await store.sessions("ann") == []
        with pytest.raises(StoreUnavailable, match="mismatch"):
            await ValkeyStore(url.replace("localhost", "127.0.0.1")).__aenter__()
