import csv
import gzip
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpnb import Document, InputError
from kpnb.data.columns import Columns
from kpnb.data.datasets import load_labelled
from kpnb.data.documents import read_entries
from kpnb.schema import Instance

ROWS = [
    {"id": "007", "text": 'Café, "NA"; more', "goal": "drug", "keyphrases": ["a, b", "c"]},
    {"id": "8", "text": "NA", "goal": "city", "keyphrases": ["<n/a>"]},
]
CLEAN = 'id,text,goal,keyphrases\n007,"Café, ""NA""; more",drug,"a, b; c"\n8,NA,city,<n/a>\n'
SEMICOLONS = 'id;text;goal;keyphrases\n007;"Café, ""NA""; more";drug;"a, b; c"\n8;NA;city;N/A\n'
LINES = "\n".join(map(json.dumps, ROWS))
SAVED = {
    "clean.csv": CLEAN,
    "semicolons.csv": SEMICOLONS,
    "excel.CSV": "\ufeffsep=;\r\n" + SEMICOLONS.replace("\n", "\r\n"),
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "header.csv": CLEAN.replace("id,text,goal,keyphrases", " ID , Abstract,GOAL ,Key Phrases"),
    "typed.csv": 'id, text, goal, keyphrases\n007, "Café, ""NA""; more", drug, "a, b; c"\n'
    "8, NA, city, <n/a>",
    "gaps.csv": "\n" + CLEAN.replace("\n", ",,\n,,,\n\n"),
    "titled.csv": "Abstract\nExported in May, by hand\n\n" + CLEAN,
    "tabs.tsv": 'id\ttext\tgoal\tkeywords\n007\tCafé, "NA"; more\tdrug\ta, b;c\n8\tNA\tcity\t<N/A>',
    "pandas.csv": pd.DataFrame(ROWS).to_csv(),
    "lines.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "metakp.json": LINES.replace('"text"', '"document"'),
    "array.json": "\ufeff" + json.dumps(ROWS, indent=2),
    "lines.jsonl.gz": LINES,
    "clean.csv.gz": CLEAN,
}


def documents(source, **names):
    return [entry.error or entry.document for entry in read_entries(source, Columns(**names))]


def assert_clean(source):
    assert documents(source) == [Document(r["text"], "", r["id"], (r["goal"],)) for r in ROWS]
    assert load_labelled(source, "train").instances == [
        Instance(r["id"], "", r["text"], r["goal"], tuple(r["keyphrases"])) for r in ROWS
    ]


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        content = content.encode() if isinstance(content, str) else content
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(saved, name):
    assert_clean(saved(name, SAVED[name]))


def test_parquet_frames_and_datasets(tmp_path):
    import datasets

    frame = pd.DataFrame(ROWS)
    frame.to_parquet(tmp_path / "rows.parquet")
    for source in (
        tmp_path / "rows.parquet",
        frame.set_index("id"),
        datasets.Dataset.from_list(ROWS),
    ):
        assert_clean(source)


def test_a_workbook_with_notes_a_title_and_formatted_ids(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "rows.xlsx"
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    sheet.append(["My abstracts"])
    sheet.append([None, "Id", "Text", "Goal", "Keyphrases"])
    sheet.append([None, 7, ROWS[0]["text"], "drug", "a, b\nc"])
    sheet.append([])
    sheet.append([None, 8.0, "NA", "city", "n/a"])
    sheet["B3"].number_format = "000"
    book.save(path)
    assert_clean(path)
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match=r"several sheets of data \(Data, Data Copy\)"):
        documents(path)


def test_a_single_column_keeps_its_commas(saved):
    path = saved("one.csv", 'Text\nRain, then sun; wind\n"Snow, ""deep"""\n')
    assert [d.text for d in documents(path)] == ["Rain, then sun; wind", 'Snow, "deep"']


def test_named_columns_and_a_list_of_goals(saved):
    path = saved("named.csv", "ref,Main Body,goals\nx,Rain,city; drug\n")
    found = documents(path, text="main body", id="Ref")
    assert found == [Document("Rain", "", "x", ("city", "drug"))]
    with pytest.raises(InputError, match=r"no column 'text'.* It has 'ref', 'Main Body'"):
        documents(path)
    with pytest.raises(InputError, match="no column 'heading'"):
        documents(path, text="main body", title="heading")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("latin.csv", CLEAN.encode("latin-1"), "not UTF-8"),
        ("wide.txt", "Rain".encode("utf-16"), "not UTF-8"),
        ("wide.jsonl", LINES.encode("utf-16"), "not JSON in UTF-8"),
        ("open.csv", 'id,text\n1,"Rain\n2,Sun\n', "line 2: a cell opens with a quotation mark"),
        ("twice.csv", "text,Text\na,b\n", "two columns named 'text'"),
        ("cut.json", '[{"text": "a"},', "Cannot read cut.json"),
        ("fake.xlsx", CLEAN, "Cannot read fake.xlsx"),
        ("fake.parquet", CLEAN, "Cannot read fake.parquet"),
        ("paper.pdf", "x", "Unknown kind of file '.pdf'"),
    ],
)
def test_an_unreadable_file_is_named_with_the_cause(saved, name, content, message):
    with pytest.raises(InputError, match=message):
        documents(saved(name, content))


def test_a_bad_row_is_kept_and_named(saved):
    lines = ['{"text": "a"}', "{oops", '{"id": 5}', '{"text": 3}', r'{"text": "\ud83d"}', "[1]"]
    found = documents(saved("x.jsonl", "\n".join([*lines, '{"text": "z"}'])))
    assert (found[0], found[6]) == (Document("a", id="0"), Document("z", id="6"))
    causes = ["is not JSON", "has no text", "has 3 as its text", "has half of a", "is a list"]
    for line, (error, cause) in enumerate(zip(found[1:6], causes, strict=True), 2):
        assert error.startswith(f"x.jsonl line {line} {cause}")
    assert documents(saved("x.csv", "id,text\n1\n")) == ["x.csv line 2 has no text."]
    spilt = saved("x.csv", "id,keyphrases,text\n1,k,Rain, then sun\n")
    assert "line 2 has more cells than the header" in documents(spilt)[0]
    with pytest.raises(InputError, match="line 2 has more cells than the header"):
        load_labelled(spilt, "train")


def test_a_folder(saved, tmp_path):
    for name in ("b/note.md", "a.txt", ".hidden.txt", "~$open.xlsx", "photo.png"):
        saved(name, "Rain.\r\nSun.")
    saved("c.csv", "text\nSnow\n")
    saved("d.txt", b"caf\xe9")
    with pytest.warns(UserWarning, match="Skipped 1 files of other kinds: photo.png"):
        assert documents(tmp_path) == [
            Document("Rain.\r\nSun.", id="a.txt"),
            Document("Rain.\r\nSun.", id="b/note.md"),
            Document("Snow", id="c.csv:0"),
            "d.txt is not UTF-8. Save it as UTF-8 text.",
        ]


def test_a_string_is_a_text_and_a_missing_file_is_an_error(tmp_path):
    with pytest.warns(UserWarning, match="read as a text"):
        assert documents("notes.txt") == [Document("notes.txt", id="0")]
    with pytest.raises(InputError, match="There is no file"):
        documents(tmp_path / "notes.txt")


def test_keyphrases_between_commas_get_a_warning(saved):
    with pytest.warns(UserWarning, match="Put semicolons between phrases"):
        load_labelled(saved("x.csv", 'text,keyphrases\nRain,"wet, cold"\n'), "train")


@given(
    st.lists(st.text("ab ,;\t|\"\n\r'é=", min_size=1).filter(str.strip), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
)
def test_any_text_survives_any_separator(tmp_path_factory, texts, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    assert [document.text for document in documents(path)] == texts
