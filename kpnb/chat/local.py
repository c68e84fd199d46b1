"""`hf:NAME`: a chat model in this process, with all of a document's samples in one batch."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from jinja2 import TemplateError
from safetensors import SafetensorError
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from kpnb.chat.base import Chat, Job, Keep
from kpnb.chat.forest import ATTENTION, ROOT, Tree, compute
from kpnb.chat.messages import Reply, Request
from kpnb.errors import InputError, first_line
from kpnb.hardware import choose_device, number_type
from kpnb.hub import hub_revision, quietly
from kpnb.options import Precision
from kpnb.storage import digest

CACHE_BYTES = 2e9  # of keys and values at once, unless one prompt needs more
TREE_TOKENS = 8192  # a node's attention costs as much as its whole tree
BLANK_TOKENS = 12
_BLANK_END = re.compile(r'["\\\x00-\x1f]')
_WHOLE_WORD = re.compile(r"[^<\w]*[^\W\d_]+[\W\d_]")  # `<` may open a reasoning block


@dataclass
class _Sample:
    key: str
    request: Request
    tree: Tree
    node: int
    draws: random.Random
    length: int  # of the reply, in tokens
    text: str
    tokens: list[int] = field(default_factory=list)  # of the reply, or of a form's open blank
    blanks: int = 0  # that are filled


class LocalChat(Chat):
    """The weights load at the first reply that the cache lacks."""

    def __init__(self, name: str, device: str, precision: Precision) -> None:
        super().__init__(str(Path(name).expanduser()) if name.startswith("~") else name)
        self._device = choose_device(device)
        self.dtype = number_type(precision, self._device)
        self._config = self._load(AutoConfig.from_pretrained).get_text_config()
        self.tokenizer = self._load(AutoTokenizer.from_pretrained)
        if not self.tokenizer.chat_template:
            raise InputError(f"{name} has no chat template. Choose an instruction-tuned model.")
        self.window = getattr(self._config, "max_position_embeddings", None)
        files = sorted(Path(self.name).glob("*")) if Path(self.name).is_dir() else []
        stamps = [[path.name, path.stat().st_size, path.stat().st_mtime_ns] for path in files]
        self.identity = digest(["hf", stamps or [name, hub_revision(name)], str(self.dtype)])
        added = self.tokenizer.added_tokens_decoder.values()
        controls = [re.escape(t.content) for t in added if t.special and len(t.content) > 1]
        self._controls = re.compile("|".join(controls) or "(?!)")

    def _load(self, loader: Callable[..., Any], **options: Any) -> Any:
        try:
            with quietly():
                return loader(self.name, **options)
        except (OSError, ValueError, SafetensorError) as error:
            raise InputError(f"Cannot load the model {self.name}: {first_line(error)}") from error

    @cached_property
    def network(self) -> Any:
        options = {"dtype": self.dtype, "attn_implementation": ATTENTION}
        return self._load(AutoModelForCausalLM.from_pretrained, **options).to(self._device).eval()

    def encode(self, request: Request) -> list[int]:
        """A space keeps a control token that a document spells out from acting as one."""
        messages = [
            {"role": role, "content": self._controls.sub(lambda m: f"{m[0][0]} {m[0][1:]}", text)}
            for role, text in request.messages
        ]
        try:
            prompt = self.tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, tokenize=False, enable_thinking=False
            )
        except TemplateError as error:
            raise InputError(f"{self.name} refuses the prompt: {first_line(error)}") from None
        return self.tokenizer.encode(prompt, add_special_tokens=False, verbose=False)

    def prompt_tokens(self, request: Request) -> int:
        return len(self.encode(request))

    def reach(self, text: str, tokens: int) -> int:
        start = text[: 32 * tokens]  # no need to tokenise a whole book
        options = {"add_special_tokens": False, "return_offsets_mapping": True, "verbose": False}
        offsets = self.tokenizer(start, **options)["offset_mapping"]
        return offsets[tokens][0] if len(offsets) > tokens else len(start)

    def _fetch(self, jobs: Sequence[Job], keep: Keep) -> None:
        """As many trees as fit in memory grow at once. A finished one makes room for the next."""
        config = self._config
        heads = config.num_attention_heads
        width = getattr(config, "head_dim", None) or config.hidden_size // heads
        width *= getattr(config, "num_key_value_heads", None) or heads
        room = CACHE_BYTES / (2 * config.num_hidden_layers * width * self.dtype.itemsize)
        live: list[_Sample] = []
        for samples in self._trees(jobs, keep, min(room, TREE_TOKENS)):
            while live and sum(t.size for t in {s.tree for s in live + samples}) > room:
                live = self._step(live, keep)
            live += samples
        while live:
            live = self._step(live, keep)

    def _trees(self, jobs: Sequence[Job], keep: Keep, room: float) -> Iterator[list[_Sample]]:
        """A prompt joins the tree before it if the tokens saved outweigh the wider attention."""
        tree = Tree()
        samples: list[_Sample] = []
        for job in jobs:
            request = job.request
            start = request.form[0] if request.form else ""
            prompt, opening = self.encode(request), self._tokens(start)
            if self.window and len(prompt) + request.max_tokens > self.window:
                error = f"The prompt and its reply do not fit the model's {self.window} tokens."
                keep(dict.fromkeys(job.keys, Reply(error=error)))
                continue
            shared = tree.shared(prompt)
            new = len(prompt) - shared + len(opening) + request.max_tokens * len(job.keys)
            dearer = new * len(tree.depths) > 4 * self._config.hidden_size * shared
            if samples and (dearer or tree.size + new > room):
                yield samples
                tree, samples, new = Tree(), [], new + shared
            node, tree.size = tree.extend(ROOT, prompt + opening), tree.size + new
            samples += [
                _Sample(key, request, tree, node, random.Random(key), len(opening), start)
                for key in job.keys
            ]
            self.usage.update(requests=1, prompt_tokens=len(prompt))
        if samples:
            yield samples

    @torch.inference_mode()
    def _step(self, live: list[_Sample], keep: Keep) -> list[_Sample]:
        """Draw one token for each sample, and return those that go on."""
        wanted: dict[Tree, set[int]] = {}
        for sample in live:
            wanted.setdefault(sample.tree, set()).add(sample.node)
        logits, going, replies = compute(self.network, wanted), [], {}
        for sample in live:
            token = draw(logits[sample.tree, sample.node], sample.request, sample.draws)
            tokens, ended = (self._filled if sample.request.form else self._free)(sample, token)
            sample.length += len(tokens)
            if ended or sample.length >= sample.request.max_tokens:
                replies[sample.key] = Reply(sample.text, cut=not ended)
                self.usage["reply_tokens"] += sample.length
            else:
                sample.node = sample.tree.extend(sample.node, tokens)
                going.append(sample)
        finished = wanted.keys() - {sample.tree for sample in going}
        self.usage["computed_tokens"] += sum(len(tree.depths) for tree in finished)
        for tree in finished:
            tree.release()
        if replies:
            keep(replies)
        return going

    def _free(self, sample: _Sample, token: int) -> tuple[list[int], bool]:
        """The tokens that the sample gains, and whether it has ended."""
        sample.tokens.append(token)
        sample.text = self.tokenizer.decode(sample.tokens, skip_special_tokens=True)
        whole = sample.request.one_word and bool(_WHOLE_WORD.match(sample.text))
        return [token], token in self._ends or whole

    def _filled(self, sample: _Sample, token: int) -> tuple[list[int], bool]:
        """Likewise in a form. A token that would close the blank gives way to the next piece."""
        blank = self.tokenizer.decode([*sample.tokens, token], skip_special_tokens=True)
        inside, *closed = _BLANK_END.split(blank, maxsplit=1)
        if not closed and token not in self._ends and len(sample.tokens) < BLANK_TOKENS:
            sample.tokens.append(token)
            return [token], False
        written = self.tokenizer.decode(sample.tokens, skip_special_tokens=True)
        sample.tokens, sample.blanks = [], sample.blanks + 1
        piece = sample.request.form[sample.blanks]
        sample.text += inside + piece
        ended = sample.blanks == len(sample.request.form) - 1
        return self._tokens(inside[len(written) :] + piece), ended

    @cached_property
    def _ends(self) -> set[int]:
        ends = self.network.generation_config.eos_token_id
        return {*(ends if isinstance(ends, list) else [ends]), self.tokenizer.eos_token_id}

    def _tokens(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)


def draw(logits: Tensor, request: Request, draws: random.Random) -> int:
    """Nucleus sampling by rejection, which needs no sort of the vocabulary."""
    if not request.temperature:
        return int(logits.argmax())
    chances = (logits / request.temperature).softmax(0)
    total = chances.cumsum(0, dtype=torch.float64)
    while True:
        token = int(torch.searchsorted(total, draws.random() * total[-1], right=True))
        if chances.where(chances > chances[token], 0).sum() < request.top_p:
            return token
