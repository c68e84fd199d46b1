"""One answer from the windows of a long document.

Each window is another chance to accept a goal by mistake, so the bar rises with their number:
`penalty * log(windows)` is taken off the model's margin and off the log-odds of relevance. With
one window, nothing changes. `benchmarks/merging.py` chooses the two constants.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from kpnb.seq2seq.choosing import choose
from kpnb.seq2seq.decoding import Continuation
from kpnb.seq2seq.vocabulary import Vocabulary

PENALTY = 1.5
SHARE = 0.5


@dataclass(frozen=True)
class Verdict:
    abstained: bool
    relevance: float
    phrases: dict[str, float]


def merge(
    windows: Sequence[Continuation],
    vocabulary: Vocabulary,
    *,
    penalty: float = PENALTY,
    share: float = SHARE,
) -> Verdict:
    """Keep the phrases whose votes, over the windows that pass, reach `share` of the winner's."""
    best = max(windows, key=lambda window: window.margin)
    if len(windows) == 1:
        return Verdict(best.abstained, best.relevance, choose(best.branches, vocabulary))
    bar = penalty * math.log(len(windows))
    votes: dict[str, list[float]] = defaultdict(list)
    for window in [window for window in windows if window.margin >= bar] or [best]:
        for phrase, probability in choose(window.branches, vocabulary).items():
            votes[phrase].append(probability)
    most = max(map(sum, votes.values()), default=0.0)
    phrases = {
        phrase: 1 - math.prod(1 - vote for vote in cast)
        for phrase, cast in votes.items()
        if sum(cast) >= share * most
    }
    relevance = max(window.relevance for window in windows)
    relevance /= relevance + (1 - relevance) * math.exp(bar)
    return Verdict(best.margin < bar, relevance, phrases)
