"""Checked, typed options. An unknown name or a wrong value fails with one line."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from kpnb.errors import InputError, unknown

Scale = Literal["smoke", "cpu", "paper"]
Precision = Literal["auto", "fp32", "bf16"]


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Mapping[str, Any], kind: str = "option") -> Self:
        for name in values:
            if name not in cls.model_fields:
                raise unknown(kind, name, cls.model_fields)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            raise InputError(f"{fault['loc'][0]} cannot be {fault['input']!r}: {reason}.") from None

    @classmethod
    def given(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """None stands for a value that is not given. An unknown name stays, to be refused."""
        return {k: v for k, v in values.items() if v is not None or k not in cls.model_fields}

    @field_validator("*", mode="before")
    @classmethod
    def _no_truth_as_number(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and kind not in (bool, Any):
            raise ValueError("it is not a switch")
        return value
