import re
import subprocess
import sys
from fnmatch import fnmatchcase

import pandas as pd
import pytest

from kpnb.report.claims import beats
from kpnb.report.markdown import plain
from kpnb.report.reported import REPORTED, reported_table
from kpnb.report.shelf import Shelf, System
from kpnb.storage import write_json
from kpnb.study.places import CHECKOUT
from kpnb.study.series import Study


def store(folder, name, metrics=None, scores=None):
    record = {"format": 1, "notebook": "02_finetune", "params": {}, "metrics": metrics or {}}
    write_json(folder / name / "run.json", record)
    for data, values in (scores or {}).items():
        table = pd.DataFrame({"semf1": values, "relevant": True, "status": "answered"})
        (folder / name / "tables").mkdir(exist_ok=True)
        path = folder / name / "tables" / f"scores.{data}.test.csv.gz"
        table.assign(id=table.index, document=table.index).to_csv(path)


def test_the_committed_page_is_what_the_runs_give_without_a_model(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "kpnb", "figures", "-o", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not re.search(r"\| +(torch|transformers)$", done.stderr, re.MULTILINE)
    page = (tmp_path / "results.md").read_text("utf-8")
    assert page == (CHECKOUT / "docs" / "results.md").read_text("utf-8")
    drawn = {f"figures/{path.name}" for path in tmp_path.glob("figures/*")}
    assert drawn == set(re.findall(r"\]\((figures/.*)\)", page))


def test_the_readmes_scores_are_those_of_the_page():
    readme, page = ((CHECKOUT / x).read_text("utf-8") for x in ("README.md", "docs/results.md"))
    scores = re.findall(r"\b0\.\d{3}\b", readme)
    assert scores and all(score in page for score in scores)


def test_the_notebook_says_what_was_not_run(cli, tmp_path):
    store(tmp_path / "runs", "other")
    where = ["-p", "runs_dir", tmp_path, "-p", "name", "x", "-p", "source", tmp_path / "runs"]
    status, _, error = cli("run", "07_figures", *where)
    assert status == 0, error
    page = (tmp_path / "x" / "report" / "results.md").read_text("utf-8")
    assert "| `bart-multi-task` | not run |" in page
    assert set(re.findall(r"\| \*\*([a-z ]+)\*\* \|", page)) == {"untested"}


def test_another_page_is_never_replaced(refused, tmp_path):
    (tmp_path / "results.md").write_text("Mine")
    assert "not written by kpnb" in refused("figures", "-o", tmp_path)
    assert "no finished run" in refused("figures", "--runs-dir", tmp_path, "-o", tmp_path)
    assert (tmp_path / "results.md").read_text() == "Mine"


@pytest.mark.parametrize(
    ("second", "verdict"),
    [
        ([0.4] * 10, "held"),
        ([0.1, 0.85] * 5, "in part"),
        ([0.6] * 10, "in part"),
        (None, "untested"),
    ],
)
def test_a_claim_holds_only_where_its_interval_is_above_zero(tmp_path, second, verdict):
    store(tmp_path, "a", scores={"kpbiomed": [0.5] * 30, "duc2001": [0.5] * 30})
    store(tmp_path, "b", scores={"kpbiomed": [0.3] * 30} | ({"duc2001": second} if second else {}))
    shelf, a, b = Shelf(tmp_path), System("a"), System("b")
    assert beats(shelf, a, [b], ["kpbiomed", "duc2001"], "semf1").verdict == verdict
    assert beats(shelf, b, [a], ["kpbiomed"], "semf1").verdict == "failed"


def test_the_paper_plan_has_a_run_for_every_reported_cell(tmp_path):
    study = Study("paper", tmp_path)
    tests = {s.name: study.request(s).identity["params"].get("test") for s in study.steps}
    for spec in (spec for spec in REPORTED.values() if "rows" in spec):
        for row in spec["rows"]:
            own = [data for name in tests if fnmatchcase(name, row["runs"]) for data in tests[name]]
            assert own and set(spec["data"]) - {"cnkibl"} <= set(own), row


def test_paper_scale_runs_are_averaged_under_the_reported_row(tmp_path):
    for seed, value in enumerate((0.2, 0.3)):
        store(tmp_path, f"paper-copyrnn-seed{seed}", {"kp20k.test": {"map": value}})
    lines = reported_table(Shelf(tmp_path), "map").splitlines()
    assert lines[2].endswith("| 0.27 | below |") and lines[4].endswith("| 0.35 | not run |")
    assert lines[3].endswith("| not run | 0.250 | 2 done |")


def test_a_models_phrase_stays_text():
    assert plain("a|b\n<img> *c*") == r"a\|b \<img\> \*c\*"
