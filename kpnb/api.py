"""The public functions. Each imports what it needs, so that `import kpnb` is quick."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from kpnb.answering.model import Goals, Model
from kpnb.chat.names import is_chat, load_chat
from kpnb.data.columns import Columns
from kpnb.errors import InputError, unknown
from kpnb.options import Options, Precision, Scale
from kpnb.prompting.settings import Prompting
from kpnb.training.record import RECORD, read_record

DEFAULT_MODEL = Path(__file__).with_name("default_model")
PEERS = ("keybert", "yake", "tfidf")


class _Choices(Options):
    precision: Precision = "auto"
    text: Literal["as-is", "raw"] = "as-is"


def load(
    model: str | PathLike[str] = "default",
    *,
    device: str = "auto",
    precision: Precision = "auto",
    settings: Mapping[str, Any] | None = None,
) -> Model:
    """Load the shipped model, a run's or checkpoint's folder, a chat model or a baseline.

    >>> kpnb.load().predict(["Aspirin eased her migraine."], goals=["drug"])

    Args:
        model: `"default"`, a folder, `"hf:NAME"`, `"openai:NAME"`, `"keybert"`, `"yake"`,
            `"tfidf"` or `"tfidf:CORPUS"`.
        device: A torch device. `"auto"` is the machine's accelerator, if it has one.
        precision: `"auto"` is bf16 where the hardware has it, and fp32 elsewhere.
        settings: How to prompt a chat model, such as `{"samples": 5}`.
    """
    _Choices.checked({"precision": precision})
    if is_chat(model):
        from kpnb.prompting.model import PromptedModel

        chosen = Prompting.of(settings or {})
        return PromptedModel(load_chat(str(model), device, precision, chosen.concurrency), chosen)
    for name in Prompting.of(settings or {}).model_fields_set:
        raise InputError(f"{name} has no effect on {model}, which is not a chat model.")
    if _is_peer(model):
        if precision != "auto":
            raise InputError(f"precision has no effect on {model}.")
        from kpnb.baselines import load_peer

        return load_peer(str(model), device)
    folder = checkpoint_of(model)
    if read_record(folder)["method"] == "tatrans":
        from kpnb.tatrans.model import TatransModel

        return TatransModel.load(folder, device, precision)
    from kpnb.seq2seq.model import Seq2SeqModel

    return Seq2SeqModel.load(folder, device, precision)


def use_of_goals(model: str) -> Goals:
    """What the model will say of itself, without loading it."""
    if is_chat(model) or _is_peer(model):
        return "needed" if is_chat(model) else "optional"
    return "none" if read_record(checkpoint_of(model))["method"] == "tatrans" else "needed"


def _is_peer(model: object) -> bool:
    return isinstance(model, str) and model.partition(":")[0] in PEERS


def checkpoint_of(model: str | PathLike[str]) -> Path:
    path = DEFAULT_MODEL if model == "default" else Path(model).expanduser()
    folder = next((f for f in (path, path / "checkpoint") if (f / RECORD).is_file()), None)
    if folder is None and path.is_dir():
        raise InputError(f"{path} holds no finished checkpoint. Train into it, or finish its run.")
    if folder is None:
        raise unknown(
            "model", str(model), ["default", "hf:NAME", "openai:NAME", *PEERS, "a folder"]
        )
    return folder


def score(
    gold: Any,
    predictions: Any,
    *,
    encoder: str | None = None,
    text: Literal["as-is", "raw"] = "as-is",
    columns: Mapping[str, str] | None = None,
    stemmed_references: bool = False,
    padding: bool = True,
    count_empty: bool = True,
    one_word_limit: bool = False,
) -> dict[str, Any]:
    """Scores with intervals and a signature.

    Gold with goals gives SemF1, SR and Abstain F1. Gold without gives exact-match F1 and MAP, to
    which the last four options apply.

    >>> kpnb.score("gold.jsonl", answers)["semf1"]

    Args:
        gold: A file or table with `keyphrases`, or the name of a dataset's test split.
        predictions: Answers, or a file or table with `id` and `keyphrases`.
        encoder: A sentence-transformers model. The default is all-mpnet-base-v2.
        text: `"raw"` tokenises both sides first.
        columns: Names of the gold columns by role, such as `{"goal": "category"}`.
        stemmed_references: Do not stem the references again. The dataset `semeval` implies it.
        padding: If False, precision at k divides by the predictions when there are fewer than k.
        count_empty: If False, a document without present (or absent) references is left out there.
        one_word_limit: Keep only the first one-word prediction.
    """
    from kpnb.data import labels
    from kpnb.data.datasets import load_labelled
    from kpnb.metrics import exact
    from kpnb.metrics.encoders import DEFAULT_ENCODER, Encoder
    from kpnb.metrics.report import score_instances, summarise

    _Choices.checked({"text": text})
    data = load_labelled(gold, "test", Columns.of(columns), needs_text=False)
    wanted = data.instances
    matching = exact.Matching(
        text, stemmed_references or data.stemmed, padding, count_empty, one_word_limit
    )
    if not data.has_goals:
        if encoder:
            raise InputError(
                "encoder has no effect on gold without goals, which is matched exactly."
            )
        if not any(row.text or row.title for row in wanted):
            raise InputError(
                "Gold without goals needs its texts, to tell present phrases from absent."
            )
        table = exact.score_documents(wanted, labels.predictions(predictions), matching)
        return exact.summarise(table, matching)
    if matching != exact.Matching(text):
        raise InputError("The options of exact matching have no effect on gold with goals.")
    if lacking := next((row for row in wanted if not row.goal), None):
        raise InputError(f"The gold row with id {lacking.id!r} has no goal, and others have.")
    name = encoder or DEFAULT_ENCODER
    table = score_instances(wanted, labels.predictions(predictions), Encoder(name), text=text)
    return summarise(table, name, text=text)


def finetune(
    data: Any,
    folder: str | PathLike[str],
    *,
    valid: Any = None,
    scale: Scale = "cpu",
    settings: Mapping[str, Any] | None = None,
    columns: Mapping[str, str] | None = None,
    extra: Any = (),
    start_from: str | PathLike[str] | None = None,
) -> Path:
    """Fine-tune into `folder` and return it, for `load`. The same call resumes a killed run.

    >>> kpnb.load(kpnb.finetune("labels.csv", "my-model", settings={"epochs": 5}))

    Args:
        data: A file or table with `text`, `goal` and `keyphrases`, or a dataset's name.
        folder: A new or empty folder for the checkpoint.
        valid: Validation data. The default is a dataset's own, or a tenth of the documents.
        scale: `"cpu"` trains an adapter, `"paper"` every weight, and `"smoke"` a toy.
        settings: Changes to the scale's settings; `kpnb train --help` lists them. With a
            `system`, such as `"tatrans"`, that is trained from scratch, and needs no goals.
        columns: Names of the columns by role, such as `{"text": "body"}`.
        extra: A list of more files, tables or datasets to train on. One listed twice counts twice.
        start_from: A fine-tuned model to go on from: `"default"` or a folder.
    """
    path = Path(folder).expanduser()
    extra = extra if isinstance(extra, list | tuple) else [extra]
    if settings and settings.get("system") is not None:
        if extra or start_from:
            raise InputError("extra and start_from have no effect with a system.")
        _train_system(data, valid, scale, settings, Columns.of(columns), path)
        return path
    from kpnb.seq2seq.material import load_material
    from kpnb.seq2seq.settings import Settings

    start = checkpoint_of(start_from) if start_from else None
    chosen = Settings.at(scale, settings or {}, start)
    material = load_material(data, valid, chosen, Columns.of(columns), extra)
    from kpnb.seq2seq import finetuning

    finetuning.finetune(*material, chosen, path, start)
    return path


def _train_system(
    data: Any, valid: Any, scale: Scale, settings: Mapping[str, Any], columns: Columns, path: Path
) -> None:
    from kpnb.tatrans.material import load_material
    from kpnb.tatrans.settings import Settings

    chosen = Settings.at(scale, settings)
    material = load_material(data, valid, [], chosen.seed, columns=columns)
    from kpnb.tatrans.training import train

    train(*material, chosen, path)
