"""Abstain F1 (MetaKP's relevance task). The positive class is abstaining.

Departures from MetaKP's scorer: a goal with errors and no correct abstention has F1 0 and counts
in the macro mean, and `Yes.` is a yes.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from kpnb.schema import NOT_APPLICABLE

Rates = dict[str, float | None]


def generation_abstains(continuation: str) -> bool:
    return continuation.strip() == NOT_APPLICABLE


def reply_abstains(reply: str) -> bool:
    """A prompted model abstains unless its first word is yes."""
    word = re.search(r"[^\W\d_]+", reply)
    return not word or word[0].lower() != "yes"


def abstention(relevant: Sequence[bool], abstained: Sequence[bool]) -> Rates:
    """Accuracy, precision, recall and F1. A rate with nothing to divide by is None."""
    pairs = list(zip(relevant, abstained, strict=True))
    hits, wrong, missed = (pairs.count(p) for p in ((False, True), (True, True), (False, False)))
    fractions = {
        "accuracy": (len(pairs) - wrong - missed, len(pairs)),
        "precision": (hits, hits + wrong),
        "recall": (hits, hits + missed),
        "f1": (2 * hits, 2 * hits + wrong + missed),
    }
    return {name: top / bottom if bottom else None for name, (top, bottom) in fractions.items()}


def best_threshold(relevant: Sequence[bool], relevances: Sequence[float]) -> float:
    """The bar with the best F1, in steps of 0.05: finer ones fit noise. Ties go towards 0.5."""
    steps = sorted(range(1, 20), key=lambda step: abs(step - 10))
    return max(
        (step / 20 for step in steps),
        key=lambda bar: abstention(relevant, [value < bar for value in relevances])["f1"] or 0.0,
    )


def per_goal(goals: Sequence[str], relevant: Sequence[bool], abstained: Sequence[bool]) -> Rates:
    """Each rate's unweighted mean over the goals for which it is defined."""
    rows = defaultdict(list)
    for i, goal in enumerate(goals):
        rows[goal].append(i)
    groups = [
        abstention([relevant[i] for i in r], [abstained[i] for i in r]) for r in rows.values()
    ]
    defined = {
        name: [v for g in groups if (v := g[name]) is not None] for name in abstention([], [])
    }
    return {name: fmean(values) if values else None for name, values in defined.items()}
