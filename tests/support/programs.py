"""Fixtures that run the built programs, for the end-to-end and load tests."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BIN_DIR = Path(os.environ.get("POSENC_BIN_DIR", ROOT / "build" / "bin")).resolve()


class Posenc:
    """Runs `posenc` in a directory of the test's own."""

    def __init__(self, directory):
        self.directory = directory
        self.env = {**os.environ, "XDG_DATA_HOME": str(directory / "data")}

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen(
            [BIN_DIR / "posenc", *map(str, arguments)],
            cwd=self.directory,
            env=self.env,
            text=True,
            **options,
        )

    def _run(self, arguments, exit_code):
        with self.start(*arguments) as process:
            try:
                stdout, stderr = process.communicate(timeout=300)
            finally:
                process.kill()
        assert process.returncode == exit_code, stderr
        return stdout, stderr

    def __call__(self, *arguments):
        """Expects success, and returns the standard output."""
        return self._run(arguments, 0)[0]

    def fails(self, *arguments):
        """Expects exit code 2, and returns the standard error."""
        return self._run(arguments, 2)[1]


class Server:
    """A `posenc-server` on loopback, ready once it is made."""

    def __init__(self, arguments, listen, log, env):
        self.log = log
        with log.open("w") as stderr:
            self.process = subprocess.Popen(
                [BIN_DIR / "posenc-server", "--listen", listen, *map(str, arguments)],
                stderr=stderr,
                cwd=log.parent,
                env=env,
            )
        self.address = self.wait_for_log(r"listening on (\S+)\n").group(1)

    def wait_for_log(self, pattern):
        deadline = time.monotonic() + 60
        while not (match := re.search(pattern, self.log.read_text())):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                pytest.fail(f"no {pattern!r} in the log:\n{self.log.read_text()}")
            time.sleep(0.005)
        return match

    def peak_resident_mib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+) kB", status).group(1)) / 1024

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def posenc(tmp_path):
    return Posenc(tmp_path)


@pytest.fixture
def start_server(posenc, tmp_path):
    """Starts servers with the given flags, and stops them after the test."""
    servers = []

    def start(*arguments, listen="127.0.0.1:0"):
        log = tmp_path / f"server-{len(servers)}.log"
        servers.append(Server(arguments, listen, log, posenc.env))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()
