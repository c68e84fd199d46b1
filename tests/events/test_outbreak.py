from datetime import date

import numpy as np
import pandas as pd
import pytest

from kpnb import Document, InputError
from kpnb.events import detection, keywords, outbreak, trends
from kpnb.events.posts import Post

DAYS = pd.date_range("2030-01-01", periods=120)


@pytest.mark.parametrize(
    "content",
    [
        "date,cases\n2030-01-13,1200\n2030-01-15,3\n",
        "Weekly report\n\nDate;New Cases\n15/01/2030;3\n13/01/2030;1 200\n14/01/2030;\n",
        'date,cases\n13 Jan 2030,"1,000"\n13 Jan 2030,200.0\n15 Jan 2030,3\n',
    ],
)
def test_cases_are_read_as_people_save_them(tmp_path, content):
    (tmp_path / "a.csv").write_text(content)
    cases = outbreak.read_cases(tmp_path / "a.csv", None, None)
    assert (cases.index[0].date(), cases.tolist()) == (date(2030, 1, 13), [1200, 0, 3])


def test_a_location_is_chosen_in_any_case(tmp_path):
    (tmp_path / "a.csv").write_text("location,date,cases\nA,2030-01-01,1\nB,2030-01-01,2\n")
    assert outbreak.read_cases(tmp_path / "a.csv", "b", None).tolist() == [2]
    for location, message in ((None, "2 locations"), ("C", "Unknown location")):
        with pytest.raises(InputError, match=message):
            outbreak.read_cases(tmp_path / "a.csv", location, None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("date,cases\n2030-01-01,1.000\n", "not a whole number"),
        ("date,deaths\n2030-01-01,1\n", "columns date and cases"),
        ("date,cases\n01/02/2030,1\n", "ambiguous"),
    ],
)
def test_bad_cases_are_refused(tmp_path, content, message):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        outbreak.read_cases(tmp_path / "a.csv", None, None)


def test_a_post_cannot_be_both_fitted_on_and_scored():
    paths = outbreak.named_files("sample")
    with pytest.raises(InputError, match="25 posts are in both"):
        outbreak.load_outbreak(
            paths | {"test": paths["valid"]}, detection.PAPER_EVENTS, None, "UTC", None
        )


def test_a_stem_starts_a_word_and_is_never_a_pattern():
    posts = [Post(Document(text), DAYS[0]) for text in ("VACCINATED!", "unvaccinated", "a+b")]
    found = keywords.matches(posts, {"x": ["vaccin"], "y": ["a+", "."]})
    assert found.to_dict("list") == {"x": [True, False, False], "y": [False, False, True]}


def test_the_correlation_peaks_where_the_posts_lead():
    cases = pd.Series(np.random.default_rng(0).random(120), DAYS)
    volume = pd.Series(np.random.default_rng(1).random(120), DAYS)
    curves = pd.DataFrame({trends.VOLUME: volume, "early": cases.shift(-5), "flat": 0.1})
    table = trends.correlations(curves.apply(trends.weekly_mean), cases)
    table = table.set_index(["signal", "lag"])
    assert table.loc["early", "r"].idxmax() == 5
    assert table.loc["early", 5][["r", "low"]].tolist() == pytest.approx([1, 1])
    plain = trends.weekly_mean(volume[:-5]).corr(trends.weekly_mean(cases))  # the shared days
    assert table.loc[trends.VOLUME, 0]["r"] == pytest.approx(plain)
    assert table.loc["early", 5]["gain_low"] > 0 and table.loc["flat", "r"].isna().all()


def test_detections_that_only_follow_volume_gain_nothing():
    posts = np.random.default_rng(0).integers(1, 50, 120) * 4
    daily = pd.DataFrame({"date": DAYS, "event": "x", "detections": posts // 4, "posts": posts})
    table = trends.correlations(trends.signals({"m": daily}), pd.Series(posts, DAYS))
    assert table.query("signal == 'm count'")["gain_high"].abs().max() < 1e-9
    assert table.query("signal == 'm share'")["r"].isna().all()
    assert trends.correlations(trends.signals({"m": daily[:30]}), pd.Series(posts, DAYS)).empty
