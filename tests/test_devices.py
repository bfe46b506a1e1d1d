"""The number of devices, hosts or seeds side by side changes a result only by rounding."""

import json
import shutil
import socket

import chex
import jax
import numpy as np
import pytest
from helpers import finish, launch, tiny_config, tiny_flags

from jaxfd.errors import UserError
from jaxfd.experiments.material import Loader
from jaxfd.experiments.run import run_experiment
from jaxfd.methods.registry import build_method
from jaxfd.storage.files import read_arrays, read_model
from jaxfd.storage.run_folder import RunFolder
from jaxfd.training.devices import devices_per_host

pytestmark = pytest.mark.slow

# Adadelta follows the gradient's size, so a sum in place of a mean would show. It also leaves
# alone the biases before batch norm, whose gradient is only rounding. RReLU draws random numbers.
SETTINGS = {
    "optimizer__name": "adadelta",
    "optimizer__learning_rate": 1.0,
    "optimizer__schedule": "constant",
    "model__activation": "rrelu",
    "num_seeds": 2,
}


def start(workdir, *flags, devices=1, **overrides):
    settings = tiny_flags(**SETTINGS | overrides)
    return launch(
        "--config=isonet:smoke", *settings, f"--workdir={workdir}", *flags, devices=devices
    )


def trials(workdir):
    return json.loads(RunFolder(workdir).results.read_text())["trials"]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """One seed after the other, on one device."""
    config = tiny_config(**SETTINGS, train__side_by_side=1)
    return run_experiment(config, tmp_path_factory.mktemp("plain"))[0].path


def assert_same(workdir, plain, devices):
    for ours, theirs in zip(trials(workdir), trials(plain), strict=True):
        assert ours["devices"] == devices
        assert ours["windows"] == theirs["windows"] == np.sum(ours["confusion"])
        assert ours["loss"] == pytest.approx(theirs["loss"], rel=1e-3)
        folders = [RunFolder(path).trial(2, ours["seed"]) for path in (workdir, plain)]
        chex.assert_trees_all_close(*(read_model(one.model) for one in folders), atol=2e-4)
        features = (read_arrays(one.outputs)["features"] for one in folders)
        np.testing.assert_allclose(*features, atol=2e-3)
        curves = (json.loads(one.curves.read_text())["train"] for one in folders)
        chex.assert_trees_all_close(*curves, rtol=1e-3)


def test_seeds_side_by_side_train_as_they_do_alone(plain, tmp_path):
    run, _ = run_experiment(tiny_config(**SETTINGS, train__side_by_side=2), tmp_path)
    assert not run.trial(2, 1).checkpoints.exists()
    assert trials(plain)[0]["loss"] != trials(plain)[1]["loss"]
    assert_same(tmp_path, plain, 1)


def test_a_cpu_takes_only_tiny_networks_side_by_side():
    def together(config):
        task = Loader().material(config).splits[0].task
        return build_method(config, 4).side_by_side(task)

    if jax.default_backend() == "cpu":
        assert together(tiny_config(model__width=64)) == 1
    assert together(tiny_config(data__feed="tfdata")) == 1
    assert together(tiny_config()) >= 8


def test_eight_devices_match_one_and_their_checkpoint_resumes_on_two(plain, tmp_path):
    settings = {"train__side_by_side": 2}
    finish(start(tmp_path, devices=8, **settings))
    assert_same(tmp_path, plain, 8)

    run = RunFolder(tmp_path)
    shutil.rmtree(run.trial(2, 0).checkpoints / "6")
    for path in (run.results, run.trial(2, 0).scores, run.trial(2, 1).scores):
        path.unlink()
    _, messages = finish(start(tmp_path, devices=2, **settings))
    assert "from step 3" in messages
    assert_same(tmp_path, plain, 2)


def on_two_hosts(folder, *second_flags, devices=1, **overrides):
    with socket.create_server(("127.0.0.1", 0)) as free:
        flags = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--hosts=2"]
    return [
        start(folder / "0", *flags, "--host=0", devices=devices, **overrides),
        start(folder / "1", *flags, "--host=1", *second_flags, devices=devices, **overrides),
    ]


@pytest.mark.parametrize(("feed", "devices"), [("device", 1), ("tfdata", 2)])
def test_two_hosts_match_one_and_only_the_first_writes(plain, tmp_path, feed, devices):
    hosts = on_two_hosts(tmp_path, "--json", devices=devices, data__feed=feed)
    (first, _), (second, _) = map(finish, hosts)
    assert first.startswith("isonet on SIMULATED")
    assert not second
    assert not (tmp_path / "1").exists()
    assert_same(tmp_path / "0", plain, 2 * devices)


def test_a_failure_on_the_first_host_ends_both(tmp_path):
    (tmp_path / "file").touch()
    for process in on_two_hosts(tmp_path / "file"):
        assert "Not a directory" in finish(process, 1)[1].splitlines()[-1]


@pytest.mark.parametrize(("local", "hosts", "used"), [(8, 1, 8), (6, 1, 4), (3, 2, 2), (64, 1, 32)])
def test_the_most_devices_that_divide_the_batch_are_used(local, hosts, used, monkeypatch):
    monkeypatch.setattr(jax, "local_device_count", lambda: local)
    monkeypatch.setattr(jax, "process_count", lambda: hosts)
    assert devices_per_host(32) == used
    monkeypatch.setattr(jax, "process_count", lambda: 3)
    with pytest.raises(UserError, match="divide among 3 hosts"):
        devices_per_host(32)


def test_bfloat16_learns_alike_and_keeps_float32_weights(tmp_path):
    def train(precision):
        config = tiny_config(train__precision=precision, train__steps=40, train__eval_every=40)
        run, results = run_experiment(config, tmp_path / precision)
        return read_model(run.trial(2, 0).model), results["test"]["loss"]["mean"]

    (_, exact), (model, rough) = train("float32"), train("bfloat16")
    assert rough != exact
    assert rough == pytest.approx(exact, rel=0.05)
    assert {array.dtype for array in jax.tree.leaves(model)} == {np.dtype("float32")}
