"""The committed runs, the shipped model and the figures in the docs agree with each other."""

import json

import pytest

import kpnb
from kpnb.api import DEFAULT_MODEL
from kpnb.data.datasets import load_labelled
from kpnb.data.labels import predictions
from kpnb.metrics import exact
from kpnb.metrics.report import headlines
from kpnb.study.runs import CHECKOUT, read_record, read_table

RUNS = sorted(path.parent for path in CHECKOUT.glob("runs/*/run.json"))


@pytest.mark.parametrize("folder", RUNS, ids=lambda folder: folder.name)
def test_a_runs_figures_follow_from_its_tables_and_stand_in_the_docs(folder):
    page = (CHECKOUT / "docs" / "results.md").read_text("utf-8").splitlines()
    rows = "".join(line for line in page if line.startswith(f"| `{folder.name}`"))
    for label, scores in read_record(folder)["metrics"].items():
        if "intervals" not in scores:
            continue
        table = read_table(folder, f"scores.{label}")
        answers = predictions(folder / "predictions" / f"{label}.jsonl.gz")
        assert [[a.id, a.status] for a in answers] == table[["id", "status"]].to_numpy().tolist()
        if "map" in scores:
            again = exact.headlines(table)
        else:
            again = headlines(table if "semf1" in table else table.assign(semf1=0.0))
        for metric in scores["intervals"]:
            assert again[metric] == pytest.approx(scores[metric], abs=1e-6)
            assert f"{scores[metric]:.3f}" in rows


def test_the_shipped_model_was_trained_by_the_multi_task_run():
    shipped = json.loads((DEFAULT_MODEL / "kpnb.json").read_bytes())
    folder = CHECKOUT / "runs" / "bart-multi-task"
    assert shipped["settings"].items() <= read_record(folder)["params"].items()
    assert shipped["history"]["losses"] == pytest.approx(list(read_table(folder, "losses")["loss"]))


def test_the_shipped_model_gives_that_runs_answers(real_data):
    documents = [row.document for row in load_labelled("kpbiomed", "test").instances[:24]]
    model = kpnb.load(device="cpu", precision="fp32")
    answers = model.predict(documents, abstain=False, protocol="paper")
    stored = CHECKOUT / "runs" / "bart-multi-task" / "predictions" / "kpbiomed.test.jsonl.gz"
    assert predictions(answers) == predictions(stored)[:24]
