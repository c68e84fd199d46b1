"""Validation by people: a sheet of goals to keep or delete, read back as a spreadsheet saves it."""

import csv
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kpnb.benchmark.labelling import SENTENCES, Label
from kpnb.data.files import file_rows
from kpnb.data.tables import column_key, for_sheet
from kpnb.errors import InputError
from kpnb.schema import Instance
from kpnb.storage import digest, replacing
from kpnb.text.sentences import opening

GUIDELINES = (
    "A model proposed these goals. Write yes or no under 'keep', and change nothing else.",
    "Write no if the document has a more abstract goal that means the same or contains this one.",
    "Write no if the goal is so broad that it covers keyphrases which are not paired with it.",
    "That includes vague goals, and goals that name the topic of the whole document.",
)
_COLUMNS = ("item", "keep", "goal", "its keyphrases", "other keyphrases", "id", "title", "opening")
_WORDS = dict.fromkeys(("yes", "y", "true", "1", "1.0", "keep"), True)
_WORDS |= dict.fromkeys(("no", "n", "false", "0", "0.0", "delete", "remove"), False)
_CELL_CHARS = 2000

Review = dict[str, bool]  # an item's key, and whether it stays


@dataclass(frozen=True)
class Item:
    """A document's goal, with the keyphrases that it was given to."""

    document: str
    goal: str
    keyphrases: tuple[str, ...]

    @property
    def key(self) -> str:
        """It starts with a word, so that no spreadsheet takes it for a number or a date."""
        return f"item-{digest([self.document, self.goal, self.keyphrases])[:12]}"


def items(labels: Sequence[Label]) -> list[Item]:
    """The goals of both rounds."""
    phrases = defaultdict(list)
    for label in labels:
        for goal in filter(None, dict.fromkeys((label.proposal, label.abstraction))):
            phrases[label.document, goal].append(label.keyphrase)
    return [Item(*key, tuple(own)) for key, own in phrases.items()]


def write_sheet(path: Path, shown: Sequence[Item], documents: Sequence[Instance]) -> None:
    """A sheet that exists may hold someone's work, and is left alone."""
    if path.exists():
        return
    by_id = {row.id: row for row in documents}
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerows([*([line] for line in GUIDELINES), [], _COLUMNS])
        for item in shown:
            row = by_id[item.document]
            others = (phrase for phrase in row.keyphrases if phrase not in item.keyphrases)
            cells = [item.key, "", item.goal, "; ".join(item.keyphrases), "; ".join(others)]
            cells += [row.id, row.title, opening(row.text, SENTENCES)]
            writer.writerow(for_sheet(cell[:_CELL_CHARS]) for cell in cells)


def read_sheet(path: Path, shown: Sequence[Item]) -> Review:
    """A reviewer may sort the rows, add columns, and leave some rows to another reviewer."""
    known, review = {item.key for item in shown}, Review()
    for row in file_rows(path, set(map(column_key, _COLUMNS))):
        cells = {column_key(name): cell for name, cell in row.cells.items()}
        if row.fault or not {"item", "keep"} <= cells.keys():
            raise InputError(f"{row.place} {row.fault or 'lacks the column item or keep'}.")
        key, word = (
            "" if cells[name] is None else str(cells[name]).strip().lower()
            for name in ("item", "keep")
        )
        if not word:
            continue
        if key not in known:
            raise InputError(
                f"{row.place} has the item {key!r}, which this build lacks. Use the documents, "
                "model and prompts that made the sheet."
            )
        if word not in _WORDS:
            raise InputError(f"{row.place} has {word!r} under keep. Write yes or no.")
        if review.setdefault(key, _WORDS[word]) != _WORDS[word]:
            raise InputError(f"{row.place} contradicts an earlier row for {key}.")
    return review


def kept(shown: Sequence[Item], reviews: Sequence[Mapping[str, bool]]) -> list[Item]:
    """The items that no reviewer deleted. Each needs at least one verdict."""
    if blank := [item for item in shown if not any(item.key in review for review in reviews)]:
        raise InputError(
            f"{len(blank)} of {len(shown)} items have no yes or no, such as {blank[0].key} "
            f"(the goal {blank[0].goal!r} of {blank[0].document})."
        )
    return [item for item in shown if all(review.get(item.key, True) for review in reviews)]


def kappa(first: Mapping[str, bool], second: Mapping[str, bool]) -> float | None:
    """Cohen's κ on the items that both judged. It is undefined if all their verdicts are one."""
    from sklearn.metrics import cohen_kappa_score

    a, b = ([own[key] for key in first if key in second] for own in (first, second))
    return float(cohen_kappa_score(a, b)) if len({*a, *b}) > 1 else None
