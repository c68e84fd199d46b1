"""Labelled rows, for training and scoring, and the predictions to score. A bad row is an error."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from kpnb.data.aligned import phrase_rows
from kpnb.data.columns import BadCell, Columns, as_list
from kpnb.data.files import file_rows, kind_of, object_rows
from kpnb.data.tables import Row, column_key, from_sheet
from kpnb.errors import InputError
from kpnb.schema import NOT_APPLICABLE, Answer, Instance, Status


@dataclass(frozen=True)
class Prediction:
    """What scoring needs of an answer."""

    id: str
    goal: str | None
    status: Status
    keyphrases: tuple[str, ...]

    @classmethod
    def of(cls, answer: Answer) -> "Prediction":
        return cls(answer.id, answer.goal, answer.status, tuple(p.text for p in answer.keyphrases))


def table_rows(source: Any, columns: Columns, *required: str) -> Iterator[Row]:
    """The rows of a file, a table or a list of mappings, which must have the required columns."""
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        if "id" in required and kind_of(path) == ".txt" and path.is_file():
            return phrase_rows(path)  # predictions, a line for each document
        return columns.checked(file_rows(path, columns.known), path.name, *required)
    return columns.checked(object_rows(source, "The table's"), "The table", *required)


def instances(rows: Iterable[Row], columns: Columns) -> list[Instance]:
    """A row without an id takes its index, as it does in `predict`."""
    found: list[Instance] = []
    commas = semicolons = 0
    for index, row in enumerate(rows):
        if _blank(row):
            continue
        try:
            if row.fault:
                raise BadCell(row.fault)
            role, cell = columns.pick(row, "keyphrases")
            phrases = as_list(cell, "keyphrases")
            key, goal, title, text = (
                columns.string(row, r) for r in ("id", "goal", "title", "text")
            )
            marked = [phrase.lower() in (NOT_APPLICABLE, "n/a") for phrase in phrases]
            if any(marked) and len(phrases) > 1:
                raise BadCell(f"has both keyphrases and {NOT_APPLICABLE}")
        except BadCell as error:
            raise InputError(f"{row.place} {error}.") from None
        commas += (
            role != "keyphrase"
            and isinstance(cell, str)
            and len(phrases) == 1
            and ", " in phrases[0]
        )
        semicolons += len(phrases) > 1
        if found and text == found[-1].text:
            text = found[-1].text  # one copy for all of a document's rows
        phrases = (NOT_APPLICABLE,) if any(marked) else phrases
        found.append(
            Instance(key.strip() or str(index), title, text, goal.strip() or None, phrases)
        )
    if commas and not semicolons:
        warnings.warn(
            f"{commas} cells of keyphrases have commas and none has a semicolon. Each is read as "
            "one phrase. Put semicolons between phrases.",
            stacklevel=1,
        )
    return found


def _blank(row: Row) -> bool:
    return not row.fault and all(cell is None for cell in row.cells.values())


def predictions(source: Any) -> list[Prediction]:
    """Answers, or rows with `id` and `keyphrases`. A lone `<n/a>` is an abstention."""
    if isinstance(source, list | tuple) and all(isinstance(item, Answer) for item in source):
        return list(map(Prediction.of, source))
    columns = Columns()
    rows = [row for row in table_rows(source, columns, "id", "keyphrases") if not _blank(row)]
    found: list[Prediction] = []
    for row, instance in zip(rows, instances(rows, columns), strict=True):
        cells = {column_key(name): cell for name, cell in row.cells.items()}
        status: Any = str(cells.get("status") or "").strip().lower()
        if status and status not in get_args(Status):
            raise InputError(f"{row.place} has the status {status!r}, which kpnb does not know.")
        phrases = instance.keyphrases if instance.relevant else ()
        key, goal = instance.id, instance.goal
        if {"rank", "keyphrase"} <= cells.keys():  # kpnb's own table, with a row for each phrase
            key, goal = from_sheet(key), goal and from_sheet(goal)
            phrases = tuple(map(from_sheet, phrases))
            first = str(cells["rank"] or 1).removesuffix(".0") == "1"
            if found and not first and (found[-1].id, found[-1].goal) == (key, goal):
                phrases = (*found.pop().keyphrases, *phrases)
        status = status or ("answered" if instance.relevant else "abstained")
        found.append(Prediction(key, goal, status, phrases))
    return found
