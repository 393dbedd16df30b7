import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Serves `pages` (a path to its body, or to status, body and announced length) on loopback, with downloads on."""
    state = SimpleNamespace(pages={}, requests=[], data=tmp_path / "data")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            page = state.pages.get(self.path, (404, b"", 0))
            status, body, length = (200, page, len(page)) if isinstance(page, bytes) else page
            self.send_response(status)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    monkeypatch.delenv("HARNESS_OFFLINE", raising=False)
    monkeypatch.setenv("HARNESS_DATA", str(state.data))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        state.url = f"http://127.0.0.1:{http.server_port}"
        state.http = http
        state.stop = lambda: (http.shutdown(), http.server_close())
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        http.shutdown()
