"""SemF1 of ways to choose among a model's alternative answers, on validation data."""

import sys
from dataclasses import replace
from functools import partial

import pandas as pd

import kpnb
from kpnb.data.datasets import load_labelled
from kpnb.data.labels import Prediction
from kpnb.metrics.encoders import DEFAULT_ENCODER, Encoder
from kpnb.metrics.report import compare, headlines, score_instances
from kpnb.metrics.semantic import cleaned, semantic
from kpnb.schema import by_document
from kpnb.seq2seq.choosing import choose

model, encoder = kpnb.load(*sys.argv[1:]), Encoder(DEFAULT_ENCODER)


def branches(rows, alternatives):
    model.settings = model.settings.model_copy(update={"alternatives": alternatives})
    documents = [replace(own[0].document, goals=[r.goal for r in own]) for own in by_document(rows)]
    sources = [[model.reader.start(document)[0]] for document in documents]
    found = model.continuations(documents, sources, "all")
    return [windows[0].branches for goals in found for windows in goals]


def semf1(given, wanted, vectors):
    return semantic(given, wanted, vectors).f1


for name in ("kpbiomed", "general_goals"):
    data = load_labelled(name, "valid")
    rows = [row for row in data.instances if row.relevant]
    found, chosen = branches(rows, 4), partial(choose, vocabulary=model.vocabulary)
    vectors = encoder.vectors(x for own in found for b in own for x in cleaned(chosen([b])))
    rules = {
        "greedy": map(chosen, branches(rows, 0)),
        "the likeliest": [chosen([max(own, key=lambda branch: branch.total)]) for own in found],
        "by shared stems": map(chosen, found),
        "by SemF1": [chosen(own, agreement=partial(semf1, vectors=vectors)) for own in found],
    }
    tables = {}
    for rule, answers in rules.items():
        pairs = zip(rows, answers, strict=True)
        given = [Prediction(row.id, row.goal, "answered", tuple(own)) for row, own in pairs]
        tables[rule] = score_instances(rows, given, encoder, text=data.text)
    lines = {
        rule: {"semf1": headlines(table)["semf1"]} | compare(table, tables["greedy"], "semf1")
        for rule, table in tables.items()
    }
    print(name, pd.DataFrame(lines).T.round(3).to_string(), sep="\n", flush=True)
