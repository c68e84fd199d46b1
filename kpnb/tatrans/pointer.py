"""The pointer-generator mixture that all five systems end in.

P(w) = g P_vocab(w) + (1 - g) * (the attention on the source's copies of w)

With a threshold gate u, P(<sep>) is sigmoid(-u), and the other tokens share the rest.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from kpnb.tatrans.vocabulary import SEP


@dataclass
class Steps:
    """Decoder steps, under any leading shape. `source` has the ids that `attention` points at."""

    features: Tensor  # ..., width
    gate: Tensor  # ..., 1; a logit
    attention: Tensor  # ..., source words
    source: Tensor  # ..., source words

    def __getitem__(self, index: Tensor) -> "Steps":
        return Steps(*(part[index] for part in vars(self).values()))


class Pointer(nn.Module):
    def __init__(self, width: int, words: int, *, threshold_gate: bool = False) -> None:
        super().__init__()
        self.words = words
        self.output = nn.Linear(width, words)
        self.threshold = nn.Linear(width, 1) if threshold_gate else None

    def probability(self, steps: Steps, targets: Tensor) -> Tensor:
        """P of just the `targets`, of shape (..., any)."""
        logs = self.output(steps.features).log_softmax(-1, dtype=torch.float32)
        known = targets.clamp(max=self.words - 1)
        generated = logs.gather(-1, known).exp() * (targets == known)
        copies = steps.source[..., None, :] == targets[..., None]
        copied = (steps.attention[..., None, :] * copies).sum(-1)
        gate = steps.gate.float().sigmoid()
        mixed = gate * generated + (1 - gate) * copied
        if self.threshold is None:
            return mixed
        return self._gated(steps, mixed, gate * logs[..., SEP, None].exp(), targets)

    def distribution(self, steps: Steps) -> Tensor:
        """P of the vocabulary, and then of the temporary ids. For decoding: it has no gradient."""
        gate = steps.gate.float().sigmoid()
        generated = self.output(steps.features).softmax(-1, dtype=torch.float32).mul_(gate)
        size = max(self.words, int(steps.source.max()) + 1)
        mixed = nn.functional.pad(generated, (0, size - self.words))
        mixed.scatter_add_(-1, steps.source, (1 - gate) * steps.attention)
        if self.threshold is None:
            return mixed
        tokens = torch.arange(size, device=mixed.device)
        return self._gated(steps, mixed, mixed[..., SEP, None], tokens)

    def _gated(self, steps: Steps, mixed: Tensor, delimiter: Tensor, tokens: Tensor) -> Tensor:
        assert self.threshold is not None
        score = self.threshold(steps.features).float()
        others = score.sigmoid() * mixed / (1 - delimiter).clamp(min=1e-6)
        return torch.where(tokens == SEP, (-score).sigmoid(), others)
