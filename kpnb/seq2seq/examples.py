"""Training examples and which of their tokens carry a loss (MetaKP, multi-task fine-tuning).

Departures from the paper:
- Keyphrases are put in the documents' text form. The release leaves many training keyphrases
  untokenised (`pentraxin-3`), which a model cannot copy from a tokenised document.
- The relevance-only loss has a term against `<n/a>` on relevant goals. Masking all their tokens
  would leave nothing to oppose it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kpnb.schema import Instance, by_document
from kpnb.seq2seq.reading import Reader
from kpnb.seq2seq.settings import Objective
from kpnb.seq2seq.vocabulary import SEPARATOR, Vocabulary
from kpnb.text.tokens import normalise

NO_LOSS = -100
ANY_BUT_NOT_APPLICABLE = -1


@dataclass(frozen=True)
class Target:
    """Decoder inputs, and for each the token that should follow it."""

    inputs: list[int]
    labels: list[int]


@dataclass(frozen=True)
class Example:
    """A document with the targets of all its goals."""

    source: list[int]
    targets: list[Target]

    @property
    def label_count(self) -> int:
        return sum(label != NO_LOSS for target in self.targets for label in target.labels)

    @property
    def token_count(self) -> int:
        return len(self.source) + sum(len(target.inputs) for target in self.targets)

    def shortened(self, tokens: int) -> "Example":
        """The same targets with only the start of the source, and its end token."""
        return replace(self, source=[*self.source[:-1][: tokens - 1], self.source[-1]])


def build_examples(
    instances: Sequence[Instance],
    vocabulary: Vocabulary,
    objective: Objective,
    *,
    source_tokens: int,
    target_tokens: int,
) -> list[Example]:
    """One example for each document that has something to learn from."""
    examples, reader = [], Reader(vocabulary, source_tokens)
    for rows in by_document(instances):
        targets = [_target(r, vocabulary, objective, target_tokens) for r in _rows(rows, objective)]
        if targets:
            examples.append(Example(reader.start(rows[0].document)[0], targets))
    return examples


def _rows(rows: Sequence[Instance], objective: Objective) -> Sequence[Instance]:
    relevant = [row for row in rows if row.relevant]
    if objective == "no_goal":
        phrases = tuple(phrase for row in relevant for phrase in row.keyphrases)
        return [replace(rows[0], goal=None, keyphrases=phrases)] if phrases else []
    return relevant if objective == "keyphrase_only" else rows


def _target(row: Instance, vocabulary: Vocabulary, objective: Objective, limit: int) -> Target:
    prefix = vocabulary.prefix(row.goal)
    masked = [NO_LOSS] * (len(prefix) - 1)
    if row.relevant and objective == "relevance_only":
        return Target(prefix, [*masked, ANY_BUT_NOT_APPLICABLE])
    answer = [vocabulary.not_applicable]
    if row.relevant:
        phrases = dict.fromkeys(normalise(p.replace(SEPARATOR, ",")) for p in row.keyphrases)
        answer = vocabulary.encode(f" {SEPARATOR} ".join(phrases))[: max(1, limit - len(prefix))]
    trains_prefix = objective == "all_tokens" or (objective == "relevant_goals" and row.relevant)
    return Target(
        [*prefix, *answer], [*(prefix[1:] if trains_prefix else masked), *answer, vocabulary.end]
    )
