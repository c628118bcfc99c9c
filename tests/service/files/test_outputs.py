import csv
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from lielearn_service.files.outputs import Output, new_file
from lielearn_service.files.source import Block, Source
from tests.service.files.signals import read_all

VALUES = np.random.default_rng(0).integers(-(2**15), 2**15, (300, 2)) / 2**15
SOURCE = Source(name="in", format="wav", channels=4, read=lambda size: iter(()), sample_rate=8000)


def write(path, block, source=SOURCE, names=("a", "b"), encoding="pcm_f64le", **options):
    with Output(path=path, **options).open(source, names, encoding) as put:
        put(Block(block.samples[:100], block.labels[:100]))
        put(Block(block.samples[100:], block.labels[100:]))


@pytest.mark.parametrize("suffix", ["wav", "flac", "npy", "csv", "tsv", "WAV"])
def test_every_format_reads_back(tmp_path, suffix):
    write(tmp_path / f"out.{suffix}", Block(VALUES))
    np.testing.assert_array_equal(read_all(tmp_path / f"out.{suffix}")[1], VALUES)


@pytest.mark.parametrize(("encoding", "dtype"), [("pcm_f32le", "f4"), ("pcm_f64le", "f8")])
def test_a_table_has_the_fewest_digits_that_read_back(tmp_path, encoding, dtype):
    rng = np.random.default_rng(1)
    values = (rng.normal(size=(300, 2)) * 10.0 ** rng.integers(-30, 30, (300, 2))).astype(dtype)
    values[0] = 0.1, np.nan
    write(tmp_path / "out.csv", Block(values), encoding=encoding)
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "0.0,0.1,"
    np.testing.assert_array_equal(read_all(tmp_path / "out.csv")[1].astype(dtype), values)


def test_a_table_of_sound_gets_a_time_column(tmp_path):
    write(tmp_path / "out.csv", Block(VALUES))
    labels = read_all(tmp_path / "out.csv")[2]
    assert [float(time) for (time,) in labels] == [n / 8000 for n in range(300)]


def test_complex_values_take_two_columns(tmp_path):
    write(tmp_path / "out.csv", Block(VALUES.view(complex)), names=["z"], encoding="complex128")
    source, samples, _ = read_all(tmp_path / "out.csv")
    np.testing.assert_array_equal(samples, VALUES)
    assert source.column_names == ["z real", "z imaginary"]


def test_no_text_of_the_users_becomes_a_formula(tmp_path):
    source = replace(SOURCE, label_names=["@time"])
    block = Block(np.array([[-1.5, np.nan]]), [["=1+1"]])
    write(tmp_path / "out.csv", block, source, names=["=A1", "b"])
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert rows == [["'@time", "'=A1", "b"], ["'=1+1", "-1.5", ""]]


def test_split_writes_a_file_for_each_output(tmp_path):
    write(tmp_path / "talker.wav", Block(VALUES), split=True)
    for number in range(2):
        samples, _ = soundfile.read(tmp_path / f"talker-{number}.wav")
        np.testing.assert_array_equal(samples, VALUES[:, number])


def test_split_writes_nothing_if_one_name_is_taken(tmp_path):
    (tmp_path / "talker-1.wav").write_text("mine")
    with pytest.raises(ValueError, match="--force"):
        write(tmp_path / "talker.wav", Block(VALUES), replace(SOURCE, live=True), split=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def fail_while_writing(path, error, **options):
    with new_file(path, **options) as file:
        file.write(b"new" * 100)
        raise error


def test_a_failed_run_leaves_the_file_that_it_was_to_replace(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(ValueError, match="bad"):
        fail_while_writing(tmp_path / "out", ValueError("bad"), force=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("error", "keep", "is_kept"),
    [(ValueError, False, False), (ValueError, True, True), (KeyboardInterrupt, False, True)],
)
def test_what_cannot_be_made_again_is_kept(tmp_path, error, keep, is_kept):
    with pytest.raises(error):
        fail_while_writing(tmp_path / "out", error, force=False, keep=keep)
    assert (tmp_path / "out").exists() == is_kept
