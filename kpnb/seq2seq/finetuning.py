"""MetaKP's fine-tuning, from labelled rows to a checkpoint folder.

Departures from the paper: a step takes whole documents, about `batch_size` rows, so that each is
encoded once. The `cpu` scale trains an adapter, at first on the starts of the documents.
"""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator

from kpnb.data.datasets import Labelled
from kpnb.data.labels import predictions
from kpnb.errors import InputError
from kpnb.hardware import number_type
from kpnb.metrics.abstention import best_threshold
from kpnb.metrics.encoders import Encoder
from kpnb.metrics.report import headlines, score_instances
from kpnb.seq2seq import checkpoint
from kpnb.seq2seq.examples import Example, build_examples
from kpnb.seq2seq.loss import PackedLoss
from kpnb.seq2seq.model import Seq2SeqModel
from kpnb.seq2seq.network import add_adapter, load_network, start_token_rows
from kpnb.seq2seq.settings import Settings
from kpnb.training.folder import train_into
from kpnb.training.loop import fit
from kpnb.training.record import weights_digest
from kpnb.training.schedule import Schedule
from kpnb.training.state import History


def finetune(
    train: Labelled, valid: Labelled, settings: Settings, folder: Path, start: Path | None = None
) -> History:
    """Train into `folder`. The same call resumes a killed run, and leaves a whole one alone.

    `start` is a checkpoint to go on from, which `settings` came from too.
    """
    if Path(settings.base_model).is_dir():
        settings = settings.model_copy(
            update={"base_model": str(Path(settings.base_model).resolve())}
        )
    data: dict[str, Any] = {
        "training data": train.description,
        "validation data": valid.description,
    }
    if start:
        data["starting weights"] = weights_digest(start)
    train_run = partial(_train, train=train, valid=valid, settings=settings, data=data, start=start)
    return train_into(folder, settings.model_dump() | data, train_run)


def _train(
    accelerator: Accelerator,
    state_path: Path,
    *,
    train: Labelled,
    valid: Labelled,
    settings: Settings,
    data: dict[str, Any],
    start: Path | None,
) -> History:
    encoder = Encoder(settings.encoder)
    if accelerator.is_main_process and settings.generates:
        encoder.vectors(["goal"])  # a wrong name should not cost an epoch
    torch.manual_seed(settings.seed)
    network, vocabulary = load_network(settings.base_model, dropout=settings.dropout)
    if settings.source_tokens > getattr(network.config, "max_position_embeddings", 1 << 30):
        raise InputError(
            f"{settings.base_model} cannot read {settings.source_tokens} source_tokens."
        )
    dtype, trained = number_type(settings.precision, accelerator.device), network
    torch.manual_seed(settings.seed)
    if settings.adapter_rank:
        trained = add_adapter(
            network, vocabulary, settings.adapter_rank, dtype, settings.frozen_layers
        )
    else:
        start_token_rows(network, vocabulary)
    if start:
        checkpoint.restore(start, trained)
    examples = build_examples(
        train.instances,
        vocabulary,
        settings.objective,
        source_tokens=settings.source_tokens,
        target_tokens=settings.target_tokens,
    )

    def example(i: int, done: float) -> Example:
        short = done < settings.short_share
        return examples[i].shortened(settings.short_tokens) if short else examples[i]

    model = Seq2SeqModel(network, vocabulary, settings, dtype)
    history = fit(
        accelerator,
        PackedLoss(network, vocabulary.not_applicable, dtype),
        example,
        len(examples),
        _schedule(settings, train, len(examples)),
        validate=lambda: _validate(model, valid, encoder),
        choose_by=settings.metrics[0],
        state_path=state_path,
    )
    if accelerator.is_main_process:
        notes: dict[str, Any] = {"data": data, "history": asdict(history)}
        if settings.calibrate:
            notes["threshold"] = _threshold(model, valid)
        checkpoint.save(state_path.parent, trained, vocabulary, settings, notes)
    return history


def _schedule(settings: Settings, train: Labelled, examples: int) -> Schedule:
    rows_each = train.description["records"] / train.description["documents"]
    step_size = max(1, round(settings.batch_size / rows_each))
    steps = settings.epochs * -(-examples // step_size)
    return Schedule(
        epochs=settings.epochs,
        step_size=step_size,
        pass_size=settings.pass_size,
        learning_rate=settings.learning_rate,
        warmup_steps=min(settings.warmup_steps, steps // 4),
        patience=settings.patience,
        seed=settings.seed,
    )


def _threshold(model: Seq2SeqModel, valid: Labelled) -> float:
    answers = model._judge().predict([row.document for row in valid.instances], protocol="paper")
    relevances = [answer.relevance or 0.0 for answer in answers]
    return best_threshold([row.relevant for row in valid.instances], relevances)


def _validate(model: Seq2SeqModel, valid: Labelled, encoder: Encoder) -> dict[str, float]:
    documents = [row.document for row in valid.instances]
    answers = model.predict(documents, abstain=not model.settings.abstains, protocol="paper")
    table = score_instances(valid.instances, predictions(answers), encoder, text=valid.text)
    scores = headlines(table)
    return {metric: scores[metric] for metric in model.settings.metrics if metric in scores}
