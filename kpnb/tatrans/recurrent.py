"""The GRU baselines. CatSeq and CopyRNN are one network; CatSeqTG adds a title-guided encoder."""

import torch
from torch import Tensor, nn

from kpnb.tatrans.network import Cache, Memory, Network, Sources, masked_softmax
from kpnb.tatrans.pointer import Steps
from kpnb.tatrans.settings import Settings
from kpnb.tatrans.vocabulary import PAD


def _run(gru: nn.GRU, inputs: Tensor, start: Tensor | None = None) -> Tensor:
    """In fp32: the products of one step are too small to gain from bf16."""
    with torch.autocast(inputs.device.type, enabled=False):
        return gru(inputs.float(), None if start is None else start[None].contiguous())[0]


class BiGru(nn.Module):
    """Reverses each text within its own length, which is much faster on a CPU than packing."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.ahead, self.back = (nn.GRU(inputs, width // 2, batch_first=True) for _ in range(2))

    def forward(self, x: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        """The state at each word, and the two directions' final states."""
        last = real.sum(1) - 1
        rows = torch.arange(len(x), device=x.device)
        mirror = (
            rows[:, None],
            (last[:, None] - torch.arange(x.shape[1], device=x.device)) % x.shape[1],
        )
        ahead, back = _run(self.ahead, x), _run(self.back, x[mirror])
        return torch.cat([ahead, back[mirror]], -1), torch.cat(
            [ahead[rows, last], back[rows, last]], -1
        )


class TitleGuide(nn.Module):
    """CatSeqTG's encoder: each source word attends over the title, and a third GRU merges."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.title = BiGru(settings.embedding, settings.width)
        self.match = nn.Linear(settings.width, settings.width, bias=False)
        self.merge = BiGru(2 * settings.width, settings.width)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, words: Tensor, states: Tensor, sources: Sources) -> tuple[Tensor, Tensor]:
        real = sources.title[:, : sources.longest_title]
        title, _ = self.title(words[:, : sources.longest_title], real)
        summaries = masked_softmax(states @ self.match(title).mT, real[:, None]) @ title
        both = self.dropout(torch.cat([states, summaries], -1))
        merged, final = self.merge(both, sources.title | sources.body)
        return (states + merged) / 2, final


class Recurrent(Network):
    def __init__(self, settings: Settings, words: int) -> None:
        super().__init__(settings, words, settings.embedding)
        width = settings.width
        self.encoder = BiGru(settings.embedding, width)
        self.guide = TitleGuide(settings) if settings.system == "catseqtg" else None
        self.decoder = nn.GRU(settings.embedding, width, batch_first=True)
        self.key, self.query = nn.Linear(width, width, bias=False), nn.Linear(width, width)
        self.score = nn.Linear(width, 1, bias=False)
        self.mix = nn.Linear(2 * width, width)
        self.gate = nn.Linear(2 * width + settings.embedding, 1)

    def encode(self, sources: Sources) -> Memory:
        words, real = self.embed(sources.ids), sources.title | sources.body
        states, final = self.encoder(words, real)
        if self.guide is not None:
            states, final = self.guide(words, states, sources)
        return Memory(sources.ids, real, [states, self.key(states), final])

    def decode(
        self, memory: Memory, inputs: Tensor, phrases: Tensor, places: Tensor, cache: Cache | None
    ) -> Steps:
        encoded, keys, start = memory.parts
        words = self.embed(inputs).flatten(1, 2)  # documents, all rows' steps, embedding
        if cache is not None:
            before = cache.get(0, start.repeat_interleave(inputs.shape[1], 0))
            cache[0] = _run(self.decoder, words.flatten(0, 1)[:, None], before)[:, 0]
            states = cache[0].unflatten(0, inputs.shape[:2])
        elif self.settings.separate:
            states = self._separately(words, inputs[:, 0] != PAD, places[:, 0], start)
        else:
            states = _run(self.decoder, words, start)
        scores = self.score((keys[:, None] + self.query(states)[:, :, None]).tanh_())[..., 0]
        attention = masked_softmax(scores, memory.visible[:, None])
        both = torch.cat([attention @ encoded, states], -1)
        parts = self.dropout(self.mix(both)), self.gate(torch.cat([both, words], -1)), attention
        features, gate, attention = (part.unflatten(1, inputs.shape[1:]) for part in parts)
        return Steps(features, gate, attention, memory.ids[:, None, None].expand_as(attention))

    def _separately(self, words: Tensor, real: Tensor, places: Tensor, start: Tensor) -> Tensor:
        """The states of phrases that lie end to end, each from its document's `start`."""
        first = real & (places == 0)
        phrase = first.flatten().cumsum(0).view_as(first) - 1
        apart = words.new_zeros(int(first.sum()), int(places.max()) + 1, words.shape[-1])
        apart[phrase[real], places[real]] = words[real]
        return _run(self.decoder, apart, start[first.nonzero()[:, 0]])[phrase, places]
