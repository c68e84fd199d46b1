"""A fine-tuned model in a folder: peft's adapter or transformers' full model, and `kpnb.json`."""

from pathlib import Path
from typing import Any

import torch
from peft import PeftConfig, PeftModel, get_peft_model_state_dict, set_peft_model_state_dict
from safetensors.torch import load_file, save_file

from kpnb.hub import hub_revision, quietly
from kpnb.seq2seq.network import load_network, tied, write_token_rows
from kpnb.seq2seq.settings import Settings
from kpnb.seq2seq.vocabulary import Vocabulary
from kpnb.training.record import verified_record, write_record

_ADAPTER, _TOKEN_ROWS = "adapter_model.safetensors", "token_rows.safetensors"


def save(
    folder: Path, trained: Any, vocabulary: Vocabulary, settings: Settings, notes: dict[str, Any]
) -> None:
    """`trained` is a peft model if the settings have an adapter. `notes` go into the record."""
    if settings.adapter_rank:
        config = trained.peft_config["default"]
        config.base_model_name_or_path = settings.base_model
        config.revision, config.inference_mode = hub_revision(settings.base_model), True
        config.target_modules = sorted(config.target_modules)
        config.save_pretrained(folder)
        weights = get_peft_model_state_dict(trained, save_embedding_layers=False)
        halved = {name: weight.to(torch.bfloat16) for name, weight in weights.items()}
        save_file(halved, folder / _ADAPTER, {"format": "pt"})
        save_file(dict(trained.get_base_model().token_rows.state_dict()), folder / _TOKEN_ROWS)
        stored = ["adapter_config.json", _ADAPTER, _TOKEN_ROWS]
    else:
        with quietly():
            trained.save_pretrained(folder)
            stored = [Path(p).name for p in vocabulary.tokenizer.save_pretrained(folder)]
        stored += ["config.json", *(path.name for path in folder.glob("model*.safetensors*"))]
    write_record(folder, "seq2seq", stored, {"settings": settings.model_dump()} | notes)


def restore(folder: Path, trained: Any) -> None:
    """Give a network of the same shape the checkpoint's weights, to train on from them."""
    if _TOKEN_ROWS in verified_record(folder)["files"]:
        set_peft_model_state_dict(trained, load_file(folder / _ADAPTER))
        trained.get_base_model().token_rows.load_state_dict(load_file(folder / _TOKEN_ROWS))
    else:
        trained.load_state_dict(load(folder)[0].state_dict())


def load(folder: Path) -> tuple[Any, Vocabulary, dict[str, Any]]:
    """The network in fp32 with any adapter merged in, its vocabulary and its record."""
    record = verified_record(folder)
    if _TOKEN_ROWS not in record["files"]:
        return *load_network(str(folder.absolute())), record
    config = PeftConfig.from_pretrained(str(folder))
    network, vocabulary = load_network(config.base_model_name_or_path, revision=config.revision)
    network.config.tie_word_embeddings = tied(network)  # T5 claims it always; peft would warn
    network = PeftModel.from_pretrained(network, folder, config=config).merge_and_unload()
    write_token_rows(network, vocabulary, load_file(folder / _TOKEN_ROWS))
    return network.eval(), vocabulary, record
