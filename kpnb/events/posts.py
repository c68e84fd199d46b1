"""Dated posts, and the labels of a few of them."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import pandas as pd

from kpnb.data.columns import BadCell, Columns, as_list
from kpnb.data.dates import Order, days, zone_named
from kpnb.data.documents import Entry
from kpnb.data.files import file_rows
from kpnb.data.tables import column_key
from kpnb.errors import InputError, unknown
from kpnb.schema import Document

DATE_COLUMNS = ("date", "created_at", "datetime", "timestamp", "time")
MOST_DAYS = 40_000  # from the first post to the last


@dataclass(frozen=True)
class Post:
    document: Document
    day: date


def dated(
    entries: Iterable[Entry], column: str | None, timezone: str, order: Order | None
) -> list[Post]:
    """A row that cannot be read is left out, with a warning. A bad date is an error."""
    zone, names = zone_named(timezone), [column] if column else DATE_COLUMNS
    documents, cells, faults, found = [], [], [], False
    for entry in entries:
        own = {column_key(name): cell for name, cell in entry.cells.items()}
        values = [own[key] for key in map(column_key, names) if key in own]
        found = found or bool(values)
        if entry.error:
            faults.append(entry.error)
        else:
            documents.append(replace(entry.document, goals=()))
            cells.append((entry.place, values[0] if values else None))
    if not documents:
        raise InputError(f"The input has no posts. {''.join(faults[:1])}".strip())
    if not found:
        raise InputError(f"The posts have no column {names[0]!r}. Name one with --date-column.")
    if faults:
        warnings.warn(f"Left out {len(faults):,} rows. {faults[0]}", stacklevel=1)
    read = days(cells, zone, order)
    if (max(read) - min(read)).days > MOST_DAYS:
        raise InputError(f"The dates run from {min(read)} to {max(read)}. Is one mistyped?")
    return list(map(Post, documents, read))


def read_labels(path: Path, posts: Sequence[Post], events: Collection[str]) -> pd.DataFrame:
    """Which events each labelled post has. The index counts among `posts`."""
    columns, names = Columns(keyphrases="events"), {name.casefold(): name for name in events}
    places: dict[str | None, list[int]] = {}
    for index, post in enumerate(posts):
        places.setdefault(post.document.id, []).append(index)
    rows, labels = list(file_rows(path, columns.known)), {}
    if not {"id", "events"} <= {column_key(name) for row in rows for name in row.cells}:
        raise InputError(f"{path.name} needs rows with the columns id and events.")
    for row in rows:
        try:
            if row.fault:
                raise BadCell(row.fault)
            key = columns.string(row, "id").strip()
            given = as_list(columns.pick(row, "keyphrases")[1], "events")
        except BadCell as error:
            raise InputError(f"{row.place} {error}.") from None
        if len(own := places.get(key, [])) != 1:
            raise InputError(f"{row.place} has the id {key!r}, and so do {len(own)} posts.")
        if own[0] in labels:
            raise InputError(f"{row.place} repeats the id {key!r}. Put its events in one row.")
        parts = [p for x in given for p in ([x] if x.casefold() in names else x.split(","))]
        wanted = {part.strip().casefold() for part in parts} - {""}
        if others := wanted - names.keys():
            raise InputError(f"{row.place}: {unknown('event', min(others), events)}")
        labels[own[0]] = [name.casefold() in wanted for name in events]
    return pd.DataFrame.from_dict(labels, orient="index", columns=list(events))
