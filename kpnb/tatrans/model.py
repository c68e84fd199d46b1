"""A trained TAtrans or baseline as a `Model`. It takes no goals and never abstains.

Unless the protocol is `paper`, a long text is read in windows, and phrases come back in its
spelling, best first.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from heapq import nlargest
from pathlib import Path

import pandas as pd
import torch

from kpnb.answering.model import Asking, Model
from kpnb.errors import InputError
from kpnb.hardware import autocast, choose_device, number_type
from kpnb.options import Precision
from kpnb.schema import Answer, Document, Keyphrase, Read
from kpnb.storage import digest
from kpnb.tatrans import checkpoint
from kpnb.tatrans.examples import SLOTS
from kpnb.tatrans.network import Network, Sources
from kpnb.tatrans.reading import Part, Reading
from kpnb.tatrans.search import generate
from kpnb.tatrans.transformer import Transformer
from kpnb.tatrans.vocabulary import UNK, Vocabulary
from kpnb.text.mentions import Mentions
from kpnb.text.spelling import as_written
from kpnb.text.stems import stem
from kpnb.text.words import position

ROWS_AT_ONCE = 256  # beams or slots
DOCUMENTS_AT_ONCE = 32

Words = tuple[str, ...]
Scored = list[tuple[Words, float]]


class TatransModel(Model):
    _can_abstain = False
    _goals = "none"
    _chunk_documents = 128

    def __init__(
        self, network: Network, vocabulary: Vocabulary, dtype: torch.dtype, kept: Sequence[int] = ()
    ) -> None:
        """`kept` is how many present and absent phrases a tuned CopyRNN gives."""
        self.network, self.vocabulary, self.settings = network, vocabulary, network.settings
        self.dtype, self.kept = dtype, kept

    @classmethod
    def load(cls, folder: Path, device: str, precision: Precision) -> "TatransModel":
        place = choose_device(device)
        network, vocabulary, record = checkpoint.load(folder)
        model = cls(network.to(place), vocabulary, number_type(precision, place), record["kept"])
        model._identity = digest(
            [record["files"], record["settings"], model.kept, str(model.dtype)]
        )
        return model

    def __repr__(self) -> str:
        return f"<kpnb model: {self.settings.title}>"

    def _answer(self, documents: Sequence[Document], asking: Asking) -> list[list[Answer]]:
        readings, paper = list(map(Reading, documents)), asking.protocol == "paper"
        parts = [reading.start()[0] if paper else list(reading.whole()) for reading in readings]
        stream, answers = iter(self.generated([part for own in parts for part in own])), []
        for document, reading, own in zip(documents, readings, parts, strict=True):
            scores = _merged([self._distinct(next(stream), part) for part in own])
            mentions, size = Mentions(document.title, document.text), len(document.text)
            spelled = {words: reading.spelled(words) for words in scores}
            if paper:
                phrases = [
                    Keyphrase(
                        " ".join(words),
                        round(score, 4),
                        [m.span for m in mentions.find(spelled[words])],
                    )
                    for words, score in scores.items()
                ]
            else:
                phrases = as_written({spelled[w]: s for w, s in reversed(scores.items())}, mentions)
            read = Read(reading.start()[1] if paper else size, size)
            answers.append([Answer("", None, "answered", None, phrases, read)])
        return answers

    def generated(self, parts: Sequence[Part]) -> list[Scored]:
        """What the decoder writes for each source, repeats included."""
        copies, rows = (
            self.settings.copies_title,
            SLOTS if self.settings.slots else self.settings.beam,
        )
        size = max(1, min(DOCUMENTS_AT_ONCE, ROWS_AT_ONCE // rows))
        order = sorted(range(len(parts)), key=lambda i: sum(map(len, parts[i])))
        found: list[Scored] = [[] for _ in parts]
        for batch in (order[start : start + size] for start in range(0, len(order), size)):
            encoded = [self.vocabulary.source(*parts[i], copies_title=copies) for i in batch]
            with autocast(self.network.device, self.dtype):
                results = generate(self.network, [source for source, _ in encoded])
            for i, (_, temporary), phrases in zip(batch, encoded, results, strict=True):
                title, body = parts[i]
                source, names = title + (body or title), [*self.vocabulary.words, *temporary]
                found[i] = [
                    (
                        tuple(source[t.attended] if t.id == UNK else names[t.id] for t in p.tokens),
                        p.score,
                    )
                    for p in phrases
                ]
        return found

    def _distinct(self, phrases: Scored, part: Part) -> dict[Words, float]:
        """Without variants of an earlier phrase, and cut as CopyRNN's ranking has to be."""
        first: dict[Words, tuple[Words, float]] = {}
        for words, score in phrases:
            first.setdefault(tuple(map(stem, words)), (words, score))
        keys = list(first)[: self.settings.phrases or None]
        if self.kept:
            source = [" ".join(map(stem, part[0] + part[1]))]
            absent = [key for key in keys if position(key, source) < 0]
            present = [key for key in keys if key not in absent]
            keys = [key for key in keys if key in present[: self.kept[0]] + absent[: self.kept[1]]]
        return dict(first[key] for key in keys)

    @torch.inference_mode()
    def title_weights(self, document: Document) -> pd.DataFrame:
        """The title attention of the paper's Figure 5, with a row for each title word."""
        network, reading = self.network, Reading(document)
        if not isinstance(network, Transformer) or network.title_attention is None:
            raise InputError(f"{self.settings.title} has no title attention.")
        title, body = reading.title, reading.body or reading.title
        source, _ = self.vocabulary.source(title, body, copies_title=False)
        sources = Sources.of([source], network.device)
        weights = network.title_attention.weights(network.states(sources), sources)[0].cpu()
        return pd.DataFrame(weights[: len(title), sources.body[0].cpu()].numpy(), title, body)


def _merged(windows: Sequence[dict[Words, float]]) -> dict[Words, float]:
    """The phrases with the most votes over all windows, as many as there are slots."""
    if len(windows) == 1:
        return windows[0]
    votes = defaultdict(list)
    for window in windows:
        for words, score in window.items():
            votes[words].append(score)
    best = nlargest(SLOTS, votes, lambda words: sum(votes[words]))
    return {words: 1 - math.prod(1 - vote for vote in votes[words]) for words in best}
