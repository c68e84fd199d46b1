"""Decoding: greedy slots, and a beam search that is greedy at width 1."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor

from kpnb.tatrans.examples import SLOT_STEPS, SLOTS
from kpnb.tatrans.network import Cache, Memory, Network, Sources
from kpnb.tatrans.pointer import Steps
from kpnb.tatrans.vocabulary import BOS, EOS, SEP, SPECIAL, UNK, Source

SEQUENCE_STEPS = 60


class Token(NamedTuple):
    id: int
    chance: float
    attended: int  # the source word that stands in for `<unk>`


@dataclass(frozen=True)
class Phrase:
    tokens: Sequence[Token]
    score: float


@torch.inference_mode()
def generate(network: Network, sources: Sequence[Source]) -> list[list[Phrase]]:
    """Each document's phrases in the system's order, repeats included."""
    memory, settings = network.encode(Sources.of(sources, network.device)), network.settings
    if settings.slots:
        found = [[p for row in rows for p in _phrases(row)] for rows in slots(network, memory)]
    elif settings.separate:
        found = [
            [Phrase(p.tokens, prod(t.chance for t in row)) for row in rows for p in _phrases(row)]
            for rows in beam_search(network, memory, settings.beam, SLOT_STEPS, finished_only=True)
        ]
    else:
        best = (rows[0] for rows in beam_search(network, memory, settings.beam, SEQUENCE_STEPS))
        return [list(_phrases(row)) for row in best]
    return [sorted(phrases, key=lambda phrase: -phrase.score) for phrases in found]


def _phrases(row: Sequence[Token]) -> Iterator[Phrase]:
    """Split at `<sep>`. One that is empty or holds `<null>` goes. The score is the mean chance."""
    start = 0
    for end, token in enumerate([*row, Token(EOS, 1, 0)]):
        if token.id in (SEP, EOS):
            own, start = row[start:end], end + 1
            if own and all(t.id == UNK or t.id >= len(SPECIAL) for t in own):
                yield Phrase(own, fmean(t.chance for t in own))
        if token.id == EOS:
            return


def _trace(tokens: Tensor, chances: Tensor, attended: Tensor) -> Tensor:
    """A step as (documents, rows, 1, the fields of a `Token`). fp32 holds the ids exactly."""
    return torch.stack([tokens.float(), chances, attended.float()], -1)[:, :, None]


def _row(trace: list[list[float]]) -> list[Token]:
    return [Token(int(token), chance, int(attended)) for token, chance, attended in trace]


def _step(
    network: Network, memory: Memory, tokens: Tensor, phrases: Tensor, place: int, cache: Cache
) -> tuple[Tensor, Tensor]:
    """For each row, the distribution of its next token and its most attended word."""
    inputs = tokens[..., None]
    places = torch.full_like(inputs, place)
    steps: Steps = network.decode(memory, inputs, phrases[..., None], places, cache)
    return network.pointer.distribution(steps)[:, :, 0], steps.attention[:, :, 0].argmax(-1)


def slots(network: Network, memory: Memory) -> list[list[list[Token]]]:
    numbers = torch.arange(SLOTS, device=network.device).expand(len(memory.ids), -1)
    tokens, traces = torch.full_like(numbers, BOS), []
    cache: Cache = {}
    for place in range(SLOT_STEPS):
        distribution, attended = _step(network, memory, tokens, numbers, place, cache)
        chances, tokens = distribution.max(-1)
        traces.append(_trace(tokens, chances, attended))
    return [list(map(_row, rows)) for rows in torch.cat(traces, 2).tolist()]


def beam_search(
    network: Network, memory: Memory, width: int, most_steps: int, *, finished_only: bool = False
) -> list[list[list[Token]]]:
    """Each document's sequences by falling total log-probability, with no length penalty."""
    count, device = len(memory.ids), network.device
    documents = torch.arange(count, device=device)[:, None]
    tokens = torch.full((count, 1), BOS, device=device)
    phrases, totals = torch.zeros_like(tokens), torch.zeros(count, 1, device=device)
    best_ended = torch.full((count, 1), -torch.inf, device=device)
    trace = torch.zeros(count, 1, 0, 3, device=device)
    found: list[list[tuple[float, list[Token]]]] = [[] for _ in range(count)]
    cache: Cache = {}
    for place in range(most_steps):
        distribution, attended = _step(network, memory, tokens, phrases, place, cache)
        if width == 1 and network.settings.threshold_gate:  # <sep> exactly when u < 0
            distribution[..., SEP] *= distribution[..., SEP] > 0.5
        chances, candidates = distribution.topk(min(width, distribution.shape[-1]))
        scores = (totals[..., None] + chances.log()).flatten(1)
        totals, picks = scores.topk(min(width, scores.shape[1]))
        parents = documents, picks // chances.shape[-1]
        kept = (documents * tokens.shape[1] + parents[1]).flatten()
        cache = {key: past[kept] for key, past in cache.items()}
        tokens, chances = (
            candidates.flatten(1).gather(1, picks),
            chances.flatten(1).gather(1, picks),
        )
        trace = torch.cat([trace[parents], _trace(tokens, chances, attended[parents])], 2)
        phrases = phrases[parents] + (tokens == SEP)
        ended = (
            (tokens == EOS) | (phrases >= SLOTS) | (place == most_steps - 1 and not finished_only)
        )
        for document, row in (ended & totals.isfinite()).nonzero().tolist():
            found[document].append(
                (float(totals[document, row]), _row(trace[document, row].tolist()))
            )
        phrases = phrases.clamp(max=SLOTS - 1)
        if not finished_only:  # only the best is used, and a total can only fall
            best_ended = torch.cat([best_ended, totals.masked_fill(~ended, -torch.inf)], 1).amax(
                1, True
            )
        totals = totals.masked_fill(ended | (totals <= best_ended), -torch.inf)
        if not totals.isfinite().any():
            break
    return [[row for _, row in sorted(rows, key=lambda pair: -pair[0])] for rows in found]
