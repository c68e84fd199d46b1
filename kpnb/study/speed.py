"""`kpnb bench`: one encoding a document against one a goal, with the same weights and precision.

Both sides run once untimed, on one document. The baselines get the batching that suits them best,
so no ratio comes from padding.
"""

import random
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import torch

import kpnb
from kpnb.api import PEERS
from kpnb.chat.names import DEFAULT, is_chat
from kpnb.data.datasets import load_labelled
from kpnb.errors import InputError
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
from kpnb.study.converted import ctranslate2_rows
from kpnb.study.prompting_speed import prompting
from kpnb.study.scaling import own_peak_gigabytes, scaling

Documents = Sequence[Sequence[Instance]]


def measure(part: str | None, data: str, count: int | None, model_name: str) -> dict[str, Any]:
    result: dict[str, Any] = {"data": data, "hardware": describe()}
    if part == "prompting":
        name = DEFAULT if model_name == "default" else model_name
        if name.partition(":")[0] != "hf":
            raise InputError(f"kpnb bench prompting times an hf: model, which {name} is not.")
        documents = _chosen(data, "test", count or 2)
        return result | {part: {"documents": len(documents)} | prompting(name, documents)}
    if model_name.partition(":")[0] in PEERS or is_chat(model_name):
        raise InputError(f"kpnb bench times a fine-tuned model, which {model_name} is not.")
    count = count or 16
    if part == "scaling":
        return result | {part: scaling(model_name, load_labelled(data, "test").instances, count)}
    parts = {"training": ("train", _training), "prediction": ("test", _prediction)}
    for name, (split, timer) in parts.items():
        if part in (name, None):
            documents = _chosen(data, split, count)
            sizes = {"documents": len(documents), "rows": sum(map(len, documents))}
            result[name] = sizes | timer(kpnb.load(model_name), documents)
    return result


def _chosen(data: str, split: str, count: int) -> Documents:
    documents = by_document(gathered(load_labelled(data, split)).instances)
    return random.Random(0).sample(documents, min(count, len(documents)))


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
        add_adapter(network, vocabulary, settings.adapter_rank, dtype, settings.frozen_layers)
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
    peak = own_peak_gigabytes()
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
    texts, requests, limit = [], [], model.settings.target_tokens
    for rows in documents:
        document = replace(rows[0].document, goals=[str(row.goal) for row in rows])
        source, read = model.reader.start(document)
        texts.append(replace(document, text=document.text[:read]))
        requests.append(Request(source, [vocabulary.prefix(goal) for goal in document.goals]))

    def generate(some: list[Request]) -> None:
        generate_rows(network, vocabulary, some, abstain=True, target_tokens=limit)

    def encode(some: list[Request]) -> None:
        with autocast(network.device, model.dtype):
            forward.encode(network, [request.source for request in some])

    rates = {
        "kpnb": _rate("kpnb", model.predict, texts),
        "encoder_alone": _rate("the encoder alone", encode, requests),
        "generate": _rate("generate, one row a goal", generate, requests),
    }
    if model.dtype != torch.float32:
        network = deepcopy(network).float()
        rates["generate_fp32"] = _rate("generate in fp32", generate, requests)
    if find_spec("ctranslate2"):
        translate = ctranslate2_rows(network, vocabulary, limit)
        rates["ctranslate2_int8"] = _rate("CTranslate2 in int8", translate, requests)
    for peer in filter(find_spec, ("keybert", "yake")):
        rates[peer] = _rate(peer, kpnb.load(peer).predict, texts)
    return {
        "precision": str(model.dtype),
        "documents_per_second": rates,
        "speed_up": {name: rates["kpnb"] / rate for name, rate in rates.items() if name != "kpnb"},
    }
