"""Answers as highlighted text. The original is marked up by offsets, and all of it is escaped."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import groupby, islice, pairwise

from kpnb.schema import Answer, Document, Field, Keyphrase

Rows = Iterable[tuple[Document, Sequence[Answer]]]

# Tints of the Okabe-Ito palette. Goals past the eighth reuse them, and every mark names its goal.
_COLOURS = ("#f7d999", "#b5dff5", "#a3dcc9", "#ebc9dc", "#f7f1a1", "#f0bf9c", "#c4c6f0", "#d9d9d9")
_STYLE = """<style>
.kpnb{font:15px/1.6 system-ui,sans-serif;color:#1b1b1b;background:#fff;max-width:72em}
.kpnb article{display:flex;flex-wrap:wrap;gap:.5em 2em;padding:1em;border-bottom:1px solid #ddd}
.kpnb .body{flex:3 1 24em;min-width:0;white-space:pre-wrap;overflow-wrap:anywhere}
.kpnb .goals{flex:2 1 14em;min-width:0;overflow-wrap:anywhere}
.kpnb .goals div{margin-bottom:.3em}
.kpnb mark,.kpnb .goal{color:inherit;border-radius:.2em;padding:.05em .15em}
.kpnb .goal{padding:.05em .4em;font-weight:600}
.kpnb .shared{border-bottom:2px solid #1b1b1b}
.kpnb .title{font-weight:700}
.kpnb .note,.kpnb .unread{color:#666}
.kpnb .note{font-size:.87em}
.kpnb .failed{color:#a50f15}
</style>"""


def page(rows: Rows, limit: int) -> str:
    """A self-contained HTML file."""
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>Keyphrases</title></head><body>{fragment(rows, limit)}</body></html>\n"
    )


def fragment(rows: Rows, limit: int) -> str:
    """The first `limit` documents. Consecutive rows with the same title and text are one."""
    colours: dict[str | None, str] = defaultdict(lambda: _COLOURS[len(colours) % len(_COLOURS)])
    groups = groupby(rows, lambda row: (row[0].title, row[0].text))
    parts = [
        _article(title, text, [answer for _, answers in group for answer in answers], colours)
        for (title, text), group in islice(groups, limit)
    ]
    if more := sum(1 for _ in groups):
        parts.append(f'<p class="note">The first {limit} of {limit + more:,} documents.</p>')
    # The classes keep Jupyter from reading text between dollar signs as mathematics.
    return f'{_STYLE}<div class="kpnb tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _article(title: str, text: str, answers: list[Answer], colours: dict[str | None, str]) -> str:
    goals = "".join(_goal(answer, colours) for answer in answers)
    read = max(answer.read.chars for answer in answers)
    note = answers[0].id + (f", read {read:,} of {len(text):,} characters" * (read < len(text)))
    return (
        f'<article><div class="body"><div class="note">{escape(note)}</div>'
        f'<div class="title">{"".join(_marked(title, "title", len(title), answers, colours))}</div>'
        f"<div>{''.join(_marked(text, 'text', read, answers, colours))}</div></div>"
        f'<div class="goals">{goals}</div></article>'
    )


def _goal(answer: Answer, colours: dict[str | None, str]) -> str:
    colour = colours[answer.goal] if answer.status == "answered" else "none"
    said = "; ".join(map(_phrase, answer.keyphrases))
    if answer.status == "failed":
        said = f'<span class="failed">failed: {escape(answer.error or "")}</span>'
    elif answer.status == "abstained" or not said:
        state = "abstained" if answer.status == "abstained" else "no phrase"
        said = f'<span class="note">{state}{", best attempt:" if said else ""}</span> {said}'
    label = f'<span class="goal" style="background:{colour}">{escape(answer.goal or "all")}</span>'
    return f"<div>{label} {said}</div>"


def _phrase(phrase: Keyphrase) -> str:
    if phrase.present:
        return escape(phrase.text)
    return f'<i>{escape(phrase.text)}</i> <span class="note">(not in the text)</span>'


def _marked(
    text: str, field: Field, read: int, answers: list[Answer], colours: dict[str | None, str]
) -> Iterator[str]:
    changes: dict[int, list[tuple[str | None, int]]] = defaultdict(list)
    for answer in answers:
        for span in (span for phrase in answer.keyphrases for span in phrase.spans):
            if span.field == field and answer.status == "answered":
                changes[span.start].append((answer.goal, 1))
                changes[span.end].append((answer.goal, -1))
    depth: dict[str | None, int] = {}
    for start, end in pairwise(sorted({0, read, len(text), *changes})):
        for goal, step in changes[start]:
            depth[goal] = depth.get(goal, 0) + step
        depth = {goal: n for goal, n in depth.items() if n}
        piece = escape(text[start:end])
        if depth:
            names = escape(", ".join(goal or "all" for goal in depth))
            shared = ' class="shared"' if len(depth) > 1 else ""
            colour = colours[next(reversed(depth))]
            piece = f'<mark{shared} style="background:{colour}" title="{names}">{piece}</mark>'
        yield f'<span class="unread">{piece}</span>' if start >= read else piece
