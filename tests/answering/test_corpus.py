import io
import json
import signal
import subprocess
import sys

import pytest

from kpnb.answering import corpus
from kpnb.answering import model as base
from kpnb.data.datasets import sample_documents
from kpnb.storage import reserved

DOCUMENTS = sample_documents("train")


@pytest.fixture
def file(tmp_path):
    rows = [json.dumps({"id": d.id, "title": d.title, "text": d.text}) for d in DOCUMENTS]
    (tmp_path / "in.jsonl").write_text("\n".join([*rows[:5], "{broken", *rows[5:]]))
    return tmp_path / "in.jsonl"


@pytest.fixture
def command(file, smoke_folder, monkeypatch):
    monkeypatch.setattr(base.Model, "_chunk_documents", 4)
    model = ["--model", smoke_folder, "--precision", "fp32"]
    return ["predict", file, "--goal", "city", "--goal", "drug", *model]


def script(tmp_path, *lines):
    """`kpnb` with chunks of four documents, after the given lines."""
    head = [
        "import os, sys",
        "from kpnb.answering import corpus, model",
        "model.Model._chunk_documents = 4",
    ]
    tail = ["from kpnb.cli import main", "sys.exit(main())"]
    (tmp_path / "script.py").write_text("\n".join([*head, *lines, *tail]))
    return tmp_path / "script.py"


def test_a_bad_row_fails_alone(cli, command):
    status, out, error = cli(*command)
    answers = [json.loads(line) for line in out.splitlines()]
    assert (status, len(answers)) == (0, 50)
    assert [i for i, answer in enumerate(answers) if answer["status"] == "failed"] == [10, 11]
    assert answers[10]["error"].startswith("in.jsonl line 6 is not JSON")
    assert "1 of 25 rows failed" in error
    assert cli(*command, "--limit", 4)[1].splitlines() == out.splitlines()[:8]


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.html"])
def test_ctrl_c_then_the_same_command(cli, refused, command, file, tmp_path, monkeypatch, name):
    out, journal = tmp_path / name, tmp_path / f"{name}.partial"
    cli(*command, "-o", tmp_path / f"whole.{name}")
    answer, calls = corpus.answer_chunk, []

    def interrupted(model, chunk, asking):
        calls.append(chunk[0].document.id)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return answer(model, chunk, asking)

    monkeypatch.setattr(corpus, "answer_chunk", interrupted)
    assert cli(*command, "-o", out)[0] == 130
    assert not out.exists()
    journal.write_bytes(journal.read_bytes() + b'[[{"id": "half a li')

    assert "other input or goals" in refused(*command, "--goal", "food", "-o", out)
    assert "other model" in refused(*command, "--precision", "bf16", "-o", out)
    assert "other abstain" in refused(*command, "--no-abstain", "-o", out)
    content = file.read_text()
    file.write_text(content.replace("Scurvy", "Rickets"))
    assert "other input or goals" in refused(*command, "-o", out)
    file.write_text(content)

    assert "Resuming after row 8 of 25." in cli(*command, "-o", out)[2]
    assert calls[2] == calls[3] and len(calls) == 8
    assert out.read_bytes() == (tmp_path / f"whole.{name}").read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {file.name, name, f"whole.{name}"}


def test_kill_9_then_the_same_command(cli, command, tmp_path):
    killer = script(
        tmp_path,
        "answer = corpus.answer_chunk",
        "kill = lambda chunk: chunk[0].document.id == 'train-12' and os.kill(os.getpid(), 9)",
        "corpus.answer_chunk = lambda m, chunk, a: kill(chunk) or answer(m, chunk, a)",
    )
    command += ["-o", tmp_path / "out.jsonl"]
    assert subprocess.run([sys.executable, killer, *command]).returncode == -signal.SIGKILL
    assert "Resuming after row 12 of 25." in cli(*command)[2]
    assert (tmp_path / "out.jsonl").read_text() == cli(*command[:-2])[1]


def test_two_processes_write_one_ordered_output(cli, command, tmp_path):
    counter = script(
        tmp_path,
        "answer = corpus.answer_chunk",
        "mark = '{RANK}/{WORLD_SIZE} '.format(**os.environ).encode()",
        "corpus.answer_chunk = lambda *given: os.write(1, mark) and answer(*given)",
    )
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    arguments = [
        "--nproc-per-node=2",
        counter,
        *command,
        "--device=cpu",
        "-o",
        tmp_path / "two.jsonl",
    ]
    done = subprocess.run([*launch, *arguments], capture_output=True, text=True)
    assert sorted(done.stdout.split()) == ["0/2"] * 4 + ["1/2"] * 3, done.stderr
    two, one = (
        [
            (a["id"], a["goal"], a["status"], [p["text"] for p in a["keyphrases"]])
            for a in map(json.loads, text.splitlines())
        ]
        for text in ((tmp_path / "two.jsonl").read_text(), cli(*command, "--device=cpu")[1])
    )
    assert two == one


@pytest.mark.parametrize(
    ("piped", "key"),
    [('{"id": 7, "text": "Rain"}\n', "7"), ("Id;Text\n007;Rain\n", "007"), ("Rain", "stdin.txt")],
)
def test_standard_input(cli, smoke_folder, monkeypatch, piped, key):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
    answer = json.loads(cli("predict", "-", "--goal", "city", "--model", smoke_folder)[1])
    assert (answer["id"], answer["read"]["total"]) == (key, 4)


def test_output_inside_the_input_folder_is_not_read(cli, smoke_folder, tmp_path):
    (tmp_path / "a.txt").write_text("Rain")
    for _ in range(2):
        cli(
            "predict",
            tmp_path,
            "--goal",
            "city",
            "--model",
            smoke_folder,
            "-o",
            tmp_path / "o.jsonl",
        )
    assert json.loads((tmp_path / "o.jsonl").read_text())["id"] == "a.txt"


def test_mistakes_are_one_line(refused, command, file, tmp_path):
    assert "No goal was given" in refused("predict", file)
    assert "There is no file" in refused("predict", tmp_path / "notes.txt", "--goal", "city")
    assert "would replace the input" in refused(*command, "-o", file)
    assert "Unknown kind of output '.xls'" in refused(*command, "-o", tmp_path / "o.xls")
    assert "Did you mean 'title'" in refused(*command, "--keep", "titel")
    assert "not a whole number" in refused(*command, "--limit", "-1")
    assert "Cannot use the device 'abacus'" in refused(*command, "--device", "abacus")
    assert "unrecognized arguments: --beams" in refused(*command, "--beams", "10")
    with reserved(tmp_path / "o.csv"):
        assert "Another command is writing" in refused(*command, "-o", tmp_path / "o.csv")
