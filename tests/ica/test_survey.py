import numpy as np
import pytest

from lielearn.ica.learned import SPIKE
from lielearn.ica.survey import survey
from tests.rules.test_rigid_body import draw


@pytest.mark.parametrize("field", [float, complex])
@pytest.mark.parametrize("channels", [12, 300])
def test_the_frame_is_that_of_a_full_decomposition(field, channels):
    rng = np.random.default_rng(channels)
    samples = draw(rng, field, 512, 4) @ draw(rng, field, 4, channels)
    samples += 0.3 * draw(rng, field, 512, channels)
    found = survey(samples, 4, True, SPIKE)
    _, values, rows = np.linalg.svd((samples - found.mean) * found.gain, full_matrices=False)
    variances = values**2 / 512
    assert abs(np.vecdot(found.frame, rows[:4])) == pytest.approx(1)
    assert found.deviations**2 == pytest.approx(variances[:4])
    assert (found.level, found.floor) == pytest.approx((variances.sum(), variances[4:].sum()))


@pytest.mark.parametrize("channels", [12, 300])
def test_a_faint_source_counts_and_rounding_does_not(channels):
    rng = np.random.default_rng(channels)
    sources, mixing = rng.normal(size=(512, 3)), rng.normal(size=(3, channels))
    assert len(survey(sources * [1, 1, 1e-4] @ mixing, 6, True, SPIKE).frame) == 3
    assert len(survey((sources[:, :2] @ mixing[:2]).round(3), 6, True, SPIKE).frame) == 2
