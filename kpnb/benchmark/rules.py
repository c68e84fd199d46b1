"""From labels to a benchmark's relevant rows (MetaKP, the removal and merge rules of Table 4).

Departure from the paper: without a review, each keyphrase keeps its most abstract goal that the
removal rule allows, which stands in for the reviewers' first guideline.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from kpnb.benchmark.labelling import Label
from kpnb.benchmark.review import Item, items
from kpnb.schema import Instance

REMOVED = ("entity", "process", "concept")
MERGED = {
    "place": "location",
    "geographical location": "location",
    "person": "individual",
    "people": "individual",
    "individual person": "individual",
    "geopolitical entity": "country",
    "incident": "event",
    "profession": "occupation",
    "belief system": "religion",
    "incident outcome": "outcome",
    "subject": "topic",
}
LAST_WORDS = ("event", "equipment", "procedure")


def merged(goal: str) -> str:
    last = goal.split()[-1]
    return last if last in LAST_WORDS else MERGED.get(goal, goal)


def unreviewed(labels: Sequence[Label]) -> list[Item]:
    return items(
        [
            replace(label, proposal=None) if label.abstraction not in (None, *REMOVED) else label
            for label in labels
        ]
    )


def relevant_rows(chosen: Sequence[Item], documents: Sequence[Instance]) -> list[list[Instance]]:
    """For each document that keeps a goal, its rows. They all have the document's id."""
    goals: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for item in chosen:
        if item.goal not in REMOVED:
            goals[item.document][merged(item.goal)].update(item.keyphrases)
    return [
        [
            replace(row, goal=goal, keyphrases=tuple(p for p in row.keyphrases if p in own))
            for goal, own in goals[row.id].items()
        ]
        for row in documents
        if row.id in goals
    ]
