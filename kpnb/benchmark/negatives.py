"""Irrelevant goals (MetaKP, negative sampling): far from a relevant goal, and about as frequent.

The `paper` variant ranks the pool by its distance from each relevant goal. The `release` variant
ranks it once for a document, and first bars generic goals.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from kpnb.metrics.encoders import Encoder
from kpnb.schema import NOT_APPLICABLE, Instance

Variant = Literal["paper", "release"]
_GENERIC = ("topic", "concept", "individual", "location", "event", "organization")
_GENERIC_PARTS = (
    *("subject", "domain", "knowledge", "study", "topic of interest", "concepts/topics"),
    *("concept & topic", "concepts/principles", "concept and principle"),
)


def with_negatives(
    documents: Sequence[Sequence[Instance]], encoder: Encoder, variant: Variant, seed: int
) -> list[Instance]:
    """Each document's n rows and then n irrelevant ones, or fewer if the pool has too few."""
    counts = Counter(str(row.goal) for rows in documents for row in rows)
    vectors = encoder.vectors(counts)
    pool = sorted(goal for goal in counts if variant == "paper" or not _generic(goal))
    places = {goal: i for i, goal in enumerate(pool)}
    matrix, weights = np.array([vectors[g] for g in pool]), np.array([counts[g] for g in pool])
    left, generator, result = weights.copy(), np.random.default_rng(seed), []
    for rows in documents:
        goals, drawn = [str(row.goal) for row in rows], []
        free = np.ones(len(pool), bool)
        free[[places[goal] for goal in goals if goal in places]] = False
        anchors = np.array([vectors[goal] for goal in goals])
        for cosines in _cosines(anchors, matrix, variant) if pool else ():
            far = free & _far_half(cosines, variant)
            capped = far & (left > 0)
            if (choices := np.flatnonzero(capped if capped.any() else far)).size:
                i = generator.choice(choices, p=weights[choices] / weights[choices].sum())
                free[i], left[i] = False, left[i] - 1
                drawn.append(replace(rows[0], goal=pool[i], keyphrases=(NOT_APPLICABLE,)))
        result += [replace(row, id=f"{row.id}mkp{n}") for n, row in enumerate([*rows, *drawn], 1)]
    return result


def _generic(goal: str) -> bool:
    return goal in _GENERIC or any(part in goal for part in _GENERIC_PARTS)


def _cosines(anchors: np.ndarray, pool: np.ndarray, variant: Variant) -> np.ndarray:
    """(relevant goals, pool)"""
    cosines = anchors @ pool.T
    return cosines if variant == "paper" else np.broadcast_to(cosines.mean(0), cosines.shape)


def _far_half(cosines: np.ndarray, variant: Variant) -> np.ndarray:
    if variant == "release":
        return cosines <= np.median(cosines)
    return np.isin(np.arange(len(cosines)), cosines.argsort(kind="stable")[: len(cosines) // 2])
