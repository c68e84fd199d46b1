"""A causal language model run over trees of tokens, so that no token is computed twice.

Prompts that start alike share a trunk, and so do samples that start alike. Each tree keeps one key
and value for each of its nodes, and a node attends to its ancestors. The linear layers see the new
nodes of all trees as one unpadded sequence.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from kpnb.errors import InputError

ATTENTION = "kpnb_forest"
PASS_TOKENS = 512
ROOT = -1


class Tree:
    """Nodes are numbered as they are added, so a parent comes before its children."""

    def __init__(self) -> None:
        self.children: dict[tuple[int, int], int] = {}  # parent and token -> node
        self.depths: list[int] = []
        self.size = 0  # the most nodes that it will have, if it is to grow once computed
        self._edges: list[tuple[int, int]] = []
        self._computed = 0
        self._cache: dict[int, tuple[Tensor, Tensor]] = {}  # layer -> K, V

    def release(self) -> None:
        self._cache.clear()

    def shared(self, tokens: Iterable[int]) -> int:
        """How many of the first tokens are a path from the root."""
        node, count = ROOT, 0
        for token in tokens:
            if (node, token) not in self.children:
                break
            node, count = self.children[node, token], count + 1
        return count

    def extend(self, node: int, tokens: Iterable[int]) -> int:
        """The end of the path from `node`. A computed node is not reused: its logits are gone."""
        for token in tokens:
            if self.children.get((node, token), ROOT) < self._computed:
                self.children[node, token] = len(self._edges)
                self._edges.append((node, token))
                self.depths.append(self.depths[node] + 1 if node != ROOT else 0)
            node = self.children[node, token]
        return node

    def _advance(self, most: int, device: torch.device) -> range:
        """Choose the next nodes to compute, and their mask."""
        if not self._computed:
            self._ancestors = np.zeros((max(self.size, len(self.depths)),) * 2, bool)
        self._new = range(self._computed, min(len(self._edges), self._computed + most))
        for node in self._new:
            if (parent := self._edges[node][0]) != ROOT:
                self._ancestors[node, : parent + 1] = self._ancestors[parent, : parent + 1]
            self._ancestors[node, node] = True
        self._computed = end = self._new.stop
        self._mask = torch.tensor(self._ancestors[self._new.start : end, :end], device=device)
        return self._new

    def _attend(
        self, layer: int, q: Tensor, k: Tensor, v: Tensor, scale: Any, reach: Any
    ) -> Tensor:
        """`q`, `k` and `v` are (1, heads, new nodes, width). `reach` is a sliding window."""
        if layer not in self._cache:
            shape = (*k.shape[:2], len(self._ancestors))
            self._cache[layer] = k.new_empty(*shape, k.shape[3]), v.new_empty(*shape, v.shape[3])
        keys, values = (stored[:, :, : self._new.stop] for stored in self._cache[layer])
        keys[:, :, self._new.start :], values[:, :, self._new.start :] = k, v
        mask = self._mask
        if reach:
            depths = torch.tensor(self.depths[: self._new.stop], device=q.device)
            mask = mask & (depths[self._new.start :, None] - depths < reach)
        return scaled_dot_product_attention(q, keys, values, mask, scale=scale, enable_gqa=True)


def compute(network: Any, wanted: Mapping[Tree, set[int]]) -> dict[tuple[Tree, int], Tensor]:
    """Run the trees' new nodes, and return the logits after the `wanted` ones among them."""
    logits: dict[tuple[Tree, int], Tensor] = {}
    while waiting := [tree for tree in wanted if tree._computed < len(tree._edges)]:
        nodes: list[tuple[Tree, int]] = []
        trees = []
        for tree in waiting:
            if len(nodes) < PASS_TOKENS:
                nodes += [
                    (tree, n) for n in tree._advance(PASS_TOKENS - len(nodes), network.device)
                ]
                trees.append(tree)
        rows = [i for i, (tree, node) in enumerate(nodes) if node in wanted[tree]]
        ids = [[[tree._edges[n][1] for tree, n in nodes]], [[tree.depths[n] for tree, n in nodes]]]
        tokens, positions = torch.tensor(ids, device=network.device)
        output = network(
            input_ids=tokens,
            position_ids=positions,
            use_cache=False,
            logits_to_keep=torch.tensor(rows, dtype=torch.long, device=network.device),
            trees=trees,
        )
        if len(trees[0]._cache) != network.config.get_text_config().num_hidden_layers:
            raise InputError(_UNSUPPORTED)
        logits |= {
            nodes[i]: row for i, row in zip(rows, output.logits[0].float().cpu(), strict=True)
        }
    return logits


_UNSUPPORTED = (
    "This model has layers other than plain attention, which kpnb cannot share between prompts. "
    "Serve it, and use openai:NAME."
)


def _attention(
    module: Any, q: Tensor, k: Tensor, v: Tensor, mask: Any, **options: Any
) -> tuple[Tensor, None]:
    if "trees" not in options or any(options.get(x) is not None for x in ("softcap", "s_aux")):
        raise InputError(_UNSUPPORTED)
    trees, scale, reach = options["trees"], options.get("scaling"), options.get("sliding_window")
    parts = zip(trees, *(x.split([len(t._new) for t in trees], 2) for x in (q, k, v)), strict=True)
    outs = [tree._attend(module.layer_idx, a, b, c, scale, reach) for tree, a, b, c in parts]
    return torch.cat(outs, 2).transpose(1, 2), None


AttentionInterface.register(ATTENTION, _attention)
