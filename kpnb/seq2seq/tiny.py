"""BART and T5 with two narrow layers and random weights, for the `smoke` scale and for tests."""

from typing import Any

from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import BartConfig, PreTrainedTokenizerFast, T5Config

from kpnb.data.datasets import sample_documents
from kpnb.text.tokens import normalise

_SPECIAL = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}


def tiny_tokenizer() -> Any:
    """Byte-level BPE in which each word of the embedded training sample is one token."""
    texts = (f"{d.title} {d.text} {' '.join(d.goals)} ; none" for d in sample_documents("train"))
    words = {f"Ġ{word}" for text in texts for word in normalise(text).split() if word.isascii()}
    starts = sorted({word[:end] for word in words for end in range(2, len(word) + 1)})
    pieces = [*_SPECIAL.values(), *sorted(pre_tokenizers.ByteLevel.alphabet()), *starts]
    merges = [(start[:-1], start[-1]) for start in starts]
    tokenizer = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **_SPECIAL)


def tiny_config(name: str) -> Any:
    shared: dict[str, Any] = {"vocab_size": len(tiny_tokenizer()), "d_model": 48}
    shared |= {"pad_token_id": 1, "eos_token_id": 2}
    if name == "tiny-t5":
        shared |= {"d_kv": 12, "d_ff": 96, "num_layers": 2, "num_heads": 4}
        return T5Config(**shared | {"decoder_start_token_id": 1})
    for stack in ("encoder", "decoder"):
        shared |= {f"{stack}_layers": 2, f"{stack}_attention_heads": 4, f"{stack}_ffn_dim": 96}
    return BartConfig(**shared | {"init_std": 0.12, "normalize_before": False})
