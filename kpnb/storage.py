"""Stored files: written whole or not at all, versioned, and used by one command at a time."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from kpnb.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def reserved(path: Path) -> Iterator[None]:
    """Refuse to go on while another command writes `path`. A kill frees the lock."""
    marker = path.resolve().with_name(f".{path.resolve().name}.lock")
    try:
        lock = FileLock(marker).acquire(0)
    except Timeout:
        raise InputError(f"Another command is writing {path}.") from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot delete an open file
                marker.unlink()


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def parse_record(content: bytes, path: Path, newest: int) -> dict[str, Any]:
    """A JSON object that kpnb stored in `path`, in a format up to `newest`."""
    try:
        record = json.loads(content)
        newer = record["format"] > newest
    except (ValueError, TypeError, KeyError):
        raise InputError(f"{path} is damaged, or was not written by kpnb.") from None
    if newer:
        raise InputError(f"{path} has format {record['format']}. Upgrade kpnb to open it.")
    return record


def differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    """The names of the stored values that are not the wanted ones, for a refusal to resume.

    A setting that is newer than the record has to be off: None, zero or empty.
    """
    wanted = json.loads(json.dumps(wanted))
    changed = [name for name in stored if stored[name] != wanted.get(name)]
    return ", ".join([*changed, *(name for name in wanted if wanted[name] and name not in stored)])


def digest(values: Iterable[Any]) -> str:
    """The SHA-256 of a stream of JSON values."""
    total = hashlib.sha256()
    for value in values:
        total.update(json.dumps(value, sort_keys=True).encode())
    return total.hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
