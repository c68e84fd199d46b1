"""The same weights in CTranslate2, a fast general engine, with one row for each goal."""

import tempfile
from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch

from kpnb.hub import quietly
from kpnb.seq2seq.decoding import Request
from kpnb.seq2seq.vocabulary import Vocabulary


def ctranslate2_rows(
    network: Any, vocabulary: Vocabulary, target_tokens: int, number_type: str = "int8"
) -> Callable[[Sequence[Request]], list[list[int]]]:
    """Convert the network, and return a function like `generate_rows` that may abstain."""
    from ctranslate2 import Translator
    from ctranslate2.converters import TransformersConverter

    tokenizer = deepcopy(vocabulary.tokenizer)
    tokenizer.add_tokens([f"<added {i}>" for i in range(len(tokenizer), network.config.vocab_size)])
    names = tokenizer.convert_ids_to_tokens
    with tempfile.TemporaryDirectory() as folder, quietly():
        network.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        path = TransformersConverter(folder).convert(str(Path(folder, "out")), None, number_type)
        translator = Translator(path, network.device.type, intra_threads=torch.get_num_threads())

    def translate(requests: Sequence[Request]) -> list[list[int]]:
        rows = [
            (r.source, prefix[1:]) for r in requests for prefix in r.prefixes
        ]  # it adds a start
        results = translator.translate_batch(
            [names(source) for source, _ in rows],
            [names(prefix) for _, prefix in rows],
            max_batch_size=16,
            beam_size=1,
            max_decoding_length=target_tokens - 1,
            end_token=[vocabulary.end, vocabulary.not_applicable],
            return_end_token=True,
        )
        outputs = (tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results)
        return [
            [token for token in ids[len(prefix) :] if token != vocabulary.end]
            for ids, (_, prefix) in zip(outputs, rows, strict=True)
        ]

    return translate
