import json
from dataclasses import replace

import numpy as np
import pytest

from lielearn_service import pcm
from lielearn_service.checkpoint import Checkpoint
from lielearn_service.errors import ServiceError
from lielearn_service.protocol import parse_settings
from lielearn_service.protocol.messages import model_message
from lielearn_service.stream import Stream
from lielearn_service.warm_up import warm_up
from tests.service.streams import SEPARATE, SUBSPACE, TASKS, expected, signal


def feed(stream, data):
    """The one reply, and the events."""
    items = list(stream.feed(data if isinstance(data, bytes) else data.tobytes()))
    [reply] = [item for item in items if isinstance(item, bytes)]
    return reply, [item for item in items if isinstance(item, dict)]


def stored(stream):
    return Checkpoint.from_bytes(stream.history.storable().to_bytes())


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("largest", [40, 1001, 10**6])
def test_output_is_the_library_s_however_the_bytes_are_cut(task, largest):
    samples = signal(task, 3000 if largest < 100 else 20000)
    stream, data, replies = Stream(parse_settings(TASKS[task])), samples.tobytes(), []
    random, start = np.random.default_rng(1), 0
    while start < len(data):
        end = start + int(random.integers(largest))
        replies.append(feed(stream, data[start:end])[0])
        start = end
    assert b"".join([*replies, stream.finish()]) == expected(task, samples).tobytes()


def test_metrics_fall_at_fixed_positions_and_give_levels():
    stream = Stream(parse_settings(SUBSPACE | {"metrics_every": 700}))
    reply, events = feed(stream, signal("subspace")[:2100])
    assert [event["position"] for event in events] == [700, 1400, 2100]
    power = np.mean(pcm.decode(reply, "pcm_f32le", 2)[1400:] ** 2, axis=0)
    np.testing.assert_allclose(events[-1]["levels"], 10 * np.log10(power), atol=1e-3)


@pytest.mark.parametrize("task", TASKS)
def test_levels_do_not_depend_on_how_the_input_is_cut(task):
    def levels(pieces):
        stream, blocks = Stream(parse_settings(TASKS[task])), np.array_split(signal(task), pieces)
        return [e["levels"] for b in blocks for e in feed(stream, b)[1] if e["type"] == "metrics"]

    assert levels(1) == levels(77) != []


def test_silence_is_at_the_floor():
    _, events = feed(Stream(parse_settings(SEPARATE)), np.zeros((1600, 4), np.float32))
    assert events[0]["levels"] == [-120, -120]


def test_clipping_is_counted_and_told_once():
    stream = Stream(parse_settings(SUBSPACE | {"output_encoding": "pcm_s16le"}))
    reply, events = feed(stream, 100 * signal("subspace"))
    values = np.frombuffer(reply, "<i2")
    assert stream.clipped == pytest.approx(np.isin(values, [-32768, 32767]).sum(), abs=3)
    assert [e["code"] for e in events if e["type"] == "warning"] == ["output_clipped"]


def test_a_dead_microphone_is_told_once():
    samples = signal("separate", 64000) * np.float32([1, 1, 0, 1])
    _, events = feed(Stream(parse_settings(SEPARATE)), samples)
    [warning] = [event for event in events if event["type"] == "warning"]
    assert "2" in warning["message"]


def test_selecting_channels_equals_sending_only_those():
    samples = signal("subspace")
    wide = np.column_stack([samples[:, :1] + 1, samples])
    stream = Stream(parse_settings(SUBSPACE | {"channels": 9, "select": list(range(1, 9))}))
    assert feed(stream, wide)[0] == expected("subspace", samples).tobytes()


def test_an_array_s_subspace_gives_directions():
    random = np.random.default_rng(2)
    waves = np.exp(1j * np.pi * np.outer(np.sin(np.radians([-20, 35])), np.arange(8)))
    sources, noise = (random.normal(size=(2048, n, 2)) @ [1, 1j] for n in (2, 8))
    stream = Stream(parse_settings(SUBSPACE | {"encoding": "complex64", "geometry": "line:0.5"}))
    _, events = feed(stream, (sources @ waves + 0.1 * noise).astype(np.complex64))
    np.testing.assert_allclose(events[-1]["azimuths"], [-20, 35], atol=0.5)


def test_only_subspace_takes_missing_entries():
    for task, settings in TASKS.items():
        stream, samples = Stream(parse_settings(settings)), signal(task)[:500].copy()
        samples[100, 1] = np.nan
        if task == "subspace":
            assert np.isfinite(np.frombuffer(feed(stream, samples)[0], np.float32)).all()
        else:
            with pytest.raises(ServiceError) as refusal:
                feed(stream, samples)
            assert refusal.value.code == "invalid_samples"


def test_a_learner_that_goes_non_finite_falls_back_and_warns():
    samples, stream = signal("subspace"), Stream(parse_settings(SUBSPACE))
    feed(stream, samples[:10000])
    good = stream.history.latest
    stream.learner.process = lambda block: np.full((len(block), 2), np.nan, np.float32)
    reply, events = feed(stream, samples[10000:10010])
    assert reply == bytes(80)
    assert [event["code"] for event in events] == ["diverged"]
    np.testing.assert_equal(stream.learner.state(), good.state)
    assert np.frombuffer(feed(stream, samples[10010:])[0], np.float32).std() > 0.01


def test_a_state_that_is_not_finite_is_never_kept():
    stream = Stream(parse_settings(SUBSPACE))
    feed(stream, signal("subspace")[:10000])
    stream.learner.state = lambda: {"demixer": np.array([[1, complex(0, np.inf)]] * 2).T}
    _, events = feed(stream, signal("subspace")[10000:])
    assert "diverged" in [event.get("code") for event in events]
    assert "demixer" not in stream.history.latest.state


def test_a_stream_that_is_not_stored_takes_few_checkpoints_and_settles_soon():
    samples = signal("subspace")
    usual, passing = (Stream(parse_settings(SUBSPACE), stored=flag) for flag in (True, False))
    for _ in range(10):
        assert feed(usual, samples) == feed(passing, samples)
    assert 0 < passing.history.version < usual.history.version / 4
    passing.update({"learner": "mec"}, requested=True)
    feed(passing, samples[:9000])
    assert passing.settled


@pytest.mark.parametrize("task", ["subspace", "ica"])
def test_a_resumed_stream_meets_changed_settings_at_the_same_place(task):
    samples, settings = signal(task), parse_settings(TASKS[task])
    stream = Stream(settings, acknowledged=True)
    feed(stream, samples[:8000])
    stream.history.acknowledge(8000)
    feed(stream, samples[8000:9001])
    stream.update({"learner": "mec"}, requested=True)
    feed(stream, samples[9001:12345])
    stream.update({"frozen": True}, requested=False)
    checkpoint = stored(stream)
    rest, _ = feed(stream, samples[12345:])

    resumed = Stream(stream.settings, checkpoint, acknowledged=True)
    assert 7000 < resumed.position <= 8000
    assert resumed.ready(None)["settings"]["frozen"]
    assert feed(resumed, samples[resumed.position :])[0].endswith(rest)


def test_a_change_made_while_detached_holds_at_once():
    stream = Stream(parse_settings(SUBSPACE))
    feed(stream, signal("subspace"))
    frozen = stream.settings.patched({"frozen": True})
    resumed = Stream(frozen, stored(stream), acknowledged=True)
    before = resumed.learner.model()["components"]
    feed(resumed, signal("subspace")[:, ::-1])
    np.testing.assert_array_equal(resumed.learner.model()["components"], before)


def test_a_reset_is_kept_even_if_nothing_follows_it():
    stream = Stream(parse_settings(SUBSPACE))
    feed(stream, signal("subspace")[:1001])
    stream.reset()
    stream.checkpoint()
    assert (stored(stream).position, stored(stream).state) == (1001, None)


@pytest.mark.parametrize("position", [2**31 - 1000, 2**32 - 1000])
def test_large_positions_do_not_wrap(position):
    stream = Stream(parse_settings(SUBSPACE))
    feed(stream, signal("subspace"))
    resumed = Stream(stream.settings, replace(stream.history.latest, position=position))
    feed(resumed, signal("subspace"))
    assert position + 15000 < stored(resumed).position <= position + 20000


def test_matrices_as_json():
    matrices = {"big": np.arange(6000.0).reshape(3, -1), "z": np.array([1 + 2j])}
    message = json.loads(model_message(7, matrices))
    assert message["matrices"] == {"big": matrices["big"].tolist(), "z": {"real": [1], "imag": [2]}}


def test_warm_up_leaves_nothing_to_compile_for_a_usual_stream():
    from numba.core.event import install_recorder

    warm_up()
    with install_recorder("numba:compile") as recorder:
        for task, settings in TASKS.items():
            stream = Stream(parse_settings(settings | {"encoding": "pcm_s16le"}))
            for block in np.array_split(signal(task, 64000), 190):
                feed(stream, pcm.encode(block, "pcm_s16le")[0])
            stream.finish()
    assert not recorder.buffer
