"""SoVMD, WiSARD and the outside baselines, as methods of the engine."""

import jax
import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.linear_model import LogisticRegression

from jaxfd.classical.softmax import fit_softmax
from jaxfd.config import load_config
from jaxfd.dsp.envelope_features import envelope_features
from jaxfd.errors import UserError
from jaxfd.evaluation.inner_folds import thirds
from jaxfd.experiments.material import Loader
from jaxfd.experiments.run import run_experiment
from jaxfd.methods import feature_cache, feature_sets, outside
from jaxfd.methods.registry import build_method
from jaxfd.reports.blocks import Plot
from jaxfd.reports.classical_sections import modes, selection
from jaxfd.reports.runs import read_run
from jaxfd.storage.files import read_arrays, read_model

WINDOW = 256
RESONANCES = {"low": 0.05, "middle": 0.2, "high": 0.4}  # Cycles a sample.


def write_resonances(folder, scale=1.0, length=8 * WINDOW):
    """Classes of equal loudness, so that only the spectrum tells them apart."""
    rng = np.random.default_rng(0)
    for name, frequency in RESONANCES.items():
        (folder / name).mkdir(parents=True)
        for number in range(5):
            poles = [1, -1.9 * np.cos(2 * np.pi * frequency), 0.95**2]
            signal = lfilter([1], poles, rng.normal(size=length))
            np.save(folder / name / f"{number}.npy", scale * signal / signal.std())
    return folder


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_resonances(tmp_path_factory.mktemp("resonances"))


def configured(spec, data, **overrides):
    settings = {"data.name": "folder", "data.dir": data, "data.rate": 1000, "data.window": WINDOW}
    return load_config(spec, settings | {key.replace("__", "."): v for key, v in overrides.items()})


def fitted(config, seed=0):
    task = Loader().material(config).splits[0].task
    return build_method(config, len(task.classes)).fit(task, [seed], ())[0]


@pytest.mark.parametrize(
    ("spec", "section", "figures"),
    [
        ("sovmd:smoke", modes, ["modes-1", "entropies-1"]),
        ("wisard:smoke", selection, ["tree-1", "searches-1"]),
    ],
)
def test_a_run_learns_saves_a_pure_model_and_is_drawn(spec, section, figures, data, tmp_path):
    config = configured(spec, data)
    run, results = run_experiment(config, tmp_path)
    assert results["test"]["accuracy"]["mean"] > 0.9

    trial = run.trial(results["trials"][0]["fold"], 0)
    outputs, params, method = (
        read_arrays(trial.outputs),
        read_model(trial.model),
        build_method(config, 3),
    )
    logits = method.predict(params, outputs["examples"]).logits
    np.testing.assert_array_equal(logits.argmax(1), outputs["predicted"][outputs["example_index"]])
    np.testing.assert_allclose(logits, method.cached(params, outputs["examples"]).logits, atol=1e-4)

    blocks = [*section([read_run(tmp_path, "run")])]
    assert [block.name for block in blocks if isinstance(block, Plot)] == figures


def test_the_feature_set_is_the_best_on_validation_data(data):
    details = fitted(configured("wisard:smoke", data)).details
    by_set = details["validation_by_set"]
    assert details["feature_set"] == max(by_set, key=by_set.get) == "arma"
    assert by_set["histogram"] < 0.8


@pytest.mark.parametrize("spec", ["sovmd:smoke", "wisard:smoke"])
def test_test_data_has_no_say_in_the_model(spec, data, tmp_path):
    write_resonances(tmp_path)
    for name in RESONANCES:
        np.save(
            tmp_path / name / "4.npy",
            50 * np.random.default_rng([*name.encode()]).normal(size=2048),
        )
    before, after = (fitted(configured(spec, one)).params for one in (data, tmp_path))
    jax.tree.map(np.testing.assert_array_equal, before, after)


def test_a_tiny_unit_selects_the_same_features(data, tmp_path):
    settings = {"method": "c45", "features__name": "statistical", "features__count": 3}
    usual, tiny = (
        fitted(configured("wisard:smoke", one, **settings))
        for one in (data, write_resonances(tmp_path, 2.0**-30))
    )
    assert len(usual.details["selected"]) == 3
    assert usual.details == tiny.details


def test_the_highest_modes_and_fewer_scales_reuse_the_features(data, monkeypatch):
    whole = fitted(configured("sovmd:smoke", data))
    monkeypatch.setattr("jaxfd.methods.sovmd._standardised", counted := Counted())
    part = fitted(configured("sovmd:smoke", data, sovmd__highest=2, sovmd__scales=3))
    assert counted.calls == 1  # For the modes that the report draws.
    np.testing.assert_allclose(
        part.params["scaling"]["mean"], whole.params["scaling"]["mean"][:, 1:, :3]
    )


class Counted:
    calls = 0

    def __call__(self, windows):
        self.calls += 1
        return windows.swapaxes(1, 2)


def test_the_cache_goes_by_content_and_forgets_the_oldest(monkeypatch):
    monkeypatch.setattr(feature_cache, "_memory", feature_cache._Memory())
    monkeypatch.setattr(feature_cache, "_MOST_BYTES", 5 * feature_cache._ENTRY_BYTES)
    calls = []

    def extract(settings, windows):
        calls.append(settings)
        return settings * windows.sum(1)

    windows = np.arange(6.0).reshape(2, 3, 1)
    for settings, rows in [
        (1, windows),
        (1, windows[::-1]),
        (2, windows),
        (3, windows),
        (1, windows),
    ]:
        np.testing.assert_array_equal(
            feature_cache.extracted(extract, settings, rows), settings * rows.sum(1)
        )
    assert calls == [1, 2, 3, 1]


def test_a_full_search_tries_every_size_and_a_coarse_one_ends_at_the_largest():
    assert feature_sets._sizes(0, 2, 100, 100) == [*range(2, 101)]
    assert feature_sets._sizes(0, 1, 40, 4) == [10, 20, 30, 40]
    assert feature_sets._sizes(7, 1, 40, 4) == [7]


def test_inner_folds_keep_neighbours_and_recordings_together():
    labels = np.array([0] * 6 + [1] * 4 + [2])
    recordings = np.array([0] * 6 + [1, 2, 2, 2] + [3])
    held = [np.flatnonzero(mask).tolist() for mask in thirds(labels, recordings)]
    assert held == [[0, 1, 6], [2, 3, 7, 8, 9], [4, 5]]


def test_softmax_regression_matches_scikit_learn():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [80, 30, 10])
    features = rng.normal(size=(120, 5)) + np.eye(5)[labels]
    oracle = LogisticRegression(C=1 / (1e-2 * 120), class_weight="balanced", tol=1e-8)
    oracle.fit(features, labels)
    ours = fit_softmax(features, labels, 3, penalty=1e-2)
    np.testing.assert_allclose(ours.weights, oracle.coef_.T, atol=2e-3)
    np.testing.assert_allclose(ours.bias, oracle.intercept_, atol=2e-3)


def test_envelope_features_find_a_modulation_and_its_depth():
    time = np.arange(1024)
    signal = (
        7 * (1 + 0.4 * np.cos(2 * np.pi * 20 * time / 1024)) * np.cos(2 * np.pi * 0.25 * time + 1)
    )
    features, silent = np.asarray(envelope_features(np.float32([signal, 0 * signal])))
    assert features[0] == pytest.approx(signal.std(ddof=1), rel=1e-4)
    assert features[5:].argmax() == 19
    assert features[5:].max() == pytest.approx(0.4, rel=0.01)
    assert not silent.any()


def test_emd_gives_rising_frequencies_after_zeros_for_absent_modes():
    tones = np.cos(2 * np.pi * np.outer([0.02, 0.2], np.arange(WINDOW)))
    found = outside.emd()({"modes": np.arange(10)}, tones.sum(0)[None])[0]
    np.testing.assert_allclose(found[-2:, 50:-50], tones[:, 50:-50], atol=0.3)
    assert not found[0].any()


@pytest.mark.parametrize(("method", "least"), [("forest", 0.6), ("svm", 0.6), ("ann", 0.45)])
def test_outside_baselines_are_scored_but_not_saved(method, least, data, tmp_path):
    _, results = run_experiment(
        configured("forest", data, method=method, data__overlap=0.75), tmp_path
    )
    assert results["test"]["accuracy"]["mean"] > least
    assert results["trials"][0]["parameters"] is None
    assert not [*tmp_path.rglob("model.npz")]


def test_minirocket_tells_the_real_gearboxes_apart(real_data, tmp_path):
    pytest.importorskip("aeon")
    config = load_config("minirocket", {"data.name": "gearbox", "data.overlap": 0})
    assert run_experiment(config, tmp_path)[1]["test"]["accuracy"]["mean"] > 0.9


@pytest.mark.parametrize(
    ("spec", "overrides", "message"),
    [
        ("sovmd", {"data.window": 64}, "sovmd.scales=10 needs a data.window of at least 80"),
        ("sovmd", {"sovmd.modes": 0, "sovmd.decomposition": "vmd"}, "Set sovmd.modes"),
        ("sovmd", {"sovmd.entropy": "fuzzy"}, "choose from dispersion, sample, permutation"),
        ("wisard", {"features.name": "mfcc"}, "choose from auto, statistical"),
        ("wisard", {"features.order": 64, "data.window": 64}, "at least 65"),
        ("wisard", {"wisard.map": "spiral"}, "choose from random, linear"),
    ],
)
def test_wrong_settings_are_refused_before_fitting(spec, overrides, message):
    with pytest.raises(UserError, match=message):
        build_method(load_config(spec, overrides), 3)
