"""A raw document as sources for the network, and the network's phrases back in its words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from kpnb.schema import Document
from kpnb.tatrans.examples import READ_WORDS, TRAINING_WORDS
from kpnb.text import tokens
from kpnb.text.windows import windows
from kpnb.text.words import DIGIT, is_chinese, joined, located, title_words

Part = tuple[list[str], list[str]]  # a title's words and a body's


class Reading:
    def __init__(self, document: Document) -> None:
        self.chinese = is_chinese(document.title, document.text)
        self._texts = document.title, document.text
        self._located = [list(located(text, self.chinese)) for text in self._texts]
        self.title = title_words(document.title, self.chinese)
        self.body = [word for word, _, _ in self._located[1]]

    def start(self) -> tuple[list[Part], int]:
        """The papers' protocol: one source, and how many characters of the text it holds."""
        cut = len(self.body) > READ_WORDS
        read = self._located[1][READ_WORDS - 1][2] if cut else len(self._texts[1])
        part = self.title[: READ_WORDS // 2], self.body[:READ_WORDS]
        return [part] if any(part) else [], read

    def whole(self) -> Iterator[Part]:
        """Sources no longer than in training. Each has the title, unless that is very long."""
        title, body = self.title, self.body
        if len(title) > TRAINING_WORDS // 4:
            title, body = [], title + body
        if title or body:
            ends = [word in ".。?!？！" for word in body]
            yield from ((title, body[w]) for w in windows(ends, TRAINING_WORDS - len(title)))

    @cached_property
    def _places(self) -> dict[str, list[tuple[int, int]]]:
        places = defaultdict(list)
        for field, found in enumerate(self._located):
            for i, (word, _, _) in enumerate(found):
                places[word].append((field, i))
        return places

    def spelled(self, phrase: Sequence[str]) -> str:
        """With the numbers and marks that tokenising dropped, as in `TCP/IP` and `COVID-19`."""
        spellings: Counter[str] = Counter()
        rarest = min(range(len(phrase)), key=lambda i: len(self._places[phrase[i]]))
        for field, i in self._places[phrase[rarest]] if set(phrase) != {DIGIT} else ():
            run = self._located[field][max(0, i - rarest) : i - rarest + len(phrase)]
            if [word for word, _, _ in run] == list(phrase):
                spellings[" ".join(self._texts[field][run[0][1] : run[-1][2]].lower().split())] += 1
        best = max(spellings, key=spellings.__getitem__, default=joined(phrase))
        return best if spellings and DIGIT not in best else best.replace(DIGIT, tokens.DIGIT)
