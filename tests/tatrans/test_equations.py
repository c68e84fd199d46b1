import math
from itertools import permutations

import numpy as np
import pytest
import torch
from torch.nn.functional import layer_norm

from kpnb.tatrans.assignment import affinities, assigned
from kpnb.tatrans.examples import HALF, SLOTS, Example
from kpnb.tatrans.loss import SummedLoss, _tokens
from kpnb.tatrans.network import Sources
from kpnb.tatrans.pointer import Pointer, Steps
from kpnb.tatrans.settings import Settings
from kpnb.tatrans.transformer import TitleAttention, sinusoids
from kpnb.tatrans.vocabulary import BOS, EOS, NULL, SEP, Source

E, CPU = math.e, torch.device("cpu")


def title_case(title=2, **changes):
    """T is (1, 0) and (0, 2); H is (1, 0) and (1, 1); the rest is padding, with large states."""
    states = torch.full((1, 8, 8), 9.0)
    states[0, :4] = 0
    states[0, :4, :2] = torch.tensor([[1.0, 0], [0, 2], [1, 0], [1, 1]])
    sources = Sources.of([Source(np.arange(7, 11), title)], CPU)
    return TitleAttention(Settings(width=8, **changes)), states, sources


def test_title_attention_is_normalised_over_the_body_and_merged_by_layer_norm():
    layer, states, sources = title_case()
    low = 1 / (1 + E**2)  # the scores are (1, 1) and (0, 2)
    weights = layer.weights(states, sources)[0]
    assert weights[:, 2:4].flatten().tolist() == pytest.approx([0.5, 0.5, low, 1 - low])
    assert weights.sum() == pytest.approx(2)
    sums = torch.zeros(2, 8)
    sums[:, :2] = torch.tensor([[1.5, 2 * low], [1.5, 1 + 2 * (1 - low)]])
    torch.testing.assert_close(layer(states, sources)[0, 2:4], layer_norm(sums, [8]))


def test_the_axis_and_scale_options():
    layer, states, sources = title_case(title_axis="title")
    first = layer.weights(states, sources)[0, 0, 2:4]
    assert first.tolist() == pytest.approx([E / (E + 1), E / (E + E**2)])
    layer, states, sources = title_case(title_scale=True)
    assert layer.weights(states, sources)[0, 1, 2] == pytest.approx(1 / (1 + E ** (2 / 8**0.5)))


def test_without_a_title_nothing_is_added():
    layer, states, sources = title_case(title=0)
    torch.testing.assert_close(layer(states, sources)[0, :4], layer_norm(states[0, :4], [8]))


def test_the_decoders_input_is_word_plus_position_plus_code(built):
    network, examples, _ = built(decoder="seq")
    assert sinusoids(torch.tensor(3), 4).tolist() == pytest.approx(
        [math.sin(3), math.cos(3), math.sin(0.03), math.cos(0.03)]
    )
    memory, seen = network.encode(Sources.of([examples[0].source], CPU)), []
    network.decoder[0].own.norm.register_forward_pre_hook(lambda _, x: seen.append(x[0]))
    network.decode(memory, *(torch.tensor([[[x]]]) for x in (9, 2, 3)), None)
    word, code = network.embedding.weight[9], network.codes.weight[2]
    torch.testing.assert_close(
        seen[0][0, 0], word * 32**0.5 + sinusoids(torch.tensor(3), 32) + code
    )


def pointer_case(**options):
    """Ten equally likely words, a gate of 1/4, and a source that has the temporary id 10."""
    pointer = Pointer(2, 10, **options)
    for weight in pointer.parameters():
        torch.nn.init.zeros_(weight)
    parts = [0.0, 0.0], [-math.log(3)], [0.5, 0.3, 0.2], [8, 10, 8]
    return pointer, Steps(*(torch.tensor([part]) for part in parts))


@torch.no_grad()
def test_the_pointer_mixes_writing_and_copying():
    pointer, steps = pointer_case()
    wanted = [0.025] * 8 + [0.025 + 0.75 * 0.7, 0.025, 0.75 * 0.3]
    assert pointer.distribution(steps)[0].tolist() == pytest.approx(wanted)
    assert pointer.probability(steps, torch.arange(11)[None])[0].tolist() == pytest.approx(wanted)


@torch.no_grad()
def test_the_threshold_gate_gives_the_delimiter_its_own_chance():
    pointer, steps = pointer_case(threshold_gate=True)
    pointer.threshold.bias.fill_(math.log(4))
    found = pointer.distribution(steps)[0]
    assert found[[SEP, 10]].tolist() == pytest.approx([0.2, 0.8 * 0.225 / 0.975])
    torch.testing.assert_close(pointer.probability(steps, torch.arange(11)[None])[0], found)


def test_a_sequences_codes_positions_and_weights():
    example = Example(None, ((7, 8, SEP), (9, EOS)), (True, False))
    assert list(_tokens(example, Settings(decoder="seq", gamma=0.75))) == [
        (BOS, 0, 0, 7, 0.75),
        (7, 0, 1, 8, 0.75),
        (8, 0, 2, SEP, 0.75),
        (SEP, 1, 3, 9, 0.25),
        (9, 1, 4, EOS, 0.25),
    ]
    assert {step[4] for step in _tokens(example, Settings(system="transformer"))} == {1}


@torch.no_grad()
def test_the_set_loss_of_a_uniform_model(built):
    network, examples, vocabulary = built(gamma=0.75)
    for weight in (*network.pointer.parameters(), network.gate.weight):
        weight.zero_()
    network.gate.bias.fill_(30)  # never copy
    present, absent = 3 + 9 * 0.2, 2 + 9 * 0.1  # "low cloud" and "day", each with nine <null>
    wanted = (0.75 * present + 0.25 * absent) * math.log(len(vocabulary))
    assert float(SummedLoss(network, torch.float32)(examples[2:])) == pytest.approx(
        wanted, rel=1e-5
    )
    assert examples[2].label_count == 5 + 18


@torch.no_grad()
def test_an_affinity_sums_two_greedy_steps(built):
    network, examples, _ = built()
    memory = network.encode(Sources.of([examples[0].source], CPU))
    found = affinities(network, memory, examples[:1])[0]

    def chances(slot, inputs):
        rows = inputs, [slot] * len(inputs), list(range(len(inputs)))
        steps = network.decode(memory, *(torch.tensor([[row]]) for row in rows), None)
        return network.pointer.distribution(steps)[0, 0]

    for slot, target in [(3, 0), (4, 1), (12, 10)]:
        q = chances(slot, [BOS, int(chances(slot, [BOS]).argmax())])
        y = examples[0].targets[target]
        assert found[slot, target % HALF] == pytest.approx(float(q[0, y[0]] + q[1, y[1]]), rel=1e-4)
    assert not found[:HALF, 2:].any()


@pytest.mark.parametrize("seed", range(5))
def test_the_assignment_equals_brute_force(seed):
    half = [(7, EOS), (8, EOS), (9, EOS)] + [(NULL,)] * 7
    example = Example(None, (*half, *half), (True,) * HALF + (False,) * HALF)
    affinity = torch.rand(1, SLOTS, HALF, generator=torch.Generator().manual_seed(seed))
    affinity[..., 3:] = 0
    targets, table = assigned([example], affinity)[0].targets, affinity[0].tolist()
    for start in (0, HALF):
        choices = permutations(range(start, start + HALF), 3)
        best = max(choices, key=lambda slots: sum(table[s][i] for i, s in enumerate(slots)))
        assert [targets[slot] for slot in best] == half[:3]
