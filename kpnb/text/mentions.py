"""Where a phrase occurs in the untouched text.

Words match by their Porter stems, and a masked number matches any number. Between two words a
hyphen counts as a space; all other punctuation has to agree, so no mention crosses a full stop.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from kpnb.schema import Field, Span
from kpnb.text.stems import stem
from kpnb.text.tokens import DIGIT

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # in Chinese and Japanese each character is a word
_WORD = re.compile(rf"\[digit\]|[{_UNSPACED}]|(?:[^\W_{_UNSPACED}][\u0300-\u036f]*)+")
_SOFT = re.compile(r"[\s\-‐‑–\u00ad]+")
_NUMBER = re.compile(r"(?<=[^\W\d])[-‐‑]\d+\b")
_NEW_BLOCK = re.compile(r"\n[^\S\n]*[\n\-–]")  # a blank line, or the next item of a list


@dataclass(frozen=True)
class Mention:
    span: Span
    spelling: str
    words: tuple[str, ...]
    numbered: bool  # it stops inside a name such as `IL-6`


class Words:
    """The words of a text, and the punctuation before, between and after them."""

    def __init__(self, text: str) -> None:
        matches = list(_WORD.finditer(text))
        self.text = text
        self.starts = [match.start() for match in matches]
        self.ends = [match.end() for match in matches]
        self.words = [unicodedata.normalize("NFKC", match[0]).casefold() for match in matches]

    def gap(self, i: int) -> str:
        """The characters before word `i`."""
        start = self.ends[i - 1] if i else 0
        return self.text[start : self.starts[i]] if i < len(self.words) else self.text[start:]

    def key(self) -> tuple[str, ...]:
        """Equal for variants such as `Vaccines` and `vaccine`, but not for `C++` and `C`."""
        return (*map(stem, self.words), _marks(self.gap(len(self.words))).strip(".,:"))


class Mentions:
    """An index of one document."""

    def __init__(self, title: str, text: str) -> None:
        self._fields: dict[Field, Words] = {"title": Words(title), "text": Words(text)}
        self._places: dict[str, list[tuple[Field, int]]] = defaultdict(list)
        for field, words in self._fields.items():
            for i, word in enumerate(words.words):
                self._places[stem(word)].append((field, i))
                if word.isdecimal():
                    self._places[DIGIT].append((field, i))

    def find(self, phrase: str) -> Iterator[Mention]:
        """Every mention in reading order. Mentions do not overlap."""
        wanted = Words(phrase)
        if not wanted.words:
            return
        places = [self._places.get(stem(word), []) for word in wanted.words]
        rarest = min(range(len(places)), key=lambda i: len(places[i]))
        free = {"title": 0, "text": 0}
        for field, i in places[rarest]:
            words, first = self._fields[field], i - rarest
            if first >= free[field] and (found := _match(wanted, words, first)):
                free[field] = first + len(wanted.words)
                start, end = found
                matched = tuple(words.words[first : free[field]])
                numbered = bool(_NUMBER.match(words.text, end))
                yield Mention(Span(field, start, end), words.text[start:end], matched, numbered)


def has_words(text: str) -> bool:
    return bool(_WORD.search(text))


def _marks(gap: str) -> str:
    return _SOFT.sub("", gap).replace("’", "'")


def _match(wanted: Words, words: Words, first: int) -> tuple[int, int] | None:
    after = first + len(wanted.words)
    if after > len(words.words):
        return None
    for i, word in enumerate(wanted.words):
        found = words.words[first + i]
        if stem(word) != stem(found) and not (word == DIGIT and found.isdecimal()):
            return None
        gap = words.gap(first + i) if i else ""
        if i and (_marks(gap) != _marks(wanted.gap(i)) or _NEW_BLOCK.search(gap)):
            return None
    lead = _reach(_marks(wanted.gap(0))[::-1], words.gap(first)[::-1])
    trail = _reach(_marks(wanted.gap(len(wanted.words))), words.gap(after))
    if lead is None or trail is None:
        return None
    return words.starts[first] - lead, words.ends[after - 1] + trail


def _reach(marks: str, gap: str) -> int | None:
    """How far a phrase's outer punctuation goes into the gap beside it. Stops are optional."""
    for wanted in (marks, marks.rstrip(".,:")):
        pattern = "".join(f"[ -]{{0,2}}{re.escape(mark)}" for mark in wanted)
        if found := re.match(pattern, gap.replace("’", "'")):
            return found.end()
    return None
