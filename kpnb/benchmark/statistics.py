"""What a benchmark holds: MetaKP's Table 1, and the goal counts behind its Figure 3."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import pandas as pd

from kpnb.data.datasets import Labelled
from kpnb.errors import InputError
from kpnb.schema import Instance, by_document


def table_one(parts: Sequence[Labelled]) -> pd.DataFrame:
    rows = []
    for part in parts:
        relevant = _relevant(part)
        counts = Counter(row.goal for row in relevant)
        rows.append(
            {
                "data": part.label,
                "documents": len(by_document(relevant)),
                "instances": len(relevant),
                "irrelevant": len(part.instances) - len(relevant),
                "goals": len(counts),
                "words_per_goal": fmean(len(str(row.goal).split()) for row in relevant),
                "keyphrases_per_goal": fmean(len(row.keyphrases) for row in relevant),
                "top_ten_share": sum(n for _, n in counts.most_common(10)) / len(relevant),
            }
        )
    return pd.DataFrame(rows)


def goal_counts(parts: Sequence[Labelled], most: int = 15) -> pd.DataFrame:
    """Each dataset's commonest relevant goals, over all its splits."""
    counts: dict[str, Counter[str | None]] = {}
    for part in parts:
        counts.setdefault(part.name, Counter()).update(row.goal for row in _relevant(part))
    return pd.DataFrame(
        {"data": name, "goal": goal, "instances": n, "share": n / own.total()}
        for name, own in counts.items()
        for goal, n in own.most_common(most)
    )


def _relevant(part: Labelled) -> list[Instance]:
    if rows := [row for row in part.instances if row.relevant and row.goal]:
        return rows
    raise InputError(f"{part.label} has no relevant goal to count.")
