"""An outbreak's files: its posts, its case counts, and the labels of a few posts."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from kpnb import data
from kpnb.data.columns import Columns
from kpnb.data.datasets import data_folder
from kpnb.data.dates import Order, days, zone_named
from kpnb.data.documents import read_entries
from kpnb.data.files import file_rows
from kpnb.data.tables import column_key
from kpnb.errors import InputError, unknown
from kpnb.events.detection import Events
from kpnb.events.posts import MOST_DAYS, Post, dated, read_labels

ROLES = ("posts", "cases", "valid", "test")
LOCATIONS = {"mpox": "United States"}
_MPOX = (
    "mpox_tweets/all.jsonl.gz",
    "mpox_cases/daily.csv",
    "mpox_tweets/events_valid.jsonl.gz",
    "mpox_tweets/events_test.jsonl.gz",
)
_COUNTS = ("cases", "new_cases")
_WHOLE = re.compile(r"(-?\d{1,12}|-?\d{1,3}(?:[,\s]\d{3}){1,3})(?:\.00?)?")  # 1.000 is ambiguous


@dataclass(frozen=True)
class Outbreak:
    posts: list[Post]
    cases: pd.Series | None
    labels: dict[str, pd.DataFrame]  # `valid` and `test`, where they are given


def named_files(name: str) -> dict[str, Path]:
    """By role, the files of `sample` or `mpox`. Any other name has none."""
    if name == "sample":
        return {role: Path(data.__file__).with_name("outbreak") / f"{role}.csv" for role in ROLES}
    files = zip(ROLES, _MPOX, strict=True)
    return {role: data_folder() / file for role, file in files if name == "mpox"}


def load_outbreak(
    paths: dict[str, Path], events: Events, location: str | None, timezone: str, order: Order | None
) -> Outbreak:
    for role, path in paths.items():
        if not path.exists():
            raise InputError(f"There is no file {path}. Set {role} to one: see docs/events.md.")
    posts = dated(read_entries(paths["posts"], Columns()), None, timezone, order)
    cases = read_cases(paths["cases"], location, order) if "cases" in paths else None
    splits = [role for role in paths if role in ("valid", "test")]
    labels = {role: read_labels(paths[role], posts, events) for role in splits}
    if len(labels) == 2 and (shared := len({*labels["valid"].index} & {*labels["test"].index})):
        raise InputError(f"{shared:,} posts are in both valid and test, which flatters the score.")
    return Outbreak(posts, cases, labels)


def read_cases(path: Path, location: str | None, order: Order | None) -> pd.Series:
    """New cases by day. A day's rows are added up, and a day without a number has none."""
    rows = []
    for row in file_rows(path, set(map(column_key, ("date", *_COUNTS)))):
        if row.fault:
            raise InputError(f"{row.place} {row.fault}.")
        cells = {column_key(k): "" if x is None else str(x).strip() for k, x in row.cells.items()}
        rows.append((row.place, cells))
    found = {key for _, cells in rows for key in cells}
    column = next((key for key in map(column_key, _COUNTS) if key in found), None)
    if column is None or "date" not in found:
        raise InputError(f"{path.name} needs rows with the columns date and cases.")
    places = {(name := cells.get("location", "")).casefold(): name for _, cells in rows}
    if location is None and len(places) > 1:
        raise InputError(f"{path.name} has {len(places):,} locations. Set location to one.")
    if location is not None:
        if location.casefold() not in places:
            raise unknown("location", location, filter(None, places.values()))
        rows = [row for row in rows if row[1].get("location", "").casefold() == location.casefold()]
    dates = days([(place, cells.get("date")) for place, cells in rows], zone_named("UTC"), order)
    if (max(dates) - min(dates)).days > MOST_DAYS:
        raise InputError(f"{path.name} runs from {min(dates)} to {max(dates)}. Is one mistyped?")
    counts = [_count(place, cells.get(column) or "0") for place, cells in rows]
    return pd.Series(counts, pd.DatetimeIndex(dates, name="date"), name="cases").resample("D").sum()


def _count(place: str, text: str) -> int:
    if not (match := _WHOLE.fullmatch(text)):
        raise InputError(f"{place} has {text[:40]!r} cases, which is not a whole number.")
    return int(re.sub(r"[,\s]", "", match[1]))
