import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kpnb
from kpnb.benchmark.labelling import Label, categories, label, sources
from kpnb.benchmark.negatives import with_negatives
from kpnb.benchmark.output import account
from kpnb.benchmark.rules import merged, relevant_rows, unreviewed
from kpnb.benchmark.statistics import table_one
from kpnb.chat.messages import Reply
from kpnb.chat.names import load_chat
from kpnb.chat.prompts import Prompts
from kpnb.data.datasets import load_splits
from kpnb.metrics.encoders import Encoder
from kpnb.schema import Instance, by_document


def document(key, *phrases, goal=None):
    return Instance(key, "", f"The {key} text. Two. Three. Four. Five.", goal, phrases)


def listed(**goals):
    return json.dumps([{"keyphrase": k, "category": goal} for k, goal in goals.items()])


def test_two_rounds_in_one_conversation_and_no_keyphrase_is_lost(stub, tmp_path):
    first = f"Sure!\n```json\n{listed(Oslo='Capital_City', cods='fish', ship='vessel')}\n```"
    second = listed(Oslo="place", cod="animal")[:-8]
    stub.reply = lambda body: first if len(body["messages"]) == 2 else second
    documents = [document("a", "Oslo", "cod", "ice")]
    labels = label(documents, load_chat("openai:m"), Prompts())
    assert labels == [
        Label("a", "Oslo", "capital city", "place"),
        Label("a", "cod", "fish", None, ("proposal: altered", "abstraction: dropped")),
        Label("a", "ice", None, None, ("proposal: dropped", "abstraction: dropped")),
    ]
    system, asked, answered, _ = (message["content"] for message in stub.bodies[1]["messages"])
    assert [system, asked] == [message["content"] for message in stub.bodies[0]["messages"]]
    assert "Four.\nKeyphrases: Oslo; cod; ice" in asked and answered == first
    assert {(body["temperature"], body["max_tokens"]) for body in stub.bodies} == {(0, 400)}
    (rows,) = relevant_rows(unreviewed(labels), documents)
    assert [(row.goal, *row.keyphrases) for row in rows] == [("location", "Oslo"), ("fish", "cod")]
    assert account(tmp_path / "k.csv", labels, rows)["keyphrases_left_out"] == 1
    assert (
        "a,ice,,,proposal: dropped; abstraction: dropped,False" in (tmp_path / "k.csv").read_text()
    )


def test_a_long_list_is_asked_in_parts_and_a_failure_is_named(stub):
    stub.reply = lambda body: (400, {}) if "p29" in str(body) else "I like trains."
    labels = label([document("a", *(f"p{n}" for n in range(30)))], load_chat("openai:m"), Prompts())
    faults = Counter(found.faults[0] for found in labels)
    assert faults == {"proposal: no usable JSON": 24, "proposal: request failed": 6}


@given(st.lists(st.sampled_from([*'{}[]:,"x1', '"keyphrase":', '"category":', '"x"', "null"])))
def test_any_reply_gives_each_phrase_a_goal_or_a_fault(pieces):
    noise = "".join(pieces)
    assert all(goal or fault for goal, fault in categories(Reply(noise), ["x", "y"]).values())
    assert categories(Reply(f"{listed(y='b')} {noise}"), ["y"]) == {"y": ("b", None)}


def test_sources_unite_a_documents_rows_and_refuse_a_shared_id():
    rows = [("7mkp1", "g", ("a", "b")), ("7mkp2", "h", ("b", "c")), ("7mkp3", "i", ("<n/a>",))]
    (found,) = sources(Instance(key, "T", "x", goal, phrases) for key, goal, phrases in rows)
    assert found == Instance("7", "T", "x", None, ("a", "b", "c"))
    with pytest.raises(kpnb.InputError, match="Two different documents have the id '7'"):
        sources([found, document("7", "a")])


def test_removal_and_merging():
    goals = ["sports event", "eventual use", "medical procedure", "people", "incident outcome"]
    assert list(map(merged, goals)) == [
        "event",
        "eventual use",
        "procedure",
        "individual",
        "outcome",
    ]
    labels = [
        Label("a", "p", "city", "place"),
        Label("a", "q", "location", "entity"),
        Label("a", "r", "process", "concept"),
        Label("a", "s", "process", "legal process"),
        Label("b", "t", "entity", "entity"),
    ]
    (rows,) = relevant_rows(unreviewed(labels), [document("a", *"pqrs"), document("b", "t")])
    assert [(r.goal, *r.keyphrases) for r in rows] == [
        ("location", "p", "q"),
        ("legal process", "s"),
    ]


class Circle(Encoder):
    """The goal `g30` lies at 30 degrees."""

    def embed(self, phrases):
        angles = np.radians([int(phrase.split()[0][1:]) for phrase in phrases])
        return np.stack([np.cos(angles), np.sin(angles)], 1)


def drawn(goals, variant="paper", seed=0):
    documents = [[document(str(i), "p", goal=g) for g in own] for i, own in enumerate(goals)]
    return by_document(with_negatives(documents, Circle(""), variant, seed))


@pytest.mark.parametrize("variant", ["paper", "release"])
@pytest.mark.parametrize("seed", range(3))
def test_negatives_are_far_and_capped_by_frequency(variant, seed):
    goals = ["g0"] * 5 + ["g10"] + ["g180"] * 2 + ["g190"] * 4
    groups = drawn([[goal] for goal in goals], variant, seed)
    assert all(abs(int(a.goal[1:]) - int(b.goal[1:])) >= 170 for a, b in groups)
    assert Counter(b.goal for _, b in groups) == Counter(goals)
    assert [row.id for row in groups[3]] == ["3mkp1", "3mkp2"]


def test_the_cap_yields_when_nothing_else_is_left_and_the_release_bars_generic_goals():
    assert [b.goal for _, b in drawn([["g0"]] * 3 + [["g180"]])] == ["g180"] * 3 + ["g0"]
    goals = [["g0"], ["g90"], ["g180 study"], ["g185 subject"]]
    assert drawn(goals)[0][1].goal in ("g180 study", "g185 subject")
    assert drawn(goals, "release")[0][1].goal == "g90"


@given(st.lists(st.sets(st.integers(0, 11), min_size=1, max_size=4), min_size=1, max_size=8))
def test_no_goal_is_on_two_rows_of_a_document(angles):
    for own, rows in zip(
        angles, drawn([[f"g{30 * a}" for a in own] for own in angles]), strict=True
    ):
        assert len({row.goal for row in rows}) == len(rows) <= 2 * len(own)
        assert [row.relevant for row in rows] == [i < len(own) for i in range(len(rows))]


def test_table_one_is_the_papers(real_data):
    table = table_one([*load_splits("kpbiomed"), *load_splits("duc2001")]).round(2)
    assert table[["documents", "instances", "goals", "words_per_goal"]].to_numpy().tolist() == [
        [1886, 7807, 1311, 1.75],
        [100, 404, 189, 1.75],
        [994, 4136, 865, 1.76],
        [308, 1642, 549, 1.50],
    ]
    assert table["keyphrases_per_goal"].tolist() == [1.27, 1.32, 1.26, 1.52]
