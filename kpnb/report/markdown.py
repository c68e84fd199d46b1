"""Tables and numbers as the report prints them."""

import re
from collections.abc import Iterable, Mapping, Sequence

NOT_RUN = "not run"


def table(header: Sequence[str], rows: Iterable[Sequence[object]], words: int = 1) -> str:
    """The first `words` columns are set left, and the others right."""
    rule = ["---" if i < words else "--:" for i in range(len(header))]
    padded = ([*row, *[""] * (len(header) - len(row))] for row in rows)
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, rule, *padded))


def plain(text: object) -> str:
    """Text that a model wrote stays text."""
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(str(text).split()))


def spread(value: float, low: float, high: float) -> str:
    return f"{value:.3f}&nbsp;±{(high - low) / 2:.3f}"


def signed(value: float, digits: int = 3) -> str:
    return f"{value:+.{digits}f}".replace("-", "−")


def gap(difference: Mapping[str, float], digits: int = 3) -> str:
    value, low, high = (signed(difference[key], digits) for key in ("value", "low", "high"))
    return f"{value} ({low} to {high})"
