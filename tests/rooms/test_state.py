"""Saving, restoring and holding what was learned."""

import gc
import pickle
import tracemalloc

import numpy as np
import pytest

from lielearn import Separator
from tests.rooms.signals import MIXTURE, RATE, first_pass, order_of, score, seconds, separate

pytestmark = pytest.mark.parametrize("latency_ms", [8, 128])


def test_a_restored_separator_carries_on(latency_ms, trained):
    unbroken, restored = trained(latency_ms), Separator(4, 2, RATE, latency_ms)
    state = unbroken.state()
    restored.restore(state)
    restored.process(MIXTURE[-restored.priming :])
    np.testing.assert_equal(restored.state(), state)

    span, order = seconds(0, 5), order_of(first_pass(latency_ms))
    ours, theirs = (separate(each, MIXTURE[span]) for each in (restored, unbroken))
    assert score(ours, span=span, order=order) > score(theirs, span=span, order=order) - 1


def test_a_state_from_any_early_moment_can_be_restored(latency_ms):
    separator, restored = (Separator(4, 2, RATE, latency_ms) for _ in range(2))
    for piece in np.split(MIXTURE[: 48 * 1024], 48):
        restored.restore(separator.state())
        assert restored.metrics()["talkers"] == separator.metrics()["talkers"]
        assert np.isfinite(restored.process(piece)).all()
        separator.process(piece)


def test_a_new_talker_outlasts_a_restore_and_a_silence(latency_ms):
    separator, restored = (Separator(4, 2, RATE, latency_ms) for _ in range(2))
    separator.process(MIXTURE[: 160 * 512])
    restored.restore(separator.state())
    for hiss in np.random.default_rng(100).normal(0, 1e-4, (20, 2048, 4)):
        restored.process(hiss)
        assert restored.metrics()["talkers"] == 2


def test_a_state_is_a_copy_taken_between_hops(latency_ms, trained):
    separator, untouched = trained(latency_ms), trained(latency_ms)
    for value in (*separator.state().values(), *separator.model().values()):
        value[...] = 0
    separator.process(MIXTURE[:100])
    assert (separator.state(), separator.until_boundary) == (None, 412)
    separator.process(MIXTURE[100:512])
    untouched.process(MIXTURE[:512])
    np.testing.assert_equal(separator.state(), untouched.state())


def corruptions(state):
    for name, value in state.items():
        yield f"{name} missing", {key: each for key, each in state.items() if key != name}
        yield f"{name} misshapen", state | {name: np.stack([value, value])}
        yield f"{name} as text", state | {name: np.full(value.shape, "x")}
        if value.dtype.kind in "fc":
            yield f"{name} not finite", state | {name: value * np.nan}
    yield "of another array", Separator(3, 2, RATE).state()


def test_a_corrupt_state_is_refused_and_changes_nothing(latency_ms, trained):
    separator, accepted = trained(latency_ms), []
    for fault, state in corruptions(separator.state()):
        try:
            separator.restore(state)
        except ValueError:
            continue
        accepted.append(fault)
    assert not accepted
    np.testing.assert_array_equal(
        separator.process(MIXTURE[:RATE]), trained(latency_ms).process(MIXTURE[:RATE])
    )


def test_a_state_holds_no_sound(latency_ms, trained):
    separator, restored = trained(latency_ms), Separator(4, 2, RATE, latency_ms)
    separator.process(MIXTURE[: 64 * 512])
    state = separator.state()
    heard = MIXTURE[: 64 * 512, 0][-256:]
    for value in state.values():
        if value.dtype.kind == "f" and value.size >= len(heard):
            flat = value.ravel().astype(float)
            norms = np.sqrt(np.convolve(flat**2, np.ones(len(heard)), "valid") * (heard @ heard))
            assert (abs(np.correlate(flat, heard)) <= 0.95 * norms + 1e-30).all()
    restored.restore(state)
    assert not restored.process(np.zeros((RATE, 4))).any()


def test_a_pickle_carries_on_exactly(latency_ms, trained):
    separator = trained(latency_ms)
    separator.process(MIXTURE[:777])
    twin = pickle.loads(pickle.dumps(separator))
    samples = MIXTURE[777 : 3 * RATE]
    np.testing.assert_array_equal(twin.process(samples), separator.process(samples))


def test_memory_does_not_grow(latency_ms, trained):
    separator, held = trained(latency_ms), []
    samples = np.resize(MIXTURE, (384 * 512, 4))  # whole rounds of every chore
    tracemalloc.start()
    try:
        for _ in range(3):
            separator.process(samples)
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[2] - held[1] < 50_000  # the input between the two is 3 MB
