import json
import signal
import socket
import subprocess

import numpy as np
import pytest
import soundfile

from lielearn import Separator
from lielearn_service.client import Sessions
from tests.service.cli.running import LIELEARN, MIXTURE, RATE, separated_live, spawn


def test_separation_on_a_server_equals_the_librarys(lielearn, server):
    line = f"stream meeting.wav --url {server.ws_url} --sources 2 -o out.npy --json --plot run.png"
    summary = json.loads(lielearn(line).out)
    np.testing.assert_array_equal(np.load("out.npy"), separated_live(MIXTURE))
    assert summary["samples"] == len(MIXTURE)
    assert "energy" in summary["metrics"]


@pytest.mark.parametrize(
    ("local", "remote"),
    [("track --write residual", "subspace --set output=residual"), ("ica", "ica")],
)
def test_a_table_comes_back_as_it_would_locally(lielearn, server, folder, local, remote):
    lielearn(f"{local} sensors.csv -k 2 -o local.csv")
    lielearn(f"stream --task {remote} sensors.csv --url {server.ws_url} -k 2 -o remote.csv")
    assert (folder / "remote.csv").read_bytes() == (folder / "local.csv").read_bytes()


def test_rows_keep_their_labels_with_several_blocks_in_flight(
    lielearn, server, folder, monkeypatch
):
    monkeypatch.setattr("lielearn_service.cli.job._BLOCK_VALUES", 333)
    lielearn("track sensors.csv -k 2 -o local.csv")
    lielearn(f"stream --task subspace sensors.csv --url {server.ws_url} -k 2 -o remote.csv")
    assert (folder / "remote.csv").read_bytes() == (folder / "local.csv").read_bytes()


def test_settings_are_kept_where_the_input_says_nothing(lielearn, server, folder):
    line = f"stream --task ica sensors.csv --url {server.ws_url} -k 2 -o out.csv --json"
    summary = json.loads(lielearn(f"{line} --set sample_rate=100").out)
    assert summary["metrics"]["position"] == 3000  # as they come every ten samples


def test_rebuilt_sensors_are_named_as_the_session_selects_them(lielearn, server, folder):
    settings = {"task": "subspace", "channels": 5, "outputs": 2, "output": "residual"}
    session = Sessions(server.url).create(**settings, select=[4, 0, 1])["id"]
    lielearn(f"stream sensors.csv --url {server.ws_url} --session {session} -o remote.csv")
    header, *rows = (folder / "remote.csv").read_text().splitlines()
    assert header == "time,e,a,b"
    assert {row.count(",") for row in rows} == {3}


def test_a_selection_that_a_stored_session_does_not_share_is_refused(lielearn, server):
    settings = {"task": "separate", "channels": 4, "outputs": 2, "sample_rate": RATE}
    session = Sessions(server.url).create(**settings, select=[0, 1, 2])["id"]
    line = f"stream meeting.wav --url {server.ws_url} --session {session} -o out.wav --seconds 1"
    assert "select" in lielearn(f"{line} --select 1,2,3", statuses=(1,)).err
    lielearn(f"{line} --select 0,1,2")


def test_a_stored_session_is_fed_listed_exported_imported_and_deleted(lielearn, server, folder):
    sessions, url = Sessions(server.url), f"--url {server.ws_url}"
    settings = {"task": "subspace", "channels": 5, "outputs": 2}
    first, second = (sessions.create(**settings)["id"] for _ in range(2))
    lielearn(f"stream sensors.csv {url} --session {first} -o out.csv")
    assert first in lielearn(f"sessions list {url}").out
    lielearn(f"sessions export {first} {url} -o saved")
    assert "--force" in lielearn(f"sessions export {first} {url} -o saved", statuses=(1,)).err
    lielearn(f"sessions import {second} saved {url}")
    np.testing.assert_equal(sessions.model(second), sessions.model(first))

    misfit = lielearn(f"stream meeting.wav {url} --session {first} -o out.wav", statuses=(1,))
    assert "channels 5" in misfit.err
    lielearn(f"sessions delete {first} {second} {url}")
    left = json.loads(lielearn(f"sessions list {url} --json").out)
    assert not {first, second} & {session["id"] for session in left}
    assert "sessions list" in lielearn(f"sessions delete {first} {url}", statuses=(1,)).err


@pytest.mark.parametrize("line", ["stream meeting.wav -k 2 -o out.wav", "sessions list"])
def test_an_absent_server_is_explained(lielearn, folder, line):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = lielearn(f"{line} --url ws://127.0.0.1:{deaf.getsockname()[1]}", statuses=(1,))
    assert "lielearn serve" in result.err
    assert not (folder / "out.wav").exists()


def test_ctrl_c_ends_a_piped_stream_with_its_tail(server, folder):
    line = f"stream - --url {server.ws_url} -k 2 -o out.wav --channels 4 --rate {RATE}"
    with spawn([*LIELEARN, *line.split(), "--encoding", "pcm_f32le"]) as process:
        process.stdin.write(MIXTURE.tobytes())
        process.stdin.flush()
        path, heard = folder / "out.wav", len(MIXTURE) - Separator(4, 2, RATE).latency
        while not path.exists() or path.stat().st_size < 8 * heard:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0, process.stderr.read()
    np.testing.assert_array_equal(soundfile.read(path)[0], separated_live(MIXTURE))
