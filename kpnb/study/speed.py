"""`kpnb bench`: one encoding a document against one a goal, with the same weights and precision.

Both sides run once untimed, on one document. The baselines get the batching that suits them best,
so no ratio comes from padding.
"""

import random
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

import kpnb
from kpnb.data.datasets import load_labelled
from kpnb.hardware import autocast, describe
from kpnb.progress import say
from kpnb.schema import Instance, by_document
from kpnb.seq2seq import forward
from kpnb.seq2seq.decoding import Request
from kpnb.seq2seq.examples import Example, build_examples
from kpnb.seq2seq.loss import PackedLoss
from kpnb.seq2seq.material import gathered
from kpnb.seq2seq.network import add_adapter, load_network
from kpnb.seq2seq.row_by_row import RowByRowLoss, generate_rows

Documents = Sequence[Sequence[Instance]]


def measure(part: str | None, data: str, count: int, model_name: str) -> dict[str, Any]:
    parts = {"training": ("train", _training), "prediction": ("test", _prediction)}
    result: dict[str, Any] = {"data": data, "hardware": describe()}
    for name, (split, timer) in parts.items():
        if part in (name, None):
            documents = by_document(gathered(load_labelled(data, split)).instances)
            documents = random.Random(0).sample(documents, min(count, len(documents)))
            sizes = {"documents": len(documents), "rows": sum(map(len, documents))}
            result[name] = sizes | timer(kpnb.load(model_name), documents)
    return result


def _rate(label: str, work: Callable[[Any], object], items: Sequence[Any]) -> float:
    """Documents a second."""
    say(f"Timing {label}.")
    work(items[:1])
    start = time.perf_counter()
    work(items)
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return len(items) / (time.perf_counter() - start)


def _training(model: Any, documents: Documents) -> dict[str, Any]:
    """Whole steps of four documents at full length: forward, backward and the update."""
    settings, dtype, device = model.settings, model.dtype, model.network.device
    network, vocabulary = load_network(settings.base_model, dropout=settings.dropout)
    if settings.adapter_rank:
        add_adapter(network, vocabulary, settings.adapter_rank, dtype)
    network.to(device).train()
    optimiser = torch.optim.AdamW([w for w in network.parameters() if w.requires_grad], 1e-6)
    examples = build_examples(
        [row for rows in documents for row in rows],
        vocabulary,
        settings.objective,
        source_tokens=settings.source_tokens,
        target_tokens=settings.target_tokens,
    )

    def steps(loss: PackedLoss, pass_size: int) -> Callable[[list[Example]], None]:
        def work(some: list[Example]) -> None:
            for start in range(0, len(some), 4):
                for i in range(start, min(start + 4, len(some)), pass_size):
                    loss(some[i : i + pass_size]).backward()
                optimiser.step()
                optimiser.zero_grad()

        return work

    arguments = network, vocabulary.not_applicable, dtype
    packed = _rate("packed training", steps(PackedLoss(*arguments), 4), examples)
    peak = _peak_gigabytes()
    rows = _rate("training row by row", steps(RowByRowLoss(*arguments), 1), examples)
    return {
        "precision": str(dtype),
        "documents_per_second": {"packed": packed, "row_by_row": rows},
        "speed_up": packed / rows,
        "packed_peak_gb": peak,
    }


def _prediction(model: Any, documents: Documents) -> dict[str, Any]:
    """kpnb's time includes raw-text handling; the baselines' does not. All read one window."""
    vocabulary, network = model.vocabulary, model.network
    texts, requests = [], []
    for rows in documents:
        document = replace(rows[0].document, goals=[str(row.goal) for row in rows])
        source, read = model.reader.start(document)
        texts.append(replace(document, text=document.text[:read]))
        requests.append(Request(source, [vocabulary.prefix(goal) for goal in document.goals]))

    def generate(some: list[Request]) -> None:
        limit = model.settings.target_tokens
        generate_rows(network, vocabulary, some, abstain=True, target_tokens=limit)

    def encode(some: list[Request]) -> None:
        with autocast(network.device, model.dtype):
            forward.encode(network, [request.source for request in some])

    rates = {
        "kpnb": _rate("kpnb", model.predict, texts),
        "encoder_alone": _rate("the encoder alone", encode, requests),
        "generate": _rate("generate, one row a goal", generate, requests),
    }
    return {
        "precision": str(model.dtype),
        "documents_per_second": rates,
        "speed_up": rates["kpnb"] / rates["generate"],
    }


def _peak_gigabytes() -> float | None:
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
