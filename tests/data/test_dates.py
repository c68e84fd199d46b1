from datetime import UTC, date, datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kpnb
from kpnb.data.dates import days, zone_named


def read(*values, zone="UTC", order=None):
    return days([(f"Row {i}", value) for i, value in enumerate(values)], zone_named(zone), order)


@pytest.mark.parametrize(
    "value",
    [
        *("2022-06-03", " 2022/6/3 ", "20220603", 20220603, "3 June 2022", "JUN 3, 2022 11:05 PM"),
        *("03-Jun-22", "Fri Jun 03 20:19:24 +0000 2022", "2022-06-02T23:30:00-04:00"),
        *("2022-06-02 21:00 EDT", "2022-06-04 01:00 GMT+2", "Friday, 3rd of June 2022"),
        *(1654287564, "1654287564000", 1654287564.5, date(2022, 6, 3)),
        pd.Timestamp("2022-06-04 05:00", tz="Asia/Tokyo"),
    ],
)
def test_every_spelling_of_one_day(value):
    assert read(value, "25/06/2022")[0] == read(value, "06/25/2022")[0] == date(2022, 6, 3)


def test_days_begin_in_the_chosen_zone():
    found = read("2022-06-03T01:00Z", "2022-06-03 01:00", zone="america/new_york")
    assert found == [date(2022, 6, 2), date(2022, 6, 3)]


def test_one_clear_date_or_the_option_settles_the_order():
    assert read("03.06.2022", "25.06.2022")[0] == read("3/6/22", order="day")[0] == date(2022, 6, 3)
    assert read("03/06/2022", "06/25/2022")[0] == date(2022, 3, 6)
    assert read("06/06/2022") == [date(2022, 6, 6)]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["2022-06-25", "03/06/2022 10:00"], {}, "Row 1 .* day and month are ambiguous"),
        (["25/06/2022", "06/25/2022"], {}, "Row 0 .* day first, and Row 1"),
        (["25/06/2022"], {"order": "month"}, "day first, and --date-order the month"),
        (["June 3"], {}, "lacks its year, month or day"),
        (["2022-06"], {}, "lacks its year, month or day"),
        (["2022-06-03 10:00 IST"], {}, "Write its zone"),
        (["yesterday"], {}, "not a date"),
        (["31/02/2022"], {}, "not a date"),
        (["44715"], {}, "not a date"),
        ([None], {}, "Row 0 has no date"),
        (["2022-06-03"], {"zone": "Mars"}, "Unknown time zone"),
    ],
)
def test_a_doubtful_date_is_refused_with_its_cause(values, options, message):
    with pytest.raises(kpnb.InputError, match=message):
        read(*values, **options)


@given(st.datetimes(datetime(2002, 1, 1), datetime(2060, 1, 1), timezones=st.just(UTC)))
def test_a_written_time_reads_back(moment):
    forms = ["%d/%m/%Y %H:%M", "%d.%m.%y", "%Y-%m-%d", "%Y%m%d", "%b %d %Y", "%Y-%m-%dT%H:%M%z"]
    values = [moment.timestamp(), *map(moment.strftime, forms)]
    assert set(read(*values, order="day")) == {moment.date()}


@given(st.text("0123456789/-.: +TZJun"))
def test_any_text_is_a_day_or_a_clear_error(text):
    try:
        assert isinstance(read(text)[0], date)
    except kpnb.InputError as error:
        assert "Row 0" in str(error)
