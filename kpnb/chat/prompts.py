"""Prompt templates: kpnb's own, with any that a user's file replaces."""

import tomllib
from pathlib import Path
from string import Template

from kpnb.chat.messages import Message
from kpnb.errors import InputError, unknown

OWN = Path(__file__).with_name("prompts.toml")


class Prompts:
    def __init__(self, path: str | None = None) -> None:
        self.templates = _read(OWN)
        for name, text in (_read(Path(path).expanduser()) if path else {}).items():
            if name not in self.templates:
                raise unknown("prompt", name, self.templates)
            if not isinstance(text, str) or not Template(text).is_valid():
                raise InputError(f"The prompt {name} has to be a text, with $$ for a dollar sign.")
            own, given = (set(Template(t).get_identifiers()) for t in (self.templates[name], text))
            if given - own:
                raise unknown(f"field of the prompt {name}", min(given - own), sorted(own))
            if lacking := own - given - {"title"}:
                raise InputError(f"The prompt {name} lacks ${min(lacking)}.")
            self.templates[name] = text

    def fill(self, name: str, **fields: str) -> str:
        """Values go in as they are: nothing in them is read as a field."""
        lines = self.templates[name].split("\n")
        if not fields.get("title", "").strip():
            lines = [line for line in lines if Template(line).get_identifiers() != ["title"]]
        return Template("\n".join(lines)).substitute(fields)

    def messages(self, system: str, user: str, **fields: str) -> tuple[Message, ...]:
        """An empty system prompt is left out, for models that take none."""
        both = (("system", self.fill(system)), ("user", self.fill(user, **fields)))
        return tuple(message for message in both if message[1])


def _read(path: Path) -> dict[str, str]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as TOML: {error}.") from None
