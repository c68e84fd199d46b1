"""`kpnb figures`: the template filled in from the runs, and its figures saved beside it."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from kpnb.errors import InputError
from kpnb.report import systems, tables
from kpnb.report.claims import claims_table
from kpnb.report.figures import drawn
from kpnb.report.markdown import NOT_RUN
from kpnb.report.reported import reported_table
from kpnb.report.shelf import Shelf
from kpnb.storage import replacing

MARK = "<!-- Written by `kpnb figures` from kpnb/report/results.md.jinja. Edit that file. -->\n"


def write_report(runs: Path, folder: Path) -> Path:
    shelf, page = Shelf(runs.expanduser()), folder.expanduser() / "results.md"
    if not shelf.records:
        raise InputError(f"{runs} has no finished run. `kpnb study --scale cpu` makes them.")
    if page.exists() and not page.read_bytes().startswith(MARK.rstrip().encode()):
        raise InputError(f"{page} was not written by kpnb. Move it, or choose another folder.")
    figures = drawn(shelf)

    def figure(name: str, caption: str) -> str:
        shown = f"![{caption}](figures/{name}.png)"
        return shown if name in figures else f"*{caption}: {NOT_RUN}.*"

    templates = Environment(
        loader=PackageLoader("kpnb.report", ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    text = templates.get_template("results.md.jinja").render(
        shelf=shelf,
        runs=shelf.records,
        s=systems,
        t=tables,
        figure=figure,
        claims=claims_table(shelf),
        reported=lambda key: reported_table(shelf, key),
    )
    for name, drawing in figures.items():
        with replacing(page.with_name("figures") / f"{name}.png") as scratch:
            drawing.savefig(scratch, dpi=100, metadata={"Software": None})
    with replacing(page) as scratch:
        scratch.write_text(MARK + text, encoding="utf-8", newline="\n")
    return page
