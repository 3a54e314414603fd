"""Stands between posenc and an object store, and spoils chosen requests."""

import http.client
import http.server
import re
import threading
from dataclasses import dataclass, field


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    cut_after: int | None = None  # Bytes of the body before the connection closes.


def error(status, code):
    return Answer(status, f"<Error><Code>{code}</Code></Error>".encode())


class FaultyProxy(http.server.ThreadingHTTPServer):
    """`requests` has a line for each, as in "PUT /bucket/key If-None-Match"."""

    request_queue_size = 128

    def __init__(self, endpoint, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls is not None:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.upstream = endpoint.removeprefix("http://")
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self._faults = []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """posenc closes a download that it no longer needs."""

    def on(self, pattern, fault, times=1):
        """Answers with `fault(forward)`, or with nothing if that is None."""
        self._faults += [(pattern, fault)] * times

    def count(self, pattern):
        return sum(bool(re.search(pattern, line)) for line in self.requests)

    def unused_faults(self):
        return [pattern for pattern, _ in self._faults]

    def take_fault(self, line):
        with self._lock:
            self.requests.append(line)
            for index, (pattern, _) in enumerate(self._faults):
                if re.search(pattern, line):
                    return self._faults.pop(index)[1]
        return lambda forward: forward()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = bytearray()
        while True:
            body += (line := self.rfile.readline())
            body += self.rfile.read((size := int(line, 16)) + 2)
            if size == 0:
                return body

    def _forward(self, body):
        upstream = http.client.HTTPConnection(self.server.upstream)
        upstream.request(self.command, self.path, body, dict(self.headers))
        with upstream.getresponse() as response:
            answer = Answer(response.status, response.read(), dict(response.headers))
        upstream.close()
        return answer

    def _serve(self):
        body = self._read_body()
        conditions = [name for name in ["If-None-Match"] if name in self.headers]
        fault = self.server.take_fault(" ".join([self.command, self.path, *conditions]))
        answer = fault(lambda: self._forward(body))
        self.close_connection = answer is None or answer.cut_after is not None
        if answer is None:
            return
        self.send_response_only(answer.status)
        for name, value in answer.headers.items():
            if name.lower() not in (
                "content-length",
                "transfer-encoding",
                "connection",
            ):
                self.send_header(name, value)
        self.send_header("Content-Length", len(answer.body))
        self.end_headers()
        self.wfile.write(answer.body[: answer.cut_after])

    do_GET = do_PUT = do_POST = do_DELETE = _serve
