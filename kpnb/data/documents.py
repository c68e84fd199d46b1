"""Documents to ask about, from a user's files or objects. A bad row is kept, with its fault."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

from kpnb.data.aligned import is_aligned, is_target
from kpnb.data.columns import BadCell, Columns, as_list
from kpnb.data.files import KINDS, TEXT_KINDS, file_rows, files_in, kind_of, object_rows
from kpnb.data.tables import Row
from kpnb.errors import InputError
from kpnb.schema import Document


@dataclass(frozen=True)
class Entry:
    """A row as a document that has an id. `error` says why it cannot be answered."""

    document: Document
    place: str
    error: str | None = None
    cells: dict[str, Any] = field(default_factory=dict)


def read_entries(source: Any, columns: Columns, *, skip: Collection[Path] = ()) -> Iterator[Entry]:
    """`source` is a path, a table, or texts and Documents. A string is always a text."""
    if isinstance(source, PathLike):
        path = Path(source)
        return _folder(path, columns, skip) if path.is_dir() else _file(path, columns, "")
    if isinstance(source, str) and source.lower().endswith(KINDS) and len(source.split()) == 1:
        warnings.warn(f"{source!r} is read as a text. For a file, give a Path.", stacklevel=3)
    if isinstance(source, str | Document):
        source = [source]
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        raise InputError(
            f"Cannot read documents from a {type(source).__name__}. Give texts, Documents, "
            "a DataFrame, one split of a dataset, or a pathlib.Path."
        )
    if hasattr(source, "columns") or hasattr(source, "column_names"):
        rows = columns.checked(object_rows(source, "The table's"), "The table", "text")
        return _entries(rows, columns, "")
    if columns != Columns():
        raise InputError("Column names have no effect on a list of texts.")
    return _entries(map(_item_row, source, count()), columns, "")


def _item_row(item: Any, index: int) -> Row:
    place = f"Document {index}"
    if isinstance(item, PathLike):
        raise InputError("A list holds texts. Give one pathlib.Path alone, of a file or a folder.")
    if isinstance(item, Document):
        goals = [item.goals] if isinstance(item.goals, str) else item.goals
        return Row(place, vars(item) | {"goals": goals})
    return Row(place, dict(item) if isinstance(item, Mapping) else {"text": item})


def _file(path: Path, columns: Columns, name: str) -> Iterator[Entry]:
    """`name` is the file's path within a folder, if it is in one."""
    rows = file_rows(path, columns.known)
    if kind_of(path) in TEXT_KINDS and not is_aligned(path):
        document = Document(next(rows).cells["text"], id=name or path.name)
        yield Entry(document, name or path.name)
    else:
        yield from _entries(columns.checked(rows, path.name, "text"), columns, name and f"{name}:")


def _folder(folder: Path, columns: Columns, skip: Collection[Path]) -> Iterator[Entry]:
    paths = [
        path for path in files_in(folder) if path.resolve() not in skip and not is_target(path)
    ]
    others = [path.name for path in paths if kind_of(path) not in KINDS]
    if len(others) == len(paths):
        raise InputError(f"{folder} has no file that kpnb reads ({', '.join(KINDS)}).")
    if others:
        warnings.warn(f"Skipped {len(others)} files of other kinds: {others[0]}...", stacklevel=1)
    for path in paths:
        name = path.relative_to(folder).as_posix()
        try:
            yield from _file(path, columns, name) if kind_of(path) in KINDS else ()
        except InputError as error:
            yield Entry(Document("", id=name), name, str(error))


def _entries(rows: Iterable[Row], columns: Columns, prefix: str) -> Iterator[Entry]:
    for index, row in enumerate(rows):
        document, fault = Document("", id=f"{prefix}{index}"), row.fault
        try:
            document = replace(document, id=columns.string(row, "id").strip() or document.id)
            if not fault:
                document = replace(document, goals=_goals(row, columns))
                title, text = columns.string(row, "title"), columns.string(row, "text")
                if columns.pick(row, "text")[1] is None and not title:
                    raise BadCell("has no text")
                document = replace(document, title=title, text=text)
        except BadCell as error:
            fault = str(error)
        yield Entry(document, row.place, fault and f"{row.place} {fault}.", row.cells)


def _goals(row: Row, columns: Columns) -> tuple[str, ...]:
    """`goal` is one goal as it stands. Any other column may hold a list."""
    key, value = columns.pick(row, "goal")
    return as_list([value] if key == "goal" and isinstance(value, str) else value, "goal")
