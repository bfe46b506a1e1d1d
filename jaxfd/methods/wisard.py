"""Features that a C4.5 tree selects, classified by WiSARD or by a tree."""

from collections.abc import Callable
from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from jaxfd.classical.c45 import Tree, pad_tree, tree_probabilities
from jaxfd.classical.wisard import MAPPINGS, Wisard, fit_wisard, responses
from jaxfd.errors import check_choice
from jaxfd.evaluation.calibration import fit_sharpness
from jaxfd.evaluation.metrics import cross_entropy
from jaxfd.methods import feature_sets, two_stage
from jaxfd.methods.labelled import Windows
from jaxfd.methods.method import Method
from jaxfd.methods.two_stage import Classify, Learned, moments, standardised
from jaxfd.methods.validation import MOST_VALIDATED
from jaxfd.types import Prediction, PyTree, Task

# From features, [n, d], labels and a seed, to a classifier's arrays.
_Fit = Callable[[np.ndarray, np.ndarray, int], PyTree]


def build(config: ConfigDict, classes: int) -> Method:
    settings = config.wisard
    check_choice("wisard.map", settings.map, MAPPINGS)

    def fit(features: np.ndarray, labels: np.ndarray, seed: int) -> PyTree:
        sizes = {"bits": settings.bits, "tics": settings.tics, "mapping": settings.map}
        wisard = fit_wisard(jax.random.key(seed), features, labels, classes, **sizes)
        bleaching = {"step": np.int32(settings.step), "confidence": np.float32(settings.confidence)}
        return {"wisard": wisard._asdict()} | (
            {"bleaching": bleaching} if settings.bleaching else {}
        )

    return _assemble(config, fit, _classifier(_wisard_scores))


def build_tree(config: ConfigDict, classes: int) -> Method:
    def fit(features: np.ndarray, labels: np.ndarray, seed: int) -> PyTree:
        return pad_tree(feature_sets.unitless_tree(features, labels, classes))._asdict()

    return _assemble(config, fit, _classifier(_tree_scores))


def _wisard_scores(arrays: PyTree, features: jax.Array) -> jax.Array:
    bleaching = arrays.get("bleaching", {})
    return responses(Wisard(**arrays["wisard"]), features, bleaching=bool(bleaching), **bleaching)


def _tree_scores(arrays: PyTree, features: jax.Array) -> jax.Array:
    return jnp.log(tree_probabilities(Tree(**arrays), features) + 1e-3)


@cache
def _classifier(scores: Callable[[PyTree, jax.Array], jax.Array]) -> Classify:
    @jax.jit
    def classify(params: PyTree, extracted: jax.Array) -> Prediction:
        features = extracted[:, params["columns"]]
        logits = params["sharpness"] * scores(params["classifier"], features)
        return Prediction(logits, standardised(features, params["scaling"]))

    return classify


def _assemble(config: ConfigDict, fit: _Fit, classify: Classify) -> Method:
    learn = partial(_learn, feature_sets.candidate_sets(config), config.features, fit, classify)
    return two_stage.assemble(config, learn, feature_sets.extract, classify)


def _learn(
    sets: tuple[str, ...],
    config: ConfigDict,
    fit: _Fit,
    classify: Classify,
    task: Task,
    train: Windows,
    seed: int,
) -> Learned:
    """Fits a classifier to each set, and keeps the best on validation data."""
    held = Windows.of(task.validation, task, train.grid, MOST_VALIDATED)
    # Selection fits hundreds of trees, so it gets fewer windows than the classifier.
    some = Windows.of(task.train, task, train.grid, max(2000, 50 * len(task.classes)))
    models, orders = {}, {}
    for name in sets:
        chosen = feature_sets.select(name, config, some, len(task.classes))
        features = train.features(feature_sets.extract, chosen.extractor)[:, chosen.columns]
        params = {
            "extractor": chosen.extractor,
            "columns": chosen.columns.astype(np.int32),
            "scaling": moments(features),
            "classifier": fit(features, train.labels, seed),
            "sharpness": np.float32(1),
        }
        scores = held.logits(two_stage.caching(feature_sets.extract, classify), params)
        params["sharpness"] = sharpness = np.float32(fit_sharpness(held.labels, scores))
        errors = np.mean(scores.argmax(1) != held.labels)
        orders[name] = errors, cross_entropy(held.labels, sharpness * scores, balanced=True)
        models[name] = chosen, params

    best = min(sets, key=orders.__getitem__)
    chosen, params = models[best]
    details = {
        "feature_set": best,
        **chosen.size,
        "selected": [chosen.names[column] for column in chosen.columns],
        "validation_by_set": {name: 1 - float(order[0]) for name, order in orders.items()},
    }
    exhibits = {"tree": chosen.tree._asdict(), "names": np.array(chosen.names)}
    exhibits["kept"] = chosen.columns
    exhibits["curves"] = {name: one.curves for name, (one, _) in models.items()}
    return Learned(params, details, exhibits)
