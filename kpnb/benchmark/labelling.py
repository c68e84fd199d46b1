"""Goals for a document's keyphrases, from a chat model (MetaKP, proposal and abstraction).

Departures from the paper: a local model only fills the categories into a fixed JSON list, any
other reply is checked against the keyphrases, and a long list is asked about in parts.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from kpnb.answering.model import MAX_GOAL_CHARS
from kpnb.chat.base import Chat
from kpnb.chat.messages import Reply, Request, spoken
from kpnb.chat.prompts import Prompts
from kpnb.errors import InputError
from kpnb.progress import Progress
from kpnb.schema import Instance, pooled
from kpnb.text.mentions import Words, has_words
from kpnb.text.sentences import opening

SENTENCES = 4
TEXT_TOKENS = 512  # for a text whose sentences have no end
REPLY_TOKENS = 400
PHRASES_A_REQUEST = 12  # so that their JSON fits the reply
REQUESTS_A_CHUNK = 32


@dataclass(frozen=True)
class Label:
    """A keyphrase's goal in each round, or None. `faults` say what went wrong, and when."""

    document: str
    keyphrase: str
    proposal: str | None = None
    abstraction: str | None = None
    faults: tuple[str, ...] = ()


def sources(rows: Iterable[Instance]) -> list[Instance]:
    """One row for each document, with all its keyphrases. Goals that it already has are ignored."""
    found = pooled(rows)
    seen = set()
    for row in found:
        if row.id in seen:
            raise InputError(f"Two different documents have the id {row.id!r}.")
        seen.add(row.id)
    if not any(row.keyphrases for row in found):
        raise InputError("No document has a keyphrase to find a goal for.")
    return found


def label(documents: Sequence[Instance], chat: Chat, prompts: Prompts) -> list[Label]:
    """A label for every keyphrase, whatever the model replies."""
    parts = [
        replace(row, keyphrases=row.keyphrases[start : start + PHRASES_A_REQUEST])
        for row in documents
        for start in range(0, len(row.keyphrases), PHRASES_A_REQUEST)
    ]
    labels: list[Label] = []
    waiting = iter(parts)
    with Progress("Labelling", len(parts)) as progress:
        while chunk := list(islice(waiting, REQUESTS_A_CHUNK)):
            labels += _two_rounds(chunk, chat, prompts)
            progress.advance(len(chunk))
    return labels


def _two_rounds(parts: Sequence[Instance], chat: Chat, prompts: Prompts) -> Iterator[Label]:
    requests = [_proposal(part, chat, prompts) for part in parts]
    first = [reply for (reply,) in chat.ask(requests)]
    turn = ("user", prompts.fill("abstraction"))
    further = {
        i: replace(request, messages=(*request.messages, ("assistant", spoken(reply.text)), turn))
        for i, (request, reply) in enumerate(zip(requests, first, strict=True))
        if not reply.blank
    }
    second = dict(zip(further, chat.ask(list(further.values())), strict=True))
    for i, part in enumerate(parts):
        rounds = {"proposal": first[i], "abstraction": second.get(i, [first[i]])[0]}
        read = {name: categories(reply, part.keyphrases) for name, reply in rounds.items()}
        for phrase in part.keyphrases:
            faults = (f"{name}: {own[phrase][1]}" for name, own in read.items() if own[phrase][1])
            goals = read["proposal"][phrase][0], read["abstraction"][phrase][0]
            yield Label(part.id, phrase, *goals, tuple(faults))


def _proposal(part: Instance, chat: Chat, prompts: Prompts) -> Request:
    title, text = (
        x[: chat.reach(x, TEXT_TOKENS)] for x in (part.title, opening(part.text, SENTENCES))
    )
    fields = {"title": title, "text": text, "keyphrases": "; ".join(part.keyphrases)}
    items = (json.dumps(phrase, ensure_ascii=False) for phrase in part.keyphrases)
    heads = [f'{{"keyphrase": {item}, "category": "' for item in items]
    form = (f"[{heads[0]}", *(f'"}}, {head}' for head in heads[1:]), '"}]')
    return Request(
        prompts.messages("builder_system", "proposal", **fields), REPLY_TOKENS, form=form
    )


def categories(reply: Reply, phrases: Sequence[str]) -> dict[str, tuple[str | None, str | None]]:
    """Each phrase's goal and fault. A phrase that comes back in another form keeps its goal."""
    exact = dict(reversed(list(_pairs(spoken(reply.text)))))
    similar = {Words(phrase).key(): goal for phrase, goal in exact.items()}
    lost = "request failed" if reply.error else "dropped" if exact else "no usable JSON"
    found: dict[str, tuple[str | None, str | None]] = {}
    for phrase in phrases:
        if phrase in exact:
            found[phrase] = exact[phrase], None
        else:
            goal = similar.get(Words(phrase).key())
            found[phrase] = goal, "altered" if goal else lost
    return found


def _pairs(text: str) -> Iterator[tuple[str, str]]:
    """Every whole object, so that prose, a code fence or a cut-off end spoils no other."""
    decoder = json.JSONDecoder()
    for start in (i for i, character in enumerate(text) if character == "{"):
        with suppress(ValueError, KeyError, RecursionError):
            item = {key.lower(): cell for key, cell in decoder.raw_decode(text, start)[0].items()}
            phrase, goal = item["keyphrase"], item["category"]
            if isinstance(phrase, str) and isinstance(goal, str) and goal.isprintable():
                goal = " ".join(goal.lower().replace("_", " ").split())
                if has_words(goal) and len(goal) <= MAX_GOAL_CHARS:
                    yield phrase, goal
