import numpy as np
import pytest
from helpers import predict_windows, recording
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax
from sklearn import metrics as sklearn
from sklearn.utils.class_weight import compute_sample_weight

from jaxfd.data.windows import Grid
from jaxfd.evaluation import metrics
from jaxfd.experiments.results import pool_trials
from jaxfd.types import Prediction


@pytest.mark.filterwarnings("ignore:A single label")
@given(seed=st.integers(0, 999), classes=st.integers(2, 6), windows=st.integers(1, 40))
def test_scores_match_scikit_learn(seed, classes, windows):
    rng = np.random.default_rng(seed)
    labels, logits = rng.integers(classes, size=windows), rng.normal(size=(windows, classes))
    predicted, every = logits.argmax(1), range(classes)

    confusion = metrics.confusion_matrix(labels, logits)
    np.testing.assert_array_equal(
        confusion, sklearn.confusion_matrix(labels, predicted, labels=every)
    )
    scores = metrics.confusion_scores(confusion)
    assert scores["accuracy"] == pytest.approx(sklearn.accuracy_score(labels, predicted))
    assert scores["macro_f1"] == pytest.approx(sklearn.f1_score(labels, predicted, average="macro"))
    expected = sklearn.precision_recall_fscore_support(
        labels, predicted, labels=every, zero_division=np.nan
    )
    for key, values in zip(("precision", "recall", "f1"), expected, strict=False):
        np.testing.assert_allclose(scores[key], values)
    for index in set(every) - ({labels[0]} if len(set(labels)) == 1 else set()):
        alarms = (predicted[labels != index] == index).mean()
        assert scores["false_positive_rate"][index] == pytest.approx(alarms)
    loss = sklearn.log_loss(labels, softmax(logits, axis=1), labels=every)
    assert metrics.cross_entropy(labels, logits) == pytest.approx(loss)
    weights = compute_sample_weight("balanced", labels)
    loss = sklearn.log_loss(labels, softmax(logits, axis=1), labels=every, sample_weight=weights)
    assert metrics.cross_entropy(labels, logits, balanced=True) == pytest.approx(loss)


def test_undefined_scores_become_null():
    assert metrics.over_seeds([0.25, np.nan, 0.75]) == {
        "mean": 0.5,
        "std": pytest.approx(0.125**0.5),
        "ci95": pytest.approx(stats.t.interval(0.95, 1, 0.5, stats.sem([0.25, 0.75]))),
        "values": [0.25, None, 0.75],
    }
    assert metrics.over_seeds([np.nan])["mean"] is None
    assert metrics.over_seeds([0.5])["ci95"] is None


def test_a_seeds_folds_are_pooled_by_window():
    trials = [
        {
            "seed": 0,
            "fold": 0,
            "confusion": [[1, 0], [0, 1]],
            "windows": 2,
            "accuracy": 1,
            "loss": 0,
        },
        {
            "seed": 0,
            "fold": 1,
            "confusion": [[4, 0], [4, 0]],
            "windows": 8,
            "accuracy": 0.5,
            "loss": 1,
        },
    ]
    test = pool_trials(trials, ("a", "b"))
    assert (test["accuracy"]["values"], test["loss"]["mean"]) == ([0.6], 0.8)
    assert test["per_class"]["b"]["recall"]["mean"] == 0.2
    assert test["per_fold"][1]["mean"] == 0.5


@pytest.mark.parametrize("count", [1, 16, 17, 40])
def test_each_window_is_scored_once_whatever_the_last_batch(count):
    one = recording("r", "b", 2048 * count + 5)
    labels, logits = predict_windows(
        lambda _, windows: Prediction(windows[:, :2, 0], windows), {}, [one], "ab", Grid(2048, 2048)
    )
    np.testing.assert_array_equal(logits, one.signal[:-5].reshape(count, 2048)[:, :2])
    np.testing.assert_array_equal(labels, [1] * count)
