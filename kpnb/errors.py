"""The one error that stands for a user's mistake."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, option or name that cannot be used. The message says why, in one line."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a name outside a fixed list, with the nearest valid one."""
    names = list(valid)
    nearest = difflib.get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Valid: {', '.join(names)}.")


def first_line(error: BaseException) -> str:
    """A library's message, cut to fit in one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
