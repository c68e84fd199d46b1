"""A labelled document as ids, and the decoder's target for each system."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from kpnb.schema import Instance
from kpnb.tatrans.settings import Settings
from kpnb.tatrans.vocabulary import EOS, NULL, SEP, Source, Vocabulary
from kpnb.text.stems import stem
from kpnb.text.words import is_chinese, phrase_words, position, title_words, words

TRAINING_WORDS, TRAINING_PHRASES = 400, 14  # a training document with more is skipped
READ_WORDS = 2000  # of a validation or test document
SLOTS, SLOT_STEPS = 20, 6
HALF = SLOTS // 2

Target = tuple[int, ...]  # a phrase and its closing token


@dataclass(frozen=True, slots=True)
class Tokenised:
    title: list[str]
    body: list[str]
    phrases: list[tuple[str, ...]]

    @classmethod
    def of(cls, row: Instance) -> "Tokenised":
        chinese = is_chinese(row.title, row.text)
        phrases = dict.fromkeys(tuple(phrase_words(p, chinese)) for p in row.keyphrases)
        title, body = title_words(row.title, chinese), words(row.text, chinese)
        return cls(title, body, list(filter(None, phrases)))

    @property
    def usable(self) -> bool:
        return bool(self.phrases and (self.title or self.body))

    @property
    def trainable(self) -> bool:
        short = len(self.title) + len(self.body) <= TRAINING_WORDS
        return self.usable and short and len(self.phrases) <= TRAINING_PHRASES

    def __iter__(self) -> Iterator[str]:
        for part in (self.title, self.body, *self.phrases):
            yield from part


@dataclass(frozen=True, slots=True)
class Example:
    """For the `set` decoder, `targets` has ten present and then ten absent ones, in any order."""

    source: Source
    targets: tuple[Target, ...]
    present: tuple[bool, ...]

    @property
    def label_count(self) -> int:
        return sum(map(len, self.targets))

    @property
    def token_count(self) -> int:
        return len(self.source.ids)


def build_examples(
    documents: Iterable[Tokenised], vocabulary: Vocabulary, settings: Settings
) -> list[Example]:
    examples = []
    for document in documents:
        title, body = document.title[: READ_WORDS // 2], document.body[:READ_WORDS]
        source, temporary = vocabulary.source(title, body, copies_title=settings.copies_title)
        stemmed = [" ".join(map(stem, document.title + document.body))]
        placed = [
            (position(list(map(stem, phrase)), stemmed), vocabulary.ids(phrase, temporary))
            for phrase in document.phrases
        ]
        if settings.order == "present_first":
            placed.sort(key=lambda pair: (pair[0] < 0, pair[0]))
        phrases = [(ids, place >= 0) for place, ids in placed]
        targets, present = zip(*_targets(phrases, settings), strict=True)
        examples.append(Example(source, targets, present))
    return examples


def _targets(
    phrases: Sequence[tuple[Target, bool]], settings: Settings
) -> Iterator[tuple[Target, bool]]:
    if settings.slots:
        for side in (True, False):
            own = [(*ids, EOS) for ids, kind in phrases if kind == side and len(ids) < SLOT_STEPS]
            yield from ((target, side) for target in (own + [(NULL,)] * HALF)[:HALF])
        return
    kept = phrases[:SLOTS]
    for number, (ids, present) in enumerate(kept, 1):
        yield (*ids, EOS if settings.separate or number == len(kept) else SEP), present
