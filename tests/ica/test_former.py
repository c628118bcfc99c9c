"""Signals that pause and come back."""

import numpy as np
import pytest

from lielearn.ica import Unmixer
from tests.tracking.streams import in_pieces, mixture, normal, sources

START, END = 10_000, 50_017
CEILING = 10  # a Laplace source of unit variance passes it once in a million samples
KINDS = ["source", "fade", "channel", "input", "level"]
TEXTBOOK = {"learner": "mec", "step": 0.02, "viscosity": 2, "force": 0.02, "block": 1}


def paused(kind, noise, count=4, channels=4):
    """A mixture with a pause from START to END, and the same without it."""
    rng = np.random.default_rng(20)
    signals, mixing = sources(rng, END + 3000, count), normal(rng, channels, count)
    whole = signals @ mixing.T
    if kind in ("source", "fade"):
        signals[START:END, 0] *= np.geomspace(1, 1e-4, END - START) if kind == "fade" else 0
    x = signals @ mixing.T
    if kind == "channel":
        x[START:END, 1] = 0
    if kind in ("input", "level"):
        x[START:END] *= 1e-3 if kind == "level" else 0
    floor = noise * normal(rng, *x.shape)
    return x + floor, whole + floor


def returns(x, whole, count=4, **settings):
    """The output after the pause, and what it would have been with no pause."""
    return (Unmixer(x.shape[1], count, **settings).process(each)[END:] for each in (x, whole))


@pytest.mark.parametrize("noise", [0, 1e-5, 3e-3, 3e-2])
@pytest.mark.parametrize("kind", KINDS)
def test_the_outputs_come_back_at_their_scale_and_in_their_order(kind, noise):
    output, expected = returns(*paused(kind, noise))
    assert np.abs(output).max() < CEILING
    assert np.mean((output - expected)[320:] ** 2) < 0.01


@pytest.mark.parametrize("kind", ["source", "channel", "input"])
@pytest.mark.parametrize(
    ("count", "channels", "settings"),
    [
        (16, 16, {}),
        (4, 8, {"learner": "nishimori"}),
        (4, 4, {"block": 24, "memory": 4000}),
        (4, 4, {"output": "sensors", "remove": [0, 1]}),
        (4, 4, TEXTBOOK | {"memory": 2000}),
    ],
    ids=str,
)
def test_no_setting_overshoots(kind, count, channels, settings):
    output, expected = returns(*paused(kind, 1e-3, count, channels), count, **settings)
    assert np.abs(output).max() < max(CEILING, 1.5 * np.abs(expected).max())


@pytest.mark.parametrize("settings", [{}, {"block": 24}, TEXTBOOK | {"memory": 2000}], ids=str)
@pytest.mark.parametrize("kind", ["source", "input"])
def test_neither_chunks_nor_a_restore_in_the_pause_change_a_bit(kind, settings):
    x, _ = paused(kind, 1e-3)
    whole, first, second = (Unmixer(4, 4, **settings) for _ in range(3))
    expected, cut = whole.process(x), 192 * 250
    np.testing.assert_array_equal(in_pieces(first, x[:cut], [1, 5000, 63, 700]), expected[:cut])
    second.restore(first.state())
    np.testing.assert_array_equal(in_pieces(second, x[cut:], [1, 7, 100]), expected[cut:])


def test_a_source_that_joined_after_the_warm_up_is_remembered_too():
    rng = np.random.default_rng(22)
    signals = sources(rng, END + 3000, 4)
    signals[:2000, 0] = signals[2 * START : END, 0] = 0
    x = signals @ normal(rng, 4, 4) + 1e-3 * normal(rng, *signals.shape)
    assert np.abs(Unmixer(4, 4).process(x)[END:]).max() < CEILING


def test_a_lasting_fall_is_still_brought_to_unit_variance():
    output = Unmixer(4, 4).process(paused("level", 0)[0])
    np.testing.assert_allclose(output[END - 8000 : END].var(axis=0), 1, rtol=0.15)


def test_a_spike_is_no_return_even_after_a_loud_burst():
    x, _ = mixture(21, 32768)
    x[8000:8500] *= 1000
    unmixer = Unmixer(4, 4)
    unmixer.learn(x)
    spike = 100 * x[:1]
    expected = unmixer.transform(spike)
    np.testing.assert_array_equal(unmixer.process(spike), expected)
