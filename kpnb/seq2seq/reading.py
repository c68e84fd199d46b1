"""A raw document as the encoder's input: its first tokens, or all of it in windows."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from kpnb.schema import Document
from kpnb.seq2seq.vocabulary import Vocabulary
from kpnb.text.tokens import TITLE_END, tokens
from kpnb.text.windows import windows


class Reader:
    """Tokenises word by word, which gives the ids of the whole text and each word's offset."""

    def __init__(self, vocabulary: Vocabulary, source_tokens: int) -> None:
        self._vocabulary = vocabulary
        self._room = source_tokens - len(vocabulary.framed([]))
        self._ids = lru_cache(100_000)(vocabulary.encode)

    def start(self, document: Document) -> tuple[list[int], int]:
        """The one source of the papers' protocol, and how many characters of the text it holds."""
        ids, read = self._head(document), 0
        for word, end in tokens(document.text):
            ids += self._ids(word)
            if len(ids) > self._room:
                return self._vocabulary.framed(ids[: self._room]), read
            read = end
        return self._vocabulary.framed(ids[: self._room]), len(document.text)

    def whole(self, document: Document) -> Iterator[list[int]]:
        """Sources that cover the text. Each begins with the title, unless that is very long."""
        head, ids = self._head(document, composed=True), []
        if len(head) > self._room // 4:
            head, ids = [], head
        ends = [False] * len(ids)
        for word, _ in tokens(unicodedata.normalize("NFC", document.text)):
            ids += self._ids(word)
            ends += [False] * (len(ids) - len(ends))
            if ends and not set(word).isdisjoint(".?!。"):
                ends[-1] = True
        for window in windows(ends, self._room - len(head)):
            yield self._vocabulary.framed(head + ids[window])

    def _head(self, document: Document, *, composed: bool = False) -> list[int]:
        title = unicodedata.normalize("NFC", document.title) if composed else document.title
        return [i for word, _ in [*tokens(title), (TITLE_END, 0)] for i in self._ids(word)]
