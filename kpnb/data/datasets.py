"""Labelled data by name, or from a user's file."""

import json
import os
import random
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from kpnb.data.archives import BLOB_IDS, archive
from kpnb.data.columns import Columns
from kpnb.data.files import json_lines
from kpnb.data.labels import instances, table_rows
from kpnb.data.tables import Row
from kpnb.errors import InputError, unknown
from kpnb.schema import NOT_APPLICABLE, Document, Instance, by_document, pooled
from kpnb.storage import digest

_ALL = ("train", "valid", "test")
_SAMPLE = Path(__file__).with_name("sample.json")
_SHORT_TEXTS = Path(__file__).with_name("short_texts.jsonl")
HELD_OUT_SHARE = 0.1
HELD_OUT_MOST = 100  # documents

_FOUR = ("inspec", "krapivin", "nus", "semeval")
# Documents with keyphrases and no goals, as `$KPNB_DATA/<name>/<split>.jsonl.gz`.
COLLECTIONS = {
    **dict.fromkeys(("acm_cr", "kp20k", "kp20k_sample", "cnki_mixed"), _ALL),
    **{name + form: ("test",) for name in _FOUR for form in ("", "_raw")},
    "csl": ("valid", "test"),
}
_TOKENISED = {*BLOB_IDS, *_FOUR, "kp20k_sample"}
_IN_DATA_FOLDER = COLLECTIONS | {"general_goals": _ALL}
_EMBEDDED = {"sample": _SAMPLE, "short_texts": _SHORT_TEXTS}
SPLITS = _IN_DATA_FOLDER | {
    "kpbiomed": _ALL,
    "kptimes": _ALL,
    "duc2001": ("test",),
    "pubmed": ("test",),
    "sample": _ALL,
    "short_texts": ("train",),
}
OUT_OF_DOMAIN = {"kpbiomed": "pubmed", "kptimes": "duc2001"}
# What a system without goals is scored on, besides its own test split.
OTHER_TESTS = {
    "acm_cr": ["kp20k_sample", *_FOUR],
    **{name: list(_FOUR) for name in ("kp20k", "kp20k_sample")},
    "cnki_mixed": ["csl"],
}


@dataclass(frozen=True)
class Labelled:
    name: str
    split: str
    instances: list[Instance]
    text: str = "raw"  # how to score it: a set that comes tokenised counts "as-is"
    stemmed: bool = False  # SemEval's references come stemmed

    @property
    def label(self) -> str:
        return f"{self.name}.{self.split}"

    def some(self, documents: int | None, seed: int) -> "Labelled":
        """A random choice of whole documents, in order. A larger choice holds a smaller one."""
        groups = by_document(self.instances)
        order = random.Random(seed).sample(range(len(groups)), len(groups))
        return replace(
            self, instances=[row for i in sorted(order[:documents]) for row in groups[i]]
        )

    @property
    def has_goals(self) -> bool:
        return any(row.goal for row in self.instances)

    def pooled(self) -> "Labelled":
        """For a model without goals: one row for each document, with all its phrases."""
        return replace(self, instances=pooled(self.instances)) if self.has_goals else self

    @cached_property
    def description(self) -> dict[str, Any]:
        """The hash is of the rows, so it is the same however the file was saved."""
        return {
            "sha256": digest(map(astuple, self.instances)),
            "records": len(self.instances),
            "documents": len(by_document(self.instances)),
        }


def dataset_name(source: Any) -> str | None:
    """The dataset that `source` names, or None for a file or a table."""
    if isinstance(source, str) and not Path(source).is_file():
        if source.lower() in SPLITS:
            return source.lower()
        if not Path(source).suffix and not Path(source).exists():
            raise unknown("dataset or file", source, SPLITS)
    return None


def load_labelled(
    source: Any, split: str, columns: Columns | None = None, *, needs_text: bool = True
) -> Labelled:
    """A split of a named dataset, or the whole of a file or table, which serves as that split."""
    columns = columns or Columns()
    name = dataset_name(source)
    if name is None:
        name = Path(source).name.split(".")[0] if isinstance(source, str | Path) else "table"
        rows = table_rows(source, columns, "keyphrases", *["text"] * needs_text)
    elif split not in SPLITS[name]:
        raise InputError(f"{name} has no {split} split, only {', '.join(SPLITS[name])}.")
    elif name in _IN_DATA_FOLDER:
        rows = table_rows(_collection(name, split), columns, "keyphrases", "text")
    else:
        rows = _embedded_rows(name, split) if name in _EMBEDDED else _released_rows(name, split)
    found = instances(rows, columns)
    if not found:
        raise InputError(f"{source if isinstance(source, str | Path) else name} has no rows.")
    named = dataset_name(source)
    return Labelled(
        name, split, found, "as-is" if named in _TOKENISED else "raw", named == "semeval"
    )


def load_parts(
    source: Any,
    valid_source: Any,
    seed: int,
    columns: Columns | None = None,
    check: Callable[[Labelled], Labelled] = Labelled.pooled,
) -> tuple[Labelled, Labelled]:
    """Without `valid_source`, a dataset's own split serves, or a part of the user's documents."""
    train = check(load_labelled(source, "train", columns))
    if valid_source is not None or dataset_name(source):
        chosen = source if valid_source is None else valid_source
        return train, check(load_labelled(chosen, "valid", columns))
    documents = by_document(train.instances)
    if len(documents) < 2:
        raise InputError(f"{train.name} has one document. Training needs one more to validate on.")
    size = min(HELD_OUT_MOST, max(1, round(HELD_OUT_SHARE * len(documents))))
    held = set(random.Random(seed).sample(range(len(documents)), size))
    kept, valid = (
        [row for i, rows in enumerate(documents) if (i in held) == side for row in rows]
        for side in (False, True)
    )
    return Labelled(train.name, "train", kept), Labelled(train.name, "valid", valid)


def load_splits(source: str) -> list[Labelled]:
    """Every split of a dataset, or the whole of a file."""
    name = dataset_name(source)
    return [load_labelled(source, split) for split in (SPLITS[name] if name else ["all"])]


def sample_documents(split: str = "test") -> list[Document]:
    """The embedded sample, each document with its relevant and irrelevant goals."""
    return [
        Document(d["text"], d["title"], d["id"], (*d["relevant"], *d["irrelevant"]))
        for d in _sample(split)
    ]


def sample_abstract(*, chinese: bool) -> Instance:
    """An invented abstract without goals, for the figures that show a document."""
    found = json.loads(_SAMPLE.read_bytes())["abstracts"][chinese]
    return Instance(**found | {"goal": None, "keyphrases": tuple(found["keyphrases"])})


def _sample(split: str) -> list[dict[str, Any]]:
    documents = json.loads(_SAMPLE.read_bytes())["documents"]
    return [document for document in documents if document["split"] == split]


def _embedded_rows(name: str, split: str) -> Iterator[Row]:
    lines = map(json.loads, _SHORT_TEXTS.read_bytes().splitlines())
    for document in _sample(split) if name == "sample" else lines:
        goals = document["relevant"] | dict.fromkeys(document["irrelevant"], NOT_APPLICABLE)
        for number, (goal, phrases) in enumerate(goals.items(), 1):
            key = f"{document['id']}mkp{number}"
            yield Row(key, document | {"id": key, "goal": goal, "keyphrases": phrases})


def data_folder() -> Path:
    return Path(os.getenv("KPNB_DATA") or "$KPNB_DATA").expanduser()


def named_files(name: str) -> dict[str, Path]:
    """Where a dataset's splits should be, by label. MetaKP's archives are not among these."""
    folder, form = data_folder() / name.removesuffix("_raw"), "_raw" * name.endswith("_raw")
    splits = _IN_DATA_FOLDER.get(name, ())
    files = {f"{name}.{split}": folder / f"{split}{form}.jsonl.gz" for split in splits}
    return {name: _EMBEDDED[name]} if name in _EMBEDDED else files


def _collection(name: str, split: str) -> Path:
    path = named_files(name)[f"{name}.{split}"]
    if not path.is_file():
        goal = "" if name in COLLECTIONS else ", goal"
        raise InputError(
            f"{name} cannot be downloaded in this form. Save it as {path}, with the fields id, "
            f"title, document{goal} and keyphrases. docs/training.md says where it comes from."
        )
    return path


def _released_rows(name: str, split: str) -> Iterator[Row]:
    wanted = f"{split}.rejection_augmented_release.json"
    with tarfile.open(archive(name)) as members:
        for member in members:
            if PurePosixPath(member.name).name == wanted and (file := members.extractfile(member)):
                yield from json_lines(file, wanted)
                return
    raise InputError(f"The {name} archive has no {wanted}.")
