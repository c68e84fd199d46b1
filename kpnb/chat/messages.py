"""What a chat model is asked, and what it replies."""

import re
from dataclasses import dataclass

Message = tuple[str, str]  # role and content

_THINKING = re.compile(r"<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class Request:
    """A back end may ignore the last two fields, so its reply has to be checked all the same.

    `one_word` lets it stop as soon as the first word is whole. `form` holds the fixed pieces of
    the reply, between each two of which the model writes the inside of a short JSON string.
    """

    messages: tuple[Message, ...]
    max_tokens: int
    samples: int = 1
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0
    one_word: bool = False
    form: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reply:
    """`cut` means that the token limit ended it. `notes` say how it differs from what was asked."""

    text: str = ""
    cut: bool = False
    notes: tuple[str, ...] = ()
    error: str | None = None  # the request failed

    @property
    def blank(self) -> bool:
        return not spoken(self.text)


def spoken(text: str) -> str:
    """A reply without its reasoning. Some chat templates open the block, so it only closes."""
    return _THINKING.sub("", text).rpartition("</think>")[2].strip()


def failure(replies: list[Reply], limit: int, setting: str) -> str | None:
    """Why the samples of one request give no result. Some blank ones among others are none."""
    if error := next((reply.error for reply in replies if reply.error), None):
        return error
    if all(reply.blank for reply in replies):
        return (
            f"The model's reply was empty. If it reasons first, its budget of {limit} tokens is "
            f"too small: raise {setting}."
        )
    return None
