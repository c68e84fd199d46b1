"""Running one notebook through papermill, in this interpreter, into its run folder."""

import ast
import json
import logging
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
from traitlets.config import Config

from kpnb.errors import InputError, unknown
from kpnb.storage import reserved
from kpnb.study.parameters import NOTEBOOKS, assignments
from kpnb.study.places import CHECKOUT, PACKAGE
from kpnb.study.runs import STARTED, Run, read_record

FOLDER = (CHECKOUT or PACKAGE) / "notebooks"


def defaults(path: Path) -> dict[str, Any]:
    cells = nbformat.read(path, 4).cells
    tagged = [cell for cell in cells if "parameters" in cell.metadata.get("tags", [])]
    if len(tagged) != 1:
        raise InputError(f"{path.name} needs one cell tagged 'parameters', and has {len(tagged)}.")
    try:
        return {name: ast.literal_eval(x) for name, x in assignments(tagged[0].source).items()}
    except (ValueError, SyntaxError):
        raise InputError(f"The parameters of {path.name} have to be plain values.") from None


def execute(notebook: str, given: Mapping[str, Any]) -> Path:
    """`notebook` is a name, or the path of an edited copy that has kept its name."""
    name = Path(notebook).name.removesuffix(".ipynb")
    if name not in NOTEBOOKS:
        raise unknown("notebook", name, NOTEBOOKS)
    path = Path(notebook) if Path(notebook).is_file() else FOLDER / f"{name}.ipynb"
    given = {key: None if value == "None" else value for key, value in given.items()}
    run = Run(name, defaults(path) | given)
    injected = {key: getattr(run.params, key) for key in given}
    injected |= {"name": run.folder.name, "runs_dir": str(run.folder.parent)}

    import papermill

    run.folder.mkdir(parents=True, exist_ok=True)
    logging.getLogger("papermill").addHandler(logging.NullHandler())
    try:
        with reserved(run.folder), _own_kernel() as kernel:
            papermill.execute_notebook(
                _literal(path),
                _literal(run.folder / "executed.ipynb"),
                injected,
                **kernel,
                progress_bar=False,
                stdout_file=sys.stdout,
                stderr_file=sys.stderr,
            )
    except papermill.PapermillExecutionError as error:
        if error.ename == InputError.__name__:
            raise InputError(error.evalue) from None
        raise
    if (run.folder / STARTED).exists():
        raise InputError(f"{path.name} stopped before its last cell.")
    read_record(run.folder)
    return run.folder


def _literal(path: Path) -> str:
    """papermill treats a path as a format string."""
    return str(path.absolute()).replace("{", "{{").replace("}", "}}")


@contextmanager
def _own_kernel() -> Iterator[dict[str, Any]]:
    """A kernel in this interpreter, whatever `python3` is on the path or in Jupyter's settings."""
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    before = os.getenv("JUPYTER_PATH", "")
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder, "kernels", "python3", "kernel.json")
        spec.parent.mkdir(parents=True)
        spec.write_text(json.dumps({"argv": command, "display_name": "kpnb", "language": "python"}))
        # Private socket files, where the system has them, instead of open ports.
        sockets = {"transport": "ipc", "ip": f"{folder}/kernel"} if os.name == "posix" else {}
        os.environ["JUPYTER_PATH"] = folder
        try:
            yield {"kernel_name": "python3", "config": Config(KernelManager=sockets)}
        finally:
            os.environ["JUPYTER_PATH"] = before
