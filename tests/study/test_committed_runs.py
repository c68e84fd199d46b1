"""The committed runs, the plan and the shipped model agree with each other."""

import json
import shutil
import subprocess

import pandas as pd
import pytest

import kpnb
from kpnb.api import DEFAULT_MODEL
from kpnb.data.datasets import load_labelled
from kpnb.data.labels import predictions
from kpnb.metrics import exact
from kpnb.metrics.encoders import DEFAULT_ENCODER, Encoder
from kpnb.metrics.report import headlines
from kpnb.study.places import CHECKOUT
from kpnb.study.rescoring import rescored
from kpnb.study.runs import read_record, read_table
from kpnb.study.series import Study

RUNS = sorted(path.parent for path in CHECKOUT.glob("runs/*/run.json"))
RELEASED_BART = "60b78c9:kpnb/default_model"


@pytest.fixture
def checkpoint(run, tmp_path):
    """A run's weights: the shipped model, or the BART adapter as it was released."""
    if run == "flan-t5-default":
        return DEFAULT_MODEL
    archive = tmp_path / "bart.zip"
    if subprocess.run(["git", "archive", "-o", archive, RELEASED_BART], cwd=CHECKOUT).returncode:
        pytest.skip(f"this checkout's git history lacks {RELEASED_BART}")
    shutil.unpack_archive(archive, tmp_path / "bart")
    return tmp_path / "bart"


@pytest.mark.parametrize("folder", RUNS, ids=lambda folder: folder.name)
def test_a_runs_figures_follow_from_its_tables(folder):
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


def test_the_stored_predictions_give_the_stored_scores(real_data):
    """On the first rows of each run's last data. benchmarks/rescore.py does all."""
    encoder = Encoder(DEFAULT_ENCODER)
    for folder in RUNS:
        labels = [k for k, x in read_record(folder)["metrics"].items() if "intervals" in x]
        for label in labels[-1:]:
            stored = read_table(folder, f"scores.{label}")[:20]
            again = rescored(folder, label, encoder, 20)[stored.columns]
            pd.testing.assert_frame_equal(again, stored, check_dtype=False, atol=1e-5)


def test_every_committed_run_is_in_the_plan_and_up_to_date():
    states = {row["run"]: row["state"] for row in Study("cpu", None).preview()}
    assert {states[folder.name] for folder in RUNS} == {"up to date"}


@pytest.mark.parametrize("run", ["flan-t5-default", "bart-multi-task"])
def test_a_committed_checkpoint_was_trained_by_its_run(run, checkpoint):
    stored = json.loads((checkpoint / "kpnb.json").read_bytes())
    folder = CHECKOUT / "runs" / run
    assert stored["settings"].items() <= read_record(folder)["params"].items()
    assert stored["history"]["losses"] == pytest.approx(list(read_table(folder, "losses")["loss"]))


def answered_again(run, checkpoint):
    documents = [row.document for row in load_labelled("kpbiomed", "test").instances[:24]]
    model = kpnb.load(checkpoint, device="cpu", precision="fp32")
    stored = CHECKOUT / "runs" / run / "predictions" / "kpbiomed.test.jsonl.gz"
    answers = model.predict(documents, abstain=False, protocol="paper")
    return predictions(answers), predictions(stored)[:24]


@pytest.mark.parametrize("run", ["bart-multi-task"])
def test_a_checkpoint_of_format_1_gives_the_answers_that_it_gave(real_data, run, checkpoint):
    assert json.loads((checkpoint / "kpnb.json").read_bytes())["format"] == 1
    again, stored = answered_again(run, checkpoint)
    assert again == stored


def test_the_shipped_model_gives_its_runs_answers(real_data):
    """The run was in bf16, which can turn a close call."""
    again, stored = answered_again("flan-t5-default", DEFAULT_MODEL)
    assert sum(a == b for a, b in zip(again, stored, strict=True)) >= 22
