"""The first sentences of a text, raw or in MetaKP's tokenised form."""

import re
from itertools import islice

# A stop after a lone letter or a masked number is in an abbreviation or a decimal: `u . s .`.
_END = re.compile(
    r"(?<!\b[^\W\d])(?<!\b[^\W\d] )(?<!\b(?:Dr|Mr|Ms|St|al|vs))(?<!\bMrs)"
    r"[.?!][\"'”’)]*(?= (?!\[digit\])|[\n\r\t]|\Z)|[。？！]"
)


def opening(text: str, sentences: int) -> str:
    end = next(islice(_END.finditer(text), sentences - 1, None), None)
    return text[: end.end()] if end else text
