"""Whole words as ids. A source's other words get temporary ids, so that they can be copied."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from kpnb.text.words import UNKNOWN

SPECIAL = ("<pad>", UNKNOWN, "<bos>", "<eos>", "<sep>", "<peos>", "<null>")
PAD, UNK, BOS, EOS, SEP, _, NULL = range(len(SPECIAL))
MOST_TEMPORARY = 1000


@dataclass(frozen=True, slots=True)
class Source:
    """The title's ids, of which there are `title`, and then the body's."""

    ids: np.ndarray
    title: int


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._ids = {word: number for number, word in enumerate(words)}

    def __len__(self) -> int:
        return len(self.words)

    @classmethod
    def of(cls, texts: Iterable[Iterable[str]], size: int) -> "Vocabulary":
        counts: Counter[str] = Counter()
        for text in texts:
            counts.update(text)
        del counts[UNKNOWN]
        return cls([*SPECIAL, *(word for word, _ in counts.most_common(size - len(SPECIAL)))])

    def source(
        self, title: Sequence[str], body: Sequence[str], *, copies_title: bool
    ) -> tuple[Source, dict[str, int]]:
        """The source, and its temporary ids. Without a body, the title serves as one too."""
        body = body or title
        copyable = [*title, *body] if copies_title else body
        new = list(dict.fromkeys(word for word in copyable if word not in self._ids))
        temporary = {word: len(self) + i for i, word in enumerate(new[:MOST_TEMPORARY])}
        ids = np.array(self.ids([*title, *body], temporary), np.int32)
        return Source(ids, len(title)), temporary

    def ids(self, words: Iterable[str], temporary: dict[str, int]) -> tuple[int, ...]:
        return tuple(self._ids.get(word) or temporary.get(word, UNK) for word in words)
