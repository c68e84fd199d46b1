"""Which column holds what, and a cell's value as a text or a list of texts."""

import ast
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from itertools import chain, islice
from typing import Any

from kpnb.data.tables import HEADER_WITHIN, Row, column_key
from kpnb.errors import InputError, unknown

USUAL = {
    "text": ("text", "document", "abstract"),
    "title": ("title",),
    "id": ("id",),
    "goal": ("goal", "goals"),
    "keyphrases": ("keyphrases", "keywords", "keyphrase"),
}


class BadCell(ValueError):
    """Its message goes on from the name of the row."""


@dataclass(frozen=True)
class Columns:
    """The names of a table's columns, where they are not the usual ones."""

    text: str | None = None
    title: str | None = None
    id: str | None = None
    goal: str | None = None
    keyphrases: str | None = None

    @classmethod
    def of(cls, names: Mapping[str, str] | None) -> "Columns":
        for role in names or {}:
            if role not in USUAL:
                raise unknown("role of a column", role, USUAL)
        return cls(**names or {})

    def names(self, role: str) -> tuple[str, ...]:
        named = getattr(self, role)
        return USUAL[role] if named is None else (named,)

    @property
    def known(self) -> set[str]:
        return {column_key(name) for role in USUAL for name in self.names(role)}

    def pick(self, row: Row, role: str) -> tuple[str, Any]:
        """The key and value of the first of the role's columns that the row has."""
        cells = {column_key(name): cell for name, cell in row.cells.items()}
        keys = map(column_key, self.names(role))
        return next(((key, cells[key]) for key in keys if key in cells), (role, None))

    def string(self, row: Row, role: str) -> str:
        """An empty string if there is no value. An id may be stored as a number."""
        value = self.pick(row, role)[1]
        if role == "id" and isinstance(value, int | float):
            return str(value).removesuffix(".0")
        return as_text("" if value is None else value, role)

    def checked(self, rows: Iterable[Row], name: str, *required: str) -> Iterator[Row]:
        """The same rows, once the first ones show the required and the named columns."""
        rows = iter(rows)
        top = list(islice(rows, HEADER_WITHIN))
        found = list(dict.fromkeys(column for row in top for column in row.cells))
        if top and not found:
            raise InputError(f"{top[0].place} {top[0].fault or 'has no columns'}.")
        named = [role.name for role in fields(self) if getattr(self, role.name) is not None]
        for role in [*required, *named] if top else []:
            if not set(map(column_key, self.names(role))) & set(map(column_key, found)):
                wanted = " or ".join(map(repr, self.names(role)))
                has = ", ".join(repr(column[:40]) for column in found[:20])
                raise InputError(
                    f"{name} has no column {wanted}. It has {has}. "
                    f"Rename one, or name it (--{role}-column, or columns in Python)."
                )
        return chain(top, rows)


def as_text(value: Any, what: str) -> str:
    if not isinstance(value, str):
        raise BadCell(f"has {str(value)[:40]} as its {what}, which is not a text")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise BadCell(f"has half of a character (a lone surrogate) in its {what}") from None
    return value


def as_list(value: Any, what: str) -> tuple[str, ...]:
    """A list, one that JSON or pandas wrote into a cell, or items between semicolons or lines."""
    if isinstance(value, str):
        value = _written_list(value.strip()) or value.replace("\n", ";").split(";")
        value = [] if value == ["[]"] else value
    if value is None:
        return ()
    if isinstance(value, dict) or not isinstance(value, Iterable):
        raise BadCell(f"has {str(value)[:40]} as its {what}, which is not a list or a text")
    items = (item.get("text") if isinstance(item, dict) else item for item in value)
    return tuple(filter(None, (as_text(item, what).strip() for item in items)))


def _written_list(cell: str) -> list[Any]:
    if cell.startswith(('["', "['", '[ "')) and cell.endswith("]"):
        try:
            return list(json.loads(cell))
        except ValueError:
            try:  # NumPy writes no commas, and Python would join the strings
                return list(ast.literal_eval(cell.replace("' '", "', '").replace("'\n '", "', '")))
            except (ValueError, SyntaxError):
                raise BadCell(f"has a list that cannot be read: {cell[:40]}") from None
    return []
