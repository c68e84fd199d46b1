"""DUC2001 answered from each document's first window, and from all of them."""

import sys

import pandas as pd

import kpnb
from kpnb.data.datasets import load_labelled
from kpnb.data.labels import Prediction
from kpnb.metrics.encoders import DEFAULT_ENCODER, Encoder
from kpnb.metrics.report import HEADLINES, compare, headlines, score_instances
from kpnb.schema import Document, by_document
from kpnb.seq2seq.merging import merge

model, encoder = kpnb.load(*sys.argv[1:]), Encoder(DEFAULT_ENCODER)
gold, found = load_labelled("duc2001", "test").instances, []
groups = by_document(gold)
for start in range(0, len(groups), 16):
    some = groups[start : start + 16]
    documents = [Document(rows[0].text, goals=[row.goal for row in rows]) for rows in some]
    sources = [list(model.reader.whole(d)) or [model.reader.start(d)[0]] for d in documents]
    found += [w for goals in model.continuations(documents, sources, "all") for w in goals]

tables, rows = {}, {}
for name, most in {"first window": 1, "whole": None}.items():
    verdicts = [merge(windows[:most], model.vocabulary) for windows in found]
    given = [
        Prediction(row.id, None, "abstained" if v.abstained else "answered", tuple(v.phrases))
        for row, v in zip(gold, verdicts, strict=True)
    ]
    table = tables[name] = score_instances(gold, given, encoder)
    accepted = (table["status"] == "answered").groupby(table["relevant"]).mean()
    rows[name] = headlines(table) | {"answered": accepted[True], "wrongly": accepted[False]}
print(f"{sum(map(len, found)) / len(found):.2f} windows a row")
print(pd.DataFrame(rows).T.round(3).to_string())
print(pd.DataFrame({m: compare(tables["whole"], tables["first window"], m) for m in HEADLINES}))
