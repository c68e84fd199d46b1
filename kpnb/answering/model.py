"""The base of every method: input checks, limits, batching and the order of answers."""

import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, Literal

from pydantic import PositiveInt

from kpnb.answering.answers import Answers
from kpnb.data.columns import Columns
from kpnb.data.documents import Entry, read_entries
from kpnb.errors import InputError
from kpnb.options import Options
from kpnb.progress import Progress
from kpnb.schema import Answer, Document, Read

MAX_CHARS = 2_000_000  # of a document
MAX_GOALS = 256  # for a document
MAX_GOAL_CHARS = 200

# A chunk is answered, and stored, as a whole.
CHUNK_CHARS = 100_000
CHUNK_GOALS = 1024

Protocol = Literal["whole", "paper"]
Goals = Literal["needed", "optional", "none"]
NO_GOAL = ""  # how a model is asked for a document's keyphrases of every kind


class Asking(Options):
    """The options of `Model.predict`."""

    abstain: bool = True
    present_only: bool = False
    max_chars: PositiveInt | None = None
    protocol: Protocol = "whole"


class Model(ABC):
    """Answers goals about documents. `kpnb.load` returns one."""

    _identity: str  # changes whenever the answers could
    _can_abstain: bool
    _goals: Goals = "needed"
    _chunk_documents = 64

    def predict(
        self,
        documents: Any,
        goals: str | Iterable[str] = (),
        *,
        abstain: bool = True,
        present_only: bool = False,
        max_chars: int | None = None,
        protocol: Protocol = "whole",
        columns: Mapping[str, str] | None = None,
    ) -> Answers:
        """One answer for each document and goal, in input order.

        A model without goals gives one answer for each document.

        >>> model.predict(["Aspirin eased her migraine."], goals=["drug", "sport"])

        Args:
            documents: Texts, `Document`s, a DataFrame, a `datasets.Dataset`, or the
                `pathlib.Path` of a file or folder. A string is always a text, never a path.
            goals: The kinds of keyphrase wanted from documents that bring no goals of their own.
            abstain: If False, an abstained answer also carries the model's best attempt.
            present_only: Leave out phrases that do not occur in the document.
            max_chars: Read only this much of each text.
            protocol: `"paper"` reads the first 512 tokens and keeps the model's tokenised text.
            columns: Names of a table's columns by role, such as `{"text": "body"}`.
        """
        options = {"abstain": abstain, "present_only": present_only, "max_chars": max_chars}
        asking = asking_of(self, options | {"protocol": protocol})
        entries = list(posed(read_entries(documents, Columns.of(columns)), goals, self._goals))
        answers = Answers()
        with Progress("Predicting", sum(map(cost, entries))) as progress:
            for chunk in chunks(entries, self._chunk_documents):
                for entry, found in zip(chunk, answer_chunk(self, chunk, asking), strict=True):
                    answers._add(entry.document, found)
                progress.advance(sum(map(cost, chunk)))
        return answers

    def _judge(self) -> "Model":
        """The same model, giving relevance alone."""
        raise InputError("This model gives no relevance. Use a fine-tuned one that can abstain.")

    @abstractmethod
    def _answer(self, documents: Sequence[Document], asking: Asking) -> list[list[Answer]]:
        """For each document, an answer to each of its goals. Ids are filled in afterwards."""


def asking_of(model: Model, options: Mapping[str, Any]) -> Asking:
    asking = Asking.checked(options)
    if not asking.abstain and not model._can_abstain:
        raise InputError("abstain=False (--no-abstain) has no effect: this model never abstains.")
    return asking


def posed(
    entries: Iterable[Entry], goals: str | Iterable[str], use: Goals = "needed"
) -> Iterator[Entry]:
    """Give each document its goals, and refuse input past the limits."""
    shared = (goals,) if isinstance(goals, str) else tuple(() if goals is None else goals)
    _check_goals(shared, "The request")
    if shared and use == "none":
        raise InputError(
            "A goal has no effect on this model, which gives all of a text's keyphrases."
        )
    asked, lacking = use != "needed", False
    for entry in entries:
        if entry.document.goals and use == "none":
            warnings.warn(
                "This model takes no goals. Those of the documents are ignored.", stacklevel=1
            )
        document = replace(
            entry.document, goals=() if use == "none" else entry.document.goals or shared
        )
        _check_goals(entry.document.goals, entry.place)
        if (length := len(document.title) + len(document.text)) > MAX_CHARS:
            raise InputError(
                f"{entry.place} has {length:,} characters. The limit is {MAX_CHARS:,}: split it."
            )
        asked, lacking = asked or bool(document.goals), lacking or not entry.error
        fine = document.goals or use != "needed"
        error = entry.error or (None if fine else f"{entry.place} has no goal.")
        yield replace(entry, document=document, error=error)
    if lacking and not asked:
        raise InputError("No goal was given. Pass goals (--goal), or add a goal column.")


def _check_goals(goals: Sequence[str], place: str) -> None:
    if len(goals) > MAX_GOALS:
        raise InputError(f"{place} has {len(goals):,} goals. The limit is {MAX_GOALS}.")
    for goal in goals:
        if not isinstance(goal, str) or not goal.strip() or re.search("[\ud800-\udfff]", goal):
            raise InputError(f"{place} has the goal {goal!r}. A goal is a word or a few.")
        if len(goal) > MAX_GOAL_CHARS:
            raise InputError(f"{place} has a goal of more than {MAX_GOAL_CHARS} characters.")


def cost(entry: Entry) -> int:
    """A row's share of the work, for the time estimate."""
    return len(entry.document.text) + 200


def chunks(entries: Iterable[Entry], most: int) -> Iterator[list[Entry]]:
    """Cut between documents, so that the rows of one document share its encoding."""
    chunk: list[Entry] = []
    documents = chars = goals = 0
    for entry in entries:
        new = not chunk or _content(entry) != _content(chunk[-1])
        if goals >= CHUNK_GOALS or (new and (documents >= most or chars >= CHUNK_CHARS)):
            yield chunk
            chunk, documents, chars, goals, new = [], 0, 0, 0, True
        chunk.append(entry)
        documents, chars = documents + new, chars + new * len(entry.document.text)
        goals += len(entry.document.goals) or 1
    if chunk:
        yield chunk


def distinct(chunk: Sequence[Entry], asking: Asking) -> list[Document]:
    """The chunk as a model sees it: each document once, with the goals of all its rows."""
    documents = []
    for (title, text), rows in groupby((e for e in chunk if not e.error), _content):
        goals = dict.fromkeys(goal for row in rows for goal in row.document.goals or [NO_GOAL])
        documents.append(Document(_capped(text, asking.max_chars), title, goals=tuple(goals)))
    return documents


def answer_chunk(model: Model, chunk: Sequence[Entry], asking: Asking) -> list[list[Answer]]:
    """The answers of each row. A row that could not be read gives failed ones."""
    documents = distinct(chunk, asking)
    found = {
        (document.title, document.text, answer.goal or None): answer
        for document, answers in zip(documents, model._answer(documents, asking), strict=True)
        for answer in answers
    }
    return [list(_row_answers(entry, found, asking)) for entry in chunk]


def _row_answers(entry: Entry, found: Mapping[Any, Answer], asking: Asking) -> Iterator[Answer]:
    document = entry.document
    key, total = str(document.id), len(document.text)
    goals: Sequence[str | None] = document.goals
    for goal in goals or [None]:
        if entry.error:
            yield Answer(key, goal, "failed", None, [], Read(0, total), entry.error)
            continue
        answer = found[document.title, _capped(document.text, asking.max_chars), goal]
        shown = answer.status == "answered" or not asking.abstain
        phrases = [p for p in answer.keyphrases if shown and (p.present or not asking.present_only)]
        yield replace(
            answer, id=key, goal=goal, keyphrases=phrases, read=Read(answer.read.chars, total)
        )


def _content(entry: Entry) -> tuple[str, str]:
    return entry.document.title, entry.document.text


def _capped(text: str, limit: int | None) -> str:
    """At most `limit` characters, without the stump of a word."""
    if limit is None or len(text) <= limit:
        return text
    starts = (i for i in range(limit, max(0, limit - 40), -1) if not text[i].isalnum())
    return text[: next(starts, limit)]


def warn_unless_english(text: str) -> None:
    """For models that know only English. It notices other scripts, not other Latin languages."""
    letters = [letter for letter in text[:2000] if letter.isalpha()]
    if 2 * sum(letter > "\u024f" for letter in letters) > len(letters):
        warnings.warn("This model knows only English, and a document is not.", stacklevel=1)
