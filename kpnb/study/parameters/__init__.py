"""The parameters of each notebook, with their types. Their defaults are in the notebooks."""

import ast
from collections.abc import Mapping
from typing import Any

from kpnb.errors import InputError, unknown
from kpnb.study.parameters import applied, chatting, figures, trained
from kpnb.study.parameters.common import Parameters

NOTEBOOKS: dict[str, type[Parameters]] = {
    "00_quickstart": applied.Quickstart,
    "01_build_dataset": chatting.BuildDataset,
    "02_finetune": trained.Finetune,
    "03_tatrans": trained.Tatrans,
    "04_prompting": chatting.Prompted,
    "05_sensitivity": chatting.Sensitivity,
    "06_monkeypox": applied.Monkeypox,
    "07_figures": figures.Figures,
    "08_peers": trained.Peers,
    "09_speed": applied.Speed,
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
