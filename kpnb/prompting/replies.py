"""From a reply to its phrases (MetaKP, cleaning the output of a prompted model).

Departures from the paper: markup and a line that only introduces the list are stripped first; a
comma between digits does not split a name; and a refusal has no phrases.
"""

import re

from kpnb.chat.messages import spoken

_FENCE = re.compile(r"```(?:[a-z]*[ \t]*(?=\n))?")
_HEADING = re.compile(r"#{1,6} .*|.*:")
_BULLET = re.compile(r"^(?:[*•·▪‣+>–—](?:\s+|$)|•|\(?\d{1,2}[.)](?:\s+|$))+")
_EMPHASIS = re.compile(r"\*\*|`|(?<!\w)__|__(?!\w)")
_INTRODUCTION = re.compile(r"^[^:,]{0,120}\bkey ?(?:phrase|word)s\b[^:,]{0,120}:\s")
_QUOTED = re.compile(r"\[?\s*[\"“'](.+?)[\"”']\s*[\].]?")
_SPLIT = re.compile(r"(?<!\d),|,(?!\d)|\n")
_LABEL = r"(?:(?:present|absent)(?: keyphrases?)?|keyphrases?)"
_LABELS = re.compile(rf"^{_LABEL} ?:|: ?{_LABEL}$")
_REFUSAL = re.compile(
    r"\W*(?:(?:none|n/a|nothing|not applicable)\W*$|none (?:of|found|are)\b|sorry[,. ]"
    r"|unfortunately\b|i(?:['’]m| am) (?:sorry|afraid|unable)|i (?:apologi[sz]e|cannot|can['’]t)"
    r"|there (?:are|is|were) no(?:ne)?\b|no (?:\w+ ){0,3}key ?(?:phrase|word)s?\b"
    r"|th(?:e|is) (?:\w+ )?(?:document|text) (?:does not|doesn['’]t|(?:has|contains) no\b))"
)


def refuses(reply: str) -> bool:
    return bool(_REFUSAL.match(spoken(reply).lower()))


def phrases(reply: str, *, cut: bool = False) -> list[str]:
    """Lower-cased, in order and without repeats. If the reply was `cut`, its last piece goes."""
    if refuses(reply):
        return []
    text = _FENCE.sub("\n", spoken(reply).lower())
    if cut and not reply.rstrip(" ").endswith("\n"):
        text = text[: max((mark.start() for mark in _SPLIT.finditer(text)), default=0)]
    lines = (_BULLET.sub("", _EMPHASIS.sub("", line).strip()) for line in text.splitlines())
    kept = (_INTRODUCTION.sub("", line) for line in lines if not _HEADING.fullmatch(line))
    pieces = [_BULLET.sub("", piece.strip()) for line in kept for piece in _SPLIT.split(line)]
    quoted = [_QUOTED.fullmatch(piece) for piece in pieces if piece not in ("", "[", "]")]
    if all(quoted):  # a list of strings; a lone pair of quotation marks is part of its phrase
        pieces = [match[1] for match in filter(None, quoted)]
    bare = (_LABELS.sub("", piece.lstrip("- \t")).strip() for piece in pieces)
    return list(dict.fromkeys(p for p in bare if p and not re.fullmatch(_LABEL, p)))
