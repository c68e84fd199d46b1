from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpnb.prompting.replies import phrases, refuses
from kpnb.prompting.votes import ranking, selected
from kpnb.text.sentences import opening


def test_the_golden_cases(golden):
    file = golden("self_consistency.json")
    for case in file["cases"]:
        votes, wanted = ranking(case["samples"], case["k"]), case["expected"]
        close = [pytest.approx(vote, abs=file["tolerance"]) for vote in wanted["ranking"]]
        assert list(map(asdict, votes)) == close, case["name"]
        assert [v.phrase for v in selected(votes, case["tau"])] == wanted.get("selected", []), case[
            "name"
        ]


@pytest.mark.parametrize(
    "reply",
    [
        "Benzene, 1,3-butadiene",
        "benzene,1,3-butadiene",
        "## Keyphrases\n- benzene\n- 1,3-butadiene",
        "Here are the keyphrases:\n\n1. **Benzene**\n2) `1,3-butadiene`",
        "The keyphrases of this kind are: benzene, 1,3-butadiene",
        "* benzene\r\n• 1,3-butadiene\r\n",
        "```text\nbenzene, 1,3-butadiene\n```",
        '```json\n["benzene", "1,3-butadiene"]\n```',
        '"benzene", "1,3-butadiene"',
        "<think>Toluene, perhaps?</think>benzene, 1,3-butadiene",
        "Toluene, perhaps?</think>\nbenzene, Benzene, 1,3-butadiene",
    ],
)
def test_markup_is_stripped(reply):
    assert phrases(reply) == ["benzene", "1,3-butadiene"]


@pytest.mark.parametrize(
    "name", ["hla-b*27:05", "representation learning", "2.5d imaging", "no synthase", "c#", "5'"]
)
def test_a_name_is_not_taken_for_markup(name):
    assert phrases(f"{name}, x") == [name, "x"]


@pytest.mark.parametrize("reply", ["Sorry, there are none.", "None", "N/A.", "No keyphrases found"])
def test_a_refusal_has_no_phrases(reply):
    assert refuses(reply) and phrases(reply) == []


@pytest.mark.parametrize(
    ("reply", "kept"),
    [("a, b, c", ["a", "b"]), ("a\nb\n", ["a", "b"]), ("a, 1,3", ["a"]), ("a", [])],
)
def test_a_cut_reply_loses_only_an_unfinished_piece(reply, kept):
    assert phrases(reply, cut=True) == kept


@given(st.lists(st.text('ab1,\n-*:` <>/"', max_size=30), max_size=6), st.integers(1, 6))
def test_scores_fall_and_stay_within_one(samples, k):
    votes = ranking(samples, k)
    scores = [vote.score for vote in votes]
    assert scores == sorted(scores, reverse=True) and all(0 < score <= 1 for score in scores)
    assert all(vote.phrase == vote.phrase.strip() != "" for vote in votes)
    assert bool(selected(votes, 1)) == bool(votes)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("Dr. Lee met J. Kim. They left.", "Dr. Lee met J. Kim."),
        (
            "the u . s . paid [digit] . [digit] more . it fell .",
            "the u . s . paid [digit] . [digit] more .",
        ),
        ("港口关闭。船走了。", "港口关闭。"),
        ("No stop", "No stop"),
    ],
)
def test_the_first_sentence(text, first):
    assert opening(text, 1) == first
