"""The training and validation documents of a run, without those that a test set holds."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kpnb.data.columns import Columns
from kpnb.data.datasets import Labelled, load_parts
from kpnb.errors import InputError
from kpnb.progress import say
from kpnb.schema import Instance
from kpnb.text.words import is_chinese

_LETTERS = re.compile(r"[^\W\d_]+")
SHORTEST_TITLE = 16  # letters; papers that are both called "Introduction" are not one paper


def load_material(
    source: Any,
    valid_source: Any,
    tests: Sequence[Labelled],
    seed: int,
    *,
    documents: int | None = None,
    columns: Columns | None = None,
) -> tuple[Labelled, Labelled]:
    """Rows with goals are pooled by document. `documents` draws only so many for training."""
    train, valid = load_parts(source, valid_source, seed, columns)
    train = train.some(documents, seed) if documents else train
    index = Overlap([row for part in (valid, *tests) for row in part.instances])
    kept = [row for row in train.instances if row not in index]
    if not kept:
        raise InputError(f"Every document of {train.label} is also a validation or test document.")
    if removed := len(train.instances) - len(kept):
        say(f"Left out {removed:,} training documents that are validation or test documents.")
    return replace(train, instances=kept), valid


class Overlap:
    """Two documents are one if their titles have the same letters, or if half of the shorter
    text's runs of six words (ten characters in Chinese) are in the other."""

    def __init__(self, rows: Sequence[Instance]) -> None:
        self._titles = set(map(_title, rows)) - {""}
        runs = list(map(_runs, rows))
        self._sizes = np.array(list(map(len, runs)))
        hashes = np.concatenate(runs)
        order = hashes.argsort()
        self._hashes = hashes[order]
        self._owners = np.repeat(np.arange(len(runs), dtype=np.int32), self._sizes)[order]

    def __contains__(self, row: Instance) -> bool:
        if _title(row) in self._titles:
            return True
        runs = _runs(row)
        starts, ends = (self._hashes.searchsorted(runs, side) for side in ("left", "right"))
        hits = [self._owners[starts[i] : ends[i]] for i in np.flatnonzero(ends > starts)]
        if not hits:
            return False
        owners, shared = np.unique(np.concatenate(hits), return_counts=True)
        return bool((2 * shared >= np.minimum(len(runs), self._sizes[owners])).any())


def _letters(text: str) -> list[str]:
    return _LETTERS.findall(text.replace("<digit>", " ").lower())


def _title(row: Instance) -> str:
    letters = "".join(_letters(row.title))
    weight = 3 if is_chinese(row.title, "") else 1
    return letters if weight * len(letters) >= SHORTEST_TITLE else ""


def _runs(row: Instance) -> np.ndarray:
    units: Sequence[str] = _letters(row.text)
    units, size = ("".join(units), 10) if is_chinese(row.title, row.text) else (units, 6)
    runs = zip(*(units[i:] for i in range(min(size, len(units)))), strict=False)
    return np.fromiter(set(map(hash, runs)), np.int64)
