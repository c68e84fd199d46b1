"""A built benchmark as a MetaKP file, and an account of every keyphrase that went into it."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from kpnb.benchmark.labelling import Label
from kpnb.data.tables import for_sheet
from kpnb.schema import Instance
from kpnb.storage import replacing


def write_benchmark(path: Path, rows: Sequence[Instance], *, reviewed: bool) -> None:
    origin = "model-proposed, reviewed" if reviewed else "model-labelled"
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        for row in rows:
            line = {"id": row.id, "title": row.title, "document": row.text, "goal": row.goal}
            extra = {"keyphrases": row.keyphrases, "goal_origin": origin}
            file.write(json.dumps(line | extra, ensure_ascii=False) + "\n")


def account(path: Path, labels: Sequence[Label], rows: Sequence[Instance]) -> dict[str, Any]:
    """List every keyphrase in `path` with its goals and faults, and return their counts."""
    used = {(row.id.rsplit("mkp", 1)[0], phrase) for row in rows for phrase in row.keyphrases}
    table = pd.DataFrame(map(vars, labels)).fillna("")
    table["faults"] = table["faults"].str.join("; ")
    inside = [(label.document, label.keyphrase) in used for label in labels]
    with replacing(path) as scratch:
        shown = table.map(for_sheet).assign(in_benchmark=inside)
        shown.to_csv(scratch, index=False, encoding="utf-8-sig")
    return {
        "documents": len({label.document for label in labels}),
        "keyphrases": len(labels),
        "keyphrases_left_out": inside.count(False),
        "faults": dict(Counter(fault for label in labels for fault in label.faults)),
        "changed_by_abstraction": sum(x.abstraction not in (None, x.proposal) for x in labels),
        "goal_repeats_keyphrase": sum(x.abstraction == x.keyphrase.lower() for x in labels),
    }
