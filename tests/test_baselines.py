import math
import sys

import pytest

import kpnb
from kpnb.baselines import load_peer

TEXT = "Doctors in Nairobi gave Aspirin to children with malaria. The hospital is full."


@pytest.mark.parametrize("name", ["keybert", "yake"])
def test_the_goal_steers_the_ranking(name):
    peer = load_peer(name, phrases=20)
    ranks = [
        next(i for i, phrase in enumerate(answer.keyphrases) if phrase.text == "Nairobi")
        for answer in peer.predict(TEXT, ["Kenyan city", "painkiller"])
    ]
    assert ranks[0] < ranks[1]


@pytest.mark.parametrize("name", ["keybert", "yake", "tfidf"])
def test_a_peer_keeps_the_contract_of_a_model(name):
    peer = kpnb.load(name)
    answers = peer.predict(["", "?!", "the", TEXT, "Rain"], "disease")
    assert [bool(answer.keyphrases) for answer in answers] == [False, False, False, True, True]
    assert {(answer.status, answer.relevance) for answer in answers} == {("answered", None)}
    assert peer.predict(TEXT, "disease")[0].keyphrases == answers[3].keyphrases
    for option in ({"abstain": False}, {"protocol": "paper"}):
        with pytest.raises(kpnb.InputError, match="has no effect"):
            peer.predict(TEXT, "disease", **option)


def test_tfidf_on_a_case_worked_by_hand(tmp_path):
    (tmp_path / "corpus.csv").write_text("text\nrain\nrain and sun\nfog\n")
    peer = load_peer(f"tfidf:{tmp_path / 'corpus.csv'}", phrases=5)
    (answer,) = peer.predict("Rain, rain, and Snow in 2020.", "weather")
    scores = {phrase.text.lower(): phrase.score for phrase in answer.keyphrases}
    expected = {"rain": 2 * (1 + math.log(4 / 3)), "snow": 1 + math.log(4)}
    assert scores == pytest.approx(expected, abs=1e-4)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "yake", None)
    with pytest.raises(kpnb.InputError, match="'peers' extra"):
        kpnb.load("yake")
