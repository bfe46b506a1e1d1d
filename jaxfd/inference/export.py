"""Turns a model into one file that goes from raw samples to scores, and checks that file."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxfd.data.resampling import Resampled
from jaxfd.data.windows import Grid
from jaxfd.dsp.signature import clipped_share
from jaxfd.errors import UserError, check_choice
from jaxfd.experiments.base import NETWORK_METHODS
from jaxfd.inference import export_stablehlo
from jaxfd.inference.model import Model

FORMATS = ("stablehlo", "onnx")
TOLERANCE = 1e-4  # Of a probability.

_NOVELTY_TOLERANCE = 1e-2  # Relative. It rests on the logarithms of the faintest bins too.
_ROUNDINGS = 20  # How many changes of the input's last bit a file's own arithmetic may amount to.
_PROBES = 8
_LONGEST_FILTER = 1001


def export(
    model: Model, format: str = "stablehlo", examples: np.ndarray | None = None
) -> tuple[bytes, float]:
    """Returns the file's content, and the most that its probabilities differ from the model's.

    Args:
        model: What to export.
        format: One of `FORMATS`.
        examples: Typical windows, [n, window, channels], to compare on. By default, noise.

    Raises:
        UserError: The format cannot hold the model, or the file's scores are not the model's.
    """
    writer, taps = _writer(model, format), _taps(model)
    shape = *jax.export.symbolic_shape("batch"), model.window + len(taps) - 1, model.channels
    with jax.default_matmul_precision("highest"):  # A GPU would round to TF32.
        function = partial(_raw_scores, model, taps)
        content = writer.serialise(
            function, jax.ShapeDtypeStruct(shape, np.float32), metadata(model)
        )
        probes = _probes(model, len(taps) // 2, examples)
        return content, _checked_difference(model, writer.runner(content), probes)


def metadata(model: Model) -> dict[str, Any]:
    """Returns what a program must know to use the model's file."""
    return {
        "classes": [*model.classes],
        "rate": model.rate,
        "window": model.window,
        "margin": len(_taps(model)) // 2,
        "hop": Grid.from_config(model.config.data).hop,
        "channels": model.channels,
        "calibrated": bool(model.judge),
    }


def _writer(model: Model, format: str) -> ModuleType:
    """Returns the module with that format's `serialise` and `runner`."""
    check_choice("The format", format, FORMATS)
    if format == "stablehlo":
        return export_stablehlo
    if not _is_smooth(model):
        raise UserError(
            f"Only networks and detectors export to ONNX, and this is a {model.config.method} "
            "model. Export it as StableHLO, for example to model.stablehlo."
        )
    try:
        from jaxfd.inference import export_onnx
    except ModuleNotFoundError as error:
        raise UserError(
            f'Exporting to ONNX needs the package {error.name}: pip install ".[onnx]" in a clone.'
        ) from error
    return export_onnx


def _is_smooth(model: Model) -> bool:
    """Whether it is a network or a detector, which neither count nor search."""
    return len(model.classes) == 1 or model.config.method in NETWORK_METHODS


def _prepared(model: Model, samples: np.ndarray) -> np.ndarray:
    """Filters [time, channels] at the model's rate, if `predict` would."""
    return Resampled(samples, Fraction(1), samples.mean(0), model.low_passed)[:]


def _taps(model: Model) -> np.ndarray:
    """Returns the impulse response of `_prepared`, which is symmetric; [1] without a filter."""
    impulse = np.pad(np.ones((1, 1), np.float32), ((_LONGEST_FILTER,) * 2, (0, 0)))
    return np.trim_zeros(_prepared(model, impulse)[:, 0])


def _raw_scores(model: Model, taps: np.ndarray, samples: jax.Array) -> dict[str, jax.Array]:
    """Scores [batch, margin + window + margin, channels] as `Model.predict` scores a window."""
    if model.low_passed:
        signals, margin = samples.swapaxes(1, 2), len(taps) // 2
        probabilities, novelty = model.scores(_filtered(signals, taps).swapaxes(1, 2))
        # The filter smears the flat tops that the gate looks for.
        flaw = (clipped_share(signals[..., margin:-margin]) / model.most_clipped).max(1)
        novelty = jnp.maximum(novelty, jnp.where(flaw > 1, flaw, 0))
    else:
        probabilities, novelty = model.scores(samples)
    # The file cannot raise an error, and a NaN would pass for a known window.
    finite = jnp.abs(samples.sum((1, 2)) + probabilities.sum(1) + novelty) < jnp.inf
    return {
        "probabilities": jnp.where(finite[:, None], probabilities, 1 / len(model.classes)),
        "novelty": jnp.where(finite, novelty, jnp.inf),
    }


def _filtered(signals: jax.Array, taps: np.ndarray) -> jax.Array:
    """[batch, channels, time] -> [batch, channels, time - len(taps) + 1]"""
    rows = signals.reshape(-1, 1, signals.shape[-1])
    kernel = jnp.asarray(taps[None, None])
    return jax.lax.conv(rows, kernel, (1,), "VALID").reshape(*signals.shape[:2], -1)


def _probes(model: Model, margin: int, examples: np.ndarray | None) -> np.ndarray:
    """Returns inputs for the file. Mixtures of classes leave doubt, in which errors show."""
    shape = _PROBES, model.window + 2 * margin, model.channels
    noise = np.random.default_rng(0).normal(size=shape)
    if examples is None:
        return (noise * model.judge.get("unit", 1)).astype(np.float32)
    windows = examples[np.arange(_PROBES) % len(examples)]
    windows = np.pad(windows, ((0, 0), (margin, margin), (0, 0)), "reflect")
    shares = np.linspace(0, 0.7, _PROBES)[:, None, None]
    mixed = (1 - shares) * windows + shares * np.roll(windows, 1, axis=0)
    # Examples may have been filtered already; the noise gives them a whole band again.
    return (mixed + 0.1 * np.median(mixed.std(1), axis=0) * noise).astype(np.float32)


def _checked_difference(model: Model, run: Callable, probes: np.ndarray) -> float:
    """Returns how far the file is from the model, or raises if rounding does not explain that."""
    margin = (probes.shape[1] - model.window) // 2

    def scores(samples: np.ndarray) -> Any:
        windows = [_prepared(model, one)[margin : margin + model.window] for one in samples]
        return jax.device_get(model.scores(jnp.asarray(np.stack(windows))))

    expected, found = scores(probes), jax.device_get(run(probes))
    differences = np.abs(found["probabilities"] - expected.probabilities).max(1)
    gap = (np.abs(found["novelty"] - expected.novelty) / np.maximum(expected.novelty, 1)).max()
    # The logarithm of a stop band magnifies rounding, so the model cannot be held to its own bits.
    nudged = scores(np.nextafter(probes, np.roll(probes, 1, axis=1))).probabilities
    allowed = TOLERANCE + _ROUNDINGS * np.abs(nudged - expected.probabilities).max()
    # In a tree or a count of patterns, a last bit now and then takes a window over a step.
    strays = 0 if _is_smooth(model) else _PROBES // 2
    if not (np.sort(differences)[-1 - strays] <= allowed and gap <= _NOVELTY_TOLERANCE):
        raise UserError(
            "The export failed its check, and was not written: its probabilities differ from "
            f"the model's by {differences.max():.2g}, and its novelty by {gap:.2%}."
        )
    return float(differences.max())
