"""Validation loss after one pass over part of ACM-CR, for each rate and warm-up."""

import tempfile
from pathlib import Path

import kpnb
from kpnb.data.labels import predictions
from kpnb.metrics import exact
from kpnb.tatrans.material import load_material
from kpnb.tatrans.settings import Settings
from kpnb.tatrans.training import train

DOCUMENTS = 9_600  # 300 steps
SEQ, GRU = {"decoder": "seq"}, {"system": "catseq"}
TRIALS = [(SEQ, 3e-3, 75), (SEQ, 8e-3, 75), (SEQ, 1e-3, 75), (SEQ, 3e-3, 10)]
TRIALS += [(GRU, 6e-3, 50), (GRU, 1.5e-2, 50), (GRU, 2e-3, 50)]

training, valid = load_material("acm_cr", None, [], 0, documents=DOCUMENTS)
for system, rate, warmup in TRIALS:
    changes = system | {"learning_rate": rate, "warmup_steps": warmup, "epochs": 1}
    with tempfile.TemporaryDirectory() as folder:
        history = train(training, valid, Settings.at("cpu", changes), Path(folder))
        answers = kpnb.load(folder).predict([r.document for r in valid.instances], protocol="paper")
    table = exact.score_documents(valid.instances, predictions(answers), exact.Matching("raw"))
    loss, score = history.validations[-1]["loss"], exact.headlines(table)["present_f1@m"]
    print(f"{changes}: loss {loss:.3f}, present F1@M {score:.3f}", flush=True)
