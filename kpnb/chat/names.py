"""A chat back end from its name. Importing this costs nothing."""

from kpnb.chat.base import Chat
from kpnb.errors import InputError
from kpnb.options import Precision

DEFAULT = "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct"
SMALLEST = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
CONCURRENCY = 4


def is_chat(name: object) -> bool:
    return isinstance(name, str) and name.partition(":")[0] in ("hf", "openai")


def parse_name(name: str) -> tuple[str, str]:
    """The back end and its model. `hf` alone is the default model."""
    kind, _, model = (DEFAULT if name == "hf" else name).partition(":")
    if not is_chat(name) or not model.strip():
        raise InputError(f"{name!r} is not a chat model. Write hf:NAME or openai:NAME.")
    return kind, model


def load_chat(
    name: str, device: str = "auto", precision: Precision = "auto", concurrency: int | None = None
) -> Chat:
    kind, model = parse_name(name)
    if kind == "hf":
        if concurrency:
            raise InputError("concurrency has no effect on a model in this process.")
        from kpnb.chat.local import LocalChat

        return LocalChat(model, device, precision)
    if (device, precision) != ("auto", "auto"):
        raise InputError("device and precision have no effect on a model on a server.")
    from kpnb.chat.remote import RemoteChat

    return RemoteChat(model, concurrency or CONCURRENCY)
