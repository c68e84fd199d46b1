import json
from dataclasses import replace

import pytest

from kpnb.data.datasets import sample_documents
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
    assert list(prediction["documents_per_second"]) == ["kpnb", "encoder_alone", "generate"]
    assert training["documents"] == prediction["documents"] == 3
