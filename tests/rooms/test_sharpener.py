import numpy as np
import pytest

from lielearn.rooms.sharpener import Sharpener, window_for
from tests.rooms.signals import RATE, TALKERS, score


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 44100, 96000])
@pytest.mark.parametrize("latency_ms", [4, 8, 100])
def test_the_sum_of_the_outputs_is_only_delayed(rate, latency_ms):
    window = window_for(latency_ms * rate // 1000, rate)
    samples = np.random.default_rng(100).laplace(size=(4000, 3)).astype(np.float32)
    output = samples.copy()
    Sharpener(3, window, rate).apply(output)
    assert not np.allclose(output[window:], samples[:-window], atol=0.01)
    np.testing.assert_allclose(output.sum(1)[window:], samples.sum(1)[:-window], atol=1e-4)


def test_leakage_goes_back_to_its_talker():
    turns = TALKERS * np.eye(2)[np.arange(len(TALKERS)) // RATE % 2]
    leaky, window = (turns @ [[0.7, 0.3], [0.3, 0.7]]).astype(np.float32), 64
    output = leaky.copy()
    Sharpener(2, window, RATE).apply(output)
    assert score(output[window:], turns[:-window]) > score(leaky, turns) + 3
