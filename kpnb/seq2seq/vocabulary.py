"""Text to token ids and back, with MetaKP's two added tokens.

`<end_goal>` and `<n/a>` take the two ids after the tokeniser's last. The tokeniser does not know
their spelling, so no document or goal can produce them, nor any other special token.
"""

import math
import re
import sys
from collections.abc import Sequence
from html.entities import codepoint2name, name2codepoint
from typing import Any

SEPARATOR = ";"

# T5 has no piece for many characters. They travel as `&alpha#` or `&8805#`.
_ESCAPE = re.compile(r"& ?([A-Za-z0-9]{2,8}) ?#")


class Vocabulary:
    def __init__(self, tokenizer: Any, config: Any) -> None:
        self.tokenizer = tokenizer
        self.end_goal, self.not_applicable = len(tokenizer), len(tokenizer) + 1
        self.end: int = tokenizer.eos_token_id
        self._opening: list[int] = [tokenizer.bos_token_id] if config.model_type == "bart" else []
        self.start: list[int] = [config.decoder_start_token_id, *self._opening]
        self._spellings: dict[str, str] = {}

    def encode(self, text: str) -> list[int]:
        """A space goes first, so that a word has the same ids in a source and in a target."""
        return self._ids(" " + self.escape(text)) if text else []

    def decode(self, ids: Sequence[int]) -> str:
        return _ESCAPE.sub(_unescape, self._text(ids))

    def framed(self, ids: Sequence[int]) -> list[int]:
        """A source: the ids between the model's opening and end tokens."""
        return [*self._opening, *ids, self.end]

    def prefix(self, goal: str | None) -> list[int]:
        """What the decoder is forced to begin with. The No-Goal baseline passes None."""
        if goal is None:
            return list(self.start)
        return [*self.start, *self.encode(" ".join(goal.lower().split())), self.end_goal]

    def phrases(self, ids: Sequence[int], logs: Sequence[float]) -> dict[str, float]:
        """Split a continuation into distinct phrases, each with its mean token probability."""
        groups: list[list[float]] = [[]]
        for token, log in zip(ids, logs, strict=True):
            piece = self._text([token])
            if piece.strip() != SEPARATOR:
                groups[-1].append(log)
            groups += [[] for _ in range(piece.count(SEPARATOR))]
        found: dict[str, float] = {}
        for text, group in zip(self.decode(ids).split(SEPARATOR), groups, strict=True):
            if phrase := " ".join(text.split()):
                found.setdefault(phrase, math.exp(sum(group or logs) / len(group or logs)))
        return found

    def escape(self, text: str) -> str:
        text = _ESCAPE.sub(lambda match: "&amp#" + match[0][1:], text)
        return text.translate({ord(c): self._spelling(c) for c in set(text)})

    def _spelling(self, character: str) -> str:
        if character not in self._spellings:
            probe, point = f"a{character}a", ord(character)
            kept = character.isspace() or self._text(self._ids(probe)).strip() == probe
            name = codepoint2name.get(point, f"{point:02}")
            self._spellings[character] = character if kept else f"&{name}#"
        return self._spellings[character]

    def _ids(self, text: str) -> list[int]:
        return self.tokenizer.encode(
            text, add_special_tokens=False, split_special_tokens=True, verbose=False
        )

    def _text(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(
            list(ids), skip_special_tokens=True, clean_up_tokenization_spaces=False
        )


def _unescape(match: re.Match[str]) -> str:
    point = int(match[1]) if match[1].isdigit() else name2codepoint.get(match[1], -1)
    spelt = 0 <= point <= sys.maxunicode and not 0xD800 <= point <= 0xDFFF
    return chr(point) if spelt and chr(point) != SEPARATOR else match[0]
