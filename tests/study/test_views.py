import json
from dataclasses import replace

import pytest

from kpnb.data.datasets import sample_documents
from kpnb.seq2seq.decoding import Request
from kpnb.seq2seq.row_by_row import generate_rows
from kpnb.study import scaling
from kpnb.study.converted import ctranslate2_rows
from kpnb.study.playground import playground
from kpnb.study.plots import top_phrases


def test_the_box_answers_what_is_typed(smoke_model):
    text, goals, button, result = playground(smoke_model, "Rain", ["city"]).children
    text.value, goals.value = "Snow <b>", "drug, sport"
    button.click()
    assert "Snow &lt;b&gt;" in result.value and ">sport</span>" in result.value
    goals.value = " "
    button.click()
    assert result.value.startswith("No goal was given")


def test_the_chart_counts_documents(smoke_model):
    measles, cholera = sample_documents("train")[1::-1]
    documents = [replace(d, id=None, goals=()) for d in (cholera, measles, measles)]
    (axes,) = top_phrases(smoke_model.predict(documents, "city").to_frame()).axes
    bars = zip(axes.get_yticklabels(), axes.patches, strict=True)
    assert [(name.get_text(), bar.get_width()) for name, bar in bars] == [
        ("Vienna", 2),
        ("Dhaka", 1),
    ]


def test_the_benchmark_reports_both_sides(cli, smoke_folder):
    out = cli("bench", "--data", "sample", "--documents", 3, "--model", smoke_folder)[1]
    training, prediction = (json.loads(out)[part] for part in ("training", "prediction"))
    rates = training["documents_per_second"]
    assert training["speed_up"] == pytest.approx(rates["packed"] / rates["row_by_row"])
    rivals = {"encoder_alone", "generate", "ctranslate2_int8", "keybert", "yake"}
    assert rivals <= prediction["speed_up"].keys()
    assert training["documents"] == prediction["documents"] == 3


def test_the_scaling_benchmark_runs_whole_commands(cli, smoke_folder, monkeypatch):
    monkeypatch.setattr(scaling, "CORPUS_SIZES", [30])
    monkeypatch.setattr(scaling, "JOINED", [])
    out = cli("bench", "scaling", "--data", "sample", "--model", smoke_folder)[1]
    result = json.loads(out)["scaling"]
    assert list(result["seconds_a_document_by_goals"]) == ["1", "2", "4", "8", "16"]
    assert result["commands"]["30 short documents"].keys() == {"seconds", "peak_gb"}


def test_ctranslate2_is_given_the_same_job(smoke_model):
    network, vocabulary = smoke_model.network, smoke_model.vocabulary
    requests = [
        Request(smoke_model.reader.start(d)[0], list(map(vocabulary.prefix, d.goals)))
        for d in sample_documents("train")[:6]
    ]
    expected = generate_rows(network, vocabulary, requests, abstain=True, target_tokens=24)
    assert ctranslate2_rows(network, vocabulary, 24, "float32")(requests) == expected
