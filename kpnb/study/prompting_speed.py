"""`kpnb bench prompting`: one tree of tokens a document, against one `generate` call a goal."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

import kpnb
from kpnb.answering.model import Asking
from kpnb.chat.cache import ReplyCache
from kpnb.progress import say
from kpnb.schema import Instance
from kpnb.study.scaling import own_peak_gigabytes


def prompting(name: str, documents: Sequence[Sequence[Instance]]) -> dict[str, Any]:
    """Both sides draw K samples for each relevant goal, with the same weights and prompts."""
    model: Any = kpnb.load(name, settings={"judge": False})
    chat, network = model.chat, model.chat.network
    texts = [
        replace(rows[0].document, goals=[str(row.goal) for row in rows if row.relevant])
        for rows in documents
    ]
    with tempfile.TemporaryDirectory() as folder:
        chat.cache = ReplyCache(Path(folder, "empty.sqlite"))
        model.predict("Rain fell.", "weather")
        say("Timing kpnb.")
        start = time.perf_counter()
        model.predict(texts)
        seconds = {"kpnb": time.perf_counter() - start}
    peak, requests = own_peak_gigabytes(), model.requests(texts, Asking())[1].values()

    say("Timing generate, one call a goal.")
    network.set_attn_implementation("sdpa")
    torch.manual_seed(0)
    start = time.perf_counter()
    for request in requests:
        prompt = torch.tensor([chat.encode(request)], device=network.device)
        network.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=True,
            temperature=request.temperature,
            top_p=request.top_p,
            top_k=0,
            max_new_tokens=request.max_tokens,
            num_return_sequences=request.samples,
        ).cpu()
    seconds["generate"] = time.perf_counter() - start
    return {
        "model": name,
        "precision": str(chat.dtype),
        "goals": len(requests),
        "seconds": seconds,
        "speed_up": seconds["generate"] / seconds["kpnb"],
        "kpnb_peak_gb": peak,
    }
