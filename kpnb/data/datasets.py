"""Labelled data by name, or from a user's file."""

import json
import os
import random
import tarfile
from collections.abc import Iterator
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
from kpnb.schema import NOT_APPLICABLE, Document, Instance, by_document
from kpnb.storage import digest

_ALL = ("train", "valid", "test")
# Documents with keyphrases and no goals, as `$KPNB_DATA/<name>/<split>.jsonl.gz`.
COLLECTIONS = {"acm_cr": _ALL}
SPLITS = COLLECTIONS | {
    "kpbiomed": _ALL,
    "kptimes": _ALL,
    "duc2001": ("test",),
    "pubmed": ("test",),
    "sample": _ALL,
}
OUT_OF_DOMAIN = {"kpbiomed": "pubmed", "kptimes": "duc2001"}


@dataclass(frozen=True)
class Labelled:
    name: str
    split: str
    instances: list[Instance]
    text: str = "raw"  # how to score it: MetaKP's releases are tokenised, and count "as-is"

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
    elif name in COLLECTIONS:
        rows = table_rows(_collection(name, split), columns, "keyphrases", "text")
    else:
        rows = _sample_rows(split) if name == "sample" else _released_rows(name, split)
    found = instances(rows, columns)
    if not found:
        raise InputError(f"{source if isinstance(source, str | Path) else name} has no rows.")
    released = dataset_name(source) in BLOB_IDS
    return Labelled(name, split, found, "as-is" if released else "raw")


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


def _sample(split: str) -> list[dict[str, Any]]:
    sample = json.loads(Path(__file__).with_name("sample.json").read_bytes())
    return [document for document in sample["documents"] if document["split"] == split]


def _sample_rows(split: str) -> Iterator[Row]:
    for document in _sample(split):
        goals = document["relevant"] | dict.fromkeys(document["irrelevant"], NOT_APPLICABLE)
        for number, (goal, phrases) in enumerate(goals.items(), 1):
            key = f"{document['id']}mkp{number}"
            yield Row(key, document | {"id": key, "goal": goal, "keyphrases": phrases})


def _collection(name: str, split: str) -> Path:
    path = Path(os.getenv("KPNB_DATA") or "$KPNB_DATA", name, f"{split}.jsonl.gz").expanduser()
    if not path.is_file():
        raise InputError(
            f"{name} cannot be downloaded in this form. Save it as {path}, with the fields id, "
            "title, document and keyphrases."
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
