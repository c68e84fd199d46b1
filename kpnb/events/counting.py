"""`kpnb events`: from dated posts to a table of detections by day."""

import csv
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from kpnb.answering.model import Model
from kpnb.data.tables import for_sheet
from kpnb.events import detection
from kpnb.events.posts import Post
from kpnb.progress import say
from kpnb.storage import replacing


def count(
    model: Model,
    posts: Sequence[Post],
    events: detection.Events,
    rule: float | pd.DataFrame,
    phrases: int | None,
) -> pd.DataFrame:
    """`rule` is one threshold for all events, or the labels to fit theirs on."""
    by_goal = detection.refusals(model, posts, events)
    chances, thresholds = detection.by_event(by_goal, events), rule
    if isinstance(rule, pd.DataFrame):
        thresholds = detection.fit_thresholds(chances, rule)
        shown = ", ".join(f"{name} {value:.3g}" for name, value in thresholds.items())
        say(f"Thresholds: {shown}.")
        score = detection.micro_f1(chances < thresholds, rule)
        say(f"Micro-F1 on the {len(rule):,} labelled posts is {score:.3f}, and lower on others.")
    found = chances < thresholds
    table = detection.daily(posts, found)
    if phrases:
        counts = detection.supporting_phrases(model, posts, events, by_goal, found)
        keys = zip(table["date"], table["event"], strict=True)
        table["phrases"] = [[text for text, _ in counts[key].most_common(phrases)] for key in keys]
    return table.astype({"date": str})


def write_counts(table: pd.DataFrame, path: Path) -> None:
    with replacing(path) as scratch:
        if path.suffix.lower() == ".jsonl":
            table.to_json(scratch, orient="records", lines=True, force_ascii=False)
            return
        cells = table.map(lambda cell: "; ".join(cell) if isinstance(cell, list) else cell)
        cells = cells.map(lambda cell: for_sheet(cell) if isinstance(cell, str) else cell)
        cells.to_csv(scratch, index=False, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC)
