import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kpnb
from kpnb.data.datasets import load_labelled
from kpnb.data.labels import Prediction, predictions
from kpnb.metrics import exact
from kpnb.schema import Instance

GOLDEN = json.loads((Path(__file__).parents[1] / "golden" / "exact_match.json").read_bytes())
PUBLISHED = {
    "inspec": [25.3, 30.1, 1.2, 2.1],
    "krapivin": [30.0, 36.9, 3.0, 5.3],
    "semeval": [28.7, 32.9, 2.1, 3.0],
}


def table_of(documents, **options):
    """`documents` are (text, references, predictions)."""
    gold = [Instance(str(i), "", d[0], None, tuple(d[1])) for i, d in enumerate(documents)]
    found = [Prediction(str(i), None, "answered", tuple(d[2])) for i, d in enumerate(documents)]
    return exact.score_documents(gold, found, exact.Matching(**options))


def scored(documents, **options):
    gold = [{"id": i, "text": d[0], "keyphrases": d[1]} for i, d in enumerate(documents)]
    found = [{"id": i, "keyphrases": d[2]} for i, d in enumerate(documents)]
    return kpnb.score(gold, found, **options)


@pytest.mark.parametrize("case", GOLDEN["cases"], ids=lambda case: case["name"])
def test_golden(case):
    table = table_of(
        [
            (f"{d['title']} {d['body']}", d["references"], d["predictions"])
            for d in case["documents"]
        ]
    )
    summary, pairs = exact.summarise(table, exact.Matching()), []
    for subset, cuts in case["expected"]["corpus"].items():
        for cut, values in cuts.items():
            pairs += [(summary[f"{subset}_{k}@{cut.lower()}"], x) for k, x in values.items()]
    for (_, row), subsets in zip(table.iterrows(), case["expected"]["documents"], strict=True):
        for subset, cuts in subsets.items():
            for cut, values in cuts.items():
                if cut.startswith("n_"):
                    pairs.append((row[f"{subset}_{cut[2:]}"], values))
                    continue
                own = {k: row[f"{subset}_{k}@{cut.lower()}"] for k in ("p", "r", "ap")}
                own["f1"] = exact.corpus_score(np.array([[own["p"], own["r"]]]))
                pairs += [(own[k], x) for k, x in values.items()]
    found, wanted = zip(*pairs, strict=True)
    assert found == pytest.approx(wanted, abs=GOLDEN["tolerance"])


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_published_figures_of_catseqtg_2rf1(real_data, name):
    data, folder = load_labelled(name, "test"), Path(os.environ["KPNB_DATA"])
    matching, seeds = exact.Matching(data.text, data.stemmed), []
    for path in folder.glob(f"catseqtg_2rf1_predictions/{name}_seed*"):
        table = exact.score_documents(data.instances, predictions(path), matching)
        seeds.append(list(exact.headlines(table).values())[:4])
    assert len(seeds) == 3
    assert np.round(100 * np.mean(seeds, 0), 1).tolist() == PUBLISHED[name]


def test_padding_is_a_choice_that_the_signature_names():
    documents = [("the tide follows the moon", ["tide", "moon"], ["tide", "moon"])]
    padded, plain = scored(documents), scored(documents, padding=False)
    assert (padded["present_f1@5"], plain["present_f1@5"]) == pytest.approx((4 / 7, 1))
    assert "precision:padded" in padded["signature"] and "unpadded" in plain["signature"]


def test_the_averages_have_their_own_names():
    words = [f"w{letter}" for letter in "abcdefghijklmn"]
    text = " ".join(words)
    scores = scored([(text, words[:1], words[:5]), (text, words[:10], words[6:11])])
    assert scores["present_f1@5"] == pytest.approx(0.583, abs=1e-3)
    assert scores["present_mean_f1@5"] == pytest.approx(0.433, abs=1e-3)
    assert "f1:of-mean-p-and-r" in scores["signature"]


def test_documents_without_absent_references_are_counted_or_skipped():
    documents = [("rain", ["weather"], ["weather"]), ("snow", ["snow"], ["snow"])]
    counted, skipped = scored(documents), scored(documents, count_empty=False)
    assert (counted["absent_f1@m"], skipped["absent_f1@m"]) == (0.5, 1)
    assert counted["counts"]["without_absent_references"] == 1
    assert "references:zero" in counted["signature"] and "skipped" in skipped["signature"]


def test_presence_is_by_stems_and_raw_text_is_tokenised():
    assert (
        scored([("neural networks", ["neural network"], ["neural networks"])])["present_f1@m"] == 1
    )
    documents = [
        ("Real-time TCP/IP.", ["Real-Time", "TCP/IP (a protocol)"], ["real time", "tcp ip"])
    ]
    assert scored(documents, text="raw")["present_f1@m"] == 1
    assert scored(documents)["all_f1@m"] == 0
    chinese = [("研究了激光焊接的速度。", ["激光焊接"], ["激光 焊接"])]
    assert scored(chinese, text="raw")["present_f1@m"] == 1


def test_stemmed_references_and_the_one_word_limit():
    documents = [("databases", ["databas"], ["databases"])]  # a second stemming gives "databa"
    assert [scored(documents, stemmed_references=x)["map"] for x in (False, True)] == [0, 1]
    documents = [("rain snow", ["snow"], ["rain", "snow"])]
    assert [scored(documents, one_word_limit=x)["map"] for x in (False, True)] == [0.5, 0]


def test_an_option_without_effect_is_refused():
    with pytest.raises(kpnb.InputError, match="encoder has no effect"):
        scored([("rain", ["rain"], ["rain"])], encoder="trigrams")
    with pytest.raises(kpnb.InputError, match="no effect on gold with goals"):
        kpnb.score("sample", [], padding=False)


def test_the_paired_difference_is_that_of_the_corpus_scores():
    text = "rain snow fog"
    first = table_of([(text, ["rain", "snow"], ["rain"])] * 30)
    second = table_of([(text, ["rain", "snow"], ["rain", "fog"])] * 30)
    found = exact.compare(first, second, "present_f1@m")
    assert [found[key] for key in ("value", "low", "high")] == pytest.approx([2 / 3 - 1 / 2] * 3)
    assert found["p"] < 0.01 and exact.compare(first, first, "map")["p"] == 1


def test_the_duplicate_rate():
    assert exact.duplicate_rate([["net", "nets", "fog"], ["net"]]) == 0.25
    assert exact.duplicate_rate([[]]) == 0


PHRASES = st.lists(st.sampled_from(["rain", "rains", "snow", "wet snow", "fog", ", fog"]))


@given(PHRASES, PHRASES)
def test_the_subsets_split_the_whole_and_repeats_change_nothing(references, phrases):
    table = table_of([("rain and wet snow", references, phrases)])
    row = table.iloc[0]
    for side in ("references", "predictions"):
        assert row[f"all_{side}"] == row[f"present_{side}"] + row[f"absent_{side}"]
    assert row.filter(like="@").between(0, 1).all()
    assert table.equals(table_of([("rain and wet snow", references * 2, phrases * 2)]))
