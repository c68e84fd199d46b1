"""What a system without goals writes, repeats included (TAtrans's Figure 6)."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from kpnb.metrics.exact import Matching, duplicate_rate, subsets
from kpnb.schema import Instance
from kpnb.tatrans.reading import Reading
from kpnb.text.stems import stems

if TYPE_CHECKING:  # the report uses this module without torch
    from kpnb.tatrans.model import TatransModel

SHOWN = 12  # phrases of a system


def written(model: "TatransModel", rows: Sequence[Instance]) -> list[list[str]]:
    parts = [part for row in rows for part in Reading(row.document).start()[0]]
    return [[" ".join(words) for words, _ in found] for found in model.generated(parts)]


def example_table(
    model: "TatransModel", example: Instance, rows: Sequence[Instance]
) -> pd.DataFrame:
    """The phrases for `example`, each marked, with the system's duplicate rate on `rows`."""
    phrases = written(model, [example])[0][:SHOWN]
    references, _ = subsets(example, [], Matching("raw"))["all"]
    keys = list(map(stems, phrases))
    marks = [
        "repeat" if key in keys[:i] else "match" if key in references else "other"
        for i, key in enumerate(keys)
    ]
    table = pd.DataFrame({"phrase": phrases or ["nothing"], "mark": marks or ["other"]})
    return table.assign(
        system=model.settings.title, duplicate_rate=duplicate_rate(written(model, rows))
    )


def side_by_side(example: Instance, tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    columns = [pd.Series(example.keyphrases, name="references")]
    for table in tables:
        system, rate = table.iloc[0][["system", "duplicate_rate"]]
        marks = table["mark"].map({"repeat": " (repeat)", "match": " ✓", "other": ""})
        columns.append((table["phrase"] + marks).rename(f"{system}: {rate:.0%} duplicates"))
    return pd.concat(columns, axis=1).fillna("")
