"""A run's stored predictions, scored again against the data."""

from pathlib import Path

import pandas as pd

from kpnb.data.datasets import load_labelled
from kpnb.data.labels import predictions
from kpnb.metrics import exact
from kpnb.metrics.encoders import Encoder
from kpnb.metrics.report import score_instances
from kpnb.study.evaluation import scorable


def rescored(folder: Path, label: str, encoder: Encoder, most: int | None = None) -> pd.DataFrame:
    """The table of scores of a named dataset's predictions, or of just the first `most`."""
    name, split = label.split(".")[:2]
    data = scorable(load_labelled(name, split))
    answers = predictions(folder / "predictions" / f"{label}.jsonl.gz")[:most]
    answered = {answer.id for answer in answers}
    rows = [row for row in data.instances if row.id in answered]
    if data.has_goals:
        return score_instances(rows, answers, encoder, text=data.text)
    return exact.score_documents(rows, answers, exact.Matching(data.text, data.stemmed))
