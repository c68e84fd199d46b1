"""The report's figures. One whose runs are lacking is left out."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kpnb.metrics import exact
from kpnb.metrics.resampling import interval
from kpnb.report import systems as s
from kpnb.report.shelf import DATA_NAMES, Shelf
from kpnb.study import plots

Bars = dict[str, dict[str, tuple[float, float, float]]]  # by series and group: value, low, high


def drawn(shelf: Shelf) -> dict[str, Figure]:
    """By the name of its file."""
    plots.style()
    return dict([*_stored(shelf), *_abstention(shelf), *_speed(shelf), *_cuts(shelf)])


def _stored(shelf: Shelf) -> Iterator[tuple[str, Figure]]:
    """Those that the notebooks draw too."""
    if (goals := shelf.table(s.BENCHMARK, "goals")) is not None:
        yield "goals", plots.goal_distribution(goals)
    for run, record in shelf.records.items():
        if (sweeps := shelf.table(run, "sweeps")) is not None:
            params = record["params"]
            title = f"{params['model']} on {params['dataset']}.valid, {params['scale']} scale"
            yield run, plots.sensitivity(sweeps, title)
    daily, cases, lags = (shelf.table(s.MONKEYPOX, x) for x in ("daily.model", "cases", "lags"))
    if daily is not None and cases is not None and lags is not None:
        by_day = cases.set_index(pd.to_datetime(cases["date"]))["cases"]
        yield "monkeypox", plots.events_over_time(daily, by_day)
        yield "lags", plots.lag_curves(lags)
    if (weights := shelf.table(s.SEQ.run, "title_attention")) is not None:
        weights = weights.set_index("title word").rename(columns=_unnumbered)
        yield "title-attention", plots.title_attention(weights, "Title attention of tatrans seq")


def _unnumbered(column: str) -> str:
    """pandas reads a repeated column as `the.1`."""
    word, _, number = column.rpartition(".")
    return word if word and number.isdecimal() else column


def _bars(axes: Axes, bars: Bars) -> None:
    groups, width = list(next(iter(bars.values()))), 0.8 / len(bars)
    for number, (series, own) in enumerate(bars.items()):
        value, low, high = np.array([own[group] for group in groups]).T
        places = np.arange(len(groups)) + (number + 0.5) * width - 0.4
        hatch = ["", "//", ".."][number % 3]
        errors = [value - low, high - value]
        axes.bar(places, value, width, yerr=errors, label=series, hatch=hatch, ecolor="0.2")
    axes.set_xticks(range(len(groups)), groups)
    axes.grid(False, axis="x")


def _abstention(shelf: Shelf) -> Iterator[tuple[str, Figure]]:
    """MetaKP's Figure 5."""
    names = {
        "BART, multi-task": s.BART,
        "BART, relevance only (less training)": s.RELEVANCE_ONLY,
        "SmolLM2-1.7B, prompted (a sample)": s.JUDGE,
    }
    bars = {
        name: {
            DATA_NAMES[data]: (scores["abstain_f1"], *scores["intervals"]["abstain_f1"])
            for data in s.METAKP_DATA
            if (scores := shelf.scores(system, data))
        }
        for name, system in names.items()
        if system.run in shelf.records
    }
    if bars:
        figure, (axes,) = plots.panels(1, height=3.3, width=8)
        _bars(axes, bars)
        axes.axhline(2 / 3, color="0.1", linestyle="--", label="Always refusing")
        axes.set(ylabel="Abstain F1", ylim=(0, 1))
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        yield "abstention", figure


def _speed(shelf: Shelf) -> Iterator[tuple[str, Figure]]:
    if s.SPEED not in shelf.records:
        return
    rates = shelf.records[s.SPEED]["metrics"]["prediction"]["documents_per_second"]
    points = {
        "kpnb": ("kpnb", s.DEFAULT),
        "keybert": ("Guided KeyBERT", s.PEERS[0]),
        "yake": ("YAKE, reranked", s.PEERS[1]),
    }
    figure, (axes,) = plots.panels(1, height=3.6, width=7)
    for key, (name, system) in points.items():
        if key in rates and (scores := shelf.scores(system, "kpbiomed")):
            value, (low, high) = scores["semf1"], scores["intervals"]["semf1"]
            axes.errorbar(rates[key], value, [[value - low], [high - value]], fmt="o")
            axes.annotate(
                name, (rates[key], value), (8, 0), textcoords="offset points", va="center"
            )
    axes.set(xscale="log", xlabel="Documents a second", ylabel="SemF1 on KPBiomed")
    axes.set_xlim(rates["kpnb"] / 3, max(rates.values()) * 3)
    axes.xaxis.set_major_formatter("{x:g}")
    yield "quality-and-speed", figure


def _cuts(shelf: Shelf) -> Iterator[tuple[str, Figure]]:
    """TAtrans's Figure 4."""
    pairs = {
        "kp20k_sample": (s.TRANSFORMER, s.SET),
        "cnki_mixed": (s.CHINESE_TRANSFORMER, s.CHINESE_SET),
    }
    pairs = {data: two for data, two in pairs.items() if all(x.run in shelf.records for x in two)}
    if not pairs:
        return
    figure, grid = plots.panels(len(pairs), height=3.2, width=4.2)
    for axes, (data, systems) in zip(grid, pairs.items(), strict=True):
        bars: Bars = {}
        for name, system in zip(("Transformer", "TAtrans set"), systems, strict=True):
            for cut in ("5", "10", "m"):
                values = exact.document_values(shelf.rows(system, data), f"present_f1@{cut}")
                found = exact.corpus_score(values), *interval(values, exact.corpus_score)
                bars.setdefault(name, {})[f"F1@{cut.upper()}"] = found
        _bars(axes, bars)
        axes.set(title=DATA_NAMES[data], ylabel="Present F1")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    yield "cuts", figure
