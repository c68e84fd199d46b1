"""The parameters of the notebooks that use a chat model."""

import re
from itertools import chain, repeat
from pathlib import Path
from typing import Any, Literal

from pydantic import (
    Field,
    PositiveInt,
)

from kpnb.chat.names import DEFAULT, SMALLEST, parse_name
from kpnb.chat.prompts import Prompts
from kpnb.prompting.settings import Prompting
from kpnb.seq2seq.settings import Settings
from kpnb.study.parameters.common import Counts, Names, Scaled, check_distinct


class _Chatting(Scaled):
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


GPT = {"gpt-3.5": "openai:gpt-3.5-turbo-0125", "gpt-4o": "openai:gpt-4o-2024-05-13"}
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
        {"models": list(GPT.values()), "test": _METAKP, "documents": [_ALL]},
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
        check_distinct(self.test)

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
        {"model": GPT["gpt-3.5"], "dataset": "kpbiomed", "documents": _ALL}
        | {"lengths": [32, 64, 128, 250, 500, 1000, 2000, 4000]},
    )

    def check(self) -> None:
        super().check()
        Prompting.of({"context_tokens": max(self.lengths)})

    def _sources(self) -> list[str]:
        return [self.dataset]
