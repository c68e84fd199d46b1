import csv
import json
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpnb import Answer, Document, Keyphrase, Read, Span
from kpnb.answering.outputs import write
from kpnb.answering.page import fragment
from kpnb.data.documents import Entry
from kpnb.data.labels import Prediction, predictions


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.marks, self.text, self._marked = set(), [], "", False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self._marked = tag == "mark"

    def handle_endtag(self, tag):
        self._marked = False

    def handle_data(self, data):
        self.text += data
        self.marks += [data] * self._marked


def answer(goal, *phrases, key="0", status="answered", size=99):
    found = [Keyphrase(text, 0.5, [Span("text", *s) for s in spans]) for text, *spans in phrases]
    return Answer(key, goal, status, 0.5, found, Read(size, size))


def test_the_original_is_marked_by_offsets_and_stays_text():
    text = "Use <b>C++</b>, then Node.js."
    answers = [
        answer('"><script>', ("C++", (7, 10)), ("Node.js", (21, 28)), ("<img src=x>",), key="<hr>"),
        answer("city", status="abstained"),
    ]
    page = Page(fragment([(Document(text, "<h1>"), answers)], 5))
    assert page.marks == ["C++", "Node.js"]
    assert page.tags == {"style", "div", "article", "mark", "span", "i"}
    assert text in page.text
    assert "<img src=x> (not in the text)" in page.text and "city abstained" in page.text


@given(
    st.text("ab<&> \n", min_size=9, max_size=9),
    st.lists(st.sets(st.integers(0, 9), min_size=2, max_size=2)),
)
def test_overlapping_spans_lose_no_text(text, pairs):
    answers = [answer(f"g{i % 3}", ("x", sorted(pair)), size=9) for i, pair in enumerate(pairs)]
    page = Page(fragment([(Document(text), [*answers, answer("last", size=9)])], 5))
    covered = {i for pair in pairs for i in range(min(pair), max(pair))}
    assert text in page.text
    assert "".join(page.marks) == "".join(text[i] for i in sorted(covered))


def test_a_page_says_when_it_is_cut():
    rows = [(Document(f"text {i}"), [answer("g", size=6)]) for i in range(7)]
    text = Page(fragment(rows, 2)).text
    assert "text 1" in text and "text 2" not in text and "The first 2 of 7 documents." in text


@pytest.fixture
def rows():
    cells = {"Note": '=HYPERLINK("x")', "Score": "-1.5", "Year": float("nan")}
    answers = [
        answer("drug", ("β, γ", (0, 1)), ("-ase",), key="007"),
        answer("@city", key="007", status="abstained"),
    ]
    return [(Entry(Document("x"), "line 1", cells=cells), answers)]


def test_csv_has_a_row_for_each_phrase_and_no_formula(tmp_path, rows):
    write(tmp_path / "out.csv", rows, ["note", "Score"])
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        table = list(csv.DictReader(file))
    assert [
        [row[k] for k in ("id", "goal", "status", "keyphrase", "present")] for row in table
    ] == [
        ["007", "drug", "answered", "β, γ", "True"],
        ["007", "drug", "answered", "'-ase", "False"],
        ["007", "'@city", "abstained", "", ""],
    ]
    assert (table[0]["note"], table[0]["input_Score"]) == ('\'=HYPERLINK("x")', "-1.5")


def test_json_lines_carry_kept_columns(tmp_path, rows):
    write(tmp_path / "out.jsonl", rows, ["score", "year"])
    first = json.loads((tmp_path / "out.jsonl").read_bytes().splitlines()[0])
    assert first["kept"] == {"score": "-1.5", "year": None}


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.gz", "out.csv"])
def test_every_output_can_be_scored(tmp_path, rows, name):
    write(tmp_path / name, rows, [])
    assert predictions(tmp_path / name) == list(map(Prediction.of, rows[0][1]))
