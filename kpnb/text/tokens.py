"""MetaKP's text form: lower case, split at punctuation, free-standing numbers masked."""

import re
from collections.abc import Iterator

DIGIT = "[digit]"
TITLE_END = "[sep]"

# A mask is one token, so that text which is already in this form stays as it is. A combining
# accent belongs to its word.
_TOKEN = re.compile(r"(?<!\S)\[digit\](?!\S)|\w[\w\u0300-\u036f]*|[^\w\s]+")


def tokens(text: str) -> Iterator[tuple[str, int]]:
    """Each token in the normal form, with the offset in `text` at which it ends."""
    for match in _TOKEN.finditer(text):
        yield DIGIT if match[0].isdecimal() else match[0].lower(), match.end()


def normalise(text: str) -> str:
    """`Point-of-care COVID-19 tests` becomes `point - of - care covid - [digit] tests`."""
    return " ".join(token for token, _ in tokens(text))


def untokenise(phrase: str) -> str:
    """Close the gaps around punctuation: `crohn ' s ( cd )` becomes `crohn's (cd)`."""
    phrase = re.sub(r"(?<=\d) ([,:]) (?=\d)", r"\1", phrase)
    phrase = re.sub(r"(?<=\b\w) & (?=\w\b)", "&", phrase)
    phrase = re.sub(r" ?(\S*[-‐‑–/*@]\S*) ?", r"\1", phrase)
    phrase = re.sub(r" ?(['’]) (?=\w\b)|(?<=\b\w) (['’]) ", r"\1\2", phrase)
    phrase = re.sub(r" \. (?=\w\b|(?:com|org|net|js)\b)", ".", phrase)
    return re.sub(r" (?=[.,:;!?%+)\]'’])|(?<=[(\[$#]) ", "", phrase)
