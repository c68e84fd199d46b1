"""The parameters of the notebooks that learn or tune on labelled data."""

from pathlib import Path
from typing import Any, Literal

from pydantic import (
    PositiveInt,
    create_model,
)

from kpnb.api import checkpoint_of
from kpnb.data.datasets import OTHER_TESTS, OUT_OF_DOMAIN, dataset_name
from kpnb.errors import InputError
from kpnb.options import Options
from kpnb.seq2seq.settings import Settings
from kpnb.study.parameters.common import Names, Parameters, check_distinct
from kpnb.tatrans import settings as tatrans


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
        check_distinct(self.test_data)

    def resolved(self) -> dict[str, Any]:
        data = {"dataset": self.training_data, "test": self.test_data}
        own = self.settings.model_dump(include=set(type(self).model_fields))
        return super().resolved() | data | own

    def _sources(self) -> list[str]:
        return [self.training_data, *filter(None, [self.valid]), *self.test_data]


class Peers(_Scored):
    model: Literal["keybert", "yake", "tfidf"]
    encoder: str | None


class _Pretrained(_Scored):
    extra: Names | None = None
    start_from: str | None = None

    @property
    def settings(self) -> Settings:
        given = {name: getattr(self, name) for name in Settings.model_fields}
        return Settings.at(self.scale, given, self._checkpoint(self.start_from))

    @property
    def start(self) -> Path | None:
        return checkpoint_of(self._located(self.start_from)) if self.start_from else None

    def named_inputs(self) -> dict[str, str]:
        return super().named_inputs() | self._weights(self.start_from)

    def _sources(self) -> list[str]:
        return [*super()._sources(), *(self.extra or ())]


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


def _with_settings(name: str, base: type[Parameters], settings: type[Options]) -> type[Parameters]:
    """The settings' own class checks their values."""
    fields: dict[str, Any] = {field: Any for field in settings.model_fields if field != "seed"}
    return create_model(name, __base__=base, **fields)


Finetune = _with_settings("Finetune", _Pretrained, Settings)
Tatrans = _with_settings("Tatrans", _FromScratch, tatrans.Settings)
