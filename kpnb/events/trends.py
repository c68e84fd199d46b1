"""Whether detections follow case counts, and whether they do so better than post volume does."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from kpnb.metrics.resampling import RESAMPLES, SEED

WEEK = 7  # cases are reported unevenly over it
BLOCK = 14  # days that are resampled together, since neighbours are not independent
MOST_LAG = 21
VOLUME = "post volume"


def weekly_mean(series: pd.Series) -> pd.Series:
    return series.rolling(WEEK).mean()


def signals(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Seven-day means of post volume, and of each rule's detections as a count and a share."""
    found = {}
    for rule, table in tables.items():
        days = table.groupby(pd.to_datetime(table["date"]))
        found[VOLUME] = weekly_mean(days["posts"].first())
        found[f"{rule} count"] = weekly_mean(days["detections"].sum())
        found[f"{rule} share"] = found[f"{rule} count"] / found[VOLUME]
    return pd.DataFrame(found)


def correlations(curves: pd.DataFrame, cases: pd.Series) -> pd.DataFrame:
    """Pearson's r of each curve with the cases `lag` days later, and its gain over post volume.

    Intervals come from a circular block bootstrap. A lag with under two blocks of days is left out.
    """
    rows, smooth, volume = [], weekly_mean(cases), curves.columns.get_loc(VOLUME)
    for lag in range(-MOST_LAG, MOST_LAG + 1):
        both = curves.assign(_cases=smooth.shift(-lag, "D")).dropna().to_numpy()
        if len(both) < 2 * BLOCK:
            continue
        observed = _pearson(both)
        drawn = np.array([_pearson(both[draw]) for draw in _block_draws(len(both))])
        for i, signal in enumerate(curves):
            gain = observed[i] - observed[volume], *_middle(drawn[:, i] - drawn[:, volume])
            rows.append([signal, lag, len(both), observed[i], *_middle(drawn[:, i]), *gain])
    columns = ["signal", "lag", "days", "r", "low", "high", "gain", "gain_low", "gain_high"]
    return pd.DataFrame(rows, columns=columns)


def _block_draws(days: int) -> np.ndarray:
    starts = np.random.default_rng(SEED).integers(days, size=(RESAMPLES, -(-days // BLOCK), 1))
    return (starts + np.arange(BLOCK)).reshape(RESAMPLES, -1)[:, :days] % days


def _pearson(values: np.ndarray) -> np.ndarray:
    """Of each other column with the last. It is undefined for one that is flat."""
    centred = values - values.mean(0)
    spread = np.linalg.norm(centred, axis=0)
    spread[spread < 1e-9] = np.nan
    return centred[:, :-1].T @ centred[:, -1] / spread[:-1] / spread[-1]


def _middle(values: np.ndarray) -> tuple[float, ...]:
    return tuple(pd.Series(values).quantile([0.025, 0.975]))
