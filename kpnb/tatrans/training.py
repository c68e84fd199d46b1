"""Training any of the five systems from scratch, from labelled documents to a checkpoint folder."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator

from kpnb.data.datasets import Labelled
from kpnb.data.labels import predictions
from kpnb.errors import InputError
from kpnb.hardware import number_type
from kpnb.metrics.exact import Matching, corpus_score, subsets
from kpnb.progress import Progress, say
from kpnb.tatrans import checkpoint
from kpnb.tatrans.examples import (
    TRAINING_PHRASES,
    TRAINING_WORDS,
    Example,
    Tokenised,
    build_examples,
)
from kpnb.tatrans.loss import SummedLoss
from kpnb.tatrans.model import TatransModel
from kpnb.tatrans.settings import Settings
from kpnb.tatrans.vocabulary import Vocabulary
from kpnb.training.folder import train_into
from kpnb.training.loop import fit
from kpnb.training.schedule import Schedule
from kpnb.training.state import History

TUNING_DOCUMENTS = 500
MOST_KEPT = 10


def train(training: Labelled, valid: Labelled, settings: Settings, folder: Path) -> History:
    """Train into `folder`. The same call resumes a killed run, and leaves a whole one alone."""
    data = {"training data": training.description, "validation data": valid.description}
    train_run = partial(_train, training=training, valid=valid, settings=settings, data=data)
    return train_into(folder, settings.model_dump() | data, train_run)


def prepare(data: Labelled, settings: Settings) -> tuple[Vocabulary, list[Example]]:
    """The documents are tokenised twice, so that their words are never all in memory."""
    with Progress("Preparing", 2 * len(data.instances)) as progress:

        def documents() -> Iterator[Tokenised]:
            for document in map(Tokenised.of, data.instances):
                progress.advance(1)
                if document.trainable:
                    yield document

        vocabulary = Vocabulary.of(documents(), settings.vocabulary)
        examples = build_examples(documents(), vocabulary, settings)
    rule = f"no keyphrase, more than {TRAINING_PHRASES}, or more than {TRAINING_WORDS} words"
    if not examples:
        raise InputError(f"Every document of {data.label} has {rule}. Train on abstracts.")
    if skipped := len(data.instances) - len(examples):
        say(
            f"Skipped {skipped:,} of {len(data.instances):,} training documents, which have {rule}."
        )
    return vocabulary, examples


def _train(
    accelerator: Accelerator,
    state_path: Path,
    *,
    training: Labelled,
    valid: Labelled,
    settings: Settings,
    data: dict[str, Any],
) -> History:
    vocabulary, examples = prepare(training, settings)
    usable = (document for document in map(Tokenised.of, valid.instances) if document.usable)
    held = sorted(build_examples(usable, vocabulary, settings), key=lambda e: e.token_count)
    if not held:
        raise InputError(f"{valid.label} has no document with keyphrases.")
    torch.manual_seed(settings.seed)
    network = checkpoint.new_network(settings, vocabulary)
    loss = SummedLoss(network, number_type(settings.precision, accelerator.device))
    history = fit(
        accelerator,
        loss,
        lambda i, _: examples[i],
        len(examples),
        _schedule(settings, examples),
        validate=lambda: {"loss": mean_loss(loss, held)},
        choose_by="loss",
        state_path=state_path,
    )
    if accelerator.is_main_process:
        model = TatransModel(network, vocabulary, loss.dtype)
        kept = [] if settings.phrases else _kept(model, valid.some(TUNING_DOCUMENTS, settings.seed))
        notes = {"kept": kept, "data": data, "examples": len(examples), "history": asdict(history)}
        checkpoint.save(state_path.parent, network, vocabulary, notes)
    return history


def _schedule(settings: Settings, examples: Sequence[Example]) -> Schedule:
    steps = settings.epochs * -(-len(examples) // settings.batch_size)
    adam: dict[str, Any] = {} if settings.recurrent else {"betas": (0.9, 0.998), "epsilon": 1e-9}
    return Schedule(
        epochs=settings.epochs,
        step_size=settings.batch_size,
        pass_size=settings.pass_size,
        learning_rate=settings.learning_rate,
        warmup_steps=min(settings.warmup_steps, steps // 4),
        patience=settings.patience,
        seed=settings.seed,
        lengths=[example.token_count for example in examples],
        halving=settings.decay == "halving",
        validation_steps=settings.validation_steps,
        **adam,
    )


@torch.no_grad()
def mean_loss(loss: SummedLoss, examples: Sequence[Example], size: int = 16) -> float:
    total = sum(float(loss(examples[i : i + size])) for i in range(0, len(examples), size))
    return total / sum(example.label_count for example in examples)


def _kept(model: TatransModel, valid: Labelled) -> list[int]:
    """CopyRNN only ranks: how many present and absent phrases give it the best F1@M."""
    rows, matching = valid.instances, Matching(valid.text, valid.stemmed)
    ranked = predictions(model.predict([row.document for row in rows], protocol="paper"))
    split = [subsets(row, a.keyphrases, matching) for row, a in zip(rows, ranked, strict=True)]

    def f1(subset: str, size: int) -> float:
        cut = [
            (references, phrases[:size]) for references, phrases in (own[subset] for own in split)
        ]
        sizes = np.array([[len(phrases), len(references)] for references, phrases in cut])
        hits = np.array([[len({*references} & {*phrases})] for references, phrases in cut])
        return corpus_score(hits / sizes.clip(1))

    return [max(range(1, MOST_KEPT + 1), key=partial(f1, kind)) for kind in ("present", "absent")]
