"""TAtrans (the paper's equations 1 to 7), and the Transformer baseline, which is it without title
attention and codes.

Departures from the paper's release: title attention is the paper's, is masked, and is used at
inference; and copying takes its attention before dropout.
Its three extra linear maps are left out. `neighbours` is ours: from sinusoids alone, a small model
is slow to learn which word follows which, and so to copy a phrase of several words.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from kpnb.tatrans.examples import SLOTS
from kpnb.tatrans.network import Cache, Memory, Network, Sources, masked_softmax
from kpnb.tatrans.pointer import Steps
from kpnb.tatrans.settings import Settings


def sinusoids(places: Tensor, width: int) -> Tensor:
    speeds = 10_000 ** (-torch.arange(0, width, 2, device=places.device) / width)
    angles = places[..., None] * speeds
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(-2)


class TitleAttention(nn.Module):
    """Each title word hands its vector to the body words most like it (equations 3 to 6)."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.axis = -1 if settings.title_axis == "body" else -2
        self.scale = settings.width**-0.5 if settings.title_scale else 1.0
        self.norm = nn.LayerNorm(settings.width)

    def weights(self, states: Tensor, sources: Sources) -> Tensor:
        """Alpha, as (documents, title words, source words)."""
        longest = sources.longest_title
        with torch.autocast(states.device.type, enabled=False):  # unscaled scores outgrow bf16
            scores = states[:, :longest] @ states.mT * self.scale
        allowed = sources.title[:, :longest, None] & sources.body[:, None]
        return masked_softmax(scores, allowed, self.axis)

    def forward(self, states: Tensor, sources: Sources) -> Tensor:
        """E on the body's words. The title's keep their states."""
        handed = self.weights(states, sources).mT @ states[:, : sources.longest_title]
        return torch.where(sources.body[..., None], self.norm(states + handed), states)


def _attend(q: Tensor, k: Tensor, v: Tensor, allowed: Tensor | None, dropout: float) -> Tensor:
    """Fused, except to train in bf16 on a CPU, where the fused backward pass is the slower one."""
    if not (q.requires_grad and q.is_cpu and q.dtype == torch.bfloat16 and allowed is not None):
        return scaled_dot_product_attention(q, k, v, allowed, dropout)
    scores = (q * q.shape[-1] ** -0.5) @ k.mT + q.new_tensor(-1e9) * ~allowed
    return nn.functional.dropout(scores.softmax(-1), dropout) @ v


class Attention(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.heads, self.dropout, width = settings.heads, settings.dropout, settings.width
        self.norm = nn.LayerNorm(width)
        self.query, self.out = nn.Linear(width, width), nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)

    def pairs(self, states: Tensor) -> Tensor:
        """Keys and values, as (batch, 2, heads, length, head width)."""
        return self.key_value(states).unflatten(-1, (2, self.heads, -1)).permute(0, 2, 3, 1, 4)

    def forward(
        self, normed: Tensor, pairs: Tensor, allowed: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The output, and the queries."""
        queries = self.query(normed).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        dropout = self.dropout * self.training
        keys, values = pairs.unbind(1)
        mixed = _attend(queries, keys, values, allowed, dropout)
        return self.out(mixed.transpose(1, 2).flatten(2)), queries


class Layer(nn.Module):
    """Normalisation comes before each part. Only a decoder's layer has `cross`."""

    def __init__(self, settings: Settings, *, decodes: bool) -> None:
        super().__init__()
        width = settings.width
        self.own = Attention(settings)
        if decodes:
            self.cross = Attention(settings)
        self.feed = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.ReLU(inplace=True),
            nn.Dropout(settings.dropout),
            nn.Linear(4 * width, width),
        )


class Transformer(Network):
    def __init__(self, settings: Settings, words: int) -> None:
        super().__init__(settings, words, settings.width)
        self.encoder = [Layer(settings, decodes=False) for _ in range(settings.layers)]
        self.decoder = [Layer(settings, decodes=True) for _ in range(settings.layers)]
        self.layers = nn.ModuleList(self.encoder + self.decoder)
        self.encoder_norm, self.decoder_norm = (nn.LayerNorm(settings.width) for _ in range(2))
        self.gate = nn.Linear(settings.width, 1)
        self.title_attention = TitleAttention(settings) if settings.attends_title else None
        self.codes = nn.Embedding(SLOTS, settings.width) if settings.coded else None
        if self.codes is not None:
            nn.init.uniform_(self.codes.weight, -0.1, 0.1)
        self.neighbours = None
        if settings.neighbours:
            self.neighbours = nn.Conv1d(settings.width, settings.width, 3, padding=1, bias=False)

    def _words(self, ids: Tensor) -> Tensor:
        return self.embed(ids) * math.sqrt(self.settings.width)

    def states(self, sources: Sources) -> Tensor:
        """T and then H, from one pass over the title and the body."""
        places = torch.arange(sources.ids.shape[1], device=self.device)
        words, real = self._words(sources.ids), sources.title | sources.body
        x = words + sinusoids(places, self.settings.width)
        if self.neighbours is not None:
            x = x + self.neighbours((words * real[..., None]).mT).mT
        x, allowed = self.dropout(x), real[:, None, None]
        for layer in self.encoder:
            normed = layer.own.norm(x)
            x = x + self.dropout(layer.own(normed, layer.own.pairs(normed), allowed)[0])
            x = x + self.dropout(layer.feed(x))
        return self.encoder_norm(x)

    def encode(self, sources: Sources) -> Memory:
        states = self.states(sources)
        if self.title_attention is not None:
            states = self.title_attention(states, sources)
        visible = sources.body | (sources.title & self.settings.copies_title)
        return Memory(sources.ids, visible, [layer.cross.pairs(states) for layer in self.decoder])

    def decode(
        self, memory: Memory, inputs: Tensor, phrases: Tensor, places: Tensor, cache: Cache | None
    ) -> Steps:
        x = self._words(inputs) + sinusoids(places, self.settings.width)
        if self.codes is not None:
            x = x + self.codes(phrases)  # equation 7
        x, allowed = self.dropout(x).flatten(0, 1), None  # all documents' rows, steps, width
        if cache is None:
            allowed = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool, device=x.device).tril()
            if self.settings.separate:
                allowed = allowed & (phrases[..., None] == phrases[..., None, :])
        for number, (layer, encoded) in enumerate(zip(self.decoder, memory.parts, strict=True)):
            normed = layer.own.norm(x)
            pairs = layer.own.pairs(normed)
            if cache is not None:
                pairs = cache[number] = torch.cat([cache.get(number, pairs[..., :0, :]), pairs], -2)
            x = x + self.dropout(layer.own(normed, pairs, allowed)[0])
            normed = layer.cross.norm(x).reshape(len(inputs), -1, x.shape[-1])
            context, queries = layer.cross(normed, encoded, memory.visible[:, None, None])
            x = x + self.dropout(context.reshape(x.shape))
            x = x + self.dropout(layer.feed(x))
        scores = queries[:, 0] @ encoded[:, 0, 0].mT * queries.shape[-1] ** -0.5  # the first head's
        attention = masked_softmax(scores, memory.visible[:, None]).unflatten(1, inputs.shape[1:])
        features = self.decoder_norm(x).unflatten(0, inputs.shape[:2])
        source = memory.ids[:, None, None].expand_as(attention)
        return Steps(features, self.gate(features), attention, source)
