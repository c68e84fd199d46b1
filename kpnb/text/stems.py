"""The one matcher: two phrases are the same when their Porter stems are."""

from collections.abc import Callable
from functools import cache, lru_cache


@cache
def _porter() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer  # importing NLTK takes a second

    return PorterStemmer().stem


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    return _porter()(word)


def stems(phrase: str) -> tuple[str, ...]:
    """Lower-case, split at white space and stem each token."""
    return tuple(stem(word) for word in phrase.lower().split())
