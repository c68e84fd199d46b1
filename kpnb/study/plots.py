"""The notebooks' figures: tidy tables in, one style out."""

import pandas as pd
import seaborn as sns
from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kpnb.metrics.report import HEADLINES


def _style() -> None:
    sns.set_theme(style="whitegrid", palette="colorblind", rc={"text.parse_math": False})


def training_curves(losses: pd.DataFrame, validations: pd.DataFrame, title: str) -> Figure:
    _style()
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    smooth = losses["loss"].rolling(max(1, len(losses) // 30), min_periods=1).mean()
    left.plot(losses["step"], losses["loss"], color="0.82", linewidth=0.7, label="each step")
    left.plot(losses["step"], smooth, label="running mean")
    left.set(xlabel="Step", ylabel="Training loss per token")
    left.legend()
    scores = validations.drop(columns="step").rename(columns=HEADLINES).set_index("epoch")
    sns.lineplot(scores, markers=True, dashes=False, markersize=8, ax=right)
    right.set(xlabel="Epoch", ylabel="Validation score", ylim=(-0.03, 1.03))
    right.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.suptitle(title)
    plt.close(figure)
    return figure


def top_phrases(answers: pd.DataFrame, *, goals: int = 6, phrases: int = 8) -> Figure:
    """For the goals with the most phrases, those found in the most documents."""
    _style()
    found = answers[answers["status"] == "answered"].dropna(subset="keyphrase")
    shown = found["goal"].value_counts().index[:goals]
    columns = max(1, min(3, len(shown)))
    rows = max(1, -(-len(shown) // columns))
    size = (3.6 * columns, 2.9 * rows)
    figure, grid = plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)
    for axes, goal, colour in zip(grid.flat, shown, sns.color_palette(), strict=False):
        own = found[found["goal"] == goal]
        groups = own.groupby(own["keyphrase"].str.casefold())
        top = groups.agg(n=("id", "nunique"), text=("keyphrase", "first")).nlargest(phrases, "n")
        labels = [text if len(text) <= 28 else f"{text[:27]}…" for text in top["text"]]
        axes.barh(range(len(top)), top["n"], color=colour, tick_label=labels)
        axes.set(title=goal, xlabel="Documents", ylim=(phrases - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(False, axis="y")
    for axes in grid.flat[len(shown) :]:
        axes.set_axis_off()
    if shown.empty:
        figure.suptitle("No goal was answered")
    plt.close(figure)
    return figure
