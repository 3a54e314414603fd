"""A stand-in for the Hugging Face hub, on loopback."""

import contextlib
import http.server
import json
import threading

COMMIT = "c0" * 20


class Hub:
    """`answers` has (status, headers, body) by path. `requests` has (path, token)."""

    def __init__(self):
        self.answers, self.requests = {}, []

    def add(self, name, config, file="config.json", revision="main"):
        body = json.dumps(config).encode()
        self.answers[f"/{name}/resolve/{revision}/{file}"] = (
            200,
            {"X-Repo-Commit": COMMIT},
            body,
        )


@contextlib.contextmanager
def serve_hub():
    hub = Hub()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            hub.requests.append((self.path, self.headers["Authorization"]))
            missing = 404, {"X-Error-Code": "EntryNotFound"}, b""
            status, headers, body = hub.answers.get(self.path, missing)
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        hub.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield hub
        server.shutdown()
