"""`kpnb.json`, a checkpoint's record. It is written last: a folder without it is unfinished."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kpnb.errors import InputError
from kpnb.storage import digest, file_digest, parse_record, write_json

FORMAT = 2
RECORD = "kpnb.json"


def write_record(folder: Path, method: str, files: Iterable[str], fields: dict[str, Any]) -> None:
    digests = {name: file_digest(folder / name) for name in sorted(files)}
    write_json(folder / RECORD, {"format": FORMAT, "method": method, "files": digests} | fields)


def read_record(folder: Path) -> dict[str, Any]:
    return parse_record((folder / RECORD).read_bytes(), folder / RECORD, FORMAT)


def weights_digest(folder: Path) -> str:
    return digest([read_record(folder)["files"]])


def verified_record(folder: Path) -> dict[str, Any]:
    """The record, once its files are all there and the weights are those that were saved."""
    record = read_record(folder)
    for name in record["files"]:
        if not (folder / name).is_file():
            raise InputError(f"The checkpoint {folder} lacks {name}.")
        if name.endswith(".safetensors") and file_digest(folder / name) != record["files"][name]:
            raise InputError(f"{folder / name} is damaged: it is not the file that was saved.")
    return record
