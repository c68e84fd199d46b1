"""The field's line-aligned files: `title <eos> body` in `src.txt`, `one;two` in `trg.txt`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from kpnb.data.tables import Row, open_bytes, open_text
from kpnb.errors import InputError
from kpnb.schema import Instance
from kpnb.storage import replacing
from kpnb.text.words import is_chinese, phrase_words, title_words, words

_SIDE = re.compile(r"(?<![a-z])(?:src|trg)(?=\.txt(?:\.gz)?$)", re.IGNORECASE)
_TITLE_END, _ABSENT_START = "<eos>", "<peos>"


def is_aligned(path: Path) -> bool:
    """One of a pair, or a lone source file. Any other text file is a single document."""
    if not _SIDE.search(path.name) or not path.is_file():
        return False
    with open_bytes(path) as lines:
        return all(map(Path.is_file, _pair(path))) or _TITLE_END.encode() in lines.readline()


def is_target(path: Path) -> bool:
    return is_aligned(path) and path == _pair(path)[1]


def _pair(path: Path) -> list[Path]:
    upper = any(side.isupper() for side in _SIDE.findall(path.name))
    sides = ("SRC", "TRG") if upper else ("src", "trg")
    return [path.with_name(_SIDE.sub(side, path.name)) for side in sides]


def aligned_rows(path: Path) -> Iterator[Row]:
    """A row's id is its line's index, so a blank line does not shift the others."""
    source, target = _pair(path)
    targets = phrase_rows(target) if target.is_file() else iter(())
    with open_text(source) as lines:
        for index, (line, row) in enumerate(zip_longest(lines, targets)):
            labels = row.cells if row else {}
            if target.is_file() and (
                (not line and labels["keyphrases"]) or (not row and line.strip())
            ):
                raise InputError(
                    f"{source.name} and {target.name} differ in length, from line {index + 1}."
                )
            if line and line.strip():
                title, found, text = line.partition(_TITLE_END)
                cells = (
                    {"title": title.strip(), "text": text.strip()}
                    if found
                    else {"text": line.strip()}
                )
                yield Row(f"{source.name} line {index + 1}", labels | cells | {"id": str(index)})


def phrase_rows(path: Path) -> Iterator[Row]:
    with open_text(path) as lines:
        for index, line in enumerate(lines):
            phrases = [p.strip() for p in line.replace(_ABSENT_START, ";").split(";") if p.strip()]
            yield Row(f"{path.name} line {index + 1}", {"id": str(index), "keyphrases": phrases})


def write_aligned(stem: Path, rows: Sequence[Instance]) -> None:
    """Tokenised, as `<stem>_src.txt` and `<stem>_trg.txt`."""
    languages = [(row, is_chinese(row.title, row.text)) for row in rows]
    sources = ([*title_words(r.title, c), _TITLE_END, *words(r.text, c)] for r, c in languages)
    _write(stem.with_name(f"{stem.name}_src.txt"), map(" ".join, sources))
    targets = ([" ".join(phrase_words(p, c)) for p in r.keyphrases] for r, c in languages)
    write_phrases(stem.with_name(f"{stem.name}_trg.txt"), targets)


def write_phrases(path: Path, lists: Iterable[Iterable[str]]) -> None:
    cleaned = ((" ".join(p.replace(";", " ").split()) for p in phrases) for phrases in lists)
    _write(path, (";".join(filter(None, phrases)) for phrases in cleaned))


def _write(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)
