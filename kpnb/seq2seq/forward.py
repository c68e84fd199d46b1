"""BART's and T5's forward pass with one encoding a document.

The layers and weights are those of transformers. Only the decoders' wiring is ours, because
theirs needs a copy of the encoder's output, and of its keys and values, for every target.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import dropout
from torch.nn.utils.rnn import pad_sequence

from kpnb.seq2seq.attention import Packing, attend

# A pass through the encoder takes sources down to this share of its longest one. Padding costs a
# processor as much as text, while a GPU gains more from fewer passes.
_SHORTEST_SHARE = {"cpu": 0.95}
_ENCODER_TOKENS = {"cpu": 1024}


@dataclass(frozen=True)
class Encoding:
    states: Tensor  # (tokens of all documents, width)
    lengths: list[int]


def encode(network: Any, sources: Sequence[Sequence[int]]) -> Encoding:
    device = network.device
    if network.config.model_type == "t5" and device.type == "cpu":
        starts = accumulate(map(len, sources), initial=0)
        runs = groupby(sources, lambda _: next(starts) // _ENCODER_TOKENS["cpu"])
        packed = [_t5_encoder(network.get_encoder(), list(run)) for _, run in runs]
        return Encoding(torch.cat(packed), [len(source) for source in sources])
    share, budget = _SHORTEST_SHARE.get(device.type, 0.0), _ENCODER_TOKENS.get(device.type, 32768)
    lengths = [len(source) for source in sources]
    passes: list[list[int]] = []
    for i in sorted(range(len(sources)), key=lambda i: -lengths[i]):
        longest = lengths[passes[-1][0]] if passes else 0
        if passes and lengths[i] >= share * longest and (len(passes[-1]) + 1) * longest <= budget:
            passes[-1].append(i)
        else:
            passes.append([i])
    states: dict[int, Tensor] = {}
    for members in passes:
        ids = pad_sequence([torch.tensor(sources[i]) for i in members], True, -1).to(device)
        out = network.get_encoder()(input_ids=ids.clamp(min=0), attention_mask=ids >= 0)
        states |= {i: row[: lengths[i]] for i, row in zip(members, out[0], strict=True)}
    return Encoding(torch.cat([states[i] for i in range(len(sources))]), lengths)


def decode(
    network: Any, encoding: Encoding, packing: Packing, inputs: Sequence[Sequence[int]]
) -> Tensor:
    """Continue each target with its `inputs`, and return the packed states: (tokens, width)."""
    packing.extend([len(ids) for ids in inputs])
    tokens = torch.tensor([token for ids in inputs for token in ids], device=packing.device)
    run = _bart if network.config.model_type == "bart" else _t5
    return run(network.get_decoder(), encoding, packing, tokens)


def logits(network: Any, states: Tensor) -> Tensor:
    if network.config.model_type == "bart":
        return network.lm_head(states).float() + network.final_logits_bias
    if network.config.scale_decoder_outputs:
        states = states * network.config.d_model**-0.5
    return network.lm_head(states).float()


def _bart(decoder: Any, encoding: Encoding, packing: Packing, tokens: Tensor) -> Tensor:
    def drop(x: Tensor, rate: float = decoder.dropout) -> Tensor:
        return dropout(x, rate, decoder.training)

    heads = (decoder.config.decoder_attention_heads, -1)
    rate = decoder.config.attention_dropout if decoder.training else 0.0
    table, mask = decoder.embed_positions, packing.distances <= 0
    x = decoder.embed_tokens(tokens) + table.weight[packing.positions + table.offset]
    x = drop(decoder.layernorm_embedding(x))
    for i, layer in enumerate(decoder.layers):
        own, cross = layer.self_attn, layer.encoder_attn
        q, k, v = (f(x).unflatten(1, heads) for f in (own.q_proj, own.k_proj, own.v_proj))
        seen = packing.attend_own(i, q, k, v, mask, own.scaling, rate)
        x = layer.self_attn_layer_norm(x + drop(own.out_proj(seen)))

        if i not in packing.memory:
            k, v = (f(encoding.states).unflatten(1, heads) for f in (cross.k_proj, cross.v_proj))
            packing.remember(i, k, v, encoding.lengths)
        seen = packing.attend_source(i, cross.q_proj(x).unflatten(1, heads), cross.scaling, rate)
        x = layer.encoder_attn_layer_norm(x + drop(cross.out_proj(seen)))

        inner = drop(layer.activation_fn(layer.fc1(x)), layer.activation_dropout)
        x = layer.final_layer_norm(x + drop(layer.fc2(inner)))
    return x


def _t5_encoder(encoder: Any, sources: Sequence[Sequence[int]]) -> Tensor:
    """Sources end to end: unlike lengths share the linear layers' passes, without padding."""
    config, lengths = encoder.config, [len(source) for source in sources]
    heads = (config.num_heads, -1)
    rate = config.dropout_rate if encoder.training else 0.0
    bias = encoder.block[0].layer[0].SelfAttention.compute_bias(max(lengths), max(lengths))
    biases = [bias[..., :n, :n].contiguous() for n in lengths]
    x = encoder.dropout(encoder.embed_tokens(torch.tensor([i for ids in sources for i in ids])))
    for block in encoder.block:
        layer, feed_forward = block.layer
        own, normed = layer.SelfAttention, layer.layer_norm(x)
        parts = (f(normed).unflatten(1, heads).split(lengths) for f in (own.q, own.k, own.v))
        seen = [attend(q, k, v, b, 1.0, rate) for q, k, v, b in zip(*parts, biases, strict=True)]
        x = feed_forward(x + layer.dropout(own.o(torch.cat(seen))))
    return encoder.dropout(encoder.final_layer_norm(x))


def _t5(decoder: Any, encoding: Encoding, packing: Packing, tokens: Tensor) -> Tensor:
    config, first = decoder.config, decoder.block[0].layer[0].SelfAttention
    heads = (config.num_heads, -1)
    rate = config.dropout_rate if decoder.training else 0.0
    buckets = first._relative_position_bucket(
        packing.distances[:, 0],
        bidirectional=False,
        num_buckets=config.relative_attention_num_buckets,
        max_distance=config.relative_attention_max_distance,
    )
    bias = first.relative_attention_bias(buckets).permute(0, 3, 1, 2)
    mask = bias.masked_fill(packing.distances > 0, -torch.inf)
    x = decoder.dropout(decoder.embed_tokens(tokens))
    for i, block in enumerate(decoder.block):
        own_layer, cross_layer, feed_forward = block.layer
        own, cross = own_layer.SelfAttention, cross_layer.EncDecAttention
        normed = own_layer.layer_norm(x)
        q, k, v = (f(normed).unflatten(1, heads) for f in (own.q, own.k, own.v))
        x = x + own_layer.dropout(own.o(packing.attend_own(i, q, k, v, mask, 1.0, rate)))

        if i not in packing.memory:
            k, v = (f(encoding.states).unflatten(1, heads) for f in (cross.k, cross.v))
            packing.remember(i, k, v, encoding.lengths)
        q = cross.q(cross_layer.layer_norm(x)).unflatten(1, heads)
        x = feed_forward(x + cross_layer.dropout(cross.o(packing.attend_source(i, q, 1.0, rate))))
    return decoder.dropout(decoder.final_layer_norm(x))
