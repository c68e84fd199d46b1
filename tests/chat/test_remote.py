"""The `openai:` back end, against stubs that behave as real servers are reported to."""

import json
import os
import socket
import sqlite3
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

import kpnb
from kpnb.chat.cache import default_path
from kpnb.chat.remote import FAILURES_IN_A_ROW, RETRIES

TEXT = "Malaria and yellow fever spread."


def model(**settings):
    return kpnb.load("openai:m", settings={"judge": False} | settings)


def ask(text=TEXT, **settings):
    return model(**settings).predict(text, "disease")[0]


def found(answer):
    return [(phrase.text, phrase.score) for phrase in answer.keyphrases]


def refusal(message, status=400, **fields):
    return status, {"error": {"message": message} | fields}


@pytest.mark.parametrize(("most", "asked"), [(1, [10, 9, 8, 7, 6, 5, 4, 3, 2, 1]), (4, [10, 6, 2])])
def test_too_few_choices_are_topped_up_with_new_seeds(stub, most, asked):
    stub.reply = lambda body: ["malaria"] * min(most, body.get("n", 1))
    answer = ask()
    assert (len(answer.samples), found(answer)) == (10, [("Malaria", 1.0)])
    assert [body.get("n", 1) for body in stub.bodies] == asked
    assert len({body["seed"] for body in stub.bodies}) == len(asked)


def test_a_refusal_of_several_choices_is_remembered(stub):
    stub.reply = lambda body: refusal("Only one completion.") if "n" in body else "malaria"
    answers = model(concurrency=1).predict(TEXT, ["disease", "illness"])
    assert [len(answer.samples) for answer in answers] == [10, 10]
    assert Counter("n" in body for body in stub.bodies) == {True: 1, False: 20}


def test_the_old_name_of_the_limit_goes_first_and_is_switched_once(stub):
    complaint = refusal("'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    stub.reply = lambda body: complaint if "max_tokens" in body else "malaria"
    finder = model(concurrency=1)
    with pytest.warns(UserWarning, match="max_completion_tokens is sent"):
        finder.predict(TEXT, ["disease", "illness"])
    limits = [(b.get("max_tokens"), b.get("max_completion_tokens")) for b in stub.bodies]
    assert limits == [(30, None), (None, 30), (None, 30)]
    assert len(finder.chat.notes) == 1


def test_a_refused_temperature_is_dropped_and_told_even_from_the_cache(stub):
    stub.reply = lambda body: refusal("Bad temperature.") if "temperature" in body else "malaria"
    for _ in range(2):
        with pytest.warns(UserWarning, match="refuses temperature"):
            assert found(ask()) == [("Malaria", 1.0)]
        assert len(stub.bodies) == 2


@pytest.mark.parametrize(
    "message",
    [
        {"content": None},
        {"content": ""},
        {"content": None, "reasoning_content": "malaria"},
        {"content": "<think>malaria, or"},
    ],
)
@pytest.mark.parametrize(("judge", "budget"), [(False, "30 tokens"), (True, "10 tokens")])
def test_an_empty_reply_fails_and_is_not_cached(stub, message, judge, budget):
    stub.reply = lambda body: {"message": message}
    answer = ask(judge=judge)
    assert (answer.status, answer.keyphrases) == ("failed", []) and budget in answer.error
    stub.reply = lambda body: "yes"
    assert ask(judge=judge).status == "answered"


def test_a_cut_reply_loses_its_fragment(stub):
    stub.reply = lambda body: {
        "message": {"content": "malaria, yellow fe"},
        "finish_reason": "length",
    }
    answer = ask(samples=2)
    assert (found(answer), answer.cut) == ([("Malaria", 1.0)], [0, 1])


@pytest.fixture
def command(tmp_path):
    (tmp_path / "in.csv").write_text("text\nMalaria one.\nMalaria two.\nMalaria three.\n")
    options = ["--model", "openai:m", "--judge", "false", "--concurrency", "1"]
    return ["predict", tmp_path / "in.csv", "--goal", "disease", *options]


def test_a_broken_request_fails_alone_and_only_it_is_asked_again(stub, cli, command):
    stub.reply = lambda body: refusal("Oops.", 500) if "two" in str(body) else "malaria"
    status, out, error = cli(*command)
    statuses = [json.loads(line)["status"] for line in out.splitlines()]
    assert (status, statuses) == (0, ["answered", "failed", "answered"])
    assert "1 of 3 rows failed. in.csv line 3: The request failed" in error
    assert len(stub.bodies) == 2 + 1 + RETRIES
    stub.bodies, stub.reply = [], lambda body: "malaria"
    status, out, error = cli(*command)
    assert "failed" not in out and len(stub.bodies) == 1
    assert "20 cached replies, 1 requests" in error


def test_an_exhausted_quota_stops_at_once_and_keeps_what_was_paid_for(stub, cli, command):
    empty = refusal("No credit.", 429, code="insufficient_quota")
    stub.reply = lambda body: "malaria" if "Malaria one." in str(body) else empty
    status, _, error = cli(*command)
    assert (status, len(stub.bodies)) == (2, 2) and "quota is used up" in error
    stub.bodies, stub.reply = [], lambda body: "malaria"
    assert cli(*command)[0] == 0 and len(stub.bodies) == 2


def test_a_rate_limit_is_waited_out(stub):
    stub.reply = lambda body: refusal("Slow down.", 429) if len(stub.bodies) < 3 else "malaria"
    assert found(ask()) == [("Malaria", 1.0)] and len(stub.bodies) == 3


def test_a_server_that_always_fails_is_given_up_on(stub):
    stub.reply = lambda body: (200, {"unexpected": True})
    with pytest.raises(kpnb.InputError, match=r"in a row failed.*not a chat completion"):
        model(concurrency=1).predict(TEXT, [f"goal {n}" for n in range(100)])
    assert len(stub.bodies) == FAILURES_IN_A_ROW


def test_a_long_prompt_is_bounded_and_a_servers_cut_is_noticed(stub):
    stub.reply, stub.prompt_tokens, text = lambda body: "bus", 2000, "the bus goes " * 2000
    with pytest.warns(UserWarning, match="may cut prompts short"):
        answer = ask(text)
    assert (answer.read.chars, answer.read.total) == (16_000, len(text))
    assert len(stub.bodies[0]["messages"][1]["content"]) < 16_500


def test_only_a_small_part_of_the_protocol_is_used(stub):
    ask(judge=True)
    assert [set(body) - {"model", "messages", "max_tokens"} for body in stub.bodies] == [
        {"temperature"},
        {"temperature", "top_p", "seed", "n"},
    ]
    assert [body["temperature"] for body in stub.bodies] == [0, 0.7]


def test_concurrency_is_bounded_and_used(stub):
    lock, counts = threading.Lock(), Counter()
    three = threading.Barrier(3, timeout=20)

    def reply(body):
        with lock:
            counts["now"] += 1
            counts["most"] = max(counts["most"], counts["now"])
        three.wait()
        time.sleep(0.02)
        with lock:
            counts["now"] -= 1
        return "malaria"

    stub.reply = reply
    model(concurrency=3).predict(TEXT, [f"goal {n}" for n in range(9)])
    assert counts["most"] == 3


def test_the_key_reaches_no_message_and_no_file(stub, refused, command):
    stub.reply = lambda body: refusal(f"Wrong key {stub.key}, or sk-te****cdef.", 401)
    message = refused(*command)
    assert "Check OPENAI_BASE_URL" in message and "sk-te" not in message
    stub.reply = lambda body: "malaria"
    ask()
    assert stub.key.encode() not in default_path().read_bytes()


def test_no_key_or_no_server_is_one_line(refused, command, monkeypatch):
    assert "Set OPENAI_API_KEY" in refused(*command)
    monkeypatch.setattr("kpnb.chat.remote.RETRIES", 0)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
        assert "Check OPENAI_BASE_URL" in refused(*command)


def test_a_dry_run_counts_what_is_not_cached_and_asks_nothing(stub, cli, command):
    counts = json.loads(cli(*command, "--dry-run")[1])
    assert (counts["requests"], counts["most_reply_tokens"], stub.bodies) == (3, 900, [])
    cli(*command, "--limit", 1)
    again = json.loads(cli(*command, "--dry-run")[1])
    assert (again["requests"], again["cached_replies"]) == (2, 10)
    assert 0 < again["prompt_tokens"] < counts["prompt_tokens"]


@pytest.mark.parametrize(
    "change", [{"temperature": 0.5}, {"top_p": 0.5}, {"seed": 1}, {"reply_tokens": 31}]
)
def test_the_cache_is_keyed_by_all_that_affects_a_reply(stub, change, monkeypatch):
    for settings, requests in [({}, 1), ({"threshold": 0.9}, 1), ({"samples": 4}, 1), (change, 2)]:
        ask(**settings)
        assert len(stub.bodies) == requests
    kpnb.load("openai:other", settings={"judge": False}).predict(TEXT, "disease")
    monkeypatch.setenv("OPENAI_BASE_URL", os.environ["OPENAI_BASE_URL"] + "/other")
    ask()
    assert len(stub.bodies) == 4


def test_a_damaged_or_newer_cache_is_refused_and_left_alone(stub):
    ask()
    store = sqlite3.connect(default_path())
    store.execute("PRAGMA user_version = 99")
    store.close()
    with pytest.raises(kpnb.InputError, match="format 99"):
        ask()
    Path(default_path()).write_text("not a database, but long enough to be read as one")
    with pytest.raises(kpnb.InputError, match="Move it, or set KPNB_CACHE"):
        ask()
    assert default_path().read_text().startswith("not a database")
