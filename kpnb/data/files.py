"""A stream of rows from any supported file, a folder of them, or a table in memory."""

import json
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kpnb.data.aligned import aligned_rows, is_aligned
from kpnb.data.tables import Row, column_key, delimited_rows, open_bytes, open_text, sheet_rows
from kpnb.errors import InputError, first_line, unknown

TEXT_KINDS = (".txt", ".md", ".markdown")
KINDS = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson", ".parquet", *TEXT_KINDS)


def kind_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def files_in(folder: Path) -> list[Path]:
    """All files below `folder` in order, but for hidden ones and Office's lock files."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
    )


def file_rows(path: Path, known: Collection[str]) -> Iterator[Row]:
    """`known` holds the column keys by which a table's header is found."""
    if not path.is_file():
        raise InputError(f"There is no file {path.absolute()}.")
    kind = kind_of(path)
    if kind not in KINDS:
        raise unknown("kind of file", kind or path.name, KINDS)
    try:
        if is_aligned(path):
            yield from aligned_rows(path)
        elif kind in TEXT_KINDS:
            with open_text(path) as file:
                yield Row(path.name, {"text": file.read()})
        elif kind in (".csv", ".tsv"):
            yield from delimited_rows(path, known)
        elif kind == ".xlsx":
            yield from sheet_rows(path, known)
        elif kind == ".parquet":
            yield from object_rows(_parquet(path), path.name)
        else:
            yield from _json(path)
    except InputError:
        raise
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8. Save it as UTF-8 text.") from None
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path.name} as {kind}: {first_line(error)}") from error


def object_rows(table: Any, name: str) -> Iterator[Row]:
    """Rows of a DataFrame, a `datasets.Dataset`, or any iterable of mappings or strings."""
    if hasattr(table, "columns") and hasattr(table, "to_dict"):
        frame = table.reset_index() if table.index.name not in (None, *table.columns) else table
        table = frame.astype(object).where(frame.notna(), None).to_dict("records")
    for number, value in enumerate(table, 1):
        yield _row(f"{name} row {number}", value)


def json_lines(lines: Iterable[bytes], name: str) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            place = f"{name} line {number}"
            try:
                yield _row(place, json.loads(line))
            except (ValueError, RecursionError) as error:
                yield Row(place, fault=f"is not JSON in UTF-8 ({first_line(error)})")


@contextmanager
def standard_input(known: Collection[str]) -> Iterator[Path]:
    """Standard input as a file: JSON or a table if its first line says so, else one text."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stdin")
        with path.open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            first = next(filter(None, map(str.strip, lines)), "")
        cells = first.translate(str.maketrans(";\t|", ",,,", '"')).split(",")
        kind = ".csv" if any(column_key(cell) in known for cell in cells) else ".txt"
        if first.startswith(("{", "[{", '["')) or first == "[":
            kind = ".json"
        yield path.rename(path.with_suffix(kind))


def _row(place: str, value: Any) -> Row:
    if isinstance(value, str):
        return Row(place, {"text": value})
    if isinstance(value, Mapping):
        return Row(place, {str(name): cell for name, cell in value.items()})
    return Row(place, fault=f"is a {type(value).__name__}, not an object or a text")


def _json(path: Path) -> Iterator[Row]:
    """An array, one object, or JSON Lines, whatever the name: MetaKP's `.json` has lines."""
    with open_bytes(path) as file:
        first = next((line for line in file if line.strip()), b"").removeprefix(b"\xef\xbb\xbf")
        file.seek(0)
        if first.lstrip()[:1] == b"[" or first.strip() == b"{":
            whole = json.load(file)
            yield from object_rows(whole if isinstance(whole, list) else [whole], path.name)
        else:
            yield from json_lines(file, path.name)


def _parquet(path: Path) -> Iterator[dict[str, Any]]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        for batch in file.iter_batches(256):
            yield from batch.to_pylist()
