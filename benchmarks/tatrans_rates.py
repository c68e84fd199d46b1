"""Validation scores after one pass over part of ACM-CR, for the choice of `cpu` settings."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch

import kpnb
from kpnb.data.labels import predictions
from kpnb.metrics import exact
from kpnb.tatrans.material import load_material
from kpnb.tatrans.settings import Settings
from kpnb.tatrans.training import train

DOCUMENTS = {128: 9_600, 64: 19_200}  # by width, for about the same time
SEQ = {"decoder": "seq", "width": 64, "heads": 4, "warmup_steps": 100}
SEQ |= {"order": "given", "neighbours": False}
GRU = {"system": "catseq", "width": 64, "embedding": 64, "warmup_steps": 50}
FIRST = {"order": "present_first"}
TRIALS = [
    SEQ | {"learning_rate": 3e-3, "width": 128, "warmup_steps": 75},
    SEQ | {"learning_rate": 8e-3, "width": 128, "warmup_steps": 75},
    SEQ | {"learning_rate": 4e-3},
    SEQ | {"learning_rate": 1e-2},
    SEQ | FIRST | {"learning_rate": 7e-3},
    SEQ | FIRST | {"learning_rate": 7e-3, "heads": 2, "warmup_steps": 30},
    SEQ | FIRST | {"learning_rate": 7e-3, "heads": 2, "neighbours": True},
    GRU | FIRST | {"learning_rate": 6e-3},
    GRU | FIRST | {"learning_rate": 1.5e-2},
]


def trial(changes: dict) -> str:
    torch.set_num_threads(1)
    training, valid = load_material("acm_cr", None, [], 0, documents=DOCUMENTS[changes["width"]])
    with tempfile.TemporaryDirectory() as folder:
        history = train(training, valid, Settings.at("cpu", changes | {"epochs": 1}), Path(folder))
        answers = kpnb.load(folder).predict([r.document for r in valid.instances], protocol="paper")
    table = exact.score_documents(valid.instances, predictions(answers), exact.Matching("raw"))
    loss, score = history.validations[-1]["loss"], exact.headlines(table)["present_f1@m"]
    return f"{changes}: {history.seconds:.0f} s, loss {loss:.3f}, present F1@M {score:.3f}"


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        for line in pool.map(trial, TRIALS):
            print(line, flush=True)
