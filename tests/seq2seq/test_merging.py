import math

import pytest

from kpnb.seq2seq.decoding import Branch, Continuation
from kpnb.seq2seq.merging import merge
from kpnb.seq2seq.network import load_network

VOCABULARY = load_network("tiny-bart")[1]


def window(margin, text="gout", probability=0.5):
    tokens, relevance = VOCABULARY.encode(text), 1 / (1 + math.exp(-margin))
    return Continuation(relevance, margin, [Branch(tokens, [math.log(probability)] * len(tokens))])


def test_one_window_is_left_as_it_is():
    verdict = merge([window(0.1, "gout ; measles ; ; gout")], VOCABULARY)
    assert not verdict.abstained
    assert verdict.phrases == pytest.approx({"gout": 0.5, "measles": 0.5})


def test_more_windows_raise_the_bar():
    doubtful, sure, rest = window(1.0), window(4.0), [window(-5.0, "plague")] * 9
    assert not merge([doubtful, rest[0]], VOCABULARY, penalty=1).abstained
    many = merge([doubtful, *rest], VOCABULARY, penalty=1)
    assert many.abstained and many.relevance == pytest.approx(math.e / (math.e + 10))
    found = merge([*rest, sure], VOCABULARY, penalty=1)
    assert not found.abstained and list(found.phrases) == ["gout"]


def test_windows_vote_for_phrases():
    windows = [window(5, "gout ; measles"), window(5, "gout"), window(5, "plague", 0.2)]
    phrases = merge(windows, VOCABULARY, penalty=1, share=0.4).phrases
    assert phrases == pytest.approx({"gout": 0.75, "measles": 0.5})
