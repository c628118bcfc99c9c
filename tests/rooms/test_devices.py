"""What real rigs deliver: rates, layouts, levels and faults."""

import numpy as np
import pytest
from scipy.signal import resample_poly

from lielearn import Separator
from tests.rooms.signals import (
    LATE,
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

TIME = np.arange(len(MIXTURE))[:, None] / RATE
LEVEL = MIXTURE.std()


def noise(shape):
    return np.random.default_rng(100).uniform(-1, 1, shape)


def replaced(channel, signal):
    samples = MIXTURE.copy()
    samples[:, channel] = signal
    return samples


@pytest.mark.parametrize(
    ("rate", "loss"), [(8000, 3), (22050, 1), (44100, 1), (48000, 1), (96000, 1)]
)
def test_other_rates_score_as_well(rate, loss):
    separator = Separator(4, 2, rate)
    output = separate(separator, resample_poly(MIXTURE, rate, RATE))
    assert separator.latency <= 0.128 * rate
    talkers = resample_poly(TALKERS, rate, RATE)
    assert score(output, talkers, slice(6 * rate, None)) > score(first_pass()) - loss


@pytest.mark.parametrize("latency_ms", [8, 128])
def test_the_full_bandwidth_is_kept(latency_ms):
    samples = resample_poly(MIXTURE[seconds(0, 8)], 3, 1)
    samples += 0.3 * samples * (-1) ** np.arange(len(samples))[:, None]  # mirrored to 16-24 kHz
    separator = Separator(4, 2, 48000, latency_ms)
    output = separate(separator, samples)
    assert separator.metrics()["talkers"] == 2
    ours, heard = (np.fft.rfft(x[-96000:])[32000:] for x in (output.sum(1), samples[:, 0]))
    assert decibels(abs(ours - heard), abs(heard)) < -10


def test_selecting_channels_equals_sending_only_those():
    unused = np.full(len(MIXTURE), np.nan)
    samples = np.column_stack([np.tanh(9 * MIXTURE.sum(1)), MIXTURE, unused])
    np.testing.assert_array_equal(fresh(samples, select=[1, 2, 3, 4]), first_pass())


@pytest.mark.parametrize("latency_ms", [8, 128])
def test_talkers_sound_as_at_the_reference_microphone(latency_ms):
    samples = np.column_stack([0 * TIME, np.roll(MIXTURE, 2, axis=1)])
    output = fresh(samples, latency_ms=latency_ms, select=[1, 2, 3, 4], reference=3)
    assert score(output) > score(first_pass(latency_ms)) - 1.5
    errors = [decibels(output[LATE].sum(1) - heard, heard) for heard in MIXTURE[LATE].T]
    assert np.argmin(errors) == 0


@pytest.mark.parametrize("gain", [1e-6, 32768])
def test_the_output_follows_the_level_of_the_input(gain):
    output = fresh(MIXTURE * gain)
    assert score(output / gain) == pytest.approx(score(first_pass()), abs=0.5)
    assert decibels(output / gain, first_pass()) == pytest.approx(0, abs=0.2)


def test_integers_equal_their_floats():
    integers = (MIXTURE[seconds(0, 5)] * 32768).astype(np.int16)
    np.testing.assert_array_equal(fresh(integers), fresh(integers.astype(float)))


@pytest.mark.parametrize("latency_ms", [8, 128])
def test_an_offset_is_removed_at_once_and_takes_no_output(latency_ms):
    quiet = MIXTURE * (0.01 / LEVEL)
    output = fresh(quiet + np.array([0.2, -0.05, 0.1, 0]), latency_ms=latency_ms)
    assert abs(output[seconds(0.25, 1)].mean(0)).max() < 1e-3
    assert score(output) > score(first_pass(latency_ms)) - 1


FLAWED_RIGS = {
    "unequal gains": lambda: MIXTURE * [1, 0.1, 3, 0.5],
    "reversed polarity": lambda: MIXTURE * [1, -1, 1, 1],
    "hum": lambda: MIXTURE + LEVEL * np.sin(2 * np.pi * 50 * TIME) * [0, 1, -0.7, 0.4],
    "out of step": lambda: replaced(2, np.roll(MIXTURE[:, 2], 48)),
}


@pytest.mark.parametrize("flaw", FLAWED_RIGS)
def test_a_flawed_rig_costs_little(flaw):
    assert score(fresh(FLAWED_RIGS[flaw]())) > score(first_pass()) - 3


def test_hum_on_every_channel_is_not_a_talker():
    hum = LEVEL * sum(np.sin(2 * np.pi * 50 * n * TIME) / n**2 for n in (1, 3, 5))
    output = fresh(MIXTURE + hum)
    spectrum = np.fft.rfft(output[LATE], axis=0)
    spectrum[[300, 900, 1500]] = 0  # the hum's three lines
    output[LATE] = np.fft.irfft(spectrum, axis=0)
    assert score(output, span=seconds(6, 10)) > 10


CHANGED_RIGS = {
    "40 dB louder": lambda: MIXTURE * 100,
    "40 dB quieter": lambda: MIXTURE / 100,
    "one gain changed": lambda: MIXTURE * [1, 1, 4, 1],
    "a channel slips": FLAWED_RIGS["out of step"],
    "two channels change places": lambda: MIXTURE[:, [0, 2, 1, 3]],
}


@pytest.mark.parametrize("change", CHANGED_RIGS)
def test_quality_returns_after_the_rig_changes(change, trained):
    assert score(separate(trained(), CHANGED_RIGS[change]())) > score(first_pass()) - 3


@pytest.mark.parametrize("kind", ["pair", "table"])
def test_other_voices_are_back_within_seconds_of_a_turned_gain(kind, scene):
    room = scene(kind)
    samples = room.mixture.copy()
    samples[seconds(10), 1] *= 4
    output = fresh(samples)
    order = order_of(output, room.images, seconds(5, 10))
    assert score(output, room.images, seconds(14), order) > 9.5  # rounding moves it by 0.4


@pytest.mark.parametrize("start", [0, 3000, 20000])
def test_rotated_channels_are_learned_again_and_shown(start):
    rolled = np.roll(MIXTURE[start:], 2, axis=1)
    separator = Separator(4, 2, RATE, geometry="circle:0.045")
    separator.process(rolled)
    before = sorted(separator.metrics()["azimuths"])
    assert score(separate(separator, MIXTURE)) > score(first_pass()) - 4
    assert score(separate(separator, MIXTURE)) > score(first_pass()) - 3
    assert before == pytest.approx([220, 340], abs=8)
    assert sorted(separator.metrics()["azimuths"]) == pytest.approx([40, 160], abs=8)


def from_elsewhere(sound):
    return np.column_stack([np.roll(sound, delay) for delay in (3, 4, 1, 0)])


ACCIDENTS = {
    "a 1000-fold bang": lambda: from_elsewhere(1000 * LEVEL * noise(1600)),
    "1000-fold speech": lambda: 1000 * MIXTURE[seconds(2, 3)],
    "clipping": lambda: np.clip(30 * MIXTURE[seconds(0, 4)], -1, 1),
    "a machine": lambda: from_elsewhere(5 * LEVEL * noise(4 * RATE)),
    "a siren": lambda: from_elsewhere(0.3 * np.sin(2000 * (TIME + TIME**2)[seconds(0, 4), 0])),
    "knocking": lambda: from_elsewhere(
        noise(4 * RATE) * np.exp(-(np.arange(4 * RATE) % 5000) / 99)
    ),
}


@pytest.mark.parametrize("accident", ACCIDENTS)
def test_quality_is_back_within_seconds_of_an_accident(accident, trained):
    separator, sound = trained(), ACCIDENTS[accident]()
    assert abs(separator.process(sound)).max() < 4 * abs(sound).max()
    output = separate(separator, MIXTURE)
    order = order_of(first_pass())
    assert score(output, span=seconds(2, 4), order=order) > 8
    assert score(output, span=seconds(4), order=order) > score(first_pass()) - 3


def test_clipping_is_reported_while_it_lasts(trained):
    separator = trained()
    assert separator.conditions() == {}
    separator.process(np.clip(MIXTURE[seconds(0, 2)] * [1, 30, 1, 1], -1, 1))
    assert "channel 1 is" in separator.conditions()["input_clipping"]
    separator.process(MIXTURE[seconds(2, 5)])
    assert separator.conditions() == {}


@pytest.mark.parametrize("latency_ms", [8, 128])
def test_digital_silence_pauses_learning(latency_ms, trained):
    separator = trained(latency_ms)
    for _ in range(60):
        silent = separator.process(np.zeros((10 * RATE, 4)))
    assert abs(silent).max() < 1e-9
    output, order = separate(separator, MIXTURE[seconds(0, 3)]), order_of(first_pass(latency_ms))
    assert score(output, span=seconds(0, 3), order=order) > score(first_pass(latency_ms)) - 3


def test_a_stream_may_begin_with_silence():
    separator = Separator(4, 2, RATE)
    assert not separator.process(np.zeros((10 * RATE, 4))).any()
    assert (separator.metrics()["talkers"], separator.conditions()) == (0, {})
    assert score(separate(separator, MIXTURE)) > score(first_pass()) - 1.5


@pytest.mark.parametrize("highest", [4000, 8000])
def test_one_noiseless_source_on_four_channels_has_rank_one(highest):
    spectrum = np.fft.rfft(TALKERS[:, 0])
    spectrum[12 * highest :] = 0
    voice, separator = np.fft.irfft(spectrum), Separator(4, 3, RATE)
    output = separate(separator, np.outer(voice, [1, 0.8, -0.5, 0.3]))
    assert decibels(output[:, 0] - voice, voice) < -20
    assert decibels(output[:, 1:], voice) < -20
    assert separator.metrics()["rank"] == 1


def test_identical_channels_are_named_and_the_sound_goes_on():
    separator = Separator(2, 2, RATE)
    output = separate(separator, MIXTURE[:, [0, 0]])
    assert separator.conditions() == {"duplicate_channels": "channels 0, 1 are identical"}
    assert decibels(output.sum(1) - MIXTURE[:, 0], MIXTURE[:, 0]) < -20


def test_a_duplicate_among_sound_channels_costs_little():
    assert score(fresh(MIXTURE[:, [0, 1, 2, 3, 3]])) > score(first_pass()) - 2


def test_dead_channels_are_named_and_left_out():
    separator = Separator(6, 2, RATE)
    output = separate(separator, np.pad(MIXTURE[:, [0, 2]], ((0, 0), (0, 4))))
    assert "channels 2, 3, 4, 5 are" in separator.conditions()["dead_channel"]
    assert score(output) > max(5, score(fresh(MIXTURE[:, [0, 2]])) - 1.5)


@pytest.mark.parametrize("channel", [0, 2], ids=["the reference", "another"])
@pytest.mark.parametrize("fault", ["dead_channel", "noisy_channel"])
def test_a_channel_fails_and_returns(fault, channel, trained):
    separator, is_noisy = trained(), fault == "noisy_channel"
    order = order_of(first_pass())
    output = separate(separator, replaced(channel, is_noisy * noise(len(MIXTURE))))
    assert abs(output).max() < 2
    assert f"channel {channel} is" in separator.conditions()[fault]
    level = separator.metrics()["input_levels"][channel]
    assert level == pytest.approx(-4.8, abs=1) if is_noisy else level < -100
    # Without the reference, the talkers are heard at a neighbour, which scores less here.
    assert score(output, order=order) > (2 if channel == 0 else score(first_pass()) - 4)

    assert score(separate(separator, MIXTURE), order=order) > score(first_pass()) - 3
    assert separator.conditions() == {}


def test_the_stream_goes_on_when_only_a_noisy_channel_is_left(trained):
    separator, samples = trained(), replaced(3, noise(len(MIXTURE)))[seconds(0, 3)]
    separator.process(samples)
    assert "channel 3 is" in separator.conditions()["noisy_channel"]
    samples[:, :3] = 0
    late = separate(separator, samples).sum(1)[seconds(2)]
    assert decibels(late - samples[seconds(2), 3], late) < -20
    assert separator.conditions().keys() == {"dead_channel"}


def nasty_piece(random, channels):
    count = int(random.integers(1, 12000))
    time, start = np.arange(count)[:, None], random.integers(len(MIXTURE) - count)
    pieces = [
        np.zeros((count, 1)),
        np.ones((count, 1)),
        time > count // 2,
        time % random.integers(1, 3000) == 0,
        (-1.0) ** time,
        np.sin(random.uniform(0, np.pi) * time + random.uniform(0, 6, channels)),
        random.uniform(-1, 1, (count, channels)),
        *3 * [MIXTURE[start : start + count, np.arange(channels) % 4]],
    ]
    levels = [0, 5e-324, 1e-42, 1e-30, 1e-18, 1e-9, 1, 1, 1, 1e7, 1e14]
    gains = random.choice(levels, random.choice([1, channels]))
    return pieces[random.integers(len(pieces))] * gains * np.ones(channels)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(100, 112))
def test_nasty_finite_input_gives_finite_output(seed):
    random = np.random.default_rng(seed)
    channels, outputs = int(random.integers(2, 6)), int(random.integers(1, 5))
    settings = (channels, outputs, RATE, (8, 128)[seed % 2])
    separator = Separator(*settings, geometry="circle:0.045")
    if seed % 4 < 2:
        separator.process(MIXTURE[seconds(0, 4), np.arange(channels) % 4])
    for _ in range(30):
        assert np.isfinite(separator.process(nasty_piece(random, channels))).all()
        metrics = separator.metrics()
        assert np.isfinite([*metrics["energy"].values(), *metrics["input_levels"]]).all()
        separator.conditions()
    assert np.isfinite(separator.flush()).all()
    separator.process(np.zeros((separator.until_boundary, channels)))
    Separator(*settings).restore(separator.state())
