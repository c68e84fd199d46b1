"""SemP, SemR and SemF1 of one instance, as MetaKP's scorer computes them.

A prediction that stem-matches a reference scores 1; recall has no such shortcut. Departures from
that scorer: an empty output scores 0, and phrases are lower-cased before repeats are removed.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kpnb.text.stems import stems


class Semantic(NamedTuple):
    precision: float
    recall: float
    f1: float


def cleaned(phrases: Sequence[str]) -> list[str]:
    """Phrases as they are embedded: trimmed, in lower case, without blanks."""
    return [phrase.strip().lower() for phrase in phrases if phrase.strip()]


def semantic(
    predictions: Sequence[str],
    references: Sequence[str],
    vectors: Mapping[str, np.ndarray],
    *,
    oracle: bool = False,
) -> Semantic:
    """Scores at M, or at O with `oracle`. `vectors` has a unit vector for each cleaned phrase."""
    predicted, wanted = cleaned(predictions), cleaned(references)
    if oracle:
        predicted = predicted[: len(wanted)]
    predicted, wanted = list(dict.fromkeys(predicted)), list(dict.fromkeys(wanted))
    if not predicted or not wanted:
        return Semantic(0.0, 0.0, 0.0)
    rows, columns = (np.array([vectors[p] for p in side], float) for side in (predicted, wanted))
    cosines = (rows @ columns.T).clip(0, 1)
    wanted_stems = set(map(stems, wanted))
    matched = [stems(phrase) in wanted_stems for phrase in predicted]
    precision = float(np.where(matched, 1.0, cosines.max(1)).mean())
    recall = float(cosines.max(0).mean())
    total = precision + recall
    return Semantic(precision, recall, 2 * precision * recall / total if total else 0.0)
