"""Long-running programs, and waiting for them."""

import math
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from http_calls import Http, paper_table

STATIC = Path(__file__).parents[2] / "client/web/static"
SMALL_TABLE = "table --dim 4 --length 3".split()
CREATE_TABLE = "store create --name tiny --length 4 --dim 8".split()

# Whatever proxy the environment names, these tests talk to loopback.
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def require_own_network():
    """The programs listen on fixed ports, and some on every address."""
    if len(Path("/proc/net/route").read_text().splitlines()) > 1:
        pytest.fail("this needs a network of its own; run it through ./dev")


def get(url):
    """Returns the status and the body, or None and "" if nothing answers."""
    try:
        with _OPENER.open(url, timeout=10) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return None, ""


def assert_is_small_table(preview):
    """Checks what `posenc` printed for SMALL_TABLE against the paper's formula."""
    rows = [line.split()[1:] for line in preview.splitlines()[1:]]
    expected = [
        wave(position / period)
        for position in range(3)
        for period in (1, 100)
        for wave in (math.sin, math.cos)
    ]
    values = [float(cell) for row in rows for cell in row]
    assert values == pytest.approx(expected, abs=1e-6)


def assert_serves_the_explorer(url):
    """Also uploads a file that the CLI would unpack to a disk."""
    web = Http(url=url)
    assert web.request("GET", "/").ok() == (STATIC / "index.html").read_bytes()
    x = np.asfortranarray(np.ones((3000, 50, 64), np.float32))
    answer = web.upload(
        "/v1/encode", header={"spec": {"sinusoidal": {"dim": 64}}}, file=x
    )
    np.testing.assert_array_equal(answer.array(), x + paper_table(50, 64))


class Process:
    """Runs a command in the background, until the `with` block ends."""

    def __init__(self, command, log, env=None):
        require_own_network()
        self.log = log
        with log.open("w") as output:
            self.popen = subprocess.Popen(
                list(map(str, command)), stdout=output, stderr=output, env=env
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.popen.kill()
        self.popen.wait()

    def wait_until(self, condition):
        """Returns the condition's first true value. Fails if the program ends."""
        deadline = time.monotonic() + 180
        while not (value := condition()):
            if self.popen.poll() is not None or time.monotonic() > deadline:
                pytest.fail(
                    f"gave up waiting. The log:\n{self.log.read_text()[-4000:]}"
                )
            time.sleep(0.1)
        return value

    def exit_code(self):
        return self.popen.wait(timeout=240)
