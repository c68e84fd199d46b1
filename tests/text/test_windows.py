from hypothesis import given
from hypothesis import strategies as st

from kpnb.text.windows import windows


@given(st.integers(0, 900), st.sets(st.integers(0, 900)), st.integers(16, 100))
def test_windows_fit_cover_everything_and_stay_few(total, ends, room):
    cut = list(windows([i in ends for i in range(total)], room))
    assert all(window.stop - window.start <= room for window in cut)
    assert {i for window in cut for i in range(window.start, window.stop)} == set(range(total))
    assert len(cut) <= 2 * total // room + 1


def test_windows_end_with_sentences_and_leave_no_stub():
    assert list(windows([i % 10 == 9 for i in range(110)], 100)) == [slice(0, 60), slice(60, 110)]


def test_a_cut_inside_a_sentence_overlaps():
    first, second = windows([False] * 150, 100)
    assert first.stop - second.start == 6
