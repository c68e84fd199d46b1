import ast
import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import kpnb

ROOT = Path(__file__).parents[1]
FLOORS = [
    {"errors", "schema", "options", "storage", "progress", "hardware", "hub", "text"},
    {"data"},
    {"metrics", "answering", "training", "chat"},
    {"seq2seq", "prompting", "tatrans", "baselines"},
    {"benchmark", "events"},
    {"api", "__init__"},
    {"study"},
    {"report"},
    {"cli", "__main__"},
]


def test_imports_only_go_down():
    floor = {name: number for number, names in enumerate(FLOORS) for name in names}
    for path in (ROOT / "kpnb").rglob("*.py"):
        own = path.relative_to(ROOT / "kpnb").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("kpnb."):
                assert floor[node.module.split(".")[1]] <= floor[own], (path, node.module)


@pytest.mark.parametrize("command", [[], ["predict"], ["train"]])
def test_help_does_not_import_torch(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "kpnb", *command, "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert "usage: kpnb" in done.stdout
    assert "kpnb" in imported and not {"torch", "pandas"} & imported


def test_the_wheel_works_away_from_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 25e6
    with zipfile.ZipFile(wheel) as files:
        files.extractall(tmp_path / "site")
    (tmp_path / "a.txt").write_text("Malaria is common among children in Kenya.")

    def installed(*arguments):
        command, path = [sys.executable, "-m", "kpnb", *arguments], str(tmp_path / "site")
        options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": path}, "text": True}
        done = subprocess.run(command, capture_output=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    answer = json.loads(installed("predict", "a.txt", "--goal", "country"))
    assert answer["keyphrases"][0]["text"] == "Kenya"
    assert "Kenya" in installed("run", "00_quickstart")
    assert len(list(tmp_path.glob("runs/scratch/*/run.json"))) == 1


def test_the_readmes_python_prints_what_it_shows(capsys):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    (at,) = [i for i, (language, _) in enumerate(blocks) if language == "python"]
    exec(blocks[at][1], {})
    assert capsys.readouterr().out == blocks[at + 1][1]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_the_docs_commands_parse_and_their_links_resolve(page):
    import shlex

    from kpnb.cli import _parser

    text = page.read_text("utf-8").replace("\\\n", " ")
    for command in re.findall(
        r"^kpnb ((?:predict|score|train|events|run|study|figures|bench).*)", text, re.MULTILINE
    ):
        assert _parser().parse_args(shlex.split(command, comments=True)).command
    for name in re.findall(r"\bkpnb\.(\w+)\(", text):
        assert name in kpnb.__all__
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / link).exists(), link
