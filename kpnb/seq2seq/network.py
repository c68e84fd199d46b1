"""Loading a BART or T5 base model and making it trainable for MetaKP."""

from functools import partial
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from safetensors import SafetensorError
from torch import Tensor
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer

from kpnb.errors import InputError, first_line
from kpnb.hub import quietly
from kpnb.seq2seq.settings import TINY
from kpnb.seq2seq.tiny import tiny_config, tiny_tokenizer
from kpnb.seq2seq.vocabulary import Vocabulary

LORA_ALPHA = 32
_DROPOUTS = {
    "bart": ("dropout", "attention_dropout", "activation_dropout"),
    "t5": ("dropout_rate",),
}


def load_network(
    name: str, *, revision: str | None = None, dropout: float | None = None
) -> tuple[Any, Vocabulary]:
    """A model from the hub, a folder or `TINY`, in fp32, with room for the two added tokens."""
    try:
        with quietly():
            network, tokenizer = _load(name, revision, dropout)
    except InputError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"Cannot load the model {name}: {first_line(error)}") from error
    vocabulary = Vocabulary(tokenizer, network.config)
    if network.config.vocab_size <= vocabulary.not_applicable:
        _grow(network, vocabulary.not_applicable + 1)
    return network.eval(), vocabulary


def _load(name: str, revision: str | None, dropout: float | None) -> tuple[Any, Any]:
    config = (
        tiny_config(name) if name in TINY else AutoConfig.from_pretrained(name, revision=revision)
    )
    if config.model_type not in _DROPOUTS:
        raise InputError(f"{name} is a {config.model_type} model. kpnb needs BART or T5.")
    if dropout is not None:
        config.update(dict.fromkeys(_DROPOUTS[config.model_type], dropout))
    if getattr(config, "dense_act_fn", None) == "gelu_new":
        config.dense_act_fn = "gelu_pytorch_tanh"  # the same function, in one operation
    if name in TINY:
        return AutoModelForSeq2SeqLM.from_config(config), tiny_tokenizer()
    network = AutoModelForSeq2SeqLM.from_pretrained(
        name, revision=revision, config=config, dtype=torch.float32
    )
    return network, AutoTokenizer.from_pretrained(name, revision=revision)


def tied(network: Any) -> bool:
    return network.lm_head.weight is network.get_input_embeddings().weight


def _grow(network: Any, rows: int) -> None:
    """Resizing overwrites an untied output layer with the embeddings, so put it back."""
    head = None if tied(network) else network.lm_head.weight.detach().clone()
    network.resize_token_embeddings(rows, mean_resizing=False)
    if head is not None:
        spare = head.new_zeros(rows - len(head), head.shape[1])
        network.lm_head.weight = torch.nn.Parameter(torch.cat([head, spare]))


def _matrices(network: Any) -> dict[str, Tensor]:
    """The weights that have a row for each token."""
    matrices = {"input": network.get_input_embeddings().weight.data}
    return matrices if tied(network) else matrices | {"output": network.lm_head.weight.data}


def write_token_rows(network: Any, vocabulary: Vocabulary, rows: dict[str, Tensor]) -> None:
    for name, matrix in _matrices(network).items():
        matrix[vocabulary.end_goal : vocabulary.not_applicable + 1] = rows[name].to(matrix)


def start_token_rows(network: Any, vocabulary: Vocabulary) -> dict[str, Tensor]:
    """Start `<end_goal>` as a colon and `<n/a>` as "none", which already mean much the same."""
    like = [vocabulary.encode(word)[-1] for word in ("a:", "none")]
    rows = {name: matrix[like].float() for name, matrix in _matrices(network).items()}
    write_token_rows(network, vocabulary, rows)
    return rows


def add_adapter(
    network: Any, vocabulary: Vocabulary, rank: int, dtype: torch.dtype, frozen_layers: int = 0
) -> Any:
    """Freeze `network` in `dtype`, and give it fp32 LoRA weights and `token_rows` to train.

    The encoder's first `frozen_layers` get none, so the backward pass stops above them.
    peft's own trainable tokens copy the whole embedding matrix, and take its whole gradient, at
    every pass. Hooks that replace two rows' results cost nothing.
    """
    network.to(dtype)
    if frozen_layers > (layers := network.config.num_hidden_layers):
        raise InputError(f"frozen_layers cannot be {frozen_layers}: the encoder has {layers}.")
    frozen = rf".*encoder\.(block|layers)\.({'|'.join(map(str, range(frozen_layers)))})\..*"
    config = LoraConfig(
        r=rank,
        lora_alpha=LORA_ALPHA,
        target_modules="all-linear",
        exclude_modules=frozen if frozen_layers else None,
        task_type="SEQ_2_SEQ_LM",
    )
    rows = torch.nn.ParameterDict(start_token_rows(network, vocabulary))
    adapted = get_peft_model(network, config)
    network.token_rows = rows
    embeddings = network.get_decoder().embed_tokens  # a source never holds the added tokens
    embeddings.register_forward_hook(partial(_embed, rows, vocabulary.end_goal))
    network.lm_head.register_forward_hook(partial(_project, rows, vocabulary.end_goal))
    return adapted


def _embed(rows: Any, first: int, layer: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    index = inputs[0] - first
    added = rows["input"][index.clamp(0, 1)] * getattr(layer, "embed_scale", 1.0)
    return torch.where((index >= 0)[..., None], added.to(output.dtype), output)


def _project(rows: Any, first: int, layer: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    weight = rows["output" if "output" in rows else "input"]
    output[..., first : first + 2] = inputs[0] @ weight.to(inputs[0].dtype).T
    return output
