"""Self-consistency (MetaKP, saliency): phrases that come often and early in the samples win.

With f the samples that hold a phrase and r the sum of its ranks there, its score is f² / (K r).
Unlike the paper's release, a repeat within a sample counts once, so no score exceeds 1.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from kpnb.prompting.replies import phrases


@dataclass(frozen=True)
class Vote:
    phrase: str
    frequency: int
    mean_rank: float
    score: float


def ranking(samples: Sequence[str], k: int, cut: Sequence[int] = ()) -> list[Vote]:
    """Of the first `k` samples, best first. `cut` lists those that the token limit ended."""
    ranks = defaultdict(list)
    for i, sample in enumerate(samples[:k]):
        for rank, phrase in enumerate(phrases(sample, cut=i in cut), 1):
            ranks[phrase].append(rank)
    votes = [
        Vote(phrase, len(own), sum(own) / len(own), len(own) ** 2 / (k * sum(own)))
        for phrase, own in ranks.items()
    ]
    return sorted(votes, key=lambda vote: -vote.score)


def selected(votes: Sequence[Vote], threshold: float) -> list[Vote]:
    """Those that reach the threshold, or else the best alone."""
    return [vote for vote in votes if vote.score >= threshold] or list(votes[:1])
