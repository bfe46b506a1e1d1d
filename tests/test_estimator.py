import copy
import pickle

import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

from jaxfd import FaultClassifier, UserError
from jaxfd.data.windows import Grid
from jaxfd.inference.estimator_rows import divided
from jaxfd.types import Recording

NETWORK = {"train.steps": 60, "train.eval_every": 30, "optimizer.learning_rate": 0.02}
# This order makes all short rows 64 samples long, so that the checks share what is compiled.
CHEAP = {"features.name": "statistical", "features.order": 63, "features.select": False}
SETTINGS = {
    "isonet": NETWORK | {"model.depth": 1, "model.width": 8},
    "ssgnet": {},
    "dann": NETWORK | {"adapt.name": "coral"},
    "sovmd": {"sovmd.decomposition": "vmd", "sovmd.modes": 2, "sovmd.scales": 4},
    "wisard": CHEAP,
}


def classifier(name="wisard", **more):
    return FaultClassifier(f"{name}:smoke", settings=SETTINGS[name], **more)


def tones(seed):
    """Two classes, each with four recordings of twelve windows."""
    rng, groups = np.random.default_rng(seed), np.repeat(np.arange(8), 12)
    phases = np.where(groups < 4, 0.3, 1.7)[:, None] * np.arange(64) + 7 * rng.random((96, 1))
    windows = np.sin(phases) * np.where(groups < 4, 1, 2)[:, None] + rng.normal(0, 0.1, (96, 64))
    windows.flags.writeable = False
    return windows, np.where(groups < 4, "slow", "fast"), groups


X, Y, GROUPS = tones(0)
LATER = tones(1)[0]


@pytest.mark.filterwarnings("ignore:Rows of")
@estimator_checks.parametrize_with_checks([classifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize(
    "check", ["estimators_unfitted", "estimators_empty_data_messages", "requires_y_none"]
)
def test_the_checks_that_need_no_training(name, check):
    getattr(estimator_checks, f"check_{check}")(name, classifier(name))


# SSG-Net takes ISONet's path here, and is the slowest to compile.
@pytest.mark.parametrize("name", ["isonet", "dann", "sovmd", "wisard"])
def test_a_method_learns_quietly_and_travels(name, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    fitted = classifier(name, rate=1000).fit(X, Y, GROUPS, target=X)
    probabilities = fitted.predict_proba(LATER)
    assert fitted.score(LATER, Y) > 0.85
    assert ([*tmp_path.iterdir()], *capfd.readouterr()) == ([], "", "")
    assert (fitted.n_features_in_, fitted.model_.window) == (64, 64)

    fitted.model_._predict  # noqa: B018  A used model holds what cannot be pickled.
    for other in (copy.deepcopy(fitted), pickle.loads(pickle.dumps(fitted)), clone(fitted)):
        other = other if hasattr(other, "model_") else other.fit(X[..., None], Y, GROUPS, X)
        np.testing.assert_array_equal(other.predict_proba(LATER), probabilities)


def test_the_model_agrees_with_the_classifier_and_knows_strangers():
    fitted = classifier(rate=1000).fit(X, Y, GROUPS)
    scores = fitted.model_.scores(np.float32(LATER[..., None]))
    np.testing.assert_allclose(fitted.predict_proba(LATER), scores.probabilities, atol=1e-5)
    np.testing.assert_allclose(fitted.novelty(LATER), scores.novelty, rtol=1e-3)
    assert np.mean(fitted.novelty(LATER) > 1) < 0.15
    assert (fitted.novelty([np.sin(np.arange(64)), np.zeros(64)]) > 1).all()


def test_an_outside_baseline_classifies_rows_but_gives_no_verdicts():
    fitted = FaultClassifier("wisard", settings={"method": "svm"}).fit(X, Y, GROUPS)
    assert fitted.score(LATER, Y) > 0.9
    with pytest.raises(UserError, match="gives no verdicts"):
        fitted.model_.predict(X[0])


def test_adaptation_makes_the_target_known():
    hum = 2 * np.sin(0.9 * np.arange(64))
    adapted = classifier("dann").fit(X, Y, GROUPS, target=X + hum)
    assert np.median(adapted.novelty(LATER + hum)) < 1


def test_without_a_target_adaptation_is_plain_training():
    plain, adapting = classifier("isonet"), classifier("isonet")
    adapting.set_params(settings=SETTINGS["isonet"] | {"method": "adaptation"})
    expected, actual = (one.fit(X, Y, GROUPS).predict_proba(LATER) for one in (plain, adapting))
    np.testing.assert_array_equal(actual, expected)


def test_model_selection_with_groups():
    pipeline, folds = make_pipeline(FunctionTransformer(np.negative), classifier()), GroupKFold(2)
    passed = {"faultclassifier__groups": GROUPS}
    scores = cross_val_score(pipeline, X, Y, groups=GROUPS, cv=folds, params=passed)
    assert scores.min() > 0.9
    with sklearn.config_context(enable_metadata_routing=True):
        routed = cross_val_score(pipeline, X, Y, cv=folds, params={"groups": GROUPS})
    np.testing.assert_array_equal(routed, scores)
    search = GridSearchCV(classifier(), {"random_state": [0, 1]}, cv=folds, error_score="raise")
    assert search.fit(X, Y, groups=GROUPS).score(LATER, Y) > 0.9


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 4)), min_size=3, max_size=40))
def test_validation_takes_whole_groups_or_the_last_rows(pairs):
    rows = [Recording(f"{label}{n}", np.zeros((4, 1)), 1, label) for label, n in pairs]
    train, validation = divided(rows, [one.name for one in rows], Grid(4, 2))
    for label in {one.label for one in rows}:
        own, trained, held = (
            [one for one in part if one.label == label] for part in (rows, train, validation)
        )
        assert trained
        assert bool(held) == (len(own) > 1)
        if len({one.name for one in own}) > 1:
            assert not {one.name for one in trained} & {one.name for one in held}
        else:
            assert trained + held == own


def test_short_rows_are_repeated_with_a_warning():
    with pytest.warns(UserWarning, match="Rows of 8 samples .* repeated to 64"):
        fitted = classifier().fit(X[:, :8], Y, GROUPS)
    assert fitted.score(LATER[:, :8], Y) > 0.9


@pytest.mark.parametrize(
    ("params", "data", "message"),
    [
        ({"config": "isonot"}, {}, "cannot be 'isonot'"),
        ({"settings": {"steps": 1}}, {}, "Did you mean train.steps"),
        ({"settings": {"wisard.map": "no"}}, {}, "wisard.map cannot be 'no'"),
        ({"settings": {"data.window": 32}}, {}, "data.window is no setting"),
        ({"settings": {"train.init": "nowhere"}}, {}, "nowhere does not exist"),
        ({"rate": -1}, {}, "positive number of Hz, not -1"),
        ({}, {"X": X[:, None]}, "channels last"),
        ({}, {"X": X * 1e20}, "values must be within"),
        ({}, {"groups": GROUPS[1:]}, "inconsistent numbers"),
        ({}, {"target": X[:, :32]}, r"target has windows of \(32, 1\)"),
        ({}, {"X": X[47:49], "y": Y[47:49]}, "only 1 sample"),
    ],
)
def test_bad_input_is_a_value_error(params, data, message):
    with pytest.raises(ValueError, match=message):
        classifier().set_params(**params).fit(**{"X": X, "y": Y} | data)
