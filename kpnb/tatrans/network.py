"""What the networks share: batches of sources, word embeddings and the decoder's interface.

A document is encoded once. All that is decoded for it (slots, beams or phrases) lies along an axis
of rows, and attends to that one encoding.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from kpnb.tatrans.pointer import Pointer, Steps
from kpnb.tatrans.settings import Settings
from kpnb.tatrans.vocabulary import PAD, UNK, Source

Cache = dict[int, Tensor]  # each value has a row's past on its first axis


@dataclass
class Sources:
    ids: Tensor  # documents, words
    title: Tensor  # True on the title's words
    body: Tensor

    @classmethod
    def of(cls, sources: Sequence[Source], device: torch.device) -> "Sources":
        ids = pad_sequence([torch.from_numpy(s.ids) for s in sources], True, PAD).long()
        ids = nn.functional.pad(ids, (0, -ids.shape[1] % 8))  # fewer shapes to compile kernels for
        title = torch.arange(ids.shape[1]) < torch.tensor([[s.title] for s in sources])
        return cls(ids.to(device), title.to(device), ((ids != PAD) & ~title).to(device))

    @property
    def longest_title(self) -> int:
        return max(1, int(self.title.sum(1).max()))


@dataclass
class Memory:
    ids: Tensor  # documents, words
    visible: Tensor  # what the decoder may attend to and copy
    parts: list[Tensor]  # the network's own, by document


class Network(nn.Module, ABC):
    def __init__(self, settings: Settings, words: int, embedding: int) -> None:
        super().__init__()
        self.settings = settings
        self.embedding = nn.Embedding(words, embedding)
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)
        self.dropout = nn.Dropout(settings.dropout)
        self.pointer = Pointer(settings.width, words, threshold_gate=settings.threshold_gate)

    @property
    def device(self) -> torch.device:
        return self.embedding.weight.device

    def embed(self, ids: Tensor) -> Tensor:
        return self.embedding(ids.masked_fill(ids >= self.pointer.words, UNK))

    @abstractmethod
    def encode(self, sources: Sources) -> Memory: ...

    @abstractmethod
    def decode(
        self, memory: Memory, inputs: Tensor, phrases: Tensor, places: Tensor, cache: Cache | None
    ) -> Steps:
        """`inputs`, the number of each one's phrase and its position are (documents, rows, steps).

        With a `cache`, which starts empty, there is one step. Without one there is one row, which
        holds a whole target: if phrases are separate, they lie end to end and positions restart.
        """


def masked_softmax(scores: Tensor, allowed: Tensor, axis: int = -1) -> Tensor:
    """In fp32. Where nothing is allowed, the weights are all 0."""
    lowest = torch.finfo(torch.float32).min
    return scores.float().masked_fill(~allowed, lowest).softmax(axis) * allowed
