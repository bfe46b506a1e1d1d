"""SoVMD: self-tuned variational modes, their entropies over scales, and softmax regression."""

from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from jaxfd.classical.softmax import fit_softmax
from jaxfd.classical.sovmd import search_parameters
from jaxfd.dsp import entropy
from jaxfd.dsp.vmd import vmd
from jaxfd.errors import UserError, check_choice
from jaxfd.methods import two_stage
from jaxfd.methods.feature_cache import Extract, remembered
from jaxfd.methods.labelled import Windows
from jaxfd.methods.method import Method
from jaxfd.methods.outside import emd
from jaxfd.methods.two_stage import Learned, moments, standardised
from jaxfd.types import Prediction, PyTree, Task

ENTROPIES = {
    "dispersion": entropy.composite_dispersion_entropy,
    "sample": entropy.multiscale_sample_entropy,
    "permutation": entropy.multiscale_permutation_entropy,
}

_SCALES = 20  # Computed for the report's curves, and so that runs with fewer share features.
_SHORTEST_SERIES = 8  # Values that the coarsest scale must leave of a window.
_MODES = (3, 12)  # That `sovmd.modes=0` searches.
_MOST_SEARCHED = 24  # Windows; else two of each class.
_MOST_SHOWN = 4  # Classes whose modes the report draws.


def build(config: ConfigDict, classes: int) -> Method:
    settings = config.sovmd
    check_choice("sovmd.decomposition", settings.decomposition, ("sovmd", "vmd", "emd"))
    check_choice("sovmd.entropy", settings.entropy, ENTROPIES)
    if not settings.modes and settings.decomposition != "sovmd":
        raise UserError("Only sovmd.decomposition=sovmd can search its modes. Set sovmd.modes.")
    if (coarsest := config.data.window // _SHORTEST_SERIES) < settings.scales:
        raise UserError(
            f"sovmd.scales={settings.scales} needs a data.window of at least "
            f"{settings.scales * _SHORTEST_SERIES}, not {config.data.window}."
        )
    empirical = settings.decomposition == "emd"
    decompose = emd() if empirical else _variational
    extract = _extractor(decompose, settings.entropy, max(settings.scales, min(_SCALES, coarsest)))
    learn = partial(_learn, settings, decompose, extract)
    return two_stage.assemble(config, learn, extract, _classify, portable=not empirical)


@jax.jit
def _standardised(windows: jax.Array) -> jax.Array:
    """Gives each channel unit variance: [batch, time, channels] -> [batch, channels, time]."""
    signals = windows.swapaxes(1, 2)
    signals -= signals[..., :1]  # So that a constant gives exact zeros.
    signals -= signals.mean(-1, keepdims=True)
    deviation = jnp.sqrt(jnp.square(signals).mean(-1, keepdims=True))
    return signals / jnp.where(deviation == 0, 1, deviation)


def _variational(settings: PyTree, signals: jax.Array) -> jax.Array:
    """[..., time] -> [..., modes, time]. The number of modes is a shape, so that it is static."""
    return vmd(signals, modes=len(settings["modes"]), alpha=settings["alpha"]).modes


@cache
def _extractor(decompose: Extract, kind: str, scales: int) -> Extract:
    def extract(settings: PyTree, windows: jax.Array) -> jax.Array:
        """[batch, time, channels] -> [batch, channels, modes, scales]"""
        return ENTROPIES[kind](decompose(settings, _standardised(windows)), scales=scales)

    return extract


@jax.jit
def _classify(params: PyTree, entropies: jax.Array) -> Prediction:
    space = feature_space(entropies, *params["scaling"]["mean"].shape[1:])
    features = standardised(space, params["scaling"]).reshape(space.shape[0], -1)
    logits = jnp.matmul(features, params["softmax"]["weights"], precision="highest")
    return Prediction(logits + params["softmax"]["bias"], features)


def feature_space(entropies: Any, highest: int, scales: int) -> Any:
    """MsFFS: the first scales of the highest modes, from [..., modes, scales]. 0 keeps all."""
    return entropies[..., -highest:, :scales]


def _learn(
    settings: ConfigDict,
    decompose: Extract,
    extract: Extract,
    task: Task,
    train: Windows,
    seed: int,
) -> Learned:
    classes = len(task.classes)
    alpha, modes = settings.alpha, settings.modes
    if settings.decomposition == "sovmd":
        searched = Windows.of(task.train, task, train.grid, 2 * classes).samples()
        alpha, modes = remembered(_search, searched, modes, seed)
    extractor = {"alpha": np.float32(alpha), "modes": np.arange(modes, dtype=np.int32)}

    entropies = train.features(extract, extractor)
    space = feature_space(entropies, settings.highest, settings.scales)
    scaling = moments(space)
    features = standardised(space, scaling).reshape(len(space), -1)
    softmax = fit_softmax(features, train.labels, classes, penalty=settings.penalty)

    members = [np.flatnonzero(train.labels == number) for number in range(classes)]
    shown = np.unique(np.linspace(0, classes - 1, _MOST_SHOWN).round()).astype(int)
    middles = [train.windows[members[number][len(members[number]) // 2]] for number in shown]
    signals = _standardised(np.stack([np.asarray(one.signal)[:, :1] for one in middles]))[:, 0]
    exhibits = {
        "entropies": np.stack([entropies[rows, 0].mean(0) for rows in members]),
        "shown": shown,
        "signals": signals,
        "modes": decompose(extractor, signals),
    }
    details = {"modes": modes} | ({} if settings.decomposition == "emd" else {"alpha": alpha})
    params = {"extractor": extractor, "scaling": scaling, "softmax": softmax._asdict()}
    return Learned(params, details, exhibits)


def _search(windows: np.ndarray, modes: int, seed: int) -> tuple[float, int]:
    """Returns one alpha and number of modes for all the windows, [n, time, channels]."""
    signals = np.asarray(_standardised(windows)).reshape(-1, windows.shape[1])
    signals = np.random.default_rng(seed).permutation(signals)[:_MOST_SEARCHED]
    found = search_parameters(
        jax.random.key(seed), signals, modes=(modes,) * 2 if modes else _MODES
    )
    return float(found.alpha), int(found.modes)
