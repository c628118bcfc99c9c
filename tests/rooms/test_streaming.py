"""Chunks, latency, learners and settings."""

import json
from itertools import pairwise

import numpy as np
import pytest

from lielearn import Separator
from tests.rooms.signals import (
    MIXTURE,
    RATE,
    TALKERS,
    decibels,
    first_pass,
    fresh,
    order_of,
    score,
    seconds,
    separate,
)

LATENCIES = [4, 8, 64, 128]
TONE = 0.01 * np.sin(2 * np.pi * 440 / RATE * np.arange(len(MIXTURE)))[:, None]


@pytest.mark.parametrize(("latency_ms", "least"), [(4, 4), (8, 5), (64, 7), (128, 10)])
def test_the_talkers_come_apart_at_every_latency(latency_ms, least):
    assert Separator(4, 2, RATE, latency_ms).latency == latency_ms * RATE // 1000
    assert score(first_pass(latency_ms)) > least


def test_both_learners_separate_and_auto_is_mec():
    mec, nishimori = (fresh(MIXTURE, learner=name) for name in ("mec", "nishimori"))
    np.testing.assert_array_equal(mec, first_pass())
    assert not np.array_equal(mec, nishimori)
    assert score(nishimori) > 10


@pytest.mark.parametrize("latency_ms", LATENCIES)
def test_chunks_flushes_and_readings_do_not_change_a_sample(latency_ms):
    samples = (MIXTURE + TONE)[seconds(0, 6)]
    whole, cut = (Separator(4, 2, RATE, latency_ms) for _ in range(2))
    expected = whole.process(samples)
    sizes = np.random.default_rng(100).choice([0, 1, 1, 160, 511, 512, 4097, 73], 400)
    pieces = []
    for index, (start, stop) in enumerate(pairwise([0, *sizes.cumsum()])):
        pieces.append(cut.process(samples[start:stop]))
        if index % 16 == 0:
            cut.flush(), cut.metrics(), cut.conditions(), cut.state(), cut.model()
    assert expected.dtype == np.float32
    assert expected[:, 1].any()
    np.testing.assert_array_equal(np.concatenate(pieces), expected)
    np.testing.assert_array_equal(cut.flush(), whole.flush())


@pytest.mark.parametrize(
    "call",
    [
        Separator.catch_up,
        Separator.flush,
        Separator.metrics,
        Separator.rewind,
        Separator.reset,
        lambda separator: separator.skip(9),
        lambda separator: separator.configure(frozen=True),
    ],
)
def test_learning_that_was_put_off_comes_before_any_other_call(call, trained):
    late, prompt = trained(8), trained(8)
    assert late.behind
    prompt.catch_up()
    assert not prompt.behind
    call(late), call(prompt)
    np.testing.assert_array_equal(late.process(MIXTURE[:RATE]), prompt.process(MIXTURE[:RATE]))


@pytest.mark.parametrize("latency_ms", LATENCIES)
def test_flush_returns_the_end_of_the_speech(latency_ms, trained):
    separator, samples = trained(latency_ms), MIXTURE[seconds(0, 2.01)]
    separator.process(samples)
    tail, heard = separator.flush(), samples[-separator.latency :, 0]
    assert tail.shape == (separator.latency, 2)
    assert decibels(tail.sum(1) - heard, heard) < -3


@pytest.mark.parametrize("latency_ms", LATENCIES)
def test_changing_filters_do_not_click(latency_ms):
    """A click would show in the output's error as a step at one place in every 32 ms hop."""
    output = first_pass(latency_ms)
    error = output[:, order_of(output)] - TALKERS
    steps = np.diff(error, 2, axis=0, prepend=np.zeros((2, 2)))
    hops = (steps**2).sum(1).reshape(-1, 512)[4:]
    by_place = (hops / hops.mean(1, keepdims=True)).mean(0)
    assert by_place.max() < 2 * np.median(by_place)


@pytest.mark.parametrize("latency_ms", [8, 128])
def test_a_frozen_separator_separates_and_learns_nothing(latency_ms, trained):
    separator = trained(latency_ms)
    separator.configure(frozen=True)
    before = separator.state()
    assert score(separate(separator, MIXTURE)) > score(first_pass(latency_ms)) - 1
    np.testing.assert_equal(separator.state(), before)

    separator.configure(frozen=False)
    separator.process(MIXTURE[: 64 * 512])
    assert any(not np.array_equal(value, before[name]) for name, value in separator.state().items())


@pytest.mark.parametrize("latency_ms", [8, 128])
def test_a_reset_forgets_and_learns_again(latency_ms, trained):
    separator = trained(latency_ms)
    separator.reset()
    assert separator.metrics()["talkers"] == 0
    np.testing.assert_equal(separator.state(), Separator(4, 2, RATE, latency_ms).state())
    assert score(separate(separator, MIXTURE)) > score(first_pass(latency_ms)) - 2


@pytest.mark.parametrize("latency_ms", [8, 128])
def test_after_a_rewind_the_first_words_are_separated(latency_ms, trained):
    separator = trained(latency_ms)
    separator.rewind()
    output = separate(separator, MIXTURE[seconds(0, 2)])
    assert score(output, span=seconds(0, 2)) > score(first_pass(latency_ms)) - 3


def test_the_metrics_are_json_and_the_energies_add_up(trained):
    metrics = json.loads(json.dumps(trained().metrics(), allow_nan=False))
    assert (metrics["talkers"], metrics["rank"]) == (2, 4)
    assert "azimuths" not in metrics
    energy = metrics["energy"]
    assert energy["total"] == pytest.approx(energy["kinetic"] + energy["potential"])


def spoiled(value):
    samples = MIXTURE[:2000].astype(float)
    samples[1500, 2] = value
    return samples


@pytest.mark.parametrize("latency_ms", [8, 128])
def test_refused_input_leaves_no_trace(latency_ms, trained):
    separator, untouched = trained(latency_ms), trained(latency_ms)
    for samples, cause in [
        *((spoiled(value), "row 1500") for value in (np.nan, np.inf, -np.inf, 1e30, 1e300)),
        (MIXTURE[:2000].T, "shape"),
        (MIXTURE[:2000, 0], "shape"),
        (MIXTURE[:2000, :3], "shape"),
        (MIXTURE[:2000] + 0j, "real"),
        ([["a"] * 4], "real"),
    ]:
        with pytest.raises(ValueError, match=cause):
            separator.process(samples)
    np.testing.assert_array_equal(
        separator.process(MIXTURE[:RATE]), untouched.process(MIXTURE[:RATE])
    )


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "n_channels": [1, 17, 4.5, "4", None],
        "n_sources": [0, 9, 2.5, None],
        "sample_rate": [7999, 96001, np.nan, "16000"],
        "latency_ms": [3.9, -8, np.nan, None],
        "learner": ["adam", None, ["mec"]],
        "select": [[0], [0, 0], [0, 4], [-1, 0], [0, 1.5], [], 3],
        "reference": [4, -1, "0"],
        "geometry": ["square", "respeaker-6", [[0, 0]] * 4, [[0, 1]], [0, 1, 2, 3]],
        "directions": [[10], [10, np.nan], [10, "left"], 10],
    }.items(),
)
def test_a_bad_setting_is_named(name, values):
    settings = {"n_channels": 4, "n_sources": 2, "sample_rate": RATE, "geometry": "respeaker-4"}
    for value in values:
        with pytest.raises(ValueError, match=name):
            Separator(**settings | {name: value})


@pytest.mark.parametrize("change", [{"learner": "adam"}, {"directions": [0, 90]}, {"n_sources": 3}])
def test_a_refused_change_changes_nothing(change):
    separator = Separator(4, 2, RATE)
    with pytest.raises(ValueError, match=next(iter(change))):
        separator.configure(frozen=True, **change)
    assert (separator.frozen, separator.learner, separator.directions) == (False, "auto", None)
