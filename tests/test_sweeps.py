import json
import os
import signal
from pathlib import Path

import chex
import jax
import numpy as np
import pytest
from helpers import TINY, contents, finish, launch, tiny_config, wait_for

from jaxfd.cli import main
from jaxfd.errors import UserError
from jaxfd.experiments import material
from jaxfd.experiments.run import run_experiment
from jaxfd.experiments.sweep_results import gather
from jaxfd.experiments.sweeps import run_sweep
from jaxfd.methods.method import Fitted, Method
from jaxfd.methods.registry import METHODS
from jaxfd.reports.study import combined, run_study, sweep_study
from jaxfd.reports.summary import sweep_summary
from jaxfd.storage import compile_cache
from jaxfd.storage.files import read_json, read_model, write_json
from jaxfd.storage.sweep_folder import SweepFolder, open_sweep
from jaxfd.sweep import load_experiment
from jaxfd.types import Prediction

pytestmark = pytest.mark.slow

RATE = "optimizer.learning_rate"
POINTS = [{RATE: 0.0}, {RATE: 1e30}, {RATE: 0.02}, {"model.name": "nothing"}, {RATE: 0.01}]


def write(folder, points, **settings):
    path = folder / "mine.py"
    sweep = f"Sweep('isonet:smoke', {points}, {TINY | settings})"
    path.write_text(f"from jaxfd.sweep import Sweep\ndef get_config(): return {sweep}\n")
    return str(path)


def plan_of(folder, points, **settings):
    return load_experiment(write(folder, points, **settings), {})


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    return run_sweep(plan_of(folder, POINTS), folder / "sweep")


def test_failed_runs_are_recorded_and_the_winner_is_best_on_validation(finished):
    sweep, results = finished
    runs = results["runs"]
    assert [run["status"] for run in runs] == ["finished", "failed"] * 2 + ["finished"]
    assert "not finite" in runs[1]["error"]
    assert "model.name cannot be 'nothing'" in runs[3]["error"]
    winner = max((0, 2, 4), key=lambda run: runs[run]["validation"]["accuracy"]["mean"])
    assert results["tasks"][0]["winner"] == winner != 0
    assert read_json(sweep.results)["test"] == read_json(sweep.run(winner).results)["test"]
    text = sweep_summary(results, sweep)
    assert all(words in text for words in ("SIMULATED", "2 of 5 runs failed", "loudness"))


def test_a_run_of_a_sweep_is_that_run_alone(finished, tmp_path):
    alone, _ = run_experiment(tiny_config(**{RATE: 0.01}), tmp_path)
    models = (read_model(run.trial(2, 0).model) for run in (alone, finished[0].run(4)))
    chex.assert_trees_all_equal(*models)


def test_numbers_that_change_no_shape_compile_nothing_and_load_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(compile_cache, "_MOST_PROGRAMS", 10**6)  # Other tests have left many.
    run_experiment(tiny_config(), tmp_path / "first")
    compiled, loads, load = [], [], material.load_dataset
    monkeypatch.setattr(material, "load_dataset", lambda data: loads.append(1) or load(data))

    def note(event, _, **details):
        if "/compile/" in event and "trace" not in event:
            compiled.append(details)

    points = [
        {RATE: 0.1, "optimizer.weight_decay": 0.1, "seed": 5},
        {"train.steps": 9, "train.log_every": 2, "train.balanced": False},
        {"augment.noise": 0, "augment.gain_db": 9, "augment.equalizer_db": 1, "split.fold": 0},
    ]
    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        _, results = run_sweep(plan_of(tmp_path, points), tmp_path / "sweep")
        assert (compiled, len(loads)) == ([], 1)
        jax.jit(lambda x: x + 1)(0)
        assert compiled
    finally:
        jax.monitoring.unregister_event_duration_listener(note)
    assert len({run["validation"]["loss"]["mean"] for run in results["runs"]}) == 3


def test_another_sweep_or_a_run_is_refused_in_its_folder(finished, tmp_path):
    path = finished[0].path
    before = contents(path)
    with pytest.raises(UserError, match="other points"):
        run_sweep(plan_of(tmp_path, POINTS[1:]), path)
    with pytest.raises(UserError, match="seed is 0 there"):
        run_sweep(plan_of(tmp_path, POINTS, seed=1), path)
    with pytest.raises(UserError, match="other data"):
        open_sweep(path, "mine", plan_of(tmp_path, POINTS), {"0": "other"})
    with pytest.raises(UserError, match="is no run"):
        run_experiment(tiny_config(), path)
    with pytest.raises(UserError, match="is no sweep"):
        run_sweep(plan_of(tmp_path, POINTS), finished[0].run(0).path)
    assert contents(path) == before


def assert_same_results(path, finished):
    assert read_json(path / "results.json")["runs"] == finished[1]["runs"]


def test_a_killed_sweep_resumes_in_two_processes_and_repeats_nothing(finished, tmp_path):
    sweep = SweepFolder(tmp_path / "sweep")
    flags = ["--config", write(tmp_path, POINTS), f"--workdir={sweep.path}", "--json"]
    first = launch(*flags)
    wait_for(sweep.run(2).manifest.exists, first)
    first.kill()
    finish(first, -signal.SIGKILL)
    assert gather(sweep.path)["runs"][4]["status"] == "pending"
    before = contents(sweep.run(0).path)

    outputs, messages = zip(*map(finish, [launch(*flags), launch(*flags)]), strict=True)
    assert [json.loads(output)["runs"] for output in outputs] == [finished[1]["runs"]] * 2
    assert ["".join(messages).count(f"Run {run:04}") for run in (0, 4)] == [0, 1]
    assert contents(sweep.run(0).path) == before
    assert_same_results(sweep.path, finished)


def test_jobs_share_out_the_runs_and_survive_preemption(finished, tmp_path):
    sweep = SweepFolder(tmp_path / "sweep")
    flags = ["--config", write(tmp_path, POINTS), f"--workdir={sweep.path}"]
    process = launch(*flags, "--cluster=local", "--jobs=2", "--job-option=timeout_min=30")
    wait_for(sweep.run(0).trial(2, 0).curves.exists, process)
    (log,) = (one for one in sweep.jobs.glob("*.err") if "Run 0000" in one.read_text())
    job = log.name.split("_")[0]
    (task,) = Path(f"/proc/{job}/task/{job}/children").read_text().split()
    os.kill(int(task), signal.SIGUSR2)  # Slurm's warning.
    finish(process)
    assert "this job is preempted" in log.read_text()
    assert log.read_text().count("Run 0000") == 2
    assert_same_results(sweep.path, finished)


def test_a_wrong_job_option_gets_a_message(tmp_path, capsys):
    flags = ["--config", write(tmp_path, [{}]), f"--workdir={tmp_path / 'sweep'}"]
    assert main(["train", *flags, "--cluster=local", "--job-option=gpus=1"]) == 1
    assert "gpus_per_node" in capsys.readouterr().err


def constant_method(config, classes):
    """Always names the class `model.depth - 1`, and takes no steps."""

    def fit(task, seeds, folders):
        logits = np.eye(classes, dtype="f4")[config.model.depth - 1]
        return [Fitted({"logits": logits}, {"accuracy": 0.0, "loss": 9.0}, {}, {}) for _ in seeds]

    def predict(params, windows):
        return Prediction(params["logits"] + 0 * windows[:, :1, 0], windows[:, :2, 0])

    return Method(fit, predict)


def test_the_method_can_be_swept_and_each_gets_every_fold(tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "constant", constant_method)
    points = [{"method": "constant", "split.leave_one_out": True}, {"split.folds": 2}]
    sweep, results = run_sweep(
        plan_of(tmp_path, points, **{"split.all_folds": True}), tmp_path / "s"
    )
    constant, network = (read_json(sweep.run(run).results) for run in range(2))
    assert (len(constant["trials"]), len(network["trials"])) == (12, 2)
    assert constant["test"]["accuracy"]["mean"] == 0.25 == constant["baselines"]["majority"]
    assert constant["test"]["windows"] == network["test"]["windows"]
    assert [task["winner"] for task in results["tasks"]] == [0, 1]  # Two splits do not compete.


def test_each_fold_is_scored_by_its_own_winner_whatever_the_test_says(finished, tmp_path):
    sweep = open_sweep(tmp_path / "s", "mine", plan_of(tmp_path, [{"seed": 0}, {"seed": 1}]), {})
    results = read_json(finished[0].run(0).results)
    (trial,) = results["trials"]
    # For each run and fold: the validation accuracy, and how many of 4 test windows are right.
    for run, folds in enumerate([[(0.9, 1), (0.7, 4)], [(0.5, 4), (0.8, 2)]]):
        copies = 1 + 9 * run  # The second run's windows overlap more.
        results["trials"] = [
            trial
            | {"fold": fold, "seed": run, "validation": {"accuracy": validation, "loss": 1.0}}
            | {"confusion": [[right * copies, (4 - right) * copies, 0, 0]] + [[0] * 4] * 3}
            | {"windows": 4 * copies}
            for fold, (validation, right) in enumerate(folds)
        ]
        write_json(sweep.run(run).results, results)
        write_json(sweep.run(run).manifest, read_json(finished[0].run(0).manifest))
    (task,) = gather(sweep.path)["tasks"]
    assert (task["winner"], task["fold_winners"]) == (0, {0: 0, 1: 1})
    assert task["test"]["accuracy"]["values"] == [3 / 8]

    studies = {sweep.path: sweep_study(sweep.path, gather(sweep.path))}
    studies[finished[0].run(0).path] = run_study(finished[0].run(0).path)
    assert [one.accuracy.mean for one in combined(studies).pooled] == [3 / 8]


def test_a_missing_set_can_be_supplied_and_a_changed_one_starts_afresh(tmp_path, monkeypatch):
    def supply(folder, seed):
        for number, noise in enumerate(np.random.default_rng(seed).normal(size=(4, 3000))):
            Path(folder, "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
            np.save(f"{folder}/{'ab'[number % 2]}/{number}.npy", noise)

    def outcome():
        sweep, results = run_sweep(plan)
        return sweep.path, [run["status"] for run in results["runs"]]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(METHODS, "constant", constant_method)
    points = [{"data.dir": "x", "data.shots": -1}, {"data.dir": "x"}, {"data.dir": "y"}]
    plan = plan_of(
        tmp_path, points, **{"method": "constant", "data.name": "folder", "data.rate": 99}
    )
    supply("x", 0)
    path, statuses = outcome()
    assert statuses == ["failed", "finished", "failed"]
    supply("y", 1)
    assert outcome() == (path, ["failed", "finished", "finished"])
    assert not SweepFolder(path).failure(2).exists()
    supply("y", 2)
    assert outcome()[0] != path


def test_compiled_programs_do_not_pile_up():
    client = jax.local_devices()[0].client
    double = jax.pmap(lambda x: 2 * x)
    for size in range(1, 2 + compile_cache._MOST_PROGRAMS):
        double(np.ones((1, size)))
    before = len(client.live_executables())
    compile_cache.limit_programs_in_memory()
    assert len(client.live_executables()) < before - compile_cache._MOST_PROGRAMS
