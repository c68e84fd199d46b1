"""Score every committed run's predictions again, and compare with its recorded figures."""

import sys

from kpnb.metrics import exact, report
from kpnb.metrics.encoders import DEFAULT_ENCODER, Encoder
from kpnb.report.shelf import Shelf
from kpnb.study.places import home
from kpnb.study.rescoring import rescored

shelf, encoders, worst = Shelf(home() / "runs"), {}, 0.0
for run, record in shelf.records.items():
    name = record["params"].get("encoder", DEFAULT_ENCODER)
    encoder = encoders.setdefault(name, Encoder(name))
    for label, scores in record["metrics"].items():
        if "intervals" in scores:
            table = rescored(shelf.folder / run, label, encoder)
            again = (exact if "map" in scores else report).headlines(table)
            gap = max(abs(again[metric] - scores[metric]) for metric in scores["intervals"])
            print(f"{run}, {label}: differs by {gap:.1e}", flush=True)
            worst = max(worst, gap)
sys.exit(worst > 5e-4)
