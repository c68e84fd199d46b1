"""Training and prediction as MetaKP's release does them: one encoding for each goal.

This is transformers' own forward pass and `generate`. It is the reference that the tests compare
the shared encoding with, and the baseline that `kpnb bench` times.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig

from kpnb.hardware import autocast
from kpnb.seq2seq.decoding import Request
from kpnb.seq2seq.examples import NO_LOSS, Example
from kpnb.seq2seq.loss import PackedLoss, token_loss
from kpnb.seq2seq.vocabulary import Vocabulary


class RowByRowLoss(PackedLoss):
    def forward(self, examples: Sequence[Example]) -> Tensor:
        rows = [(example.source, target) for example in examples for target in example.targets]
        device = self.network.device
        sources = _padded([source for source, _ in rows], -1, device)
        labels = _padded([target.labels for _, target in rows], NO_LOSS, device)
        with autocast(device, self.dtype):
            logits = self.network(
                input_ids=sources.clamp(min=0),
                attention_mask=sources >= 0,
                decoder_input_ids=_padded([target.inputs for _, target in rows], 0, device),
                use_cache=False,
            ).logits
        scored = labels != NO_LOSS
        return token_loss(logits[scored].float(), labels[scored], self.not_applicable)


def generate_rows(
    network: Any,
    vocabulary: Vocabulary,
    requests: Sequence[Request],
    *,
    abstain: bool,
    target_tokens: int,
    batch_size: int = 16,
) -> list[list[int]]:
    """The continuation of each prefix. A batch has prefixes of one length and similar sources."""
    rows = [(request.source, prefix) for request in requests for prefix in request.prefixes]
    stops = [vocabulary.end, *[vocabulary.not_applicable] * abstain]
    added = range(vocabulary.end_goal, network.config.vocab_size)
    network.generation_config = GenerationConfig(  # drops BART's beams and n-gram blocking
        max_length=target_tokens,
        eos_token_id=stops,
        pad_token_id=vocabulary.end,
        decoder_start_token_id=vocabulary.start[0],
        suppress_tokens=[token for token in added if token not in stops],
    )
    outputs = {}
    for length in {len(prefix) for _, prefix in rows}:
        same = [i for i, (_, prefix) in enumerate(rows) if len(prefix) == length]
        same.sort(key=lambda i: len(rows[i][0]))
        for batch in (same[i : i + batch_size] for i in range(0, len(same), batch_size)):
            sources = _padded([rows[i][0] for i in batch], -1, network.device)
            generated = network.generate(
                input_ids=sources.clamp(min=0),
                attention_mask=sources >= 0,
                decoder_input_ids=_padded([rows[i][1] for i in batch], 0, network.device),
            )
            for i, ids in zip(batch, generated[:, length:].tolist(), strict=True):
                outputs[i] = ids[: ids.index(vocabulary.end)] if vocabulary.end in ids else ids
    return [outputs[i] for i in range(len(rows))]


def _padded(rows: Sequence[Sequence[int]], value: int, device: torch.device) -> Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], True, value).to(device)
