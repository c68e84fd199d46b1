"""Micro-F1 of the rules of `kpnb events` on the model-labelled Monkeypox validation posts."""

import os
import sys
from pathlib import Path

import pandas as pd

import kpnb
from kpnb.data.columns import Columns
from kpnb.data.documents import read_entries
from kpnb.events import detection
from kpnb.events.posts import dated, read_labels

FOLDS = 5

folder, events = Path(os.environ["KPNB_DATA"], "mpox_tweets"), detection.PAPER_EVENTS
posts = dated(read_entries(folder / "all.jsonl.gz", Columns()), None, "UTC", None)
labels = read_labels(folder / "events_valid.jsonl.gz", posts, events)
by_goal = detection.refusals(kpnb.load(*sys.argv[1:]), [posts[i] for i in labels.index], events)
chances = detection.by_event(by_goal, events).set_axis(labels.index)
held = [labels.index[fold::FOLDS] for fold in range(FOLDS)]
fitted = [chances.loc[own] < detection.fit_thresholds(chances, labels.drop(own)) for own in held]
rules = {f"threshold {p}": chances < p for p in (0.001, 0.5)} | {"fitted": pd.concat(fitted)}
for name, found in (rules | {"every event in every post": chances >= 0}).items():
    print(f"{name}: {detection.micro_f1(found, labels):.3f}")
