"""The interface of a chat back end. Caching and counting are the same for all."""

import warnings
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from kpnb.chat.cache import ReplyCache, default_path
from kpnb.chat.messages import Reply, Request
from kpnb.storage import digest


@dataclass(frozen=True)
class Job:
    """The samples of a request that the cache lacks. Each has a key, from which it is seeded."""

    request: Request
    keys: list[str]


Keep = Callable[[dict[str, Reply]], None]


class Chat(ABC):
    identity: str  # all that the back end itself adds to a reply
    window: int | None = None  # the tokens that a prompt and its reply may take, if known

    def __init__(self, name: str) -> None:
        self.name, self.cache = name, ReplyCache(default_path())
        self.usage: Counter[str] = Counter()
        self.notes: dict[str, None] = {}

    def ask(self, requests: Sequence[Request]) -> list[list[Reply]]:
        """The samples of each request. A reply is stored as soon as it arrives."""
        found, jobs = self._look_up(requests)
        self.usage["cached_replies"] += len(found)

        def keep(replies: dict[str, Reply]) -> None:
            self.cache.put(replies)
            found.update(replies)

        if jobs:
            self._fetch(jobs, keep)
        for note in dict.fromkeys(note for reply in found.values() for note in reply.notes):
            if note not in self.notes:
                self.notes[note] = None
                warnings.warn(note, stacklevel=1)
        return [[found[key] for key in self._keys(request)] for request in requests]

    def estimate(self, requests: Sequence[Request]) -> Counter[str]:
        """What `ask` would cost, if the server gives all of a request's samples at once."""
        found, jobs = self._look_up(requests)
        return Counter(
            requests=len(jobs),
            prompt_tokens=sum(self.prompt_tokens(job.request) for job in jobs),
            most_reply_tokens=sum(job.request.max_tokens * len(job.keys) for job in jobs),
            cached_replies=len(found),
        )

    def record(self) -> dict[str, object]:
        """For a run: what this process used, and how the replies differ from what was asked."""
        return {"usage": dict(self.usage), "notes": list(self.notes)}

    def summary(self) -> str:
        counts = (f"{n:,} {name.replace('_', ' ')}" for name, n in self.usage.items() if n)
        return f"{self.name}: {', '.join(counts) or 'no requests'}."

    def _keys(self, request: Request) -> list[str]:
        """A key leaves out the number of samples, so that asking for more reuses the first."""
        common = digest([self.identity, asdict(request) | {"samples": None}])
        return [digest([common, i]) for i in range(request.samples)]

    def _look_up(self, requests: Sequence[Request]) -> tuple[dict[str, Reply], list[Job]]:
        keys = {request: self._keys(request) for request in requests}
        found = self.cache.get(key for own in keys.values() for key in own)
        jobs = [Job(request, [k for k in own if k not in found]) for request, own in keys.items()]
        return found, [job for job in jobs if job.keys]

    @abstractmethod
    def _fetch(self, jobs: Sequence[Job], keep: Keep) -> None:
        """Call `keep` with a reply for every key."""

    @abstractmethod
    def prompt_tokens(self, request: Request) -> int: ...

    @abstractmethod
    def reach(self, text: str, tokens: int) -> int:
        """How many of the text's characters fit in that many tokens."""
