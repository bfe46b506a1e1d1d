import json
import shutil
from functools import partial

import jax
import numpy as np
import pytest
import scipy.signal
import soundfile
from helpers import tiny_config

import jaxfd
from jaxfd import cli
from jaxfd.config import default_config, flatten, with_overrides
from jaxfd.data.windows import Grid
from jaxfd.errors import UserError
from jaxfd.experiments.base import read_base, tuning_config
from jaxfd.experiments.material import Loader
from jaxfd.experiments.run import run_experiment
from jaxfd.experiments.sweeps import run_sweep
from jaxfd.layers.isoconv import fold
from jaxfd.methods.pretrained import FineTuning, Pretrained, first_weights
from jaxfd.methods.registry import build_method
from jaxfd.models.registry import MODELS, build_model
from jaxfd.storage.files import read_json, read_model, write_json, write_model
from jaxfd.sweep import SweepPlan

pytestmark = pytest.mark.slow

RATE = 1000
HERTZ = {"a": 60, "b": 140, "c": 220, "d": 310}
# With the recipe's optimiser, all runs here share what is compiled.
SMALL = {"data.window": 64, "model.depth": 1, "model.width": 8, "optimizer.name": "adam"}
STILL = {"train.steps": 1, "optimizer.learning_rate": 0}


def write_machine(folder, classes, seed, level=1.0, rate=RATE, channels=1):
    """A class is a tone in noise. All machines use the same file names."""
    rng, time = np.random.default_rng(seed), np.arange(2 * rate)[:, None] / rate
    for label in classes:
        (folder / label).mkdir(parents=True, exist_ok=True)
        for take in range(2):
            tone = np.sin(2 * np.pi * (HERTZ[label.lower()] * time + rng.random()))
            samples = level * (tone + rng.normal(0, 0.3, (len(time), channels)))
            soundfile.write(folder / label / f"{take}.wav", samples, rate, "FLOAT")
    return folder


def tuning(base, folder, **settings):
    return with_overrides(tuning_config(str(base), str(folder)), settings)


def material(base, folder, **settings):
    return Loader().material(tuning(base, folder, **settings))


def weights(run):
    return read_model(next(run.glob("trials/*/model.npz")))["network"]["params"]


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return write_machine(tmp_path_factory.mktemp("old"), "abc", 0)


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    """Lacks a, spells b otherwise, adds d, and has another unit and rate."""
    return write_machine(tmp_path_factory.mktemp("new"), "Bcd", 1, level=1000, rate=2 * RATE)


@pytest.fixture(scope="module")
def base(old, tmp_path_factory):
    settings = {"data.name": "folder", "data.dir": old, "optimizer.learning_rate": 0.03}
    config = tiny_config(**SMALL | settings | {"train.steps": 60, "train.eval_every": 60})
    return run_experiment(config, tmp_path_factory.mktemp("base"))[0].path


@pytest.fixture
def copy(base, tmp_path):
    return shutil.copytree(base, tmp_path / "copy")


def test_the_command_makes_a_run_that_outlives_its_base(copy, new, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = [str(new), "--json", "--config.train.steps=25"]
    assert cli.main(["finetune", str(copy), *flags]) == 0
    results, (run,) = json.loads(capsys.readouterr().out), tmp_path.glob("runs/finetune-*")
    assert results["test"]["accuracy"]["mean"] > 0.95
    assert (results["data"]["rate"], results["data"]["low_passed"]) == (RATE, False)
    assert results["split"]["shared"] == []  # Although the files have the base's names.
    notes = " ".join(results["notes"])
    assert "carried over: B, c. New classes: d." in notes
    assert "never answers them: a." in notes

    assert cli.main(["finetune", str(copy.rename(tmp_path / "moved")), *flags]) == 0
    assert json.loads(capsys.readouterr().out)["trials"] == results["trials"]
    assert [*tmp_path.glob("runs/*")] == [run]

    shutil.rmtree(tmp_path / "moved")
    assert [one.label for one in jaxfd.load(run).predict(new)] == [*"BBccdd"]


def test_training_starts_from_the_base_with_a_useful_new_column(base, new, tmp_path):
    run, results = run_experiment(tuning(base, new, **STILL), tmp_path)
    before, after = weights(base), weights(run.path)
    np.testing.assert_allclose(after["conv0"]["kernel"], before["conv0"]["kernel"], atol=1e-7)
    np.testing.assert_array_equal(after["head"]["kernel"][:, :2], before["head"]["kernel"][:, 1:])
    assert results["test"]["accuracy"]["mean"] > 0.9


@pytest.mark.parametrize("name", MODELS)
def test_every_network_takes_its_saved_weights_back(name, tmp_path):
    config = with_overrides(default_config(), SMALL | {"model.name": name})
    shape = (16, 16) if name == "ssgnet" else (1024,)
    model = build_model(config.model, 2, shape)[0]
    inputs = np.zeros((1, *shape, 1), "f4")
    shapes = jax.eval_shape(partial(model.init, train=False), jax.random.key(0), inputs)
    shapes = {"batch_stats": {}} | shapes  # As in a training state.
    rng = np.random.default_rng(0)
    trained = jax.tree.map(lambda one: rng.random(one.shape, "f4"), shapes)
    write_model(tmp_path / "model.npz", saved := fold(trained))

    start = Pretrained(("a", "b"), read_model(tmp_path / "model.npz"))
    task = FineTuning(("b", "a"), (), (), start=start)
    first = fold(first_weights(task, trained, Grid(1, 1), None, None))
    first["params"]["head"] = jax.tree.map(lambda one: one[..., ::-1], first["params"]["head"])
    jax.tree.map(np.testing.assert_array_equal, first, saved)


def test_the_classifier_fine_tunes_too(base):
    time = np.arange(64) / RATE + np.random.default_rng(0).random((300, 1))
    labels = np.repeat([*"bcd"], 100)
    windows = np.sin(2 * np.pi * np.array([HERTZ[one] for one in labels])[:, None] * time)
    settings = {"model.depth": 1, "model.width": 8, "train.init": base} | STILL
    tuned = jaxfd.FaultClassifier("isonet:smoke", settings=settings | {"optimizer.name": "adam"})
    assert tuned.fit(windows[::50], labels[::50]).score(windows, labels) > 0.9
    assert tuned.model_.rate == RATE
    with pytest.raises(ValueError, match="trained at 1000 Hz, not rate=500"):
        tuned.set_params(rate=500).fit(windows, labels)


def test_other_weights_at_the_same_path_make_another_run(copy, new, tmp_path):
    config = tuning(copy, new, **STILL)
    plan = SweepPlan({"": flatten(config)}, [{"seed": 0}])
    sweep, results = run_sweep(plan, tmp_path / "sweep")
    assert results["test"]["accuracy"]["mean"] > 0.9
    assert read_base(str(sweep.path)).start.classes == ("B", "c", "d")

    params = read_model(path := next(copy.glob("trials/*/model.npz")))
    params["network"]["params"]["conv0"]["bias"] += 1
    write_model(path, params)
    with pytest.raises(UserError, match="began from other weights"):
        run_experiment(config, sweep.run(0).path)
    with pytest.raises(UserError, match="holds a sweep on other data"):
        run_sweep(plan, sweep.path)

    del params["network"]["params"]["conv0"]
    write_model(path, params)
    with pytest.raises(UserError, match="do not fit the network of their run"):
        run_experiment(config, tmp_path / "damaged")


def test_the_audit_counts_what_the_base_has_seen(base, old, tmp_path):
    assert material(base, old).audit["shared"] == []  # The base's own test recordings.
    renamed = shutil.copytree(old, tmp_path / "renamed")
    for path in renamed.glob("*/0.wav"):
        path.rename(path.with_name("2.wav"))
    leaky = material(base, renamed)
    assert leaky.audit["shared"] == ["samples", "recording", "condition", "specimen"]
    assert leaky.notes[-1].endswith("may flatter: a/2.wav, b/2.wav, c/2.wav.")


def test_the_audit_reaches_through_a_chain_of_runs(base, old, new, tmp_path):
    middle = run_experiment(tuning(base, new, **STILL), tmp_path)[0].path
    assert "samples" in material(middle, old, **{"split.fold": 0}).audit["shared"]


def test_only_names_can_tell_where_the_base_kept_no_marks(copy, new):
    settings = {"split.fold": 0}
    other = material(copy, new, **settings)
    assert other.audit["shared"] == []
    assert other.notes[-1].endswith("but with other samples: c/0.wav.")
    (copy / "seen.json").unlink()
    assert "recording" in material(copy, new, **settings).audit["shared"]


def test_a_base_leaves_the_test_windows_comparable(base, old):
    scratch = material(base, old, **{"train.init": ""})
    assert scratch.audit["windows"] == material(base, old).audit["windows"]


@pytest.mark.parametrize("low_passed", [False, True])
@pytest.mark.parametrize("rate", [RATE, 3 * RATE])
def test_new_data_gets_the_rate_and_the_filter_of_the_base(copy, tmp_path, rate, low_passed):
    manifest = read_json(copy / "run.json")
    manifest["data"]["low_passed"] = low_passed
    write_json(copy / "run.json", manifest)
    dataset = material(copy, write_machine(tmp_path / "new", "ab", 1, rate=rate)).dataset
    hertz, power = scipy.signal.welch(np.asarray(dataset.recordings[0].signal)[:, 0], RATE)
    assert hertz[power.argmax()] == pytest.approx(HERTZ["a"], abs=4)
    top, middle = (power[abs(hertz - centre) < 12].mean() for centre in (445, 250))
    assert (top < 1e-3 * middle) if low_passed else (top > 0.4 * middle)
    assert dataset.low_passed == low_passed


@pytest.mark.parametrize(
    ("machine", "settings", "message"),
    [
        ({"rate": RATE // 2}, {}, "500 Hz, which is too low for a model trained at 1,000 Hz"),
        ({"channels": 2}, {"data.channels": "0,1"}, "takes 1 channel, but the data gives 2"),
        ({"classes": "a"}, {}, "two classes or more"),
        ({}, {"model.width": 4}, "another network: model.width is 8 there, not 4"),
        ({}, {"data.window": 128}, "data.window is 64 there, not 128"),
        ({}, {"method": "wisard"}, "method=wisard has none"),
        ({}, {"train.init": "nowhere"}, "nowhere does not exist"),
    ],
)
def test_what_does_not_suit_the_base_is_refused(base, tmp_path, machine, settings, message):
    folder = write_machine(tmp_path / "new", **{"classes": "ab", "seed": 1} | machine)
    with pytest.raises(UserError, match=message):
        run_experiment(tuning(base, folder, **settings), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_classical_base_is_refused(copy, new, capsys):
    manifest = read_json(copy / "run.json")
    manifest["config"]["method"] = "sovmd"
    write_json(copy / "run.json", manifest)
    assert cli.main(["finetune", str(copy), str(new)]) == 1
    assert "Only a network can be fine-tuned" in capsys.readouterr().err


def test_a_trial_can_be_named_and_no_base_is_needed_to_predict(base):
    (trial,) = base.glob("trials/*")
    assert read_base(str(trial)).fingerprint == read_base(str(base)).fingerprint
    assert build_method(tiny_config(train__init="gone"), 3).portable
