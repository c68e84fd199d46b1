import gzip
import json
import subprocess
import sys

import nbformat
import pandas as pd
import papermill
import pytest

import kpnb
from kpnb.data.datasets import load_labelled
from kpnb.data.labels import predictions
from kpnb.study import runs
from kpnb.study.execution import FOLDER, defaults
from kpnb.study.parameters import NOTEBOOKS
from kpnb.study.runs import Run, read_record, read_table


def run_of(notebook, **values):
    return Run(notebook, defaults(FOLDER / f"{notebook}.ipynb") | values)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_papermill_and_kpnb_see_the_same_parameters(path):
    names = set(NOTEBOOKS[path.stem].model_fields)
    assert set(defaults(path)) == set(papermill.inspect_notebook(str(path))) == names
    assert defaults(path)["scale"] == "smoke"
    code = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert code[0].source.startswith("# Parameters") and "Run.start(" in code[1].source
    assert not any(cell.outputs or cell.execution_count for cell in code)
    lines = [line.strip() for cell in code for line in cell.source.splitlines()]
    assert not any(line.startswith(("!", "%", "def ", "class ")) for line in lines)


def test_the_quickstart_prints_the_shipped_models_answers(cli, tmp_path):
    status, out, _ = cli("run", "00_quickstart", "-p", "runs_dir", tmp_path, "-p", "name", "007")
    assert status == 0
    assert any({"test-2", "country", "Kenya"} <= set(line.split()) for line in out.splitlines())
    assert sum(read_record(tmp_path / "007")["metrics"]["answers"].values()) == 32


def test_finetuning_leaves_a_whole_run(cli, tmp_path):
    where = ["-p", "runs_dir", tmp_path / "{braces}", "-p", "name", "x", "-p", "epochs", "2"]
    status, out, error = cli("run", "02_finetune", *where)
    assert status == 0, error
    assert "Validation 2" in error and "Scale smoke" in out
    folder = tmp_path / "{braces}" / "x"
    record = read_record(folder)
    assert (record["format"], record["notebook"], record["params"]["epochs"]) == (
        1,
        "02_finetune",
        2,
    )
    assert record["data"]["sample.train"]["documents"] == 24
    stored = folder / "predictions" / "sample.test.jsonl.gz"
    again = kpnb.score("sample", stored, encoder="trigrams", text="raw")
    assert record["metrics"]["sample.test"] == again | {"protocol": "paper"}
    assert b"We followed adults" not in gzip.decompress(stored.read_bytes())
    assert read_table(folder, "scores.sample.test")["semf1"].mean() == pytest.approx(again["semf1"])
    assert len(read_table(folder, "validation")) == 2
    assert (folder / "executed.ipynb").exists() and not (folder / "started.json").exists()
    with pytest.raises(kpnb.InputError, match="holds a run with other epochs"):
        run_of("02_finetune", runs_dir=str(folder.parent), name="x", epochs=3)


def test_a_peer_is_cut_to_its_best_length_on_validation_data(cli, tmp_path):
    assert cli("run", "08_peers", "-p", "runs_dir", tmp_path, "-p", "name", "x")[0] == 0
    best = read_table(tmp_path / "x", "validation").set_index("phrases")["semf1"].idxmax()
    answers = predictions(tmp_path / "x" / "predictions" / "sample.test.whole.jsonl.gz")
    assert {len(answer.keyphrases) for answer in answers} == {best}
    assert read_record(tmp_path / "x")["metrics"]["sample.test.whole"]["abstain_f1"] is None


def test_tatrans_leaves_a_run_that_rescores_and_predicts(cli, tmp_path):
    where = ["-p", "runs_dir", tmp_path, "-p", "epochs", "2"]
    status, _, error = cli("run", "03_tatrans", *where, "-p", "name", "a", "-p", "export", "true")
    assert status == 0, error
    folder, files = tmp_path / "a", tmp_path / "a" / "dataset"
    stored = read_record(folder)["metrics"]["sample.test"]
    again = kpnb.score(files / "sample.test_src.txt", files / "sample.test_predictions.txt")
    assert again["counts"] == stored["counts"] and again["map"] == stored["map"]
    weights = read_table(folder, "title_attention").set_index("title word")
    assert weights.sum(axis=1).tolist() == pytest.approx([1] * 9, abs=1e-4)
    assert kpnb.load(folder).predict("Rain fell.")[0].goal is None
    other = ["-p", "name", "b", "-p", "system", "copyrnn", "-p", "beside", folder]
    assert cli("run", "03_tatrans", *where, *other)[0] == 0
    assert "tatrans set: " in (tmp_path / "b" / "executed.ipynb").read_text("utf-8")


def test_a_peer_is_scored_by_exact_match_on_data_without_goals(cli, tmp_path):
    rows = [{"text": f"Snow, snow and snow on {day}.", "keyphrases": ["snow"]} for day in "ABCD"]
    (tmp_path / "own.json").write_text(json.dumps(rows))
    where = ["-p", "runs_dir", tmp_path, "-p", "name", "x", "-p", "dataset", tmp_path / "own.json"]
    assert cli("run", "08_peers", *where)[0] == 0
    assert read_record(tmp_path / "x")["metrics"]["own.valid.whole"]["present_f1@m"] == 1


def test_monkeypox_runs_on_the_embedded_outbreak(cli, tmp_path, smoke_folder):
    where = ["-p", "runs_dir", tmp_path, "-p", "name", "x", "-p", "model", smoke_folder]
    status, _, error = cli("run", "06_monkeypox", *where, "-p", "phrase_posts", 1)
    assert status == 0, error
    folder = tmp_path / "x"
    chances, daily = read_table(folder, "refusals"), read_table(folder, "daily.model")
    metrics = read_record(folder)["metrics"]
    found = chances["symptom"] < metrics["thresholds"]["symptom"]
    assert len(chances) == 50
    assert daily.query("event == 'symptom'")["detections"].sum() == found.sum()
    assert metrics["micro_f1"]["everything"] == pytest.approx(2 * 20 / (7 * 25 + 20))
    assert set(read_table(folder, "phrases")["posts"]) <= {1}
    assert read_table(folder, "lags").groupby("signal").size().tolist() == [43] * 5


def test_the_speed_notebook_keeps_the_benchmark_as_a_run(cli, tmp_path, smoke_folder):
    where = ["-p", "runs_dir", tmp_path, "-p", "name", "x", "-p", "model", smoke_folder]
    status, _, error = cli("run", "09_speed", *where)
    assert status == 0, error
    timed = read_record(tmp_path / "x")["metrics"]["prediction"]
    rates = timed["documents_per_second"]
    assert timed["speed_up"]["generate"] == pytest.approx(rates["kpnb"] / rates["generate"])


def plain_papermill(folder, *arguments):
    command = [sys.executable, "-m", "papermill", FOLDER / "02_finetune.ipynb", "out.ipynb"]
    command += ["-p", "runs_dir", "runs", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_plain_papermill_trains_on_a_users_file(tmp_path):
    rows = pd.DataFrame(map(vars, load_labelled("sample", "train").instances))
    rows.assign(keyphrases=rows["keyphrases"].str.join("; ")).to_excel(tmp_path / "mine.xlsx")
    given = {"dataset": "mine.xlsx", "name": "2020", "epochs": "1", "objective": "relevance_only"}
    done = plain_papermill(tmp_path, *(word for pair in given.items() for word in ("-p", *pair)))
    assert done.returncode == 0, done.stderr
    scores = read_record(tmp_path / "runs" / "2020")["metrics"]["mine.valid"]
    assert scores["semf1"] is None and scores["counts"]["documents"] == 2


def test_plain_papermill_fails_on_a_mistyped_parameter_before_any_work(tmp_path):
    done = plain_papermill(tmp_path, "-p", "epohcs", "1")
    assert done.returncode and "Did you mean 'epochs'?" in done.stderr
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("epohcs", "1", "Unknown parameter 'epohcs'. Did you mean 'epochs'?"),
        ("epochs", "two", "epochs cannot be 'two'"),
        ("epochs", "1.5", "epochs cannot be '1.5'"),
        ("seed", "[1, 2]", "seed cannot be '[1, 2]'"),
        ("learning_rate", "infinity", "learning_rate cannot be"),
        ("scale", "gpu", "'smoke', 'cpu' or 'paper'"),
        ("objective", "multitask", "'multi_task'"),
        ("dataset", "kpbiomd", "Did you mean 'kpbiomed'?"),
        ("dataset", "missing.csv", "There is no file"),
        ("test", "[sample", "not a list"),
        ("name", "../elsewhere", "a folder's name"),
    ],
)
def test_kpnb_run_refuses_a_bad_parameter_before_any_work(refused, tmp_path, name, value, message):
    assert message in refused("run", "02_finetune", "-p", "runs_dir", tmp_path, "-p", name, value)
    assert not list(tmp_path.iterdir())


def test_the_paper_scale_refuses_the_sample():
    with pytest.raises(kpnb.InputError, match="needs a full dataset"):
        run_of("02_finetune", scale="paper", dataset="sample")


@pytest.mark.parametrize(
    ("given", "goals"),
    [
        (2020, ["2020"]),
        ("[007, no]", ["007", "no"]),
        ("a b, c", ["a b", "c"]),
        (["a, b"], ["a, b"]),
    ],
)
def test_a_list_is_parsed_and_never_taken_letter_by_letter(given, goals):
    assert run_of("00_quickstart", goals=given).params.goals == goals


def test_a_notebook_without_its_tag_is_refused(refused, tmp_path):
    path = tmp_path / "02_finetune.ipynb"
    path.write_text((FOLDER / path.name).read_text().replace('"parameters"', '"lost"'))
    assert "one cell tagged 'parameters', and has 0" in refused("run", path)


def test_the_default_folder_is_ignored_by_git_and_the_same_from_anywhere(monkeypatch, tmp_path):
    folders = set()
    for place in (runs.CHECKOUT, FOLDER, tmp_path):
        monkeypatch.chdir(place)
        folders.add(run_of("02_finetune").folder)
    assert [folder.parent for folder in folders] == [runs.CHECKOUT / "runs" / "scratch"]
    assert "runs/scratch/" in (runs.CHECKOUT / ".gitignore").read_text().split()
    assert run_of("02_finetune", seed=1).folder not in folders


def test_a_finished_run_of_the_study_is_never_overwritten(monkeypatch, tmp_path):
    monkeypatch.setattr(runs, "CHECKOUT", tmp_path)
    (tmp_path / "runs" / "x").mkdir(parents=True)
    (tmp_path / "runs" / "x" / "run.json").write_text(json.dumps({"format": 1}))
    with pytest.raises(kpnb.InputError, match="finished run of the study"):
        run_of("02_finetune", runs_dir=str(tmp_path / "runs"), name="x")


def test_a_changed_file_is_another_run(tmp_path):
    folders = set()
    for text in ("Rain", "Snow"):
        (tmp_path / "a.txt").write_text(text)
        folders.add(run_of("00_quickstart", file=str(tmp_path / "a.txt")).folder)
    assert len(folders) == 2


def test_a_named_dataset_counts_by_its_contents_where_it_is_at_hand(monkeypatch, tmp_path):
    monkeypatch.setenv("KPNB_DATA", str(tmp_path))
    file, where = tmp_path / "acm_cr" / "train.jsonl.gz", {"runs_dir": str(tmp_path), "name": "x"}
    file.parent.mkdir()
    file.write_text("a")
    run = run_of("08_peers", dataset="acm_cr", **where)
    run.finish()
    file.write_text("b")
    with pytest.raises(kpnb.InputError, match=r"other contents of acm_cr\.train"):
        run_of("08_peers", dataset="acm_cr", **where)
    file.unlink()
    assert run_of("08_peers", dataset="acm_cr", **where).changes() == ""
