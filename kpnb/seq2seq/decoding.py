"""Decoding of all goals of several documents at once, after a forced prefix.

It is greedy, but for the first token: each of `alternatives` further ones starts a branch too.
"""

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
HOPELESS = 20  # a branch is dropped once a rival is so many times as likely

Generate = Literal["all", "relevant", "none"]


@dataclass(frozen=True)
class Request:
    source: list[int]
    prefixes: list[list[int]]


@dataclass(eq=False)
class Branch:
    tokens: list[int] = field(default_factory=list)
    logs: list[float] = field(default_factory=list)
    total: float = 0.0  # the log-probability, with that of ending there


@dataclass
class Continuation:
    """`relevance` and `margin` come from the unrestricted softmax after the prefix.

    `margin` is the logit of the likeliest other token minus that of `<n/a>`. With a threshold, it
    is the log-odds of `relevance` minus the threshold's.
    """

    relevance: float = 0.0
    margin: float = 0.0
    branches: list[Branch] = field(default_factory=list)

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
    alternatives: int = 0,
) -> list[list[Continuation]]:
    """One continuation for each prefix of each request. `generate` says which get tokens."""
    results = [[Continuation() for _ in request.prefixes] for request in requests]
    for batch in _batches(requests):
        outputs = [output for i in batch for output in results[i]]
        own = [requests[i] for i in batch]
        _decode(network, vocabulary, own, outputs, generate, target_tokens, threshold, alternatives)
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
def _decode(
    network: Any,
    vocabulary: Vocabulary,
    requests: Sequence[Request],
    outputs: Sequence[Continuation],
    generate: Generate,
    target_tokens: int,
    threshold: float | None,
    alternatives: int,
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

    rows = [
        i
        for i, output in enumerate(outputs)
        if generate == "all" or (generate == "relevant" and not output.abstained)
    ]
    if not rows:
        return
    logs, tokens = _likeliest(logits[rows], vocabulary, 1 + alternatives)
    rows = [i for i in rows for _ in range(1 + alternatives)]  # in the packing, for each branch
    live = [(i, Branch()) for i in rows]
    for i, branch in live:
        outputs[i].branches.append(branch)
    while True:
        for (_, branch), token, log in zip(live, tokens, logs, strict=True):
            branch.total += log
            if token != vocabulary.end:
                branch.tokens.append(token)
                branch.logs.append(log)
        going = []
        for place, ((i, branch), token) in enumerate(zip(live, tokens, strict=True)):
            rivals = outputs[i].branches
            if branch.total < max(rival.total for rival in rivals) - math.log(HOPELESS):
                rivals.remove(branch)
            elif token != vocabulary.end and len(prefixes[i]) + len(branch.tokens) < target_tokens:
                going.append(place)
        if not going:
            return
        if (kept := [rows[place] for place in going]) != list(range(len(packing.documents))):
            packing.keep(kept)
        live, rows = [live[place] for place in going], list(range(len(going)))
        inputs = [branch.tokens[-1:] for _, branch in live]
        logits = forward.logits(network, forward.decode(network, encoding, packing, inputs))
        logs, tokens = _likeliest(logits, vocabulary, 1)


def _likeliest(
    logits: torch.Tensor, vocabulary: Vocabulary, count: int
) -> tuple[list[float], list[int]]:
    """Each row's best tokens in turn. Unlike `topk`, this breaks ties as `generate` does."""
    # The added tokens, and T5's spare rows after them, have no text: they are forbidden.
    left, found = logits[:, : vocabulary.end_goal].log_softmax(-1), []
    for _ in range(count):
        found.append(left.max(-1, keepdim=True))
        left.scatter_(-1, found[-1].indices, -math.inf)
    logs, tokens = (torch.cat(part, 1).flatten().tolist() for part in zip(*found, strict=True))
    return logs, tokens
