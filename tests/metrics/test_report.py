import json

import pandas as pd
import pytest

import kpnb
from kpnb.data.datasets import load_labelled
from kpnb.data.labels import Prediction
from kpnb.metrics.encoders import Encoder
from kpnb.metrics.report import compare, score_instances

GOLD = [
    {"id": "007", "text": "a", "goal": "drug", "keyphrases": ["COVID-19 vaccine"]},
    {"id": "007", "text": "a", "goal": "city", "keyphrases": ["<n/a>"]},
    {"id": "8", "text": "b", "goal": "drug", "keyphrases": ["aspirin"]},
    {"id": "8", "text": "b", "goal": "city", "keyphrases": ["<n/a>"]},
]


def score(predictions, gold=GOLD, **options):
    return kpnb.score(gold, predictions, encoder="trigrams", **options)


def changed(**by_row):
    return [row | by_row.get(f"row{i}", {}) for i, row in enumerate(GOLD)]


def test_rows_join_on_id_and_goal_in_any_order_and_case():
    result = score([row | {"goal": row["goal"].upper()} for row in reversed(GOLD)])
    assert [result[key] for key in ("semf1", "sr", "abstain_f1")] == pytest.approx([1, 1, 1])
    assert result["counts"] == {"documents": 2, "instances": 4, "relevant": 2, "failed": 0}
    assert result["signature"].startswith("encoder:trigrams|text:as-is|")


@pytest.mark.parametrize(
    ("row", "semf1", "abstain_f1"),
    [
        ({"keyphrases": []}, 0.5, 1.0),
        ({"keyphrases": ["<n/a>"]}, 0.5, 0.8),
        ({"status": "abstained"}, 1.0, 0.8),
        ({"status": "failed", "keyphrases": []}, 0.5, 0.8),
    ],
)
def test_empty_abstained_and_failed_answers(row, semf1, abstain_f1):
    result = score(changed(row2=row))
    assert (result["semf1"], result["abstain_f1"]) == pytest.approx((semf1, abstain_f1))
    assert result["counts"]["failed"] == (row.get("status") == "failed")


def test_raw_text_is_tokenised_on_both_sides():
    predictions = changed(row0={"keyphrases": ["covid - [digit] vaccine"]})
    assert score(predictions)["semf1"] < 0.9
    assert score(predictions, text="raw")["semf1"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (GOLD[:3], "predictions lack id '8' and goal 'city'"),
        ([*GOLD, GOLD[0]], "predictions repeat id '007'"),
        ([*GOLD, GOLD[0] | {"id": "9"}], "gold rows lack id '9'"),
        ([{"id": "007", "keyphrases": []}], "gold rows repeat id '007'"),
        (changed(row0={"status": "done"}), "status 'done'"),
    ],
)
def test_a_missing_or_repeated_key_is_an_error(predictions, message):
    with pytest.raises(kpnb.InputError, match=message):
        score(predictions)


def test_each_distinct_phrase_is_embedded_once(monkeypatch):
    encoder, seen = Encoder("trigrams"), []
    embed = encoder.embed
    monkeypatch.setattr(encoder, "embed", lambda phrases: seen.extend(phrases) or embed(phrases))
    gold = load_labelled("sample", "train").instances
    for _ in range(2):
        score_instances(
            gold, [Prediction(r.id, None, "answered", ("Gout",)) for r in gold], encoder
        )
    assert sorted(seen) == sorted({p.lower() for r in gold if r.relevant for p in r.keyphrases})


def test_comparing_two_systems():
    gold, encoder = load_labelled("sample", "train").instances, Encoder("trigrams")
    right = [
        Prediction(r.id, None, "answered" if r.relevant else "abstained", r.keyphrases)
        for r in gold
    ]
    silent = [Prediction(r.id, None, "answered", ()) for r in gold]
    first, second = (score_instances(gold, side, encoder) for side in (right, silent))
    for metric in ("semf1", "abstain_f1"):
        result = compare(first, second, metric)
        assert (result["value"], result["low"]) == pytest.approx((1, 1))
        assert result["p"] < 0.001
    with pytest.raises(kpnb.InputError, match=r"Did you mean 'semf1'\? Valid: semf1, sr"):
        compare(first, second, "semf11")
    with pytest.raises(kpnb.InputError, match="same rows"):
        compare(first, second[1:], "semf1")


def test_the_command_scores_a_spreadsheet_against_json_lines(cli, tmp_path):
    frame = pd.DataFrame(GOLD).assign(keyphrases=lambda table: table["keyphrases"].str[0])
    frame.rename(columns=str.upper).to_csv(tmp_path / "gold.csv", sep=";", index=False)
    (tmp_path / "p.jsonl").write_text("\n".join(map(json.dumps, changed(row2={"keyphrases": []}))))
    status, out, _ = cli(
        "score", tmp_path / "gold.csv", tmp_path / "p.jsonl", "--encoder", "trigrams"
    )
    assert status == 0
    assert json.loads(out) == score(changed(row2={"keyphrases": []}))


def test_an_undefined_score_is_null():
    assert score(GOLD[:1], GOLD[:1])["abstain_f1"] is None
    assert score(GOLD[1:2], GOLD[1:2])["semf1"] is None
