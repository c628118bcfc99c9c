import importlib
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from lielearn import OnlineICA, SubspaceTracker
from tests.tracking.streams import interference, mixture, planted

both = pytest.mark.parametrize("kind", [SubspaceTracker, OnlineICA])


@parametrize_with_checks(
    [SubspaceTracker(), OnlineICA()],
    expected_failed_checks=lambda _: {"check_complex_data": "complex input is welcome"},
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_short_table_is_fitted_as_well_as_by_pca():
    x, y = load_iris(return_X_y=True)
    ours, exact = SubspaceTracker(2).fit(x), PCA(2).fit(x)
    assert np.abs(np.sum(ours.components_ * exact.components_, axis=1)).min() > 0.999
    np.testing.assert_allclose(ours.explained_variance_, exact.explained_variance_, rtol=0.05)
    np.testing.assert_allclose(ours.explained_variance_ratio_, [0.925, 0.053], atol=0.01)
    assert make_pipeline(SubspaceTracker(2), LogisticRegression()).fit(x, y).score(x, y) > 0.95


def test_a_table_shorter_than_the_warm_up_is_unmixed():
    x, mixing = mixture(0, 400, 2)
    assert interference(OnlineICA().fit(x).components_, mixing) < -20


@both
def test_data_frames_keep_their_names(kind):
    table = pd.DataFrame(mixture(1, 1024)[0], columns=list("abcd"))
    estimator = kind(2).set_output(transform="pandas").fit(table)
    name = kind.__name__.lower()
    assert list(estimator.transform(table).columns) == [f"{name}0", f"{name}1"]
    with pytest.raises(ValueError, match="feature names"):
        estimator.partial_fit(table[list("dcba")])


def test_a_nullable_column_has_missing_entries():
    table = pd.DataFrame(planted(2, 256)[0]).mask(lambda table: table > 1.5)
    expected = SubspaceTracker(3).process(table.to_numpy())
    np.testing.assert_array_equal(SubspaceTracker(3).process(table.astype("Float64")), expected)


@both
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_batches_of_any_size_give_what_one_batch_does(kind, dtype):
    x = (mixture(2, 1024)[0] * (1j if dtype == "complex128" else 1)).astype(dtype)
    estimator = kind(3)
    pieces = [estimator.process(piece) for piece in np.split(x, [0, 1, 1, 8, 700])]
    assert pieces[0].dtype == dtype
    np.testing.assert_array_equal(np.concatenate(pieces), kind(3).process(x))
    copy = pickle.loads(pickle.dumps(estimator))
    np.testing.assert_array_equal(copy.process(x), estimator.process(x))


@pytest.mark.parametrize("kind", [SubspaceTracker, OnlineICA])
def test_a_stream_goes_on_after_joblib_has_stored_it(kind, tmp_path):
    x, _ = mixture(5)
    estimator = kind().partial_fit(x[:3001])
    joblib.dump(estimator, tmp_path / "model")
    np.testing.assert_array_equal(joblib.load(tmp_path / "model").process(x), estimator.process(x))


def test_a_refused_parameter_is_not_kept():
    estimator = OnlineICA(memory=500).fit(mixture(6)[0])
    with pytest.raises(ValueError, match="memory"):
        estimator.set_params(memory=-1)
    assert estimator.set_params(learner="mec").memory == 500


def test_remove_may_name_a_component_that_only_the_next_fit_has():
    x, _ = mixture(7)
    sources = OnlineICA(2).fit(x).set_params(n_components=4, remove=[3]).fit_transform(x)
    assert sources.any(axis=0).tolist() == [True, True, True, False]


def test_set_params_reaches_a_running_stream():
    x, _ = mixture(3, 1024)
    estimator = OnlineICA().partial_fit(x).set_params(remove=[2])
    assert estimator.process(x).any(axis=0).tolist() == [True, True, False, True]


@pytest.fixture
def yardstick(shared, monkeypatch):
    monkeypatch.syspath_prepend(shared / "yardsticks")
    return importlib.import_module("streams")


@pytest.mark.parametrize(
    "scenario",
    [f"subspace/{name}" for name in ("stationary", "rotating", "abrupt", "missing", "curved")]
    + [f"ica/{name}" for name in ("16", "rotating", "abrupt")],
)
def test_the_yardstick_holds_for_each_learner(yardstick, scenario):
    stream, (target, _, peer) = yardstick.SCENARIOS[scenario].stream(0), yardstick.MARKS[scenario]
    kind = OnlineICA if scenario.startswith("ica") else SubspaceTracker
    for learner, mark in (("auto", target + 0.5), ("mec", peer + 3), ("nishimori", peer + 3)):
        assert yardstick.score(kind(stream.rank, learner=learner), stream).db < mark


def test_the_ecg_has_rank_eleven_and_comes_back(shared):
    x = np.load(shared / "data/sensors/ptb_ecg.npz")["x"]
    ica = OnlineICA().fit(x)
    assert ica.rank_ == SubspaceTracker().fit(x).rank_ == 11
    # The recording's own step is 0.0005 mV.
    np.testing.assert_allclose(ica.inverse_transform(ica.transform(x)), x, atol=0.001)


def test_the_alarm_rings_when_people_enter_an_empty_room(shared):
    room = np.load(shared / "data/sensors/room_occupancy.npz")
    tracker, alarms = SubspaceTracker(3, standardize=True), []
    for rows in np.array_split(room["x"], 500):
        if (readings := tracker.partial_fit(rows).metrics())["alarm"]:
            alarms.append(readings["last_alarm"])
    delays = np.subtract.outer(alarms, np.flatnonzero(np.diff(room["occupancy"])) + 1)
    assert ((delays > 0) & (delays <= 64)).any(axis=1).all()
    assert {2848, 8096} <= set(alarms)
