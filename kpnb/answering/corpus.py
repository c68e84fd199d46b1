"""Predicting a corpus: streamed, resumable, and spread over processes.

The input is read once to check it, once to answer it, and once more to write the output. No pass
holds more than a chunk.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import astuple
from itertools import islice
from pathlib import Path

from kpnb.answering.journal import Journal
from kpnb.answering.model import Asking, Model, answer_chunk, chunks, cost
from kpnb.answering.outputs import json_lines, output_kind, write
from kpnb.answering.processes import Processes
from kpnb.data.documents import Entry
from kpnb.data.tables import column_key
from kpnb.errors import InputError, unknown
from kpnb.progress import Progress, say
from kpnb.schema import Answer
from kpnb.storage import digest, reserved


def journal_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.partial")


class Corpus:
    """Making one checks all of the input, so a mistake shows before a model is loaded."""

    def __init__(
        self, entries: Callable[[], Iterator[Entry]], out: Path | None, keep: Sequence[str] = ()
    ) -> None:
        """`entries` starts a new pass over the rows. Without `out`, answers are printed."""
        self._entries, self._out, self._keep = entries, out, list(dict.fromkeys(keep))
        if out:
            output_kind(out, keep)
        self.rows = self.failures = self._cost = 0
        self.first_failure: str | None = None
        self._columns: dict[str, None] = {}
        self._digest = digest(map(self._survey, entries()))
        if not self.rows:
            raise InputError("The input has no documents.")
        if self.failures == self.rows:
            raise InputError(f"No row can be answered. {self.first_failure}")
        for name in keep:
            if column_key(name) not in map(column_key, self._columns):
                raise unknown("column to keep", name, self._columns)

    def _survey(self, entry: Entry) -> tuple[object, ...]:
        self.rows, self._cost = self.rows + 1, self._cost + cost(entry)
        self.failures += bool(entry.error)
        self.first_failure = self.first_failure or entry.error
        self._columns |= dict.fromkeys(entry.cells)
        return astuple(entry.document)

    def _count_failures(self, chunk: list[Entry], answers: list[list[Answer]]) -> None:
        """Those of the model. Rows that cannot be read are already counted."""
        for entry, own in zip(chunk, answers, strict=True):
            if not entry.error and (error := next((a.error for a in own if a.error), None)):
                self.failures += 1
                self.first_failure = self.first_failure or f"{entry.place}: {error}"

    def predict(self, model: Model, asking: Asking, processes: Processes) -> None:
        job = {"input or goals": self._digest, "model": model._identity} | asking.model_dump()
        with ExitStack() as stack:
            journal = None
            if self._out and processes.main:
                stack.enter_context(reserved(self._out))
                journal = Journal(journal_path(self._out), job)
                if journal.rows:
                    say(f"Resuming after row {journal.rows:,} of {self.rows:,}.")
            first = processes.gather(journal.rows if journal else 0)[0]
            entries = self._entries()
            done = sum(map(cost, islice(entries, first)))
            progress = Progress("Predicting", self._cost, done=done, shown=processes.main)
            with progress:
                parts = chunks(entries, model._chunk_documents)
                found = processes.map(lambda chunk: answer_chunk(model, chunk, asking), parts)
                for chunk, answers in found:
                    self._count_failures(chunk, answers)
                    if journal:
                        journal.append(answers)
                    else:  # escapes are safe whatever the terminal's encoding
                        rows = zip(chunk, answers, strict=True)
                        sys.stdout.writelines(json_lines(rows, self._keep, ascii_only=True))
                        sys.stdout.flush()
                    first += len(chunk)
                    progress.advance(sum(map(cost, chunk)), f"row {first:,} of {self.rows:,}")
            if self._out and journal:
                if digest(astuple(entry.document) for entry in self._entries()) != self._digest:
                    raise InputError("The input changed while it was being read.")
                write(self._out, zip(self._entries(), journal, strict=True), self._keep)
                journal.path.unlink()
