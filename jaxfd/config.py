"""The config's keys and defaults, and how a config is loaded, overridden and checked."""

import difflib
import math
import runpy
from collections.abc import Callable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from jaxfd.errors import UserError, check_choice


def default_config() -> ConfigDict:
    """Returns every key at its default. It is locked, so a misspelt key raises."""
    return ConfigDict(
        {
            "method": "network",
            "seed": 0,
            "num_seeds": 1,
            "data": {
                "name": "simulated",
                "dir": "",  # For a public set, $JAXFD_DATA/<name> if empty.
                "channels": "",  # Comma-separated; the set's usual sensor if empty.
                "rate": 0.0,  # Hz, for files that state none.
                "window": 2048,  # Samples.
                "overlap": 0.5,  # Fraction that neighbouring evaluation windows share.
                "feed": "auto",
                "shots": 0,  # Labelled training windows of each class; 0 for all.
                "imbalance": 1.0,  # How many times less training data the last class keeps.
                "source": "",  # Conditions with labels, comma-separated; or a folder.
                "target": "",  # Conditions whose labels only the score may read; or a folder.
                "cwru": {"classes": 10, "end": "drive"},
                "simulated": {"specimens": 40, "seconds": 0.75, "seed": 0},
            },
            "split": {
                "by": "auto",
                "folds": 5,
                "fold": -1,
                "all_folds": False,
                "leave_one_out": False,  # Tests every group alone, in turn.
            },
            "augment": {
                "speed": 0.0,  # Largest relative change of playback speed.
                "gain_db": 0.0,  # Largest change of level, up or down.
                "equalizer_db": 0.0,  # Largest change of level in each frequency band.
                "noise": 0.0,  # Largest deviation of added noise, relative to the window's.
                "flip": False,  # Negate half of the windows.
                "edits": 0.0,  # Chance of each of SSG-Net's seven edits.
                "shift": 0.0,  # Largest roll either way, as a share of the window.
                "mask": 0.0,  # Longest zeroed span, as a share of the window.
            },
            "input": {"scaling": "training", "transform": "waveform", "frame": 128, "hop": 80},
            "model": {
                "name": "isonet",
                "depth": 4,
                "width": 64,  # Channels of the first block; each later block doubles them.
                "kernel_size": 9,
                "activation": "mish",
                "branches": "swin+resnet+cnn",  # SSG-Net's, like the two keys below.
                "attention": "gam",
                "bands": 1,  # Frequency bands that the pooling keeps apart.
            },
            "optimizer": {
                "name": "adan",
                "learning_rate": 5e-4,
                "schedule": "cosine",
                "weight_decay": 0.0,
            },
            "train": {
                "init": "",  # A run whose network to start from; random weights if empty.
                "steps": 1000,
                "batch_size": 32,
                "balanced": True,  # Draw every class equally often.
                "log_every": 25,
                "eval_every": 100,  # Steps between validations; each also saves a checkpoint.
                "precision": "float32",  # Of the layers' arithmetic; weights stay in float32.
                "side_by_side": 0,  # Seeds that train at once; 0 chooses by the device.
            },
            "adapt": {
                "name": "contrastive",
                "alignment": 1.0,  # Weight of the adversary, or of a baseline's own loss.
                "contrastive": 0.5,
                "information": 1.0,
                "confidence": 0.9,  # The probability from which a guess serves as a label.
                "domain_norm": True,  # Each domain has its own batch statistics.
                "check": True,  # Undoes swapped classes, or all adapting, if the spectra say so.
            },
            "sovmd": {
                "decomposition": "sovmd",  # Or vmd, at a fixed alpha; or emd.
                "modes": 10,  # 0 searches from 3 to 12.
                "alpha": 2000.0,  # Plain VMD's penalty on bandwidth.
                "entropy": "dispersion",
                "scales": 10,
                "highest": 0,  # Modes that the classifier sees, from the top; 0 for all.
                "penalty": 1e-3,  # On the classifier's squared weights.
            },
            "features": {
                "name": "auto",  # Or statistical, histogram or arma.
                "bins": 0,  # Of the histogram; 0 searches from 2 to 100.
                "order": 0,  # Of the autoregression; 0 searches from 1 to 40.
                "tries": 6,  # Values that each of those searches tries, at most.
                "select": True,  # Keeps only features that the tree splits on.
                "count": 0,  # How many of those; 0 cross-validates.
            },
            "wisard": {
                "bits": 8,  # Of an address.
                "tics": 256,  # Bits that code a feature.
                "map": "random",
                "bleaching": False,
                "step": 1,  # The first threshold of bleaching.
                "confidence": 0.01,  # The winner's lead at which bleaching stops.
            },
            "test": {"snr_db": ""},  # Comma-separated; the test data is scored again at each.
        }
    ).lock()


DOMAIN_KEYS = ("data.source", "data.target")

_MAX_INT32 = 2**31 - 1

# The least and the greatest value allowed.
_RANGES: dict[str, tuple[float, float]] = {
    "seed": (0, _MAX_INT32),
    "num_seeds": (1, 10_000),
    "data.rate": (0, 10**10),
    "data.window": (1, 2**24),
    "data.overlap": (0, 0.95),
    "data.shots": (0, _MAX_INT32),
    "data.imbalance": (1, 10**6),
    "data.simulated.specimens": (1, 10_000),
    "data.simulated.seconds": (0.05, 3600),
    "data.simulated.seed": (0, _MAX_INT32),
    "split.folds": (2, 1000),
    "augment.speed": (0, 0.5),
    "augment.gain_db": (0, 60),
    "augment.equalizer_db": (0, 60),
    "augment.noise": (0, 100),
    "augment.edits": (0, 1),
    "augment.shift": (0, 0.5),
    "augment.mask": (0, 0.9),
    "input.frame": (2, 4096),
    "input.hop": (1, 4096),
    "model.depth": (1, 12),
    "model.width": (1, 4096),
    "model.kernel_size": (1, 256),
    "model.bands": (1, 64),
    "optimizer.learning_rate": (0, math.inf),
    "optimizer.weight_decay": (0, math.inf),
    "adapt.alignment": (0, math.inf),
    "adapt.contrastive": (0, math.inf),
    "adapt.information": (0, math.inf),
    "adapt.confidence": (0, 1),
    "sovmd.modes": (0, 32),
    "sovmd.alpha": (1, 10**7),
    "sovmd.scales": (1, 100),
    "sovmd.highest": (0, 32),
    "sovmd.penalty": (1e-9, 10**6),
    "features.bins": (0, 1000),
    "features.order": (0, 200),
    "features.tries": (1, 100),
    "features.count": (0, _MAX_INT32),
    "wisard.bits": (1, 32),
    "wisard.tics": (1, 4096),
    "wisard.step": (1, 10**6),
    "wisard.confidence": (0, 1),
    "train.steps": (1, _MAX_INT32),
    "train.batch_size": (1, 2**16),
    "train.log_every": (1, _MAX_INT32),
    "train.eval_every": (1, _MAX_INT32),
    "train.side_by_side": (0, 1024),
}


def load_config(spec: str, overrides: Mapping[str, object] | None = None) -> ConfigDict:
    """Loads a config.

    Args:
        spec: A file's path or a shipped config's name, then optionally `:variant`.
        overrides: Values or their text, by dotted key.
    """
    return with_overrides(checked_config(run_config_file(spec), spec), overrides or {})


def run_config_file(spec: str) -> Any:
    """Returns whatever the file's `get_config` returns."""
    path, variant = locate_config(spec)
    try:
        get_config = runpy.run_path(str(path))["get_config"]
        return get_config(variant) if variant else get_config()
    except UserError:
        raise
    except Exception as error:  # The file is the user's own code, so anything can go wrong.
        cause = " ".join(str(error).split())
        raise UserError(
            f"get_config() of {path} failed: {type(error).__name__}: {cause}"
        ) from error


def checked_config(config: Any, spec: str) -> ConfigDict:
    if not isinstance(config, ConfigDict) or flatten(default_config()).keys() - flatten(config):
        raise UserError(
            f"get_config() of {spec} must return jaxfd.config.default_config(), edited."
        )
    return config


def with_overrides(config: ConfigDict, overrides: Mapping[str, object]) -> ConfigDict:
    config.update_from_flattened_dict(typed(overrides, flatten(config)))
    return config


def typed(values: Mapping[str, object], flat: Mapping[str, Any]) -> dict[str, Any]:
    """Gives values, or their text, the types that their keys have in a flat config."""
    for key in values:
        if key not in flat:
            raise UserError(f"There is no config key {key!r}. {_suggest(str(key), list(flat))}")
    return {key: _parse(key, str(value), type(flat[key])) for key, value in values.items()}


def locate_config(spec: str) -> tuple[Path, str]:
    """Returns the file that `spec` names, and the variant, which is empty if there is none."""
    name, variant = (spec, "") if spec.endswith(".py") or ":" not in spec else spec.rsplit(":", 1)
    if name.endswith(".py"):
        if not Path(name).is_file():
            raise UserError(f"There is no config file {name}.")
        return Path(name), variant
    folder = Path(str(resources.files("jaxfd.configs")))
    shipped = (path.relative_to(folder).with_suffix("") for path in folder.rglob("[!_]*.py"))
    check_choice("--config", name, sorted(path.as_posix() for path in shipped))
    return folder / f"{name}.py", variant


def check_values(config: ConfigDict, wanted: Callable[[str], bool] = bool) -> None:
    """Raises if a `wanted` key has a value of the wrong type or out of range.

    Names are checked on look-up.
    """
    flat = {key: value for key, value in flatten(config).items() if wanted(key)}
    for key, default in flatten(default_config()).items():
        kind = int | float if type(default) is float else type(default)
        if key in flat and not isinstance(flat[key], kind):
            raise UserError(f"{key} must be of type {type(default).__name__}, not {flat[key]!r}.")
    for key, (least, greatest) in _RANGES.items():
        if key in flat and not (least <= flat[key] <= greatest and math.isfinite(flat[key])):
            span = f"from {least} to {greatest}" if greatest < math.inf else "finite, 0 or more"
            raise UserError(f"{key} must be {span}, not {flat[key]}.")


def flatten(config: ConfigDict) -> dict[str, Any]:
    """Returns the config's values by dotted key."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, ConfigDict):
            flat |= {f"{key}.{inner}": leaf for inner, leaf in flatten(value).items()}
        else:
            flat[key] = value
    return flat


def unflatten(flat: Mapping[str, Any]) -> ConfigDict:
    """Returns the config with these values by dotted key. Keys that they lack are at default."""
    config = default_config()
    with config.unlocked():
        config.update_from_flattened_dict(dict(flat))
    return config


def _suggest(key: str, keys: list[str]) -> str:
    same_ending = [known for known in keys if known.split(".")[-1] == key.split(".")[-1]]
    close = same_ending or difflib.get_close_matches(key, keys, n=1)
    return f"Did you mean {' or '.join(close)}?" if close else f"The keys are {', '.join(keys)}."


def _parse(key: str, text: str, kind: type) -> Any:
    if kind is bool:
        check_choice(key, text.lower(), ("true", "false"))
        return text.lower() == "true"
    if kind not in (int, float):
        return text
    try:
        number = float(text)
    except ValueError:
        raise UserError(f"{key} must be a number, not {text!r}.") from None
    if kind is int and not number.is_integer():
        raise UserError(f"{key} must be a whole number, not {text!r}.")
    return kind(number)
