"""The training and validation rows of a fine-tuning run, checked before any work."""

import warnings
from dataclasses import replace
from typing import Any

from kpnb.answering.model import MAX_GOAL_CHARS
from kpnb.data.columns import Columns
from kpnb.data.datasets import Labelled, load_parts
from kpnb.errors import InputError
from kpnb.schema import NOT_APPLICABLE, Instance
from kpnb.seq2seq.settings import Settings


def load_material(
    source: Any, valid_source: Any, settings: Settings, columns: Columns | None = None
) -> tuple[Labelled, Labelled]:
    train, valid = load_parts(source, valid_source, settings.seed, columns, gathered)
    for part in (train, valid):
        kinds = {row.relevant for row in part.instances}
        if True not in kinds:
            raise InputError(f"{part.label} has no row with keyphrases.")
        if False not in kinds and not settings.generates:
            raise InputError(f"{part.label} has no {NOT_APPLICABLE} row to learn relevance from.")
    if settings.abstains and all(row.relevant for row in train.instances):
        warnings.warn(
            f"No training row has {NOT_APPLICABLE}, so the model will not learn to abstain.",
            stacklevel=1,
        )
    return train, valid


def gathered(data: Labelled) -> Labelled:
    """The checked rows, with each document's together even if the file is sorted by goal."""
    documents: dict[tuple[str, str], list[Instance]] = {}
    keys = set()
    for row in data.instances:
        place = f"{data.name}: the row with id {row.id!r}"
        if not row.goal or len(row.goal) > MAX_GOAL_CHARS:
            raise InputError(f"{place} needs a goal, of at most {MAX_GOAL_CHARS} characters.")
        if not row.keyphrases:
            raise InputError(f"{place} has no keyphrases. For none, write {NOT_APPLICABLE}.")
        if (key := (row.id, " ".join(row.goal.lower().split()))) in keys:
            raise InputError(f"{place} repeats the goal {row.goal!r}. Put its phrases in one row.")
        keys.add(key)
        documents.setdefault((row.title, row.text), []).append(row)
    return replace(data, instances=[row for rows in documents.values() for row in rows])
