import numpy as np
import pytest

from lielearn.lanes import padded
from lielearn.rooms.alignment import delay_scores


@pytest.mark.parametrize("seam", [480, 512, 544])
def test_delays_show_that_the_upper_half_of_the_bins_is_out_of_order(seam):
    delays = np.array([[0.3, 2.3, 2.1], [0.9, -1.0, -1.9]])[..., None]
    phases = np.exp(2j * np.pi * delays * np.arange(padded(1025)) / 2048).astype(np.complex64)
    phases[..., seam:] = phases[::-1, :, seam:].copy()
    scores = delay_scores(phases, 1025, 1.0)
    staying = scores[0, 0] + scores[1, 1] - scores[0, 1] - scores[1, 0]
    assert staying[128:seam].mean() > 0 > staying[seam:1025].mean()
