"""Downloads, from a server on this machine."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from listlab.config.builtin import BUILTIN
from listlab.data.definition import define
from listlab.data.download import Download, fetch
from listlab.errors import UserError
from listlab.store.digests import fetch_raw, raw_digest

BODY = b"1 1\n1 2\n"
SHA256 = hashlib.sha256(BODY).hexdigest()


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    answers = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answers.pop(0)
            self.send_response(status)
            self.send_header("Content-Length", str(len(BODY)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield (
            lambda *planned: (
                answers.extend(planned) or f"http://127.0.0.1:{server.server_port}/rows.txt"
            )
        )
        server.shutdown()


def test_an_error_and_a_cut_off_body_are_retried(serve, tmp_path):
    address = serve((503, b""), (200, BODY[:3]), (200, BODY))
    fetch(Download(address, None), tmp_path / "rows.txt", 0)
    assert (tmp_path / "rows.txt").read_bytes() == BODY


@pytest.mark.parametrize(
    ("answer", "cause"), [((200, BODY[::-1]), "checksum"), ((404, b""), "Not Found")]
)
def test_a_failure_leaves_nothing_and_names_the_file_the_address_and_the_place(
    serve, tmp_path, answer, cause
):
    address = serve(*[answer] * 3)
    with pytest.raises(UserError, match=cause) as error:
        fetch(Download(address, SHA256), tmp_path / "rows.txt", 0)
    assert address in str(error.value) and str(tmp_path / "rows.txt") in str(error.value)
    assert not list(tmp_path.iterdir())


def test_built_in_downloads_have_checksums():
    downloads = [download for name in BUILTIN for download in define(name, {}).downloads.values()]
    unchecked = {download.address.split("/")[-1] for download in downloads if not download.sha256}
    assert unchecked == {"Goodreads.txt.zip", "Spotify.txt.zip", "Zhihu.txt.zip"}


def test_a_file_at_hand_is_used_as_it_is(serve, tmp_path):
    (tmp_path / "rows.txt").write_text("mine")
    fetch(Download(serve((200, BODY)), SHA256), tmp_path / "rows.txt", 0)
    assert (tmp_path / "rows.txt").read_text() == "mine"


@pytest.mark.parametrize("sha256", [SHA256, None])
def test_a_file_has_one_key_before_and_after_its_download(serve, tmp_path, sha256):
    path, download = tmp_path / "rows.txt", Download(serve((200, BODY)), sha256)
    before = raw_digest(path, download)
    fetch_raw(path, download)
    assert path.read_bytes() == BODY and raw_digest(path, download) == before
    path.write_text("mine")
    assert raw_digest(path, download) != before
