"""The papers' findings, each with the evidence of our runs and the verdict that follows from it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kpnb.metrics import exact, report
from kpnb.report import systems as s
from kpnb.report.markdown import NOT_RUN, gap, table
from kpnb.report.shelf import DATA_NAMES, Shelf, System

NEGLIGIBLE = 0.02  # of SemF1
_METRICS = report.HEADLINES | exact.HEADLINES


class Finding(NamedTuple):
    evidence: str
    outcomes: Sequence[bool] = ()

    @property
    def verdict(self) -> str:
        if not self.outcomes:
            return "untested"
        return "held" if all(self.outcomes) else "in part" if any(self.outcomes) else "failed"


_LACKING = Finding(NOT_RUN.capitalize())


def claims_table(shelf: Shelf) -> str:
    rows = [
        [f"{paper}: {claim}", f"**{finding.verdict}**", finding.evidence]
        for paper, claims in (("MetaKP", _metakp), ("TAtrans", _tatrans))
        for claim, finding in claims(shelf)
    ]
    return table(["Claim", "Verdict", "Our evidence"], rows, words=3)


def beats(
    shelf: Shelf, first: System, others: Sequence[System], data: Sequence[str], metric: str
) -> Finding:
    """It counts as beating where the interval of the paired difference lies above 0."""
    lines, outcomes = [], []
    for other in others:
        for name in data:
            if (difference := shelf.difference(first, other, name, metric)) is None:
                return _LACKING
            against = f" against `{other.run}`" * (len(others) > 1)
            lines.append(f"{_METRICS[metric]} on {DATA_NAMES[name]}{against}: {gap(difference)}")
            outcomes.append(difference["low"] > 0)
    return Finding("<br>".join(lines), outcomes)


def _metakp(shelf: Shelf) -> Iterator[tuple[str, Finding]]:
    inside, outside = s.METAKP_DATA[:1], s.METAKP_DATA[1:]
    yield (
        "a model that sees the goal beats one that does not",
        beats(shelf, s.KEYPHRASE_ONLY, [s.NO_GOAL], s.METAKP_DATA, "semf1"),
    )
    yield "a fine-tuned model's Abstain F1 is above 0.85", _abstains(shelf)
    yield "one model does both tasks as well as two", Finding("Our runs differ in their training")
    yield "larger fine-tuned models do better", Finding("Our two models differ in their data")
    yield (
        "self-consistency beats one reply",
        beats(shelf, s.VOTED, [s.ZERO_SHOT], s.METAKP_DATA, "semf1"),
    )
    yield (
        "fine-tuning beats prompting in its domain",
        beats(shelf, s.BART, [s.VOTED], inside, "semf1"),
    )
    yield (
        "prompting beats fine-tuning outside it",
        beats(shelf, s.VOTED, [s.BART], outside, "semf1"),
    )
    yield (
        "a fine-tuned model judges relevance better than a prompted one",
        beats(shelf, s.BART, [s.JUDGE], inside, "abstain_f1"),
    )
    claims = (
        "two samples give most of the gain",
        "τ from 0.25 to 0.45 is best",
        "more text is no help",
    )
    yield from zip(claims, _sweeps(shelf), strict=True)
    yield "ten goals cover about 40% of the instances", _top_goals(shelf)
    yield "detected events show an outbreak's course", _outbreak(shelf)


def _tatrans(shelf: Shelf) -> Iterator[tuple[str, Finding]]:
    data, f1 = s.ENGLISH_DATA[:2], "present_f1@m"
    yield "it beats the Transformer, with `set`", beats(shelf, s.SET, [s.TRANSFORMER], data, f1)
    yield "and with `seq`", beats(shelf, s.SEQ, [s.TRANSFORMER], data, f1)
    yield "it beats the recurrent baselines", beats(shelf, s.SET, s.RECURRENT, data[:1], f1)
    yield "title attention helps", beats(shelf, s.SEQ, [s.NO_TITLE], data, f1)
    yield "sequence codes help", beats(shelf, s.SEQ, [s.NO_CODES], data, f1)
    yield "codes prevent repeats", _repeats(shelf)
    yield "it ranks better than the Transformer", beats(shelf, s.SET, [s.TRANSFORMER], data, "map")
    yield (
        "it finds more absent phrases",
        beats(shelf, s.SET, [s.TRANSFORMER], data, "absent_f1@5"),
    )
    yield (
        "it wins in Chinese too",
        beats(shelf, s.CHINESE_SET, [s.CHINESE_TRANSFORMER], s.CHINESE_DATA, f1),
    )


def _abstains(shelf: Shelf) -> Finding:
    if not (scores := shelf.scores(s.BART, "kpbiomed")):
        return _LACKING
    shown = shelf.cell(s.BART, "kpbiomed", "abstain_f1")
    return Finding(f"{shown} on KPBiomed", [scores["intervals"]["abstain_f1"][0] > 0.85])


def _sweeps(shelf: Shelf) -> list[Finding]:
    """Each `change` is a paired difference in SemF1 from K = 10, τ = 0.3 and the longest text."""
    if (sweeps := shelf.table(s.SENSITIVITY, "sweeps")) is None:
        return [_LACKING] * 3
    names = {"change": "value", "change_low": "low", "change_high": "high"}
    changes = sweeps.query("metric == 'semf1'").set_index(["setting", "value"])
    k, tau, text = (
        changes.loc[name, list(names)].rename(columns=names)
        for name in ("samples", "threshold", "context_tokens")
    )
    one, two = k.loc[1], k.loc[2]
    shortest, outside = text.index.min(), tau[(tau.index < 0.25) | (tau.index > 0.45)]
    return [
        Finding(
            f"SemF1 against ten samples: one {gap(one)}, two {gap(two)}",
            [two["value"] > one["value"] / 2] * bool(one["high"] < 0),
        ),
        Finding(
            f"The best other τ, {outside['value'].idxmax():g}, against 0.3: "
            f"{gap(outside.loc[outside['value'].idxmax()])}",
            _no_gain(outside["low"].max(), outside["high"].max()),
        ),
        Finding(
            f"SemF1 of {shortest:g} tokens against {text.index.max():g}: {gap(text.loc[shortest])}",
            _no_gain(-text["high"].min(), -text["low"].min()),
        ),
    ]


def _no_gain(low: float, high: float) -> list[bool]:
    """An interval that neither shows a gain nor rules one out decides nothing."""
    return [False] if low > 0 else [True] * bool(high < NEGLIGIBLE)


def _top_goals(shelf: Shelf) -> Finding:
    if (statistics := shelf.table(s.BENCHMARK, "statistics")) is None:
        return _LACKING
    share = statistics.set_index("data")["top_ten_share"]["kpbiomed.train"]
    return Finding(f"{share:.0%} of KPBiomed's training split", [0.3 <= share <= 0.5])


def _outbreak(shelf: Shelf) -> Finding:
    """A curve that follows the cases no better than post volume does shows nothing."""
    if (lags := shelf.table(s.MONKEYPOX, "lags")) is None:
        return _LACKING
    row = lags.set_index(["signal", "lag"]).loc["model count", 0]
    gain = {"value": row["gain"], "low": row["gain_low"], "high": row["gain_high"]}
    evidence = f"r = {row['r']:.2f} with cases; against post volume's r, {gap(gain, 2)}"
    return Finding(evidence, [gain["low"] > 0])


def _repeats(shelf: Shelf) -> Finding:
    coded, plain = (shelf.table(system.run, "example") for system in (s.SEQ, s.NO_CODES))
    if coded is None or plain is None:
        return _LACKING
    rates = coded["duplicate_rate"][0], plain["duplicate_rate"][0]
    evidence = f"{rates[0]:.0%} repeats with codes and {rates[1]:.0%} without; no interval"
    return Finding(evidence, [rates[0] < 0.9 * rates[1]])
