"""A fine-tuned BART or T5 as a `Model` (MetaKP, prediction with a forced goal prefix).

Departures from the paper's release: a document is encoded once for all its goals; phrases keep
their order; with `alternatives`, decoding is not greedy; and unless the protocol is `paper`, the
whole text is read and phrases come back in its spelling.
"""

from collections.abc import Sequence
from copy import copy
from pathlib import Path
from typing import Any

import torch

from kpnb.answering.model import Asking, Model, warn_unless_english
from kpnb.hardware import autocast, choose_device, number_type
from kpnb.options import Precision
from kpnb.schema import Answer, Document, Read
from kpnb.seq2seq import checkpoint
from kpnb.seq2seq.decoding import Continuation, Generate, Request, continue_all
from kpnb.seq2seq.merging import Verdict, merge
from kpnb.seq2seq.reading import Reader
from kpnb.seq2seq.settings import Settings
from kpnb.seq2seq.vocabulary import Vocabulary
from kpnb.storage import digest
from kpnb.text.mentions import Mentions, has_words
from kpnb.text.spelling import as_generated, as_written


class Seq2SeqModel(Model):
    def __init__(
        self, network: Any, vocabulary: Vocabulary, settings: Settings, dtype: torch.dtype
    ) -> None:
        self.network, self.vocabulary, self.settings = network, vocabulary, settings
        self.reader, self.dtype = Reader(vocabulary, settings.source_tokens), dtype
        self._can_abstain, self._generates = settings.abstains, settings.generates
        self._threshold: float | None = None  # of relevance; else the likeliest token decides

    @classmethod
    def load(cls, folder: Path, device: str, precision: Precision) -> "Seq2SeqModel":
        place = choose_device(device)
        dtype = number_type(precision, place)
        network, vocabulary, record = checkpoint.load(folder)
        settings = Settings.model_validate(record["settings"])
        model = cls(network.to(place, dtype).requires_grad_(False), vocabulary, settings, dtype)
        model._threshold = record.get("threshold")
        model._identity = digest([record["files"], record["settings"], str(dtype)])
        return model

    def __repr__(self) -> str:
        return f"<kpnb model: {self.settings.base_model}, {self.settings.objective}>"

    def _judge(self) -> Model:
        if not self._can_abstain:
            return super()._judge()
        judge = copy(self)
        judge._generates = False
        return judge

    def _answer(self, documents: Sequence[Document], asking: Asking) -> list[list[Answer]]:
        sources, reads = [], []
        for document in documents:
            warn_unless_english(document.text)
            if asking.protocol == "paper":
                source, chars = self.reader.start(document)
                sources.append([source])
            else:
                chars, worded = len(document.text), has_words(document.title + document.text)
                sources.append(list(self.reader.whole(document)) if worded else [])
            reads.append(Read(chars, len(document.text)))
        generate: Generate = "relevant" if asking.abstain and self._can_abstain else "all"
        found = self.continuations(documents, sources, generate if self._generates else "none")
        spell = as_generated if asking.protocol == "paper" else as_written
        answers = []
        for document, read, goals in zip(documents, reads, found, strict=True):
            mentions, row = Mentions(document.title, document.text), []
            for goal, windows in zip(document.goals, goals, strict=True):
                verdict = merge(windows, self.vocabulary) if windows else Verdict(True, 0.0, {})
                status: Any = "abstained" if verdict.abstained and self._can_abstain else "answered"
                relevance = round(verdict.relevance, 6) if self._can_abstain else None
                row.append(
                    Answer("", goal, status, relevance, spell(verdict.phrases, mentions), read)
                )
            answers.append(row)
        return answers

    def continuations(
        self, documents: Sequence[Document], sources: Sequence[list[list[int]]], generate: Generate
    ) -> list[list[list[Continuation]]]:
        """By document, goal and window. The No-Goal baseline decodes once for all goals."""
        blind = self.settings.objective == "no_goal"
        requests = []
        for document, windows in zip(documents, sources, strict=True):
            prefixes = [
                self.vocabulary.prefix(goal) for goal in ([None] if blind else document.goals)
            ]
            requests += [Request(window, prefixes) for window in windows]
        with autocast(self.network.device, self.dtype):
            results = continue_all(
                self.network,
                self.vocabulary,
                requests,
                generate=generate,
                target_tokens=self.settings.target_tokens,
                threshold=self._threshold,
                alternatives=self.settings.alternatives,
            )
        stream, found = iter(results), []
        for document, windows in zip(documents, sources, strict=True):
            own = [next(stream) for _ in windows]
            found.append([[w[0 if blind else i] for w in own] for i in range(len(document.goals))])
        return found
