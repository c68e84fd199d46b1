import json
import re
import shutil
import statistics
import subprocess
import sys

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import kpnb
from kpnb.data.datasets import load_labelled, sample_documents
from kpnb.metrics.abstention import best_threshold
from kpnb.schema import by_document
from kpnb.seq2seq import finetuning
from kpnb.seq2seq.material import load_material
from kpnb.seq2seq.settings import Settings, paper_grid
from kpnb.training import loop

QUICK = {"epochs": 2, "batch_size": 25, "target_tokens": 12, "precision": "fp32"}
ROWS = [vars(row) for row in load_labelled("sample", "train").instances]


def train(folder, data="sample", **changes):
    return kpnb.finetune(data, folder, scale="smoke", settings=QUICK | changes)


def record(folder):
    return json.loads((folder / "kpnb.json").read_text())


def test_a_model_learns_to_answer_and_to_abstain(smoke_model):
    answers = smoke_model.predict(
        [row.document for row in load_labelled("sample", "train").instances]
    )
    scores = kpnb.score(ROWS, answers, encoder="trigrams")
    assert min(scores["semf1"], scores["abstain_f1"]) > 0.9


@pytest.mark.parametrize("stop", [3, 6, 9])
@pytest.mark.parametrize(("kind", "rank"), [("bart", 0), ("t5", 4)])
def test_a_resumed_run_ends_where_an_unbroken_one_does(
    base_folders, tmp_path, monkeypatch, capsys, kind, rank, stop
):
    changes = {"base_model": base_folders[kind], "adapter_rank": rank, "dropout": 0.2}
    changes |= {"short_share": 0.5, "short_tokens": 8}
    whole = record(train(tmp_path / "whole", **changes))
    accumulate, steps = loop.accumulate, iter(range(1, 99))

    def killed(*arguments):
        if next(steps) == stop:
            raise KeyboardInterrupt
        return accumulate(*arguments)

    monkeypatch.setattr(loop, "accumulate", killed)
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    monkeypatch.setattr(loop, "SAVE_SHARE", float("inf"))
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken", **changes)
    with pytest.raises(kpnb.InputError, match="no finished checkpoint"):
        kpnb.load(tmp_path / "broken")
    with pytest.raises(kpnb.InputError, match="a run with other seed"):
        train(tmp_path / "broken", **changes, seed=1)
    resumed = record(train(tmp_path / "broken", **changes))
    assert f"Resuming after step {stop - 1} of 10." in capsys.readouterr().err
    assert resumed["files"] == whole["files"]
    assert resumed["history"] | {"seconds": 0} == whole["history"] | {"seconds": 0}


def test_accumulating_changes_nothing(tmp_path):
    one, all_at_once = (record(train(tmp_path / str(n), pass_size=n, dropout=0)) for n in (1, 8))
    assert one["history"]["losses"] == pytest.approx(all_at_once["history"]["losses"], rel=1e-4)


def test_two_processes_train_as_one_does(base_folders, tmp_path):
    # 23 documents a step leave one for the last step, so the second process then has none.
    changes = {"base_model": base_folders["bart"], "adapter_rank": 4, "batch_size": 118}
    changes = QUICK | changes | {"dropout": 0, "pass_size": 5}
    script = tmp_path / "train.py"
    script.write_text(
        "import sys, torch.distributed as d\nfrom kpnb.cli import main\n"
        "assert main(sys.argv[1:]) == 0\n"
        "sys.stdout.write(f'process {d.get_rank()} of {d.get_world_size()}\\n')\n"
    )
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in changes.items()]
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    command = [script, "train", "sample", "--scale=smoke", "-o", tmp_path / "two", *flags]
    done = subprocess.run([*launch, "--nproc-per-node=2", *command], capture_output=True, text=True)
    assert sorted(done.stdout.splitlines()) == ["process 0 of 2", "process 1 of 2"], done.stderr
    one, two = train(tmp_path / "one", **changes), tmp_path / "two"
    assert len(record(one)["history"]["losses"]) == 4
    assert record(two)["history"]["losses"] == pytest.approx(record(one)["history"]["losses"], 1e-4)
    for name in ("adapter_model.safetensors", "token_rows.safetensors"):
        torch.testing.assert_close(
            load_file(two / name), load_file(one / name), atol=3e-4, rtol=0.01
        )


def test_training_stops_early_and_keeps_the_best_epoch(tmp_path, monkeypatch):
    scores, weights = iter([0.2, 0.5, 0.4, 0.5, 0.9]), []

    def validate(model, *rest):
        weights.append(model.network.lm_head.weight.detach().clone().cpu())
        return {"semf1": next(scores)}

    monkeypatch.setattr(finetuning, "_validate", validate)
    folder = train(tmp_path / "m", epochs=9, patience=2)
    assert (len(weights), record(folder)["history"]["best_epoch"]) == (4, 2)
    kept = kpnb.load(folder, device="cpu", precision="fp32").network.lm_head.weight
    assert torch.equal(kept, weights[1]) and not torch.equal(kept, weights[3])


@pytest.mark.parametrize(
    ("objective", "chosen_by"),
    [("no_goal", "semf1"), ("keyphrase_only", "semf1"), ("relevance_only", "abstain_f1")],
)
def test_an_ablation_gives_only_what_it_trained(base_folders, tmp_path, objective, chosen_by):
    folder = train(
        tmp_path / "m", objective=objective, base_model=base_folders["t5"], learning_rate=1e-9
    )
    assert next(iter(record(folder)["history"]["validations"][0])) == chosen_by
    model, document = kpnb.load(folder), sample_documents()[0]
    if objective == "relevance_only":
        answers = model.predict(document, abstain=False)
        assert all(0 <= answer.relevance <= 1 and not answer.keyphrases for answer in answers)
        return
    answers = model.predict(document, protocol="paper")
    assert {(answer.status, answer.relevance) for answer in answers} == {("answered", None)}
    if objective == "no_goal":
        assert answers[0].keyphrases
        assert all(answer.keyphrases == answers[0].keyphrases for answer in answers)
    with pytest.raises(kpnb.InputError, match="has no effect"):
        model.predict(document, abstain=False)


def test_a_checkpoint_works_after_a_move_and_without_its_data(tmp_path, cli):
    data = tmp_path / "labels.csv"
    pd.DataFrame(ROWS).assign(keyphrases=lambda t: t.keyphrases.str.join("; ")).to_csv(data)
    assert cli("train", data, "-o", tmp_path / "a", "--scale", "smoke", "--epochs", 1)[0] == 0
    before = kpnb.load(tmp_path / "a").predict("Gout in Leeds.", "city")
    data.unlink()
    shutil.move(tmp_path / "a", tmp_path / "b")
    assert kpnb.load(tmp_path / "b").predict("Gout in Leeds.", "city") == before


def test_training_never_overwrites(tmp_path):
    files = record(train(tmp_path / "m", epochs=1))["files"]
    assert record(train(tmp_path / "m", epochs=1))["files"] == files
    with pytest.raises(kpnb.InputError, match="other training data, validation data"):
        train(tmp_path / "m", ROWS, epochs=1)
    with pytest.raises(kpnb.InputError, match="holds other files"):
        train(tmp_path)


def test_held_out_documents_are_whole_even_if_the_file_is_sorted_by_goal():
    rows = sorted(ROWS, key=lambda row: row["goal"])
    training, validation = load_material(rows, None, Settings.at("smoke", {}))
    assert [len(by_document(part.instances)) for part in (training, validation)] == [22, 2]
    assert len(training.instances) + len(validation.instances) == len(ROWS)


@pytest.mark.parametrize(
    ("rows", "changes", "message"),
    [
        ([*ROWS, ROWS[0] | {"id": "x", "keyphrases": ""}], {}, "'x' has no keyphrases"),
        ([*ROWS, ROWS[0] | {"id": "x", "goal": " "}], {}, "'x' needs a goal"),
        ([*ROWS, ROWS[0]], {}, "repeats the goal"),
        (ROWS[:2], {}, "has one document"),
        (ROWS, {"epohcs": 1}, "Did you mean 'epochs'"),
        (ROWS, {"epochs": 0}, "epochs cannot be 0"),
        (ROWS, {"epochs": True}, "epochs cannot be True"),
        (ROWS, {"learning_rate": "nan"}, "learning_rate cannot be 'nan'"),
        (ROWS, {"adapter_rank": 4}, "set adapter_rank to 0"),
        (ROWS, {"source_tokens": 5000}, "cannot read 5000"),
    ],
)
def test_bad_data_or_settings_fail_before_any_work(tmp_path, rows, changes, message):
    with pytest.raises(kpnb.InputError, match=message):
        train(tmp_path / "m", rows, **changes)
    assert not (tmp_path / "m").exists()


def test_the_paper_scale_has_the_papers_settings_and_grid():
    paper = Settings.at("paper", {})
    assert (paper.adapter_rank, paper.learning_rate, paper.batch_size) == (0, 3e-5, 64)
    assert (paper.epochs, paper.warmup_steps, paper.short_share) == (20, 50, 0)
    assert (paper.source_tokens, paper.target_tokens) == (512, 128)
    assert paper.encoder == "uclanlp/keyphrase-mpnet-v1"
    grid = paper_grid()
    runs = {Settings.at(run.pop("scale"), {k: run[k] for k in run if k != "name"}) for run in grid}
    assert len(runs) == len({run["name"] for run in grid}) == 64
    assert paper in runs


@pytest.mark.parametrize(("kind", "rank", "frozen"), [("bart", 0, 0), ("t5", 4, 1)])
def test_training_goes_on_from_a_model_and_takes_its_shape(
    base_folders, tmp_path, kind, rank, frozen
):
    shape = {"base_model": base_folders[kind], "adapter_rank": rank, "frozen_layers": frozen}
    first = train(tmp_path / "first", **shape)
    still = QUICK | {"epochs": 1, "learning_rate": 1e-30, "seed": 1}
    options = {"scale": "smoke", "settings": still, "start_from": first}
    second = kpnb.finetune("sample", tmp_path / "second", **options)
    assert shape.items() <= record(second)["settings"].items()
    for path in first.glob("*.safetensors"):
        torch.testing.assert_close(load_file(second / path.name), load_file(path))
    with pytest.raises(kpnb.InputError, match="other starting weights"):
        kpnb.finetune("sample", first, **options | {"settings": QUICK})
    with pytest.raises(kpnb.InputError, match=f"adapter_rank has to be {rank}"):
        kpnb.finetune("sample", tmp_path / "third", **options | {"settings": {"adapter_rank": 2}})


@pytest.mark.parametrize("kind", ["bart", "t5"])
def test_frozen_layers_get_no_adapter(base_folders, tmp_path, kind):
    shape = {"base_model": base_folders[kind], "adapter_rank": 4, "epochs": 1}
    names = load_file(train(tmp_path / "a", **shape, frozen_layers=1) / "adapter_model.safetensors")
    layers = {re.search(r"(en|de)coder\.\w+\.(\d)", name).groups() for name in names}
    assert layers == {("en", "1"), ("de", "0"), ("de", "1")}
    with pytest.raises(kpnb.InputError, match="the encoder has 2"):
        train(tmp_path / "b", **shape, frozen_layers=3)


def test_extra_data_counts_as_often_as_listed_and_never_holds_a_validation_document():
    settings, short = Settings.at("smoke", {}), load_labelled("short_texts", "train").instances
    alone, held = load_material(ROWS, None, settings)
    mixed, valid = load_material(ROWS, None, settings, extra=["short_texts", ROWS, "short_texts"])
    assert mixed.instances == 2 * (alone.instances + short)
    assert valid.instances == held.instances
    _, valid = load_material(ROWS, None, settings, extra=["sample", "sample"])
    assert valid.instances == held.instances + load_labelled("sample", "valid").instances


def test_a_calibrated_model_stores_the_best_threshold_and_abstains_below_it(smoke_folder, tmp_path):
    options = {"scale": "smoke", "settings": QUICK | {"epochs": 1, "calibrate": True}}
    folder = kpnb.finetune("sample", tmp_path / "model", start_from=smoke_folder, **options)
    rows, threshold = load_labelled("sample", "valid").instances, record(folder)["threshold"]
    model = kpnb.load(folder, precision="fp32")
    answers = model.predict([row.document for row in rows], protocol="paper")
    relevances = [answer.relevance for answer in answers]
    assert threshold == best_threshold([row.relevant for row in rows], relevances)
    model._threshold = middle = statistics.median(relevances)
    answers = model.predict([row.document for row in rows], protocol="paper")
    assert [a.status == "abstained" for a in answers] == [value < middle for value in relevances]
    with pytest.raises(kpnb.InputError, match="no <n/a> row to calibrate on"):
        kpnb.finetune("sample", tmp_path / "other", valid=ROWS[:1], **options)


def test_alternatives_are_stored_used_and_carried_on(smoke_folder, smoke_model, tmp_path):
    options = {"scale": "smoke", "settings": QUICK | {"epochs": 1, "alternatives": 3}}
    folder = kpnb.finetune("sample", tmp_path / "model", start_from=smoke_folder, **options)
    assert Settings.at("smoke", {}, folder).alternatives == 3
    assert Settings.at("smoke", {"alternatives": 0}, folder).alternatives == 0
    model, document = kpnb.load(folder), load_labelled("sample", "valid").instances[0].document
    [[[output]]] = model.continuations([document], [[model.reader.start(document)[0]]], "all")
    assert len(output.branches) > 1


def test_the_best_threshold_parts_the_two_kinds():
    assert best_threshold([False, False, True, True], [0.02, 0.17, 0.22, 0.9]) == 0.2
    assert best_threshold([False, True], [0.01, 0.99]) == 0.5
