"""A fine-tuned model's scores on validation data, with each rule for abstaining."""

import sys

import numpy as np

import kpnb
from kpnb.data.datasets import load_labelled
from kpnb.data.labels import predictions
from kpnb.metrics.abstention import abstention, best_threshold
from kpnb.metrics.encoders import DEFAULT_ENCODER, Encoder
from kpnb.metrics.report import headlines, score_instances

FOLDS = 5

model, encoder = kpnb.load(*sys.argv[1:]), Encoder(DEFAULT_ENCODER)
model._threshold = None
tables, relevances = {}, []
for name in ("kpbiomed", "general_goals"):
    data = load_labelled(name, "valid")
    documents = [row.document for row in data.instances]
    answers = model.predict(documents, abstain=False, protocol="paper")
    tables[name] = score_instances(data.instances, predictions(answers), encoder, text=data.text)
    relevances += [answer.relevance for answer in answers]

source = np.repeat(list(tables), [len(table) for table in tables.values()])
relevant = np.concatenate([table["relevant"] for table in tables.values()])
folds = np.concatenate([table["document"] % FOLDS for table in tables.values()])
values = np.array(relevances)
bars = [best_threshold(relevant[folds != k], values[folds != k]) for k in range(FOLDS)]
refused = values < np.array(bars)[folds]
for name, table in tables.items():
    scores, own = headlines(table), source == name
    print(
        f"{name}: SemF1 {scores['semf1']:.3f}, Abstain F1 {scores['abstain_f1']:.3f} by the "
        f"likeliest token and {abstention(relevant[own], refused[own])['f1']:.3f} by a threshold"
    )
print(f"Thresholds, fitted on both sets by cross-validation: {bars}")
