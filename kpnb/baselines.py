"""The peers as models: guided KeyBERT, YAKE reranked by the goal, and TF-IDF.

None abstains. Without a goal, each gives its own plain ranking.
"""

import math
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from heapq import nlargest
from importlib import import_module
from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from kpnb.answering.model import Asking, Model, warn_unless_english
from kpnb.data.columns import Columns
from kpnb.data.datasets import dataset_name, load_labelled
from kpnb.data.documents import read_entries
from kpnb.errors import InputError
from kpnb.metrics.encoders import PEER_ENCODER, load_encoder
from kpnb.schema import Answer, Document, Read
from kpnb.storage import digest
from kpnb.text.mentions import Mentions
from kpnb.text.spelling import as_written
from kpnb.text.tokens import DIGIT, normalise

CANDIDATES = 20  # YAKE's own default
# Phrases in an answer, as `08_peers` chooses them on KPBiomed's validation data.
PHRASES = {"keybert": 10, "yake": 5, "tfidf": 9}
PLAIN_PHRASES = 5  # without a goal


class Peer(Model):
    _can_abstain = False
    _goals = "optional"
    phrases: int
    plain_phrases: int  # without a goal

    def _answer(self, documents: Sequence[Document], asking: Asking) -> list[list[Answer]]:
        if asking.protocol == "paper":
            raise InputError("protocol='paper' has no effect on a baseline: it reads all the text.")
        rows = []
        for document in documents:
            warn_unless_english(document.text)
            mentions, size = Mentions(document.title, document.text), len(document.text)
            ranked = self._rank(_joined(document), document.goals)
            best = (as_written(scores, mentions) for scores in ranked)
            pairs = [
                (goal, phrases[: self.phrases if goal else self.plain_phrases])
                for goal, phrases in zip(document.goals, best, strict=True)
            ]
            rows.append([Answer("", g, "answered", None, p, Read(size, size)) for g, p in pairs])
        return rows

    @abstractmethod
    def _rank(self, text: str, goals: Sequence[str]) -> list[dict[str, float]]:
        """For each goal, scored candidates."""


class GuidedKeyBert(Peer):
    """KeyBERT on words and pairs, seeded with the goal. A document's embeddings serve all goals."""

    def __init__(self, device: str) -> None:
        self._keybert = _optional("keybert").KeyBERT(load_encoder(PEER_ENCODER, device))

    def _rank(self, text: str, goals: Sequence[str]) -> list[dict[str, float]]:
        options = {"keyphrase_ngram_range": (1, 2)}
        if not text or not (embeddings := self._keybert.extract_embeddings(text, **options)):
            return [{} for _ in goals]
        options |= dict(zip(("doc_embeddings", "word_embeddings"), embeddings, strict=True))
        extract = self._keybert.extract_keywords
        return [
            dict(extract(text, seed_keywords=[g] if g else None, top_n=CANDIDATES, **options))
            for g in goals
        ]


class RerankedYake(Peer):
    """YAKE's candidates, ordered by their cosine with the goal."""

    def __init__(self, device: str) -> None:
        self._yake, self._encoder = _optional("yake"), load_encoder(PEER_ENCODER, device)

    def _rank(self, text: str, goals: Sequence[str]) -> list[dict[str, float]]:
        found = self._yake.KeywordExtractor(top=CANDIDATES).extract_keywords(text)
        phrases = [phrase for phrase, _ in found]
        plain = [1 / (1 + score) for _, score in found]  # YAKE's best is its lowest
        if not any(goals):
            return [dict(zip(phrases, plain, strict=True))] * len(goals)
        vectors = self._encoder.encode(
            [*goals, *phrases], normalize_embeddings=True, show_progress_bar=False
        )
        cosines = vectors[: len(goals)] @ vectors[len(goals) :].T
        rows = (row if goal else plain for goal, row in zip(goals, cosines.tolist(), strict=True))
        return [dict(zip(phrases, row, strict=True)) for row in rows]


class TfIdf(Peer):
    """Runs of up to three words without a stop word, by count times log inverse frequency.

    Frequencies come from a fixed corpus, or else from the document's own sentences, so an answer
    never depends on the other documents of a batch. Every goal gets the same list.
    """

    def __init__(self, corpus: Collection[str] | None) -> None:
        self.frequencies = None if corpus is None else _frequencies(corpus)

    def _rank(self, text: str, goals: Sequence[str]) -> list[dict[str, float]]:
        size, counts = self.frequencies or _frequencies(re.split(r"[.?!]\s", text))
        scores = {
            term: count * (1 + math.log((1 + size) / (1 + counts[term])))
            for term, count in Counter(_terms(text)).items()
        }
        return [dict(nlargest(CANDIDATES, scores.items(), lambda pair: pair[1]))] * len(goals)


def load_peer(
    name: str,
    device: str = "auto",
    *,
    phrases: int | None = None,
    corpus: Iterable[Document] | None = None,
) -> Peer:
    """`keybert`, `yake` or `tfidf`. TF-IDF's corpus can also be named: `tfidf:kpbiomed`."""
    kind, _, source = name.partition(":")
    peer: Peer
    if kind == "tfidf":
        corpus = _corpus(source) if source else corpus
        peer = TfIdf(None if corpus is None else set(map(_joined, corpus)))
    elif source:
        raise InputError(f"{kind} takes nothing after a colon.")
    else:
        peer = GuidedKeyBert(device) if kind == "keybert" else RerankedYake(device)
    peer.phrases, peer.plain_phrases = phrases or PHRASES[kind], phrases or PLAIN_PHRASES
    peer._identity = digest([kind, peer.phrases, getattr(peer, "frequencies", None)])
    return peer


def _optional(package: str) -> Any:
    try:
        return import_module(package)
    except ImportError:
        raise InputError(f"{package} is not installed. Install kpnb's 'peers' extra.") from None


def _joined(document: Document) -> str:
    """A tokenised dataset's masks become numbers again, or `digit` would be a candidate."""
    return re.sub(r"\[digit\]|<digit>", "0", f"{document.title}\n{document.text}").strip()


def _corpus(source: str) -> Iterator[Document]:
    if dataset_name(source):
        return (row.document for row in load_labelled(source, "train").instances)
    return (entry.document for entry in read_entries(Path(source), Columns()) if not entry.error)


def _frequencies(texts: Collection[str]) -> tuple[int, Counter[str]]:
    return len(texts), Counter(term for text in texts for term in set(_terms(text)))


def _terms(text: str) -> Iterator[str]:
    run: list[str] = []
    for word in normalise(text).split():
        plain = word != DIGIT and word.isalnum() and word not in ENGLISH_STOP_WORDS
        run = [*run[-2:], word] if plain else []
        yield from (" ".join(run[start:]) for start in range(len(run)))
