"""`openai:NAME`: OpenAI's chat completions, or those of any compatible server.

Servers differ in what they accept. A refused parameter is renamed or dropped once, and every reply
then carries a note that says so. Timeouts and retries are the `openai` package's.
"""

import os
import re
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cached_property
from typing import Any

import openai

from kpnb.chat.base import Chat, Job, Keep
from kpnb.chat.messages import Reply, Request
from kpnb.errors import InputError, first_line
from kpnb.storage import digest

BYTES_A_TOKEN = 4  # a server does not say which tokeniser it has
RETRIES = 4
FAILURES_IN_A_ROW = 32  # then the fault is not in one request
_OPTIONAL = ("temperature", "top_p", "seed")
_QUOTA = "insufficient_quota"


class RemoteChat(Chat):
    def __init__(self, name: str, concurrency: int) -> None:
        super().__init__(name)
        self._address = (os.getenv("OPENAI_BASE_URL") or "").strip().rstrip("/")
        self._key = (os.getenv("OPENAI_API_KEY") or "").strip()
        self.identity = digest(["openai", self._address, name])
        self._concurrency, self._lock = concurrency, threading.Lock()
        self._refused: frozenset[str] = frozenset()
        self._failures = 0

    @cached_property
    def _client(self) -> openai.OpenAI:
        if not self._key and not self._address:
            raise InputError("Set OPENAI_API_KEY, or OPENAI_BASE_URL for another server.")
        if not re.fullmatch(r"[!-~]*", self._key):
            raise InputError("OPENAI_API_KEY has a space or a character that no key has.")
        if self._address and not re.match(r"https?://\S+$", self._address, re.IGNORECASE):
            raise InputError("OPENAI_BASE_URL has to start with http:// or https://.")
        return openai.OpenAI(
            api_key=self._key or "none",
            base_url=self._address or "https://api.openai.com/v1",
            max_retries=RETRIES,
            http_client=openai.DefaultHttpxClient(event_hooks={"response": [_no_retry_on_quota]}),
        )

    def prompt_tokens(self, request: Request) -> int:
        return sum(4 + len(content.encode()) // BYTES_A_TOKEN for _, content in request.messages)

    def reach(self, text: str, tokens: int) -> int:
        size = tokens * BYTES_A_TOKEN
        return len(text[:size].encode()[:size].decode(errors="ignore"))

    def _fetch(self, jobs: Sequence[Job], keep: Keep) -> None:
        client, stop = self._client, threading.Event()

        def work(job: Job) -> None:
            keys = job.keys
            try:
                while keys and not stop.is_set():  # a server may give fewer choices than asked
                    replies = self._replies(client, job.request, keys)
                    keep(dict(zip(keys, replies, strict=False)))
                    keys = keys[len(replies) :]
            except BaseException:
                stop.set()
                raise

        with ThreadPoolExecutor(self._concurrency) as pool:
            try:
                for future in as_completed([pool.submit(work, job) for job in jobs]):
                    future.result()
            finally:
                stop.set()

    def _replies(self, client: openai.OpenAI, request: Request, keys: list[str]) -> list[Reply]:
        """At least one reply: those of one request, or a failure for every key."""
        refused = self._refused
        while True:
            sent = self._parameters(request, keys, refused)
            try:
                response = client.chat.completions.create(**sent)
                replies = [
                    _reply(choice, request, refused, response) for choice in response.choices
                ]
                usage = response.usage
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                if not (culprit := _culprit(str(error), sent)):
                    return self._failed(self._said(error), keys)
                refused |= {culprit}
                continue
            except openai.APIError as error:
                self._stop_if_hopeless(error)
                return self._failed(self._said(error), keys)
            except (AttributeError, TypeError, ValueError):  # the client does not validate
                replies = []
            if not replies:
                return self._failed("The server's reply is not a chat completion.", keys)
            with self._lock:
                self._refused, self._failures = self._refused | refused, 0
                self.usage["requests"] += 1
                self.usage["prompt_tokens"] += getattr(usage, "prompt_tokens", 0) or 0
                self.usage["reply_tokens"] += getattr(usage, "completion_tokens", 0) or 0
            return replies

    def _parameters(self, request: Request, keys: list[str], refused: frozenset[str]) -> Any:
        # The old name goes first: its refusal is loud, while neglect of the new one is silent.
        limit = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
        # Some servers would read `<|im_end|>` in a document as the end of the message.
        messages = [
            {"role": r, "content": text.replace("<|", "< |")} for r, text in request.messages
        ]
        sent = {"model": self.name, "messages": messages, limit: request.max_tokens}
        sent |= {"temperature": request.temperature}
        if request.temperature:
            sent |= {"top_p": request.top_p, "seed": int(keys[0][:7], 16)}
        if len(keys) > 1:
            sent |= {"n": len(keys)}
        return {name: value for name, value in sent.items() if name not in refused}

    def _stop_if_hopeless(self, error: openai.APIError) -> None:
        if _QUOTA in (error.code, error.type):
            raise InputError(
                "The account's quota is used up. The replies so far are kept, and the same "
                "command resumes."
            ) from None
        unreachable = type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout")
        if unreachable or getattr(error, "status_code", 0) in (401, 403, 404):
            hint = f"Check OPENAI_BASE_URL, OPENAI_API_KEY and the name {self.name!r}."
            raise InputError(f"{self._said(error)} {hint}") from None

    def _failed(self, message: str, keys: list[str]) -> list[Reply]:
        with self._lock:
            self.usage["failed_requests"] += 1
            self._failures += 1
            if self._failures >= FAILURES_IN_A_ROW:
                self._failures = 0
                raise InputError(
                    f"{FAILURES_IN_A_ROW} requests in a row failed. {message}"
                ) from None
        return [Reply(error=message)] * len(keys)

    def _said(self, error: openai.APIError) -> str:
        """A server may echo the key, whole or with its middle starred out."""
        said = first_line(error).replace(self._key or "\0", "[key]")
        return "The request failed: " + re.sub(r"\S*\*{4}\S*", "[key]", said)[:300]


def _no_retry_on_quota(response: Any) -> None:
    """The client would retry an exhausted quota like any other 429, but it obeys this header."""
    if response.status_code == 429 and _QUOTA.encode() in response.read():
        response.headers["x-should-retry"] = "false"


def _culprit(message: str, sent: dict[str, Any]) -> str | None:
    """The parameter that a refusal is about. One of `n` often does not name it."""
    if "max_tokens" in sent and "max_completion_tokens" in message:
        return "max_tokens"
    named = [name for name in _OPTIONAL if re.search(rf"\b{name}\b", message, re.IGNORECASE)]
    return next((name for name in [*named, "n"] if name in sent), None)


def _reply(choice: Any, request: Request, refused: frozenset[str], response: Any) -> Reply:
    notes = [
        f"The server refuses {name}, so its own is used." for name in _OPTIONAL if name in refused
    ]
    if "max_tokens" in refused:
        notes.append("The server refuses max_tokens, so max_completion_tokens is sent.")
    prompt = " ".join(content for _, content in request.messages)
    fewest = max(len(prompt.split()), len(prompt.encode()) // 6)
    if fewest > 200 and 0 < (getattr(response.usage, "prompt_tokens", 0) or 0) < 0.9 * fewest:
        notes.append(
            "The server counts far fewer prompt tokens than were sent, so it may cut prompts "
            "short. Enlarge its context, or lower context_tokens."
        )
    text = (choice.message.content or "").encode(errors="replace").decode()
    return Reply(text, choice.finish_reason == "length", tuple(notes))
