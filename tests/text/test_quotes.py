import re

from hypothesis import given
from hypothesis import strategies as st

from kpnb.text.quotes import Quotes

SOURCE = "a b c d e f - g h i j k l m n o p"


def test_a_long_copy_is_cut_whatever_its_case_and_punctuation():
    cut = Quotes(SOURCE).cut
    assert cut('"B c d e f-g, h i j k l m", snow') == '"B c d e f-g, h i j k …", snow'
    assert cut("a b c d e f g h i j, x, l m n") == "a b c d e f g h i j, x, l m n"


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(1, 17)), max_size=4))
def test_no_run_of_eleven_words_is_left(slices):
    words = re.findall(r"\w", SOURCE)
    text = " x ".join(" ".join(words[start : start + size]) for start, size in slices)
    left = "".join(re.findall(r"\w", Quotes(SOURCE).cut(text)))
    assert not any("".join(words[i : i + 11]) in left for i in range(6))
    assert left.count("x") == text.count("x")
