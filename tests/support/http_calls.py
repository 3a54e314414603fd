"""A plain HTTP client for a `programs.Server` that has --http-listen."""

import http.client
import io
import json
import socket
from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np

JSON = {"Content-Type": "application/json"}
BOUNDARY = "the-boundary-of-a-test"
FORM = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
GET_ROWS = "/posenc.v1.EncodingService/GetRows"


def table_request(length, dim, **more):
    spec, positions = {"sinusoidal": {"dim": dim}}, {"range": {"length": length}}
    return {"spec": spec, "positions": positions, **more}


def paper_table(length, dim, start=0):
    """In long doubles, so that it rounds correctly to float32."""
    exponents = np.arange(0, dim, 2, dtype=np.longdouble) / dim
    positions = np.arange(start, start + length)[:, None]
    angles = positions / np.longdouble(10000) ** exponents
    pairs = np.stack([np.sin(angles), np.cos(angles)], axis=-1)
    return pairs.reshape(length, dim).astype(np.float32)


def saved(save, *arguments, **options):
    """The bytes that a function such as `np.save` writes."""
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def form_body(parts):
    """Each part is an array, JSON, text, bytes, or a pair of a file name and those."""
    body = b""
    for name, value in parts:
        disposition = f'form-data; name="{name}"'
        content = value
        if isinstance(value, tuple):
            disposition += f'; filename="{value[0]}"'
            content = value[1]
        if isinstance(content, np.ndarray):
            content = saved(np.save, content)
        if isinstance(content, dict):
            content = json.dumps(content)
        body += f"--{BOUNDARY}\r\nContent-Disposition: {disposition}\r\n\r\n".encode()
        body += (content.encode() if isinstance(content, str) else content) + b"\r\n"
    return body + f"--{BOUNDARY}--\r\n".encode()


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def ok(self):
        assert self.status == 200, self.body
        return self.body

    def json(self):
        return json.loads(self.ok())

    def array(self):
        return np.load(io.BytesIO(self.ok()))

    def error(self, status, code):
        """Expects this error in Connect's form, and returns its message."""
        assert self.headers["Content-Type"] == "application/json"
        error = json.loads(self.body)
        assert (self.status, error["code"]) == (status, code), error
        return error["message"]


def read_answer(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return Answer(response.status, response.headers, response.read())


class Http:
    def __init__(self, server=None, url=None):
        self.server = server
        self.url = url or server.wait_for_log(r'and HTTP are at ([^\s"]+)')[1]
        parts = urlsplit(self.url)
        self.address = (parts.hostname, parts.port)
        self.tls = None  # An SSLContext, for a server with TLS.

    def request(self, method, path, body=None, headers=None):
        if self.tls:
            connection = http.client.HTTPSConnection(*self.address, context=self.tls)
        else:
            connection = http.client.HTTPConnection(*self.address)
        connection.timeout = 120
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def post(self, path, message, headers=None):
        return self.request("POST", path, json.dumps(message), JSON | (headers or {}))

    def upload(self, path, **parts):
        named = [(name.replace("_", "-"), value) for name, value in parts.items()]
        return self.request("POST", path, form_body(named), FORM)

    def connect(self, source="127.0.0.1"):
        """A socket that buffers little, so that not reading it stops the server."""
        connection = socket.socket()
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        connection.settimeout(120)
        connection.bind((source, 0))
        connection.connect(self.address)
        return connection

    def begin(self, path, headers, body=b""):
        """Sends just this much of a POST, and returns the socket."""
        lines = [f"POST {path} HTTP/1.1", "Host: localhost"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        connection = self.connect()
        connection.sendall("\r\n".join([*lines, "", ""]).encode() + body)
        return connection

    def begin_table(self, request):
        body = json.dumps(request).encode()
        return self.begin("/v1/table", {"Content-Length": len(body)}, body)
