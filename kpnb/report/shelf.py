"""The finished runs in a folder. What was not run is None, and never an error."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from kpnb.metrics import exact, report
from kpnb.report.markdown import NOT_RUN, spread
from kpnb.study.runs import RECORD, read_record, read_table

DATA_NAMES = {
    "kpbiomed": "KPBiomed",
    "duc2001": "DUC2001",
    "general_goals": "General goals",
    "acm_cr": "ACM-CR",
    "kp20k_sample": "KP20k sample",
    "inspec": "Inspec",
    "krapivin": "Krapivin",
    "nus": "NUS",
    "semeval": "SemEval",
    "cnki_mixed": "CNKI",
    "csl": "CSL",
}


class System(NamedTuple):
    """A run, and the variant that ends its labels."""

    run: str
    variant: str = ""

    def label(self, data: str) -> str:
        return ".".join(filter(None, [data, "test", self.variant]))


class Shelf:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        paths = sorted(folder.glob(f"*/{RECORD}"))
        self.records = {path.parent.name: read_record(path.parent) for path in paths}
        self.difference = cache(self._difference)

    def table(self, run: str, name: str) -> pd.DataFrame | None:
        if run in self.records and (self.folder / run / "tables" / f"{name}.csv.gz").exists():
            return read_table(self.folder / run, name)
        return None

    def scores(self, system: System, data: str) -> dict[str, Any]:
        return self.records.get(system.run, {}).get("metrics", {}).get(system.label(data), {})

    def cell(self, system: System, data: str, metric: str) -> str:
        """A score, with its interval if the run has one. A dash is one that it cannot have."""
        if not (scores := self.scores(system, data)):
            return NOT_RUN
        if metric in scores["intervals"]:
            return spread(scores[metric], *scores["intervals"][metric])
        return "–" if scores.get(metric) is None else f"{scores[metric]:.3f}"

    def rows(self, system: System, data: str) -> pd.DataFrame | None:
        return self.table(system.run, f"scores.{system.label(data)}")

    def _difference(
        self, first: System, second: System, data: str, metric: str
    ) -> dict[str, float] | None:
        """The first minus the second, on the rows that both have."""
        ours, theirs = self.rows(first, data), self.rows(second, data)
        if ours is None or theirs is None:
            return None
        shared = ours[ours["id"].isin(theirs["id"])], theirs[theirs["id"].isin(ours["id"])]
        return (report if metric in report.HEADLINES else exact).compare(*shared, metric)
