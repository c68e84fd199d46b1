"""A trained system in a folder: its weights, its vocabulary and `kpnb.json`."""

import json
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file

from kpnb.errors import InputError
from kpnb.storage import file_digest, write_json
from kpnb.tatrans.network import Network
from kpnb.tatrans.recurrent import Recurrent
from kpnb.tatrans.settings import Settings
from kpnb.tatrans.transformer import Transformer
from kpnb.tatrans.vocabulary import Vocabulary
from kpnb.training.record import verified_record, write_record

_WEIGHTS, _WORDS = "model.safetensors", "vocabulary.json"


def new_network(settings: Settings, vocabulary: Vocabulary) -> Network:
    return (Recurrent if settings.recurrent else Transformer)(settings, len(vocabulary))


def save(folder: Path, network: Network, vocabulary: Vocabulary, notes: dict[str, Any]) -> None:
    # On CUDA a GRU's weights are views of one buffer, which safetensors refuses.
    save_file({name: w.clone() for name, w in network.state_dict().items()}, folder / _WEIGHTS)
    write_json(folder / _WORDS, vocabulary.words)
    fields = {"settings": network.settings.model_dump()} | notes
    write_record(folder, "tatrans", [_WEIGHTS, _WORDS], fields)


def load(folder: Path) -> tuple[Network, Vocabulary, dict[str, Any]]:
    record = verified_record(folder)
    if file_digest(folder / _WORDS) != record["files"][_WORDS]:
        raise InputError(f"{folder / _WORDS} is damaged: it is not the file that was saved.")
    vocabulary = Vocabulary(json.loads((folder / _WORDS).read_bytes()))
    network = new_network(Settings.model_validate(record["settings"]), vocabulary)
    network.load_state_dict(load_file(folder / _WEIGHTS))
    return network.eval(), vocabulary, record
