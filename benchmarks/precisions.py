"""Speed and quality of a BART model in each number type, on KPBiomed validation data."""

import sys
import time
from dataclasses import replace

import pandas as pd
import torch

import kpnb
from kpnb.data.datasets import load_labelled
from kpnb.data.labels import predictions
from kpnb.metrics.encoders import DEFAULT_ENCODER, Encoder
from kpnb.metrics.report import headlines, score_instances
from kpnb.seq2seq import forward


def int8():
    model = kpnb.load(*sys.argv[1:], device="cpu", precision="fp32")
    layers = {torch.nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
    torch.ao.quantization.quantize_dynamic(model.network, layers, inplace=True)
    return model


def compiled():
    model = kpnb.load(*sys.argv[1:], device="cpu", precision="bf16")
    for layer in model.network.get_encoder().layers:
        layer.compile(dynamic=True)
    with torch.no_grad(), torch.autocast("cpu"):  # one document and several are compiled apart
        forward.encode(model.network, [[0] * 300, [0] * 200, [0] * 200])
    return model


MODELS = {
    "fp32": lambda: kpnb.load(*sys.argv[1:], device="cpu", precision="fp32"),
    "bf16": lambda: kpnb.load(*sys.argv[1:], device="cpu", precision="bf16"),
    "int8": int8,
    "bf16, compiled encoder": compiled,
}

valid, encoder, rows = load_labelled("kpbiomed", "valid"), Encoder(DEFAULT_ENCODER), {}
documents = [row.document for row in valid.instances]
for name, make in MODELS.items():
    start = time.perf_counter()
    model = make()
    model.predict([replace(documents[0], text=documents[0].text[:500])])
    ready = time.perf_counter()
    answers = model.predict(documents, abstain=False, protocol="paper")
    rate = valid.description["documents"] / (time.perf_counter() - ready)
    scores = headlines(score_instances(valid.instances, predictions(answers), encoder))
    rows[name] = {"seconds to start": ready - start, "documents a second": rate} | scores
    print(pd.DataFrame(rows).T.round(3).to_string(), flush=True)
