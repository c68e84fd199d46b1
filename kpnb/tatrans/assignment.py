"""Which `set` slot learns which target: two greedy steps, then the Hungarian method."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from kpnb.tatrans.examples import HALF, SLOTS, Example
from kpnb.tatrans.network import Cache, Memory, Network
from kpnb.tatrans.vocabulary import BOS, NULL


@torch.no_grad()
def affinities(network: Network, memory: Memory, examples: Sequence[Example]) -> Tensor:
    """(documents, slots, targets of the slot's half): the summed probability of two tokens."""
    heads = [[(*target, NULL)[:2] for target in example.targets] for example in examples]
    halves = torch.tensor(heads, device=network.device).unflatten(1, (2, HALF))
    first, second = halves.repeat_interleave(HALF, 1)[:, :, None].unbind(-1)
    slots = torch.arange(SLOTS, device=network.device).expand(len(examples), -1)[..., None]
    zeros, pointer = torch.zeros_like(slots), network.pointer
    cache: Cache = {}
    opening = pointer.distribution(network.decode(memory, zeros + BOS, slots, zeros, cache))
    steps = network.decode(memory, opening.argmax(-1), slots, zeros + 1, cache)
    total = opening.gather(-1, first) + pointer.probability(steps, second)
    return (total * (first != NULL))[:, :, 0]


def assigned(examples: Sequence[Example], affinity: Tensor) -> list[Example]:
    """The examples with each half's targets in the order of greatest total affinity."""
    found = []
    for example, table in zip(examples, affinity.nan_to_num().cpu().numpy(), strict=True):
        order = [
            start + column
            for start in (0, HALF)
            for column in linear_sum_assignment(table[start : start + HALF], maximize=True)[1]
        ]
        found.append(replace(example, targets=tuple(example.targets[i] for i in order)))
    return found
