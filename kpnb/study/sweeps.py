"""MetaKP's sensitivity analysis, and the votes behind an answer. Neither calls a model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from kpnb.data.datasets import Labelled
from kpnb.data.labels import Prediction
from kpnb.metrics.encoders import Encoder
from kpnb.metrics.report import compare, document_sums, score_instances
from kpnb.metrics.resampling import interval, ratio
from kpnb.prompting.settings import Prompting
from kpnb.prompting.votes import ranking, selected
from kpnb.schema import Answer

THRESHOLDS = [step / 20 for step in range(21)]


def sweep(
    data: Labelled, by_length: Mapping[int, Sequence[Answer]], encoder: Encoder, base: Prompting
) -> pd.DataFrame:
    """K, τ and the context length, one at a time, each with its difference from the base.

    The base is the longest context with the K and τ of `base`.
    """
    gold, longest = [row for row in data.instances if row.relevant], by_length[max(by_length)]

    def scored(answers: Sequence[Answer], k: int, threshold: float) -> pd.DataFrame:
        given = [_revoted(answer, k, threshold) for answer in answers]
        return score_instances(gold, given, encoder, text=data.text)

    def settings() -> Iterator[tuple[str, float, pd.DataFrame]]:
        k, tau = base.samples, base.threshold
        yield from (("samples", n, scored(longest, n, tau)) for n in range(1, k + 1))
        yield from (("threshold", t, scored(longest, k, t)) for t in THRESHOLDS)
        yield from (("context_tokens", n, scored(own, k, tau)) for n, own in by_length.items())

    reference, rows = scored(longest, base.samples, base.threshold), []
    for setting, value, table in settings():
        for metric in ("semf1", "sr"):
            sums, change = document_sums(table, metric), compare(table, reference, metric)
            changes = [change[name] for name in ("value", "low", "high")]
            rows.append([setting, value, metric, ratio(sums), *interval(sums), *changes])
    columns = ["score", "low", "high", "change", "change_low", "change_high"]
    return pd.DataFrame(rows, columns=["setting", "value", "metric", *columns])


def _revoted(answer: Answer, k: int, threshold: float) -> Prediction:
    votes = selected(ranking(answer.samples, k, answer.cut), threshold)
    return replace(Prediction.of(answer), keyphrases=tuple(vote.phrase for vote in votes))


def vote_table(answers: Sequence[Answer], settings: Prompting, most: int = 6) -> pd.DataFrame:
    """Each answer's best candidates, and whether they were kept."""
    rows = []
    for answer in answers:
        votes = ranking(answer.samples, settings.samples, answer.cut)
        kept, names = selected(votes, settings.threshold), {"id": answer.id, "goal": answer.goal}
        rows += [names | vars(vote) | {"kept": vote in kept} for vote in votes[:most]]
    return pd.DataFrame(rows)
