"""`jaxfd predict` and `Model.predict`, on a small tree that was trained on two rates."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.signal
import soundfile
from helpers import contents
from hypothesis import given
from hypothesis import strategies as st

import jaxfd
from jaxfd.cli import main
from jaxfd.config import flatten, load_config
from jaxfd.data import readers
from jaxfd.data.readers import mapped
from jaxfd.data.resampling import Resampled, to_lowest_rate
from jaxfd.errors import UserError
from jaxfd.experiments.run import run_experiment
from jaxfd.experiments.sweeps import run_sweep
from jaxfd.inference import preparation
from jaxfd.inference.verdicts import Timeline, Verdict
from jaxfd.methods import registry
from jaxfd.storage.files import read_arrays, read_json
from jaxfd.sweep import SweepPlan
from jaxfd.types import Recording

RATE, WINDOW = 8000, 256
TONES = {"=hum": (500, 0.1), "whine": (2000, 0.3)}  # Hz, and amplitude.


def sound(label, rate=RATE, seconds=0.5, seed=0):
    """A tone in noise that is equally dense at any rate."""
    (hz, amplitude), time = TONES[label], np.arange(round(rate * seconds)) / rate
    noise = np.random.default_rng(seed).normal(0, 0.02 * (rate / RATE) ** 0.5, len(time))
    return (amplitude * np.sin(2 * np.pi * hz * time) + noise + 0.05).astype(np.float32)


def write(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, "FLOAT")
    return path


def config(data):
    settings = {"method": "c45", "features.name": "statistical", "data.window": WINDOW}
    return load_config("wisard", settings | {"data.name": "folder", "data.dir": data})


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for number, label in enumerate(TONES):
        for take, rate in enumerate([RATE, 22_050, 32_000] * 4):
            samples = sound(label, rate, seed=[number, take])
            write(folder / label / f"{take}.wav", samples, rate)
    return folder


@pytest.fixture(scope="module")
def sweep(data, tmp_path_factory):
    """Moved since it was trained."""
    folder = tmp_path_factory.mktemp("runs")
    run_sweep(SweepPlan({"": flatten(config(data))}, [{}]), folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def run(sweep):
    return sweep / "runs" / "0000"


@pytest.fixture(scope="module")
def model(sweep):
    return jaxfd.load(sweep)


@pytest.fixture
def predict(run, capsys):
    def call(*arguments, status=0, folder=run):
        capsys.readouterr()
        assert main(["predict", *map(str, [folder, *arguments])]) == status
        output, messages = capsys.readouterr()
        return json.loads(output) if "--json" in arguments else output, messages

    return call


def with_data(model, **settings):
    config = load_config("wisard", flatten(model.config))
    config.data.update(settings)
    return replace(model, config=config)


def test_it_agrees_with_the_training_run(model, run, data):
    expected = read_arrays(run / "trials" / model.trial / "test.npz")
    names = list(read_json(run / "split.json")[0]["test"])
    assert model.low_passed
    assert len({soundfile.info(data / name).samplerate for name in names}) > 1
    for number, name in enumerate(sorted(names)):
        timeline, rows = model.predict(data / name).timeline, expected["recording"] == number
        np.testing.assert_array_equal(timeline.probabilities.argmax(1), expected["predicted"][rows])
        for key, found in {"confidence": timeline.probabilities.max(1), **vars(timeline)}.items():
            if key in expected:
                np.testing.assert_allclose(found, expected[key][rows], atol=1e-4)


def test_what_each_kind_of_input_gives(model, data):
    hum, file = sound("=hum"), data / "whine" / "1.wav"
    for array in (hum, hum[:, None], hum.tolist(), pd.Series(hum)):
        assert (model.predict(array).file, model.predict(array).label) == (None, "=hum")
    assert (model.predict(str(file)).file, model.predict(file).label) == (str(file), "whine")
    verdicts = model.predict([hum, data / "whine", file])
    assert [one.label for one in verdicts] == ["=hum"] + 13 * ["whine"]
    assert [one.file for one in verdicts[1:-1]] == [str(data / f"whine/{n}.wav") for n in range(12)]
    assert model.predict(sound("whine", 44_100), rate=44_100).label == "whine"
    assert model.predict(np.stack([0 * hum, hum], 1), channel=1).label == "=hum"
    assert model.predict([]) == []


@pytest.mark.parametrize(
    ("array", "options", "message"),
    [
        (np.ones(255), {}, "too short.*256 samples"),
        (np.ones(1000), {"rate": 7900}, "7,900 Hz, which is too low.*8,000 Hz"),
        (np.ones(1000), {"rate": -1}, "positive number, not -1"),
        (np.ones(1000), {"rate": 1e12}, "too short"),
        (np.r_[np.ones(700), np.nan], {}, "nan at sample 700"),
        (np.full(1000, 1e20), {}, r"1e\+20 at sample 0"),
        (np.full(1000, 1e200), {}, "too large"),
        (np.ones((1000, 2)), {}, "2 channels, but the model takes 1"),
        (np.ones((1, 1000)), {}, "time must come first"),
        (np.ones((3, 1000, 1)), {}, r"shape \(3, 1000, 1\)"),
        (np.ones(1000, complex), {}, "real numbers"),
        (None, {}, "real numbers"),
        ([np.ones(1000), np.ones(5), "absent.wav"], {}, "(?s)2 problems.*Array 1.*absent.wav"),
    ],
)
def test_bad_arrays_are_refused(model, array, options, message):
    with pytest.raises(UserError, match=message):
        model.predict(array, **options)


@pytest.mark.parametrize("low_passed", [True, False])
@pytest.mark.parametrize("rate", [7950, RATE, 48_000])
def test_a_failed_sensor_is_unknown(model, rate, low_passed):
    whine = sound("whine", rate)
    clipped = np.minimum(whine, np.quantile(whine, 0.95))
    signals = [0 * whine, 0 * whine + 3, clipped, 1e15 * whine]
    for verdict in replace(model, low_passed=low_passed).predict(signals, rate=rate):
        assert (verdict.label, verdict.known) == ("unknown", False)
        assert verdict.confidence > 0.9
        assert json.dumps(verdict.to_dict(), allow_nan=False)


def test_a_verdict_counts_the_known_windows():
    probabilities = np.array([[0.9, 0.1], [0.7, 0.3], [0, 1], [0, 1]])

    def verdict(*novelty):
        return Verdict.of(None, Timeline("ab", np.arange(4), 1, probabilities, np.array(novelty)))

    half, most = verdict(0.5, 1, 2, 9), verdict(0.5, 2, 2, 9)
    assert (half.label, half.confidence, half.novelty) == ("a", 0.8, 1.5)
    assert half.timeline.labels == ["a", "a", "unknown", "unknown"]
    assert (most.label, most.confidence, most.likeliest) == ("unknown", 0.75, "b")


def test_blocks_give_what_the_whole_gives(model, monkeypatch):
    samples = sound("whine", 22_050, seconds=5)
    samples[50_000:70_000] = samples[50_000:70_000].clip(-0.2, 0.2)
    whole = model.predict(samples, rate=22_050).timeline
    monkeypatch.setattr(preparation, "_BLOCK", 3000)
    blocks = model.predict(samples, rate=22_050).timeline
    assert len(whole) == (5 * RATE - WINDOW) // (WINDOW // 2) + 1
    np.testing.assert_allclose(blocks.novelty, whole.novelty, rtol=1e-5)
    assert not whole.known[(whole.start > 2.3) & (whole.start < 3.1)].any()
    assert whole.known[whole.start < 2.2].mean() > 0.8


@given(st.sampled_from([8000, 8050, 22_050, 48_000]), st.integers(0, 300), st.integers(1, 300))
def test_resampling_matches_scipy_bit_for_bit_in_any_slice(rate, start, count):
    samples = np.random.default_rng(0).normal(1, 1, (2000, 2)).astype(np.float32)
    factor = Fraction(RATE, rate)
    expected = scipy.signal.resample_poly(samples, *factor.as_integer_ratio(), padtype="mean")
    taps = scipy.signal.firwin(101, 0.78, window=("kaiser", 8)).astype(np.float32)
    padded = np.pad(expected, ((50, 50), (0, 0)), "reflect")
    expected = np.stack([np.convolve(one, taps, "valid") for one in padded.T], 1)
    trained = to_lowest_rate(Recording("", samples, rate, ""), [RATE, 96_000]).signal
    np.testing.assert_array_equal(trained, expected)
    part = Resampled(samples, factor, samples.mean(0), low_passed=True)[start : start + count]
    np.testing.assert_allclose(part, expected[start : start + count], atol=1e-6)


@pytest.mark.parametrize(("hz", "gain"), [(100, 1), (3650, 1), (4400, 0), (15_000, 0)])
def test_for_an_unfiltered_model_the_band_is_kept_and_nothing_folds_into_it(hz, gain):
    tone = np.sin(2 * np.pi * hz / 44_100 * np.arange(9000, dtype=float))[:, None].astype("f4")
    found = Resampled(tone, Fraction(RATE, 44_100), np.zeros(1, "f4"), low_passed=False)[100:1100]
    expected = gain * np.sin(2 * np.pi * hz / RATE * np.arange(100, 1100))
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-3)
    np.testing.assert_array_equal(Resampled(tone, Fraction(1), tone[0], False)[:], tone)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".npy", ".npz", ".h5"])
@pytest.mark.parametrize("turned", [False, True])
def test_large_files_stay_on_disk(suffix, turned, tmp_path, monkeypatch):
    samples = np.random.default_rng(0).integers(-999, 999, (mapped.BLOCK // 2 + 9, 2), np.int16)
    path, array = tmp_path / f"long{suffix}", samples.T if turned else samples
    if suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("x", data=array, chunks=True)
    elif suffix in (".npy", ".npz"):
        (np.save if suffix == ".npy" else np.savez)(path, array)
    else:
        soundfile.write(path, samples, RATE)
    monkeypatch.setattr(mapped, "_LARGE", 1000)
    columns = [one.samples for one in readers.read_channels(path, mapped=True)]
    assert not any(one.flags.writeable for one in columns)
    whole = readers.read(path, rate=RATE, channels=[0, 1]).signal
    np.testing.assert_array_equal(readers.Columns(columns, "")[5:], whole[5:])
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(UserError, match="cut off"):
        readers.read_channels(path, mapped=True)


def test_the_default_rate_and_channels_are_trainings(model, tmp_path):
    hum, whine = sound("=hum"), sound("whine")
    pd.DataFrame({"left": hum, "right": whine}).to_csv(table := tmp_path / "two.csv", index=False)
    np.save(bare := tmp_path / "one.npy", hum)
    with pytest.raises(UserError, match=r"(?s)left.*Choose with channel=.*Give it with rate="):
        model.predict([table, bare])
    trained = with_data(model, rate=float(RATE), channels="right")
    assert [one.label for one in trained.predict([table, bare])] == ["whine", "=hum"]
    assert trained.predict(table, channel="left").label == "=hum"
    with pytest.raises(UserError, match="no channel 'top'"):
        trained.predict(bare, channel="top")

    (tmp_path / "manifest.csv").write_text("file,rate,channel\ntwo.csv,8000,left\none.npy,8000,\n")
    assert [one.label for one in model.predict(tmp_path)] == ["=hum", "=hum"]


def test_a_cwru_file_is_read_through_its_own_sensor(model, tmp_path):
    hum, whine = sound("=hum"), sound("whine")
    variables = {"X098_DE_time": hum, "X099_DE_time": whine, "X099_FE_time": hum}
    scipy.io.savemat(path := tmp_path / "99.mat", variables)
    assert with_data(model, name="cwru").predict(path, rate=RATE).label == "whine"
    assert model.predict(path, rate=RATE, channel="fe").label == "=hum"


def test_bad_files_are_reported_and_the_rest_get_verdicts(predict, tmp_path):
    hum = sound("=hum")
    good = [write(tmp_path / name, hum) for name in ("a/run2.wav", "a/run10.wav", "b.wav")]
    write(tmp_path / "a/run3.wav", hum[:100])
    write(tmp_path / "a/run4.wav", hum, 4000)
    write(tmp_path / "a/run5.wav", np.stack([hum, hum], 1))
    (tmp_path / "a/run6.wav").write_text("not sound")
    (tmp_path / "a/README.txt").write_text("Recorded on Monday.")
    (tmp_path / "empty").mkdir()
    inputs = [tmp_path / name for name in ("a", "empty", "absent.csv", "b.wav")]
    verdicts, messages = predict(*inputs, "--json", "--rate=9000", status=1)
    assert [(one["file"], one["label"]) for one in verdicts] == [(str(p), "=hum") for p in good]
    assert all(0.5 < one["confidence"] <= 1 for one in verdicts)
    causes = ["too short", "too low", "--channel", "is damaged", "no recording", "does not exist"]
    for cause in [*causes, "states 8,000 Hz", "No verdict for 6 of 9"]:
        assert messages.count(cause) == 1, cause


def test_a_timeline_as_a_table_and_a_plot(predict, model, tmp_path):
    samples = np.concatenate([sound("=hum"), np.zeros(4000), sound("whine")])
    file, table, plot = (
        write(tmp_path / "a$_$.wav", samples),
        tmp_path / "t.csv",
        tmp_path / "t.png",
    )
    output, _ = predict(file, "--timeline", table, "--plot", plot)
    rows, timeline = pd.read_csv(table), model.predict(file).timeline
    assert f"of {len(rows)}" in output
    assert list(rows.label.iloc[[5, 45, 85]]) == ["'=hum", "unknown", "whine"]  # No formula.
    np.testing.assert_allclose(rows.start, np.arange(len(rows)) * 128 / RATE)
    np.testing.assert_allclose(rows.end - rows.start, WINDOW / RATE)
    np.testing.assert_allclose(rows[["p(=hum)", "p(whine)"]], timeline.probabilities, atol=1e-5)
    np.testing.assert_allclose(rows.novelty, timeline.novelty, rtol=1e-4)
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_a_detector_follows_files_through_time(predict, data, tmp_path):
    shutil.copytree(data / "=hum", tmp_path / "healthy" / "ok")
    run, _ = run_experiment(config(tmp_path / "healthy"), tmp_path / "run")
    for age, (name, label) in enumerate({"1.wav": "whine", "2.wav": "=hum"}.items()):
        os.utime(write(tmp_path / "new" / name, sound(label)), (1e9, 1e9 - 86_400 * age))
    for order, labels in {"given": ["unknown", "ok"], "modified": ["ok", "unknown"]}.items():
        plot = tmp_path / f"{order}.svg"
        options = ["--json", "--order", order, "--plot", plot]
        verdicts, _ = predict(tmp_path / "new", *options, folder=run.path)
        assert [one["label"] for one in verdicts] == labels
        assert ("Last modified" if order == "modified" else "2.wav") in plot.read_text()


def test_it_overwrites_neither_inputs_nor_the_run(predict, run, tmp_path):
    pd.Series(sound("=hum"), name="x").to_csv(file := tmp_path / "a.csv", index=False)
    (tmp_path / "manifest.csv").write_text("file,rate\na.csv,8000\n")
    os.link(file, link := tmp_path / ".link.csv")
    before = contents(run), contents(tmp_path)
    for option, out, message in [
        ("--timeline", link, "one of the inputs"),
        ("--timeline", tmp_path / "manifest.csv", "one of the inputs"),
        ("--plot", run / "confusion.png", "belongs to the run"),
        ("--plot", tmp_path / "absent" / "a.png", "folder that exists"),
        ("--timeline", run / "run.json", "must end in .csv"),
    ]:
        assert message in predict(tmp_path, option, out, status=1)[1]
    predict(tmp_path)
    assert (contents(run), contents(tmp_path)) == before


def test_a_cached_program_needs_no_tracing_and_survives_damage(model, run, tmp_path, monkeypatch):
    jaxfd.load(run, cache=tmp_path)
    (program,) = tmp_path.iterdir()
    program.write_bytes(program.read_bytes()[:-9])
    jaxfd.load(run, cache=tmp_path)
    jaxfd.load(run, cache=program / "cannot be written")
    monkeypatch.delattr(registry, "build_method")
    found, expected = (
        one.predict(sound("=hum")) for one in (jaxfd.load(run, cache=tmp_path), model)
    )
    assert found.novelty == pytest.approx(expected.novelty, abs=1e-5)


def test_help_loads_no_jax():
    script = "import sys, jaxfd.cli; jaxfd.cli._parser(); sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
