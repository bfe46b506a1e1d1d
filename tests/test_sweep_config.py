from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from jaxfd.cli import main
from jaxfd.methods.registry import build_method
from jaxfd.sweep import draws, grid, load_experiment, log_uniform, uniform

SHIPPED = sorted(Path(__file__).parents[1].glob("configs/sweeps/[!_]*.py"))


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(sweep):
    Path("mine.py").write_text(f"from jaxfd.sweep import *\ndef get_config(): return {sweep}\n")
    return "mine.py"


def test_a_grid_crosses_keys_and_lists():
    points = grid({"a": [1, 2], "b": ["xy"]}, [{"c": 1}, {"c": 2, "d": 3}])
    assert points == [
        {"a": a, "b": "xy", **rest} for a in (1, 2) for rest in ({"c": 1}, {"c": 2, "d": 3})
    ]


def test_draws_repeat_and_follow_their_distributions():
    choices = {"u": uniform(2, 5), "l": log_uniform(1e-4, 1e-1), "c": ["x", "y"]}
    points = draws(1000, choices, seed=3)
    assert points[:10] == draws(10, choices, seed=3) != draws(10, choices, seed=4)
    assert stats.kstest([one["u"] for one in points], stats.uniform(2, 3).cdf).pvalue > 0.01
    assert stats.kstest([one["l"] for one in points], stats.loguniform(1e-4, 0.1).cdf).pvalue > 0.01
    assert np.mean([one["c"] == "x" for one in points]) == pytest.approx(0.5, abs=0.05)


def test_settings_yield_to_points_and_points_to_overrides():
    points = "grid({'seed': [1, 2], 'augment.noise': [1]}, [{}, {'config': 'isonet:paper'}])"
    spec = write(f"Sweep('isonet', {points}, {{'seed': 7, 'num_seeds': 4}})")
    plan = load_experiment(spec, {})
    assert [(plan.config(n).seed, plan.config(n).train.steps) for n in range(4)] == [
        (seed, steps) for seed in (1, 2) for steps in (1000, 15200)
    ]
    assert type(plan.config(0).augment.noise) is float
    pinned = load_experiment(spec, {"seed": "9"})
    assert [(pinned.config(n).seed, pinned.config(n).num_seeds) for n in range(2)] == [(9, 4)] * 2
    assert [pinned.name(n) for n in range(len(pinned.points))] == [
        "noise=1",
        "config=isonet:paper noise=1",
    ]


def test_a_sweep_can_start_from_a_config_itself():
    plan = load_experiment(write("Sweep(configs.default_config(), [{'seed': 3}])"), {})
    assert (plan.config(0).seed, plan.config(0).augment.noise) == (3, 0)


@pytest.mark.parametrize(
    ("points", "flags", "message"),
    [
        ("[{'model.widht': 3}]", [], "Did you mean model.width?"),
        ("[{'model.width': 2.5}]", [], "whole number"),
        ("[{'augment.noise': float('nan')}]", [], "finite"),
        ("[]", [], "from 1 to 100,000 runs"),
        ("grid({str(n): range(100) for n in range(9)})", [], "from 1 to 100,000 runs"),
        ("({'seed': n} for n in range(10**12))", [], "from 1 to 100,000 runs"),
        ("grid({'model.name': 'cnn'})", [], "list of values for model.name"),
        ("{'seed': [1, 2]}", [], "see grid()"),
        ("None", [], "not iterable"),
        ("(1 / 0 for _ in 'a')", [], "ZeroDivisionError"),
        ("[{}], [1]", [], "must be {key: value}"),
        ("[{'config': 'nothing'}]", [], "choose from"),
        ("[{}]", ["--config.train.steps=0"], "train.steps must be"),
        ("[{}]", ["--config.data.name=cwr"], "cwru"),
        ("[{}]", ["--jobs=2"], "need --cluster"),
        ("[{}]", ["--cluster=local", "--jobs=0"], "1 or more"),
        ("[{}]", ["--cluster=local", "--job-option=x"], "KEY=VALUE"),
        ("[{}]", ["--hosts=2"], "need --coordinator"),
        ("[{}]", ["--coordinator=127.0.0.1"], "ADDRESS:PORT"),
        ("[{}]", ["--coordinator=127.0.0.1:9", "--hosts=2", "--host=2"], "from 0 to N - 1"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_folder(points, flags, message, capsys):
    assert main(["train", "--config", write(f"Sweep('isonet:smoke', {points})"), *flags]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("runs").exists()


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
@pytest.mark.parametrize("variant", ["", ":paper"])
def test_every_run_of_a_shipped_sweep_can_be_built(path, variant):
    plan = load_experiment(f"sweeps/{path.stem}{variant}", {})
    if any(point.get("method") == "minirocket" for point in plan.points):
        pytest.importorskip("aeon")
    methods = [build_method(plan.config(run), 3) for run in range(len(plan.points))]
    assert len({plan.name(run) for run in range(len(methods))}) == len(methods) > 1
