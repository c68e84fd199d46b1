"""Phrase vectors for the semantic scores."""

import zlib
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from kpnb.errors import InputError, first_line

DEFAULT_ENCODER = "sentence-transformers/all-mpnet-base-v2"
PAPER_ENCODER = "uclanlp/keyphrase-mpnet-v1"
PEER_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"  # KeyBERT's own default
TRIGRAMS = "trigrams"  # compares spelling, not meaning; needs no download, so `smoke` uses it


class Encoder:
    """Embeds each distinct phrase once, however often it is asked for."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._vectors: dict[str, np.ndarray] = {}

    def vectors(self, phrases: Iterable[str]) -> dict[str, np.ndarray]:
        """Unit vectors of at least these phrases."""
        if new := sorted(set(phrases) - self._vectors.keys()):
            rows = self.embed(new)
            self._vectors.update(
                zip(new, rows / np.linalg.norm(rows, axis=1)[:, None], strict=True)
            )
        return self._vectors

    def embed(self, phrases: list[str]) -> np.ndarray:
        if self.name != TRIGRAMS:
            return self._model.encode(phrases, batch_size=128, show_progress_bar=False)
        rows = np.zeros((len(phrases), 1024))
        for row, phrase in zip(rows, phrases, strict=True):
            for i in range(len(phrase)):
                row[zlib.crc32(f" {phrase} "[i : i + 3].encode()) % len(row)] += 1
        return rows

    @cached_property
    def _model(self) -> Any:
        return load_encoder(self.name)


def load_encoder(name: str, device: str = "auto") -> Any:
    from sentence_transformers import SentenceTransformer

    from kpnb.hardware import choose_device
    from kpnb.hub import quietly

    place = str(choose_device(device))
    try:
        with quietly():
            return SentenceTransformer(name, device=place)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the encoder {name}: {first_line(error)}") from error
