"""Choose how windows are merged, on KPBiomed validation abstracts joined into long documents.

A joined document's relevant goals are those of any member, with their phrases united. Its
irrelevant goals are the members' other goals. Prints one table for each constant in
`kpnb/seq2seq/merging.py`.
"""

import sys
from collections import defaultdict

import pandas as pd

import kpnb
from kpnb.data.datasets import load_labelled
from kpnb.data.labels import Prediction
from kpnb.metrics.encoders import DEFAULT_ENCODER, Encoder
from kpnb.metrics.report import headlines, score_instances
from kpnb.schema import NOT_APPLICABLE, Document, Instance, by_document
from kpnb.seq2seq.merging import merge

SIZES = (1, 3, 10)
PENALTIES = (0, 0.25, 0.5, 0.75, 1, 1.5)
SHARES = (0, 0.25, 0.5, 0.75, 1)


def joined(size):
    members = by_document(load_labelled("kpbiomed", "valid").instances)
    for start in range(0, len(members), size):
        group, goals = members[start : start + size], defaultdict(list)
        text = " ".join(f"{rows[0].title} {rows[0].text}" for rows in group)
        for row in (row for rows in group for row in rows):
            goals[row.goal] += row.keyphrases if row.relevant else ()
        yield [
            Instance(f"{start}-{goal}", "", text, goal, tuple(phrases) or (NOT_APPLICABLE,))
            for goal, phrases in goals.items()
        ]


def scores(gold, verdicts, encoder):
    """As a user sees them: an abstention has no phrases."""
    given = [
        Prediction(row.id, None, "abstained", ())
        if verdict.abstained
        else Prediction(row.id, None, "answered", tuple(verdict.phrases))
        for row, verdict in zip(gold, verdicts, strict=True)
    ]
    table = score_instances(gold, given, encoder)
    accepted = (table["status"] == "answered").groupby(table["relevant"]).mean()
    return headlines(table) | {"wrongly_answered": accepted[False], "answered": accepted[True]}


def main():
    model, encoder, rows = kpnb.load(*sys.argv[1:]), Encoder(DEFAULT_ENCODER), []
    for size in SIZES:
        groups = list(joined(size))
        gold = [row for group in groups for row in group]
        documents = [Document(g[0].text, goals=[row.goal for row in g]) for g in groups]
        sources = [list(model.reader.whole(document)) for document in documents]
        found = [w for goals in model.continuations(documents, sources, "relevant") for w in goals]
        first = [merge(windows[:1], model.vocabulary) for windows in found]
        rows.append({"joined": size, "penalty": "first window"} | scores(gold, first, encoder))
        for rule in ({"penalty": p, "share": s} for p in PENALTIES for s in SHARES):
            verdicts = [merge(windows, model.vocabulary, **rule) for windows in found]
            rows.append({"joined": size} | rule | scores(gold, verdicts, encoder))
    table = pd.DataFrame(rows)
    for score in ("wrongly_answered", "answered", "abstain_f1"):
        print(f"\n{score}\n{table.pivot_table(score, 'penalty', 'joined', sort=False).round(3)}")
    long = table[table["joined"] > 1].fillna({"share": 0})
    print(f"\nsemf1\n{long.pivot_table('semf1', 'penalty', 'share', sort=False).round(3)}")


if __name__ == "__main__":
    main()
