"""One encoding a document gives what transformers gives with one for each goal."""

from dataclasses import replace

import pytest
import torch

from kpnb.data.datasets import load_labelled, sample_documents
from kpnb.seq2seq import decoding, forward
from kpnb.seq2seq.decoding import Request, continue_all
from kpnb.seq2seq.examples import build_examples
from kpnb.seq2seq.loss import PackedLoss
from kpnb.seq2seq.network import add_adapter, load_network, start_token_rows
from kpnb.seq2seq.reading import Reader
from kpnb.seq2seq.row_by_row import RowByRowLoss, generate_rows


def examples(vocabulary, objective="multi_task"):
    rows = load_labelled("sample", "train").instances[:24]
    return build_examples(rows, vocabulary, objective, source_tokens=512, target_tokens=128)


def requests(vocabulary, documents):
    reader = Reader(vocabulary, 512)
    return [Request(reader.start(d)[0], list(map(vocabulary.prefix, d.goals))) for d in documents]


@pytest.mark.parametrize("objective", ["multi_task", "relevance_only", "no_goal", "all_tokens"])
@pytest.mark.parametrize("rank", [0, 4])
@pytest.mark.parametrize("kind", ["bart", "t5"])
def test_packed_loss_and_gradients(base_folders, kind, rank, objective):
    torch.manual_seed(0)
    network, vocabulary = load_network(base_folders[kind])
    if rank:
        add_adapter(network, vocabulary, rank, torch.float32)
        for name, weight in network.named_parameters():
            if "lora_B" in name:
                torch.nn.init.normal_(weight, std=0.02)
    weights = [weight for weight in network.eval().parameters() if weight.requires_grad]
    packed, rows = (
        kind(network, vocabulary.not_applicable, torch.float32)(examples(vocabulary, objective))
        for kind in (PackedLoss, RowByRowLoss)
    )
    assert packed.item() == pytest.approx(rows.item(), rel=1e-5)
    ours, theirs = (torch.autograd.grad(loss, weights) for loss in (packed, rows))
    largest = max(gradient.abs().max() for gradient in theirs)
    assert largest > 0.01
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-5 * largest)


@pytest.mark.parametrize("kind", ["bart", "t5"])
def test_bf16_gives_nearly_the_same_loss(base_folders, kind):
    losses = []
    for dtype in (torch.float32, torch.bfloat16):
        network, vocabulary = load_network(base_folders[kind])
        add_adapter(network, vocabulary, 4, dtype)
        loss = PackedLoss(network.eval(), vocabulary.not_applicable, dtype)(examples(vocabulary))
        loss.backward()
        assert network.token_rows["input"].grad.abs().sum(1).min() > 0
        losses.append(loss.item())
    assert losses[0] != losses[1]
    assert losses[0] == pytest.approx(losses[1], rel=0.02)


@pytest.mark.parametrize("kind", ["bart", "t5"])
def test_shared_decoding_gives_the_tokens_of_generate(base_folders, kind, monkeypatch):
    network, vocabulary = load_network(base_folders[kind])
    start_token_rows(network, vocabulary)
    for name, weight in network.named_parameters():  # large weights make the output vary
        if weight.dim() == 2 and ".layer" in name:
            weight.data *= 3
    monkeypatch.setattr(decoding, "BATCH_TARGETS", 15)
    asked = requests(vocabulary, sample_documents()[:4])
    results = continue_all(network, vocabulary, asked, generate="all", target_tokens=24)
    ours = [output.branches[0].tokens for outputs in results for output in outputs]
    assert ours == generate_rows(network, vocabulary, asked, abstain=False, target_tokens=24)
    assert len(set(map(tuple, ours))) > len(ours) / 2


def test_a_trained_model_stops_and_abstains_as_generate_does(smoke_model):
    network, vocabulary = smoke_model.network, smoke_model.vocabulary
    asked = requests(vocabulary, sample_documents("train"))
    results = continue_all(network, vocabulary, asked, generate="relevant", target_tokens=24)
    outputs = [output for outputs in results for output in outputs]
    ours = [[vocabulary.not_applicable] if o.abstained else o.branches[0].tokens for o in outputs]
    assert ours == generate_rows(network, vocabulary, asked, abstain=True, target_tokens=24)
    assert {output.abstained for output in outputs} == {True, False}
    source, prefix = torch.tensor([asked[0].source]), torch.tensor([asked[0].prefixes[0]])
    softmax = network(input_ids=source, decoder_input_ids=prefix).logits[0, -1].softmax(-1)
    refusal = softmax[vocabulary.not_applicable].item()
    assert outputs[0].relevance == pytest.approx(1 - refusal, abs=1e-5)


@pytest.mark.parametrize("generate", ["all", "relevant"])
def test_each_branch_goes_on_as_generate_does_from_its_first_token(smoke_model, generate):
    network, vocabulary = smoke_model.network, smoke_model.vocabulary
    asked = requests(vocabulary, sample_documents("test"))
    options = {"generate": generate, "target_tokens": 24}
    plain = continue_all(network, vocabulary, asked, **options)
    forked = continue_all(network, vocabulary, asked, alternatives=3, **options)
    again, rests, counts = [], [], set()
    for request, *both in zip(asked, plain, forked, strict=True):
        for prefix, greedy, output in zip(request.prefixes, *both, strict=True):
            assert (output.relevance, output.margin) == (greedy.relevance, greedy.margin)
            assert bool(output.branches) == bool(greedy.branches)
            begun = [branch.tokens for branch in output.branches if branch.tokens]
            assert len({tokens[0] for tokens in begun}) == len(begun)
            again += [Request(request.source, [[*prefix, tokens[0]]]) for tokens in begun]
            rests += [tokens[1:] for tokens in begun]
            counts.add(len(output.branches))
    assert rests == generate_rows(network, vocabulary, again, abstain=False, target_tokens=24)
    assert max(counts) == 4
    assert counts & {1, 2, 3}, "no branch was dropped"


def test_the_rows_of_a_document_share_one_encoding(smoke_model, monkeypatch):
    encode, sources = forward.encode, []
    monkeypatch.setattr(forward, "encode", lambda n, some: sources.extend(some) or encode(n, some))
    rows = [replace(d, goals=[goal]) for d in sample_documents("train")[:3] for goal in d.goals]
    assert len(smoke_model.predict(rows)) == len(rows) > 10
    assert len(sources) == 3
