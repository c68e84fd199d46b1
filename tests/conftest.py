import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import settings

import kpnb
from kpnb.cli import main
from kpnb.data.datasets import load_labelled

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_cache_and_no_service(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("KPNB_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)


class Stub(ThreadingHTTPServer):
    """A chat server. `reply` maps a request's body to a text, choices, or (status, body)."""

    key = "sk-test-0123456789abcdef"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _StubHandler)
        self.bodies, self.prompt_tokens, self.retry_after = [], None, "0.01"
        self.reply = lambda body: "yes"


class _StubHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        status, reply = 200, self.server.reply(body)
        if isinstance(reply, tuple):
            status, payload = reply
        else:
            choices = reply if isinstance(reply, list) else [reply] * body.get("n", 1)
            choices = [c if isinstance(c, dict) else {"message": {"content": c}} for c in choices]
            tokens = self.server.prompt_tokens or len(json.dumps(body["messages"])) // 4
            usage = {"prompt_tokens": tokens, "completion_tokens": len(choices)}
            payload = {"choices": [{"finish_reason": "stop"} | c for c in choices], "usage": usage}
        content = json.dumps(payload).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def stub(monkeypatch):
    with Stub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", server.key)
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def real_data():
    if not os.getenv("KPNB_DATA"):
        pytest.skip("KPNB_DATA does not name a folder with the real datasets")


@pytest.fixture(scope="session")
def golden():
    return lambda name: json.loads((Path(__file__).parent / "golden" / name).read_bytes())


@pytest.fixture(scope="session")
def smoke_folder(tmp_path_factory):
    """A tiny BART that has learned the embedded training sample by heart."""
    folder = tmp_path_factory.mktemp("smoke") / "model"
    changes = {"epochs": 1, "dropout": 0, "learning_rate": 4e-3, "batch_size": 30}
    changes |= {"precision": "fp32"}
    rows = [vars(row) for row in load_labelled("sample", "train").instances]
    # Spaces make each copy a document of its own, so that one epoch is many passes.
    repeated = [
        row | {"id": f"{n}-{row['id']}", "text": row["text"] + " " * n}
        for n in range(70)
        for row in rows
    ]
    return kpnb.finetune(repeated, folder, valid="sample", scale="smoke", settings=changes)


@pytest.fixture(scope="session")
def smoke_model(smoke_folder):
    return kpnb.load(smoke_folder, device="cpu", precision="fp32")


@pytest.fixture(scope="session")
def base_folders(tmp_path_factory):
    """Tiny base models on disk, as an adapter needs them. T5's output layer is untied."""
    import torch
    from transformers import AutoModelForSeq2SeqLM

    from kpnb.seq2seq.tiny import tiny_config, tiny_tokenizer

    folders = {}
    for kind in ("bart", "t5"):
        torch.manual_seed(1)
        network = AutoModelForSeq2SeqLM.from_config(tiny_config(f"tiny-{kind}"))
        if kind == "t5":
            network.lm_head.weight = torch.nn.Parameter(torch.randn_like(network.lm_head.weight))
        folders[kind] = str(tmp_path_factory.mktemp(kind))
        network.save_pretrained(folders[kind])
        tiny_tokenizer().save_pretrained(folders[kind])
    return folders


@pytest.fixture
def cli(capsys):
    """Run `kpnb` in this process, and return its exit status, output and error output."""

    def run(*arguments):
        capsys.readouterr()
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run


@pytest.fixture
def refused(cli):
    """Run `kpnb`, require one line and exit status 2, and return the line."""

    def run(*arguments):
        status, out, error = cli(*arguments)
        assert (status, out, error.count("\n")) == (2, "", 1), error
        return error

    return run
