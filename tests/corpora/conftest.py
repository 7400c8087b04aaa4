import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nonlex.corpora import download


class Handler(BaseHTTPRequestHandler):
    """Serves `server.files`. Each of `server.cuts` ends one answer after that many bytes."""

    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers["Range"]))
        if self.path not in server.files:
            self.send_error(404)
            return
        data, start = server.files[self.path], 0
        tag = f'"{zlib.crc32(data)}"'
        if server.ranges and self.headers["If-Range"] == tag:
            start = int(re.search(r"\d+", self.headers["Range"])[0])
        if start >= len(data):
            self.send_error(416)
            return
        self.send_response(206 if start else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Type", server.kind)
        self.send_header("Content-Length", len(data) - start)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(data) - 1}/{len(data)}")
        self.end_headers()
        self.wfile.write(data[start:][: server.cuts.pop(0) if server.cuts else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "RETRY_PAUSES_S", (0, 0))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.cuts = {}, [], []
        server.ranges, server.kind = True, "application/octet-stream"
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
