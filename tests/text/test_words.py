from hypothesis import given
from hypothesis import strategies as st

from kpnb.text.words import DIGIT, is_chinese, joined, located, phrase_words, title_words, words


def test_english_follows_chans_convention():
    found = " ".join(words("Real-time TCP/IP: 95% of 3D (it’s 1.5)!", False))
    assert found == "real time tcp ip <digit> % of 3d ( it ' s <digit> . <digit> )"
    assert title_words("Rain?", False) == title_words("rain .", False) == ["rain", "."]
    assert phrase_words("Support Vector Machine (SVM)", False) == ["support", "vector", "machine"]


def test_chinese_is_segmented_and_joined_again():
    assert is_chinese("", "基于BERT的关键词生成") and not is_chinese(
        "", "The character 雨 means rain."
    )
    found = words("基于BERT的关键词生成", True)
    assert {"bert", "关键词"} <= set(found) and joined(found) == "基于bert的关键词生成"


@given(st.text("aZ9 -._<>'é雨激光\n😀。"), st.booleans())
def test_a_token_lies_where_it_says(text, chinese):
    found = list(located(text, chinese))
    assert [word for word, _, _ in found] == words(text, chinese)
    assert all(word in (text[start:end].lower(), DIGIT) for word, start, end in found)


@given(st.text("aZ9 -._<>'é%("))
def test_tokenised_english_stays_as_it_is(text):
    assert words(" ".join(words(text, False)), False) == words(text, False)
