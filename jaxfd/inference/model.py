"""A trained model, with all that is needed to apply it."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import jax
from ml_collections import ConfigDict

from jaxfd.config import unflatten
from jaxfd.evaluation.scoring import Predict
from jaxfd.methods.judge import judged
from jaxfd.methods.registry import build_method
from jaxfd.storage.files import read_json, read_model
from jaxfd.types import PyTree, Scores


@dataclass(frozen=True, eq=False)
class Model:
    """One trial's model.

    Attributes:
        config: What it was trained with.
        classes: Their names, in the order of the probabilities.
        rate: Of its windows, in Hz.
        channels: How many it takes.
        low_passed: Whether its training data had mixed rates, and so was filtered.
        params: The method's.
        judge: The calibration and the gate.
    """

    config: ConfigDict
    classes: tuple[str, ...]
    rate: float
    channels: int
    low_passed: bool
    params: PyTree
    judge: PyTree

    @property
    def window(self) -> int:
        return self.config.data.window

    @cached_property
    def _predict(self) -> Predict:
        return build_method(self.config, len(self.classes)).predict

    def scores(self, windows: jax.Array) -> Scores:
        """A pure JAX function of raw windows at the model's rate, [batch, window, channels]."""
        return judged(self._predict, self.params, self.judge, windows)


def load(run: str | PathLike[str]) -> Model:
    manifest, model = read_json(Path(run) / "run.json"), min(Path(run).glob("trials/*/model.npz"))
    data = manifest["data"]
    return Model(
        unflatten(manifest["config"]),
        tuple(data["classes"]),
        data["rate"],
        data["channels"],
        data["low_passed"],
        read_model(model),
        read_model(model.with_name("judge.npz")),
    )
