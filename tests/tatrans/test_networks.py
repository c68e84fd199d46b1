from dataclasses import replace
from itertools import product

import pytest
import torch

from kpnb.tatrans.loss import SummedLoss, _tokens
from kpnb.tatrans.network import Sources
from kpnb.tatrans.search import beam_search, generate
from kpnb.tatrans.vocabulary import BOS, EOS

CPU = torch.device("cpu")


def forced(network, example):
    """The memory, the decoder's inputs, and the distribution at each step of the target."""
    memory = network.encode(Sources.of([example.source], CPU))
    rows = torch.tensor([step[:3] for step in _tokens(example, network.settings)]).T[:, None, None]
    return memory, rows, network.pointer.distribution(network.decode(memory, *rows, None))[0, 0]


@torch.no_grad()
def test_the_distribution_sums_to_one_even_with_dropout(built, changes):
    network, examples, vocabulary = built(**changes, dropout=0.3)
    chances = forced(network.train(), examples[0])[2]
    assert chances.sum(-1).tolist() == pytest.approx([1] * len(chances), abs=1e-5)
    assert chances.shape[-1] == len(vocabulary) + 1 and chances[:, -1].min() > 0


@torch.no_grad()
def test_cached_decoding_equals_uncached(built, changes):
    network, examples, _ = built(**changes)
    memory, rows, whole = forced(network, examples[0])
    for step in range(len(whole)):
        if rows[2, ..., step] == 0:
            cache = {}
        steps = network.decode(memory, *rows[..., step : step + 1], cache)
        torch.testing.assert_close(network.pointer.distribution(steps)[0, 0, 0], whole[step])


@torch.no_grad()
def test_padding_and_batch_mates_change_nothing(built, changes):
    network, examples, _ = built(**changes)
    network.pointer.output.bias[EOS] += 2 * (network.settings.system == "copyrnn")  # so beams end
    loss, sources = SummedLoss(network, torch.float32), [example.source for example in examples]
    torch.testing.assert_close(loss(examples), sum(loss([example]) for example in examples))
    together = [p for found in generate(network, sources) for p in found]
    apart = [p for source in sources for p in generate(network, [source])[0]]
    assert together or network.settings.threshold_gate
    assert sorted(p.score for p in together) == pytest.approx(sorted(p.score for p in apart), 1e-3)
    ids = [sorted([t.id for t in p.tokens] for p in found) for found in (together, apart)]
    assert ids[0] == ids[1]


def test_the_title_changes_the_output_and_every_weight_gets_a_gradient(built, changes):
    network, examples, _ = built(**changes)
    ids = examples[0].source.ids.copy()
    ids[1] = examples[1].source.ids[1]
    other = replace(examples[0], source=replace(examples[0].source, ids=ids))
    loss = SummedLoss(network, torch.float32)
    assert loss([other]).item() != pytest.approx(loss(examples[:1]).item(), abs=1e-5)
    loss(examples).backward()
    assert [name for name, w in network.named_parameters() if not w.grad.any()] == []


@pytest.mark.parametrize("attends", [True, False])
def test_the_titles_states_reach_the_loss_only_by_title_attention(built, attends):
    network, examples, _ = built(decoder="seq", title_attention=attends)
    seen = []
    network.encoder_norm.register_forward_hook(lambda *call: seen.append(call[2]))
    loss = SummedLoss(network, torch.float32)(examples[:1])
    (gradient,) = torch.autograd.grad(loss, seen)
    assert bool(gradient[0, : examples[0].source.title].any()) == attends


@torch.no_grad()
def test_a_wide_beam_ranks_phrases_as_a_full_search_does(built):
    network, examples, vocabulary = built(system="copyrnn")
    memory, size = network.encode(Sources.of([examples[1].source], CPU)), len(vocabulary)
    words, totals = [word for word in range(size) if word != EOS], {}
    for phrase in (p for length in range(3) for p in product(words, repeat=length)):
        rows = [BOS, *phrase], [0] * (len(phrase) + 1), list(range(len(phrase) + 1))
        if 0 not in phrase:  # <pad> ends a teacher-forced row
            steps = network.decode(memory, *(torch.tensor([[row]]) for row in rows), None)
            chances = network.pointer.distribution(steps)[0, 0]
            totals[*phrase, EOS] = float(chances[range(len(chances)), [*phrase, EOS]].prod())
    (found,) = beam_search(network, memory, size**3, 3, finished_only=True)
    ranked = [ids for row in found if 0 not in (ids := tuple(token.id for token in row))]
    assert [totals[ids] for ids in ranked] == pytest.approx(sorted(totals.values())[::-1], 1e-3)


@torch.no_grad()
@pytest.mark.parametrize(("neighbours", "reached"), [(True, [4, 5, 6]), (False, [5])])
def test_a_word_enters_the_input_of_its_neighbours(built, neighbours, reached):
    network, examples, _ = built(system="transformer", neighbours=neighbours)
    network.encoder = []
    sources = Sources.of([examples[0].source], network.device)
    before = network.states(sources)[0]
    sources.ids[0, 5] = sources.ids[0, 6]
    assert (network.states(sources)[0] != before).any(-1).nonzero()[:, 0].tolist() == reached
