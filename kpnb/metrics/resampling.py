"""Intervals and paired tests that resample documents, since a document's rows are not independent.

Every headline score is a function of two sums over documents, usually their ratio. So a system is
an array with one row for each document.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

RESAMPLES = 2000
SEED = 0

Statistic = Callable[[np.ndarray], float]


@dataclass(frozen=True)
class Difference:
    """The first system's score minus the second's, its 95% interval and a two-sided p-value."""

    value: float
    low: float
    high: float
    p: float


def ratio(sums: np.ndarray) -> float:
    top, bottom = sums.sum(0)
    return float(top / bottom) if bottom else np.nan


def interval(sums: np.ndarray, statistic: Statistic = ratio) -> tuple[float, float]:
    """The 95% percentile bootstrap interval."""
    return _middle([statistic(sums[draw]) for draw in _draws(len(sums))])


def paired(first: np.ndarray, second: np.ndarray, statistic: Statistic = ratio) -> Difference:
    """A paired bootstrap interval, and a p-value from swapping the systems within documents."""
    observed = statistic(first) - statistic(second)
    low, high = _middle(
        [statistic(first[draw]) - statistic(second[draw]) for draw in _draws(len(first))]
    )
    generator, extreme = np.random.default_rng(SEED), 0
    for _ in range(RESAMPLES):
        swap = generator.random((len(first), 1)) < 0.5
        gap = statistic(np.where(swap, second, first)) - statistic(np.where(swap, first, second))
        extreme += abs(gap) >= abs(observed) - 1e-12
    return Difference(observed, low, high, (extreme + 1) / (RESAMPLES + 1))


def paired_t_test(first: np.ndarray, second: np.ndarray) -> float:
    """The paper's test: a two-sided p-value that treats instances as independent."""
    from scipy.stats import ttest_rel

    if np.ptp(first - second) < 1e-9:  # no spread, so no t statistic
        return float(np.allclose(first, second))
    return float(ttest_rel(first, second).pvalue)


def _draws(documents: int) -> Iterator[np.ndarray]:
    generator = np.random.default_rng(SEED)
    return (generator.integers(documents, size=documents) for _ in range(RESAMPLES))


def _middle(values: list[float]) -> tuple[float, float]:
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return float(low), float(high)
