"""The settings of TAtrans and its baselines, and their values at each scale."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from kpnb.errors import InputError, unknown
from kpnb.options import Options, Precision

System = Literal["tatrans", "transformer", "catseq", "catseqtg", "copyrnn"]
_TITLE_OPTIONS = ("title_axis", "title_scale")
_OWN = ("decoder", "title_attention", "title_memory", "codes", "threshold_gate", "gamma")


class Settings(Options):
    """The defaults are the paper's for TAtrans."""

    system: System = Field("tatrans", description="or transformer, catseq, catseqtg or copyrnn")
    decoder: Literal["set", "seq"] = Field("set", description="parallel slots, or one sequence")
    title_attention: bool = Field(True, description="false is an ablation")
    title_axis: Literal["body", "title"] = Field("body", description="of its softmax")
    title_scale: bool = Field(False, description="divide its scores by the root of the width")
    title_memory: bool = Field(False, description="the decoder also sees and copies the title")
    codes: bool = Field(True, description="sequence codes; false is an ablation of seq")
    threshold_gate: bool = Field(False, description="seq: a scalar of its own ends a phrase")
    gamma: float = Field(0.5, ge=0, le=1, description="the weight of present phrases in the loss")
    order: Literal["given", "present_first"] = Field("given", description="of a sequence's phrases")
    width: int = Field(512, ge=8, le=4096, multiple_of=2, description="of the hidden states")
    layers: int = Field(6, ge=1, le=48, description="of a Transformer's encoder, and its decoder")
    heads: int = Field(8, ge=1, description="of a Transformer's attention")
    neighbours: bool = Field(False, description="an encoder's input mixes in the adjacent words")
    embedding: int = Field(100, ge=4, le=4096, description="the width of a GRU's word vectors")
    vocabulary: int = Field(50_000, ge=16, description="the most words; others are copied")
    dropout: float = Field(0.1, ge=0, lt=1, description="in training")
    learning_rate: float = Field(1e-4, gt=0, description="the peak rate")
    decay: Literal["halving", "linear"] = Field("halving", description="of the rate")
    warmup_steps: int = Field(0, ge=0, description="at most a quarter of all steps are used")
    batch_size: int = Field(12, ge=1, description="documents in a step")
    pass_size: int = Field(64, ge=1, description="documents in memory at once; steps accumulate")
    epochs: int = Field(20, ge=1, description="the most passes over the data")
    validation_steps: int = Field(8000, ge=0, description="between validations; 0 is an epoch")
    patience: int = Field(4, ge=1, description="stop after this many validations without a best")
    beam: int = Field(1, ge=1, le=1000, description="the width of the search; 1 is greedy")
    phrases: int = Field(200, ge=0, description="CopyRNN keeps so many; 0 tunes the number")
    precision: Precision = Field("auto", description="auto is bf16 where the hardware has it")
    seed: int = Field(0, ge=0, lt=2**32, description="for new weights, dropout and data order")

    @classmethod
    def at(cls, scale: str, changes: Mapping[str, Any]) -> "Settings":
        """The system's settings at the scale with `changes`, among which None changes nothing."""
        if scale not in SCALES:
            raise unknown("scale", scale, SCALES)
        given = cls.given(changes)
        asked = cls.checked(given, "setting")
        for name in given.keys() & asked.unused:
            raise InputError(f"{name} has no effect on {asked.title}.")
        family = "recurrent" if asked.recurrent else "transformer"
        values = SCALES[scale]["all"] | SCALES[scale][family]
        values |= SCALES[scale]["copyrnn"] if asked.system == "copyrnn" else {}
        settings = cls.checked(values | given, "setting")
        if not settings.recurrent and settings.width % settings.heads:
            raise InputError(f"width {settings.width} is no multiple of {settings.heads} heads.")
        return settings

    @property
    def unused(self) -> set[str]:
        """The settings that this system ignores."""
        names = {"layers", "heads", "neighbours"} if self.recurrent else {"embedding"}
        if self.system != "tatrans":
            names.update(_OWN)
        if not self.attends_title:
            names.update(_TITLE_OPTIONS)
        if self.slots:
            names.update(("codes", "threshold_gate", "beam"))
        if self.separate:
            names.add("order")
        return names if self.system == "copyrnn" else names | {"phrases"}

    @property
    def title(self) -> str:
        if self.system != "tatrans":
            return self.system
        lacking = ["title attention"] * (not self.title_attention)
        lacking += ["codes"] * (not self.coded)
        return f"tatrans {self.decoder}" + f" without {' or '.join(lacking)}" * bool(lacking)

    @property
    def recurrent(self) -> bool:
        return self.system not in ("tatrans", "transformer")

    @property
    def slots(self) -> bool:
        return self.system == "tatrans" and self.decoder == "set"

    @property
    def separate(self) -> bool:
        """Whether each phrase is decoded without sight of the others."""
        return self.slots or self.system == "copyrnn"

    @property
    def coded(self) -> bool:
        return self.system == "tatrans" and (self.codes or self.slots)

    @property
    def attends_title(self) -> bool:
        return self.system == "tatrans" and self.title_attention

    @property
    def copies_title(self) -> bool:
        return self.system != "tatrans" or self.title_memory


_SMALL = {"dropout": 0.0, "decay": "linear", "validation_steps": 0}
_LAPTOP = {"width": 64, "vocabulary": 10_000, "batch_size": 32, "epochs": 3}
_SHALLOW = {"layers": 2, "heads": 2, "neighbours": True}
SCALES: dict[str, dict[str, dict[str, Any]]] = {
    "smoke": {
        "all": _SMALL | {"width": 32, "batch_size": 8, "epochs": 20, "patience": 20},
        "transformer": {"layers": 1, "heads": 2, "learning_rate": 1e-2, "warmup_steps": 5},
        "recurrent": {"embedding": 32, "learning_rate": 1e-2},
        "copyrnn": {"beam": 10, "phrases": 0},
    },
    "cpu": {
        "all": _SMALL | _LAPTOP | {"order": "present_first"},
        "transformer": _SHALLOW | {"learning_rate": 7e-3, "warmup_steps": 100},
        "recurrent": {"embedding": 64, "learning_rate": 1.5e-2, "warmup_steps": 50},
        "copyrnn": {"beam": 50, "phrases": 0},
    },
    "paper": {
        "all": {},
        "transformer": {},
        "recurrent": {"width": 300, "learning_rate": 1e-3, "validation_steps": 4000},
        "copyrnn": {"beam": 200},
    },
}
