import pytest

from kpnb import InputError
from kpnb.storage import reserved, write_json
from kpnb.study import series
from kpnb.study.execution import FOLDER, defaults
from kpnb.study.parameters import NOTEBOOKS
from kpnb.study.plan import Step, plan
from kpnb.study.runs import STARTED, Run, read_record


@pytest.fixture
def steps(monkeypatch):
    """A plan whose notebooks only store a record. One with the seed 13 fails."""
    steps = [
        Step("a", "02_finetune", {}, 5),
        Step("b", "00_quickstart", {"model": "a"}, 2, needs=("a",)),
        Step("c", "04_prompting", {"models": "hf:nobody/nothing"}, None, requests=7),
    ]

    def execute(notebook, given):
        run = Run(notebook, defaults(FOLDER / f"{notebook}.ipynb") | given)
        with reserved(run.folder):
            write_json(run.folder / STARTED, {"format": 1} | run.identity)
            (run.folder / "work").touch()
            if run.params.seed == 13:
                raise InputError("Bad luck.")
            run.finish()

    monkeypatch.setattr(series, "plan", lambda scale: steps)
    monkeypatch.setattr(series, "execute", execute)
    return steps


@pytest.fixture
def study(cli, tmp_path):
    def run(*options):
        status, out, _ = cli("study", "--runs-dir", tmp_path, *options)
        return status, [" ".join(line.split()) for line in out.splitlines()]

    return run


@pytest.mark.parametrize("scale", ["smoke", "cpu", "paper"])
def test_a_plan_has_good_parameters_and_comes_in_order(scale, tmp_path):
    rows = list(series.Study(scale, tmp_path).preview())  # this looks up what each run needs
    assert len({row["run"] for row in rows}) == len(plan(scale))
    assert {row["state"] for row in rows} == {"new"} and not list(tmp_path.iterdir())


def test_the_smoke_plan_has_every_notebook_and_stays_out_of_git():
    assert {step.notebook for step in plan("smoke")} == set(NOTEBOOKS)
    assert series.Study("smoke", None).folder.parts[-3:] == ("runs", "scratch", "smoke")


def test_a_dry_run_adds_up_what_is_left(steps, study):
    assert study("--only", "A") == (0, ["a: done"])
    _, lines = study("--dry-run")
    assert lines[1:4] == ["a up to date 0 0", "b new 2 0", "c new unknown 7"]
    assert "about 2 minutes" in lines[-3] and lines[-1] == "Models to download: nobody/nothing."


def test_only_a_changed_run_is_redone_and_the_old_one_is_kept(steps, study, tmp_path):
    assert study() == (0, ["a: done", "b: done", "c: done"])
    steps[0].params["epochs"] = 2
    assert study("--dry-run")[1][1:3] == ["a changed: epochs 5 0", "b after a 2 0"]
    assert study("--only", "a", "--only", "c") == (0, ["a: done", "c: up to date"])
    (old,) = tmp_path.glob("scratch/replaced/*/a")
    assert [read_record(folder)["params"]["epochs"] for folder in (old, tmp_path / "a")] == [8, 2]


def test_a_failure_stops_only_what_needs_it_and_is_listed_last(steps, study):
    steps[0].params["seed"] = 13
    assert study() == (1, ["c: done", "a: failed: Bad luck.", "b: failed: it needs a"])
    assert study("--dry-run")[1][1] == "a unfinished 5 0"


def test_a_run_that_another_command_holds_is_left_alone(steps, study, tmp_path):
    study()
    steps[0].params["epochs"] = 2
    with reserved(tmp_path / "a"):
        status, lines = study()
    assert status == 1 and "Another command is writing" in lines[1]
    assert read_record(tmp_path / "a")["params"]["epochs"] == 8


def test_an_unknown_run_is_refused(refused):
    assert "Did you mean 'tatrans'?" in refused("study", "--only", "tatran")
