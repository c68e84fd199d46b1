"""Paired tests between committed runs, from their tables alone."""

from pathlib import Path

import pandas as pd

from kpnb.metrics.report import compare
from kpnb.study.runs import read_record, read_table

RUNS = Path(__file__).parents[1] / "runs"
PAIRS = [
    ("bart-short-keyphrase-only", "bart-short-no-goal", "semf1"),
    ("bart-multi-task", "bart-short-keyphrase-only", "semf1"),
    ("bart-multi-task", "bart-short-relevance-only", "abstain_f1"),
]

rows = []
for first, second, metric in PAIRS:
    for label in read_record(RUNS / first)["metrics"]:
        tables = [read_table(RUNS / name, f"scores.{label}") for name in (first, second)]
        names = {"first": first, "second": second, "data": label, "metric": metric}
        rows.append(names | compare(*tables, metric))
print(pd.DataFrame(rows).to_string(index=False, float_format="{:.4f}".format))
