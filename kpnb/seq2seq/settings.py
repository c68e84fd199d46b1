"""The settings of a fine-tuning run, their values at each scale, and the paper's grid."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from kpnb.errors import InputError, unknown
from kpnb.metrics.encoders import DEFAULT_ENCODER, PAPER_ENCODER, TRIGRAMS
from kpnb.options import Options, Precision
from kpnb.training.record import read_record

# The last two also train on the goal's tokens: as the release's scripts ask, and as it really does.
Objective = Literal[
    "multi_task", "keyphrase_only", "relevance_only", "no_goal", "relevant_goals", "all_tokens"
]
TINY = ("tiny-bart", "tiny-t5")
_SHAPE = ("base_model", "adapter_rank", "frozen_layers")


class Settings(Options):
    """The defaults are the paper's."""

    base_model: str = Field("facebook/bart-base", description="a BART or T5 hub name or folder")
    objective: Objective = Field("multi_task", description="which tokens carry a loss")
    adapter_rank: int = Field(0, ge=0, description="the rank of LoRA; 0 trains every weight")
    frozen_layers: int = Field(0, ge=0, description="first encoder layers that get no adapter")
    learning_rate: float = Field(3e-5, gt=0, description="the peak of a linear schedule")
    batch_size: int = Field(64, ge=1, description="rows in a step, rounded to whole documents")
    pass_size: int = Field(8, ge=1, description="documents in memory at once; steps accumulate")
    epochs: int = Field(20, ge=1, description="the most passes over the data")
    patience: int = Field(3, ge=1, description="stop after this many epochs without a new best")
    warmup_steps: int = Field(50, ge=0, description="at most a quarter of all steps are used")
    dropout: float | None = Field(None, ge=0, lt=1, description="replaces the base model's")
    source_tokens: int = Field(512, ge=32, description="tokens read of a document")
    target_tokens: int = Field(128, ge=8, le=512, description="tokens of a goal and its phrases")
    short_share: float = Field(0, ge=0, le=1, description="first share of steps on short sources")
    short_tokens: int = Field(128, ge=8, description="tokens of a short source")
    calibrate: bool = Field(False, description="fit the bar for abstaining on validation data")
    alternatives: int = Field(0, ge=0, le=9, description="further answers to weigh; 0 is greedy")
    precision: Precision = Field("auto", description="auto is bf16 where the hardware has it")
    encoder: str = Field(PAPER_ENCODER, description="the sentence encoder that scores SemF1")
    seed: int = Field(0, ge=0, lt=2**32, description="for new weights, dropout and data order")

    @classmethod
    def at(cls, scale: str, changes: Mapping[str, Any], start: Path | None = None) -> "Settings":
        """The scale's settings with `changes`, among which None changes nothing.

        A checkpoint to `start` from decides the network's shape, and its `alternatives` carry over.
        """
        if scale not in SCALES:
            raise unknown("scale", scale, SCALES)
        kept = cls._carried_from(start) if start else {}
        settings = cls.checked(SCALES[scale] | kept | cls.given(changes), "setting")
        for name, value in kept.items():
            if name in _SHAPE and getattr(settings, name) != value:
                raise InputError(f"{name} has to be {value!r}, as in the model to start from.")
        if settings.adapter_rank and settings.base_model in TINY:
            raise InputError(f"{settings.base_model} has random weights: set adapter_rank to 0.")
        if settings.frozen_layers and not settings.adapter_rank:
            raise InputError("frozen_layers has no effect without an adapter: set adapter_rank.")
        if settings.calibrate and not settings.abstains:
            raise InputError(f"calibrate has no effect on {settings.objective}: it never abstains.")
        return settings

    @classmethod
    def _carried_from(cls, folder: Path) -> dict[str, Any]:
        if (record := read_record(folder))["method"] != "seq2seq":
            raise InputError(f"start_from needs a fine-tuned BART or T5, which {folder} is not.")
        return cls.model_validate(record["settings"]).model_dump(include={*_SHAPE, "alternatives"})

    @property
    def generates(self) -> bool:
        return self.objective != "relevance_only"

    @property
    def abstains(self) -> bool:
        return self.objective not in ("keyphrase_only", "no_goal")

    @property
    def metrics(self) -> list[str]:
        """The scores that the objective trains for. The first chooses the checkpoint."""
        return ["semf1", "sr"] * self.generates + ["abstain_f1"] * self.abstains


SCALES: dict[str, dict[str, Any]] = {
    "smoke": {
        "base_model": "tiny-bart",
        "learning_rate": 3e-3,
        "batch_size": 8,
        "epochs": 8,
        "patience": 8,
        "warmup_steps": 5,
        "target_tokens": 24,
        "encoder": TRIGRAMS,
    },
    "cpu": {
        "adapter_rank": 16,
        "learning_rate": 6e-4,
        "batch_size": 32,
        "pass_size": 4,
        "epochs": 3,
        "dropout": 0.0,
        "short_share": 0.7,
        "encoder": DEFAULT_ENCODER,
    },
    "paper": {},
}


def paper_grid() -> list[dict[str, Any]]:
    """The parameters of `02_finetune` for each of the 64 runs of the paper's search."""
    return [
        {
            "name": f"grid-rate{rate:g}-batch{batch}-warmup{warmup}",
            "scale": "paper",
            "learning_rate": rate,
            "batch_size": batch,
            "warmup_steps": warmup,
        }
        for rate, batch, warmup in product(
            (1e-5, 3e-5, 6e-5, 1e-4), (16, 32, 64, 128), (50, 100, 250, 500)
        )
    ]
