"""Runs the two programs. It needs only the standard library."""

import contextlib
import json
import os
import shlex
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "released.json").read_text())
READ_TOKEN = "read-0123456789abcdef"
WRITE_TOKEN = "write-0123456789abcdef"
PATIENCE = 120  # Seconds. It only keeps a failing test from hanging.

# Read before the tests clear the environment and change the directory.
_PATHS = {k: os.path.abspath(v) for k, v in os.environ.items() if v and "POSENC_" in k}


def path_from(variable):
    assert variable in _PATHS, f"set {variable}; see {HERE / 'README.md'}"
    return Path(_PATHS[variable])


def program(name):
    other = name == "posenc-server" and "POSENC_SERVER_BIN_DIR" in _PATHS
    return path_from("POSENC_SERVER_BIN_DIR" if other else "POSENC_BIN_DIR") / name


def run(*command, code=0, env=None, timeout=PATIENCE):
    result = subprocess.run(
        list(map(str, command)),
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert result.returncode == code, (command, result.stdout, result.stderr)
    return result


def cli(line, code=0, **env):
    """Runs `posenc`, and returns its standard output. An error must be one line."""
    result = run(program("posenc"), *shlex.split(line), code=code, env=env)
    if code == 2:
        assert result.stderr.count("\n") == 1, result.stderr
    return result.stdout


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.01)
    return result


def assert_has(actual, expected):
    """Compares JSON. Objects may have more keys, and a type matches any such value."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, (key, actual)
            assert_has(actual[key], value)
    elif isinstance(expected, list):
        assert isinstance(actual, list) and len(actual) == len(expected), actual
        for pair in zip(actual, expected, strict=True):
            assert_has(*pair)
    elif isinstance(expected, type):
        assert isinstance(actual, (int, float) if expected is float else expected)
    else:
        assert actual == expected


@contextlib.contextmanager
def reserved_port():
    """A port that nothing listens on, and that the kernel gives to no one else."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


class Server(contextlib.ExitStack):
    """A running `posenc-server`. The setting `cache_size` stands for --cache-size."""

    def __init__(self, *, as_variables=False, host="127.0.0.1", **settings):
        super().__init__()
        directory = Path(self.enter_context(tempfile.TemporaryDirectory()))
        port = self.enter_context(reserved_port())
        self.address = f"127.0.0.1:{port}"
        self.admin = f"127.0.0.1:{self.enter_context(reserved_port())}"
        self.log = directory / "log"
        defaults = {"listen": f"{host}:{port}", "admin_listen": self.admin}
        settings = {**defaults, "store": directory / "store", **settings}
        flags, env = [], dict(os.environ)
        for name, value in settings.items():
            if as_variables:
                env[f"POSENC_{name.upper()}"] = "true" if value is True else str(value)
            else:
                flag = "--" + name.replace("_", "-")
                flags.append(flag if value is True else f"{flag}={value}")
        with self.log.open("w") as log:
            command = [program("posenc-server"), *flags]
            self.process = subprocess.Popen(command, env=env, stderr=log)
        self.callback(self.process.wait)
        self.callback(self.process.kill)
        if settings["admin_listen"] != "off":
            try:
                eventually(self._is_ready)
            except BaseException:
                self.close()
                raise

    def _is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(OSError):
            return self.get("/readyz")[0] == 200

    def get(self, route):
        """The status and the text of a route of the admin port."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"http://{self.admin}{route}", timeout=PATIENCE) as page:
                return page.status, page.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()


def write_secrets():
    """Writes `tokens`, and a .crt and a .key for `server` and for `client`.

    Returns the settings of a server that demands a certificate and a token.
    """
    for name in ("server", "client"):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
            f" -days 2 -subj /CN={name}.test -addext subjectAltName=DNS:{name}.test"
            f" -keyout {name}.key -out {name}.crt"
        )
        run(*command.split())
    Path("tokens").write_text(f"read {READ_TOKEN}  # jobs\nwrite {WRITE_TOKEN}\n")
    return {
        "tls_cert": "server.crt",
        "tls_key": "server.key",
        "tls_client_ca": "client.crt",
        "token_file": "tokens",
    }


# What a client of that server needs.
SECURE_VARIABLES = {
    "POSENC_TLS": "true",
    "POSENC_TLS_CA": "server.crt",
    "POSENC_TLS_SERVER_NAME": "server.test",
    "POSENC_TLS_CLIENT_CERT": "client.crt",
    "POSENC_TLS_CLIENT_KEY": "client.key",
    "POSENC_TOKEN": WRITE_TOKEN,
}
