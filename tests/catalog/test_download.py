"""Downloads, from a server on loopback that stands in for every address of the registry."""

import gzip
import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

import cubelike as cl
from cubelike.catalog import files
from cubelike.catalog.registry import releases, remote_files

SYSTEMATIC = np.array([[0.002, 0.001], [0.001, 0.003]])
TOTAL = SYSTEMATIC + np.diag([0.2, 0.3]) ** 2
FLAT = b"2\n0.002\n0.001\n0.001\n0.003\n"
SQUARE = b"0.042\t0.001\t\n0.001\t0.093\t\n\n"
UNION = b"# alpha 0.12\n1993a\t0.05\t36.7\t0.2\n1997b\t0.5\t42.3\t0.3\n"
PANTHEON = b"#name zcmb zhel dz mb dmb x1 color biascor\na .05 .05 0 17.4 .2 0 0\nb .5 .5 0 23 .3 0 0\n"
DES = b"CID,IDSURVEY,zCMB,zHD,zHEL,MU,MUERR_FINAL\n1,10,.05,.05,.05,36.7,.2\nb,5,.5,.5,.5,42.3,.3\n"
# Small files in the formats of the releases whose matrices cannot be tested themselves.
LIKE_RELEASES = {
    "union2": (UNION, SQUARE),
    "union2.1": (UNION.replace(b"0.2\n", b"0.2\t0.5\n").replace(b"0.3\n", b"0.3\t0.5\n"), SQUARE),
    "pantheon": (PANTHEON, FLAT),
    "des-sn5yr": (DES, gzip.compress(FLAT)),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        if self.path[1:] not in self.server.bodies:
            return self.send_error(404)
        body, length = self.server.bodies[self.path[1:]]
        self.send_response(200)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    """`publish` serves a registry file; its hash, if the registry has one, becomes that of `body`."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.bodies, server.requests = {}, 0
    base = f"http://127.0.0.1:{server.server_port}"
    registry = {path: replace(file, url=f"{base}/{path}") for path, file in remote_files().items()}

    def publish(path, body):
        server.bodies[path] = body, len(body)
        registry[path] = replace(registry[path], sha256=registry[path].sha256 and sha256(body))

    server.publish = publish
    monkeypatch.setattr(files, "remote_files", lambda: registry)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("CUBELIKE_OFFLINE")
    monkeypatch.delenv("CUBELIKE_DATA", raising=False)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def sha256(body):
    return hashlib.sha256(body).hexdigest()


def publish(server, name):
    release = releases()[name]
    for path, body in zip((release.table, release.covariance), LIKE_RELEASES[name], strict=True):
        server.publish(path, body)
    return release


def cached():
    return [path.name for path in files.cache_folder().rglob("*") if path.is_file()]


@pytest.mark.parametrize("name", LIKE_RELEASES)
def test_a_release_is_downloaded_once_and_its_hash_recorded(server, name):
    publish(server, name)
    for _ in range(2):
        catalog = cl.load_catalog(name)
        np.testing.assert_allclose(catalog.covariance, TOTAL)
    assert server.requests == 2
    assert catalog.attrs["covariance_sha256"] == sha256(LIKE_RELEASES[name][1])


@pytest.mark.parametrize("name", ["union2.1", "union2"], ids=["known hash", "unknown hash"])
@pytest.mark.parametrize(
    "answer",
    [None, (SQUARE[:16], len(SQUARE)), (SQUARE[:14], 14), (b"<html>busy</html>", 17), (b"1 2\n2 1\n", 8)],
    ids=["404", "cut off", "short", "error page", "another matrix"],
)
def test_a_failed_download_leaves_nothing_and_never_falls_back(server, name, answer):
    release = publish(server, name)
    del server.bodies[release.covariance]
    if answer:
        server.bodies[release.covariance] = answer
    with pytest.raises(
        OSError, match=f"save it as FOLDER/{release.covariance}.*CUBELIKE_DATA.*--no-covariance"
    ):
        cl.load_catalog(name)
    assert cached() == [release.table.split("/")[1]]
    assert cl.load_catalog(name, covariance=False).attrs["errors"] == "statistical errors"
    publish(server, name)
    assert "covariance" in cl.load_catalog(name)


def test_a_spoilt_cached_file_is_fetched_again(server):
    table = publish(server, "union2").table
    files.fetch(table).write_bytes(b"spoilt")
    assert files.fetch(table).read_bytes() == UNION


def test_the_data_folder_comes_first_and_is_never_written(server, monkeypatch, tmp_path):
    table = publish(server, "union2").table
    monkeypatch.setenv("CUBELIKE_DATA", str(tmp_path / "data"))
    (own := tmp_path / "data" / table).parent.mkdir(parents=True)
    own.write_bytes(UNION)
    assert files.fetch(table) == own
    own.write_bytes(b"edited")
    with pytest.raises(OSError, match=f"{sha256(b'edited')}, not {sha256(UNION)}"):
        files.fetch(table)
    assert (server.requests, own.read_bytes(), cached()) == (0, b"edited", [])


def test_offline_says_which_file_to_put_where(server, monkeypatch, tmp_path):
    monkeypatch.setenv("CUBELIKE_OFFLINE", "1")
    monkeypatch.setenv("CUBELIKE_DATA", str(tmp_path))
    with pytest.raises(OSError, match=f"save it as {tmp_path}/union/SCPUnion_mu_vs_z.txt"):
        cl.load_catalog("union")
    assert server.requests == 0
