"""Which device and number type to compute with."""

import torch

from kpnb.errors import InputError, first_line
from kpnb.options import Precision


def choose_device(name: str) -> torch.device:
    """`auto` is the machine's accelerator if it has one."""
    if name == "auto":
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:  # a build without CUDA asserts
        raise InputError(f"Cannot use the device {name!r}: {first_line(error)}") from None


def number_type(precision: Precision, device: torch.device) -> torch.dtype:
    """`auto` is bf16 only where the hardware has it: emulated bf16 is slower than fp32."""
    if precision != "auto":
        return torch.bfloat16 if precision == "bf16" else torch.float32
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        features = torch.cpu.get_capabilities() if device.type == "cpu" else {}
        native = bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    return torch.bfloat16 if native else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)


def describe() -> dict[str, object]:
    """The hardware, for a run record or a benchmark."""
    device = choose_device("auto")
    return {
        "processor": torch.cpu.get_capabilities().get("cpu_name"),
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "threads": torch.get_num_threads(),
        "device": torch.cuda.get_device_name() if device.type == "cuda" else device.type,
        "native_bf16": number_type("auto", device) == torch.bfloat16,
    }
