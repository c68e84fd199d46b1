"""Rows of CSV, TSV and xlsx files as people and spreadsheets save them."""

import csv
import gzip
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import IO, Any

from kpnb.errors import InputError

HEADER_WITHIN = 30  # rows
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_Record = tuple[str, Sequence[str]]  # its place and its cells


@dataclass(frozen=True)
class Row:
    """`place` names the row in a message. One that cannot be read has a `fault`."""

    place: str
    cells: dict[str, Any] = field(default_factory=dict)
    fault: str | None = None


def column_key(name: object) -> str:
    """Column names match whatever their case, spaces and underscores."""
    return "".join(str(name).casefold().replace("_", " ").split())


def for_sheet(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a text as a formula. Numbers need none."""
    risky = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    number = text.removeprefix("-").replace(".", "", 1).isdecimal()
    return f"'{text}" if risky and not number else text


def from_sheet(cell: str) -> str:
    return cell[1:] if cell and for_sheet(cell[1:]) == cell else cell


def open_bytes(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def open_text(path: Path) -> IO[str]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", newline="")


def delimited_rows(path: Path, known: Collection[str]) -> Iterator[Row]:
    """The separator is the one that gives a header with the most `known` column keys."""
    csv.field_size_limit(2**31 - 1)
    tops = {}
    for separator in _SEPARATORS:
        with open_text(path) as file:
            top = list(islice(csv.reader(file, delimiter=separator), HEADER_WITHIN))
        tops[separator] = (top, *_header(top, known))
    separator = max(tops, key=lambda s: (tops[s][2], len(tops[s][0][tops[s][1]]) if top else 0))
    top, header, _ = tops[separator]
    later = top[header][1:] if top else []
    if not later:  # one column: its commas need no quotes
        separator = _NO_SEPARATOR
    spaced = bool(later) and all(name.startswith(" ") for name in later)  # typed as `id, text`
    yield from _named(_records(path, separator, spaced, header), path.name, missing=None)


def _records(path: Path, separator: str, spaced: bool, skip: int) -> Iterator[_Record]:
    with open_text(path) as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=spaced, strict=True)
        line = 1
        try:
            for i, cells in enumerate(reader):
                if i >= skip:
                    yield f"line {line}", cells
                line = reader.line_num + 1
        except csv.Error:
            raise InputError(
                f"{path.name} line {line}: a cell opens with a quotation mark and does not end "
                "with one. Put the whole cell in quotation marks, and double those inside it."
            ) from None


def sheet_rows(path: Path, known: Collection[str]) -> Iterator[Row]:
    """The rows of the one visible sheet whose header has the most `known` column keys."""
    import openpyxl

    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        found = [_header(list(islice(_cells(sheet), HEADER_WITHIN)), known) for sheet in sheets]
        most = max((count for _, count in found), default=0)
        best = [(s, row) for s, (row, count) in zip(sheets, found, strict=True) if count == most]
        if most and len(best) > 1:
            names = ", ".join(sheet.title for sheet, _ in best)
            raise InputError(f"{path.name} has several sheets of data ({names}). Save each alone.")
        for sheet, header in best[:1]:
            records = ((f"row {n}", cells) for n, cells in enumerate(_cells(sheet), 1))
            yield from _named(islice(records, header, None), path.name, missing="")


def _cells(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs store a wrong size
    return ([_shown(cell) for cell in row] for row in sheet.iter_rows())


def _shown(cell: Any) -> str:
    """A cell as the spreadsheet shows it, so that 7 in the format 000 is `007`."""
    value = cell.value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int) and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def _header(top: Sequence[Sequence[str]], known: Collection[str]) -> tuple[int, int]:
    """The index of the header among the first rows, and how many known columns it names."""
    counts = [len({column_key(cell) for cell in row}.intersection(known)) for row in top]
    best = max(range(len(top)), key=lambda i: (counts[i], any(top[i])), default=0)
    return best, counts[best] if top else 0


def _named(records: Iterable[_Record], file: str, *, missing: str | None) -> Iterator[Row]:
    names: list[str] | None = None
    for place, cells in records:
        if names is None:
            names = [cell.strip() for cell in cells]
            keys = [column_key(name) for name in names if name]
            if len(set(keys)) < len(keys):
                twice = next(key for key in keys if keys.count(key) > 1)
                raise InputError(f"{file} has two columns named {twice!r}.")
        elif any(cell.strip() for cell in cells):
            padded = [*cells, *[missing] * (len(names) - len(cells))]
            named = {name: cell for name, cell in zip(names, padded, strict=False) if name}
            spills = any(cell.strip() for cell in cells[len(names) :])
            fault = "has more cells than the header: a separator in a cell needs quotation marks"
            yield Row(f"{file} {place}", named, fault if spills else None)
