"""The text form of Chan et al. (2019), which TAtrans and the exact-match scores use.

English is lower-cased and split at every character but letters and digits. The marks
`_ < > , ( ) . ' %` stay as tokens, and a token of digits is masked. Chinese is segmented by Jieba,
and keeps all its marks.
"""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

DIGIT, UNKNOWN = "<digit>", "<unk>"

_HAN = "\u3400-\u9fff"
_MASKS = f"{DIGIT}|{UNKNOWN}"  # one token each, so that text in this form stays as it is
_ENGLISH = re.compile(rf"{_MASKS}|[^\W_]+(?:[\u0300-\u036f]+[^\W_]*)*|[_<>,().'’%]")
_PIECE = re.compile(rf"({_MASKS})|(?:(?!{_MASKS})\S)+")
_BESIDE_HAN = re.compile(rf"(?<=[{_HAN}]) | (?=[{_HAN}])")
_ASIDE = re.compile(r"[(（][^()（）]*[)）]")


def is_chinese(title: str, text: str) -> bool:
    """A Chinese abstract may be half Latin letters, and an English one may quote a character."""
    start = title[:200] + text[:800]
    if start.isascii():
        return False
    return 5 * len(re.findall(f"[{_HAN}]", start)) > sum(map(str.isalpha, start))


def located(text: str, chinese: bool) -> Iterator[tuple[str, int, int]]:
    """Each token, with its start and end in `text`."""
    for match in (_PIECE if chinese else _ENGLISH).finditer(text):
        start = match.start()
        for word in _segmenter()(match[0]) if chinese and not match[1] else [match[0]]:
            yield _plain(word), start, (start := start + len(word))


def words(text: str, chinese: bool) -> list[str]:
    if chinese:
        return [word for word, _, _ in located(text, chinese)]
    return list(map(_plain, _ENGLISH.findall(text)))


def title_words(title: str, chinese: bool) -> list[str]:
    found = words(title, chinese)
    return [*found, "."] if found and found[-1] != "." else found


def phrase_words(phrase: str, chinese: bool) -> list[str]:
    """Without its parenthesised parts. A Chinese phrase is split alike however it was spaced."""
    bare = _ASIDE.sub(" ", phrase)
    return words(joined(bare.split()) if chinese else bare, chinese)


def joined(tokens: Sequence[str]) -> str:
    """With spaces, except beside a Chinese character."""
    return _BESIDE_HAN.sub("", " ".join(tokens))


def position(run: Sequence[str], tokens: Sequence[str]) -> int:
    """The character at which `run` first occurs in the spaced `tokens`, or -1."""
    return f" {' '.join(tokens)} ".find(f" {' '.join(run)} ")


def _plain(word: str) -> str:
    return DIGIT if word.isdecimal() else "'" if word == "’" else word.lower()


@cache
def _segmenter() -> Callable[[str], Iterator[str]]:
    import jieba

    jieba.setLogLevel(logging.WARNING)
    return jieba.Tokenizer().cut
