"""MetaKP's scores: a table with a row for each instance, then its summary or a comparison."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from itertools import groupby
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from kpnb.data.labels import Prediction
from kpnb.errors import InputError, unknown
from kpnb.metrics.abstention import abstention, per_goal
from kpnb.metrics.encoders import Encoder
from kpnb.metrics.pairing import pair
from kpnb.metrics.resampling import RESAMPLES, SEED, interval, paired, paired_t_test, ratio
from kpnb.metrics.semantic import cleaned, semantic
from kpnb.schema import Instance
from kpnb.text.tokens import normalise

SATISFIED = 0.6
THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
HEADLINES = {"semf1": "SemF1", "sr": "SR", "abstain_f1": "Abstain F1"}
_SEMANTIC = ("semp", "semr", "semf1", "semp@o", "semr@o", "semf1@o")
_Row = TypeVar("_Row", Instance, Prediction)


def score_instances(
    gold: Sequence[Instance],
    predicted: Sequence[Prediction],
    encoder: Encoder,
    *,
    text: str = "as-is",
) -> pd.DataFrame:
    """Irrelevant goals have no semantic scores. A failed answer counts as an abstention.

    With `text="raw"`, the phrases of both sides are first put in MetaKP's tokenised form.
    """
    pairs = list(zip(gold, pair(gold, predicted), strict=True))
    if text == "raw":
        pairs = [(_tokenised(g) if g.relevant else g, _tokenised(p)) for g, p in pairs]
    scored = [(g, p) for g, p in pairs if g.relevant and p.keyphrases]
    vectors = encoder.vectors(x for g, p in scored for x in cleaned([*g.keyphrases, *p.keyphrases]))
    rows = []
    for number, (_, group) in enumerate(groupby(pairs, lambda both: _document(both[0]))):
        for wanted, given in group:
            scores = [
                value if wanted.relevant else np.nan
                for oracle in (False, True)
                for value in semantic(
                    given.keyphrases * wanted.relevant, wanted.keyphrases, vectors, oracle=oracle
                )
            ]
            rows.append([number, wanted.id, wanted.goal, wanted.relevant, given.status, *scores])
    return pd.DataFrame(rows, columns=["document", "id", "goal", "relevant", "status", *_SEMANTIC])


def _tokenised(row: _Row) -> _Row:
    return replace(row, keyphrases=tuple(map(normalise, row.keyphrases)))


def _document(row: Instance) -> tuple[str, ...]:
    """Gold without text is grouped by id, which in MetaKP is `<document>mkp<counter>`."""
    return (row.title, row.text) if row.title or row.text else (row.id.rsplit("mkp", 1)[0],)


def document_sums(table: pd.DataFrame, metric: str) -> np.ndarray:
    """A headline score's numerator and denominator for each document."""
    abstained = table["status"] != "answered"
    if metric == "abstain_f1":
        top = 2 * (abstained & ~table["relevant"])
        bottom = top + (abstained == table["relevant"])
    else:
        top = table["semf1"] >= SATISFIED if metric == "sr" else table["semf1"].fillna(0)
        bottom = table["relevant"]
    parts = pd.DataFrame({"top": top, "bottom": bottom}, dtype=float)
    return parts.groupby(table["document"]).sum().to_numpy()


def headlines(table: pd.DataFrame) -> dict[str, float]:
    """SemF1, SR and Abstain F1, without those that are undefined."""
    values = {metric: ratio(document_sums(table, metric)) for metric in HEADLINES}
    return {metric: value for metric, value in values.items() if not np.isnan(value)}


def summarise(
    table: pd.DataFrame, encoder: str, *, text: str = "as-is", metrics: Collection[str] = HEADLINES
) -> dict[str, Any]:
    """The headline `metrics` with their details, as JSON holds them. An undefined one is None."""
    relevant = table[table["relevant"]]
    defined = {metric: value for metric, value in headlines(table).items() if metric in metrics}
    details: dict[str, Any] = {}
    if "semf1" in metrics:
        by_document = relevant.groupby("document")[list(_SEMANTIC)].mean().mean()
        details |= {name: _number(relevant[name].mean()) for name in _SEMANTIC if name != "semf1"}
        details["document_mean"] = {name: _number(value) for name, value in by_document.items()}
        details["sr_by_threshold"] = {
            cut: {str(t): _number((relevant[column] >= t).mean()) for t in THRESHOLDS}
            for cut, column in (("m", "semf1"), ("o", "semf1@o"))
        }
    if "abstain_f1" in metrics:
        labels = table["relevant"].tolist(), (table["status"] != "answered").tolist()
        details["abstention"] = abstention(*labels)
        details["abstention_per_goal"] = per_goal(table["goal"].tolist(), *labels)
    return {
        **{metric: defined.get(metric) for metric in HEADLINES},
        "intervals": {metric: list(interval(document_sums(table, metric))) for metric in defined},
        **details,
        "counts": {
            "documents": table["document"].nunique(),
            "instances": len(table),
            "relevant": len(relevant),
            "failed": int((table["status"] == "failed").sum()),
        },
        "signature": (
            f"encoder:{encoder}|text:{text}|cut:M|mean:instances|stem:porter-nltk,precision-only|"
            f"sr:>={SATISFIED}|abstain:pooled|bootstrap:documents,{RESAMPLES},seed={SEED}|"
            f"kpnb:{version('kpnb')}"
        ),
    }


def compare(first: pd.DataFrame, second: pd.DataFrame, metric: str) -> dict[str, float]:
    """The first system minus the second, on tables that one encoder made from the same gold."""
    if metric not in HEADLINES:
        raise unknown("metric", metric, HEADLINES)
    if metric != "abstain_f1":
        first, second = first[first["relevant"]], second[second["relevant"]]
    if first["id"].tolist() != second["id"].tolist():
        raise InputError("A paired test needs scores of the same rows, in the same order.")
    result = asdict(paired(document_sums(first, metric), document_sums(second, metric)))
    if metric != "abstain_f1":  # a pooled F1 has no value for each instance
        sides = [table["semf1"].to_numpy() for table in (first, second)]
        a, b = ((side >= SATISFIED) * 1.0 if metric == "sr" else side for side in sides)
        result["t_test_p"] = paired_t_test(a, b)
    return result


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
