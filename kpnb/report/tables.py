"""Our tables, each as Markdown."""

from collections.abc import Sequence

import pandas as pd

from kpnb.data.datasets import sample_abstract, sample_documents
from kpnb.metrics import exact, report
from kpnb.report import systems as s
from kpnb.report.markdown import NOT_RUN, gap, plain, signed, spread, table
from kpnb.report.reported import REPORTED
from kpnb.report.shelf import DATA_NAMES, Shelf, System
from kpnb.study.examples import side_by_side
from kpnb.study.runs import read_answers

_METRICS = report.HEADLINES | exact.HEADLINES
_TIMED = {
    "kpnb": "kpnb",
    "generate": "`generate`, one row a goal, in the same precision",
    "generate_fp32": "The same in fp32, as MetaKP's release runs it",
    "ctranslate2_int8": "CTranslate2 in int8, one row a goal",
    "keybert": "Guided KeyBERT",
    "yake": "YAKE, reranked",
    "encoder_alone": "The encoder alone, which is the limit",
}
_RULES = {
    "paper": "The paper's: P(`<n/a>`) < 0.001",
    "one threshold": "P(`<n/a>`) < 0.5",
    "fitted": "A threshold for each event, fitted on the validation posts",
    "keywords": "A list of word stems",
    "everything": "Every event in every post",
}


def lacking(run: str) -> str:
    return f"*`{run}` was {NOT_RUN}.*"


def _named(system: System) -> str:
    method = "" if system.variant in ("", "whole") else f", {system.variant.replace('_', '-')}"
    return f"`{system.run}`{method}"


def by_metric(shelf: Shelf, systems: Sequence[System], data: str, metrics: Sequence[str]) -> str:
    rows = [[_named(x), *(shelf.cell(x, data, metric) for metric in metrics)] for x in systems]
    names = [_METRICS.get(m, m.replace("present_f1", "Present F1")) for m in metrics]
    return table([DATA_NAMES[data], *names], rows)


def by_data(shelf: Shelf, systems: Sequence[System], data: Sequence[str], metric: str) -> str:
    rows = [[_named(x), *(shelf.cell(x, name, metric) for name in data)] for x in systems]
    return table([_METRICS[metric], *map(DATA_NAMES.__getitem__, data)], rows)


def differences(
    shelf: Shelf, pairs: Sequence[tuple[System, System, str]], data: Sequence[str]
) -> str:
    def cell(found: dict[str, float] | None) -> str:
        if found is None:
            return NOT_RUN
        p = "p < 0.001" if found["p"] < 0.001 else f"p = {found['p']:.3f}"
        return f"{gap(found)}, {p}"

    rows = [
        [
            f"{_named(first)} − {_named(second)}",
            _METRICS[metric],
            *(cell(shelf.difference(first, second, name, metric)) for name in data),
        ]
        for first, second, metric in pairs
    ]
    return table(["Difference", "Metric", *map(DATA_NAMES.__getitem__, data)], rows, words=2)


def statistics(shelf: Shelf) -> str:
    """MetaKP's Table 1, with the reported figure in brackets where ours is another."""
    found, ours = shelf.table(s.BENCHMARK, "statistics"), {}
    for row in () if found is None else found.itertuples():
        counts = [f"{n:,}" for n in (row.documents, row.instances, row.goals)]
        ours[row.data] = [*counts, f"{row.words_per_goal:.2f}", f"{row.keyphrases_per_goal:.2f}"]
    rows = []
    for name in REPORTED["statistics"] | ours:
        theirs = REPORTED["statistics"].get(name) or ours[name]
        pairs = zip(ours.get(name, [""] * len(theirs)), theirs, strict=True)
        cells = [a if a == b else f"{a} [{b}]".strip() for a, b in pairs]
        rows.append([f"`{name}`" + f", {NOT_RUN}" * (name not in ours), *cells])
    columns = ["Documents", "Instances", "Goals", "Words a goal", "Keyphrases a goal"]
    return table(["Split", *columns], rows)


def examples(shelf: Shelf, ids: Sequence[str]) -> str:
    """As in MetaKP's Figures 13 and 14."""
    if s.QUICKSTART not in shelf.records:
        return lacking(s.QUICKSTART)
    answers, rows = read_answers(shelf.folder / s.QUICKSTART, "answers"), []
    for document in (d for d in sample_documents() if d.id in ids):
        said = [
            f"**{plain(a.goal)}**: {'; '.join(plain(p.text) for p in a.keyphrases) or '*abstains*'}"
            for a in answers
            if a.id == document.id
        ]
        rows.append([f"**{plain(document.title)}.** {plain(document.text)}", "<br>".join(said)])
    return table(["Document", "The shipped model"], rows, words=2)


def speed(shelf: Shelf) -> str:
    if s.SPEED not in shelf.records:
        return lacking(s.SPEED)
    rates = shelf.records[s.SPEED]["metrics"]["prediction"]["documents_per_second"]
    rows = [
        [name, f"{rates[key]:.2f}", f"{rates['kpnb'] / rates[key]:.2f}×" * (key != "kpnb")]
        for key, name in _TIMED.items()
        if key in rates
    ]
    return table(["Prediction", "Documents a second", "kpnb is faster by"], rows)


def rules(shelf: Shelf) -> str:
    if (scores := shelf.table(s.MONKEYPOX, "rules")) is None:
        return lacking(s.MONKEYPOX)
    rows = [[_RULES[r.rule], spread(r.micro_f1, r.low, r.high)] for r in scores.itertuples()]
    return table(["Rule", "Micro-F1"], rows)


def lags(shelf: Shelf, days: Sequence[int]) -> str:
    if (found := shelf.table(s.MONKEYPOX, "lags")) is None:
        return lacking(s.MONKEYPOX)
    rows = [
        [
            str(signal).capitalize(),
            *(
                f"{signed(r.r, 2)} ({signed(r.low, 2)} to {signed(r.high, 2)})"
                for r in own[own["lag"].isin(days)].itertuples()
            ),
        ]
        for signal, own in found.groupby("signal", sort=False)
    ]
    return table(["r with cases, when posts lead by", *(f"{n} days" for n in days)], rows)


def written(shelf: Shelf, systems: Sequence[System]) -> str:
    """TAtrans's Figure 6."""
    found = [own for x in systems if (own := shelf.table(x.run, "example")) is not None]
    if not found:
        return lacking(systems[0].run)
    columns: pd.DataFrame = side_by_side(sample_abstract(chinese=False), found)
    rows = [[name, "; ".join(map(plain, filter(None, own)))] for name, own in columns.items()]
    return table(["System", "Writes"], rows, words=2)
