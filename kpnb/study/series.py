"""`kpnb study`: the plan's runs one after another, except those that are up to date."""

import tempfile
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache

from kpnb.api import DEFAULT_MODEL
from kpnb.errors import InputError, first_line, unknown
from kpnb.metrics.encoders import PEER_ENCODER
from kpnb.options import Scale
from kpnb.progress import say
from kpnb.storage import reserved
from kpnb.study.execution import FOLDER, defaults, execute
from kpnb.study.places import home, scratch_folder
from kpnb.study.plan import Step, plan
from kpnb.study.runs import RECORD, STARTED, Request
from kpnb.training.record import read_record

CURRENT, DONE = "up to date", "done"


class Study:
    def __init__(self, scale: Scale, runs_dir: Path | None, only: Sequence[str] = ()) -> None:
        """`only` holds names of runs, which may have `*`. What they need comes with them."""
        usual = scratch_folder() / "smoke" if scale == "smoke" else home() / "runs"
        self.scale, self.folder = scale, (runs_dir or usual).expanduser().resolve()
        steps, chosen = plan(scale), set()
        for pattern in only or ["*"]:
            if not (own := [s for s in steps if fnmatchcase(s.name, pattern.lower())]):
                raise unknown("run", pattern, [step.name for step in steps])
            chosen |= {step.name for step in own}
        for step in reversed(steps):
            chosen.update(step.needs if step.name in chosen else ())
        self.steps = [step for step in steps if step.name in chosen]

    def _given(self, step: Step) -> dict[str, Any]:
        return step.params | {"scale": self.scale, "name": step.name, "runs_dir": str(self.folder)}

    def request(self, step: Step) -> Request:
        usual = defaults(FOLDER / f"{step.notebook}.ipynb")
        return Request(step.notebook, usual | self._given(step))

    def preview(self) -> Iterator[dict[str, Any]]:
        """What each run would take. Nothing is written."""
        states: dict[str, str] = {}
        fetched: set[str] = set()
        for step in self.steps:
            request = self.request(step)
            try:
                state = _state(request)
            except InputError as error:
                state = f"blocked: {error}"
            if state == CURRENT and (due := [n for n in step.needs if states[n] != CURRENT]):
                state = f"after {', '.join(due)}"
            states[step.name], pending = state, state != CURRENT
            downloads = sorted(_uncached(request) - fetched) if pending else []
            fetched.update(downloads)
            yield {
                "run": step.name,
                "state": state,
                "minutes": step.minutes if pending else 0,
                "requests": step.requests * pending,
                "downloads": downloads,
            }

    def run(self) -> dict[str, str]:
        """Each run's outcome. A failure stops only the runs that need it."""
        outcomes: dict[str, str] = {}
        for number, step in enumerate(self.steps, 1):
            say(f"Run {number} of {len(self.steps)}: {step.name}")
            if lacking := [name for name in step.needs if outcomes[name] not in (CURRENT, DONE)]:
                outcomes[step.name] = f"failed: it needs {', '.join(lacking)}"
                continue
            try:
                outcomes[step.name] = self._run(step)
            except Exception as error:
                reason = getattr(error, "evalue", None) or first_line(error)  # papermill's is long
                outcomes[step.name] = f"failed: {' '.join(reason.split())}"
                say(f"{step.name} {outcomes[step.name]}")
        return outcomes

    def _run(self, step: Step) -> str:
        request = self.request(step)
        if _state(request) == CURRENT:
            return CURRENT
        self.folder.mkdir(parents=True, exist_ok=True)
        with reserved(request.folder):
            if changed := request.changes():
                (replaced := self.folder / "scratch" / "replaced").mkdir(
                    parents=True, exist_ok=True
                )
                aside = Path(tempfile.mkdtemp(prefix=f"{step.name}-", dir=replaced), step.name)
                say(f"It had other {changed}, and is kept as {request.folder.rename(aside)}.")
        execute(step.notebook, self._given(step))
        return DONE


def _state(request: Request) -> str:
    if changed := request.changes():
        return f"changed: {changed}"
    if (request.folder / STARTED).exists():
        return "unfinished"
    return CURRENT if (request.folder / RECORD).exists() else "new"


def _uncached(request: Request) -> set[str]:
    """The hub's models that the run loads and this machine lacks."""
    params = request.identity["params"]
    base = read_record(DEFAULT_MODEL)["settings"]["base_model"]
    aliases = {"default": base, "keybert": PEER_ENCODER, "yake": PEER_ENCODER}
    named = [*params.get("models", ()), *map(params.get, ("model", "base_model", "encoder"))]
    names = {aliases.get(name, name).removeprefix("hf:") for name in named if name}
    return {
        name for name in names if "/" in name and not try_to_load_from_cache(name, "config.json")
    }


def preview_text(rows: Sequence[dict[str, Any]]) -> str:
    import pandas as pd

    table = pd.DataFrame(rows)
    minutes, downloads = table["minutes"].astype("Int64"), table.pop("downloads").explode().dropna()
    table["minutes"] = minutes.astype("string").fillna("unknown")
    untimed = f", and {minutes.isna().sum()} runs that have never been timed" * minutes.hasnans
    return (
        f"{table.to_string(index=False)}\n\n"
        f"Time: about {minutes.sum():,} minutes on two cores{untimed}.\n"
        f"Requests to a paid service: {table['requests'].sum():,}.\n"
        f"Models to download: {', '.join(downloads) or 'none'}."
    )
