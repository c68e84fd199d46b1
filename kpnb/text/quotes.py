"""Cutting short what a text copies from a document, so that it can be kept without the document."""

import re

MOST_WORDS = 10  # longer than a keyphrase, and shorter than most sentences
_WORD = re.compile(r"\w+")


class Quotes:
    def __init__(self, source: str) -> None:
        self._runs = set(_runs(_WORD.findall(source)))

    def cut(self, text: str) -> str:
        """An ellipsis replaces all but the first `MOST_WORDS` of each copied run of words."""
        words = list(_WORD.finditer(text))
        parts, end = [], 0
        for i, run in enumerate(_runs([word[0] for word in words]), MOST_WORDS):
            if run in self._runs:
                if words[i - 1].end() > end:
                    parts += [text[end : words[i - 1].end()], " …"]
                end = words[i].end()
        return "".join([*parts, text[end:]])


def _runs(words: list[str]) -> list[tuple[str, ...]]:
    folded = [word.casefold() for word in words]
    return list(zip(*(folded[i:] for i in range(MOST_WORDS + 1)), strict=False))
