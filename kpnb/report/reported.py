"""The papers' own tables. Only a `paper`-scale run of ours can stand among their rows."""

import tomllib
from fnmatch import filter as matching
from pathlib import Path
from statistics import fmean

from kpnb.report.markdown import NOT_RUN, table
from kpnb.report.shelf import Shelf, System

REPORTED = tomllib.loads(Path(__file__).with_name("reported.toml").read_text("utf-8"))


def reported_table(shelf: Shelf, key: str) -> str:
    spec, rows = REPORTED[key], []
    for row in spec["rows"]:
        ours = [System(run, row.get("variant", "")) for run in matching(shelf.records, row["runs"])]
        rows.append([row["name"], *row["cells"], "below" if ours else NOT_RUN])
        if ours:
            cells = [_means(shelf, ours, data, spec["metrics"]) for data in spec["data"]]
            rows.append(["↳ *ours*", *cells, f"{len(ours)} done"])
    return table(["Reported", *spec["columns"], "Ours at `paper` scale"], rows)


def _means(shelf: Shelf, systems: list[System], data: str, metrics: list[str]) -> str:
    found = [scores for system in systems if (scores := shelf.scores(system, data))]
    values = [[x[metric] for x in found if x[metric] is not None] for metric in metrics]
    return " / ".join(f"{fmean(own):.3f}" if own else "–" for own in values) if found else NOT_RUN
