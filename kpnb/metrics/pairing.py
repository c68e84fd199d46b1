"""Joining predictions to the gold rows."""

from collections import Counter
from collections.abc import Sequence

from kpnb.data.labels import Prediction
from kpnb.errors import InputError
from kpnb.schema import Instance


def pair(gold: Sequence[Instance], predicted: Sequence[Prediction]) -> list[Prediction]:
    """The prediction for each gold row, by id, and by goal too where both sides have goals."""
    with_goals = any(row.goal for row in gold) and any(row.goal for row in predicted)

    def key(row: Instance | Prediction) -> str:
        goal = " ".join((row.goal or "").lower().split())
        return f"id {row.id!r}" + (f" and goal {goal!r}" if with_goals else "")

    wanted, given = Counter(map(key, gold)), Counter(map(key, predicted))
    faults = {
        "The gold rows repeat": [k for k, n in wanted.items() if n > 1],
        "The predictions repeat": [k for k, n in given.items() if n > 1],
        "The predictions lack": [k for k in wanted if k not in given],
        "The gold rows lack": [k for k in given if k not in wanted],
    }
    for fault, keys in faults.items():
        if keys:
            more = f", and {len(keys) - 1} more" if len(keys) > 1 else ""
            raise InputError(f"{fault} {keys[0]}{more}.")
    by_key = {key(row): row for row in predicted}
    return [by_key[key(row)] for row in gold]
