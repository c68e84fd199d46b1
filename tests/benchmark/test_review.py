import csv

import pandas as pd
import pytest

import kpnb
from kpnb.benchmark.labelling import Label
from kpnb.benchmark.review import GUIDELINES, items, kappa, kept, read_sheet, write_sheet
from kpnb.schema import Instance

DOCUMENTS = [Instance("007", "=1+1", 'A "b", c;\nd.', None, ("Oslo", "-cod"))]
ITEMS = items([Label("007", "Oslo", "city", "place"), Label("007", "-cod", "fish", "fish")])
HEADER = len(GUIDELINES) + 1


@pytest.fixture
def rows(tmp_path):
    write_sheet(tmp_path / "review.csv", ITEMS, DOCUMENTS)
    with (tmp_path / "review.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def saved(tmp_path, rows, words, name="mine.csv", **options):
    filled = [[row[0], word, *row[2:]] for row, word in zip(rows[HEADER + 1 :], words, strict=True)]
    lines = [*rows[:HEADER], [name.upper() for name in rows[HEADER]], *filled[::-1], []]
    table = pd.DataFrame(dict(enumerate(line)) for line in lines)
    writer = table.to_excel if name.endswith("xlsx") else table.to_csv
    writer(tmp_path / name, header=False, index=False, **options)
    return tmp_path / name


def test_the_sheet_has_the_guidelines_and_no_formula_and_is_never_overwritten(rows, tmp_path):
    assert [row[0] for row in rows[: len(GUIDELINES)]] == list(GUIDELINES)
    assert rows[-1][2:] == ["fish", "'-cod", "Oslo", "007", "'=1+1", 'A "b", c;\nd.']
    (tmp_path / "review.csv").write_text("my work")
    write_sheet(tmp_path / "review.csv", ITEMS, DOCUMENTS)
    assert (tmp_path / "review.csv").read_text() == "my work"


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (["no", "yes", "yes"], {}),
        ([" N", "Y", "Keep "], {"sep": ";", "encoding": "utf-8-sig", "lineterminator": "\r\n"}),
        (["0", "1", "1"], {"name": "mine.tsv", "sep": "\t"}),
        ([False, True, 1], {"name": "mine.xlsx"}),
    ],
)
def test_a_sheet_reads_back_as_a_spreadsheet_saves_it(rows, tmp_path, words, options):
    review = read_sheet(saved(tmp_path, rows, words, **options), ITEMS)
    assert [item.goal for item in kept(ITEMS, [review])] == ["place", "fish"]


def test_a_doubtful_sheet_is_refused(rows, tmp_path):
    with pytest.raises(kpnb.InputError, match="has 'x' under keep"):
        read_sheet(saved(tmp_path, rows, ["x", "yes", "yes"]), ITEMS)
    with pytest.raises(kpnb.InputError, match="which this build lacks"):
        read_sheet(saved(tmp_path, rows, ["no"] * 3), ITEMS[1:])
    with pytest.raises(kpnb.InputError, match=r"1 of 3 items have no yes or no.*'place'"):
        kept(ITEMS, [read_sheet(saved(tmp_path, rows, ["no", "", "no"]), ITEMS)])


def test_reviewers_may_share_the_work_and_any_can_delete():
    a, b, c = (item.key for item in ITEMS)
    assert kept(ITEMS, [{a: True, b: True}, {b: False, c: True}]) == [ITEMS[0], ITEMS[2]]


def test_kappa():
    pairs = [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10 + [(False, False)] * 15
    first, second = (dict(enumerate(side)) for side in zip(*pairs, strict=True))
    assert kappa(first | {"only": True}, second) == pytest.approx((0.7 - 0.5) / (1 - 0.5))
    assert kappa({1: True}, {1: True}) is None and kappa({1: True}, {2: False}) is None
