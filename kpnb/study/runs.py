"""Run folders: what a notebook stores, and how it is read back."""

import gzip
import json
import platform
import time
from collections.abc import Callable, Mapping
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kpnb.answering.outputs import write
from kpnb.data.documents import Entry
from kpnb.data.files import files_in
from kpnb.errors import InputError
from kpnb.schema import Answer, Document
from kpnb.storage import differences, digest, file_digest, parse_record, replacing, write_json
from kpnb.study.parameters import NOTEBOOKS, Parameters, assignments, check_parameters
from kpnb.study.places import CHECKOUT, scratch_folder

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
RECORD, STARTED = "run.json", "started.json"
_PACKAGES = ("kpnb", "torch", "transformers", "peft", "accelerate", "sentence-transformers", "nltk")


class Request:
    """A run that is asked for: its checked parameters, all that decides its result, its folder."""

    def __init__(self, notebook: str, values: Mapping[str, Any]) -> None:
        self.params: Any = check_parameters(notebook, values)
        self.identity: dict[str, Any] = {
            "notebook": notebook,
            "params": self.params.resolved(),
            "inputs": _input_digests(self.params),
            "named_inputs": self.params.named_inputs(),
        }
        name = self.params.name or f"{notebook}-{self.params.scale}-{digest([self.identity])[:8]}"
        self.folder = (Path(self.params.runs_dir or scratch_folder()).expanduser() / name).resolve()

    def changes(self) -> str:
        """How this differs from the run that its folder holds, if it holds one.

        Named data counts only where both sides have its hash: it may not be at hand.
        """
        # A run that stopped before it stored anything does not claim its folder.
        if not any(p.name not in (STARTED, "executed.ipynb") for p in files_in(self.folder)):
            return ""
        paths = [self.folder / name for name in (RECORD, STARTED) if (self.folder / name).exists()]
        if not paths:
            raise InputError(f"{self.folder} holds other files. Choose another name.")
        records = parse_record(paths[0].read_bytes(), paths[0], FORMAT), self.identity
        both = sorted(records[0].get("named_inputs", {}).keys() & records[1]["named_inputs"].keys())
        stored, wanted = (
            {"notebook": record["notebook"], "input files": record["inputs"]}
            | record["params"]
            | {"pass_size": None}  # it changes no result
            | {f"contents of {label}": record["named_inputs"][label] for label in both}
            for record in records
        )
        return differences(stored, wanted)


class Run(Request):
    """A folder with `started.json` is unfinished; one with `run.json` is whole."""

    def __init__(self, notebook: str, values: Mapping[str, Any]) -> None:
        """Check the parameters and the folder. Nothing is written yet."""
        super().__init__(notebook, values)
        self.data: dict[str, Any] = {}
        self.metrics: dict[str, Any] = {}
        self.chats: dict[str, Any] = {}
        self.seconds: dict[str, float] = {}
        self._start = time.monotonic()
        if CHECKOUT and self.folder.parent == CHECKOUT / "runs" and (self.folder / RECORD).exists():
            raise InputError(f"{self.folder} is a finished run of the study. Delete it to redo it.")
        if changed := self.changes():
            raise InputError(
                f"{self.folder} holds a run with other {changed}. Choose another name."
            )

    @classmethod
    def start(cls, notebook: str, namespace: Mapping[str, Any]) -> "Run":
        """Begin the run from a notebook's `globals()`, in the cell after its parameters.

        papermill only warns of an unknown parameter, so the parameter cells that have just run
        are read back from IPython's history, and every name that they set is checked.
        """
        earlier = reversed(namespace.get("In", [])[:-1])
        cells = takewhile(lambda cell: cell.startswith("# Parameters"), earlier)
        names = [*NOTEBOOKS[notebook].model_fields, *(n for c in cells for n in assignments(c))]
        run = cls(notebook, {name: namespace[name] for name in names})
        write_json(run.folder / STARTED, {"format": FORMAT} | run.identity)
        return run

    def predictions(self, label: str) -> Path:
        return self.folder / "predictions" / f"{label}.jsonl.gz"

    def save_answers(self, label: str, answers: list[Answer]) -> None:
        write(self.predictions(label), [(Entry(Document(""), label), answers)], keep=())

    def save_table(self, name: str, table: "pd.DataFrame") -> None:
        with replacing(self.folder / "tables" / f"{name}.csv.gz") as scratch:
            content = table.to_csv(index=False, float_format="%.8g", lineterminator="\n")
            scratch.write_bytes(gzip.compress(content.encode(), mtime=0))

    def kept_table(self, name: str, make: Callable[[], "pd.DataFrame"]) -> "pd.DataFrame":
        """A costly table, which a resumed run does not make again."""
        if not (self.folder / "tables" / f"{name}.csv.gz").exists():
            self.save_table(name, make())
        return read_table(self.folder, name)

    def finish(self) -> Path:
        from kpnb.hardware import describe

        seconds = self.seconds | {"last_execution": time.monotonic() - self._start}
        record = {
            "format": FORMAT,
            **self.identity,
            "seed": self.params.seed,
            "data": self.data,
            "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
            "hardware": describe(),
            "seconds": {name: round(value, 1) for name, value in seconds.items()},
            "metrics": self.metrics,
        } | ({"chats": self.chats} if self.chats else {})
        write_json(self.folder / RECORD, record)
        (self.folder / STARTED).unlink(missing_ok=True)
        return self.folder


def read_record(folder: Path) -> dict[str, Any]:
    if not (folder / RECORD).is_file():
        raise InputError(f"{folder} is not a finished run: it has no {RECORD}.")
    return parse_record((folder / RECORD).read_bytes(), folder / RECORD, FORMAT)


def read_answers(folder: Path, label: str) -> list[Answer]:
    with gzip.open(folder / "predictions" / f"{label}.jsonl.gz") as lines:
        return [Answer.from_dict(json.loads(line)) for line in lines]


def read_table(folder: Path, name: str) -> "pd.DataFrame":
    import pandas as pd

    path, names = folder / "tables" / f"{name}.csv.gz", dict.fromkeys(("id", "goal", "phrase"), str)
    return pd.read_csv(path, dtype=names, keep_default_na=False, na_values=[""])


def _input_digests(params: Parameters) -> list[str]:
    return [
        digest(map(file_digest, files_in(path))) if path.is_dir() else file_digest(path)
        for path in params.files()
    ]
