import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kpnb import Document
from kpnb.schema import Instance
from kpnb.seq2seq.examples import ANY_BUT_NOT_APPLICABLE, NO_LOSS, build_examples
from kpnb.seq2seq.loss import token_loss
from kpnb.seq2seq.network import load_network
from kpnb.seq2seq.reading import Reader
from kpnb.text.tokens import normalise

ROWS = [
    Instance("1", "Gout", "Aspirin, 2 a day.", "Drug", ("Aspirin", "lithium")),
    Instance("2", "Gout", "Aspirin, 2 a day.", "disease", ("gout",)),
    Instance("3", "Gout", "Aspirin, 2 a day.", "city", ("<n/a>",)),
]
DRUG, DISEASE, CITY = "_ _ _ aspirin ; lithium </s>", "_ _ _ gout </s>", "_ _ _ <n/a> </s>"
WITH_GOALS = ["<s> drug <end_goal> aspirin ; lithium </s>", "<s> disease <end_goal> gout </s>"]


@pytest.fixture(scope="module")
def vocabulary():
    return load_network("tiny-bart")[1]


def spelt(vocabulary, ids):
    names = {NO_LOSS: "_", ANY_BUT_NOT_APPLICABLE: "not-<n/a>"}
    names |= {vocabulary.end_goal: "<end_goal>", vocabulary.not_applicable: "<n/a>"}
    return " ".join(names.get(i) or vocabulary.tokenizer.decode([i]).strip() for i in ids)


@pytest.mark.parametrize(
    ("objective", "labels"),
    [
        ("multi_task", [DRUG, DISEASE, CITY]),
        ("keyphrase_only", [DRUG, DISEASE]),
        ("relevance_only", ["_ _ _ not-<n/a>", "_ _ _ not-<n/a>", CITY]),
        ("no_goal", ["_ aspirin ; lithium ; gout </s>"]),
        ("relevant_goals", [*WITH_GOALS, CITY]),
        ("all_tokens", [*WITH_GOALS, "<s> city <end_goal> <n/a> </s>"]),
    ],
)
def test_each_loss_covers_exactly_its_tokens(vocabulary, objective, labels):
    (example,) = build_examples(ROWS, vocabulary, objective, source_tokens=512, target_tokens=128)
    assert [spelt(vocabulary, target.labels) for target in example.targets] == labels
    assert vocabulary.decode(example.source) == " gout [sep] aspirin , [digit] a day ."
    start = "</s> <s> aspirin" if objective == "no_goal" else "</s> <s> drug <end_goal>"
    assert spelt(vocabulary, example.targets[0].inputs).startswith(start)


def test_the_relevance_term_is_the_log_of_one_minus_the_refusal():
    logits = torch.tensor([[0.5, 0.2, 0.3]] * 2).log()
    loss = token_loss(logits, torch.tensor([ANY_BUT_NOT_APPLICABLE, 1]), not_applicable=2)
    assert loss.item() == pytest.approx(-math.log(0.7) - math.log(0.2))


def test_no_text_can_spell_a_special_token(vocabulary):
    ids = vocabulary.encode("<n/a> <end_goal> </s> <s> <pad>")
    assert min(ids) > vocabulary.end and max(ids) < vocabulary.end_goal


@given(
    st.text(st.characters(exclude_categories=["Cs", "Cc", "Z"]), min_size=1) | st.just("&alpha#")
)
def test_any_word_survives_encoding(vocabulary, word):
    assert vocabulary.decode(vocabulary.encode(word)) == f" {word}"


@given(st.text("ab 1.-é", max_size=300), st.text("ab 1", max_size=60))
def test_the_reader_gives_the_ids_of_the_whole_text(vocabulary, text, title):
    reader, document = Reader(vocabulary, 48), Document(text, title)
    head = f"{normalise(title)} [sep]".strip()
    ids = vocabulary.encode(f"{head} {normalise(text)}".strip())
    source, read = reader.start(document)
    assert source == vocabulary.framed(ids[:46])
    assert (read == len(text)) == (len(ids) <= 46) or not text.strip()
    whole = list(reader.whole(document))
    assert all(len(window) <= 48 for window in whole)
    assert whole[-1][-2] == ids[-1]
    assert whole == [source] or len(ids) > 46
