"""Who is found, where they are, and which output they keep."""

import numpy as np
import pytest

from lielearn import Separator
from lielearn.sensors import sensor_positions
from lielearn_service.recording import si_sdr
from tests.rooms.signals import (
    MIXTURE,
    RATE,
    RECORDING,
    TALKERS,
    decibels,
    first_pass,
    fresh,
    order_of,
    score,
    seconds,
    separate,
)


def in_open_air(geometry, count, azimuths, voices=TALKERS):
    """What an array hears of distant voices, which reach its first microphone as they are."""
    positions, angles = sensor_positions(geometry, count)[:, :2], np.radians(azimuths)
    leads = (positions - positions[0]) @ [np.cos(angles), np.sin(angles)] / 343
    hertz = np.fft.rfftfreq(len(voices), 1 / RATE)[:, None, None]
    spectra = np.exp(2j * np.pi * hertz * leads) * np.fft.rfft(voices, axis=0)[:, None]
    hiss = np.random.default_rng(100).normal(0, 0.01 * TALKERS.std(), (len(voices), count))
    return np.fft.irfft(spectra.sum(2), axis=0) + hiss


@pytest.mark.parametrize("latency_ms", [8, 128])
def test_a_lone_voice_is_not_damaged(latency_ms, scene):
    alone, separator = scene("alone"), Separator(4, 2, RATE, latency_ms)
    output = separate(separator, alone.mixture)
    assert si_sdr(output[:, :1], alone.images) > 20
    assert decibels(output[:, 1], output[:, 0]) < -20
    assert separator.metrics()["talkers"] == 1


@pytest.mark.parametrize(
    "changes",
    [{"script": "walk", "seconds": 12}, {"mics": 2, "rt60": 0.5, "radius": 0.04}],
    ids=["walking", "with strong echoes"],
)
def test_a_lone_voice_is_not_taken_for_two(changes, scene):
    alone = scene("alone", **changes)
    output = fresh(alone.mixture)
    assert si_sdr(output[:, :1], alone.images) > 20
    assert not output[:, 1].any()


def test_each_talker_keeps_one_output_through_a_meeting(scene):
    meeting, separator = scene("meeting"), Separator(4, 3, RATE)
    output = separate(separator, meeting.mixture)
    order = order_of(output, meeting.images, seconds(0))
    assert score(output, meeting.images, seconds(30), order) > 10
    assert separator.metrics()["talkers"] == 3

    voices, outputs = ((x**2).reshape(60, RATE, 3).mean(1) for x in (meeting.images, output))
    solo = voices.max(1) > np.maximum(0.99 * voices.sum(1), 0.1 * voices.mean())
    kept = outputs[:, order].argmax(1) == voices.argmax(1)
    assert solo.sum() > 20
    assert kept[solo].mean() > 0.9


def test_a_talker_returns_to_their_output_after_a_long_pause(scene):
    pause = scene("pause")
    output = fresh(pause.mixture)
    order = order_of(output, pause.images, seconds(8, 15))
    assert score(output, pause.images, seconds(76, 82), order) > 8
    assert decibels(output[seconds(20, 74), order[1]], output[seconds(20, 74), order[0]]) < -15


def test_a_talker_is_found_again_in_another_seat(scene):
    jump = scene("jump")
    output = fresh(jump.mixture)
    order = order_of(output, jump.images, seconds(8, 15))
    assert score(output, jump.images, seconds(19, 22), order) > 8
    assert score(output, jump.images, seconds(22), order) > 12


def test_more_talkers_than_microphones(scene):
    crowd, late = scene("crowd"), seconds(10)
    unseparated = score(crowd.mixture[:, [0, 0, 0]], crowd.images, late)
    assert score(fresh(crowd.mixture, 3), crowd.images, late) > unseparated + 2


def test_a_spare_output_stays_quiet():
    separator = Separator(4, 3, RATE)
    separator.process(MIXTURE)
    output = separate(separator, MIXTURE[seconds(0, 10)])
    assert score(output, TALKERS[: len(output)]) > score(first_pass()) - 3
    assert decibels(output[:, 2], output[:, :2]) < -20
    metrics = separator.metrics()
    assert (metrics["talkers"], metrics["occupied"]) == (2, [True, True, False])
    assert not metrics["speaking"][2]


def first_misread_turn(azimuths):
    script = [(1, 0), (1, 1), (0, 1), (0, 0), (1, 0), (0, 1)]
    voices = np.concatenate([TALKERS[seconds(1, 6)] * turn for turn in script])
    turns = np.split(in_open_air("respeaker-4", 4, azimuths, voices), len(script))
    separator = Separator(4, 2, RATE)
    for index, (turn, samples) in enumerate(zip(script, turns, strict=True)):
        speaking = []
        for piece in np.split(samples, 20):
            separator.process(piece)
            speaking.append(separator.metrics()["speaking"])
        counted = separator.metrics()["talkers"] == min(index + 1, 2)
        if not counted or np.mean(speaking[8:], 0) != pytest.approx(turn, abs=0.3):
            return index
    return None


def test_outputs_are_taken_in_order_and_the_metrics_say_who_speaks():
    seatings = [[200, 290], [10, 130], [70, 250], [45, 90], [200, 230], [300, 20], [150, 60]]
    faults = [first_misread_turn(azimuths) for azimuths in seatings]
    # About 3% of seatings go wrong, and the processor's rounding decides which.
    assert faults.count(None) >= len(seatings) - 1, faults


def test_a_talker_whose_pattern_slid_to_a_newcomer_gets_their_place_back():
    separator = Separator(4, 2, RATE)
    voices = np.concatenate([TALKERS[seconds(1, 6)] * turn for turn in [(1, 0), (1, 1)]])
    samples = in_open_air("respeaker-4", 4, [10, 130], voices)
    separator.process(samples[seconds(0, 7)])
    roster = separator._scene.roster
    roster.patterns.swap(0, 1)
    roster.places[0].trade(roster.places[1])
    output = separate(separator, samples[seconds(7, 10)])
    assert si_sdr(output[seconds(1, 3)], voices[seconds(8, 10)]).min() > 10


def test_talkers_told_apart_by_panning_alone_are_found():
    hiss = np.random.default_rng(100).normal(0, 0.01 * TALKERS.std(), TALKERS.shape)
    separator = Separator(2, 2, RATE)
    assert score(separate(separator, TALKERS @ [[1, 0.5], [1, 0.8]] + hiss)) > 10
    assert separator.metrics()["talkers"] == 2


def test_one_output_is_the_reference_microphone():
    assert decibels(fresh(MIXTURE, 1) - MIXTURE[:, :1], MIXTURE[:, 0]) < -20


def test_sixteen_microphones_and_eight_outputs():
    separator = Separator(16, 8, RATE)
    output = separate(separator, in_open_air("circle:0.1", 16, [70, 250]))
    assert score(output, span=seconds(10)) > 10
    assert separator.metrics()["talkers"] == 2


def test_azimuths_in_a_room():
    separator = Separator(4, 2, RATE, geometry=RECORDING.geometry)
    assert separator.metrics()["azimuths"] == [None, None]
    output = separate(separator, MIXTURE)
    np.testing.assert_array_equal(output, first_pass())
    azimuths = np.take(separator.metrics()["azimuths"], order_of(output))
    assert azimuths == pytest.approx(RECORDING.azimuths, abs=5)


@pytest.mark.parametrize(
    ("geometry", "count", "azimuths"),
    [
        ("respeaker-6", 6, [100, 290]),
        ("line:0.04", 4, [35, 320]),
        ([[0, 0], [0.08, 0]], 2, [50, 120]),
    ],
)
def test_azimuths_on_other_arrays(geometry, count, azimuths):
    separator = Separator(count, 2, RATE, geometry=geometry)
    separator.process(in_open_air(geometry, count, azimuths)[seconds(0, 7)])
    assert sorted(separator.metrics()["azimuths"]) == pytest.approx(azimuths, abs=5)


@pytest.mark.parametrize(
    ("directions", "order", "latency_ms"),
    [
        ([40, 160], [0, 1], 128),
        ([150, -310], [1, 0], 128),
        ([None, 40], [1, 0], 128),
        ([270, 160, 40], [2, 1], 128),
        ([40, 160], [0, 1], 8),
        ([160, 40], [1, 0], 8),
    ],
)
def test_directions_pin_who_lands_where(directions, order, latency_ms):
    output = fresh(
        MIXTURE,
        len(directions),
        latency_ms=latency_ms,
        geometry=RECORDING.geometry,
        directions=directions,
    )
    spare = len(directions) - 2
    assert score(output, order=order) > score(first_pass(latency_ms)) - 3 - 3 * spare


def test_directions_on_a_line_can_change_while_it_runs():
    samples = in_open_air("line:0.04", 4, [35, -40])
    separator = Separator(4, 2, RATE, geometry="line:0.04", directions=[35, -40])
    assert score(separate(separator, samples), order=[0, 1]) > 10
    separator.configure(directions=[-40, 35])
    output = separate(separator, samples[seconds(0, 3)])
    assert score(output, span=seconds(1, 3), order=[1, 0]) > 10
