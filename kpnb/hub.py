"""Pretrained models: loading them without chatter, and telling which version was loaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import try_to_load_from_cache
from transformers.utils import logging


@contextmanager
def quietly() -> Iterator[None]:
    """Hide notices and the bar for reading weights. The bar for a download still shows."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)


def hub_revision(name: str) -> str | None:
    """The commit of a hub model that is in the cache."""
    path = None if Path(name).is_dir() else try_to_load_from_cache(name, "config.json")
    return Path(path).parent.name if isinstance(path, str) else None
