"""Calibration, `unknown`, and the detector of a single class."""

import jax
import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import mahalanobis
from scipy.special import softmax
from test_classical_methods import RESONANCES, WINDOW, configured, write_resonances

from jaxfd.classical import clusters
from jaxfd.config import load_config
from jaxfd.data.windows import Grid
from jaxfd.dsp.signature import clipped_share, signature
from jaxfd.evaluation.calibration import calibration_error, fit_sharpness, reliability
from jaxfd.evaluation.rejection import unless_tied
from jaxfd.experiments.run import run_experiment
from jaxfd.inference.model import load
from jaxfd.methods.detector import steady_window
from jaxfd.methods.judge import fit_judge, judged, leave_classes_out, novelty_of
from jaxfd.methods.method import Method
from jaxfd.methods.registry import build_method
from jaxfd.reports.runs import read_run
from jaxfd.reports.sections import sections
from jaxfd.reports.study import run_study
from jaxfd.reports.summary import summary
from jaxfd.reports.trust_sections import trust
from jaxfd.types import Prediction, Recording, Task

GRID = Grid(WINDOW, WINDOW)


def resonance(frequency, seed, label="", windows=16):
    noise = np.random.default_rng([seed, int(1000 * frequency)]).normal(size=windows * WINDOW)
    signal = scipy.signal.lfilter([1], [1, -1.9 * np.cos(2 * np.pi * frequency), 0.95**2], noise)
    return Recording(f"{label}{seed}", np.float32(signal / signal.std())[:, None], 1000.0, label)


def recordings(*seeds):
    return tuple(resonance(f, seed, name) for name, f in RESONANCES.items() for seed in seeds)


@jax.jit
def by_lag(params, windows):
    """The correlation of neighbouring samples tells the resonances apart."""
    lag = (windows[:, 1:] * windows[:, :-1]).mean(1)
    return Prediction(-abs(lag - np.cos(2 * np.pi * np.array([*RESONANCES.values()]))), lag)


@pytest.fixture(scope="module")
def task():
    return Task(tuple(RESONANCES), recordings(0, 1, 2, 3), recordings(4, 5))


@pytest.fixture(scope="module")
def judge(task):
    return fit_judge(Method(None, by_lag), {}, task, GRID)


def test_few_windows_of_known_classes_are_unknown(judge):
    assert np.mean(novelty_of(judge, recordings(6, 7, 8), GRID) > 1) < 0.05


@pytest.mark.parametrize(
    "spoil",
    [
        lambda signal: resonance(0.3, 9).signal,
        lambda signal: np.random.default_rng(0).normal(size=signal.shape),
        lambda signal: 0 * signal,
        lambda signal: 0 * signal + 2.5,
        lambda signal: 1e-3 * signal,
        lambda signal: signal + 1,
        lambda signal: signal.clip(-1.3, 1.3),
    ],
    ids=["new class", "noise", "silence", "dead", "unplugged", "offset", "clipped"],
)
def test_what_training_never_saw_is_unknown(judge, spoil):
    spoilt = Recording("", np.float32(spoil(resonance(0.2, 9).signal)), 1000.0, "")
    assert (novelty_of(judge, [spoilt], GRID) > 1).all()


def test_scaling_by_window_makes_the_gate_deaf_to_gain_but_not_to_silence(task):
    deaf = build_method(load_config("isonet", {"input.scaling": "window"}), 1)
    judge = fit_judge(deaf._replace(predict=by_lag), {}, task, GRID)
    usual, quiet, silent = (
        novelty_of(judge, [Recording("", gain * resonance(0.2, 9).signal, 1000.0, "")], GRID)
        for gain in (1, 1e-3, 0)
    )
    np.testing.assert_allclose(quiet, usual, rtol=1e-3)
    assert np.median(usual) < 1 < silent.min()


def test_a_window_that_ties_all_classes_is_unknown():
    scores, logits = np.array([0.3, 0.3, 5]), np.array([[0.0, 0, 0], [1, 1, 0], [2, 2, 2]])
    np.testing.assert_array_equal(unless_tied(scores, logits), [2, 0.3, 5])
    np.testing.assert_array_equal(unless_tied(scores, logits[:, :1]), scores)


def test_the_pure_function_agrees_with_the_run(judge):
    one = resonance(0.2, 9)
    scores = jax.jit(lambda x: judged(by_lag, {}, judge, x))(one.signal.reshape(-1, WINDOW, 1))
    np.testing.assert_allclose(scores.novelty, novelty_of(judge, [one], GRID), rtol=1e-4)
    assert (scores.probabilities[:, 1] > 0.5).all()


@pytest.mark.parametrize("adapts", [False, True])
def test_a_target_is_known_only_to_a_model_that_adapted(task, adapts):
    target = tuple(resonance(0.3, seed) for seed in range(6))
    adapted = Task(task.classes, task.train, task.validation, target)
    judge = fit_judge(Method(None, by_lag, adapts=adapts), {}, adapted, GRID)
    rejected = np.mean(novelty_of(judge, [resonance(0.3, 9)], GRID) > 1)
    assert rejected < 0.1 if adapts else rejected == 1


def test_a_class_that_is_left_out_is_found_unless_it_has_a_twin(task):
    def with_twin(part):
        return (
            *part,
            *(
                resonance(0.05, 20 + int(one.name[3:]), "twin")
                for one in part
                if one.label == "low"
            ),
        )

    twinned = Task((*task.classes, "twin"), with_twin(task.train), with_twin(task.validation))
    scores = leave_classes_out(Method(None, by_lag), twinned, with_twin(recordings(6, 7)), GRID)
    assert scores["middle"]["auroc"] == scores["middle"]["alone_auroc"] == 1
    assert scores["middle"]["found"] == 1
    assert scores["middle"]["rejected"] < 0.1
    assert scores["twin"]["auroc"] < 0.8
    assert scores["twin"]["found"] < 0.2


def test_a_folder_of_one_class_trains_a_detector_whatever_the_method(tmp_path):
    folder = write_resonances(tmp_path / "all")
    (tmp_path / "data").mkdir()
    (folder / "low").rename(tmp_path / "data" / "healthy")
    run, results = run_experiment(configured("isonet", tmp_path / "data"), tmp_path / "run")
    assert results["test"]["rejected"]["mean"] < 0.2
    assert "The detector calls" in summary(results, run)
    assert "accuracy" not in summary(results, run)
    assert [*sections(run_study(run.path))] == ["Split", "Confidence and unknown", "Settings"]


def test_a_detector_of_real_sounds_finds_the_faults(real_data, tmp_path):
    sounds = real_data / "compressor"
    (tmp_path / "data").mkdir()
    (tmp_path / "data/Healthy").symlink_to(sounds / "Healthy")
    config = load_config("isonet", {"data.name": "folder", "data.dir": tmp_path / "data"})
    run, results = run_experiment(config, tmp_path / "run")
    assert results["test"]["rejected"]["mean"] < 0.05
    faults = [one for one in sounds.iterdir() if one.is_dir() and one.name != "Healthy"]
    assert np.mean([one.known for one in load(run.path).predict(faults)]) < 0.05


@pytest.mark.parametrize(
    ("window", "shortest", "expected"),
    [(2048, 48_000, 8192), (2048, 20_000, 4000), (4096, 5000, 4096), (512, 48_000, 512)],
)
def test_a_detector_lengthens_its_window_where_it_can(window, shortest, expected):
    assert steady_window(window, shortest) == expected


def test_the_report_has_calibration_and_rejection(tmp_path):
    run, results = run_experiment(
        configured("wisard:smoke", write_resonances(tmp_path / "data")), tmp_path / "run"
    )
    overview, figure, left_out = trust(run_study(run.path), [read_run(run.path, "run")])
    assert overview.rows[0][2][0] == results["test"]["calibration_error"]["mean"] < 0.1
    assert figure.name == "reliability"
    assert [row[1:3] for row in left_out.rows] == [
        [name, 1] for name in (*sorted(RESONANCES), "(mean)")
    ]


@given(st.floats(0.01, 100))
def test_sharpness_recovers_the_scale_at_which_labels_were_drawn(scale):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(4000, 4))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    assert fit_sharpness(labels, logits * scale) * scale == pytest.approx(1, rel=0.06)


def test_a_few_right_answers_do_not_make_a_model_certain():
    logits, labels = np.tile([5.0, 0], (8, 1)), np.zeros(8, int)
    assert softmax(fit_sharpness(labels, logits) * logits[0])[0] == pytest.approx(9 / 10)
    assert fit_sharpness(labels, 0 * logits) == 1


def test_calibration_error_weighs_each_bin_by_its_count():
    bins = reliability(np.array([1.0, 1, 1, 0.5]), np.array([True, True, False, True]))
    assert calibration_error(bins) == pytest.approx(3 / 4 * 1 / 3 + 1 / 4 * 1 / 2)


def test_with_more_classes_than_dimensions_the_distance_is_mahalanobis():
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 4
    rows = rng.normal(size=(400, 3)) @ rng.normal(size=(3, 3)) + rng.normal(size=(4, 3))[labels]
    means = [rows[labels == label].mean(0) for label in range(4)]
    pooled = np.mean([np.cov(rows[labels == label].T) for label in range(4)], axis=0)
    inverse = np.linalg.inv(0.9 * pooled + np.diag(0.1 * pooled.diagonal() + 1e-3))
    expected = [min(mahalanobis(row, mean, inverse) for mean in means) for row in rows[:20]]
    found = clusters.distances(clusters.fit_clusters(rows, labels), rows[:20])
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_the_signature_begins_with_scipys_mean_spectrum():
    signal = np.random.default_rng(0).normal(size=2048)
    padded = np.pad(signal - signal.mean(), 128, mode="reflect")
    spectra = scipy.signal.stft(padded, nperseg=512, boundary=None, padded=False)[2][:199]
    expected = np.log(np.abs(spectra).mean(1) * 256 / 512**0.5 + 1e-3)
    np.testing.assert_allclose(jax.jit(signature)(np.float32(signal))[3:202], expected, atol=1e-4)


def test_the_clipped_share_counts_repeated_extremes():
    signals = np.array([[0.0, 1, 2, 3, 4, 5], [0, 5, 5, 3, 5, 1], [7, 7, 7, 7, 7, 7]])
    np.testing.assert_array_equal(clipped_share(signals), [0, 0.5, 1])
