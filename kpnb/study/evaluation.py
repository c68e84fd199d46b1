"""Predicting and scoring a labelled split into a run folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from kpnb.answering.corpus import Corpus
from kpnb.answering.model import Model, Protocol, asking_of
from kpnb.answering.processes import Processes
from kpnb.data.columns import Columns
from kpnb.data.datasets import Labelled
from kpnb.data.documents import read_entries
from kpnb.data.labels import predictions
from kpnb.metrics import exact
from kpnb.metrics.encoders import Encoder
from kpnb.metrics.report import HEADLINES, headlines, score_instances, summarise
from kpnb.prompting.model import PromptedModel
from kpnb.schema import Answer, Instance
from kpnb.seq2seq.material import gathered
from kpnb.study.runs import Run, read_answers
from kpnb.text.quotes import Quotes


def scorable(data: Labelled) -> Labelled:
    """Rows with goals are checked as for fine-tuning. Those without need no check."""
    return gathered(data) if data.has_goals else data


def evaluate(
    run: Run,
    model: Model,
    data: Labelled,
    encoder: Encoder,
    metrics: Sequence[str],
    *,
    protocol: Protocol,
    variant: str | None = None,
) -> pd.DataFrame:
    """One pass serves both tasks. Stored predictions are reused, and a killed pass resumes.

    Scores outside `metrics` are left out: a model that cannot abstain has no Abstain F1. If an
    answer failed, the model is asked again, and a chat model's cache has the other replies.
    """
    label = _label(data, protocol, variant)
    rows = [row for row in data.instances if row.relevant or "abstain_f1" in metrics]
    path = _predicted(run.predictions(label), model, rows, protocol)
    if isinstance(model, PromptedModel):
        run.save_answers(label, list(map(_unquoted, read_answers(run.folder, label), rows)))
    table = score_instances(rows, predictions(path), encoder, text=data.text)
    summary = summarise(table, encoder.name, text=data.text, metrics=metrics)
    run.save_table(f"scores.{label}", table if "semf1" in metrics else table.iloc[:, :5])
    run.data[data.label] = data.description
    run.metrics[label] = summary | {"protocol": protocol}
    if isinstance(model, PromptedModel):
        cut = sum(len(answer.cut) for answer in read_answers(run.folder, label))
        run.metrics[label]["counts"]["cut_samples"] = cut
        run.chats[model.chat.name] = model.chat.record()
    return table


def evaluate_exact(run: Run, model: Model, data: Labelled, *, protocol: Protocol) -> pd.DataFrame:
    """Likewise for documents without goals, by exact match."""
    label, matching = _label(data, protocol), exact.Matching(data.text, data.stemmed)
    path = _predicted(run.predictions(label), model, data.instances, protocol)
    table = exact.score_documents(data.instances, predictions(path), matching)
    run.save_table(f"scores.{label}", table)
    run.data[data.label] = data.description
    run.metrics[label] = exact.summarise(table, matching) | {"protocol": protocol}
    return table


def _label(data: Labelled, protocol: Protocol, variant: str | None = None) -> str:
    return ".".join(filter(None, [data.label, variant, "" if protocol == "paper" else protocol]))


def _unquoted(answer: Answer, row: Instance) -> Answer:
    """A chat model sometimes replies with a sentence of the document, which a run must not hold."""
    cut = Quotes(f"{row.title} {row.text}").cut
    return replace(
        answer,
        keyphrases=[replace(phrase, text=cut(phrase.text)) for phrase in answer.keyphrases],
        samples=list(map(cut, answer.samples)),
        judgement=answer.judgement and cut(answer.judgement),
    )


def _predicted(path: Path, model: Model, rows: Sequence[Instance], protocol: Protocol) -> Path:
    if not path.exists() or any(answer.status == "failed" for answer in predictions(path)):
        asking = asking_of(model, {"abstain": not model._can_abstain, "protocol": protocol})
        corpus = Corpus(lambda: read_entries([row.document for row in rows], Columns()), path)
        corpus.predict(model, asking, Processes())
    return path


def scores_by_length(
    model: Model, data: Labelled, encoder: Encoder | None, most: int
) -> pd.DataFrame:
    """The scores, exact ones without an `encoder`, of each answer's first 1 to `most` phrases."""
    rows = [row for row in data.instances if row.relevant]
    found, scores = predictions(model.predict([row.document for row in rows])), []
    for length in range(1, most + 1):
        cut = [replace(answer, keyphrases=answer.keyphrases[:length]) for answer in found]
        if encoder:
            own = headlines(score_instances(rows, cut, encoder, text=data.text))
        else:
            matching = exact.Matching(data.text, data.stemmed)
            own = exact.headlines(exact.score_documents(rows, cut, matching))
        scores.append({"phrases": length} | own)
    return pd.DataFrame(scores)


def score_table(metrics: dict[str, Any]) -> pd.DataFrame:
    """A run's headline scores, each with its 95% interval."""
    cells = {
        label: {
            (HEADLINES | exact.HEADLINES)[metric]: f"{scores[metric]:.3f} ({low:.3f} to {high:.3f})"
            for metric, (low, high) in scores["intervals"].items()
        }
        for label, scores in metrics.items()
    }
    return pd.DataFrame.from_dict(cells, orient="index").fillna("")
