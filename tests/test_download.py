"""Downloads, from a server on the loopback interface."""

import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from jaxfd.cli import main
from jaxfd.data.public.description import RemoteFile
from jaxfd.data.public.download import download
from jaxfd.data.public.registry import PUBLIC_SETS
from jaxfd.errors import UserError

BODY = bytes(range(256)) * 2000
OK = b"HTTP/1.1 200 OK\r\nConnection: close\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n" % len(BODY)


def reply(body, length=None):
    return OK + b"Content-Length: %d\r\n\r\n" % (length or len(body)) + body


REPLIES = {
    "/whole": reply(BODY),
    "/chunked": CHUNKED + BODY + b"\r\n0\r\n\r\n",
    "/moved": b"HTTP/1.1 302 Found\r\nLocation: /whole\r\nContent-Length: 0\r\n\r\n",
    "/cut": reply(BODY[:1000], len(BODY)),
    "/cut-chunked": CHUNKED + BODY[:1000],
    "/no-length": OK + b"\r\n" + BODY[:1000],
    "/other": reply(BODY[::-1]),
    "/long": reply(BODY * 2),
    "/empty": reply(b""),
    "/page": reply(b"\n<!DOCTYPE html><title>Sign in</title>"),
    "/typed-page": OK + b"Content-Type: text/html\r\nContent-Length: 4\r\n\r\nBusy",
    "/absent": b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.on_request()
        if self.path == "/silent":
            self.rfile.read()  # Until the client gives up.
        else:
            self.wfile.write(REPLIES[self.path])


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests = []
        self.on_request = lambda: None

    def handle_error(self, *_):
        """A client that hangs up on a wrong file is no error."""

    def file(self, route, path="a.mat", known=True):
        facts = (hashlib.sha256(BODY).hexdigest(), len(BODY)) if known else ()
        return RemoteFile(path, f"http://127.0.0.1:{self.server_port}/{route}", *facts)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("route", ["whole", "chunked", "moved"])
def test_a_file_is_fetched_once(server, tmp_path, route, known):
    files = [server.file(route, "sub folder/a.mat", known)]
    (outcome,) = download(files, tmp_path)
    assert ("no hash" not in outcome) == known
    server.requests.clear()
    download(files, tmp_path)
    assert not server.requests
    assert contents(tmp_path / "sub folder") == {"a.mat": BODY}


@pytest.mark.parametrize(
    ("route", "known", "message"),
    [
        ("cut", True, "cut off after 1,000 of 512,000"),
        ("cut", False, "cut off"),
        ("no-length", True, "1,000 bytes, not 512,000"),
        ("no-length", False, "gave no length"),
        ("other", True, "SHA-256"),
        ("long", True, "more than the 512,000"),
        ("empty", False, "empty"),
        ("page", True, "web page"),
        ("page", False, "web page"),
        ("typed-page", False, "web page"),
        ("absent", True, "404"),
    ],
)
def test_a_wrong_file_is_not_kept_but_the_next_is(server, tmp_path, route, known, message):
    with pytest.raises(UserError, match=message):
        download([server.file(route, known=known), server.file("whole", "b.mat")], tmp_path)
    assert contents(tmp_path) == {"b.mat": BODY}


@pytest.mark.parametrize("route", ["silent", "cut-chunked"])
def test_a_failed_connection_stops_the_download(server, tmp_path, route):
    files = [server.file(route, known=False), server.file("whole", "b.mat")]
    with pytest.raises(UserError, match="Stopped at"):
        download(files, tmp_path, timeout=0.2)
    assert not contents(tmp_path)


def test_a_users_file_is_never_replaced(server, tmp_path):
    mine = {"a.mat": BODY[::-1], "b.mat": b"mine"}
    for name, data in mine.items():
        (tmp_path / name).write_bytes(data)
    files = [server.file("whole", name, known=name != "b.mat") for name in (*mine, "c.mat")]
    with pytest.raises(UserError, match=r"a\.mat is not the official file"):
        download(files, tmp_path)
    assert contents(tmp_path) == mine | {"c.mat": BODY}


def test_nor_is_one_that_appears_meanwhile(server, tmp_path):
    server.on_request = lambda: (tmp_path / "a.mat").write_bytes(b"mine")
    with pytest.raises(UserError, match="left alone"):
        download([server.file("whole")], tmp_path)
    assert contents(tmp_path) == {"a.mat": b"mine"}


def test_the_command(server, tmp_path, monkeypatch, capsys):
    local = replace(PUBLIC_SETS["cwru"], files=(server.file("whole"),))
    monkeypatch.setitem(PUBLIC_SETS, "local", local)
    monkeypatch.delenv("JAXFD_DATA", raising=False)
    assert main(["data", "download", "local"]) == 1
    assert "--dir" in capsys.readouterr().err

    assert main(["data", "download", "local", "--dir", str(tmp_path / "chosen")]) == 0
    output = capsys.readouterr()
    assert "100%" in output.err
    assert local.citation in output.out
    monkeypatch.setenv("JAXFD_DATA", str(tmp_path))
    assert main(["data", "download", "local"]) == 0
    assert contents(tmp_path / "chosen") == contents(tmp_path / "local") == {"a.mat": BODY}


@pytest.mark.parametrize(
    ("name", "message"),
    [("gearbox", "$JAXFD_DATA/gearbox"), ("simulated", "needs no files"), ("x", "choose from")],
)
def test_sets_without_a_download_say_what_to_do(name, message, capsys):
    assert main(["data", "download", name]) == 1
    assert message in capsys.readouterr().err
