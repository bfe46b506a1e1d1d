"""Runs of format 1 keep opening, and one that cannot be used gets a clear message."""

import json
import shutil
import zipfile
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxfd
from jaxfd.errors import UserError
from jaxfd.reports.study import run_study
from jaxfd.storage.files import read_arrays, read_json, write_arrays, write_json

SAVED = Path(__file__).with_name("saved_runs")
NAMES = sorted(path.stem for path in SAVED.glob("*.zip"))


def unpacked(name, folder):
    with zipfile.ZipFile(SAVED / f"{name}.zip") as archive:
        archive.extractall(folder)
    return folder / "run"


@pytest.fixture(scope="module", autouse=True)
def _unoptimised():
    """Each program runs once, so optimising it would take far longer than it saves."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture
def run(tmp_path):
    return unpacked("isonet", tmp_path)


def trial_file(run, name):
    (path,) = run.glob(f"trials/*/{name}")
    return path


def edit(path, change):
    content = read_json(path)
    change(content)
    write_json(path, content)


def test_every_method_has_one():
    assert {"isonet", "ssgnet", "dann", "sovmd", "wisard"} <= set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_it_gives_the_outputs_that_it_was_saved_with(name, tmp_path):
    run = unpacked(name, tmp_path)
    model, expected = jaxfd.load(run), read_arrays(tmp_path / "expected.npz")
    timeline = model.predict(np.concatenate(expected["windows"])).timeline
    assert np.ptp(expected["probabilities"], axis=0).max() > 1e-3  # The input matters.
    # On another processor, rounding can move a sample to another of the entropy's classes.
    tolerance = 2e-2 if name.startswith("sovmd") else 1e-4
    np.testing.assert_allclose(timeline.probabilities, expected["probabilities"], atol=tolerance)
    if "novelty" in expected:
        np.testing.assert_allclose(timeline.novelty, expected["novelty"], rtol=1e-3)
    assert bool(model.notes) == ("novelty" not in expected)
    assert run_study(run).runs[0].classes == list(model.classes)


def test_without_a_judge_only_dead_or_clipped_input_is_unknown(tmp_path):
    model = jaxfd.load(unpacked("isonet-uncalibrated", tmp_path))
    noise = np.random.default_rng(0).normal(size=20_000)
    inputs = [noise, np.zeros_like(noise), noise.clip(-1, 1)]
    for rate in (model.rate, 4 * model.rate):
        assert [one.known for one in model.predict(inputs, rate=rate)] == [True, False, False]
    assert "Retrain" in model.notes[0]


def test_an_old_run_says_in_a_note_that_it_was_filtered(tmp_path):
    run = unpacked("isonet-uncalibrated", tmp_path)
    assert not jaxfd.load(run).low_passed
    note = (
        "Recorded at 12,000 to 48,000 Hz. All were brought to the lowest rate and cut off at "
        "4,680 Hz, so that the rate tells no class; 105.mat has the lowest."
    )
    edit(run / "results.json", lambda results: results["notes"].append(note))
    assert jaxfd.load(run).low_passed


def test_the_best_trial_on_validation_data_or_the_named_one(run):
    (first,) = run.glob("trials/*")
    shutil.copytree(first, second := first.with_name(first.name.replace("seed0", "seed1")))

    def add(results):
        better = {"seed": 1, "accuracy": 0.0, "validation": {"accuracy": 1.0, "loss": 0.0}}
        results["trials"].append(results["trials"][0] | better)

    edit(run / "results.json", add)
    assert jaxfd.load(run).trial == second.name
    assert jaxfd.load(run, first.name).trial == first.name
    with pytest.raises(UserError, match=f"no trial 'best'.*{second.name}, {first.name}"):
        jaxfd.load(run, "best")


@pytest.mark.parametrize("name", ["run.json", "results.json", "model.npz", "judge.npz"])
@pytest.mark.parametrize("damage", ["gone", "empty", "cut", "flipped", "list"])
def test_a_damaged_file_is_named(run, name, damage):
    path = run / name if name.endswith("json") else trial_file(run, name)
    content = path.read_bytes()
    half = len(content) // 2
    flipped = content[:half] + bytes(byte ^ 0xFF for byte in content[half : half + 99])
    damaged = {"cut": content[:half], "flipped": flipped + content[half + 99 :], "list": b"[1]"}
    path.write_bytes(damaged.get(damage, b""))
    if damage == "gone":
        path.unlink()
    with pytest.raises(UserError, match=name) as raised:
        jaxfd.load(run)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda run: run.update(format=2), "of format 2.*Upgrade"),
        (lambda run: run.pop("data"), "damaged: it lacks 'data'"),
        (lambda run: run["data"].update(rate=0), "run.json is damaged"),
        (lambda run: run["config"].update({"data.window": -1}), "damaged: data.window"),
        (lambda run: run["config"].update({"model.width": 5}), "do not fit"),
        (lambda run: run["config"].update(method="wisard"), "do not fit"),
        (lambda run: run["data"]["classes"].pop(), "do not fit"),
        (lambda run: run["data"].update(channels=2), "do not fit"),
    ],
)
def test_a_manifest_that_does_not_fit(run, change, message):
    edit(run / "run.json", change)
    with pytest.raises(UserError, match=message):
        jaxfd.load(run)


def test_weights_that_are_no_numbers_or_are_pickled(run):
    path = trial_file(run, "model.npz")
    arrays = read_arrays(path)
    for value in (np.float32("nan"), np.array([{}])):
        write_arrays(path, arrays | {"network/params/head/kernel": value})
        with pytest.raises(UserError, match=r"model\.npz is damaged"):
            jaxfd.load(run)


def test_a_baseline_saves_no_model(run):
    edit(run / "run.json", lambda manifest: manifest["config"].update(method="forest"))
    edit(run / "results.json", lambda results: results["trials"][0].update(parameters=None))
    with pytest.raises(UserError, match="no model: method=forest is a baseline"):
        jaxfd.load(run)


def test_other_folders(run):
    for path, message in {
        run / "absent": "does not exist",
        run / "run.json": "is a file",
        run.parent: "no run.json. Choose one of the runs in it",
    }.items():
        with pytest.raises(UserError, match=message):
            jaxfd.load(path)


def test_a_sweep_with_several_tasks_or_none_finished(tmp_path):
    (tmp_path / "sweep.json").write_text(json.dumps({"format": 1}))
    with pytest.raises(UserError, match="has not finished"):
        jaxfd.load(tmp_path)
    tasks = [{"winner": n, "point": {"data.target": n}} for n in (0, 1)]
    write_json(tmp_path / "results.json", {"format": 1, "tasks": tasks, "runs": []})
    with pytest.raises(UserError, match=r"several tasks.*0001 \(data.target=1\)"):
        jaxfd.load(tmp_path)


def test_a_sweep_that_a_baseline_won_gives_its_best_saved_model(tmp_path):
    (tmp_path / "runs/0000").mkdir(parents=True)
    for number, name in enumerate(["wisard", "isonet"], 1):
        unpacked(name, tmp_path).rename(tmp_path / f"runs/000{number}")
    scores = [{"accuracy": {"mean": mean}, "loss": {"mean": 0}} for mean in (0.9, 0.7, 0.8)]
    runs = [{"status": "finished", "validation": one} for one in scores]
    write_json(tmp_path / "sweep.json", {"format": 1})
    tasks = [{"winner": 0, "point": {}}]
    write_json(tmp_path / "results.json", {"format": 1, "tasks": tasks, "runs": runs})
    assert jaxfd.load(tmp_path).config.method == "network"
