"""The answers so far of an unfinished job: a header line, then one line for each chunk."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kpnb.errors import InputError
from kpnb.schema import Answer
from kpnb.storage import differences, parse_record, replacing

FORMAT = 1


class Journal:
    def __init__(self, path: Path, job: dict[str, Any]) -> None:
        """Start the journal of `job`, or reopen it without the line that a kill left unfinished."""
        self.path, self.rows = path, 0
        if not path.exists():
            with replacing(path) as scratch:
                scratch.write_text(json.dumps({"format": FORMAT, "job": job}) + "\n")
        with path.open("rb+") as file:
            stored = parse_record(file.readline(), path, FORMAT)["job"]
            if changed := differences(stored, job):
                raise InputError(
                    f"{path} holds an unfinished job with other {changed}. Finish that job with "
                    "its own command, or delete the file to start again."
                )
            end = file.tell()
            for line in file:
                if line.endswith(b"\n"):
                    self.rows, end = self.rows + len(json.loads(line)), end + len(line)
            file.truncate(end)

    def append(self, rows: list[list[Answer]]) -> None:
        with self.path.open("a", encoding="ascii") as file:
            file.write(json.dumps([[answer.to_dict() for answer in row] for row in rows]) + "\n")
            file.flush()
            os.fsync(file.fileno())

    def __iter__(self) -> Iterator[list[Answer]]:
        with self.path.open("rb") as file:
            next(file)
            for line in file:
                yield from ([Answer.from_dict(a) for a in row] for row in json.loads(line))
