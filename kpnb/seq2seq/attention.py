"""Attention for many targets that share a few documents.

Tokens lie end to end in one unpadded sequence, so the linear layers do no work on padding. The
block-diagonal causal mask is never built: each target's block is cut out and attended alone,
which keeps the cost linear in the number of goals.
"""

from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor
from torch.nn.functional import dropout, scaled_dot_product_attention

_PADDING = 1 << 20  # a key position that no query reaches


class Packing:
    """Where each packed token belongs, and the keys and values of the tokens before it."""

    def __init__(self, documents: Sequence[int], device: torch.device) -> None:
        """`documents` has each target's index among the sources, equal ones together."""
        self.documents = list(documents)
        self.device = device
        self.memory: dict[int, list[tuple[Tensor, Tensor]]] = {}  # layer -> document -> K, V
        self._cache: dict[int, tuple[Tensor, Tensor]] = {}  # layer -> K, V
        self._key_positions = torch.zeros(len(documents), 0, dtype=torch.long, device=device)
        self._lengths = torch.zeros(len(documents), dtype=torch.long, device=device)

    def extend(self, counts: Sequence[int]) -> None:
        """Announce that the next pass adds `counts[i]` tokens to target `i`."""
        added = torch.tensor(counts, device=self.device)
        columns = torch.arange(max(counts), device=self.device)
        filled = columns < added[:, None]  # (targets, columns)
        grid = self._lengths[:, None] + columns
        self._shape, self._slots = filled.shape, filled.nonzero(as_tuple=True)
        self.positions = grid[self._slots]  # (tokens,)
        self._key_positions = torch.cat([self._key_positions, grid.where(filled, _PADDING)], 1)
        self.distances = self._key_positions[:, None, None, :] - grid[:, None, :, None]
        self._lengths = self._lengths + added
        runs = groupby(zip(self.documents, counts, strict=True), lambda pair: pair[0])
        self._runs = {document: sum(n for _, n in pairs) for document, pairs in runs}

    def keep(self, targets: Sequence[int]) -> None:
        """Drop every other target, with its cache. One that is listed twice is forked."""
        index = torch.tensor(targets, device=self.device)
        self.documents = [self.documents[i] for i in targets]
        self._key_positions, self._lengths = self._key_positions[index], self._lengths[index]
        self._cache = {layer: (k[index], v[index]) for layer, (k, v) in self._cache.items()}

    def attend_own(
        self, layer: int, q: Tensor, k: Tensor, v: Tensor, mask: Tensor, scale: float, drop: float
    ) -> Tensor:
        """Self-attention within each target. `q`, `k` and `v` are (tokens, heads, width)."""
        q, k, v = self._blocks(q), self._blocks(k), self._blocks(v)
        if layer in self._cache:
            past_k, past_v = self._cache[layer]
            k, v = torch.cat([past_k, k], 2), torch.cat([past_v, v], 2)
        self._cache[layer] = k, v
        out = _attention(q, k, v, mask, scale, drop)
        return out.transpose(1, 2)[self._slots].flatten(1)

    def remember(self, layer: int, k: Tensor, v: Tensor, lengths: Sequence[int]) -> None:
        """Store the one set of cross-attention keys and values of each document."""
        pairs = zip(k.split(list(lengths)), v.split(list(lengths)), strict=True)
        self.memory[layer] = [(_heads(a).contiguous(), _heads(b).contiguous()) for a, b in pairs]

    def attend_source(self, layer: int, q: Tensor, scale: float, drop: float) -> Tensor:
        """Cross-attention: all tokens of a document's targets query it together."""
        outs = []
        for document, queries in zip(self._runs, q.split(list(self._runs.values())), strict=True):
            k, v = self.memory[layer][document]
            out = _attention(_heads(queries), k, v, None, scale, drop)
            outs.append(out[0].transpose(0, 1).flatten(1))
        return torch.cat(outs)

    def _blocks(self, packed: Tensor) -> Tensor:
        blocks = packed.new_zeros(*self._shape, *packed.shape[1:]).index_put(self._slots, packed)
        return blocks.transpose(1, 2)  # (targets, heads, columns, width)


def attend(q: Tensor, k: Tensor, v: Tensor, bias: Tensor, scale: float, drop: float) -> Tensor:
    """Self-attention within one source. `q`, `k` and `v` are (tokens, heads, width)."""
    out = _attention(_heads(q), _heads(k), _heads(v), bias, scale, drop)
    return out[0].transpose(0, 1).flatten(1)


def _attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, scale: float, drop: float
) -> Tensor:
    """On a processor, the fused kernel's bf16 backward pass is slower than the plain products."""
    if not (q.is_cpu and q.dtype == torch.bfloat16 and torch.is_grad_enabled()):
        return scaled_dot_product_attention(q, k, v, mask, drop, scale=scale)
    scores = (q * scale) @ k.mT
    if mask is not None:
        scores = scores.where(mask, -torch.inf) if mask.dtype == torch.bool else scores + mask
    return dropout(scores.softmax(-1), drop) @ v


def _heads(tokens: Tensor) -> Tensor:
    return tokens.transpose(0, 1)[None]  # (1, heads, tokens, width)
