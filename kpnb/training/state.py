"""All that a killed run needs to go on, in one safetensors file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file

from kpnb.errors import InputError
from kpnb.storage import replacing

FORMAT = 1


@dataclass
class History:
    """The loss of each step, the scores of each validation, and the time spent."""

    losses: list[float] = field(default_factory=list)
    validations: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int = 0  # counts validations, which usually end the epochs
    seconds: float = 0.0


class State:
    """The trained weights, their best values so far, the optimiser's moments and the history."""

    def __init__(
        self, path: Path, weights: dict[str, torch.nn.Parameter], optimiser: torch.optim.Optimizer
    ) -> None:
        self.path, self.weights, self.optimiser = path, weights, optimiser
        self.best: dict[str, torch.Tensor] = {}
        self.history = History()

    def keep_best(self) -> None:
        self.best = {name: w.detach().to("cpu", copy=True) for name, w in self.weights.items()}

    def restore_best(self) -> None:
        for name, value in self.best.items():
            self.weights[name].data.copy_(value)

    def save(self) -> None:
        tensors = {f"best/{name}": value for name, value in self.best.items()}
        for name, weight in self.weights.items():
            tensors[f"weight/{name}"] = weight.detach()
            tensors |= {f"{key}/{name}": v for key, v in self.optimiser.state[weight].items()}
        metadata = {"format": str(FORMAT), "history": json.dumps(asdict(self.history))}
        with replacing(self.path) as scratch:
            save_file(tensors, scratch, metadata)

    def load(self) -> None:
        numbers = {name: number for number, name in enumerate(self.weights)}
        moments: dict[int, dict[str, torch.Tensor]] = {}
        with safe_open(self.path, "pt") as file:
            if int(file.metadata()["format"]) > FORMAT:
                raise InputError(f"{self.path} was written by a newer kpnb. Upgrade to resume it.")
            self.history = History(**json.loads(file.metadata()["history"]))
            for key in file.keys():  # noqa: SIM118 (not a dict)
                kind, name = key.split("/", 1)
                tensor = file.get_tensor(key).clone()
                if kind == "weight":
                    self.weights[name].data.copy_(tensor)
                elif kind == "best":
                    self.best[name] = tensor
                else:
                    moments.setdefault(numbers[name], {})[kind] = tensor
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
