import numpy as np
import pytest
from scipy import stats

from kpnb.metrics.resampling import RESAMPLES, interval, paired, paired_t_test


def sums(values, rows=1):
    return np.column_stack([values * rows, np.full(len(values), rows)])


@pytest.fixture
def scores():
    return np.random.default_rng(3).random((2, 200))


def test_interval_agrees_with_scipy(scores):
    theirs = stats.bootstrap((scores[0],), np.mean, method="percentile", rng=0).confidence_interval
    assert interval(sums(scores[0])) == pytest.approx(tuple(theirs), abs=0.005)


def test_more_rows_of_the_same_documents_do_not_narrow_the_interval(scores):
    assert interval(sums(scores[0], rows=9)) == pytest.approx(interval(sums(scores[0])))


def test_paired_p_value_agrees_with_the_t_test(scores):
    first, second = scores[0], scores[0] + 0.1 * (scores[1] - 0.53)
    assert 0.01 < paired_t_test(first, second) < 0.9
    assert paired(sums(first), sums(second)).p == pytest.approx(
        paired_t_test(first, second), abs=0.03
    )


def test_a_constant_gain_is_certain_but_p_is_never_zero(scores):
    result = paired(sums(scores[0] + 0.01), sums(scores[0]))
    assert (result.value, result.low, result.high) == pytest.approx((0.01, 0.01, 0.01))
    assert result.p == 1 / (RESAMPLES + 1)


def test_a_system_does_not_differ_from_itself(scores):
    assert paired(sums(scores[0]), sums(scores[0])).p == paired_t_test(scores[0], scores[0]) == 1


def test_t_test_on_a_case_worked_by_hand():
    # Differences 1, 2, 3 give t = 2 sqrt(3). With two degrees of freedom, p = 1 - t / sqrt(t² + 2).
    p = paired_t_test(np.array([1.0, 2, 3]), np.zeros(3))
    assert p == pytest.approx(1 - (12 / 14) ** 0.5)
