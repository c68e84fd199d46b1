"""Keyphrases of the kind you ask for. The names in `__all__` are public; submodules are not."""

from kpnb.answering.answers import Answers
from kpnb.answering.model import Model
from kpnb.api import finetune, load, score
from kpnb.errors import InputError
from kpnb.schema import Answer, Document, Keyphrase, Read, Span

__version__ = "0.1.0"
__all__ = [
    "Answer",
    "Answers",
    "Document",
    "InputError",
    "Keyphrase",
    "Model",
    "Read",
    "Span",
    "finetune",
    "load",
    "score",
]
