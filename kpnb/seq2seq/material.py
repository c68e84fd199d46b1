"""The training and validation rows of a fine-tuning run, checked before any work."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kpnb.answering.model import MAX_GOAL_CHARS
from kpnb.data.columns import Columns
from kpnb.data.datasets import SPLITS, Labelled, dataset_name, load_labelled, load_parts
from kpnb.errors import InputError
from kpnb.schema import NOT_APPLICABLE, Instance
from kpnb.seq2seq.settings import Settings


def load_material(
    source: Any,
    valid_source: Any,
    settings: Settings,
    columns: Columns | None = None,
    extra: Sequence[Any] = (),
) -> tuple[Labelled, Labelled]:
    """Each of `extra` is trained on too, as often as it is listed. A dataset brings its validation
    split, unless `valid_source` is given.
    """
    train, valid = load_parts(source, valid_source, settings.seed, columns, gathered)
    if extra:
        names = dict.fromkeys(
            filter(None, map(dataset_name, extra if valid_source is None else ()))
        )
        split = [n for n in names if "valid" in SPLITS[n] and n != dataset_name(source)]
        valid = _joined([valid, *(gathered(load_labelled(name, "valid")) for name in split)])
        held = {(row.title, row.text) for row in valid.instances}
        more = [gathered(load_labelled(each, "train", columns)) for each in extra]
        train = _joined([train, *more])
        kept = [row for row in train.instances if (row.title, row.text) not in held]
        train = replace(train, instances=kept)
    for part in (train, valid):
        kinds = {row.relevant for row in part.instances}
        if True not in kinds:
            raise InputError(f"{part.label} has no row with keyphrases.")
        if False not in kinds and not settings.generates:
            raise InputError(f"{part.label} has no {NOT_APPLICABLE} row to learn relevance from.")
    if settings.calibrate and all(row.relevant for row in valid.instances):
        raise InputError(f"{valid.label} has no {NOT_APPLICABLE} row to calibrate on.")
    if settings.abstains and all(row.relevant for row in train.instances):
        warnings.warn(
            f"No training row has {NOT_APPLICABLE}, so the model will not learn to abstain.",
            stacklevel=1,
        )
    return train, valid


def _joined(parts: Sequence[Labelled]) -> Labelled:
    name = "+".join(dict.fromkeys(part.name for part in parts))
    text = "raw" if any(part.text == "raw" for part in parts) else "as-is"
    return Labelled(name, parts[0].split, [row for part in parts for row in part.instances], text)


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
