"""A column of dates as people save them, as days in one time zone."""

import re
import warnings
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from dateutil import parser

from kpnb.errors import InputError

Order = Literal["day", "month"]  # which comes first in 03/06/2022

_NUMERIC = re.compile(r"(?<![\d:./-])(\d{1,2})([./-])(\d{1,2})\2(?:\d{4}|\d\d)(?!\d)")
_EPOCH = re.compile(r"(\d{9,10})(?:\d{3}){0,3}(?:\.\d*)?")  # seconds, down to nanoseconds
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 2)  # they differ in every part
_US = {f"{z}{k}T": 3600 * (i - 5 - n) for n, z in enumerate("ECMP") for i, k in enumerate("SD")}


def zone_named(name: str) -> ZoneInfo:
    found = {zone.lower(): zone for zone in available_timezones()}.get(name.strip().lower())
    if found is None:
        raise InputError(f"Unknown time zone {name!r}. Name one such as UTC or America/New_York.")
    return ZoneInfo(found)


def days(cells: Sequence[tuple[str, Any]], zone: ZoneInfo, order: Order | None) -> list[date]:
    """`cells` are places and values. A time without a zone is taken to be in `zone` already."""
    texts = [(place, "" if value is None else str(value).strip()) for place, value in cells]
    day_first = _order(texts, order) == "day"
    return [_day(place, text, zone, day_first) for place, text in texts]


def _order(texts: Sequence[tuple[str, str]], given: Order | None) -> Order | None:
    """One order holds for the whole column, so a single 25/06 settles every 03/06."""
    proof: dict[Order, str] = {given: "--date-order"} if given else {}
    doubt = None
    for place, text in texts:
        if match := _NUMERIC.search(text):
            first, second = int(match[1]), int(match[3])
            if (first > 12) != (second > 12):
                proof.setdefault("day" if first > 12 else "month", f"{place} ({text[:40]})")
            elif first != second and first <= 12:
                doubt = doubt or f"{place} has the date {text[:40]!r}"
    if len(proof) > 1:
        raise InputError(f"{proof['day']} puts the day first, and {proof['month']} the month.")
    if doubt and not proof:
        raise InputError(
            f"{doubt}, whose day and month are ambiguous. "
            "Say which comes first: --date-order day, or --date-order month."
        )
    return next(iter(proof), None)


def _day(place: str, text: str, zone: ZoneInfo, day_first: bool) -> date:
    if not text:
        raise InputError(f"{place} has no date.")
    if epoch := _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(int(epoch[1]), zone).date()
    options: dict[str, Any] = {"dayfirst": day_first and bool(_NUMERIC.search(text))}
    # dateutil reads "GMT+2" the POSIX way, as two hours behind.
    plain = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)", "", text, flags=re.IGNORECASE)
    try:
        with warnings.catch_warnings(action="error"):
            first, second = (
                parser.parse(plain, default=d, tzinfos=_US, **options) for d in _DEFAULTS
            )
        day = (first.astimezone(zone) if first.tzinfo else first).date()
    except parser.UnknownTimezoneWarning:
        raise InputError(f"{place} has {text[:40]!r}. Write its zone as in +02:00.") from None
    except (ValueError, OverflowError):
        raise InputError(f"{place} has {text[:40]!r}, which is not a date.") from None
    if first != second:
        raise InputError(f"{place} has {text[:40]!r}, which lacks its year, month or day.")
    return day
