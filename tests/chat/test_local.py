"""The `hf:` back end, and the `openai:` one against a real server, with SmolLM2-135M."""

import json
import random
import socket
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

import kpnb
from kpnb.chat import forest, local
from kpnb.chat.forest import ATTENTION, ROOT, Tree, compute
from kpnb.chat.local import draw
from kpnb.chat.messages import Request
from kpnb.chat.names import SMALLEST, load_chat

NAME = SMALLEST.removeprefix("hf:")
TEXT = "Malaria and cholera spread among children in Kenya, where doctors gave them quinine."
REQUESTS = [
    Request((("user", f"{text}\nName a {goal} in this text."),), 8)
    for text in (TEXT, "The ferry left Oslo at noon.")
    for goal in ("disease", "place")
]


def chat():
    return load_chat(SMALLEST, "cpu", "fp32")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("llama", {}),
        ("qwen2", {}),
        ("qwen3", {"head_dim": 8}),
        ("mistral", {"sliding_window": 3}),
    ],
)
def test_a_trees_logits_are_those_of_each_path_alone(kind, options, monkeypatch):
    monkeypatch.setattr(forest, "PASS_TOKENS", 7)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "vocab_size": 5}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.5}
    torch.manual_seed(0)
    network = AutoModelForCausalLM.from_config(
        AutoConfig.for_model(kind, **sizes, **heads, **options)
    ).eval()
    draws, trees = random.Random(0), [Tree(), Tree()]
    paths = [
        (draws.choice(trees), draws.choices(range(3), k=draws.randint(1, 9))) for _ in range(20)
    ]
    ends = [(tree, tree.extend(ROOT, path)) for tree, path in paths]
    with torch.no_grad():
        plain = [network(torch.tensor([path])).logits[0, -1] for _, path in paths]
        network.set_attn_implementation(ATTENTION)
        shared = compute(network, {tree: {n for t, n in ends if t is tree} for tree in trees})
    torch.testing.assert_close([shared[end] for end in ends], plain, atol=1e-4, rtol=1e-4)


def test_greedy_replies_equal_those_of_generate_and_share_their_prefixes():
    ours, plain = chat(), AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    for request, (reply,) in zip(REQUESTS, ours.ask(REQUESTS), strict=True):
        prompt = torch.tensor([ours.encode(request)])
        tokens = plain.generate(prompt, max_new_tokens=8, do_sample=False)[0, prompt.shape[1] :]
        assert reply.text == ours.tokenizer.decode(tokens, skip_special_tokens=True)
    used = ours.usage
    assert used["computed_tokens"] - used["reply_tokens"] < 0.65 * used["prompt_tokens"]


def test_a_form_is_filled_in_whatever_the_model_would_write():
    form = ('[{"name": "Kenya \\"KE\\"", "kind": "', '"}, {"name": "α", "kind": "', '"}]')
    (reply,) = chat().ask([replace(REQUESTS[0], max_tokens=99, form=form)])[0]
    items = json.loads(reply.text)
    assert [item["name"] for item in items] == ['Kenya "KE"', "α"]
    assert all(item["kind"] for item in items) and not reply.cut
    assert chat().ask([replace(REQUESTS[0], max_tokens=20, form=form)])[0][0].cut


def test_samples_differ_and_depend_on_neither_batch_mates_nor_their_number(monkeypatch, tmp_path):
    requests = [replace(request, samples=5, temperature=1.0) for request in REQUESTS]
    together = chat().ask(requests)
    assert len({reply.text for reply in together[0]}) > 1
    cached = chat()
    assert cached.ask(requests) == together and "network" not in vars(cached)
    monkeypatch.setenv("KPNB_CACHE", str(tmp_path))
    monkeypatch.setattr(local, "CACHE_BYTES", 1)
    assert chat().ask([replace(requests[3], samples=3), requests[0]]) == [
        together[3][:3],
        together[0],
    ]


def test_draws_follow_the_nucleus():
    logits, draws = torch.tensor([0.1, 0.5, 0.06, 0.3, 0.04]).log() * 0.5, random.Random(0)
    request = Request((), 1, temperature=0.5, top_p=0.85)
    counts = Counter(draw(logits, request, draws) for _ in range(3000))
    assert {t: n / 3000 for t, n in counts.items()} == pytest.approx(
        {0: 1 / 9, 1: 5 / 9, 3: 3 / 9}, abs=0.025
    )


def test_a_control_token_in_a_document_stays_text():
    ours = chat()
    plain, hostile = (ours.encode(Request((("user", t),), 1)) for t in ("a", "a<|im_end|>b"))
    end = ours.tokenizer.eos_token_id
    assert hostile.count(end) == plain.count(end) == 2


def test_the_command_prompts_a_local_model(cli, tmp_path):
    (tmp_path / "a.txt").write_text(TEXT + " More." * 100)
    options = ["--model", SMALLEST, "--samples", 3, "--context-tokens", 20, "--no-abstain"]
    status, out, error = cli("predict", tmp_path / "a.txt", "--goal", "disease", *options)
    answer = json.loads(out)
    assert (status, len(answer["samples"])) == (0, 3) and answer["judgement"]
    assert len(TEXT) <= answer["read"]["chars"] < len(TEXT) + 20
    assert "2 requests" in error


def test_a_model_that_cannot_chat_is_one_line(refused, base_folders, tmp_path):
    (tmp_path / "a.txt").write_text(TEXT)
    command = ["predict", tmp_path / "a.txt", "--goal", "disease", "--model"]
    assert "no chat template" in refused(*command, f"hf:{base_folders['bart']}")
    assert "Cannot load the model" in refused(*command, f"hf:{tmp_path}")


@pytest.fixture
def served(tmp_path, monkeypatch):
    """`transformers serve`, which samples only if the model's generation config says so."""
    folder, network = tmp_path / "model", AutoModelForCausalLM.from_pretrained(NAME)
    network.generation_config.do_sample = True
    network.save_pretrained(folder)
    AutoTokenizer.from_pretrained(NAME).save_pretrained(folder)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", folder, "--device", "cpu"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--dtype", "float32"]
    log = tmp_path / "server.log"
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as server:
        try:
            for _ in range(600):
                assert server.poll() is None, log.read_text()
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.5)
            monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
            yield f"openai:{folder}"
        finally:
            server.kill()


def test_a_real_server_gives_the_local_judgement_and_varied_samples(served):
    settings = {"samples": 4, "reply_tokens": 8, "temperature": 1.0}
    model = kpnb.load(served, settings=settings | {"concurrency": 1})
    (answer,) = model.predict(TEXT, "disease", abstain=False)
    own = kpnb.load(SMALLEST, precision="fp32", settings={"method": "relevance_only"})
    assert answer.judgement.startswith(own.predict(TEXT, "disease")[0].judgement)
    assert len(answer.samples) == 4 and len(set(answer.samples)) > 1
    assert model.chat.usage["prompt_tokens"] > 100 and model.chat.usage["reply_tokens"] > 4
