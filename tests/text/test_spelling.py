import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpnb.text.mentions import Mentions
from kpnb.text.spelling import as_written
from kpnb.text.tokens import normalise, untokenise

PIECES = ["Type", "2", "19", "COVID", "α", "İ", "e\u0301", "霍", "🙂", "[digit]", "barn", "owls"]
TEXTS = st.lists(st.sampled_from([*PIECES, *" -.,()'+\n_"]), max_size=25).map("".join)


def written(text, *phrases):
    found = as_written({p: 0.9 - i / 100 for i, p in enumerate(phrases)}, Mentions("", text))
    return [(p.text, [text[span.start : span.end] for span in p.spans]) for p in found]


@pytest.mark.parametrize(
    ("text", "phrase", "spelling", "mentions"),
    [
        ("Paxlovid cut COVID-19.", "covid - [digit]", "COVID-19", ["COVID-19"]),
        ("Paxlovid cut COVID-19.", "covid", "COVID-19", ["COVID-19"]),
        ("COVID, or COVID-19", "covid", "COVID", ["COVID", "COVID"]),
        ("Rain fell", "rain [sep] fell", "Rain", ["Rain"]),
        ("In Type 2 Diabetes,", "type [digit] diabetes", "Type 2 Diabetes", ["Type 2 Diabetes"]),
        ("İzmir 🙂 had measles.\r\nMeasles spread.", "measles", "measles", ["measles", "Measles"]),
        ("İzmir 🙂 had measles.", "İzmir".lower(), "İzmir", ["İzmir"]),
        ("Use <b>C++</b>, then Node.js.", "c ++", "C++", ["C++"]),
        ("Use <b>C++</b>, then Node.js.", "node . js", "Node.js", ["Node.js"]),
        ("Use C, then Go.", "c ++", "c++", []),
        ("We sold the barn. Owls left.", "barn owls", "barn owls", []),
        ("The barn\n\nOwls left.", "barn owls", "barn owls", []),
        ("- barn\n- owls", "barn owls", "barn owls", []),
        ("Two barn\r\nowls left.", "barn owls", "barn owls", ["barn\r\nowls"]),
        ("The heart stopped.", "art", "art", []),
        ("港口因霍乱关闭。", "霍乱", "霍乱", ["霍乱"]),
        (
            "Coastal communities rebuilt.",
            "coastal community",
            "Coastal communities",
            ["Coastal communities"],
        ),
        ("A point-of-care test", "point of care", "point-of-care", ["point-of-care"]),
        ("Crohn’s disease", "crohn ' s disease", "Crohn’s disease", ["Crohn’s disease"]),
        ("Me\u0301nie\u0300re", "ménière", "Me\u0301nie\u0300re", ["Me\u0301nie\u0300re"]),
        ("A **bold** and _slanted_ word", "slanted", "slanted", ["slanted"]),
        ("Made in the U.S. today", "u . s .", "U.S.", ["U.S."]),
        ("TNF-α rose", "tnf - α", "TNF-α", ["TNF-α"]),
        ("Nothing here", "anti - tnf ( alpha )", "anti-tnf (alpha)", []),
        ("IL-6 rose", "il - [digit] receptor", "il-6 receptor", []),
        ("Nothing here", "interleukin - [digit]", "interleukin", []),
    ],
)
def test_a_phrase_comes_back_in_the_users_words(text, phrase, spelling, mentions):
    assert written(text, phrase) == [(spelling, mentions)]


@pytest.mark.parametrize("phrase", ["[digit]", "type [digit] diabetes", "- ,", "covid - [dig"])
def test_a_phrase_that_cannot_be_spelled_is_dropped(phrase):
    assert written("In 2020 nothing happened.", phrase) == []


def test_variants_merge_but_numbers_and_symbols_stay_apart():
    text = "Vaccines help. One vaccine for type 1 and type 2, in C and C++."
    found = written(text, "vaccine", "vaccines", "type [digit]", "c", "c ++")
    assert [phrase for phrase, _ in found] == ["vaccine", "type 1", "type 2", "C", "C++"]
    assert found[0][1] == ["Vaccines", "vaccine"]


def test_spans_name_their_field_and_never_cross_from_title_to_text():
    mentions = Mentions("Barn", "Owls in the barn")
    assert [(m.span.field, m.span.start) for m in mentions.find("barn")] == [
        ("title", 0),
        ("text", 12),
    ]
    assert not list(mentions.find("barn owls"))


@pytest.mark.parametrize(
    "phrase",
    ["crohn's disease", "1,3-butadiene", "r&d", "hiv/aids", "cd4+ cells", "e. coli", "u.s. army"],
)
def test_untokenise_undoes_the_spacing(phrase):
    spaced = "".join(c if c.isalnum() else f" {c} " for c in phrase)
    assert untokenise(" ".join(spaced.split())) == phrase


@given(TEXTS)
def test_normalising_twice_changes_nothing(text):
    assert normalise(normalise(text)) == normalise(text)


@given(TEXTS, TEXTS)
def test_no_mask_shows_and_spans_are_in_order(text, phrase):
    text = text.replace("[digit]", "7")
    for found in as_written({normalise(phrase): 0.5}, Mentions("", text)):
        assert "digit]" not in found.text
        edges = [edge for span in found.spans for edge in (span.start, span.end)]
        assert all(0 <= edge <= len(text) for edge in edges)
        assert edges[::2] == sorted(edges[::2])
        assert not edges or found.text in [
            " ".join(text[s.start : s.end].split()) for s in found.spans
        ]


@given(
    st.lists(st.sampled_from(["Type", "2", "COVID-19", "α", "C++", "(x)"]), min_size=1, max_size=5)
)
def test_a_phrase_copied_from_the_text_is_found(words):
    phrase = " ".join(["New", *words])
    assert written(f"Before, {phrase} came.", normalise(phrase)) == [(phrase, [phrase])]
