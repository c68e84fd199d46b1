import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from kpnb import InputError
from kpnb.data import archives
from kpnb.data.datasets import SPLITS, load_labelled
from kpnb.schema import by_document


def packed(name):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for split in SPLITS[name]:
            row = {
                "id": "1mkp1",
                "title": name,
                "document": split,
                "goal": "g",
                "keyphrases": ["k"],
            }
            member = tarfile.TarInfo(f"./{split}.rejection_augmented_release.json")
            member.size = len(json.dumps(row))
            archive.addfile(member, io.BytesIO(json.dumps(row).encode()))
    return content.getvalue()


@pytest.fixture
def publisher(monkeypatch, tmp_path):
    """A server on loopback with a small archive for each dataset, and an empty cache."""
    state = SimpleNamespace(damage=lambda body: body, requests=0, cache=tmp_path / "cache")
    state.files = {name: packed(name) for name in archives.BLOB_IDS}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            body = state.files[self.path[1:]]
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(state.damage(body))

        def log_message(self, *line):
            pass

    ids = {
        n: hashlib.sha1(b"blob %d\0%b" % (len(b), b)).hexdigest() for n, b in state.files.items()
    }
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(archives, "URL", f"http://127.0.0.1:{server.server_port}/{{name}}")
        monkeypatch.setattr(archives, "BLOB_IDS", ids)
        monkeypatch.setattr(archives, "user_cache_path", lambda name: state.cache)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("KPNB_DATA", str(tmp_path / "own"))
        yield state
        server.shutdown()


@pytest.mark.parametrize("name", ["kpbiomed", "duc2001", "kptimes", "pubmed"])
def test_each_dataset_downloads_once(publisher, name):
    for split in SPLITS[name] * 2:
        (row,) = load_labelled(name.upper(), split).instances
        assert (row.title, row.text) == (name, split)
    assert publisher.requests == 1


@pytest.mark.parametrize("damage", [lambda b: b[:50], lambda b: b[:50] + bytes(len(b) - 50)])
def test_a_cut_off_or_corrupt_download_leaves_nothing(publisher, damage):
    publisher.damage = damage
    with pytest.raises(InputError, match=r"Save http://127.* as .*own.metakp.pubmed\.tar\.gz"):
        load_labelled("pubmed", "test")
    assert not list(publisher.cache.rglob("*.gz"))
    publisher.damage = lambda body: body
    assert len(load_labelled("pubmed", "test").instances) == 1


def test_a_local_archive_comes_first_and_is_checked(publisher, tmp_path):
    path = tmp_path / "own" / "metakp" / "pubmed.tar.gz"
    path.parent.mkdir(parents=True)
    path.write_bytes(publisher.files["pubmed"])
    assert load_labelled("pubmed", "test").instances[0].title == "pubmed"
    path.write_bytes(publisher.files["duc2001"])
    with pytest.raises(InputError, match="not the released pubmed archive"):
        load_labelled("pubmed", "test")
    assert publisher.requests == 0


def test_wrong_names_list_the_right_ones():
    with pytest.raises(InputError, match="Did you mean 'kpbiomed'"):
        load_labelled("kpbiomd", "train")
    with pytest.raises(InputError, match="no train split, only test"):
        load_labelled("duc2001", "train")


@pytest.mark.parametrize(
    ("name", "split", "documents", "relevant"),
    [
        ("kpbiomed", "train", 1886, 7807),
        ("kpbiomed", "valid", 100, 404),
        ("kpbiomed", "test", 994, 4136),
        ("duc2001", "test", 308, 1642),
    ],
)
def test_the_released_files_give_the_papers_counts(real_data, name, split, documents, relevant):
    rows = load_labelled(name, split).instances
    assert (len(by_document(rows)), sum(row.relevant for row in rows)) == (documents, relevant)
    assert len(rows) == 2 * relevant
