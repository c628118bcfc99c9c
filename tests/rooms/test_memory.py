import numpy as np
import pytest

from lielearn.rooms.memory import DENSE, NO_WEIGHT, SPAN, Memory, capacity_for


@pytest.mark.parametrize(("components", "sources"), [(4, 2), (8, 3), (16, 8)])
def test_a_full_memory_holds_every_new_frame_and_reaches_far_back(components, sources):
    memory, random = Memory(sources, capacity_for(components, sources)), np.random.default_rng(100)
    held, clock = np.zeros(memory.capacity, int), 0
    while clock < 1000:
        count = random.integers(1, 10)
        slots = memory.admit([1.0] * count, random.integers(sources, size=count), [False] * count)
        held[slots], clock = np.arange(clock, clock + count), clock + count
        weights = memory.weights()
        assert weights.sum() == pytest.approx(1)
        assert (weights[: memory.count] > NO_WEIGHT).all()
    assert held[memory.newest_first[:DENSE]].tolist() == list(range(clock - 1, 0, -1))[:DENSE]
    assert memory.reach == clock - held.min() >= SPAN
