import json
import shutil

import pytest
import torch
from safetensors.torch import load_file

import kpnb
from kpnb.seq2seq import checkpoint
from kpnb.seq2seq.network import add_adapter, load_network, start_token_rows
from kpnb.seq2seq.settings import Settings

FLAN = "google/flan-t5-small"


def logits(network, vocabulary, prefix):
    source = torch.tensor([vocabulary.framed(vocabulary.encode("aspirin eased the migraine ."))])
    with torch.no_grad():
        return network.eval()(input_ids=source, decoder_input_ids=torch.tensor([prefix])).logits[0]


@pytest.mark.parametrize("rank", [0, 4])
@pytest.mark.parametrize("kind", ["flan", "t5"])
def test_old_tokens_logits_survive_saving_and_loading(base_folders, tmp_path, kind, rank):
    """The real Flan-T5 has spare rows. The tiny T5 has none, so its untied layer has to grow."""
    from transformers import AutoModelForSeq2SeqLM

    base = base_folders.get(kind, FLAN)
    network, vocabulary = load_network(base)
    prefix, old = [*vocabulary.start, *vocabulary.encode("drug")], vocabulary.end_goal
    original = AutoModelForSeq2SeqLM.from_pretrained(base, dtype=torch.float32)
    assert not torch.equal(original.lm_head.weight, original.shared.weight)
    trained = add_adapter(network, vocabulary, rank, torch.float32) if rank else network
    if not rank:
        start_token_rows(network, vocabulary)
    checkpoint.save(tmp_path, trained, vocabulary, Settings(base_model=base, adapter_rank=rank), {})
    loaded, _, _ = checkpoint.load(tmp_path)
    torch.testing.assert_close(
        logits(loaded, vocabulary, prefix)[:, :old], logits(original, vocabulary, prefix)[:, :old]
    )


@pytest.mark.parametrize("kind", ["bart", "t5"])
def test_an_adapter_is_small_and_loads_as_it_was_trained(base_folders, tmp_path, kind):
    network, vocabulary = load_network(base_folders[kind])
    trained = add_adapter(network, vocabulary, 4, torch.float32)
    for weight in network.parameters():
        if weight.requires_grad:
            weight.data = (0.05 * torch.randn_like(weight)).bfloat16().float()
    expected = logits(network, vocabulary, vocabulary.prefix("drug"))
    settings = Settings(base_model=base_folders[kind], adapter_rank=4)
    checkpoint.save(tmp_path, trained, vocabulary, settings, {})
    stored = load_file(tmp_path / "adapter_model.safetensors")
    assert all("lora_" in name and w.dtype == torch.bfloat16 for name, w in stored.items())
    assert len(load_file(tmp_path / "token_rows.safetensors")) == (2 if kind == "t5" else 1)
    config = json.loads((tmp_path / "adapter_config.json").read_text())
    assert config["base_model_name_or_path"] == base_folders[kind]
    loaded = logits(checkpoint.load(tmp_path)[0], vocabulary, vocabulary.prefix("drug"))
    torch.testing.assert_close(loaded, expected, atol=1e-3, rtol=1e-3)


def test_flan_t5_gives_back_characters_that_it_cannot_spell():
    vocabulary = load_network(FLAN)[1]
    assert vocabulary.tokenizer.unk_token_id in vocabulary.tokenizer.encode("α")
    for text in ("TNF-α", "tnf - α ; β2 ≥ 5 µg", "霍乱 {x} <n/a> r & d #1 &alpha#"):
        assert vocabulary.decode(vocabulary.encode(text)).strip() == text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("kpnb.json", '{"format": 99}', "format 99. Upgrade kpnb"),
        ("kpnb.json", "{", "damaged"),
        ("model.safetensors", "cut off", "damaged"),
        ("tokenizer.json", None, "lacks tokenizer.json"),
    ],
)
def test_a_damaged_or_newer_checkpoint_says_so(smoke_folder, tmp_path, name, content, message):
    folder = shutil.copytree(smoke_folder, tmp_path / "copy")
    (folder / name).unlink()
    if content:
        (folder / name).write_text(content)
    with pytest.raises(kpnb.InputError, match=message):
        kpnb.load(folder)


def test_only_bart_and_t5_are_accepted(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(kpnb.InputError, match="is a bert model"):
        load_network(str(tmp_path))
