import math

import pytest

from kpnb.seq2seq.choosing import choose, shared_stems
from kpnb.seq2seq.decoding import Branch
from kpnb.seq2seq.network import load_network

VOCABULARY = load_network("tiny-bart")[1]


def chosen(answers):
    branches = []
    for text, probability in answers.items():
        tokens, total = VOCABULARY.encode(text), math.log(probability)
        branches.append(Branch(tokens, [total] * len(tokens), total))
    return choose(branches, VOCABULARY)


def test_shared_stems():
    assert shared_stems(["bed nets"], ["net", "malaria", "kenya"]) == pytest.approx(2 / 5)
    assert shared_stems([], []) == 0


def test_a_clear_favourite_stands_alone():
    assert chosen({"measles": 0.1, "gout": 0.8}) == pytest.approx({"gout": 0.8})


def test_answers_that_agree_outvote_the_likeliest():
    answers = {
        "rice": 0.24,
        "zinc smelter": 0.2,
        "smelter": 0.22,
        "smelters": 0.23,
        "old smelter": 0.1,
    }
    assert list(chosen(answers)) == ["smelters"]


def test_two_even_answers_are_both_given():
    """Together they expect 2/3, and the likelier alone 0.55."""
    assert list(chosen({"measles": 0.45, "gout": 0.55})) == ["gout", "measles"]


def test_an_empty_answer_loses_to_any_other():
    assert list(chosen({"": 0.9, "gout": 0.1})) == ["gout"]
    assert chosen({"": 0.9}) == chosen({}) == {}
