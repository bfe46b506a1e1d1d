"""The layout of a run's folder, and the rules for opening one."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from jaxfd.config import default_config, flatten
from jaxfd.data.target_folder import folder_keys
from jaxfd.errors import UserError
from jaxfd.storage.files import read_json, write_json
from jaxfd.storage.fingerprints import fingerprint

FORMAT = 1
SWEEP_MANIFEST = "sweep.json"
UNCHANGED = "It is unchanged; choose another --workdir."


@dataclass(frozen=True)
class TrialFolder:
    """The files of one seed on one fold."""

    name: str
    checkpoints: Path
    events: Path
    curves: Path
    model: Path
    judge: Path
    exhibits: Path
    outputs: Path
    scores: Path


class RunFolder:
    """The files of a run. None records the folder's own place, so it can be moved."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = path / "run.json"
        self.split = path / "split.json"
        self.seen = path / "seen.json"
        self.results = path / "results.json"
        self.confusion = path / "confusion.png"
        self.predictions = path / "predictions.csv"
        self.tensorboard = path / "tensorboard"
        self.trials = path / "trials"

    def trial(self, fold: int, seed: int) -> TrialFolder:
        name = f"fold{fold}-seed{seed}"
        folder = self.trials / name
        return TrialFolder(
            name=name,
            checkpoints=folder / "checkpoints",
            events=self.tensorboard / name,
            curves=folder / "curves.json",
            model=folder / "model.npz",
            judge=folder / "judge.npz",
            exhibits=folder / "exhibits.npz",
            outputs=folder / "test.npz",
            scores=folder / "scores.json",
        )


def default_path(name: str, settings: Any, fingerprints: Any) -> Path:
    """Returns a folder that is the same for the same settings, data and code, and only then."""
    digest = fingerprint([settings, fingerprints])
    return Path("runs") / f"{name}-{digest[:10]}"


@contextmanager
def open_run(path: Path, manifest: dict[str, Any]) -> Iterator[RunFolder]:
    """Starts or reopens a run, for this process alone. Refuses a folder that holds another.

    Args:
        path: The folder.
        manifest: Describes the run; has the flat `config` and the `fingerprints`.
    """
    run = RunFolder(path)
    with locked(path):
        if run.manifest.exists():
            stored = read_manifest(run.manifest, ("config", "fingerprints", "side_by_side"))
            check_same_config(path, stored["config"], manifest["config"])
            if stored["fingerprints"].get("base") != manifest["fingerprints"].get("base"):
                raise UserError(f"{path} began from other weights (train.init). {UNCHANGED}")
            if stored["fingerprints"]["data"] != manifest["fingerprints"]["data"]:
                raise UserError(f"{path} holds a run on other data. {UNCHANGED}")
        else:
            check_unused(path, "run", [*vars(run).values(), path / SWEEP_MANIFEST])
            write_json(run.manifest, {"format": FORMAT, **manifest})
        yield run


@contextmanager
def locked(path: Path, patience: float = 0) -> Iterator[None]:
    """Makes a folder if need be, and keeps other processes out. Waits `patience` seconds for it."""
    if path.exists() and not path.is_dir():
        raise UserError(f"{path} is a file, but --workdir needs a folder.")
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / ".lock").acquire(patience)
    except filelock.Timeout:
        raise UserError(f"Another process is using {path}. Wait for it to end.") from None
    with lock:
        yield


def check_unused(path: Path, kind: str, contents: Iterable[Path]) -> None:
    """Raises if a folder with no manifest already has any of the `contents` of a run or sweep."""
    if taken := [one.name for one in contents if one != path and one.exists()]:
        raise UserError(f"{path} is no {kind}, but holds {taken[0]}. Choose another --workdir.")


def read_manifest(path: Path, keys: Iterable[str]) -> dict[str, Any]:
    """Reads run.json or sweep.json, which must be of this format and have the `keys`."""
    stored = read_json(path)
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise UserError(f"{path} is not of format {FORMAT}, which this jaxfd reads. {UNCHANGED}")
    if not set(keys) <= stored.keys():
        raise UserError(f"{path} is damaged or not jaxfd's. {UNCHANGED}")
    return stored


def with_defaults(config: Mapping[str, Any]) -> dict[str, Any]:
    """Completes a stored flat config. A key that came later counts as at its default."""
    return flatten(default_config()) | dict(config)


def without_location(config: Mapping[str, Any]) -> dict[str, Any]:
    """Blanks the paths in a flat config. What they lead to counts through its fingerprint."""
    data = {key: config[f"data.{key}"] for key in ("name", "dir", "source", "target")}
    paths = ["train.init", *(f"data.{key}" for key in ("dir", *folder_keys(data)))]
    return dict(config) | dict.fromkeys(paths, "")


def check_same_config(path: Path, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    old = with_defaults(old)
    before, now = without_location(old), without_location(new)
    if old["data.target"] and new["data.target"] and not now["data.target"]:
        before["data.target"] = ""  # Its folder may be gone from where it was.
    else:
        before["data.target"], now["data.target"] = old["data.target"], new["data.target"]
    if changed := [key for key in before | now if before.get(key) != now.get(key)]:
        changes = (f"{key} is {old.get(key)!r} there, not {new.get(key)!r}" for key in changed)
        raise UserError(f"{path} holds another config: {'; '.join(changes)}. {UNCHANGED}")
