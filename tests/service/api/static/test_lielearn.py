"""The JavaScript client, in Node, against a real server."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from lielearn.subspace import Tracker

SETTINGS = {"task": "subspace", "channels": 6, "outputs": 2}


@pytest.fixture
def samples(tmp_path):
    random = np.random.default_rng(100)
    samples = (random.standard_normal((60000, 6)) * [4, 3, 1, 1, 1, 1]).astype(np.float32)
    samples.tofile(tmp_path / "in")
    return samples


def test_pipe_gives_what_the_library_does_and_leaves_no_session(node, server, samples, tmp_path):
    result = node(
        """
        const server = new Server(url), samples = load("in"), types = new Set();
        const stream = await server.connect(settings, { onEvent: (e) => types.add(e.type) });
        const cuts = [0, 1, 1, 50, 59000, 60000];
        const blocks = cuts.slice(1).map((end, i) => samples.subarray(6 * cuts[i], 6 * end));
        for await (const block of stream.pipe(blocks)) fs.appendFileSync("out", block);
        await assert.rejects(server.request("GET", `sessions/${stream.session}`),
                             { code: "not_found" });
        print({ samples: stream.summary.samples, types: [...types] });
        """,
        url=server.url,
        settings=SETTINGS,
    )
    assert result["samples"] == len(samples)
    assert {"ready", "metrics", "summary"} <= set(result["types"])
    output = np.fromfile(tmp_path / "out", np.float32).reshape(-1, 2)
    np.testing.assert_array_equal(output, Tracker(6, 2, dtype="float32").process(samples))


def test_process_is_late_by_the_latency_and_finish_brings_the_rest(node, server):
    node(
        """
        const stream = await new Server(url).connect(
          { task: "separate", channels: 2, outputs: 2, sample_rate: 16000, encoding: "pcm_s16le" });
        await assert.rejects(stream.send(new Float32Array(4)), /Int16Array/);
        await assert.rejects(stream.send(new Int16Array(3)), /whole 2-channel/);
        const output = await stream.process(new Int16Array(2 * 100));
        assert.deepEqual(output, new Int16Array(2 * 100));
        assert.equal((await stream.finish()).length, 2 * 2048);
        assert.throws(() => stream.reset(), { code: "closed" });
        """,
        url=server.url,
    )


def test_a_killed_server_changes_no_sample(node, start_server, samples, tmp_path):
    server = start_server("--token", "s3cret", checkpoint_interval=0.05)
    process = node.start(
        """
        const samples = load("in"), events = [];
        const part = (from, to) => samples.subarray(6 * from, 6 * to);
        const stream = await new Server(url, { token: "s3cret" }).connect(
          settings, { retryFor: 200, onEvent: (event) => events.push(event) });
        const pause = () => new Promise((resolve) => setTimeout(resolve, 20));
        async function* blocks() {
          yield part(0, 20000);
          while (!events.some((e) => e.type === "checkpoint" && e.position > 0)) await pause();
          yield part(20000, 30000);
          stream.reset();
          yield part(30000, 40000);
          await stream.update({ learner: "nishimori" });
          console.log("kill it");
          while (stream.connected) await pause();
          yield part(40000, 50000);
          await stream.update({ frozen: true });
          yield part(50000, 60000);
        }
        for await (const block of stream.pipe(blocks())) fs.appendFileSync("out", block);
        print(events.filter((e) => /ready|disconnected|learning_lost/.test(e.type + e.code)));
        """,
        url=server.url,
        settings=SETTINGS,
    )
    assert process.stdout.readline() == "kill it\n"
    server.kill()
    server.start()
    events = node.result(process)
    assert [event["type"] for event in events] == ["ready", "disconnected", "ready"]
    assert events[-1]["position"] > 0
    assert "s3cret" not in server.log

    tracker = Tracker(6, 2, dtype="float32")
    expected = [tracker.process(samples[:30000])]
    tracker.reset()
    expected.append(tracker.process(samples[30000:40000]))
    tracker.configure(learner="nishimori")
    expected.append(tracker.process(samples[40000:50000]))
    tracker.configure(frozen=True)
    expected.append(tracker.process(samples[50000:]))
    output = np.fromfile(tmp_path / "out", np.float32).reshape(-1, 2)
    np.testing.assert_array_equal(output, np.concatenate(expected))


def test_tokens_and_giving_up(node, start_server):
    server = start_server("--token", "a/b=")
    process = node.start(
        """
        for (const token of [undefined, "wrong", "wr→ng"]) {
          const refused = new Server(url, { token }).connect(settings);
          await assert.rejects(refused, { code: "unauthorized", retry: false });
        }
        const server = new Server(url, { token: "a/b=" });
        const stream = await server.connect(settings, { retryFor: 0.3 });
        console.log("kill it");
        await assert.rejects(async () => { for (;;) await stream.model(); },
                             { code: "unreachable" });
        """,
        url=server.url,
        settings=SETTINGS,
    )
    assert process.stdout.readline() == "kill it\n"
    server.kill()
    node.result(process)


def test_a_stored_session_keeps_what_it_learned(node, server, samples):
    node(
        """
        const server = new Server(url);
        const { id } = await server.createSession(settings);
        const first = await server.connect(id);
        await first.process(load("in").subarray(0, 6 * 4096));
        const learned = await first.model();
        await first.finish();
        assert.equal((await server.sessions()).find((each) => each.id === id).position, 4096);
        const second = await server.connect(id);
        assert.deepEqual(await second.model(), learned);
        await server.deleteSession(id);
        await assert.rejects(async () => { for (;;) await second.model(); }, { retry: false });
        await assert.rejects(server.connect(id), { code: "not_found" });
        """,
        url=server.url,
        settings=SETTINGS,
    )


def test_faults_reach_the_caller(node, server):
    node(
        """
        const server = new Server(url);
        const drain = async (blocks) => { for await (const _ of blocks); };
        await assert.rejects(server.connect({ ...settings, outputs: 7 }),
                             { code: "invalid_settings", message: /outputs/ });
        let stream = await server.connect(settings);
        await assert.rejects(drain(stream.pipe([new Float32Array(6).fill(Infinity)])),
                             { code: "invalid_samples" });
        stream = await server.connect(settings);
        function* broken() { throw new RangeError("the caller's own"); }
        await assert.rejects(drain(stream.pipe(broken())), RangeError);
        await assert.rejects(server.connect(settings, { signal: AbortSignal.abort() }),
                             { code: "closed" });
        """,
        url=server.url,
        settings=SETTINGS,
    )


def test_the_example(node, server):
    example = Path(__file__).parents[4] / "examples" / "node_client.mjs"
    command = ["node", example, server.url]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert float(re.fullmatch(r"20000 samples; two components explain (.*)%\n", printed)[1]) > 99
