"""The notebooks' figures: tidy tables in, one style out."""

from collections.abc import Iterable
from itertools import cycle

import pandas as pd
import seaborn as sns
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kpnb.events.trends import VOLUME, weekly_mean
from kpnb.metrics.report import HEADLINES


def style() -> None:
    sns.set_theme(style="whitegrid", palette="colorblind", rc={"text.parse_math": False})


def _losses(axes: Axes, losses: pd.DataFrame) -> None:
    smooth = losses["loss"].rolling(max(1, len(losses) // 30), min_periods=1).mean()
    axes.plot(losses["step"], losses["loss"], color="0.82", linewidth=0.7, label="each step")
    axes.plot(losses["step"], smooth, label="running mean")
    axes.set(xlabel="Step", ylabel="Loss per token")


def loss_curves(losses: pd.DataFrame, validations: pd.DataFrame, title: str) -> Figure:
    style()
    figure, (axes,) = panels(1, height=3.6, width=7)
    _losses(axes, losses)
    axes.plot("step", "loss", "o", data=validations, label="validation")
    axes.set_title(title)
    axes.legend()
    return figure


def title_attention(weights: pd.DataFrame, title: str) -> Figure:
    """TAtrans's Figure 5. `weights` has the title's words as rows, the body's as columns."""
    style()
    size = 2.5 + 0.17 * weights.shape[1]
    figure, (axes,) = panels(1, height=1.8 + 0.25 * len(weights), width=size)
    labels = {
        "xticklabels": True,
        "yticklabels": True,
        "cbar_kws": {"label": "Weight", "pad": 0.01},
    }
    sns.heatmap(weights, vmin=0, cmap="Blues", linewidths=0.3, ax=axes, **labels)
    axes.set(title=title, xlabel="Body", ylabel="Title")
    axes.tick_params(labelsize=9)
    return figure


def training_curves(losses: pd.DataFrame, validations: pd.DataFrame, title: str) -> Figure:
    style()
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    _losses(left, losses)
    left.legend()
    scores = validations.drop(columns="step").rename(columns=HEADLINES).set_index("epoch")
    sns.lineplot(scores, markers=True, dashes=False, markersize=8, ax=right)
    right.set(xlabel="Epoch", ylabel="Validation score", ylim=(-0.03, 1.03))
    right.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.suptitle(title)
    plt.close(figure)
    return figure


def sensitivity(sweeps: pd.DataFrame, title: str) -> Figure:
    """MetaKP's Figures 6 and 12, with 95% intervals."""
    style()
    names = {"samples": "Samples, K", "threshold": "Threshold, τ", "context_tokens": "Tokens read"}
    figure, grid = plt.subplots(1, 3, figsize=(10, 3.4), layout="constrained", sharey=True)
    for axes, (setting, name) in zip(grid, names.items(), strict=True):
        own = sweeps[sweeps["setting"] == setting].sort_values("value")
        for (metric, line), marker in zip(own.groupby("metric"), "os", strict=True):
            axes.plot("value", "score", data=line, marker=marker, ms=4, label=HEADLINES[metric])
            axes.fill_between("value", "low", "high", data=line, alpha=0.18, label="_band")
        axes.set_xlabel(name)
    grid[0].xaxis.set_major_locator(MaxNLocator(integer=True))
    grid[2].set_xscale("log", base=2)
    grid[2].set_xticks(line["value"], [f"{tokens:.0f}" for tokens in line["value"]])
    grid[0].set(ylabel="Score", ylim=(0, None))
    grid[2].legend()
    figure.suptitle(title)
    plt.close(figure)
    return figure


def goal_distribution(counts: pd.DataFrame) -> Figure:
    """MetaKP's Figure 3: each dataset's commonest goals."""
    style()
    groups = list(counts.groupby("data", sort=False))
    figure, grid = panels(len(groups), height=4.2)
    for axes, (name, own), colour in zip(grid, groups, cycle(sns.color_palette())):
        axes.barh(range(len(own)), own["share"], color=colour, tick_label=_short(own["goal"]))
        axes.set(title=name, xlabel="Share of instances")
        axes.invert_yaxis()
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(False, axis="y")
    return figure


def panels(count: int, height: float, width: float = 3.6) -> tuple[Figure, list[Axes]]:
    columns = max(1, min(3, count))
    rows = max(1, -(-count // columns))
    size = (width * columns, height * rows)
    figure, grid = plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)
    for axes in grid.flat[count:]:
        axes.set_axis_off()
    plt.close(figure)
    return figure, list(grid.flat[:count])


def _short(texts: Iterable[str]) -> list[str]:
    return [text if len(text) <= 28 else f"{text[:27]}…" for text in texts]


def top_phrases(answers: pd.DataFrame, *, goals: int = 6, phrases: int = 8) -> Figure:
    """For the goals with the most phrases, those found in the most documents."""
    style()
    found = answers[answers["status"] == "answered"].dropna(subset="keyphrase")
    shown = found["goal"].value_counts().index[:goals]
    figure, grid = panels(len(shown), height=2.9)
    for axes, goal, colour in zip(grid, shown, sns.color_palette(), strict=False):
        own = found[found["goal"] == goal]
        groups = own.groupby(own["keyphrase"].str.casefold())
        top = groups.agg(n=("id", "nunique"), text=("keyphrase", "first")).nlargest(phrases, "n")
        axes.barh(range(len(top)), top["n"], color=colour, tick_label=_short(top["text"]))
        axes.set(title=goal, xlabel="Documents", ylim=(phrases - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(False, axis="y")
    if shown.empty:
        figure.suptitle("No goal was answered")
    return figure


def events_over_time(daily: pd.DataFrame, cases: pd.Series | None) -> Figure:
    """MetaKP's Figure 7. Cases have their own panel, so that no shared scale suggests a fit."""
    style()
    table = daily.assign(date=pd.to_datetime(daily["date"]))
    counts = table.pivot_table("detections", "date", "event", sort=False).apply(weekly_mean)
    posts = weekly_mean(table.groupby("date")["posts"].first())
    figure, grid = plt.subplots(
        2 + (cases is not None), figsize=(8, 7), layout="constrained", sharex=True
    )
    sns.lineplot(counts, ax=grid[0])
    sns.move_legend(grid[0], "upper left", bbox_to_anchor=(1, 1), title=None, frameon=False)
    grid[1].plot(counts.sum(axis=1, skipna=False), label="all events")
    grid[1].plot(posts, "--", color="0.4", label="all posts")
    grid[1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    if cases is not None:
        grid[2].plot(weekly_mean(cases), color="0.1")
    for axes, name in zip(grid, ("Detections", "Detections, posts", "Cases"), strict=False):
        axes.set(ylabel=name, xlabel="", ylim=(0, None))
    grid[0].set_title("Seven-day means of daily counts")
    grid[-1].xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator(), show_offset=False))
    plt.close(figure)
    return figure


def lag_curves(correlations: pd.DataFrame) -> Figure:
    """Counts and shares apart, each beside post volume, with 95% intervals."""
    style()
    figure, grid = panels(2, height=3.6, width=4.4)
    for axes, kind in zip(grid, ("count", "share"), strict=True):
        for signal, line in correlations.groupby("signal", sort=False):
            if signal == VOLUME:
                axes.plot(line["lag"], line["r"], "--", color="0.3", label=signal)
                axes.fill_between("lag", "low", "high", data=line, color="0.9", label="_band")
            elif signal.endswith(kind):
                axes.plot(line["lag"], line["r"], label=signal.removesuffix(kind))
                axes.fill_between("lag", "low", "high", data=line, alpha=0.18, label="_band")
        axes.set(title=f"Detections as a {kind}", xlabel="Days by which posts lead", ylim=(-1, 1))
    grid[0].set_ylabel("Correlation with cases")
    grid[0].legend()
    return figure
