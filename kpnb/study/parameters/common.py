"""What the parameters of all notebooks share."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

import yaml
from pydantic import (
    BeforeValidator,
    Field,
    PositiveInt,
    field_validator,
    model_validator,
)

from kpnb.api import checkpoint_of
from kpnb.data.datasets import dataset_name, named_files
from kpnb.errors import InputError
from kpnb.options import Options, Scale
from kpnb.storage import file_digest
from kpnb.training.record import weights_digest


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

    def named_inputs(self) -> dict[str, str]:
        """The hashes of what the run reads by name, as far as that is at hand.

        MetaKP's archives are pinned, so they need none.
        """
        names = filter(None, map(dataset_name, self._sources()))
        files = {label: path for name in names for label, path in named_files(name).items()}
        return {label: file_digest(path) for label, path in files.items() if path.is_file()}

    def _located(self, model: str) -> str:
        """`model` can also name another run in `runs_dir`, so that a record needs no path."""
        beside = Path(self.runs_dir or ".", model).expanduser()
        return str(beside) if model != "default" and beside.is_dir() else model

    def _checkpoint(self, model: str | None) -> Path | None:
        try:
            return checkpoint_of(self._located(model)) if model else None
        except InputError:  # not a checkpoint, or not yet
            return None

    def _weights(self, model: str | None) -> dict[str, str]:
        return {"model": weights_digest(found)} if (found := self._checkpoint(model)) else {}

    def _sources(self) -> list[str]:
        """The labelled data, by name or file."""
        return []

    def resolved(self) -> dict[str, Any]:
        """All that decides the result. Where the run is stored does not."""
        return self.model_dump(exclude={"name", "runs_dir"})


class Scaled(Parameters):
    """A parameter left at None takes the value in `SCALES`."""

    SCALES: ClassVar[dict[str, dict[str, Any]]]

    @model_validator(mode="before")
    @classmethod
    def _fill(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        own = cls.SCALES.get(str(values.get("scale")), cls.SCALES["smoke"])
        return {**values, **{name: x for name, x in own.items() if values.get(name) is None}}


def check_distinct(sources: list[str]) -> None:
    labels = [Path(source).name.split(".")[0].lower() for source in sources]
    if len(set(labels)) < len(labels):
        raise InputError("Two test sets have the same name. Rename one.")
