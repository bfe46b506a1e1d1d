"""The statistical, histogram and ARMA feature sets, each sized and thinned by C4.5 trees."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from jaxfd.classical.c45 import Tree, fit_tree, tree_labels
from jaxfd.classical.selection import rank_features, select_features
from jaxfd.classical.tree import LEAF
from jaxfd.dsp.autoregression import arma_features_by_order, arma_names
from jaxfd.dsp.statistics import STATISTICS, histogram_features, statistical_features
from jaxfd.errors import UserError, check_choice
from jaxfd.evaluation.inner_folds import thirds
from jaxfd.methods.feature_cache import remembered
from jaxfd.methods.labelled import Windows
from jaxfd.types import PyTree

SETS = ("statistical", "histogram", "arma")

_BINS, _ORDERS = (2, 100), (1, 40)  # The ranges that are searched.


class Selection(NamedTuple):
    """A feature set, as chosen on training windows.

    Attributes:
        extractor: The settings for `extract`.
        size: Its `bins` or `order`, if it has one.
        names: Of all the columns that `extract` gives.
        tree: Fitted to them all.
        columns: Those that are kept, the most important first.
        curves: The trees' cross-validated accuracy against `bins`, `order` or `count`, where
            that was searched: [value and accuracy, points].
    """

    extractor: PyTree
    size: dict[str, int]
    names: list[str]
    tree: Tree
    columns: np.ndarray
    curves: dict[str, np.ndarray]


def candidate_sets(config: ConfigDict) -> tuple[str, ...]:
    """Checks the `features` section, and returns the sets that it allows."""
    name, order, window = config.features.name, config.features.order, config.data.window
    check_choice("features.name", name, ("auto", *SETS))
    if window < (least := max(4, order + 1)):
        raise UserError(f"These features need a data.window of at least {least}, not {window}.")
    return SETS if name == "auto" else (name,)


@jax.jit
def extract(settings: PyTree, windows: jax.Array) -> jax.Array:
    """[batch, time, channels] -> [batch, channels * features]

    The settings' one key names the set. Its bins or order are traced, and fill only some of the
    `slots`, so that a search compiles once.
    """
    ((name, one),) = settings.items()
    signals = windows.swapaxes(1, 2)
    if name == "statistical":
        features = statistical_features(signals)
    elif name == "histogram":
        limits, width = (one["low"], one["high"]), len(one["slots"])
        features = histogram_features(signals, *limits, bins=one["size"], width=width)
    else:
        features = jnp.take(
            arma_features_by_order(signals, order=len(one["slots"])), one["size"] - 1, 2
        )
    return features.reshape(windows.shape[0], -1)


def select(name: str, config: ConfigDict, train: Windows, classes: int) -> Selection:
    """Chooses a set's size and columns. `config` is the `features` section."""
    key, extractors, names = _candidates(name, config, train)
    size, curves = min(extractors), {}
    if len(extractors) > 1:
        accuracies = [
            remembered(_accuracy, train.features(extract, one), train.labels, classes)
            for one in extractors.values()
        ]
        size, curves[key] = (
            [*extractors][np.argmax(accuracies)],
            np.array([[*extractors], accuracies]),
        )

    features = train.features(extract, extractors[size])
    tree = remembered(unitless_tree, features, train.labels, classes)
    columns = rank_features(tree)[: config.count or None]
    if not (config.select and columns.size):
        varying = features.min(0) < features.max(0)
        columns = np.flatnonzero(varying | ~varying.any())
    elif not config.count and thirds(train.labels):
        columns, by_count = remembered(_best_prefix, features, train.labels, classes)
        curves["count"] = np.array([np.arange(len(by_count)) + 1, by_count])
    if (channels := features.shape[1] // len(names)) > 1:
        names = [f"{one} of channel {number}" for number in range(channels) for one in names]
    return Selection(extractors[size], {key: size} if key else {}, names, tree, columns, curves)


def unitless_tree(features: np.ndarray, labels: np.ndarray, classes: int) -> Tree:
    """Fits a tree that does not depend on the features' units, as J48's would."""
    units = _units(features)
    tree = fit_tree(features / units, labels, classes)
    return tree._replace(
        threshold=tree.threshold * np.where(tree.feature == LEAF, 1, units[tree.feature])
    )


def _candidates(
    name: str, config: ConfigDict, train: Windows
) -> tuple[str, dict[int, PyTree], list[str]]:
    """Returns the key of a set's size, its extractors by size, and the names of their slots."""
    key, limits = "", {}
    if name == "statistical":
        sizes, slots, names = [0], len(STATISTICS), [*STATISTICS]
    elif name == "histogram":
        key, sizes = "bins", _sizes(config.bins, *_BINS, config.tries)
        slots, samples = max(sizes), train.samples()
        limits = {"low": samples.min((0, 1)), "high": samples.max((0, 1))}
        names = [f"bin{number + 1}" for number in range(slots)]
    else:
        highest = min(_ORDERS[1], train.grid.window - 1)
        key, sizes = "order", _sizes(config.order, _ORDERS[0], highest, config.tries)
        slots, names = max(sizes), [*arma_names(max(sizes))]
    shared = {"slots": np.arange(slots, dtype=np.int32), **limits}
    return key, {size: {name: shared | {"size": np.int32(size)}} for size in sizes}, names


def _sizes(given: int, least: int, most: int, tries: int) -> list[int]:
    """Returns the given size, or else `tries` evenly spaced ones that end at `most`."""
    spaced = np.linspace(most, least - 1, min(tries, most - least + 1), endpoint=False)
    return [given] if given else sorted(round(size) for size in spaced)


def _units(features: np.ndarray) -> np.ndarray:
    """Returns a power of two near each column's deviation. Dividing by it rounds nothing."""
    return np.ldexp(1.0, np.frexp(features.std(0, dtype=float))[1])


def _accuracy(features: np.ndarray, labels: np.ndarray, classes: int) -> float:
    right = 0
    for held in thirds(labels):
        tree = unitless_tree(features[~held], labels[~held], classes)
        right += int(np.sum(tree_labels(tree, features[held]) == labels[held]))
    return right / len(labels)


def _best_prefix(
    features: np.ndarray, labels: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    return select_features(features / _units(features), labels, classes, thirds(labels))
