"""Replies on disk, in SQLite, which survives a kill and can be shared by processes."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from kpnb.chat.messages import Reply
from kpnb.errors import InputError

FORMAT = 1


def default_path() -> Path:
    return Path(os.getenv("KPNB_CACHE") or user_cache_path("kpnb")).expanduser() / "replies.sqlite"


class ReplyCache:
    """Keys are hashes, so the file holds no prompt, address or API key."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def get(self, keys: Iterable[str]) -> dict[str, Reply]:
        query = "SELECT key, text, cut, notes FROM replies WHERE key = ?"
        with self._open() as store:
            rows = [row for key in keys for row in store.execute(query, [key])]
        return {k: Reply(text, bool(cut), tuple(json.loads(notes))) for k, text, cut, notes in rows}

    def put(self, replies: Mapping[str, Reply]) -> None:
        """Failed and blank replies are left out, so that they are asked for again."""
        rows = [
            (key, reply.text, reply.cut, json.dumps(reply.notes))
            for key, reply in replies.items()
            if not reply.error and not reply.blank
        ]
        with self._open() as store:
            store.executemany("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?)", rows)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """A connection for each use, so that any thread may call."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as store, store:
                (version,) = store.execute("PRAGMA user_version").fetchone()
                if version > FORMAT:
                    raise InputError(f"{self.path} has format {version}. Upgrade kpnb to open it.")
                if not version:
                    columns = "key TEXT PRIMARY KEY, text TEXT, cut INTEGER, notes TEXT"
                    store.execute(f"CREATE TABLE IF NOT EXISTS replies ({columns})")
                    store.execute(f"PRAGMA user_version = {FORMAT}")
                yield store
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"Cannot use the reply cache {self.path}: {error}. Move it, or set KPNB_CACHE."
            ) from error
