"""The public functions. Each imports what it needs, so that `import kpnb` is quick."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from kpnb.answering.model import Model
from kpnb.chat.names import is_chat, load_chat
from kpnb.data.columns import Columns
from kpnb.errors import InputError, unknown
from kpnb.options import Options, Precision, Scale
from kpnb.prompting.settings import Prompting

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
    if isinstance(model, str) and model.partition(":")[0] in PEERS:
        if precision != "auto":
            raise InputError(f"precision has no effect on {model}.")
        from kpnb.baselines import load_peer

        return load_peer(model, device)
    path = DEFAULT_MODEL if model == "default" else Path(model).expanduser()
    folder = next((f for f in (path, path / "checkpoint") if (f / "kpnb.json").is_file()), None)
    if folder is None and path.is_dir():
        raise InputError(f"{path} holds no finished checkpoint. Train into it, or finish its run.")
    if folder is None:
        raise unknown(
            "model", str(model), ["default", "hf:NAME", "openai:NAME", *PEERS, "a folder"]
        )
    from kpnb.seq2seq.model import Seq2SeqModel

    return Seq2SeqModel.load(folder, device, precision)


def score(
    gold: Any,
    predictions: Any,
    *,
    encoder: str | None = None,
    text: Literal["as-is", "raw"] = "as-is",
    columns: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """SemF1, SR and Abstain F1, with intervals and a signature.

    >>> kpnb.score("gold.jsonl", answers)["semf1"]

    Args:
        gold: A file or table with `goal` and `keyphrases`, or the name of a dataset's test split.
        predictions: Answers, or a file or table with `id` and `keyphrases`.
        encoder: A sentence-transformers model. The default is all-mpnet-base-v2.
        text: `"raw"` puts the phrases of both sides in MetaKP's tokenised form first.
        columns: Names of the gold columns by role, such as `{"goal": "category"}`.
    """
    from kpnb.data import labels
    from kpnb.data.datasets import load_labelled
    from kpnb.metrics.encoders import DEFAULT_ENCODER, Encoder
    from kpnb.metrics.report import score_instances, summarise

    _Choices.checked({"text": text})
    wanted = load_labelled(gold, "test", Columns.of(columns), needs_text=False).instances
    if lacking := next((row for row in wanted if not row.goal), None):
        raise InputError(f"The gold row with id {lacking.id!r} has no goal. Scoring needs goals.")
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
) -> Path:
    """Fine-tune into `folder` and return it, for `load`. The same call resumes a killed run.

    >>> kpnb.load(kpnb.finetune("labels.csv", "my-model", settings={"epochs": 5}))

    Args:
        data: A file or table with `text`, `goal` and `keyphrases`, or a dataset's name.
        folder: A new or empty folder for the checkpoint.
        valid: Validation data. The default is a dataset's own, or a tenth of the documents.
        scale: `"cpu"` trains an adapter, `"paper"` every weight, and `"smoke"` a toy.
        settings: Changes to the scale's settings; `kpnb train --help` lists them.
        columns: Names of the columns by role, such as `{"text": "body"}`.
    """
    from kpnb.seq2seq.material import load_material
    from kpnb.seq2seq.settings import Settings

    chosen, path = Settings.at(scale, settings or {}), Path(folder).expanduser()
    material = load_material(data, valid, chosen, Columns.of(columns))
    from kpnb.seq2seq import finetuning

    finetuning.finetune(*material, chosen, path)
    return path
