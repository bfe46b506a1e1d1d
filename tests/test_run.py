import json
import shutil
from dataclasses import replace

import chex
import filelock
import numpy as np
import pandas as pd
import pytest
from helpers import contents, predict_windows, smoke_config
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata as hparams

from jaxfd.data.datasets import load_dataset
from jaxfd.data.splits import make_splits
from jaxfd.data.windows import Grid
from jaxfd.errors import UserError
from jaxfd.evaluation.metrics import cross_entropy
from jaxfd.experiments import material
from jaxfd.experiments import run as run_module
from jaxfd.experiments.run import run_experiment
from jaxfd.methods.registry import build_method
from jaxfd.reports.summary import summary
from jaxfd.storage.files import read_arrays, read_model

GRID = Grid(2048, 1024)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run_experiment(smoke_config(num_seeds=2), tmp_path_factory.mktemp("run"))


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[0].path, tmp_path / "moved")


def with_data(monkeypatch, change):
    """Makes runs see the smoke set with `change` applied to each recording."""
    data = load_dataset(smoke_config().data)
    data = replace(data, recordings=tuple(map(change, data.recordings)))
    monkeypatch.setattr(material, "load_dataset", lambda *_, **__: data)


def test_results_hold_the_scores_the_split_and_the_timings(finished):
    run, returned = finished
    results = json.loads(run.results.read_text())
    assert results["format"] == 1
    assert results["data"]["simulated"]
    assert (results["split"]["by"], results["split"]["shared"]) == ("specimen", ["condition"])
    assert results["test"]["accuracy"] == returned["test"]["accuracy"]
    assert results["test"]["accuracy"]["values"] == [one["accuracy"] for one in results["trials"]]
    assert len(results["test"]["macro_f1"]["values"]) == 2
    assert results["test"]["per_class"]["ball"].keys() >= {"precision", "false_positive_rate"}
    assert results["timings"]["total"] > results["timings"]["fit"] > 0
    assert "SIMULATED" in summary(results, run)


def test_seeds_differ(finished):
    assert len(set(finished[1]["test"]["loss"]["values"])) == 2


def test_the_saved_model_is_folded_and_gives_the_reported_scores(finished):
    run, results = finished
    config, trial = smoke_config(), results["trials"][0]
    params = read_model(run.trial(trial["fold"], 0).model)
    assert params["network"]["params"]["conv0"].keys() == {"kernel", "bias"}
    (split,) = make_splits(load_dataset(config.data), "auto", GRID)
    predict = build_method(config, 4).predict
    for part, reported in ((split.test, trial), (split.task.validation, trial["validation"])):
        scored = predict_windows(predict, params, part, split.task.classes, GRID)
        assert cross_entropy(*scored) == pytest.approx(reported["loss"], rel=1e-6)


def test_tensorboard_reads_curves_config_and_confusion(finished):
    run, results = finished
    events = EventAccumulator(str(run.trial(2, 0).events)).Reload()
    assert [event.step for event in events.Tensors("train/loss")] == [5, 10, 15, 20]
    losses = {e.step: e.tensor_proto.float_val[0] for e in events.Tensors("validation/loss")}
    assert results["trials"][0]["best_step"] == min(losses, key=losses.get)
    text = events.Tensors("config")[0].tensor_proto.string_val[0].decode()
    assert "SIMULATED" in text
    assert '"kernel_size": 9' in text
    assert events.Tensors("test/confusion")[0].tensor_proto.string_val[2].startswith(b"\x89PNG")


def test_tensorboard_gets_hparams_and_an_embedding(finished):
    run, results = finished
    started = []
    for seed in results["seeds"]:
        events = EventAccumulator(str(run.trial(2, seed).events)).Reload()
        (content,) = events.PluginTagToContent("hparams").values()
        started.append(hparams.parse_session_start_info_plugin_data(content))
    assert started[0].group_name == started[1].group_name
    values = started[0].hparams
    assert (values["model.width"].number_value, values["augment.flip"].bool_value) == (4, True)

    trial = run.trial(2, 0)
    outputs, windows = (
        read_arrays(trial.outputs),
        pd.read_csv(trial.events / "windows.tsv", sep="\t"),
    )
    features = np.loadtxt(trial.events / "features.tsv")
    np.testing.assert_allclose(features, outputs["features"], rtol=1e-3)
    assert len(windows) == len(features) == results["test"]["windows"]
    names = sorted(json.loads(run.split.read_text())[0]["test"])
    assert list(windows["recording"]) == [names[number] for number in outputs["recording"]]
    assert (windows["class"] == windows["predicted"]).mean() == results["trials"][0]["accuracy"]


def test_test_data_reaches_no_parameter(finished, tmp_path, monkeypatch):
    tested = json.loads(finished[0].split.read_text())[0]["test"]

    def spoil(one):
        return replace(one, signal=100 * one.signal[::-1] + 7) if one.name in tested else one

    with_data(monkeypatch, spoil)
    run, results = run_experiment(smoke_config(), tmp_path)
    assert results["trials"][0]["loss"] != finished[1]["trials"][0]["loss"]
    chex.assert_trees_all_equal(*(read_model(one.trial(2, 0).model) for one in (run, finished[0])))


def test_a_moved_finished_run_is_reported_and_left_alone(finished, copy):
    before = contents(copy)
    _, results = run_experiment(smoke_config(num_seeds=2), copy)
    assert results == json.loads(finished[0].results.read_text())
    assert contents(copy) == before


def test_a_folder_with_another_config_or_other_data_is_refused(copy, monkeypatch):
    before = contents(copy)
    with pytest.raises(UserError, match=r"train\.steps is 20 there, not 30"):
        run_experiment(smoke_config(num_seeds=2, train__steps=30), copy)
    with_data(monkeypatch, lambda one: replace(one, signal=2 * one.signal))
    with pytest.raises(UserError, match="other data"):
        run_experiment(smoke_config(num_seeds=2), copy)
    assert contents(copy) == before


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("results.json", "mine", "is no run"),
        ("run.json", "{", "damaged"),
        ("run.json", '{"format": 1}', "damaged"),
        ("run.json", '{"format": 2}', "format 1"),
    ],
)
def test_a_foreign_folder_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=message):
        run_experiment(smoke_config(), tmp_path)
    assert contents(tmp_path) == {tmp_path / name: text.encode()}


def test_a_folder_in_use_is_refused(copy):
    with filelock.FileLock(copy / ".lock"), pytest.raises(UserError, match="Another process"):
        run_experiment(smoke_config(num_seeds=2), copy)


def test_the_default_folder_follows_config_data_and_code(tmp_path, monkeypatch):
    def stop_at_folder(path, _):
        raise LookupError(path)

    def folder(**overrides):
        with pytest.raises(LookupError) as stopped:
            run_experiment(smoke_config(**overrides), name="isonet")
        return str(stopped.value)

    monkeypatch.setattr(run_module, "open_run", stop_at_folder)
    folders = [folder(), folder(), folder(seed=1)]
    with_data(monkeypatch, lambda one: replace(one, signal=-one.signal))
    folders.append(folder())
    monkeypatch.setattr(run_module, "code_fingerprint", lambda: "edited")
    folders.append(folder())
    assert folders[0] == folders[1]
    assert folders[0].startswith("runs/isonet-")
    assert len(set(folders)) == 4


def test_a_trained_network_beats_an_untrained_one_on_unseen_specimens(tmp_path):
    def accuracy(rate, steps):
        config = smoke_config(
            data__simulated__specimens=15,
            model__width=8,
            optimizer__learning_rate=rate,
            train__steps=steps,
            train__eval_every=100,
        )
        return run_experiment(config, tmp_path / str(steps))[1]["test"]["accuracy"]["mean"]

    assert accuracy(0, 20) < 0.45
    assert accuracy(0.01, 400) > 0.8


@pytest.mark.parametrize(
    "overrides",
    [
        {"model__name": "cnn", "model__activation": "prelu", "optimizer__name": "came"},
        {"model__name": "transformer", "data__window": 64, "data__shots": 2},  # No batch norm.
        {"split__by": "random", "split__all_folds": True, "data__window": 777},
    ],
)
@pytest.mark.slow
def test_other_settings_train(tmp_path, overrides):
    _, results = run_experiment(smoke_config(train__steps=3, **overrides), tmp_path)
    assert len(results["trials"]) == (5 if "split__all_folds" in overrides else 1)
    assert np.sum(results["test"]["confusion"]) == results["test"]["windows"] > 0
