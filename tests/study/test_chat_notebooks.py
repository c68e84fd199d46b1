"""The notebooks that use a chat model: with SmolLM2-135M, and with a stub where values matter."""

import json
import re

import pytest

from kpnb.data.datasets import load_labelled
from kpnb.seq2seq.material import load_material
from kpnb.seq2seq.settings import Settings
from kpnb.study.execution import FOLDER, defaults
from kpnb.study.runs import Run, read_answers, read_record, read_table


@pytest.fixture
def run(cli, tmp_path):
    def execute(notebook, name="x", **given):
        given |= {"runs_dir": tmp_path, "name": name}
        status, _, error = cli("run", notebook, *(w for p in given.items() for w in ("-p", *p)))
        assert status == 0, error
        return tmp_path / name

    return execute


def test_a_local_model_builds_a_file_to_train_on_and_a_review_costs_no_request(run, tmp_path):
    folder = run("01_build_dataset")
    counts, file = read_record(folder)["metrics"]["build"], folder / "dataset" / "benchmark.jsonl"
    assert counts["documents"] == 3 and counts["keyphrases_left_out"] < counts["keyphrases"]
    assert {json.loads(line)["goal_origin"] for line in file.open()} == {"model-labelled"}
    parts = load_material(file, None, Settings.at("smoke", {}))
    relevant = sum(row.relevant for part in parts for row in part.instances)
    assert relevant == read_table(folder, "statistics")["instances"][0]

    sheet = (folder / "dataset" / "review.csv").read_text("utf-8")
    filled = re.sub(r"(item-\w+),", r"\1,yes", sheet).replace(",yes,", ",no,", 1)
    (tmp_path / "a.csv").write_text(filled, "utf-8")
    record = read_record(run("01_build_dataset", "y", reviews=f"{tmp_path}/a.csv, " * 2))
    assert record["metrics"]["build"]["kappa"] == [1.0]
    assert [set(chat["usage"]) for chat in record["chats"].values()] == [{"cached_replies"}]


def test_prompting_compares_the_methods_of_each_model_and_counts_failures(run, stub):
    gold = load_labelled("sample", "test").some(2, 0).instances
    right = {row.goal: row.keyphrases for row in gold[: len(gold) // 2] if row.relevant}

    def reply(body):
        goal = re.search(r"(?:any|main) (.*?)(?:\?| of this)", body["messages"][1]["content"])[1]
        if body["model"] == "mute":
            return ""
        if not body["temperature"]:
            return "no"
        return ["zzz", *[", ".join(right.get(goal, ["qqq"]))] * 9]

    stub.reply = reply
    folder = run("04_prompting", models="openai:m, openai:mute")
    metrics = read_record(folder)["metrics"]
    assert metrics["sample.test.m-zero_shot"]["semf1"] < 0.05
    assert metrics["sample.test.m-self_consistency"]["semf1"] > 0.4
    assert metrics["sample.test.m-relevance_only"]["abstain_f1"] == pytest.approx(2 / 3)
    assert metrics["sample.test.mute-relevance_only"]["counts"]["failed"] == len(gold)
    assert read_table(folder, "paired")["value"][0] > 0.35
    assert not any(stub.key.encode() in path.read_bytes() for path in folder.glob("*.*"))


def test_the_sweeps_reuse_the_stored_samples(run):
    folder = run("05_sensitivity", samples=3, reply_tokens=8, lengths="[8, 200]", documents=1)
    record, sweeps = read_record(folder), read_table(folder, "sweeps").query("metric == 'semf1'")
    short, long = (read_answers(folder, f"sample.valid.tokens{n}") for n in (8, 200))
    assert short[0].read.chars < long[0].read.chars == long[0].read.total
    assert [chat["usage"]["requests"] for chat in record["chats"].values()] == [2 * len(long)]
    assert sweeps.groupby("setting").size().tolist() == [2, 3, 21]
    base = sweeps.set_index(["setting", "value"]).loc[[("samples", 3), ("threshold", 0.3)]]
    wanted = record["metrics"]["sample.valid.tokens200"]["semf1"]
    assert base["score"].tolist() == pytest.approx([wanted] * 2) and not base["change"].any()


def test_the_paper_scale_names_the_papers_models():
    params = Run(
        "04_prompting", defaults(FOLDER / "04_prompting.ipynb") | {"scale": "paper"}
    ).params
    assert params.models == ["openai:gpt-3.5-turbo-0125", "openai:gpt-4o-2024-05-13"]
    assert list(params.sizes) == ["kptimes", "duc2001", "kpbiomed", "pubmed"]


@pytest.mark.parametrize(
    ("notebook", "name", "value", "message"),
    [
        ("04_prompting", "samples", "0", "samples cannot be '0'"),
        ("04_prompting", "models", "gpt-4o", "Write hf:NAME or openai:NAME"),
        ("04_prompting", "prompts", "none.toml", "Cannot read none.toml"),
        ("05_sensitivity", "lengths", "32, many", "lengths cannot be 'many'"),
        ("01_build_dataset", "reviews", "none.csv", "There is no file"),
    ],
)
def test_a_bad_parameter_is_refused_first(refused, tmp_path, notebook, name, value, message):
    assert message in refused("run", notebook, "-p", "runs_dir", tmp_path, "-p", name, value)
    assert not list(tmp_path.iterdir())
