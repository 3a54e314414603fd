"""Fixtures that run the built programs, for the end-to-end and load tests."""

import os
import re
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BIN_DIR = Path(os.environ.get("POSENC_BIN_DIR", ROOT / "build" / "bin")).resolve()
# Has the Python extension, except in a build with a sanitizer.
ENGINE_DIR = BIN_DIR.parent / "python"


class Posenc:
    """Runs `posenc` in a directory of the test's own."""

    def __init__(self, directory):
        self.directory = directory
        self.env = {
            **{k: v for k, v in os.environ.items() if not k.startswith("POSENC_")},
            "XDG_DATA_HOME": str(directory / "data"),
            "POSENC_ADMIN_LISTEN": "127.0.0.1:0",
            "HF_HUB_OFFLINE": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen(
            [BIN_DIR / "posenc", *map(str, arguments)],
            cwd=self.directory,
            env=self.env,
            text=True,
            **options,
        )

    def run_server(self, *arguments):
        return subprocess.run(
            [BIN_DIR / "posenc-server", *map(str, arguments)],
            cwd=self.directory,
            env={"POSENC_LISTEN": "127.0.0.1:0", **self.env},
            capture_output=True,
            text=True,
            timeout=60,
        )

    def fails_to_serve(self, *arguments):
        """Expects `posenc-server` to stop at once, and returns its one line."""
        result = self.run_server(*arguments)
        assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
        return result.stderr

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

    def notes(self, *arguments):
        """Expects success, and returns the standard error."""
        return self._run(arguments, 0)[1]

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
        self.address = self.wait_for_log(r'listening on ([^\s"]+)\S*\n')[1]

    def get(self, page):
        """The status and the text of a page on the admin port."""
        url = self.wait_for_log(r'metrics at ([^\s"]+)')[1] + page
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(url, timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metrics(self):
        """Each value, by its name with any labels."""
        lines = self.get("/metrics")[1].splitlines()
        series = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in series}

    def wait_for_log(self, pattern):
        deadline = time.monotonic() + 60
        while not (match := re.search(pattern, self.log.read_text())):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                pytest.fail(f"no {pattern!r} in the log:\n{self.log.read_text()}")
            time.sleep(0.005)
        return match

    def bytes_read(self):
        """From files, whether or not the operating system had them cached."""
        io = Path(f"/proc/{self.process.pid}/io").read_text()
        return int(re.search(r"rchar: (\d+)", io)[1])

    def peak_resident_mib(self):
        if "libasan" in Path(f"/proc/{self.process.pid}/maps").read_text():
            pytest.skip("AddressSanitizer holds on to freed memory")
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+) kB", status).group(1)) / 1024

    def kill(self):
        self.process.kill()
        self.process.wait()


def eventually(condition, seconds=60):
    """Returns the first true result of `condition()`, or fails."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return result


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
