import numpy as np
import pytest
import scipy.io
import scipy.signal
from helpers import smoke_config

from jaxfd.data.datasets import load_dataset
from jaxfd.data.splits import make_splits
from jaxfd.data.windows import Grid
from jaxfd.errors import UserError
from jaxfd.evaluation.audit import audit

FIRST_FILES = (105, 169, 209, 118, 185, 222, 130, 197, 234)
GRID = Grid(2048, 1024)


def tone(hertz, rate, seconds=0.5):
    return np.sin(2 * np.pi * hertz * np.arange(rate * seconds) / rate)[:, None]


def write(folder, number, rate, **more):
    variables = {
        f"X{number:03}_DE_time": tone(10 * number, rate) + (rate > 12_000) * tone(9000, rate),
        f"X{number:03}_FE_time": tone(4 * number, rate),
    }
    scipy.io.savemat(folder / f"{number}.mat", variables | more)


@pytest.fixture
def folder(tmp_path):
    for load in range(4):
        write(tmp_path, 97 + load, 48_000)
        for first in FIRST_FILES:
            write(tmp_path, first + load, 12_000)
    return tmp_path


def load(folder, **overrides):
    return load_dataset(smoke_config(data__name="cwru", data__dir=folder, **overrides).data)


def assert_holds(recording, *hertz):
    expected = np.hstack([tone(one, 12_000) for one in hertz])
    np.testing.assert_allclose(recording.signal[60:-60], expected[60:-60], atol=5e-3)


def test_healthy_files_are_brought_to_12_khz_without_aliasing(folder):
    data = load(folder)
    assert (len(data.classes), len(data.recordings)) == (10, 40)
    for one in data.recordings:
        assert one.rate == 12_000
        assert_holds(one, 10 * int(one.name.removesuffix(".mat")))


def test_a_file_is_read_by_its_own_number(folder):
    write(folder, 99, 48_000, X098_DE_time=tone(3000, 48_000), i=np.ones(100), X099RPM=1752)
    write(folder, 106, 12_000, X106RPM=1732)
    by_name = {one.name: one for one in load(folder).recordings}
    assert_holds(by_name["99.mat"], 990)
    assert (by_name["99.mat"].rpm, by_name["106.mat"].rpm) == (1752, 1772)


def test_sensors_come_in_the_order_asked(folder):
    assert_holds(load(folder, data__channels="fe, DE").recordings[-1], 4 * 237, 10 * 237)


def test_missing_files_are_named(folder):
    (folder / "98.mat").unlink()
    (folder / "105.mat").rename(folder / "105.MAT")
    assert load(folder).notes[0] == "Missing files: 98.mat."


def test_a_missing_class_is_an_error(folder):
    for number in range(185, 189):
        (folder / f"{number}.mat").unlink()
    with pytest.raises(UserError, match=r"ball_014.*185\.mat"):
        load(folder)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "not a whole MAT"),
        (lambda path: path.write_bytes(b""), "not a whole MAT"),
        (lambda path: path.write_text("<html>Not found</html>" * 20), "not a whole MAT"),
        (lambda path: path.write_bytes(path.with_name("118.mat").read_bytes()), "X118_DE_time"),
        (lambda path: scipy.io.savemat(path, {"X105_DE_time": np.ones(6000)}), "constant"),
        (lambda path: scipy.io.savemat(path, {"X105_DE_time": np.full(6000, np.nan)}), "finite"),
        (lambda path: scipy.io.savemat(path, {"X105_DE_time": np.arange(9.0)}), "data.window"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(folder, spoil, cause):
    spoil(folder / "105.mat")
    with pytest.raises(UserError, match=rf"105\.mat.*{cause}"):
        load(folder)


def test_no_folder_says_how_to_name_one(monkeypatch):
    monkeypatch.delenv("JAXFD_DATA", raising=False)
    with pytest.raises(UserError, match=r"data\.dir.*JAXFD_DATA"):
        load("")


def test_recording_folds_test_each_load_in_turn(folder):
    splits = make_splits(load(folder), "recording", GRID, fold=None)
    assert [{one.condition for one in split.test} for split in splits] == [{c} for c in "0123"]
    assert audit(splits)["shared"] == ["specimen"]


def test_four_classes_have_fault_sizes_as_specimens(folder):
    data = load(folder, data__cwru__classes=4)
    splits = make_splits(data, "specimen", GRID, fold=None)
    sizes = [{one.specimen[-3:] for one in s.test if one.label != "normal"} for s in splits]
    assert sizes == [{"007"}, {"014"}, {"021"}]
    assert audit(splits)["classes_by_recording"] == ["normal"]
    assert make_splits(data, "auto", GRID)[0].by == "recording"


@pytest.mark.parametrize(("end", "sensor", "number"), [("drive", "DE", 105), ("fan", "FE", 278)])
def test_real_faulty_files_are_unchanged_below_the_cutoff(real_data, end, sensor, number):
    data = load(real_data / "cwru", data__cwru__end=end)
    one = next(one for one in data.recordings if one.label == "inner_007")
    original = scipy.io.loadmat(real_data / f"cwru/{number}.mat")[f"X{number}_{sensor}_time"]
    (hertz, ours), (_, theirs) = (scipy.signal.welch(x[:, 0], 12e3) for x in (one.signal, original))
    np.testing.assert_allclose(ours[hertz < 4300], theirs[hertz < 4300], rtol=0.01)


def test_real_healthy_files_have_their_shaft_line_at_the_shaft_speed(real_data):
    for one in load(real_data / "cwru").recordings:
        if one.label == "normal":
            hertz = np.fft.rfftfreq(one.length, 1 / one.rate)
            spectrum = np.abs(np.fft.rfft(one.signal[:, 0])) * (hertz > 20) * (hertz < 40)
            assert hertz[spectrum.argmax()] == pytest.approx(one.rpm / 60, rel=0.01)


def test_both_sensors_of_a_real_healthy_file_stay_on_one_side(real_data):
    data = load(real_data / "cwru", data__cwru__end="both", data__cwru__classes=4)
    assert sum(one.name == "97.mat" for one in data.recordings) == 2
    assert len({one.specimen for one in data.recordings}) == 19
    assert "recording" not in audit(make_splits(data, "specimen", GRID, fold=None))["shared"]


def test_condition_folds_are_the_loads_in_order_even_if_a_file_is_missing(folder):
    (folder / "98.mat").unlink()
    splits = make_splits(load(folder), "condition", GRID, fold=None)
    assert [audit([split])["tested_conditions"] for split in splits] == [[load] for load in "0123"]
