import numpy as np
import pytest
from scipy import stats

from jaxfd.evaluation.significance import holm, paired_t_test, sign_flip_test


@pytest.mark.parametrize("seeds", [2, 3, 10])
def test_t_test_matches_scipy(seeds):
    a, b = np.random.default_rng(seeds).uniform(0.8, 1, (2, seeds))
    assert paired_t_test(a - b) == (pytest.approx(stats.ttest_rel(a, b).pvalue), "")


@pytest.mark.parametrize(
    ("differences", "words"),
    [
        ([], "no seed"),
        ([0.1], "one seed"),
        ([0.0, 0.0], "equal scores"),
        ([0.3 - 0.2, 0.8 - 0.7], "the same difference"),  # But for rounding.
    ],
)
def test_t_test_says_why_it_does_not_apply(differences, words):
    p, remark = paired_t_test(np.array(differences))
    assert p is None
    assert words in remark


@pytest.mark.parametrize("seed", range(6))
def test_sign_flips_match_scipys_enumeration(seed):
    differences = np.random.default_rng(seed).integers(-5, 12, 9) * (seed + 1)
    expected = stats.permutation_test(
        [differences], np.sum, permutation_type="samples", n_resamples=np.inf
    )
    assert sign_flip_test(differences).p == pytest.approx(expected.pvalue)
    assert sign_flip_test(-differences).p == pytest.approx(expected.pvalue)


def test_sign_flips_of_equal_sizes_are_the_sign_test_far_into_the_tail():
    differences = np.repeat([7, -7, 0], [1200, 800, 50])
    expected = stats.binomtest(1200, 2000).pvalue
    assert sign_flip_test(differences).p == pytest.approx(expected, rel=1e-9, abs=0)


def test_sign_flips_say_when_the_recordings_are_too_few():
    assert sign_flip_test(np.zeros(9, int)) == (1, "equal scores on every recording")
    assert "too few" in sign_flip_test(np.array([900] * 5 + [0] * 20)).remark
    assert sign_flip_test(np.array([900] * 6)) == (2 / 2**6, "")


def test_holm_by_hand():
    # In order: 0.005 * 5, 0.01 * 4, 0.03 * 3, 0.04 * 2 raised to the one before, and 0.9 * 1.
    corrected = holm([0.01, 0.04, None, 0.03, 0.005, 0.9])
    assert corrected == pytest.approx([0.04, 0.09, None, 0.09, 0.025, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]
