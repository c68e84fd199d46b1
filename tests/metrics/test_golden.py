import numpy as np
import pytest

from kpnb.data.labels import Prediction
from kpnb.metrics.abstention import abstention, generation_abstains, per_goal, reply_abstains
from kpnb.metrics.encoders import Encoder
from kpnb.metrics.report import score_instances, summarise
from kpnb.schema import Instance

COLUMNS = {
    "M": {"p": "semp", "r": "semr", "f1": "semf1"},
    "O": {"p": "semp@o", "r": "semr@o", "f1": "semf1@o"},
}


@pytest.fixture(scope="module")
def encoder(golden):
    return Encoder(golden("semantic.json")["embedding_model"])


@pytest.mark.parametrize("number", range(25))
def test_semantic_scores(golden, encoder, number):
    file = golden("semantic.json")
    assert len(file["cases"]) == 25
    rows, expected = (file["cases"][number][key] for key in ("instances", "expected"))
    gold = [Instance(row["id"], "", "", "goal", tuple(row["references"])) for row in rows]
    given = [Prediction(row["id"], None, "answered", tuple(row["predictions"])) for row in rows]
    table = score_instances(gold, given, encoder)
    summary = summarise(table, encoder.name)

    def near(value):
        return pytest.approx(value, abs=file["tolerance"])

    scored = table[~np.isnan(table["semf1"])].set_index("id")
    assert list(scored.index) == [row["id"] for row in expected["instances"]]
    for cut, names in COLUMNS.items():
        assert summary["sr_by_threshold"][cut.lower()] == near(expected["sr"][cut])
        for key, column in names.items():
            assert list(scored[column]) == near([row[cut][key] for row in expected["instances"]])
            assert summary[column] == near(expected["mean"][cut][key])
            assert summary["document_mean"][column] == near(expected["document_mean"][cut][key])
    assert summary["sr"] == near(expected["sr"]["M"]["0.6"])


@pytest.mark.parametrize("number", range(25))
def test_abstention(golden, number):
    file = golden("abstain.json")
    assert len(file["cases"]) == 25
    case = file["cases"][number]
    rule = generation_abstains if case["output_kind"] == "generation" else reply_abstains
    goals, relevant = ([row[key] for row in case["instances"]] for key in ("goal", "relevant"))
    abstained = [rule(row["output"]) for row in case["instances"]]
    expected, tolerance = case["expected"], file["tolerance"]
    assert abstained == expected["abstained"]
    ours = {"overall": abstention(relevant, abstained)}
    ours["per_goal_macro"] = per_goal(goals, relevant, abstained)
    for part, rates in ours.items():  # the file omits an F1 that MetaKP's scorer gets wrong
        assert rates == pytest.approx({"f1": rates["f1"]} | expected[part], abs=tolerance)


def test_a_goal_with_errors_and_no_correct_abstention_counts_as_zero():
    assert per_goal(["drug", "city"], [False, False], [True, False])["f1"] == 0.5


def test_yes_with_a_full_stop_is_a_yes():
    assert [reply_abstains(r) for r in ("Yes.", "**yes**", "yesterday", "")] == [0, 0, 1, 1]
