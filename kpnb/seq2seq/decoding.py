"""Greedy decoding of all goals of several documents at once, after a forced prefix."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import torch

from kpnb.seq2seq import forward
from kpnb.seq2seq.attention import Packing
from kpnb.seq2seq.vocabulary import Vocabulary

# One batch holds at most this many source tokens and targets, which bounds its memory.
BATCH_TOKENS = 12_288
BATCH_TARGETS = 384

Generate = Literal["all", "relevant", "none"]


@dataclass(frozen=True)
class Request:
    source: list[int]
    prefixes: list[list[int]]


@dataclass
class Continuation:
    """`relevance` and `margin` come from the unrestricted softmax after the prefix.

    `margin` is the logit of the likeliest other token minus that of `<n/a>`. With a threshold, it
    is the log-odds of `relevance` minus the threshold's.
    """

    relevance: float = 0.0
    margin: float = 0.0
    tokens: list[int] = field(default_factory=list)
    logs: list[float] = field(default_factory=list)

    @property
    def abstained(self) -> bool:
        return self.margin < 0


def continue_all(
    network: Any,
    vocabulary: Vocabulary,
    requests: Sequence[Request],
    *,
    generate: Generate,
    target_tokens: int,
    threshold: float | None = None,
) -> list[list[Continuation]]:
    """One continuation for each prefix of each request. `generate` says which get tokens."""
    results = [[Continuation() for _ in request.prefixes] for request in requests]
    for batch in _batches(requests):
        outputs = [output for i in batch for output in results[i]]
        own = [requests[i] for i in batch]
        _greedy(network, vocabulary, own, outputs, generate, target_tokens, threshold)
    return results


def _batches(requests: Sequence[Request]) -> Iterator[list[int]]:
    batch: list[int] = []
    tokens = targets = 0
    for i in sorted(range(len(requests)), key=lambda i: len(requests[i].source)):
        size, goals = len(requests[i].source), len(requests[i].prefixes)
        if batch and (tokens + size > BATCH_TOKENS or targets + goals > BATCH_TARGETS):
            yield batch
            batch, tokens, targets = [], 0, 0
        batch.append(i)
        tokens, targets = tokens + size, targets + goals
    if batch:
        yield batch


@torch.no_grad()
def _greedy(
    network: Any,
    vocabulary: Vocabulary,
    requests: Sequence[Request],
    outputs: Sequence[Continuation],
    generate: Generate,
    target_tokens: int,
    threshold: float | None,
) -> None:
    prefixes = [prefix for request in requests for prefix in request.prefixes]
    packing = Packing([i for i, r in enumerate(requests) for _ in r.prefixes], network.device)
    encoding = forward.encode(network, [request.source for request in requests])
    ends = torch.tensor([len(prefix) for prefix in prefixes]).cumsum(0) - 1
    logits = forward.logits(network, forward.decode(network, encoding, packing, prefixes)[ends])

    refusals = logits.softmax(-1)[:, vocabulary.not_applicable].tolist()
    leads = logits[:, : vocabulary.end_goal] - logits[:, vocabulary.not_applicable, None]
    if threshold is None:
        margins = leads.amax(-1)
    else:
        margins = leads.logsumexp(-1) - math.log(threshold / (1 - threshold))
    for output, refusal, margin in zip(outputs, refusals, margins.tolist(), strict=True):
        output.relevance, output.margin = 1 - refusal, margin

    live = list(range(len(outputs))) if generate != "none" else []
    while live:
        # The added tokens, and T5's spare rows after them, have no text: they are forbidden.
        logs, tokens = logits[:, : vocabulary.end_goal].log_softmax(-1).max(-1)
        going = []
        for row, (i, token, log) in enumerate(
            zip(live, tokens.tolist(), logs.tolist(), strict=True)
        ):
            output = outputs[i]
            if token == vocabulary.end or (output.abstained and generate == "relevant"):
                continue
            output.tokens.append(token)
            output.logs.append(log)
            if len(prefixes[i]) + len(output.tokens) < target_tokens:
                going.append(row)
        if not going:
            return
        if len(going) < len(live):
            packing.keep(going)
            live = [live[row] for row in going]
        inputs = [outputs[i].tokens[-1:] for i in live]
        logits = forward.logits(network, forward.decode(network, encoding, packing, inputs))
