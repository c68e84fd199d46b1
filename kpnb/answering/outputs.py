"""Answers written as JSON Lines, CSV or HTML, by the file's extension."""

import csv
import gzip
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from kpnb.answering.answers import COLUMNS, tidy
from kpnb.answering.page import page
from kpnb.data.documents import Entry
from kpnb.data.tables import column_key, for_sheet
from kpnb.errors import InputError, unknown
from kpnb.schema import Answer
from kpnb.storage import replacing

KINDS = (".jsonl", ".jsonl.gz", ".csv", ".html")
PAGE_DOCUMENTS = 500

Answered = Iterable[tuple[Entry, list[Answer]]]


def output_kind(path: Path, keep: Sequence[str]) -> str:
    kind = next((kind for kind in KINDS if path.name.lower().endswith(kind)), None)
    if kind is None:
        raise unknown("kind of output", path.suffix or path.name, KINDS)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file for the output.")
    if keep and kind == ".html":
        raise InputError("--keep has no effect on an HTML page.")
    return kind


def write(path: Path, rows: Answered, keep: Sequence[str]) -> None:
    kind = output_kind(path, keep)
    with replacing(path) as scratch, scratch.open("wb") as file:
        # No name or time goes into the gzip header, so equal answers give equal bytes.
        stream: Any = gzip.GzipFile("", "wb", 9, file, 0) if kind.endswith(".gz") else file
        encoding = "utf-8-sig" if kind == ".csv" else "utf-8"  # Excel needs the mark
        with io.TextIOWrapper(stream, encoding, "backslashreplace", newline="") as text:
            if kind == ".csv":
                _write_csv(text, rows, keep)
            elif kind == ".html":
                text.write(page(((entry.document, found) for entry, found in rows), PAGE_DOCUMENTS))
            else:
                text.writelines(json_lines(rows, keep))


def json_lines(rows: Answered, keep: Sequence[str], *, ascii_only: bool = False) -> Iterator[str]:
    for entry, answers in rows:
        kept = {"kept": _kept(entry, keep)} if keep else {}
        for answer in answers:
            yield json.dumps(answer.to_dict() | kept, ensure_ascii=ascii_only, default=str) + "\n"


def _kept(entry: Entry, keep: Sequence[str]) -> dict[str, Any]:
    cells = {
        column_key(name): cell for name, cell in entry.cells.items() if cell == cell
    }  # not NaN
    return {name: cells.get(column_key(name)) for name in keep}


def _write_csv(file: IO[str], rows: Answered, keep: Sequence[str]) -> None:
    taken = set(map(column_key, COLUMNS))
    names = [f"input_{name}" if column_key(name) in taken else name for name in keep]
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, [*COLUMNS, *names]))
    for entry, answers in rows:
        kept = _kept(entry, keep).values()
        writer.writerows(map(_cell, [*row, *kept]) for answer in answers for row in tidy(answer))


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return for_sheet(value) if isinstance(value, str) else value
