import configparser
import json
import subprocess
import sys
from pathlib import Path

import pytest

from jaxfd import config as config_module
from jaxfd.cli import main
from jaxfd.config import default_config, flatten, load_config

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.train.stps=5", "Did you mean train.steps?"),
        ("--config.steps=5", "Did you mean train.steps?"),
        ("--config.train=5", "no config key 'train'"),
        ("--config.train.steps", "needs a value"),
        ("--config.train.steps=many", "must be a number, not 'many'"),
        ("--config.train.steps=2.5", "whole number"),
        ("--config.train.steps=0", "train.steps must be from 1"),
        ("--config.optimizer.learning_rate=nan", "optimizer.learning_rate must be finite"),
        ("--config.optimizer.learning_rate=-1", "0 or more"),
        ("--config.augment.flip=maybe", "true, false"),
        ("--config.optimizer.name=sgd", "choose from adan"),
        ("--config.optimizer.schedule=linear", "choose from cosine"),
        ("--config.model.activation=swish", "choose from mish"),
        ("--config.model.name=resnet", "choose from isonet"),
        ("--config.input.scaling=none", "choose from training"),
        ("--config.model.depth=6", "at least 3641 samples"),
        ("--config.model.width=4096", "limit"),
        ("--config.data.name=cwr", "cwru"),
        ("--config.data.dir=.", "set data.name too"),
        ("--config.data.feed=disk", "choose from"),
        ("--config.split.by=file", "choose from auto"),
        ("--config.split.fold=7", "0 to 2"),
        ("--config.method=magic", "choose from network"),
        ("--config=isonett", "choose from dann, forest, isonet"),
        ("--config=isonet:fast", "choose from short, paper"),
        ("--config=nowhere.py", "no config file nowhere.py"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing_behind(flag, message, capsys, tmp_path):
    assert main(["train", "--config=isonet:smoke", flag]) == 1
    out, err = capsys.readouterr()
    assert message in err
    assert (out, err.count("\n")) == ("", 1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def get_config(:", "SyntaxError"),
        ("x = 1", "get_config"),
        ("def get_config():\n c = default_config(); c.data.rate = None; return c", "type float"),
        ("def get_config(): return {}", "default_config()"),
        ("def get_config():\n c = default_config(); c.train.stps = 1; return c", "stps"),
        ("def get_config():\n c = default_config(); c.train.steps = 'a'; return c", "steps"),
    ],
)
def test_a_broken_config_file_is_explained(source, message, capsys):
    Path("mine.py").write_text(f"from jaxfd.config import default_config\n{source}\n")
    assert main(["train", "--config=mine.py"]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_a_diverging_run_stops_with_a_message_and_no_results(capsys):
    flags = ["--config=isonet:smoke", "--config.optimizer.learning_rate=1e30", "--workdir=run"]
    assert main(["train", *flags]) == 1
    assert "not finite by step 5" in capsys.readouterr().err
    assert not Path("run/results.json").exists()


def test_overrides_are_typed_and_may_come_first(capsys):
    flags = ["--config.train.steps", "1e3", "--config.split.fold", "-2", "--config.augment.noise=2"]
    assert (
        main(["train", *flags, f"--config={ROOT}/configs/isonet.py:paper", "--print-config"]) == 0
    )
    lines = set(capsys.readouterr().out.splitlines())
    assert lines >= {"train.steps=1000", "split.fold=-2", "augment.noise=2.0"}
    assert "optimizer.learning_rate=0.0005" in lines


def test_json_output_is_the_results_file_and_nothing_else(capsys):
    assert main(["train", "--config=isonet:smoke", "--json"]) == 0
    (results,) = Path("runs").glob("isonet-*/results.json")
    assert json.loads(capsys.readouterr().out) == json.loads(results.read_text())


def test_help_does_not_import_jax():
    command = [sys.executable, "-X", "importtime", ROOT / "launch.py", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--workdir" in done.stdout
    assert "jaxfd.cli" in imported
    assert "jax" not in imported


def test_the_default_is_the_papers_network():
    assert load_config("isonet").model.width == 64
    for key in ("name", "depth", "width", "kernel_size", "activation"):
        assert load_config("isonet").model[key] == load_config("isonet:paper").model[key]


def test_every_key_is_documented_and_every_range_has_its_key():
    keys, page = flatten(default_config()), (ROOT / "docs/config.md").read_text()
    assert [key for key in keys if f"`{key}`" not in page] == []
    assert config_module._RANGES.keys() <= keys.keys()


def test_the_wheel_lists_every_package():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    folders = {".".join(p.parent.relative_to(ROOT).parts) for p in ROOT.glob("jaxfd/**/*.py")}
    folders |= {
        ".".join(["jaxfd", *p.parent.relative_to(ROOT).parts]) for p in ROOT.glob("configs/**/*.py")
    }
    assert set(setup["options"]["packages"].split()) == folders
