import json
import shutil
import unicodedata

import numpy as np
import openpyxl
import pytest
import scipy.io
import scipy.signal
import soundfile
from helpers import smoke_config

from jaxfd.cli import main
from jaxfd.data import folder as folder_module
from jaxfd.data.datasets import load_dataset
from jaxfd.errors import UserError

RATE = 8000


def hum(hertz, seed, rate=RATE, seconds=1.0):
    time = np.arange(int(rate * seconds)) / rate
    noise = np.random.default_rng(seed).normal(size=len(time))
    return 0.3 * np.sin(2 * np.pi * hertz * time) + 0.05 * noise


def save(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".csv":
        table = np.column_stack([np.arange(len(samples)) / rate, samples])
        names = ["Time (s)", *"xyz"[: table.shape[1] - 1]]
        np.savetxt(path, table, "%.7g", ",", header=",".join(names), comments="")
    elif path.suffix == ".mat":
        scipy.io.savemat(path, {"signal": samples, "fs": rate})
    elif path.suffix == ".npy":
        np.save(path, samples)
    else:
        soundfile.write(path, samples, rate)


@pytest.fixture
def pump(tmp_path):
    root = tmp_path / "pump"
    for seed, name in enumerate(
        ["good/1.wav", "good/2.wav", "good/10.wav", "worn/1.wav", "worn/2.wav"]
    ):
        save(root / name, hum(300 if "good" in name else 1100, seed))
    return root


def load(path, **overrides):
    return load_dataset(smoke_config(data__name="folder", data__dir=path, **overrides).data)


def names(data):
    return [one.name for one in data.recordings]


def test_subfolders_are_classes_and_numbers_sort_as_numbers(pump):
    data = load(pump)
    assert (data.classes, data.notes, data.simulated) == (("good", "worn"), (), False)
    assert names(data) == ["good/1.wav", "good/2.wav", "good/10.wav", "worn/1.wav", "worn/2.wav"]
    np.testing.assert_allclose(data.recordings[3].signal[:, 0], hum(1100, 3), atol=1e-4)


def test_mixed_rates_lengths_and_formats_keep_their_pitch(pump):
    save(pump / "worn/a.csv", hum(1100, 10, 12_000, 0.5), 12_000)
    save(pump / "worn/day 2/b.FLAC", hum(1100, 11, 44_100, 2), 44_100)
    save(pump / "worn/c.mat", hum(1100, 12, 25_600), 25_600)
    save(pump / "worn/d.npy", hum(1100, 13, 16_000))
    data = load(pump, data__rate=16_000)
    assert "Recorded at 8,000 to 44,100 Hz" in data.notes[0]
    assert [one.length for one in data.recordings[5:]] == [4000, 8000, 8000, 16_000]
    for one in data.recordings[3:]:
        peak = np.abs(np.fft.rfft(one.signal[:, 0])).argmax()
        assert (one.rate, peak * RATE / one.length) == (RATE, 1100)


def test_no_frequency_shows_which_rate_a_recording_had(tmp_path):
    for seed, rate in enumerate((12_000, 48_000, 25_600)):
        noise = np.random.default_rng(seed).normal(size=20 * rate) * rate**0.5  # Of one density.
        save(tmp_path / f"{rate}/noise.mat", noise, rate)
    spectra = [
        scipy.signal.welch(one.signal[:, 0], nperseg=64)[1] for one in load(tmp_path).recordings
    ]
    levels = np.array(spectra) / np.median(spectra[0]) + 1e-4
    np.testing.assert_allclose(levels[1:] / levels[0], 1, atol=0.15)


def test_two_takes_of_a_clean_tone_are_no_copies(pump):
    for seed in range(2):
        tone = np.sin(0.777 * np.arange(RATE)) + 0.005 * np.random.default_rng(seed).normal(
            size=RATE
        )
        save(pump / f"good/tone{seed}.mat", tone)
    assert load(pump).notes == ()


def test_a_copy_read_through_another_channel_stays_with_its_original(tmp_path):
    for name, seed in (("1.csv", 0), ("copy.csv", 0), ("2.csv", 5)):
        save(tmp_path / name, np.column_stack([hum(100, seed), hum(200, seed + 1)]))
    (tmp_path / "manifest.csv").write_text("file,label,channel\n1.csv,a,x\ncopy.csv,a,y\n2.csv,b,x")
    assert names(load(tmp_path)) == ["1.csv", "2.csv", "1.csv"]


def test_stray_files_are_passed_over(pump):
    clean = load(pump)
    hidden = [".DS_Store", "good/._1.wav", "__MACOSX/good/1.wav", "worn/Thumbs.db", "worn/~$a.xlsx"]
    for name in [*hidden, "worn/photo.jpg", "good/README.txt", "log.csv"]:
        (pump / name).parent.mkdir(parents=True, exist_ok=True)
        (pump / name).write_text("stray")
    save(pump / "runs/isonet-1/trials/model.npy", hum(5, 0))
    for name in (
        "runs/isonet-1/run.json",
        "runs/isonet-1/split.json",
        "worn/run.json",
        "labels.txt",
    ):
        (pump / name).write_text("{}")
    (pump / "self").symlink_to("self")
    (pump / "good/loop").symlink_to(pump)
    data = load(pump)
    assert (data.classes, names(data)) == (clean.classes, names(clean))
    assert data.notes[0].endswith(
        "README.txt, labels.txt, log.csv, self, worn/photo.jpg, worn/run.json."
    )


@pytest.mark.parametrize(
    ("name", "gain"), [("copy.wav", 1), ("copy.csv", 9.81), ("copy.mat", 1e-4), ("quiet.wav", 3e-3)]
)
def test_a_copy_is_left_out_in_any_format_and_unit(pump, name, gain):
    save(pump / "good" / name, gain * hum(300, 1))
    data = load(pump)
    assert len(data.recordings) == 5
    assert data.notes == (f"Left out as copies: good/{name} (of good/2.wav).",)


def test_a_copy_in_another_class_is_an_error(pump):
    shutil.copy(pump / "good/1.wav", pump / "worn/3.wav")
    with pytest.raises(UserError, match=r"worn/3.wav \(worn\) is a copy of good/1.wav \(good\)"):
        load(pump)


def test_mostly_silent_recordings_are_not_taken_for_copies(pump):
    for number in range(3):
        save(pump / f"good/click{number}.wav", 0.5 * (np.arange(RATE) == 100 + number))
    assert len(load(pump).recordings) == 8


def test_every_unusable_recording_is_named_at_once_with_its_cause(pump):
    (pump / "good/empty.csv").touch()
    (pump / "good/cut.wav").write_bytes((pump / "good/1.wav").read_bytes()[:9000])
    save(pump / "good/flat.wav", np.zeros(RATE))
    save(pump / "worn/gap.mat", np.where(np.arange(RATE) == 77, np.nan, hum(9, 9)))
    save(pump / "worn/huge.mat", 1e30 * hum(9, 9))
    save(pump / "worn/short.wav", hum(9, 9, seconds=0.1))
    save(pump / "worn/bare.npy", hum(9, 9))
    save(pump / "worn/stereo.wav", np.column_stack([hum(9, 1), hum(9, 2)]))
    with pytest.raises(UserError) as raised:
        load(pump)
    causes = {
        "empty.csv": "is empty",
        "cut.wav": "cut off",
        "flat.wav": "is constant",
        "gap.mat": "not finite, first at sample 77",
        "huge.mat": "beyond",
        "short.wav": "too short",
        "bare.npy": "--config.data.rate",
        "stereo.wav": "--config.data.channels",
    }
    lines = str(raised.value).splitlines()[1:]
    assert len(lines) == len(causes)
    for name, cause in causes.items():
        assert any(name in line and cause in line for line in lines), name


def test_several_channels_feed_one_model(tmp_path):
    for seed, name in enumerate(["a/1.csv", "b/1.csv"]):
        save(tmp_path / name, np.column_stack([hum(hertz, seed) for hertz in (100, 200, 300)]))
    signal = load(tmp_path, data__channels="Z, 0").recordings[1].signal
    np.testing.assert_allclose(signal, np.column_stack([hum(300, 1), hum(100, 1)]), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda root: shutil.rmtree(root), "no folder or manifest"),
        (lambda root: [shutil.rmtree(root / name) for name in ("good", "worn")], "has 0"),
        (
            lambda root: [
                (root / a).rename(root / b) for a, b in (("good", "train"), ("worn", "Test"))
            ],
            "parts of a split",
        ),
        (
            lambda root: [(root / name).touch() for name in ("manifest.csv", "labels.tsv")],
            "the one to use",
        ),
    ],
)
def test_a_folder_that_is_no_set_says_why(pump, change, message):
    change(pump)
    with pytest.raises(UserError, match=message):
        load(pump)


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 4), ("MAX_CLASSES", 1)])
def test_limits_are_checked_before_any_file_is_read(pump, monkeypatch, limit, value):
    monkeypatch.setattr(folder_module, limit, value)
    monkeypatch.setattr(folder_module.readers, "read", None)
    with pytest.raises(UserError, match=f" {value} "):
        load(pump)


MANIFEST = """file,label,specimen,condition,rpm
good/1.wav,healthy,A,idle,1490.5
good/2.wav,healthy,B,full load,1500
worn/1.wav,outer race,C,idle,
worn/2.wav,outer race,C,full load,1500
"""
ROWS = [
    ("good/1.wav", "healthy", "A", "idle", 1490.5),
    ("good/2.wav", "healthy", "B", "full load", 1500),
    ("worn/1.wav", "outer race", "C", "idle", None),
    ("worn/2.wav", "outer race", "C", "full load", 1500),
]


def described(data):
    return [(r.name, r.label, r.specimen, r.condition, r.rpm) for r in data.recordings]


@pytest.mark.parametrize(
    "text",
    [
        MANIFEST,
        MANIFEST.replace(",", ";").replace("1490.5", "1490,5"),
        MANIFEST.replace(",", "\t"),
        "\ufeffPump survey\n\n" + MANIFEST.replace("\n", "\r\n,,,,\r\n"),
        MANIFEST.replace("file,label", "File Name, LABEL ").replace("idle,\n", "idle,n/a\n"),
        MANIFEST.replace("good/1.wav", ".\\Good\\1.WAV").replace(
            "2.wav,outer race", "2.wav,Outer  Race"
        ),
        "\n".join([MANIFEST.splitlines()[0], *MANIFEST.splitlines()[:0:-1]]),
    ],
)
def test_a_manifest_as_people_save_it(pump, text):
    (pump / "Manifest.csv").write_text(text, encoding="utf-8", newline="")
    assert described(load(pump)) == ROWS


def test_a_workbook_manifest_under_any_name(pump):
    book = openpyxl.Workbook()
    for row in [MANIFEST.splitlines()[0].split(","), *ROWS]:
        book.active.append(row)
    book.save(pump / "survey.xlsx")
    data = load(pump / "survey.xlsx")
    assert described(data) == ROWS
    assert data.notes == ("Left out, as survey.xlsx does not list them: good/10.wav.",)


def test_a_manifest_gives_each_file_its_rate_and_channel(tmp_path):
    save(tmp_path / "a.npy", hum(100, 0, 16_000))
    save(tmp_path / "b.csv", np.column_stack([hum(100, 1), hum(200, 2)]))
    (tmp_path / "labels.csv").write_text(
        "file,label,rate,channel,who\na.npy,a,16000,,me\nb.csv,b,,y,\n"
    )
    data = load(tmp_path)
    assert data.recordings[0].length == RATE
    assert np.abs(np.fft.rfft(data.recordings[1].signal[:, 0])).argmax() == 200
    assert data.notes[0].endswith("not used: who.")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,kind\ngood/1.wav,a", "columns file and label"),
        ("file,label,class\ngood/1.wav,a,b", "two columns for the label"),
        ("file,label\ngood/1.wav,a\nworn/9.wav,b", r"worn/9\.wav is in manifest\.csv, but not"),
        ("file,label\ngood/1.wav,a\nworn/1.wav,", "has no label"),
        ("file,label\ngood/1.wav,a\nworn/1.wav,b,c", "more cells"),
        ("file;label;rate\ngood/1.wav;a;8.000", "decimals or thousands"),
        ("file,label,rpm\ngood/1.wav,a,fast", "no plain number"),
        ("file,label,rate\ngood/1.wav,a,9000\nworn/1.wav,b,", "states 8,000 Hz, but the manifest"),
        ("file,label\ngood/1.wav,a\ngood/1.wav,b", "another class"),
    ],
)
def test_a_wrong_manifest_says_why(pump, text, message):
    (pump / "manifest.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        load(pump)


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.slow
def test_an_unbalanced_folder_with_odd_names_trains(tmp_path, capsys):
    common, rare = unicodedata.normalize("NFD", "größer $x^$"), "外圈故障"
    for seed in range(20):
        save(tmp_path / f"data/{common}/{seed}.wav", hum(300, seed))
    for seed in range(2):
        save(tmp_path / f"data/{rare}/录音{seed}.wav", hum(1100, 99 + seed))
    flags = [
        "--config.data.name=folder",
        f"--config.data.dir={tmp_path / 'data'}",
        "--config.train.steps=100",
    ]
    assert main(["train", "--config=isonet:smoke", *flags, f"--workdir={tmp_path / 'run'}"]) == 0
    assert rare in capsys.readouterr().out
    results = json.loads((tmp_path / "run/results.json").read_text())
    assert (results["split"]["by"], results["split"]["shared"]) == ("recording", [])
    assert results["test"]["per_class"][rare]["recall"]["mean"] == 1
    assert results["test"]["accuracy"]["mean"] == 1
