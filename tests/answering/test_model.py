import math
from dataclasses import replace

import pandas as pd
import pytest

import kpnb
from kpnb import Answer, Document, InputError, Keyphrase, Read, Span
from kpnb.answering import model as base
from kpnb.data.datasets import sample_documents
from kpnb.seq2seq import decoding

MEASLES = sample_documents("train")[1]


def gist(answers):
    return [
        (
            a.id,
            a.goal,
            a.status,
            pytest.approx(a.relevance, abs=1e-4),
            [(p.text, p.spans) for p in a.keyphrases],
        )
        for a in answers
    ]


def test_an_answer_has_the_users_spelling_and_every_span(smoke_model):
    city, sport = smoke_model.predict([replace(MEASLES, goals=())], ["city", "drug"])
    assert (city.status, sport.status, sport.keyphrases) == ("answered", "abstained", [])
    assert city.relevance > 0.5 > sport.relevance
    assert city.keyphrases == [
        Keyphrase("Vienna", city.keyphrases[0].score, [Span("text", 20, 26)])
    ]
    assert list(city.to_dict()) == ["id", "goal", "status", "relevance", "keyphrases", "read"]
    assert Answer.from_dict(city.to_dict() | {"new": 1}) == city


def test_the_paper_protocol_keeps_the_models_text(smoke_model):
    (city,) = smoke_model.predict(replace(MEASLES, goals=["city"]), protocol="paper")
    assert [phrase.text for phrase in city.keyphrases] == ["vienna"]


def test_no_abstain_keeps_the_status_and_present_only_drops_absent_phrases(smoke_model):
    documents = sample_documents("train")
    usual, forced = smoke_model.predict(documents), smoke_model.predict(documents, abstain=False)
    assert [a.status for a in usual] == [a.status for a in forced]
    assert not any(a.keyphrases for a in usual if a.status == "abstained")
    assert any(not p.present for a in forced if a.status == "abstained" for p in a.keyphrases)
    present = smoke_model.predict(documents, abstain=False, present_only=True)
    assert [a.keyphrases for a in present] == [[p for p in a.keyphrases if p.spans] for a in forced]


def test_degenerate_texts_each_get_an_answer_in_order(smoke_model):
    answers = smoke_model.predict(["", "?!", "the", "Rain", None, 5, ""], "city")
    assert [a.id for a in answers] == list("0123456")
    assert [a.status for a in answers[:2]] == ["abstained"] * 2
    assert [a.error for a in answers[2:6]] == [
        None,
        None,
        "Document 4 has no text.",
        "Document 5 has 5 as its text, which is not a text.",
    ]
    assert smoke_model.predict([], "city") == []


def test_no_state_leaks_between_texts(smoke_model):
    first, _, again = (smoke_model.predict(d) for d in (MEASLES, sample_documents()[0], MEASLES))
    assert first == again


def test_goals_do_not_interfere(smoke_model):
    text, goals = replace(MEASLES, goals=()), ["city", "disease", "a much longer goal"]
    together = gist(smoke_model.predict(text, goals))
    assert gist(smoke_model.predict(text, goals[::-1]))[::-1] == together
    assert [gist(smoke_model.predict(text, goal))[0] for goal in goals] == together


@pytest.mark.parametrize("size", [1, 2, 8])
def test_batches_change_nothing_and_each_document_keeps_its_goals(smoke_model, monkeypatch, size):
    five = zip(sample_documents("train"), (1, 3, 1, 2, 1), strict=False)
    documents = [replace(document, goals=document.goals[:n]) for document, n in five]
    alone = [row for document in documents for row in gist(smoke_model.predict(document))]
    monkeypatch.setattr(base.Model, "_chunk_documents", size)
    monkeypatch.setattr(decoding, "BATCH_TARGETS", size)
    assert gist(smoke_model.predict(documents, "ignored")) == alone
    assert [row[:2] for row in alone] == [(d.id, goal) for d in documents for goal in d.goals]


def test_each_answer_says_how_much_was_read(smoke_model):
    text = "The bus leaves at noon. " * 600 + "Cholera closed the port."
    reads = [
        smoke_model.predict(text, "disease", **options)[0].read
        for options in ({}, {"max_chars": 10}, {"protocol": "paper"})
    ]
    assert reads[:2] == [Read(len(text), len(text)), Read(7, len(text))]
    assert 500 < reads[2].chars < 3000


def test_a_frame_in_and_a_frame_out(smoke_model):
    frame = pd.DataFrame({"Body": [MEASLES.text, math.nan], "title": [MEASLES.title, None]})
    table = smoke_model.predict(frame, ["city", "drug"], columns={"text": "body"}).to_frame()
    assert table[["id", "goal", "status", "keyphrase"]].fillna("").to_numpy().tolist() == [
        ["0", "city", "answered", "Vienna"],
        ["0", "drug", "abstained", ""],
        ["1", "city", "failed", ""],
        ["1", "drug", "failed", ""],
    ]


def test_another_script_gets_a_warning(smoke_model):
    with pytest.warns(UserWarning, match="only English"):
        smoke_model.predict("港口因霍乱关闭。", "disease")


@pytest.mark.parametrize(
    ("documents", "goals", "options", "message"),
    [
        ("Rain", [], {}, "No goal was given"),
        ("Rain", [" "], {}, "A goal is a word"),
        ("Rain", ["g" * 201], {}, "more than 200 characters"),
        (Document("Rain", goals=["g"] * 257), [], {}, "257 goals. The limit is 256"),
        (["Rain", "a " * 1_000_001], "city", {}, "Document 1 has 2,000,002 characters"),
        ("Rain", "city", {"protocol": "papers"}, "protocol cannot be 'papers'"),
        ("Rain", "city", {"max_chars": 0}, "max_chars cannot be 0"),
        ("Rain", "city", {"columns": {"text": "body"}}, "no effect on a list"),
        ({"text": "Rain"}, "city", {}, "Cannot read documents from a dict"),
    ],
    ids=range(9),
)
def test_refusals(smoke_model, documents, goals, options, message):
    with pytest.raises(InputError, match=message):
        smoke_model.predict(documents, goals, **options)


def test_an_unknown_option_or_model_is_named(smoke_model):
    with pytest.raises(TypeError, match="samples"):
        smoke_model.predict("Rain", "city", samples=10)
    with pytest.raises(InputError, match="Unknown model 'defualt'"):
        kpnb.load("defualt")
