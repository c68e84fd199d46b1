"""The list that `predict` returns, and answers as rows of a table."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from kpnb.answering.page import fragment
from kpnb.schema import Answer, Document

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = (
    *("id", "goal", "status", "relevance", "rank", "keyphrase", "score", "present", "mentions"),
    *("read_chars", "total_chars", "error"),
)
SHOWN_DOCUMENTS = 20


class Answers(list[Answer]):
    """A list of answers that Jupyter shows as highlighted text."""

    def __init__(self, answers: Iterable[Answer] = ()) -> None:
        super().__init__(answers)
        self._rows: list[tuple[Document, list[Answer]]] = []

    def _add(self, document: Document, answers: list[Answer]) -> None:
        self.extend(answers)
        self._rows.append((document, answers))

    def to_frame(self) -> "pd.DataFrame":
        """One row for each phrase, and one for each answer that has none."""
        import pandas as pd

        frame = pd.DataFrame([row for answer in self for row in tidy(answer)], columns=COLUMNS)
        return frame.astype({"rank": "Int64", "mentions": "Int64", "present": "boolean"})

    def _repr_html_(self) -> str | None:
        unchanged = self == [answer for _, answers in self._rows for answer in answers]
        return fragment(self._rows, SHOWN_DOCUMENTS) if self and unchanged else None


def tidy(answer: Answer) -> Iterator[list[Any]]:
    """The answer's rows, in the order of `COLUMNS`."""
    head = [answer.id, answer.goal, answer.status, answer.relevance]
    tail = [answer.read.chars, answer.read.total, answer.error]
    for rank, phrase in enumerate(answer.keyphrases, 1):
        yield [*head, rank, phrase.text, phrase.score, phrase.present, len(phrase.spans), *tail]
    if not answer.keyphrases:
        yield [*head, *[None] * 5, *tail]
