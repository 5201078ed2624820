"""A loopback stand-in for NEMAR and PhysioNet that can cut, stall and damage what it sends."""

import hashlib
import json
import shutil
import ssl
import subprocess
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Host(ThreadingHTTPServer):
    """Serves `files` by URL path over HTTPS, the only scheme that nemar-py takes."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        if not shutil.which("openssl"):
            pytest.skip("the loopback server needs openssl for its certificate")
        self.certificate, key = folder / "certificate.pem", folder / "key.pem"
        request = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
            "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
        )
        command = [*request.split(), "-keyout", key, "-out", self.certificate]
        subprocess.run(command, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, key)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}/"
        self.files = {}
        self.requests = []  # (file name, first byte asked for)
        self.cut, self.damage, self.stall = Counter(), Counter(), Counter()  # times, by file name
        self.stalled, self.release = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, nemar_id, files):
        """Offer `files` as a NEMAR dataset, in the production schema of nemar-py's `_models.py`."""
        root = f"/{nemar_id}/v1.0.0/"
        entries = []
        for path, content in files.items():
            self.files[root + path] = content
            if path.endswith((".tsv", ".json")):
                kind, checksum = "git", hashlib.sha1(b"blob %d\0" % len(content) + content)
            else:
                kind, checksum = "sha256", hashlib.sha256(content)
            entry = {"path": path, "size": len(content), "url": self.url + root[1:] + path}
            entries.append(entry | {"checksum_algorithm": kind, "checksum": checksum.hexdigest()})
        version = {"version": "v1.0.0", "manifest_url": root + "manifest.json"}
        index = {"dataset_id": nemar_id, "latest": "v1.0.0", "versions": [version]}
        self.files[root + "manifest.json"] = json.dumps(entries).encode()
        self.files[f"/{nemar_id}/"] = json.dumps(index).encode()

    def downloads(self):
        """Return the requests for data since the last call."""
        requests, self.requests = self.requests, []
        return [request for request in requests if request[0] not in ("", "manifest.json")]

    def stop(self):
        self.release.set()
        self.shutdown()
        self.server_close()


def _due(faults, name):
    faults[name] -= (due := faults[name] > 0)
    return due


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        host, name = self.server, self.path.rpartition("/")[2]
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        host.requests.append((name, start))
        if self.path not in host.files:
            return self.send_error(404)
        whole = host.files[self.path]
        body = whole[start:]
        if _due(host.damage, name):
            body = body[:-1] + bytes([body[-1] ^ 1])
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(whole) - 1}/{len(whole)}")
        self.end_headers()
        stall = _due(host.stall, name)
        self.wfile.write(body[: len(body) // 2] if stall or _due(host.cut, name) else body)
        if stall:
            host.stalled.set()
            host.release.wait()

    def log_message(self, *args):
        pass
