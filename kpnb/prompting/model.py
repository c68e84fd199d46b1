"""A chat model as a `Model` (MetaKP, prompting).

Departures from the paper: a model whose samples mostly refuse has abstained. Unless the protocol
is `paper`, relevance is judged on all that is read, not on five sentences, and phrases come back
in the document's spelling.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from kpnb.answering.model import Asking, Model, chunks, distinct
from kpnb.chat.base import Chat
from kpnb.chat.messages import Reply, Request, failure, spoken
from kpnb.chat.prompts import Prompts
from kpnb.data.documents import Entry
from kpnb.metrics.abstention import reply_abstains
from kpnb.prompting.replies import refuses
from kpnb.prompting.settings import Prompting
from kpnb.prompting.votes import ranking, selected
from kpnb.schema import Answer, Document, Read
from kpnb.storage import digest
from kpnb.text.mentions import Mentions, has_words
from kpnb.text.sentences import opening
from kpnb.text.spelling import as_generated, as_written

JUDGED_SENTENCES = 5
TITLE_TOKENS = 128
_PROMPT_TOKENS = 512  # of a model's window, kept for the template, the title and the goal

Key = tuple[int, str]  # a document's index and a goal


class PromptedModel(Model):
    _can_abstain = True
    _chunk_documents = 8

    def __init__(self, chat: Chat, settings: Prompting) -> None:
        self.chat, self.settings, self.prompts = chat, settings, Prompts(settings.prompts)
        values = settings.model_dump(exclude={"prompts", "concurrency"})
        self._identity = digest([chat.identity, values, self.prompts.templates])

    def __repr__(self) -> str:
        return f"<kpnb model: {self.chat.name}, {self.settings.method}>"

    def varied(self, **changes: object) -> "PromptedModel":
        """Other settings on the same chat model, which is not loaded again."""
        return PromptedModel(self.chat, self.settings.model_copy(update=changes))

    def estimate(self, entries: Iterable[Entry], asking: Asking) -> dict[str, int]:
        """The requests and tokens that the rows will take if every goal is judged relevant."""
        total: Counter[str] = Counter()
        for chunk in chunks(entries, self._chunk_documents):
            for requests in self.requests(list(map(self._seen, distinct(chunk, asking))), asking):
                total.update(self.chat.estimate(list(requests.values())))
        return dict(total)

    def _seen(self, document: Document) -> Document:
        tokens = self.settings.context_tokens
        if self.chat.window:
            room = self.chat.window - _PROMPT_TOKENS - self.settings.reply_tokens
            tokens = min(tokens, max(room, self.chat.window // 4))
        title = document.title[: self.chat.reach(document.title, TITLE_TOKENS)]
        return replace(
            document, title=title, text=document.text[: self.chat.reach(document.text, tokens)]
        )

    def requests(
        self, seen: Sequence[Document], asking: Asking
    ) -> tuple[dict[Key, Request], dict[Key, Request]]:
        """Those for the judgements, and those for the phrases. A text without words gets none."""
        settings, judgements, generations = self.settings, {}, {}
        for i, document in enumerate(seen):
            text = document.text
            judged = opening(text, JUDGED_SENTENCES) if asking.protocol == "paper" else text
            for goal in document.goals if has_words(document.title + text) else ():
                fields = {"title": document.title, "goal": goal}
                if settings.judge:
                    judgements[i, goal] = Request(
                        self.prompts.messages(
                            "relevance_system", "relevance", text=judged, **fields
                        ),
                        settings.judgement_tokens,
                        one_word=True,
                    )
                if settings.method != "relevance_only":
                    generations[i, goal] = Request(
                        self.prompts.messages(
                            "generation_system", "generation", text=text, **fields
                        ),
                        settings.reply_tokens,
                        1 if settings.method == "zero_shot" else settings.samples,
                        settings.temperature,
                        settings.top_p,
                        settings.seed,
                    )
        return judgements, generations

    def _answer(self, documents: Sequence[Document], asking: Asking) -> list[list[Answer]]:
        seen = list(map(self._seen, documents))
        judgements, generations = self.requests(seen, asking)
        answers = {}
        for i, document in enumerate(documents):
            read = Read(len(seen[i].text), len(document.text))
            for goal in document.goals:
                asked = (i, goal) in judgements or (i, goal) in generations
                answers[i, goal] = Answer(
                    "", goal, "answered" if asked else "abstained", None, [], read
                )
        for key, replies in self._ask(judgements).items():
            answers[key] = self._judged(answers[key], replies)
        going = ("answered",) if asking.abstain else ("answered", "abstained")
        found = self._ask({k: r for k, r in generations.items() if answers[k].status in going})
        mentions = {
            i: Mentions(documents[i].title, documents[i].text) for i in {i for i, _ in found}
        }
        for key, replies in found.items():
            answers[key] = self._voted(answers[key], replies, mentions[key[0]], asking)
        return [[answers[i, goal] for goal in d.goals] for i, d in enumerate(documents)]

    def _ask(self, requests: dict[Key, Request]) -> dict[Key, list[Reply]]:
        return dict(zip(requests, self.chat.ask(list(requests.values())), strict=True))

    def _judged(self, answer: Answer, replies: list[Reply]) -> Answer:
        if error := failure(replies, self.settings.judgement_tokens, "judgement_tokens"):
            return replace(answer, status="failed", error=error)
        said = spoken(replies[0].text)
        return replace(
            answer, status="abstained" if reply_abstains(said) else "answered", judgement=said
        )

    def _voted(
        self, answer: Answer, replies: list[Reply], mentions: Mentions, asking: Asking
    ) -> Answer:
        if error := failure(replies, self.settings.reply_tokens, "reply_tokens"):
            return replace(answer, status="failed", error=error)
        samples = [reply.text for reply in replies]
        cut = [i for i, reply in enumerate(replies) if reply.cut]
        threshold = 0 if self.settings.method == "zero_shot" else self.settings.threshold
        votes = selected(ranking(samples, len(samples), cut), threshold)
        spell = as_generated if asking.protocol == "paper" else as_written
        return replace(
            answer,
            status="abstained" if 2 * sum(map(refuses, samples)) > len(samples) else answer.status,
            keyphrases=spell({vote.phrase: vote.score for vote in votes}, mentions),
            samples=samples,
            cut=cut,
        )
