"""Cutting a long text into windows that a model can read."""

import math
from collections.abc import Iterator, Sequence


def windows(sentence_ends: Sequence[bool], room: int) -> Iterator[slice]:
    """Cover the tokens with windows of about equal size, each of at most `room`.

    A window ends with a sentence if one ends in its last third. If none does, the next window
    starts a little earlier, so that a phrase across the cut is read whole.
    """
    start, total = 0, len(sentence_ends)
    while total - start > room:
        even = math.ceil((total - start) / math.ceil((total - start) / room))
        cuts = [i for i in range(start + even * 2 // 3, start + room) if sentence_ends[i]]
        if cuts:
            end = next((i for i in cuts if i + 1 >= start + even), cuts[-1]) + 1
            yield slice(start, end)
            start = end
        else:
            overlap = room // 16
            end = start + min(room, even + overlap)
            yield slice(start, end)
            start = end - overlap
    yield slice(start, total)
