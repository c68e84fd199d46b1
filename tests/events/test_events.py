import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

from kpnb.data.datasets import load_labelled
from kpnb.events import detection
from kpnb.seq2seq import forward

ROWS = load_labelled("sample", "train").instances
FIRST = next(row for row in ROWS if row.goal == "disease" and row.relevant)
OTHER = next(row for row in ROWS if row.goal == "disease" and not row.relevant)


@pytest.fixture
def posts(tmp_path):
    rows = zip(
        "abc", ["13/06/2022", "13/06/2022", "15/06/2022"], [FIRST, OTHER, FIRST], strict=True
    )
    table = pd.DataFrame(
        {"ID": i, "Created At": d, "title": r.title, "text": r.text} for i, d, r in rows
    )
    table.to_csv(tmp_path / "posts.csv", sep=";", index=False)
    return tmp_path / "posts.csv"


@pytest.fixture
def events(cli, posts, smoke_folder):
    def run(*options):
        status, out, error = cli("events", posts, "--model", smoke_folder, *options)
        assert status == 0, error
        return list(map(json.loads, out.splitlines())), error

    return run


def test_detections_are_counted_by_day_with_their_phrases(events):
    rows, _ = events("--goal", "ill=disease", "--phrases", 5)
    assert [
        [row[k] for k in ("date", "event", "detections", "posts", "share")] for row in rows
    ] == [
        ["2022-06-13", "ill", 1, 2, 0.5],
        ["2022-06-14", "ill", 0, 0, None],
        ["2022-06-15", "ill", 1, 1, 1.0],
    ]
    assert rows[0]["phrases"] == rows[2]["phrases"] != rows[1]["phrases"] == []


def test_relevance_takes_one_decoder_step_and_the_papers_goals_are_the_default(events, monkeypatch):
    calls, real = [], forward.decode
    monkeypatch.setattr(forward, "decode", lambda *call: calls.append(1) or real(*call))
    rows, _ = events("--threshold", 0.001)
    assert len(calls) == 1 and [row["event"] for row in rows[:7]] == list(detection.PAPER_EVENTS)


def test_labels_fit_a_threshold_for_each_event(events, tmp_path):
    (tmp_path / "labels.csv").write_text('ID,Events\na,"Ill, any"\nb,any\n')
    goals = [word for name in ("ill", "any", "none") for word in ("--goal", f"{name}=disease")]
    rows, error = events(*goals, "--labels", tmp_path / "labels.csv")
    assert [row["detections"] for row in rows[:3]] == [1, 2, 0] and "is 1.000" in error


def test_no_cell_of_the_csv_is_a_formula(events, tmp_path):
    events("--goal", "@ill=disease", "--phrases", 1, "-o", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv", encoding="utf-8-sig")
    assert table[["event", "detections"]].iloc[0].tolist() == ["'@ill", 1]


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        (["--model", "tfidf"], None, "gives no relevance"),
        (["--date-column", "when"], None, "no column 'when'"),
        (["--threshold", "2"], None, "at most 1"),
        (["--goal", "x="], None, "neither a goal nor name=goal"),
        (["-o", "out.html"], None, ".jsonl or .csv"),
        (["--threshold", "0.1"], "id,events\na,\n", "no effect with --labels"),
        ([], "id,events\nz,cure\n", "and so do 0 posts"),
        ([], "id,events\na,cure\na,death\n", "repeats the id"),
        ([], "id,events\na,cur\n", "Did you mean 'cure'?"),
        ([], "id,kinds\na,cure\n", "columns id and events"),
    ],
)
def test_a_mistake_is_refused(refused, posts, tmp_path, options, labels, message):
    (tmp_path / "labels.csv").write_text(labels or "")
    assert message in refused(
        "events", posts, *options, *["--labels", tmp_path / "labels.csv"] * bool(labels)
    )


def test_the_likeliest_phrasing_counts():
    events = detection.named_events(["a=x", "A = y", "z"])
    assert events == {"a": ["x", "y"], "z": ["z"]}
    chances = pd.DataFrame({"x": [0.9, 0.2], "y": [0.1, 0.8], "z": [0.5, 0.5]})
    assert detection.by_event(chances, events)["a"].tolist() == [0.1, 0.2]


@pytest.mark.parametrize("seed", range(8))
def test_fitted_thresholds_equal_brute_force(seed):
    generator = np.random.default_rng(seed)
    chances = pd.DataFrame(generator.integers(5, size=(12, 3)) / 5)
    labels = pd.DataFrame(generator.random((12, 3)) < [0.6, 0.3, 0.05])
    every = product(np.arange(6) / 5 - 0.1, repeat=3)
    best = max(detection.micro_f1(chances < np.array(cuts), labels) for cuts in every)
    fitted = detection.fit_thresholds(chances, labels)
    assert detection.micro_f1(chances < fitted, labels) == pytest.approx(best)
