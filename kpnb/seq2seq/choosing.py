"""One answer from several that began with different tokens (minimum Bayes risk decoding).

Greedy decoding favours a likely first word, whatever follows it. Here the answer wins that agrees
most with all of them, weighted by their probabilities. Agreement is counted in stems, which gains
most of what a sentence encoder would, and needs none. `benchmarks/choosing.py` compares the two.
"""

import math
from collections.abc import Callable, Sequence

from kpnb.seq2seq.decoding import Branch
from kpnb.seq2seq.vocabulary import Vocabulary
from kpnb.text.stems import stems

Agreement = Callable[[Sequence[str], Sequence[str]], float]


def shared_stems(given: Sequence[str], wanted: Sequence[str]) -> float:
    """The F1 between the two sides' sets of stems."""
    a, b = ({stem for phrase in side for stem in stems(phrase)} for side in (given, wanted))
    return 2 * len(a & b) / max(1, len(a) + len(b))


def choose(
    branches: Sequence[Branch], vocabulary: Vocabulary, agreement: Agreement = shared_stems
) -> dict[str, float]:
    """Phrases with their scores. The two likeliest answers together are a candidate too."""
    ranked = sorted(branches, key=lambda branch: -branch.total)
    answers = [vocabulary.phrases(branch.tokens, branch.logs) for branch in ranked]
    if len(answers) < 2:
        return answers[0] if answers else {}
    weights = [math.exp(branch.total - ranked[0].total) for branch in ranked]

    def expected(candidate: dict[str, float]) -> float:
        scores = (agreement(list(candidate), list(answer)) for answer in answers)
        return sum(weight * score for weight, score in zip(weights, scores, strict=True))

    return max([*answers, answers[0] | answers[1] | answers[0]], key=expected)
