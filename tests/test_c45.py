"""C4.5 against Weka's J48, and the selection and the drawing that build on it.

The trees and digests written here were taken from Weka 3.9.7, through `c45_speed.weka`.
"""

import io
import itertools
import shutil
import subprocess
import sys
import zlib

import c45_speed
import jax
import numpy as np
import pytest
from c45_speed import assert_same, clouds, depth_first
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from sklearn import datasets

from jaxfd.classical.c45 import (
    Tree,
    fit_tree,
    fit_tree_per_prefix,
    pad_tree,
    tree_labels,
    tree_probabilities,
)
from jaxfd.classical.selection import rank_features, select_features
from jaxfd.reports.tree_plot import tree_figure


def bundled(name):
    features, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    return features, labels, labels.max() + 1


def noisy_sums(seed, rows, columns=3, classes=3, levels=10):
    """Whole numbers full of ties. RandomState's stream is the same in every NumPy."""
    rng = np.random.RandomState(seed)
    features = rng.randint(levels, size=(rows, columns))
    score = features[:, 0] + features[:, 1] + rng.randint(levels + 2, size=rows)
    return features.astype(float), score * classes // (3 * levels), classes


def in_units(unit, features, *rest, zero=0):
    return zero + unit * features, *rest


def digest(nodes):
    """Returns the number of leaves, and a checksum of every test and every count."""
    return (len(nodes) + 1) // 2, zlib.crc32(nodes.astype("<f8").tobytes())


RECORDED = {
    "iris": (lambda: bundled("iris"), {}, (5, 2936994366)),
    "wine": (lambda: bundled("wine"), {}, (5, 2143284167)),
    "breast cancer": (lambda: bundled("breast_cancer"), {}, (13, 1325991884)),
    "digits": (lambda: bundled("digits"), {}, (96, 893913152)),
    "ties": (lambda: noisy_sums(0, 2000, 5), {}, (77, 3940218237)),
    "300 classes": (lambda: noisy_sums(1, 900, 4, 300, 200), {}, (347, 2445833444)),
    "gains within 1e-6": (lambda: noisy_sums(2, 40_000, 2, 2, 10**6), {}, (14, 761640079)),
    "gaps of 1e-5": (lambda: in_units(1e-5, *noisy_sums(3, 600)), {}, (3, 3640901948)),
    "adjacent floats": (lambda: in_units(16, *noisy_sums(4, 300), zero=1e17), {}, (8, 3879020233)),
    "light pruning": (
        lambda: noisy_sums(5, 600),
        {"confidence": 0.5, "min_rows": 1},
        (24, 3686876448),
    ),
    "heavy pruning": (lambda: noisy_sums(5, 600), {"confidence": 0.01}, (5, 1054262096)),
    "min_rows over 25": (lambda: noisy_sums(6, 3000, 3, 2, 99), {"min_rows": 30}, (11, 2178230856)),
}


@pytest.mark.parametrize("name", RECORDED)
def test_trees_are_those_recorded_from_weka(name):
    table, options, expected = RECORDED[name]
    assert digest(depth_first(fit_tree(*table(), **options))) == expected


def test_a_subtree_is_raised():
    # Without raising, this tree would have seven leaves.
    expected = [
        [1, 3, 10, 24, 6],
        [2, 7, 8, 10, 1],
        [-1, 0, 3, 10, 0],
        [-1, 0, 5, 0, 1],
        [-1, 0, 2, 14, 5],
    ]
    np.testing.assert_array_equal(depth_first(fit_tree(*noisy_sums(55, 40))), expected)


@pytest.fixture(scope="module")
def j48():
    if not (c45_speed.JAR.exists() and shutil.which("javac")):
        pytest.skip("needs a JDK, and Weka's jar in $WEKA_JAR or from Debian")
    with c45_speed.weka() as fit:
        yield lambda *table, **options: fit(*table, **options)[0]


@pytest.mark.parametrize(
    ("name", "leaves", "right"),
    [("iris", 5, 147), ("glass", 30, 206), ("diabetes", 20, 646), ("ionosphere", 18, 350)],
)
def test_wekas_own_tables(j48, name, leaves, right):
    if not (c45_speed.DATA / f"{name}.arff").exists():
        pytest.skip("needs Weka's ARFF files in $WEKA_DATA or from Debian")
    features, labels, classes = table = c45_speed.weka_table(name)
    tree = fit_tree(features, labels, classes)
    assert_same(tree, j48(*table))
    assert np.sum(tree.feature < 0) == leaves
    assert np.sum(tree_labels(tree, features) == labels) == right


tables = st.builds(
    noisy_sums,
    seed=st.integers(0, 10**6),
    rows=st.sampled_from([200, 500, 40, 4, 1]),
    columns=st.integers(2, 6),
    classes=st.sampled_from([3, 2, 10, 40]),
    levels=st.sampled_from([10, 3, 1000]),
)


@given(tables, st.sampled_from([0.25, 0.5, 0.05]), st.sampled_from([2, 1, 7]))
def test_random_tables_match_weka(j48, table, confidence, min_rows):
    options = {"confidence": confidence, "min_rows": min_rows}
    assert_same(fit_tree(*table, **options), j48(*table, **options))


@given(tables)
def test_each_prefix_gets_the_tree_of_a_separate_fit(table):
    features, labels, classes = table
    widths = range(features.shape[1], 0, -1)
    for width, tree in zip(widths, fit_tree_per_prefix(*table), strict=True):
        np.testing.assert_equal(tree, fit_tree(features[:, :width], labels, classes))


def test_values_within_wekas_gap_are_not_parted():
    features, labels = np.repeat([[0], [1e-6]], 10, axis=0), np.repeat([0, 1], 10)
    assert fit_tree(features, labels, 2).counts.tolist() == [[10, 10]]
    assert fit_tree(16 * features, labels, 2).counts.tolist() == [[10, 10], [10, 0], [0, 10]]


def test_a_tree_may_be_deeper_than_the_stack():
    stripes = np.arange(1100).repeat(30)
    features, labels = stripes[:, None], stripes % 2
    tree = fit_tree(features, labels, 2)
    assert tree.depth.max() > 1000
    np.testing.assert_array_equal(tree_labels(tree, features[::30]), labels[::30])


@pytest.fixture(scope="module")
def fitted():
    features, labels, classes = clouds(400, 6, 4, 1)
    features = (1e3 + features).astype(np.float32)  # Many neighbours are one float32 apart.
    return features, labels, fit_tree(features, labels, classes)


def test_training_rows_reach_the_leaves_that_counted_them(fitted):
    features, labels, tree = fitted
    leaves = []
    for row in features.tolist():
        at = 0
        while tree.feature[at] >= 0:
            at = tree.children[at][0 if row[tree.feature[at]] <= tree.threshold[at] else 1]
        leaves.append(at)
    counts = np.zeros_like(tree.counts)
    np.add.at(counts, (leaves, labels), 1)
    np.testing.assert_array_equal(counts[leaves], tree.counts[leaves])
    shares = counts[leaves] / counts[leaves].sum(axis=1, keepdims=True)
    np.testing.assert_allclose(jax.jit(tree_probabilities)(tree, features), shares, rtol=1e-6)
    np.testing.assert_array_equal(tree_labels(tree, features), shares.argmax(axis=1))


def test_one_export_serves_saved_trees_and_any_batch(fitted):
    features, labels, tree = fitted
    batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 6"), np.float32)
    function = jax.jit(lambda arrays, rows: tree_probabilities(Tree(**arrays), rows))
    exported = jax.export.export(function)(pad_tree(tree)._asdict(), batch)
    for one in (tree, fit_tree(features[:3], labels[:3], 4)):
        np.savez(file := io.BytesIO(), **pad_tree(one)._asdict())
        file.seek(0)
        probabilities = exported.call(dict(np.load(file)), features[:50])
        np.testing.assert_array_equal(probabilities.argmax(axis=1), tree_labels(one, features[:50]))


def test_prediction_does_not_guess_at_non_finite_rows(fitted):
    features, _, tree = fitted
    features = features.copy()
    features[7, 2] = np.inf
    with pytest.raises(ValueError, match="row 7, column 2 is inf"):
        tree_probabilities(tree, features)
    with pytest.raises(ValueError, match=r"not \(400, 1\)"):
        tree_probabilities(tree, features[:, :1])
    probabilities = jax.jit(tree_probabilities)(tree, features)
    assert np.flatnonzero(np.isnan(probabilities).all(axis=1)).tolist() == [7]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": [[0], [np.nan]]}, "row 1, column 0 is nan"),
        ({"features": [[1e300], [0]]}, r"is 1e\+300"),
        ({"features": [0, 1]}, r"not \(2,\)"),
        ({"features": np.zeros((0, 1)), "labels": []}, "needs rows"),
        ({"labels": [0]}, r"labels of shape \(1,\)"),
        ({"labels": [0, 2]}, "0 to 1, not 2"),
        ({"labels": [0.0, 1.0]}, "not float64"),
        ({"confidence": 0.75}, "not 0.75"),
        ({"min_rows": 0}, "not 0"),
    ],
)
def test_bad_input_is_quoted(change, message):
    with pytest.raises(ValueError, match=message):
        fit_tree(**{"features": [[0], [1]], "labels": [0, 1], "classes": 2} | change)


def test_features_rank_by_depth_and_then_by_rows():
    tree = Tree(
        feature=np.array([5, 1, 3, 5, -1, 0, -1, -1, -1, -1, -1]),
        threshold=np.zeros(11),
        children=np.zeros((11, 2), int),
        counts=np.array([[100, 30, 70, 20, 10, 60, 10, 10, 10, 30, 30]]).T,
        depth=np.array([0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3]),
    )
    assert rank_features(pad_tree(tree)).tolist() == [5, 3, 1, 0]


def test_selection_keeps_the_shortest_best_prefix():
    features, labels, classes = noisy_sums(0, 400, 8)
    folds = [np.arange(400) // 150 == fold for fold in range(3)]
    columns, accuracies = select_features(features, labels, classes, folds)
    ranked = rank_features(fit_tree(features, labels, classes))
    right = np.zeros(len(ranked))
    for last, fold in itertools.product(range(len(ranked)), folds):
        kept = features[:, ranked[: last + 1]]
        tree = fit_tree(kept[~fold], labels[~fold], classes)
        right[last] += np.sum(tree_labels(tree, kept[fold]) == labels[fold])
    np.testing.assert_allclose(accuracies, right / 400)
    assert columns.tolist() == ranked[: right.tolist().index(max(right)) + 1].tolist()
    assert set(columns[:2]) == {0, 1}  # The two that the labels were made from.


def test_selection_keeps_all_columns_if_the_tree_uses_none():
    labels = np.arange(8) % 2
    columns, accuracies = select_features(np.ones((8, 3)), labels, 2, [np.arange(8) < 2])
    assert (columns.tolist(), accuracies.tolist()) == ([0, 1, 2], [])


@pytest.mark.parametrize(
    ("folds", "message"),
    [([], "got none"), ([np.arange(40)], "boolean mask"), ([np.ones(40, bool)], "40 of 40")],
)
def test_bad_folds_are_refused(folds, message):
    with pytest.raises(ValueError, match=message):
        select_features(*noisy_sums(0, 40), folds)


def test_a_large_tree_is_drawn_without_overlap_and_accounts_for_every_leaf():
    tree = fit_tree(*clouds(1500, 8, 10, 1))
    names = [f"$\\bad{{$ and a name that goes on and on {index}" for index in range(10)]
    figure = tree_figure(pad_tree(tree), names, names, "$x^$")
    FigureCanvasAgg(figure).draw()
    texts = [text for text in figure.axes[0].texts if text.get_bbox_patch()]
    boxes = [text.get_bbox_patch().get_window_extent() for text in texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    ends = [text.get_text() for text in texts if "≤" not in text.get_text()]
    leaves = sum(int(end.split()[0]) if " leaves" in end else 1 for end in ends)
    assert leaves == np.sum(tree.feature < 0) > len(ends)
    assert sum(int(end.split()[-1].replace(",", "")) for end in ends) == 1500


def test_drawing_needs_no_jax():
    code = "import sys, jaxfd.reports.tree_plot, jaxfd.classical.c45; print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
