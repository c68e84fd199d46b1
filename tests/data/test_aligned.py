import json

import pytest

import kpnb
from kpnb.data.aligned import write_aligned, write_phrases
from kpnb.data.datasets import COLLECTIONS, load_labelled
from kpnb.schema import Instance


def pair(folder, source, target):
    (folder / "test_src.txt").write_bytes(source.encode())
    (folder / "test_trg.txt").write_bytes(target.encode())
    return folder / "test_src.txt"


def test_a_pair_is_read_with_line_numbers_as_ids(tmp_path):
    path = pair(
        tmp_path, "\ufeffrain . <eos> wet\r\n\r\nsnow\r\n", "rain;<peos>;bad day\r\n\r\nsnow;"
    )
    wanted = [
        Instance("0", "rain .", "wet", None, ("rain", "bad day")),
        Instance("2", "", "snow", None, ("snow",)),
    ]
    assert load_labelled(path, "test").instances == wanted
    assert load_labelled(tmp_path / "test_trg.txt", "test").instances == wanted
    assert [answer.id for answer in kpnb.load("tfidf").predict(path)] == ["0", "2"]


@pytest.mark.parametrize("files", [("a\nb\n", "a\n"), ("a\n", "a\nb\n")])
def test_files_of_different_lengths_are_refused(tmp_path, files):
    with pytest.raises(kpnb.InputError, match="differ in length, from line 2"):
        load_labelled(pair(tmp_path, *files), "test")


def test_written_files_are_read_and_scored(cli, tmp_path):
    rows = [
        Instance("a", "Real-Time Rain", "It fell\n12 times.", None, ("Real-time", "wet; cold")),
        Instance("b", "", "Snow.", None, ("snow",)),
    ]
    write_aligned(tmp_path / "x", rows)
    first = (tmp_path / "x_src.txt").read_text().splitlines()[0]
    assert first == "real time rain . <eos> it fell <digit> times ."
    assert (tmp_path / "x_trg.txt").read_text() == "real time;wet cold\nsnow\n"
    write_phrases(tmp_path / "predictions.txt", [["real time"], []])
    status, out, error = cli("score", tmp_path / "x_src.txt", tmp_path / "predictions.txt")
    assert status == 0, error
    assert json.loads(out)["present_f1@m"] == 0.5


def test_the_collections_load_by_name(real_data):
    sizes = {"inspec": 500, "krapivin": 400, "krapivin_raw": 460, "nus": 211, "semeval": 100}
    sizes |= {"kp20k_sample": 1000, "acm_cr": 1000, "cnki_mixed": 500, "csl": 1000}
    found = {name: load_labelled(name, "test") for name in COLLECTIONS if name != "kp20k"}
    assert {name: len(found[name].instances) for name in sizes} == sizes
    assert [name for name, data in found.items() if data.stemmed] == ["semeval"]


def test_a_collection_that_is_not_there_says_where_it_goes(monkeypatch, tmp_path):
    monkeypatch.setenv("KPNB_DATA", str(tmp_path))
    with pytest.raises(kpnb.InputError, match=r"kp20k/train\.jsonl\.gz"):
        load_labelled("kp20k", "train")
