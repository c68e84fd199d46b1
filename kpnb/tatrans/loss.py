"""The teacher-forced loss of every system (the paper's equations 8 and 9).

A document's targets lie end to end in one row. TAtrans weighs present phrases by gamma and absent
ones by 1 - gamma; the baselines use plain cross-entropy.
"""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from kpnb.hardware import autocast
from kpnb.tatrans.assignment import affinities, assigned
from kpnb.tatrans.examples import Example
from kpnb.tatrans.network import Memory, Network, Sources
from kpnb.tatrans.settings import Settings
from kpnb.tatrans.vocabulary import BOS, NULL, PAD

NULL_WEIGHTS = {True: 0.2, False: 0.1}  # in the present half, and in the absent one
FLOOR = 1e-8


class SummedLoss(nn.Module):
    def __init__(self, network: Network, dtype: torch.dtype) -> None:
        super().__init__()
        self.network, self.dtype = network, dtype

    def forward(self, examples: Sequence[Example]) -> Tensor:
        network, settings = self.network, self.network.settings
        sources = Sources.of([example.source for example in examples], network.device)
        with autocast(network.device, self.dtype):
            memory = network.encode(sources)
        if settings.slots:
            examples = self._assigned(examples, sources, memory)
        rows = [torch.tensor(list(_tokens(example, settings))) for example in examples]
        table = pad_sequence(rows, True).to(network.device)[:, None]
        inputs, phrases, places, targets = table[..., :4].long().unbind(-1)
        real = targets != PAD
        with autocast(network.device, self.dtype):
            steps = network.decode(memory, inputs, phrases, places, None)[real]
            chances = network.pointer.probability(steps, targets[real][:, None])[:, 0]
        return -(table[..., 4][real] * (chances + FLOOR).log()).sum()

    @torch.no_grad()
    def _assigned(
        self, examples: Sequence[Example], sources: Sources, memory: Memory
    ) -> list[Example]:
        """Without dropout. In its own autocast, which caches weights without gradients."""
        network, training = self.network.eval(), self.training
        with autocast(network.device, self.dtype):
            memory = network.encode(sources) if training and network.settings.dropout else memory
            affinity = affinities(network, memory, examples)
        network.train(training)
        return assigned(examples, affinity)


def _tokens(example: Example, settings: Settings) -> Iterator[tuple[int, int, int, int, float]]:
    """For each step: its input, phrase number, position, target and weight."""
    before, place = BOS, 0
    for phrase, (target, present) in enumerate(zip(example.targets, example.present, strict=True)):
        weight = 1.0
        if settings.system == "tatrans":
            weight = settings.gamma if present else 1 - settings.gamma
        if settings.separate:
            before, place = BOS, 0
        for token in target:
            yield (
                before,
                phrase,
                place,
                token,
                weight * (NULL_WEIGHTS[present] if token == NULL else 1),
            )
            before, place = token, place + 1
