"""The parameters of the notebook that writes the report."""

from pathlib import Path

from kpnb.storage import digest, file_digest
from kpnb.study.parameters.common import Parameters
from kpnb.study.places import home


class Figures(Parameters):
    source: str | None
    output: str | None

    @property
    def source_folder(self) -> Path:
        return Path(self.source).expanduser() if self.source else home() / "runs"

    def named_inputs(self) -> dict[str, str]:
        return {"runs": digest(map(file_digest, sorted(self.source_folder.glob("*/run.json"))))}
