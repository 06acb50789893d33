import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import NEURIPS, tarred, zipped

from rebart.corpora.downloads import DOWNLOADS, FETCHED_BY_HAND, RETRIES, Download

FILES = {name: text.encode() for name, text in NEURIPS.items()}
SIND = {
    f"{split}.story-in-sequence.json": json.dumps(
        {
            "annotations": [
                [{"story_id": split, "worker_arranged_photo_order": i, "original_text": text}]
                for i, text in enumerate(["We go.", f"We {split}."])
            ]
        }
    )
    for split in ("train", "val", "test")
}


@pytest.fixture
def server(monkeypatch):
    """Serves `files` on loopback. Each of `faults` spoils one answer."""
    state = SimpleNamespace(files={}, faults=[], asked=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked += 1
            content, fault = state.files[self.path[1:]], state.faults and state.faults.pop()
            self.send_response(503 if fault == "busy" else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            spoilt = {"cut": content[:50], "other": content[::-1]}
            self.wfile.write(spoilt.get(fault or "", content))

        def log_message(self, *_):
            pass

    monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        state.address = f"http://127.0.0.1:{http.server_port}/"
        yield state
        http.shutdown()


@pytest.fixture
def offered(server, monkeypatch):
    def offer(corpus, files):
        server.files = files
        known = DOWNLOADS[corpus].files
        sums = {n: known[n] and hashlib.sha256(content).hexdigest() for n, content in files.items()}
        monkeypatch.setitem(DOWNLOADS, corpus, Download(server.address, sums))

    return offer


def test_a_download_is_retried_checked_and_made_once(cli, server, offered, tmp_path):
    offered("neurips", FILES)
    server.faults = ["busy", "cut", "other"]
    done = cli("prepare", "neurips", "--data", tmp_path)
    assert (done.status, server.asked) == (0, 6)
    assert "100%" in done.err
    assert cli("prepare", "neurips", "--data", tmp_path, "--replace").out == done.out
    assert server.asked == 6


@pytest.mark.parametrize(
    ("corpus", "fault"), [("neurips", "other"), ("neurips", "busy"), ("sind", "cut")]
)
def test_a_failed_download_leaves_no_file(cli, server, offered, tmp_path, corpus, fault):
    offered(corpus, FILES if corpus == "neurips" else {"SIS-with-labels.tar.gz": tarred(SIND)})
    server.faults = [fault] * (RETRIES + 1)
    done = cli("prepare", corpus, "--data", tmp_path)
    assert done.status == 2
    assert f"Cannot download {server.address}" in done.err
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".lock"]
    assert cli("prepare", corpus, "--data", tmp_path).status == 0


def test_a_bad_download_with_no_checksum_is_not_kept(cli, server, offered, tmp_path):
    offered("sind", {"SIS-with-labels.tar.gz": tarred(SIND)})
    server.faults = ["other"]
    assert "download it again" in cli("prepare", "sind", "--data", tmp_path).err
    assert cli("prepare", "sind", "--data", tmp_path).status == 0


def test_glove(cli, offered, tmp_path):
    vectors = {"glove.6B.50d.txt": "pear 1 2\n", "glove.6B.100d.txt": "pear 3 4\n"}
    offered("glove", {"glove.6B.zip": zipped(vectors)})
    cli("prepare", "glove", "--data", tmp_path)
    assert (tmp_path / "glove" / "glove.6B.100d.txt").read_text() == "pear 3 4\n"


@pytest.mark.parametrize("corpus", FETCHED_BY_HAND)
def test_the_error_says_where_to_get_the_others(refused, tmp_path, corpus):
    assert FETCHED_BY_HAND[corpus] in refused("prepare", corpus, "--data", tmp_path)


@pytest.mark.skipif("REBART_SHARED" not in os.environ, reason="needs the real files")
def test_the_real_neurips_files_give_the_books_corpus(cli, server, tmp_path):
    folder = Path(os.environ["REBART_SHARED"]) / "formats" / "nseg"
    server.files = {path.name: path.read_bytes() for path in folder.iterdir()}
    report = cli("prepare", "neurips", server.address, "--data", tmp_path).out
    assert report.count(", the book's") == 3
    assert report.endswith("dropped 1: a repeat\n")
