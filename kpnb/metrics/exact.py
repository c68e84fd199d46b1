"""Exact-match scores by the protocol of Chan et al. (2019): a row for each document, a summary."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from kpnb.data.labels import Prediction
from kpnb.errors import InputError, unknown
from kpnb.metrics.pairing import pair
from kpnb.metrics.resampling import RESAMPLES, SEED, interval, paired
from kpnb.schema import Instance
from kpnb.text.stems import stem, stems
from kpnb.text.words import UNKNOWN, is_chinese, phrase_words, position, title_words, words

SUBSETS = ("all", "present", "absent")
CUTS = ("5", "10", "m", "o")
MOST_PREDICTIONS = 200
HEADLINES = {
    "present_f1@5": "Present F1@5",
    "present_f1@m": "Present F1@M",
    "absent_f1@5": "Absent F1@5",
    "absent_f1@m": "Absent F1@M",
    "map": "MAP",
}
_INVALID = {",", ".", UNKNOWN}

Phrase = tuple[str, ...]


@dataclass(frozen=True)
class Matching:
    """The defaults are the published protocol."""

    text: str = "as-is"  # or "raw", which tokenises both sides first
    stemmed_references: bool = False
    padding: bool = True  # precision at k divides by k, however few the predictions
    count_empty: bool = True  # a document without references of a kind counts as 0 for that kind
    one_word_limit: bool = False  # keep only the first one-word prediction

    @property
    def signature(self) -> str:
        return (
            f"match:exact|text:{self.text}|stem:porter-nltk"
            f"{',references-as-given' * self.stemmed_references}|invalid:removed|"
            f"one-word:{'first' if self.one_word_limit else 'all'}|"
            f"precision:{'padded' if self.padding else 'unpadded'}|"
            f"empty-references:{'zero' if self.count_empty else 'skipped'}|f1:of-mean-p-and-r|"
            f"map:all@M|bootstrap:documents,{RESAMPLES},seed={SEED}|kpnb:{version('kpnb')}"
        )


def score_documents(
    gold: Sequence[Instance], predicted: Sequence[Prediction], matching: Matching
) -> pd.DataFrame:
    """Columns are named like `present_p@5`. A skipped document has no values for its subset."""
    rows = []
    for wanted, given in zip(gold, pair(gold, predicted), strict=True):
        row: dict[str, Any] = {"id": wanted.id, "status": given.status}
        for subset, (references, phrases) in subsets(wanted, given.keyphrases, matching).items():
            row |= {f"{subset}_references": len(references), f"{subset}_predictions": len(phrases)}
            hits = np.array([phrase in references for phrase in phrases], dtype=bool)
            for cut, k in zip(CUTS, (5, 10, len(phrases), len(references)), strict=True):
                values = _scores(
                    hits[:k], k if matching.padding else len(hits[:k]), len(references)
                )
                for name, value in values.items():
                    counts = references or matching.count_empty
                    row[f"{subset}_{name}@{cut}"] = value if counts else np.nan
        rows.append(row)
    return pd.DataFrame(rows)


def subsets(
    row: Instance, predicted: Sequence[str], matching: Matching
) -> dict[str, tuple[list[Phrase], list[Phrase]]]:
    """The stemmed references and predictions of each subset, in order and without repeats."""
    source, given = f"{row.title} {row.text}", predicted[:MOST_PREDICTIONS]
    wanted: Sequence[str] = row.keyphrases if row.relevant else ()
    if matching.text == "raw":
        chinese = is_chinese(row.title, row.text)
        source = " ".join(title_words(row.title, chinese) + words(row.text, chinese))
        wanted, given = ([" ".join(phrase_words(p, chinese)) for p in x] for x in (wanted, given))
    stemmer = str if matching.stemmed_references else stem
    references = _distinct([tuple(map(stemmer, phrase.lower().split())) for phrase in wanted])
    phrases = _distinct([stems(p) for p in given if _INVALID.isdisjoint(p.lower().split())])
    if matching.one_word_limit:
        later = [phrase for phrase in phrases if len(phrase) == 1][1:]
        phrases = [phrase for phrase in phrases if phrase not in later]
    occurs = partial(position, tokens=[" ".join(stems(source))])
    found = {"all": (references, phrases)}
    for subset, side in (("present", True), ("absent", False)):
        first, second = ([p for p in x if (occurs(p) >= 0) == side] for x in (references, phrases))
        found[subset] = first, second
    return found


def _distinct(phrases: list[Phrase]) -> list[Phrase]:
    return list(dict.fromkeys(filter(None, phrases)))


def _scores(hits: np.ndarray, divisor: int, references: int) -> dict[str, float]:
    precisions = hits.cumsum() / np.arange(1, len(hits) + 1)
    return {
        "p": hits.sum() / max(1, divisor),
        "r": hits.sum() / max(1, references),
        "ap": precisions[hits].sum() / max(1, references),
    }


def document_values(table: pd.DataFrame, metric: str) -> np.ndarray:
    """The two values of each counted document whose means give `metric`, by `corpus_score`."""
    names = (
        ["all_ap@m"] * 2 if metric == "map" else [metric.replace("_f1@", f"_{x}@") for x in "pr"]
    )
    if metric != "map" and ("_f1@" not in metric or names[0] not in table):
        raise unknown("metric", metric, HEADLINES)
    return table[names].dropna().to_numpy()


def corpus_score(values: np.ndarray) -> float:
    """The harmonic mean of two means. That of a mean with itself is the mean."""
    precision, recall = values.sum(0) / max(1, len(values))
    return float(2 * precision * recall / (precision + recall)) if precision + recall else 0.0


def headlines(table: pd.DataFrame) -> dict[str, float]:
    return {metric: corpus_score(document_values(table, metric)) for metric in HEADLINES}


def summarise(table: pd.DataFrame, matching: Matching) -> dict[str, Any]:
    """The headline scores with intervals, and all others under keys such as `absent_r@10`."""
    details: dict[str, float] = {}
    for subset in SUBSETS:
        for cut in CUTS:
            values = document_values(table, f"{subset}_f1@{cut}")
            each = 2 * values.prod(1) / np.maximum(values.sum(1), 1e-12)
            means = {"p": values[:, 0], "r": values[:, 1], "mean_f1": each}
            means["map"] = table[f"{subset}_ap@{cut}"].dropna().to_numpy()
            details[f"{subset}_f1@{cut}"] = corpus_score(values)
            details |= {
                f"{subset}_{k}@{cut}": float(v.sum()) / max(1, len(v)) for k, v in means.items()
            }
    counted = {metric: document_values(table, metric) for metric in HEADLINES}
    return {
        **headlines(table),
        "intervals": {m: list(interval(v, corpus_score)) for m, v in counted.items() if len(v)},
        **details,
        "counts": {
            "documents": len(table),
            "failed": int((table["status"] == "failed").sum()),
            **{
                f"without_{s}_references": int((table[f"{s}_references"] == 0).sum())
                for s in SUBSETS[1:]
            },
            **{
                f"{subset}_{side}": int(table[f"{subset}_{side}"].sum())
                for subset in SUBSETS[1:]
                for side in ("references", "predictions")
            },
        },
        "signature": matching.signature,
    }


def compare(first: pd.DataFrame, second: pd.DataFrame, metric: str) -> dict[str, float]:
    """The first system minus the second, on tables made from the same gold."""
    if first["id"].tolist() != second["id"].tolist():
        raise InputError("A paired test needs scores of the same rows, in the same order.")
    ours, theirs = document_values(first, metric), document_values(second, metric)
    return asdict(paired(ours, theirs, corpus_score))


def duplicate_rate(lists: Sequence[Sequence[str]]) -> float:
    """The share of all phrases whose stems repeat those of an earlier one of their document."""
    total = sum(map(len, lists))
    return 1 - sum(len(set(map(stems, phrases))) for phrases in lists) / total if total else 0.0
