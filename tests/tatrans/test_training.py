import json
import random
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

import kpnb
from kpnb.data.datasets import Labelled
from kpnb.schema import Instance
from kpnb.tatrans.checkpoint import new_network
from kpnb.tatrans.examples import Tokenised, build_examples
from kpnb.tatrans.loss import SummedLoss
from kpnb.tatrans.material import Overlap, load_material
from kpnb.tatrans.settings import Settings
from kpnb.tatrans.training import prepare
from kpnb.tatrans.vocabulary import EOS, NULL, SEP, UNK
from kpnb.training import loop
from kpnb.training.schedule import Schedule

TOPICS = {"rain": "weather", "bread": "food"}


def rows(count, seed=0):
    """The keyphrases are a name that no other document has, and a kind that is never written."""
    generator, found = random.Random(seed), []
    for number in range(count):
        name, topic = "".join(generator.choices("bcdfgklm", k=7)), generator.choice(list(TOPICS))
        text = f"{'so ' * generator.randrange(4)}we study {topic} with {name} today."
        found.append({"id": number, "title": f"On {topic}", "text": text})
        found[-1]["keyphrases"] = [name, TOPICS[topic]]
    return found


def trained(folder, **changes):
    settings = {"system": "tatrans", "vocabulary": 18, "epochs": 12, "precision": "fp32"} | changes
    return kpnb.finetune(rows(96), folder, valid=rows(8, 1), scale="smoke", settings=settings)


def test_each_system_fits_its_documents_and_copies_an_unseen_word(tmp_path, changes):
    model = kpnb.load(trained(tmp_path, **changes))
    seen = rows(4)
    answers = model.predict(seen)
    assert [{p.text for p in a.keyphrases} for a in answers] == [{*r["keyphrases"]} for r in seen]
    (answer,) = model.predict([kpnb.Document("We study bread with Zanzibar today.", "On bread")])
    assert answer.goal is None and "zanzibar" not in model.vocabulary.words
    found = {p.text: [(s.start, s.end) for s in p.spans] for p in answer.keyphrases}
    assert found == {"Zanzibar": [(20, 28)], "food": []}


def test_the_commands_train_predict_and_score_without_goals(cli, refused, tmp_path):
    data, model, out = tmp_path / "data.json", tmp_path / "model", tmp_path / "out.csv"
    data.write_text(json.dumps(rows(96)))
    options = ["--scale", "smoke", "--system", "catseqtg", "--vocabulary", 18, "--epochs", 12]
    assert cli("train", data, "-o", model, *options)[0] == 0
    assert cli("predict", data, "--model", model, "-o", out)[0] == 0
    scores = json.loads(cli("score", data, out, "--text", "raw")[1])
    assert (scores["present_f1@m"], scores["absent_f1@m"]) == (1, 1)
    assert "goal has no effect" in refused("predict", data, "--model", model, "--goal", "x")
    assert "layers has no effect on catseqtg" in refused(
        "train", data, "-o", model, *options, "--layers", 2
    )
    long = "so we study rain with kmlbcdd today. " * 200
    answers = kpnb.load(model).predict(["", "?", long])
    assert answers[0].keyphrases == [] and answers[2].read.chars == len(long)
    assert {answer.status for answer in answers} == {"answered"}
    (model / "vocabulary.json").write_text("[]")
    assert "is damaged" in refused("predict", data, "--model", model)


def test_chinese_comes_back_unsegmented_with_its_spans(tmp_path):
    text = "本文 研究了激光焊接的速度,以及ＴＩＧ电弧。"
    data = [{"text": text + "。" * n, "keyphrases": ["激光焊接", "工艺参数"]} for n in range(24)]
    other = data[0] | {"text": "激光焊接很快。"}
    settings = {"system": "transformer", "epochs": 12}
    model = kpnb.load(
        kpnb.finetune(data, tmp_path, valid=[other], scale="smoke", settings=settings)
    )
    (answer,) = model.predict([text])
    found = {p.text: [text[s.start : s.end] for s in p.spans] for p in answer.keyphrases}
    assert found == {"激光焊接": ["激光焊接"], "工艺参数": []}


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    changes = {"epochs": 2, "dropout": 0.1}
    whole = load_file(trained(tmp_path / "whole", **changes) / "model.safetensors")
    real, calls = loop.accumulate, iter(range(100))

    def dying(*arguments):
        if next(calls) == 15:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(loop, "accumulate", dying)
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "broken", **changes)
    resumed = load_file(trained(tmp_path / "broken", **changes) / "model.safetensors")
    assert next(calls) == 16 + 11  # it went on from the first of two epochs
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def labelled(*instances):
    return Labelled("own", "train", list(instances))


def test_the_papers_configuration_takes_real_steps():
    settings = Settings.at("paper", {})
    assert (settings.layers, settings.width, settings.heads) == (6, 512, 8)
    row = Instance("0", "Rain maps", "We map rain.", None, ("rain", "weather"))
    vocabulary, examples = prepare(labelled(row), settings)
    torch.manual_seed(0)
    loss = SummedLoss(new_network(settings, vocabulary), torch.float32)
    optimiser = torch.optim.Adam(loss.parameters(), settings.learning_rate)
    before = loss.eval()(examples).item()
    for _ in range(3):
        optimiser.zero_grad()
        loss.train()(examples).backward()
        optimiser.step()
    assert loss.eval()(examples).item() < 0.9 * before


def test_targets_follow_the_decoder_and_the_order():
    phrases = ("weather", "maps (paper)", "Rain", "rain", "a b c d e f")
    row = Instance("0", "", "Rain maps.", None, phrases)
    vocabulary, _ = prepare(labelled(row), Settings())
    weather, maps, rain = vocabulary.ids(["weather", "maps", "rain"], {})

    def targets(row=row, **changes):
        return build_examples([Tokenised.of(row)], vocabulary, Settings(**changes))[0].targets

    nulls = ((NULL,),) * 9
    assert targets() == ((maps, EOS), (rain, EOS), *nulls[1:], (weather, EOS), *nulls)
    assert targets(decoder="seq")[:3] == ((weather, SEP), (maps, SEP), (rain, SEP))
    assert targets(decoder="seq", order="present_first")[:2] == ((rain, SEP), (maps, SEP))
    unseen = replace(row, title="Zork", text="Quux.", keyphrases=("zork quux",))
    assert targets(unseen, decoder="seq") == ((UNK, len(vocabulary), EOS),)


def test_long_documents_are_skipped_in_training():
    short = Instance("0", "", "rain " * 400, None, ("rain",))
    others = replace(short, text="rain " * 401), replace(short, keyphrases=tuple("abcdefghijklmno"))
    assert len(prepare(labelled(short, *others), Settings())[1]) == 1
    with pytest.raises(kpnb.InputError, match="Train on abstracts"):
        prepare(labelled(*others), Settings())


def test_training_documents_that_a_test_set_holds_are_removed():
    text = "we find that tides follow the moon in all of the 12 harbours that we measured"
    test = Instance(
        "0", "the tides of northern harbours .", text.replace("12", "<digit>"), None, ()
    )
    data = [
        {"id": "title", "title": "The Tides of Northern Harbours", "text": "Other words."},
        {"id": "text", "title": "Another", "text": text.capitalize() + ", and in more."},
        {
            "id": "new",
            "title": "Tides",
            "text": "We find that tides follow the wind at some times.",
        },
    ]
    data = [row | {"keyphrases": ["tides"]} for row in data]
    train, _ = load_material(data, rows(2), [labelled(test)], 0)
    assert [row.id for row in train.instances] == ["new"]
    short = replace(test, title="Introduction")
    assert replace(short, text="Other words.") not in Overlap([short])


def test_batches_by_length_take_each_document_once_and_the_rate_halves():
    lengths = [random.Random(i).randrange(400) for i in range(103)]
    schedule = Schedule(2, 10, 10, 1.0, 0, 4, 0, lengths, halving=True, validation_steps=4)
    steps = schedule.steps(103)
    assert sorted(i for step in steps[:11] for i in step) == list(range(103))
    assert max(max(own := [lengths[i] for i in step]) - min(own) for step in steps) < 80
    assert [schedule.rate(5, 22, setbacks) for setbacks in range(3)] == [1, 0.5, 0.25]
    assert [done for done in range(1, 23) if schedule.validates(done, 22)] == [12, 16, 20, 22]
