import numpy as np

from lielearn_service.files.trace import Trace


def test_a_long_run_keeps_few_points_and_its_extremes():
    trace = Trace()
    for position in range(9001):
        trace.add(position, np.array([[7.0 if position == 4321 else 0.0, -1.0]]), {})
    assert 1000 <= len(trace.points) <= 2000
    assert trace.points[-1].position == 9000
    (peak,) = [point for point in trace.points if point.highs[0] == 7]
    assert 4321 <= peak.position < 4321 + 8
