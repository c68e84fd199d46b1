"""The parameters of the notebooks that use a finished model."""

from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from kpnb.data.dates import Order, zone_named
from kpnb.errors import InputError
from kpnb.events import outbreak
from kpnb.events.detection import named_events
from kpnb.storage import file_digest
from kpnb.study.parameters.common import Names, Parameters


class Applied(Parameters):
    model: str

    @property
    def model_source(self) -> str:
        return self._located(self.model)

    def named_inputs(self) -> dict[str, str]:
        return super().named_inputs() | self._weights(self.model)


class Quickstart(Applied):
    file: str | None
    goals: Names = Field(min_length=1)

    def files(self) -> list[Path]:
        return [Path(self.file)] if self.file else []

    def _sources(self) -> list[str]:
        return [] if self.file else ["sample"]

    def check(self) -> None:
        """The tour is the same at every scale, so `paper` takes the sample too."""


class Monkeypox(Applied):
    posts: str | None
    cases: str | None
    valid: str | None
    test: str | None
    location: str | None
    goals: Names | None
    keywords: Names | None
    threshold: float | None = Field(gt=0, le=1)
    phrase_posts: PositiveInt
    timezone: str
    date_order: Order | None

    @property
    def source(self) -> str:
        return self.posts or ("sample" if self.scale == "smoke" else "mpox")

    @property
    def paths(self) -> dict[str, Path]:
        """By role. A named outbreak's labels serve only for the paper's events."""
        named = outbreak.named_files(self.source)
        if self.goals and named_events(self.goals).keys() != named_events([]).keys():
            named = {role: named[role] for role in ("posts", "cases") if role in named}
        return named | self._own

    @property
    def _own(self) -> dict[str, Path]:
        given = {role: getattr(self, role) for role in outbreak.ROLES}
        given["posts"] = None if outbreak.named_files(self.source) else self.source
        return {role: Path(path) for role, path in given.items() if path}

    @property
    def place(self) -> str | None:
        return self.location or (None if self.cases else outbreak.LOCATIONS.get(self.source))

    def check(self) -> None:
        zone_named(self.timezone)
        events = named_events(self.goals or [])
        if self.keywords and {*map(str.casefold, named_events(self.keywords))} != {
            *map(str.casefold, events)
        }:
            raise InputError(f"keywords needs NAME=STEM for just these: {', '.join(events)}.")
        if self.location and "cases" not in self.paths:
            raise InputError("location has no effect without cases.")
        if self.scale == "paper" and self.source == "sample":
            raise InputError("The paper scale needs a full dataset, not a sample.")

    def files(self) -> list[Path]:
        return list(self._own.values())

    def named_inputs(self) -> dict[str, str]:
        named = {role: path for role, path in self.paths.items() if role not in self._own}
        found = {f"{self.source}.{k}": file_digest(p) for k, p in named.items() if p.is_file()}
        return super().named_inputs() | found

    def resolved(self) -> dict[str, Any]:
        return super().resolved() | {"posts": self.source}


class Speed(Applied):
    dataset: str | None
    documents: PositiveInt | None

    @property
    def data(self) -> str:
        return self.dataset or ("sample" if self.scale == "smoke" else "kpbiomed")

    @property
    def count(self) -> int:
        return self.documents or (2 if self.scale == "smoke" else 24)

    def _sources(self) -> list[str]:
        return [self.data]

    def resolved(self) -> dict[str, Any]:
        return super().resolved() | {"dataset": self.data, "documents": self.count}
