import hashlib
import io
import shutil
import ssl
import subprocess
import zipfile

import pytest

from harness import UserError
from harness.data import Archive, Unavailable, download

CONTENT = b"1,2,3\n" * 100


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    """pooch sleeps between its tries."""
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)


def zipped(name="inner/table.csv", content=CONTENT):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def archive(server, sha256=None):
    return Archive(f"{server.url}/a.zip", {"inner/table.csv": hashlib.sha256(CONTENT).hexdigest()}, sha256)


def test_downloads_once_with_progress_on_stderr(server, capsys):
    server.pages["/a.zip"] = zipped()
    source, folder = archive(server, hashlib.sha256(zipped()).hexdigest()), server.data / "set"
    assert source.url in source.missing(folder)
    assert source.fetch(folder) == source.fetch(folder) == [folder / "inner/table.csv"]
    assert (folder / "inner/table.csv").read_bytes() == CONTENT
    assert server.requests == ["/a.zip"]
    assert source.missing(folder) is None
    assert list(server.data.iterdir()) == [folder]
    out, err = capsys.readouterr()
    assert not out and "100%" in err


@pytest.mark.parametrize(
    ("page", "sha256", "cause"),
    [
        (zipped(), "0" * 64, "wrong checksum"),
        (zipped(content=b"other"), None, "wrong checksum"),
        (zipped(name="other.csv"), None, "no item named"),
        (b"<html>Log in</html>", None, "not a zip"),
        ((200, zipped()[:50], 5000), None, "Connection broken"),
        ((503, b"", 0), None, "503"),
    ],
    ids=["archive sum", "member sum", "no member", "no zip", "cut off", "server error"],
)
def test_a_broken_download_leaves_nothing(server, page, sha256, cause):
    server.pages["/a.zip"] = page
    with pytest.raises(Unavailable, match=cause):
        archive(server, sha256).fetch(server.data / "set")
    assert not list(server.data.iterdir())


def test_no_connection_says_where_to_put_the_files(server):
    server.stop()
    with pytest.raises(Unavailable, match=r"no connection.*unpack into"):
        archive(server).fetch(server.data / "set")


def test_offline_makes_no_request(server, monkeypatch):
    monkeypatch.setenv("HARNESS_OFFLINE", "1")
    with pytest.raises(Unavailable, match="unset HARNESS_OFFLINE"):
        archive(server).fetch(server.data / "set")
    assert not server.requests


def test_files_unpacked_by_hand_are_taken_as_they_are(server, tmp_path):
    zipfile.ZipFile(io.BytesIO(zipped(content=b"mine"))).extractall(tmp_path)
    assert archive(server).fetch(tmp_path)[0].read_bytes() == b"mine"
    assert not server.requests


def test_a_download_is_tried_again(server):
    class Flaky(dict):
        def get(self, path, default):
            return zipped() if len(server.requests) > download.RETRIES else (503, b"", 0)

    server.pages = Flaky()
    assert archive(server).fetch(server.data / "set")[0].read_bytes() == CONTENT
    assert len(server.requests) == 3


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl, to make a certificate")
def test_a_bad_certificate_is_named_and_no_simulation_stands_in(server):
    made = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out certificate.pem"
    subprocess.run(made.split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate.pem", "key.pem")
    server.http.socket, server.url = (
        context.wrap_socket(server.http.socket, server_side=True),
        server.url.replace("http", "https"),
    )
    with pytest.raises(UserError, match=r"certificate is not valid: self.signed") as refusal:
        archive(server).fetch(server.data / "set")
    assert not isinstance(refusal.value, Unavailable)
