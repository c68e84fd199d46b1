"""Validation scores after one pass over part of ACM-CR, for each width, rate and warm-up."""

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
TRIALS = [  # system, width, rate, warm-up
    ("tatrans", 128, 3e-3, 75),
    ("tatrans", 64, 4e-3, 100),
    ("tatrans", 128, 8e-3, 75),
    ("tatrans", 64, 1e-2, 100),
]


def trial(system: str, width: int, rate: float, warmup: int) -> str:
    torch.set_num_threads(1)
    training, valid = load_material("acm_cr", None, [], 0, documents=DOCUMENTS[width])
    changes = {"system": system, "width": width, "learning_rate": rate, "warmup_steps": warmup}
    own = {"decoder": "seq"} if system == "tatrans" else {"embedding": width}
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings.at("cpu", changes | own | {"epochs": 1})
        history = train(training, valid, settings, Path(folder))
        answers = kpnb.load(folder).predict([r.document for r in valid.instances], protocol="paper")
    table = exact.score_documents(valid.instances, predictions(answers), exact.Matching("raw"))
    loss, score = history.validations[-1]["loss"], exact.headlines(table)["present_f1@m"]
    return f"{changes}: {history.seconds:.0f} s, loss {loss:.3f}, present F1@M {score:.3f}"


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        for line in pool.map(trial, *zip(*TRIALS, strict=True)):
            print(line, flush=True)
