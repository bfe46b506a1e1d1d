"""The layout of a run's folder, and the rules for opening one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from jaxfd.errors import UserError
from jaxfd.storage.files import read_json, write_json
from jaxfd.storage.fingerprints import fingerprint

FORMAT = 1

# Moving the data changes no result; its fingerprint stands for it.
_LOCATION_KEYS = {"data.dir"}


@dataclass(frozen=True)
class TrialFolder:
    """The files of one seed on one fold."""

    name: str
    checkpoints: Path
    events: Path
    model: Path
    scores: Path


class RunFolder:
    """The files of a run. None records the folder's own place, so it can be moved."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = path / "run.json"
        self.split = path / "split.json"
        self.results = path / "results.json"
        self.confusion = path / "confusion.png"
        self.tensorboard = path / "tensorboard"
        self.trials = path / "trials"

    def trial(self, fold: int, seed: int) -> TrialFolder:
        name = f"fold{fold}-seed{seed}"
        folder = self.trials / name
        return TrialFolder(
            name=name,
            checkpoints=folder / "checkpoints",
            events=self.tensorboard / name,
            model=folder / "model.npz",
            scores=folder / "scores.json",
        )


def default_path(name: str, manifest: dict[str, Any]) -> Path:
    """Returns a folder that is the same for the same config, data and code, and only then."""
    digest = fingerprint([_settings(manifest), manifest["fingerprints"]])
    return Path("runs") / f"{name}-{digest[:10]}"


@contextmanager
def open_run(path: Path, manifest: dict[str, Any]) -> Iterator[RunFolder]:
    """Starts or reopens a run, for this process alone. Refuses a folder that holds another.

    Args:
        path: The folder.
        manifest: Describes the run; has the flat `config` and the `fingerprints`.
    """
    if path.exists() and not path.is_dir():
        raise UserError(f"{path} is a file, but --workdir needs a folder.")
    path.mkdir(parents=True, exist_ok=True)
    run = RunFolder(path)
    try:
        lock = filelock.FileLock(path / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"Another process is using {path}. Wait for it to end.") from None
    with lock:
        if run.manifest.exists():
            _check_same_run(run, manifest)
        elif taken := [one.name for one in vars(run).values() if one != path and one.exists()]:
            raise UserError(f"{path} is no run, but holds {taken[0]}. Choose another --workdir.")
        else:
            write_json(run.manifest, {"format": FORMAT, **manifest})
        yield run


def _settings(manifest: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in manifest["config"].items() if key not in _LOCATION_KEYS}


def _check_same_run(run: RunFolder, manifest: dict[str, Any]) -> None:
    stored = read_json(run.manifest)
    advice = "It is unchanged; choose another --workdir."
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise UserError(
            f"{run.manifest} is not of format {FORMAT}, which this jaxfd reads. {advice}"
        )
    if not {"config", "fingerprints"} <= stored.keys():
        raise UserError(f"{run.manifest} is damaged or not jaxfd's. {advice}")
    old, new = _settings(stored), _settings(manifest)
    if changed := [key for key in old if old[key] != new.get(key)]:
        changes = "; ".join(f"{key} is {old[key]!r} there, not {new.get(key)!r}" for key in changed)
        raise UserError(f"{run.path} holds a run with another config: {changes}. {advice}")
    if stored["fingerprints"]["data"] != manifest["fingerprints"]["data"]:
        raise UserError(f"{run.path} holds a run on other data. {advice}")
