"""The parameters of each notebook, with their types. Their defaults are in the notebooks."""

import ast
import re
from collections.abc import Mapping
from itertools import chain, repeat
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import yaml
from pydantic import (
    BeforeValidator,
    Field,
    PositiveInt,
    create_model,
    field_validator,
    model_validator,
)

from kpnb.chat.names import DEFAULT, SMALLEST, parse_name
from kpnb.chat.prompts import Prompts
from kpnb.data.datasets import OTHER_TESTS, OUT_OF_DOMAIN, dataset_name
from kpnb.errors import InputError, unknown
from kpnb.options import Options, Scale
from kpnb.prompting.settings import Prompting
from kpnb.seq2seq.settings import Settings
from kpnb.tatrans import settings as tatrans


def _listed(value: Any) -> Any:
    """On a command line, a list is `[a, b]` or `a, b`."""
    if isinstance(value, str) and value.strip().startswith("["):
        try:
            return yaml.load(value, yaml.BaseLoader)  # reads only strings and lists
        except yaml.YAMLError:
            raise ValueError("it is not a list such as [a, b]") from None
    if isinstance(value, str | int | float):
        return [item.strip() for item in str(value).split(",") if item.strip()]
    return value


Names = Annotated[list[str], BeforeValidator(_listed)]
Counts = Annotated[list[PositiveInt], BeforeValidator(_listed), Field(min_length=1)]


class Parameters(Options):
    """What every notebook takes."""

    name: str | None
    runs_dir: str | None
    scale: Scale
    seed: int = Field(ge=0, lt=2**32)

    @field_validator("name")
    @classmethod
    def _one_folder(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"\w[\w .+=-]*", name):
            raise ValueError("it should be a folder's name, of letters, digits, dots and hyphens")
        return name

    def check(self) -> None:
        """Refuse values that are wrong only together."""
        self.resolved()
        if self.scale == "paper" and any(
            "sample" in (dataset_name(source) or "") for source in self._sources()
        ):
            raise InputError("The paper scale needs a full dataset, not a sample.")

    def files(self) -> list[Path]:
        """The user's files and folders that the run reads."""
        return [Path(source) for source in self._sources() if dataset_name(source) is None]

    def _sources(self) -> list[str]:
        """The labelled data, by name or file."""
        return []

    def resolved(self) -> dict[str, Any]:
        """All that decides the result. Where the run is stored does not."""
        return self.model_dump(exclude={"name", "runs_dir"})


class Quickstart(Parameters):
    model: str
    file: str | None
    goals: Names = Field(min_length=1)

    def files(self) -> list[Path]:
        return [Path(self.file)] if self.file else []


class _Scored(Parameters):
    """A run that learns or tunes on labelled data, and is then scored."""

    dataset: str | None
    valid: str | None
    test: Names | None

    @property
    def settings(self) -> Any:
        given = {name: getattr(self, name, None) for name in Settings.model_fields}
        return Settings.at(self.scale, given)

    @property
    def training_data(self) -> str:
        return self.dataset or ("sample" if self.scale == "smoke" else "kpbiomed")

    @property
    def test_data(self) -> list[str]:
        """By default a dataset's own test split, and one from outside its domain."""
        name = dataset_name(self.training_data)
        if self.test is not None or name is None:
            return self.test or []
        if name in OTHER_TESTS:
            return [name, *OTHER_TESTS[name]]
        other = OUT_OF_DOMAIN.get(name) if self.scale == "paper" else "duc2001"
        return [name] if name == "sample" or other is None else [name, other]

    def check(self) -> None:
        super().check()
        _distinct(self.test_data)

    def resolved(self) -> dict[str, Any]:
        data = {"dataset": self.training_data, "test": self.test_data}
        own = self.settings.model_dump(include=set(type(self).model_fields))
        return super().resolved() | data | own

    def _sources(self) -> list[str]:
        return [self.training_data, *filter(None, [self.valid]), *self.test_data]


class Peers(_Scored):
    model: Literal["keybert", "yake", "tfidf"]
    encoder: str | None


class _FromScratch(_Scored):
    documents: PositiveInt | None
    export: bool
    beside: Names | None

    @property
    def settings(self) -> tatrans.Settings:
        given = {name: getattr(self, name) for name in tatrans.Settings.model_fields}
        return tatrans.Settings.at(self.scale, given)

    @property
    def training_data(self) -> str:
        return self.dataset or {"smoke": "sample", "cpu": "acm_cr", "paper": "kp20k"}[self.scale]

    def check(self) -> None:
        super().check()
        for folder in self.beside or ():
            if not Path(folder, "tables", "example.csv.gz").is_file():
                raise InputError(f"beside names {folder}, which is not a run of 03_tatrans.")

    def resolved(self) -> dict[str, Any]:
        idle = {"export", "beside", *self.settings.unused}
        return {name: x for name, x in super().resolved().items() if name not in idle}


class _Scaled(Parameters):
    """A parameter left at None takes the value in `SCALES`."""

    SCALES: ClassVar[dict[str, dict[str, Any]]]

    @model_validator(mode="before")
    @classmethod
    def _fill(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        own = cls.SCALES.get(str(values.get("scale")), cls.SCALES["smoke"])
        return {**values, **{name: x for name, x in own.items() if values.get(name) is None}}


class _Chatting(_Scaled):
    prompts: str | None
    encoder: str

    @property
    def chat_names(self) -> list[str]:
        return [vars(self)["model"]]

    @property
    def prompting(self) -> Prompting:
        return Prompting.of({name: vars(self).get(name) for name in Prompting.model_fields})

    def check(self) -> None:
        super().check()
        Prompts(self.prompting.prompts)
        for name in self.chat_names:
            parse_name(name)

    def files(self) -> list[Path]:
        return super().files() + ([Path(self.prompts)] if self.prompts else [])

    def resolved(self) -> dict[str, Any]:
        own = self.prompting.model_dump(include=set(type(self).model_fields))
        return {name: x for name, x in (super().resolved() | own).items() if name != "concurrency"}


def _scales(smoke: dict[str, Any], cpu: dict[str, Any], paper: dict[str, Any]) -> dict[str, Any]:
    scales = {"smoke": smoke, "cpu": cpu, "paper": paper}
    return {name: own | {"encoder": Settings.at(name, {}).encoder} for name, own in scales.items()}


_GPT = ["openai:gpt-3.5-turbo-0125", "openai:gpt-4o-2024-05-13"]
_METAKP = ["kptimes", "duc2001", "kpbiomed", "pubmed"]
_ALL = 10**6  # documents


class BuildDataset(_Chatting):
    dataset: str
    documents: PositiveInt
    model: str
    reviews: Names
    negatives: Literal["paper", "release"]
    describe: Names
    concurrency: Any

    SCALES = _scales(
        {"dataset": "sample", "documents": 3, "model": SMALLEST, "describe": ["sample"]},
        {"dataset": "acm_cr", "documents": 100, "model": DEFAULT, "describe": _METAKP[2:0:-1]},
        {"dataset": "acm_cr", "documents": 2000, "model": "openai:gpt-4-0613", "describe": _METAKP},
    )

    def files(self) -> list[Path]:
        return super().files() + list(map(Path, self.reviews))

    def _sources(self) -> list[str]:
        return [self.dataset, *self.describe]


class _Voting(_Chatting):
    samples: Any
    threshold: Any
    temperature: Any
    top_p: Any
    reply_tokens: Any
    concurrency: Any


class Prompted(_Voting):
    models: Names = Field(min_length=1)
    test: Names = Field(min_length=1)
    documents: Counts
    context_tokens: Any
    judgement_tokens: Any

    SCALES = _scales(
        {"models": [SMALLEST], "test": ["sample"], "documents": [2]},
        {"models": [DEFAULT], "test": ["kpbiomed", "duc2001"], "documents": [150, 75]},
        {"models": _GPT, "test": _METAKP, "documents": [_ALL]},
    )

    @property
    def chat_names(self) -> list[str]:
        return self.models

    @property
    def sizes(self) -> dict[str, int]:
        """Each test set with its number of documents. The last number serves the sets left."""
        return dict(zip(self.test, chain(self.documents, repeat(self.documents[-1])), strict=False))

    def variant(self, model: str, method: str) -> str:
        """The part of a label after the split. It names the model only if there are several."""
        short = re.sub(r"\W+", "-", model.partition(":")[2]).strip("-")
        return method if len(self.models) == 1 else f"{short}-{method}"

    def check(self) -> None:
        super().check()
        _distinct(self.test)

    def _sources(self) -> list[str]:
        return self.test


class Sensitivity(_Voting):
    model: str
    dataset: str
    documents: PositiveInt
    lengths: Counts

    SCALES = _scales(
        {"model": SMALLEST, "dataset": "sample", "documents": 2, "lengths": [32, 128]},
        {"model": DEFAULT, "dataset": "kpbiomed", "documents": 20, "lengths": [32, 64, 128, 512]},
        {"model": _GPT[0], "dataset": "kpbiomed", "documents": _ALL}
        | {"lengths": [32, 64, 128, 250, 500, 1000, 2000, 4000]},
    )

    def check(self) -> None:
        super().check()
        Prompting.of({"context_tokens": max(self.lengths)})

    def _sources(self) -> list[str]:
        return [self.dataset]


def _distinct(sources: list[str]) -> None:
    labels = [Path(source).name.split(".")[0].lower() for source in sources]
    if len(set(labels)) < len(labels):
        raise InputError("Two test sets have the same name. Rename one.")


def _with_settings(name: str, base: type[Parameters], settings: type[Options]) -> type[Parameters]:
    """The settings' own class checks their values."""
    fields: dict[str, Any] = {field: Any for field in settings.model_fields if field != "seed"}
    return create_model(name, __base__=base, **fields)


NOTEBOOKS: dict[str, type[Parameters]] = {
    "00_quickstart": Quickstart,
    "01_build_dataset": BuildDataset,
    "02_finetune": _with_settings("Finetune", _Scored, Settings),
    "03_tatrans": _with_settings("Tatrans", _FromScratch, tatrans.Settings),
    "04_prompting": Prompted,
    "05_sensitivity": Sensitivity,
    "08_peers": Peers,
}


def check_parameters(notebook: str, values: Mapping[str, Any]) -> Parameters:
    if notebook not in NOTEBOOKS:
        raise unknown("notebook", notebook, NOTEBOOKS)
    parameters = NOTEBOOKS[notebook].checked(values, "parameter")
    parameters.check()
    for path in parameters.files():
        if not path.exists():
            raise InputError(f"There is no file {path.absolute()}.")
    return parameters


def assignments(cell: str) -> dict[str, ast.expr]:
    """The names that a parameters cell sets, each with its expression."""
    return {
        target.id: statement.value
        for statement in ast.parse(cell).body
        if isinstance(statement, ast.Assign)
        for target in statement.targets
        if isinstance(target, ast.Name)
    }
