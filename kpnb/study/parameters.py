"""The parameters of each notebook, with their types. Their defaults are in the notebooks."""

import ast
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, Field, create_model, field_validator

from kpnb.data.datasets import OUT_OF_DOMAIN, dataset_name
from kpnb.errors import InputError, unknown
from kpnb.options import Options, Scale
from kpnb.seq2seq.settings import Settings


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

    def files(self) -> list[Path]:
        """The user's files and folders that the run reads."""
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
    def settings(self) -> Settings:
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
        other = OUT_OF_DOMAIN.get(name) if self.scale == "paper" else "duc2001"
        return [name] if name == "sample" or other is None else [name, other]

    def check(self) -> None:
        self.resolved()
        names = [dataset_name(source) for source in self._sources()]
        if self.scale == "paper" and "sample" in names:
            raise InputError("The paper scale needs a full dataset, not the sample.")
        labels = [Path(source).name.split(".")[0].lower() for source in self.test_data]
        if len(set(labels)) < len(labels):
            raise InputError("Two test sets have the same name. Rename one.")

    def files(self) -> list[Path]:
        return [Path(source) for source in self._sources() if dataset_name(source) is None]

    def resolved(self) -> dict[str, Any]:
        data = {"dataset": self.training_data, "test": self.test_data}
        own = self.settings.model_dump(include=set(type(self).model_fields))
        return super().resolved() | data | own

    def _sources(self) -> list[str]:
        return [self.training_data, *filter(None, [self.valid]), *self.test_data]


class Peers(_Scored):
    model: Literal["keybert", "yake", "tfidf"]
    encoder: str | None


_settings: dict[str, Any] = {name: Any for name in Settings.model_fields if name != "seed"}
Finetune = create_model("Finetune", __base__=_Scored, **_settings)

NOTEBOOKS: dict[str, type[Parameters]] = {
    "00_quickstart": Quickstart,
    "02_finetune": Finetune,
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
