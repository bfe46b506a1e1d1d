"""A stopped run goes on by the same command, and ends exactly where an unbroken one does."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import chex
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from jaxfd.cli import main
from jaxfd.storage.files import read_model
from jaxfd.storage.run_folder import RunFolder

pytestmark = pytest.mark.slow

LAUNCH = Path(__file__).parents[1] / "launch.py"
FLAGS = ["--config=isonet:smoke", "--config.train.steps=80", "--config.model.width=16"]


def trial(workdir):
    return RunFolder(workdir).trial(2, 0)


def saved_steps(workdir):
    names = (path.name for path in trial(workdir).checkpoints.glob("*"))
    return sorted(int(name) for name in names if name.isdigit())


def saving(workdir):
    return any(trial(workdir).checkpoints.glob("*tmp*"))


def stop_when(workdir, moment, how=signal.SIGKILL):
    """Starts the command, signals it at the moment, and returns its status and messages."""
    command = [sys.executable, LAUNCH, *FLAGS, f"--workdir={workdir}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not moment():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.001)
        process.send_signal(how)
        messages = process.stderr.read()
    return process.returncode, messages


def outcome(workdir):
    events = EventAccumulator(str(trial(workdir).events)).Reload()
    curve = [(one.step, one.tensor_proto.float_val[0]) for one in events.Tensors("train/loss")]
    saved = json.loads(trial(workdir).curves.read_text())
    assert saved["train"]["step"] == [step for step, _ in curve]
    return json.loads(RunFolder(workdir).results.read_text())["test"], curve, saved


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("unbroken")
    assert main(["train", *FLAGS, f"--workdir={workdir}"]) == 0
    return workdir


def assert_resumes_to(unbroken, workdir, capsys):
    assert main(["train", *FLAGS, f"--workdir={workdir}"]) == 0
    assert "Resuming" in capsys.readouterr().err
    chex.assert_trees_all_equal(read_model(trial(workdir).model), read_model(trial(unbroken).model))
    assert outcome(workdir) == outcome(unbroken)
    assert not saving(workdir)


def test_kills_during_saves_and_between_them_change_nothing(unbroken, tmp_path, capsys):
    stop_when(tmp_path, lambda: saving(tmp_path))  # During the very first save.
    stop_when(tmp_path, lambda: 20 in saved_steps(tmp_path) and saving(tmp_path))
    stop_when(tmp_path, lambda: 50 in saved_steps(tmp_path))
    assert not RunFolder(tmp_path).results.exists()
    assert_resumes_to(unbroken, tmp_path, capsys)


def test_ctrl_c_then_a_damaged_checkpoint(unbroken, tmp_path, capsys):
    status, messages = stop_when(tmp_path, lambda: 20 in saved_steps(tmp_path), signal.SIGINT)
    assert status == 130
    assert "Traceback" not in messages

    newest = trial(tmp_path).checkpoints / str(saved_steps(tmp_path)[-1])
    for path in newest.rglob("manifest.ocdbt"):
        path.write_bytes(b"")
    assert main(["train", *FLAGS, f"--workdir={tmp_path}"]) == 1
    assert f"Move {newest} away" in capsys.readouterr().err
    newest.rename(tmp_path / "damaged")
    assert_resumes_to(unbroken, tmp_path, capsys)


def test_a_save_that_fails_gets_one_message(tmp_path):
    small_files = ["bash", "-c", 'ulimit -f 64; exec "$@"', "-"]  # Stands in for a full disk.
    command = [*small_files, sys.executable, LAUNCH, *FLAGS, f"--workdir={tmp_path}"]
    no_cache = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    done = subprocess.run(command, capture_output=True, text=True, env=no_cache, timeout=300)
    assert done.returncode == 1
    assert "could not be saved" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
