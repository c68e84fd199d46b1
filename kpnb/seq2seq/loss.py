"""The summed token loss of a batch of documents."""

from collections.abc import Sequence
from typing import Any

import torch
from peft.helpers import disable_input_dtype_casting
from torch import Tensor

from kpnb.hardware import autocast
from kpnb.seq2seq import forward
from kpnb.seq2seq.attention import Packing
from kpnb.seq2seq.examples import ANY_BUT_NOT_APPLICABLE, NO_LOSS, Example


class PackedLoss(torch.nn.Module):
    """Encodes each document once, and applies the output layer only where there is a label."""

    def __init__(self, network: Any, not_applicable: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.network: Any = network
        self.not_applicable, self.dtype = not_applicable, dtype

    def forward(self, examples: Sequence[Example]) -> Tensor:
        network, device = self.network, self.network.device
        targets = [target for example in examples for target in example.targets]
        labels = torch.tensor([label for t in targets for label in t.labels], device=device)
        packing = Packing([i for i, e in enumerate(examples) for _ in e.targets], device)
        # peft would copy every input to fp32, and autocast would copy it back.
        with autocast(device, self.dtype), disable_input_dtype_casting(network):
            encoding = forward.encode(network, [example.source for example in examples])
            states = forward.decode(network, encoding, packing, [t.inputs for t in targets])
            logits = forward.logits(network, states[labels != NO_LOSS])
        return token_loss(logits, labels[labels != NO_LOSS], self.not_applicable)


def token_loss(logits: Tensor, labels: Tensor, not_applicable: int) -> Tensor:
    """The sum of -log P(label), and of -log(1 - P(<n/a>)) where the label says so."""
    logs = logits.log_softmax(-1)
    opposed = labels == ANY_BUT_NOT_APPLICABLE
    loss = torch.nn.functional.nll_loss(logs, labels.masked_fill(opposed, NO_LOSS), reduction="sum")
    if opposed.any():
        column = torch.tensor([not_applicable], device=logs.device)
        loss = loss - logs[opposed].index_fill(1, column, -torch.inf).logsumexp(-1).sum()
    return loss
