"""Reads a user's own TFDS set, which is already prepared on disk."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from jaxfd.data.names import natural
from jaxfd.data.public.lazy import Lazy
from jaxfd.data.public.sensors import choose_sensors, split_channels
from jaxfd.data.tensorflow_setup import import_tensorflow, import_tfds
from jaxfd.errors import UserError
from jaxfd.types import FaultOrders, Recording, Source

PREFIX = "tfds:"

_RATE_KEYS = ("rate", "sample_rate", "sampling_rate")
_FACT_KEYS = ("name", "start", "specimen", "condition", "rpm")

_Features = Mapping[str, Any]  # TFDS features, or one example's values, by path such as `a/b`.


@dataclass(frozen=True)
class _Layout:
    """Which features make a recording."""

    features: _Features  # Only those that are read.
    signals: tuple[str, ...]
    columns: str  # Which of the signal's channels, as `data.channels` gives them.
    label: str
    rate: float | str  # Hz, or the feature that holds it.


def open_tfds(config: ConfigDict) -> Source:
    """Opens the set that `data.name=tfds:NAME` names. `config` is the `data` section.

    It reads the set through once, to learn which classes occur. It never downloads.
    """
    builder = _find(config.name.removeprefix(PREFIX), config.dir)
    layout = _layout(builder.info, config)
    feature = layout.features[layout.label]
    counts = Counter(_label(feature, example[layout.label]) for _, example in _examples(builder))
    unlabelled = counts.pop(None, 0)
    declared = getattr(feature, "names", None) or sorted(map(str, counts), key=natural)
    classes = tuple(label for label in declared if label in counts)
    if len(classes) < 2:
        raise UserError(f"{config.name} needs two classes or more, but has {len(classes)}.")

    ours = (builder.info.metadata or {}).get("jaxfd", {})  # Left by our own builders.
    notes = list(ours.get("notes", ()))
    if len(splits := sorted(builder.info.splits)) > 1:
        notes.append(
            f"The set's own splits ({', '.join(splits)}) were pooled and split anew, so scores "
            "do not compare with those on its test split."
        )
    if unlabelled:
        notes.append(f"Examples without a label were left out: {unlabelled}.")
    if unused := [label for label in declared if label not in counts]:
        notes.append(f"Classes without an example were left out: {', '.join(unused)}.")
    if any(np.issubdtype(layout.features[key].np_dtype, np.integer) for key in layout.signals):
        notes.append("Samples are the set's integers as stored, not scaled to a full scale of 1.")
    recordings = Lazy(lambda: _recordings(builder, layout))
    return Source(classes, recordings, ours.get("simulated", False), tuple(notes))


def _find(name: str, data_dir: str) -> Any:
    """Returns a builder that is made from the files alone, and so cannot download."""
    tfds = import_tfds()
    given = data_dir or str(tfds.core.utils.file_utils.get_default_data_dir())
    folder = Path(given).expanduser()
    if not folder.is_dir():
        raise UserError(f"data.dir should be a local TFDS data_dir, but {given} is no folder.")
    try:
        return tfds.core.read_only_builder.builder_from_files(name, data_dir=str(folder.resolve()))
    except tfds.core.registered.DatasetNotFoundError as error:
        versions = [*folder.glob("*/*/dataset_info.json"), *folder.glob("*/*/*/dataset_info.json")]
        found = sorted(
            f"{path.parents[1].relative_to(folder).as_posix()}:{path.parent.name}"
            for path in versions
        )
        raise UserError(
            f"{folder} has no prepared TFDS set {name!r}; it has {', '.join(found) or 'none'}. "
            "Prepare it with TFDS first, or set data.dir to the data_dir that holds it."
        ) from error
    except Exception as error:  # TFDS raises many kinds on a bad name or damaged metadata.
        raise UserError(f"Cannot open the TFDS set {name!r} in {folder}: {error}") from error


def _layout(info: Any, config: ConfigDict) -> _Layout:
    kinds = import_tfds().features
    features = _flatten(info.features)
    scalars = [key for key, feature in features.items() if feature.shape == ()]
    supervised = info.supervised_keys or ("", "")

    waves = [key for key, feature in features.items() if _is_wave(feature) and key != "orders"]
    signals, columns = split_channels(config.channels), ""
    if not signals or not set(signals) <= set(waves):
        audio = [key for key in waves if isinstance(features[key], kinds.Audio)]
        advice = "Name one or more in data.channels."
        signals = [_choose("signal", waves, [[supervised[0]], ["signal"], audio], advice)]
        columns = config.channels

    labels = [
        key
        for key in scalars
        if key not in (*_RATE_KEYS, *_FACT_KEYS) or key == supervised[1]
        if not np.issubdtype(features[key].np_dtype, np.floating)
    ]
    class_labels = [key for key in labels if isinstance(features[key], kinds.ClassLabel)]
    advice = "Give the set supervised_keys, or call that feature `label`."
    label = _choose("label", labels, [[supervised[1]], ["label"], class_labels], advice)

    stated = {getattr(features[key], "sample_rate", None) for key in signals}
    if len(stated) > 1:
        raise UserError(f"{', '.join(signals)} differ in rate; choose fewer in data.channels.")
    rate = stated.pop() or next((key for key in _RATE_KEYS if key in scalars), config.rate)
    if not rate:
        raise UserError(f"{config.name} states no sampling rate; pass --config.data.rate=HZ.")

    wanted = [*signals, label, rate, *(key for key in _FACT_KEYS if key in scalars)]
    if "orders" in features and features["orders"].shape == (4,):
        wanted.append("orders")
    used = {key: feature for key, feature in features.items() if key in wanted}
    return _Layout(used, tuple(signals), columns, label, rate)


def _is_wave(feature: Any) -> bool:
    shape = feature.shape
    if not isinstance(shape, tuple) or len(shape) not in (1, 2):
        return False
    return bool(np.issubdtype(feature.np_dtype, np.number))


def _choose(role: str, candidates: list[str], hints: list[list[Any]], advice: str) -> str:
    """Returns the candidate that the first telling hint singles out, or the only one."""
    for hint in (*hints, candidates):
        if len(matches := [key for key in candidates if key in hint]) == 1:
            return matches[0]
    if not candidates:
        raise UserError(f"No feature of the TFDS set can be its {role}.")
    raise UserError(f"The TFDS set's {role} could be {' or '.join(candidates)}. {advice}")


def _flatten(tree: Any, prefix: str = "") -> dict[str, Any]:
    if not isinstance(tree, Mapping | import_tfds().features.FeaturesDict):
        return {prefix.removesuffix("/"): tree}
    return {
        path: leaf
        for key in sorted(tree.keys())
        for path, leaf in _flatten(tree[key], f"{prefix}{key}/").items()
    }


def _examples(builder: Any) -> Iterator[tuple[str, _Features]]:
    """Yields each example's place and its features, split by split in stored order."""
    tf, tfds = import_tensorflow(), import_tfds()
    # By default TFDS reads 16 files at once, caches small sets and sizes its buffers freely.
    in_order = tfds.ReadConfig(
        interleave_cycle_length=1,
        num_parallel_calls_for_interleave_files=1,
        num_parallel_calls_for_decode=1,
        override_buffer_size=2**20,
        skip_prefetch=True,
        try_autocache=False,
    )
    try:
        for split in sorted(builder.info.splits):
            if not builder.info.splits[split].num_examples:
                continue
            if builder.info.file_format in tfds.core.FileFormat.with_random_access():
                examples = builder.as_data_source(split)
            else:
                examples = tfds.as_numpy(builder.as_dataset(split, read_config=in_order))
            for index, example in enumerate(examples):
                yield f"{split}[{index}]", _flatten(example)
    except (tf.errors.OpError, RuntimeError, ValueError) as error:
        raise UserError(f"Cannot read the TFDS set in {builder.data_dir}: {error}") from error


def _recordings(builder: Any, layout: _Layout) -> Iterator[Recording]:
    samples_before: Counter[str] = Counter()
    for place, decoded in _examples(builder):
        example = {key: decoded[key] for key in layout.features}
        if (label := _label(layout.features[layout.label], example[layout.label])) is None:
            continue
        name, specimen, condition = (
            _label(layout.features[key], example[key]) if key in example else None
            for key in ("name", "specimen", "condition")
        )
        name = name or place
        rate = _positive(example[layout.rate] if isinstance(layout.rate, str) else layout.rate)
        if rate is None:
            raise UserError(f"Example {place} of the TFDS set has no rate above 0.")
        orders = np.asarray(example.get("orders", math.nan), dtype=float)
        signal = _signal(place, example, layout)
        yield Recording(
            name=name,
            signal=signal,
            rate=rate,
            label=label,
            specimen=specimen,
            condition=condition,
            rpm=_positive(example.get("rpm")),
            orders=FaultOrders(*orders.tolist()) if np.isfinite(orders).all() else None,
            # Examples of one name follow each other, unless they say where they start.
            start=int(_positive(example.get("start", samples_before[name])) or 0),
        )
        samples_before[name] += len(signal)


def _signal(place: str, example: _Features, layout: _Layout) -> np.ndarray:
    """Returns float32 [time, channels]. A matrix's longer axis is time."""
    parts = [np.atleast_2d(example[key]) for key in layout.signals]
    parts = [
        part.T if 0 < len(part) < part.shape[1] or not part.shape[1] else part for part in parts
    ]
    if len({len(part) for part in parts}) > 1:
        raise UserError(f"In example {place}, {', '.join(layout.signals)} differ in length.")
    signal = np.concatenate(parts, axis=1, dtype=np.float32)
    if layout.columns:
        numbers = [str(column) for column in range(signal.shape[1])]
        return signal.take(choose_sensors(layout.columns, numbers), axis=1)
    return np.ascontiguousarray(signal)


def _label(feature: Any, value: Any) -> str | None:
    """Returns a scalar as text, or None for TFDS's marks of a missing one: -1, empty or NaN."""
    value = np.asarray(value).item()
    if isinstance(feature, import_tfds().features.ClassLabel):
        return None if value < 0 else feature.int2str(value) if feature.num_classes else str(value)
    if isinstance(value, float):
        return None if math.isnan(value) else f"{value:g}"
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return text or None


def _positive(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return number if 0 < number < math.inf else None
