"""The settings of a prompted model. The defaults are the paper's."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from kpnb.errors import InputError
from kpnb.options import Options

Method = Literal["self_consistency", "zero_shot", "relevance_only"]
_UNUSED = {
    "self_consistency": (),
    "zero_shot": ("samples", "threshold"),
    "relevance_only": (
        "samples",
        "threshold",
        "temperature",
        "top_p",
        "reply_tokens",
        "judge",
        "seed",
    ),
}


class Prompting(Options):
    method: Method = Field("self_consistency", description="or zero_shot, or relevance_only")
    samples: int = Field(10, ge=1, le=128, description="K, the replies that vote")
    threshold: float = Field(0.3, ge=0, le=1, description="tau, the lowest score that is kept")
    judge: bool = Field(True, description="first ask whether the goal is relevant")
    temperature: float = Field(0.7, ge=0.01, le=2, description="of the samples")
    top_p: float = Field(0.95, ge=0.01, le=1, description="of the samples")
    context_tokens: int = Field(4000, ge=1, le=32_000, description="tokens read of a text")
    reply_tokens: int = Field(30, ge=1, le=16_000, description="the budget of a sample")
    judgement_tokens: int = Field(10, ge=1, le=16_000, description="the budget of a yes or no")
    prompts: str | None = Field(None, description="a TOML file that replaces templates")
    concurrency: int | None = Field(None, ge=1, le=256, description="requests at once to a server")
    seed: int = Field(0, ge=0, lt=2**32, description="another seed gives other samples")

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Prompting":
        given = {k: str(v) if k == "prompts" else v for k, v in values.items() if v is not None}
        settings = cls.checked(given, "setting")
        for name in _UNUSED[settings.method]:
            if name in given:
                raise InputError(f"{name} has no effect on the method {settings.method}.")
        return settings
