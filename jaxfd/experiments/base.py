"""The run that `train.init` names: its network, its settings, and what it has seen."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from jaxfd.config import default_config, flatten, with_overrides
from jaxfd.data.copies import digest
from jaxfd.errors import UserError, some
from jaxfd.experiments.saved_run import cause, find_run, read_trial
from jaxfd.experiments.seen import Seen, origin_of
from jaxfd.methods.pretrained import FineTuning, Pretrained
from jaxfd.storage.files import read_json
from jaxfd.storage.fingerprints import fingerprint
from jaxfd.storage.run_folder import RunFolder
from jaxfd.types import Task

NETWORK_METHODS = ("network", "adaptation")

_FIXED = ("model.", "input.", "data.window")  # What the weights were trained for.
_INHERITED = (*_FIXED, "augment.", "data.overlap", "train.batch_size")
_RECIPE = {
    "augment.shift": 0.5,  # Or a few windows would each be seen at one position only.
    "optimizer.name": "adam",
    "optimizer.learning_rate": 2e-3,
    "train.steps": 150,
    "train.eval_every": 25,
}


@dataclass(frozen=True, eq=False)
class Base:
    """One trial of a run that trained a network.

    Attributes:
        path: As it was given.
        trial: The trial's name.
        config: What it was trained with.
        rate: Of its windows, in Hz.
        channels: How many it takes.
        low_passed: Whether its training data was filtered.
        start: Its classes and weights.
        seen: By it, and by any run that it began from.
    """

    path: str
    trial: str
    config: ConfigDict
    rate: float
    channels: int
    low_passed: bool
    start: Pretrained
    seen: list[Seen]

    @cached_property
    def fingerprint(self) -> str:
        """Hashes what a new run takes over, and not where that is."""
        weights = jax.tree.map(digest, self.start.network)
        return fingerprint([self.start.classes, self.rate, self.low_passed, weights])

    def settings(self, prefixes: tuple[str, ...]) -> dict[str, Any]:
        return {key: one for key, one in flatten(self.config).items() if key.startswith(prefixes)}

    def check(self, config: ConfigDict) -> None:
        """Raises unless `config` trains the same network."""
        if config.method not in NETWORK_METHODS:
            raise UserError(f"train.init starts a network, and method={config.method} has none.")
        ours, theirs = flatten(config), self.settings(_FIXED)
        if changed := [key for key in theirs if theirs[key] != ours[key]]:
            changes = (f"{key} is {theirs[key]!r} there, not {ours[key]!r}" for key in changed)
            raise UserError(
                f"train.init={self.path} holds another network: {'; '.join(changes)}. "
                "Fine-tuning keeps the run's network, window and input; jaxfd finetune sets them."
            )

    def tuning(self, task: Task) -> FineTuning:
        """Adds the network to a task, or raises if the task's data does not suit it."""
        if (channels := task.train[0].signal.shape[1]) != self.channels:
            raise UserError(
                f"The network of {self.path} takes {self.channels} channel"
                f"{'s' * (self.channels > 1)}, but the data gives {channels}."
            )
        if len(task.classes) == 1:
            raise UserError(
                f"Fine-tuning needs two classes or more, but the data has only {some(task.classes)}"
                ". One class trains a detector, which needs no network: use jaxfd train."
            )
        return FineTuning(**vars(task), start=self.start)

    def notes(self, classes: tuple[str, ...]) -> list[str]:
        """Says what becomes of each class."""
        columns, old = self.start.columns(classes), self.start.classes
        fates = {
            "Classes carried over": [
                one for one, n in zip(classes, columns, strict=True) if n >= 0
            ],
            "New classes": [one for one, n in zip(classes, columns, strict=True) if n < 0],
            "Dropped for lack of recordings, so this model never answers them": [
                one for number, one in enumerate(old) if number not in columns
            ],
        }
        return [
            f"Fine-tuned from {self.trial} of {self.path}.",
            *(f"{fate}: {some(names, 30)}." for fate, names in fates.items() if names),
        ]


def read_base(path: str) -> Base:
    """Reads the model that `predict` would take, or that of the trial whose folder `path` is."""
    folder, name = Path(path).expanduser(), None
    if (folder / "model.npz").is_file():
        folder, name = folder.resolve().parents[1], folder.resolve().name
    run = find_run(folder)
    saved = read_trial(run, name)
    config, classes = saved["config"], saved["classes"]
    if config.method not in NETWORK_METHODS or len(classes) == 1:
        kind = "a detector" if len(classes) == 1 else f"method={config.method}"
        raise UserError(
            f"Only a network can be fine-tuned, and {path} holds {kind}, which has none. "
            "Train it afresh on the new recordings, with jaxfd train."
        )
    try:
        start = Pretrained(classes, saved["params"]["network"])
        seen = _seen(run, saved["trial"], config.data)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} is damaged: {cause(error)}.") from error
    shape = {key: saved[key] for key in ("trial", "config", "rate", "channels", "low_passed")}
    return Base(path, **shape, start=start, seen=seen)


def tuning_config(path: str, folder: str) -> ConfigDict:
    """Returns the config that fine-tunes the run at `path` on a folder of recordings."""
    base = read_base(path)
    settings = base.settings(_INHERITED) | _RECIPE
    if base.config.data.name == "folder":  # Its files are likely to have the same columns.
        settings["data.channels"] = base.config.data.channels
    settings |= {"train.init": path, "data.name": "folder", "data.dir": folder}
    return with_overrides(default_config(), settings)


def _seen(run: RunFolder, trial: str, data: ConfigDict) -> list[Seen]:
    (split,) = (one for one in read_json(run.split) if trial.startswith(f"fold{one['fold']}-"))
    if run.seen.exists():
        return [Seen(**one) for one in read_json(run.seen)[str(split["fold"])]]
    # The first runs of this format have only the names.
    origin = origin_of(data, read_json(run.manifest)["data"]["simulated"])
    parts = (split.get(part, {}) for part in ("train", "validation", "target"))
    return [Seen(origin, name, spans) for part in parts for name, spans in part.items()]
