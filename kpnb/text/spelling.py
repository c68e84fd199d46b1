"""From a model's phrases to the user's words: spelling, spans and merged variants."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from kpnb.schema import Keyphrase, Span
from kpnb.text.mentions import Mention, Mentions, Words, has_words
from kpnb.text.tokens import DIGIT, TITLE_END, untokenise

# `type [digit] diabetes` can stand for several phrases of a document. The commonest are kept.
READINGS = 2
_MASK = re.compile(r"\[ ?digit ?\]")


def as_generated(phrases: Mapping[str, float], mentions: Mentions) -> list[Keyphrase]:
    """The papers' protocol: each phrase as the model wrote it, in its order."""
    return [
        Keyphrase(phrase, round(score, 4), [mention.span for mention in mentions.find(phrase)])
        for phrase, score in phrases.items()
    ]


def as_written(phrases: Mapping[str, float], mentions: Mentions) -> list[Keyphrase]:
    """Phrases in the document's spelling, best first, with variants merged."""
    merged: dict[tuple[str, ...], Keyphrase] = {}
    for phrase, score in sorted(phrases.items(), key=lambda pair: -pair[1]):
        bare = _MASK.sub(DIGIT, phrase).split(TITLE_END)[0].strip()
        for text, spans in _readings(bare, mentions):
            key = Words(text).key()
            if key not in merged or (spans and not merged[key].spans):
                merged[key] = Keyphrase(text, merged[key].score if key in merged else score, spans)
    return [Keyphrase(p.text, round(p.score, 4), p.spans) for p in merged.values()]


def _readings(phrase: str, mentions: Mentions) -> Iterator[tuple[str, list[Span]]]:
    if not has_words(phrase.replace(DIGIT, "")):
        return  # a bare mask does not say which number is meant
    found, by_numbers = list(mentions.find(phrase)), defaultdict(list)
    if found and all(mention.numbered for mention in found):  # `covid`, if always `COVID-19`
        phrase = f"{phrase} - {DIGIT}"
        found = list(mentions.find(phrase)) or found
    for mention in found:
        by_numbers[tuple(filter(str.isdecimal, mention.words))].append(mention)
    for group in sorted(by_numbers.values(), key=len, reverse=True)[:READINGS]:
        yield _spelling(phrase, group), [mention.span for mention in group]
    if by_numbers:
        return
    if DIGIT in phrase:
        yield from _readings(_unmasked(phrase, mentions), mentions)
    elif "[" not in phrase or "]" in phrase:  # else a mask that the token limit cut short
        yield untokenise(phrase), []


def _spelling(phrase: str, group: Sequence[Mention]) -> str:
    """The commonest spelling, preferring the model's own word forms, then the body's case."""
    words = tuple(Words(phrase).words)
    counts = Counter(mention.spelling for mention in group)
    best = max(group, key=lambda m: (m.words == words, m.span.field == "text", counts[m.spelling]))
    return " ".join(best.spelling.split())


def _unmasked(phrase: str, mentions: Mentions) -> str:
    """Settle the first mask of an absent phrase, or give an empty string if it cannot be.

    The mask takes the number that the document has beside the same word. Failing that, it is
    dropped from either end of the phrase.
    """
    parts = Words(phrase)
    i = parts.words.index(DIGIT)
    before, after = phrase[: parts.starts[i]], phrase[parts.ends[i] :]
    for left, right in ((i - 1, i), (i, i + 1)):
        if left >= 0 and right < len(parts.words):
            for mention in mentions.find(phrase[parts.starts[left] : parts.ends[right]]):
                if (number := mention.words[i - left]).isdecimal():
                    return before + number + after
    if i == 0:
        return phrase[parts.starts[1] :]
    return phrase[: parts.ends[i - 1]] if i == len(parts.words) - 1 else ""
