import numpy as np
import pytest
from picard import picard

from lielearn.ica import Unmixer
from tests.tracking.streams import interference, mixture, normal, sources


def unmixed(x, count=None, **settings):
    unmixer = Unmixer(x.shape[1], count or x.shape[1], dtype=x.dtype.name, **settings)
    unmixer.learn(x)
    return unmixer


def order(unmixer, mixing):
    """The output that carries each source, negative if it is upside down."""
    gains = unmixer.components @ mixing
    best = np.abs(gains).argmax(axis=0)
    return ((best + 1) * np.sign(gains[best, np.arange(len(best))])).tolist()


def test_flat_and_spiky_sources_come_out_together_at_unit_variance():
    x, mixing = mixture(0)
    unmixer = unmixed(x + 10)
    assert interference(unmixer.components, mixing) < -30
    np.testing.assert_allclose(unmixer.transform(x + 10).var(axis=0), 1, rtol=0.1)
    np.testing.assert_allclose(unmixer.components @ unmixer.mixing, np.eye(4), atol=1e-12)
    kurtosis = np.array(unmixer.metrics()["kurtosis"])[
        np.abs(order(unmixer, mixing)).astype(int) - 1
    ]
    np.testing.assert_allclose(kurtosis, [3, -1.2, 3, -1.2], rtol=0.4)


def test_a_hundred_sources_are_apart_after_the_warm_up():
    x, mixing = mixture(1, 128 * 100 + 64, 100)
    assert interference(unmixed(x).components, mixing) < -15


@pytest.mark.parametrize("count", [4, 64])
def test_it_ends_within_a_decibel_of_offline_picard(count):
    x, mixing = mixture(1, 32768, count)
    whitener, rotation, _ = picard(x.T, ortho=True, extended=True, random_state=0, tol=1e-4)
    offline = interference(rotation @ whitener, mixing)
    assert interference(unmixed(x).components, mixing) < offline + 1


def test_complex_sources_need_not_be_circular():
    rng = np.random.default_rng(2)
    phases = np.exp(2j * np.pi * rng.random((2, 8192)))
    bpsk, qpsk = rng.choice([-1, 1], (2, 8192)), 1j ** rng.integers(4, size=8192)
    signals = np.c_[phases[0], phases[1] * rng.exponential(0.7, 8192), bpsk.T, qpsk]
    mixing = normal(rng, 7, 5, complex_=True)
    x = signals @ mixing.T + 0.01 * normal(rng, 8192, 7, complex_=True)
    unmixer = unmixed(x, 5, output="sensors", remove=[2])
    assert interference(unmixer.components, mixing) < -28
    expected = unmixer.inverse_transform(unmixer.transform(x[:9]))
    np.testing.assert_allclose(unmixer.process(x[:9]), expected, atol=0.05)


def test_gaussian_sources_do_not_disturb_the_others():
    rng = np.random.default_rng(3)
    mixing = normal(rng, 7, 7)
    x = np.c_[sources(rng, 16384, 4), normal(rng, 16384, 3)] @ mixing.T
    power = (unmixed(x).components @ mixing) ** 2
    assert (power / power.sum(axis=1, keepdims=True)).max(axis=0)[:4].min() > 0.99


def test_fewer_components_follow_a_subspace_that_moves():
    rng = np.random.default_rng(4)
    start, towards = normal(rng, 2, 16, 3)
    angles, signals = np.linspace(0, 0.6, 32768)[:, None], sources(rng, 32768, 3)
    x = np.cos(angles) * signals @ start.T + np.sin(angles) * signals @ towards.T
    unmixer = unmixed(x + 0.01 * normal(rng, 32768, 16), 3)
    assert interference(unmixer.components, np.cos(0.6) * start + np.sin(0.6) * towards) < -24
    assert unmixer.metrics()["explained_variance"] > 0.98


def test_average_referenced_input_has_rank_nine_and_comes_back():
    rng = np.random.default_rng(5)
    x = 1e-5 * rng.laplace(size=(8192, 10)) @ normal(rng, 10, 10)
    x = (x - x.mean(axis=1, keepdims=True)).astype(np.float32)
    unmixer = unmixed(x)
    assert unmixer.rank == 9
    assert "rank 9" in unmixer.conditions()["rank_deficient"]
    assert not unmixer.transform(x)[:, 9].any()
    np.testing.assert_allclose(unmixer.inverse_transform(unmixer.transform(x)), x, atol=1e-9)


def test_an_ill_conditioned_mixing_keeps_its_rank():
    x, mixing = mixture(6)
    squeeze = np.eye(4) - (1 - 1e-4) / 4
    assert interference(unmixed(x @ squeeze).components, squeeze @ mixing) < -28


def test_the_rank_follows_a_channel_that_dies_and_revives():
    x, mixing = mixture(7, 24576)
    x[8192:16384, 2] = 0
    unmixer, ranks = Unmixer(4, 4), []
    for part in np.split(x, 3):
        assert np.abs(unmixer.process(part)).max() < 1e3
        ranks.append(unmixer.rank)
    assert ranks == [4, 3, 4]
    assert interference(unmixer.components, mixing) < -28


def test_the_order_holds_through_pauses_spikes_and_changes_of_level_and_mean():
    rng = np.random.default_rng(8)
    mixing, unmixer = normal(rng, 6, 6), Unmixer(6, 6)
    unmixer.learn(sources(rng, 4096, 6) @ mixing.T)
    first = order(unmixer, mixing)
    spikes = 3000 * (rng.random((8192, 6)) < 3e-4)
    for active, level, added in [(1, 1, spikes), (1, 1e6, 0), (1, 1e-6, 0), (1, 1, 50), (0, 1, 50)]:
        signals = sources(rng, 8192, 6)
        signals[:4096, 0] *= active
        unmixer.learn(level * signals @ mixing.T + added)
        assert order(unmixer, mixing) == first
        assert interference(unmixer.components, mixing) < -22


def test_a_new_mixing_brings_a_new_warm_start():
    (before, _), (after, mixing) = mixture(9, 8192, 16), mixture(10, 2304, 16)
    assert interference(unmixed(np.r_[before, after]).components, mixing) < -17


@pytest.mark.parametrize("scale", [1e-12, 1e12, np.geomspace(1e-9, 1e9, 4)])
def test_units_do_not_matter(scale):
    x, _ = mixture(11)
    np.testing.assert_allclose(unmixed(x * scale).components * scale, unmixed(x).components, 1e-5)


def test_removing_a_component_cleans_the_sensors_from_the_next_block():
    rng = np.random.default_rng(12)
    signals, mixing = sources(rng, 16384, 4), normal(rng, 8, 4)
    x = signals @ mixing.T + 0.01 * normal(rng, 16384, 8)
    unmixer = Unmixer(8, 4, output="sensors")
    np.testing.assert_array_equal(unmixer.process(x[:8190]), x[:8190])
    unmixer.configure(remove=[int(abs(order(unmixer, mixing)[0])) - 1])
    np.testing.assert_array_equal(unmixer.process(x[8190:8192]), x[8190:8192])
    artefact = np.outer(signals[8192:, 0], mixing[:, 0])
    left = unmixer.process(x[8192:]) - (x[8192:] - artefact)
    assert np.mean(left**2) < 0.003 * np.mean(artefact**2)
    for remove in ([4], [-1], [0.5], 2):
        with pytest.raises(ValueError, match="remove"):
            unmixer.configure(remove=remove)


def test_the_warm_up_gives_output_but_no_checkpoint():
    x, mixing = mixture(13, 1024, 8)
    unmixer = Unmixer(8, 8)
    assert unmixer.process(x[:-64])[64:].std() == pytest.approx(1, abs=0.3)
    assert (unmixer.state(), unmixer.metrics()["warming_up"]) == (None, True)
    unmixer.learn(x[-64:])
    assert unmixer.state() is not None
    assert interference(unmixer.components, mixing) < -17


@pytest.mark.parametrize(
    "settings",
    [
        {"learner": "nishimori", "step": {"scale": 2, "offset": 200}, "block": 1},
        {"learner": "mec", "step": 0.02, "viscosity": 2, "force": 0.02, "block": 1},
        {"learner": "mec", "step": 0.3, "viscosity": 3, "force": 0.1},
    ],
    ids=str,
)
def test_textbook_rules_converge_and_remove(settings):
    x, mixing = mixture(14, 32768)
    unmixer = unmixed(x, output="sensors", remove=[1], **settings)
    assert interference(unmixer.components, mixing) < -20
    expected = unmixer.inverse_transform(unmixer.transform(x[:1]))
    np.testing.assert_allclose(unmixer.process(x[:1]), expected)


def test_missing_entries_are_refused():
    with pytest.raises(ValueError, match="NaN"):
        Unmixer(2, 2).process([[1, np.nan]])
