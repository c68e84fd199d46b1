"""The types that flow through kpnb: file -> Document -> Model -> Answer -> score."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import groupby
from typing import Any, Literal

NOT_APPLICABLE = "<n/a>"

Field = Literal["title", "text"]
Status = Literal["answered", "abstained", "failed"]
_OPTIONAL = ("error", "judgement", "samples", "cut")


@dataclass(frozen=True)
class Document:
    """A text to ask about. Its own `goals`, if any, replace those given to `predict`."""

    text: str
    title: str = ""
    id: str | None = None
    goals: Sequence[str] = ()


@dataclass(frozen=True)
class Span:
    """One mention: `getattr(document, field)[start:end]`, counted in code points."""

    field: Field
    start: int
    end: int


@dataclass(frozen=True)
class Keyphrase:
    """A higher `score` is better. A phrase that the document lacks has no `spans`."""

    text: str
    score: float
    spans: list[Span] = field(default_factory=list)

    @property
    def present(self) -> bool:
        return bool(self.spans)


@dataclass(frozen=True)
class Read:
    """The model saw the first `chars` of the text's `total` characters."""

    chars: int
    total: int


@dataclass(frozen=True)
class Answer:
    """What a model says about one document and one goal. Only a failed answer has an `error`.

    A prompted model adds its raw replies: its `judgement` of relevance, its `samples`, and the
    indices of those that the token limit `cut`.
    """

    id: str
    goal: str | None
    status: Status
    relevance: float | None
    keyphrases: list[Keyphrase]
    read: Read
    error: str | None = None
    judgement: str | None = None
    samples: list[str] = field(default_factory=list)
    cut: list[int] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """The answer as a line of JSON Lines holds it."""
        return {key: value for key, value in asdict(self).items() if key not in _OPTIONAL or value}

    @classmethod
    def from_dict(cls, line: dict[str, Any]) -> "Answer":
        """The reverse of `to_dict`. Unknown keys are ignored."""
        phrases = [
            Keyphrase(
                p["text"], p["score"], [Span(s["field"], s["start"], s["end"]) for s in p["spans"]]
            )
            for p in line["keyphrases"]
        ]
        read = Read(line["read"]["chars"], line["read"]["total"])
        plain = {key: line[key] for key in ("id", "goal", "status", "relevance")}
        plain |= {key: line[key] for key in _OPTIONAL if key in line}
        return cls(**plain, keyphrases=phrases, read=read)


@dataclass(frozen=True)
class Instance:
    """One labelled row: a document, a goal and the reference keyphrases."""

    id: str
    title: str
    text: str
    goal: str | None
    keyphrases: tuple[str, ...]

    @property
    def relevant(self) -> bool:
        return self.keyphrases != (NOT_APPLICABLE,)

    @property
    def document(self) -> Document:
        return Document(self.text, self.title, self.id, (self.goal,) if self.goal else ())


def by_document(instances: Iterable[Instance]) -> list[Sequence[Instance]]:
    """Group consecutive rows that have the same title and text."""
    return [list(rows) for _, rows in groupby(instances, lambda row: (row.title, row.text))]


def pooled(instances: Iterable[Instance]) -> list[Instance]:
    """One row for each document, with the keyphrases of all its goals."""
    found: dict[tuple[str, str], Instance] = {}
    for row in instances:
        key = row.id.rsplit("mkp", 1)[0] if row.goal else row.id
        first = found.get((row.title, row.text), replace(row, id=key, goal=None, keyphrases=()))
        phrases = (*first.keyphrases, *row.keyphrases * row.relevant)
        found[row.title, row.text] = replace(first, keyphrases=tuple(dict.fromkeys(phrases)))
    return list(found.values())
