"""Long-running programs, and waiting for them."""

import math
import struct
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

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
    """Also uploads a CSV file so large that the CLI would parse it to a disk."""
    assert get(url) == (200, (STATIC / "index.html").read_text())
    part = '--end\r\nContent-Disposition: form-data; name="{}"\r\n\r\n{}\r\n'.format
    form = part("header", '{"spec": {"sinusoidal": {"dim": 2}}}')
    form += part("file", "0.5000000,0.2500000\n" * 250_000) + "--end--\r\n"
    headers = {
        "Content-Type": "multipart/form-data; boundary=end",
        "Host": "posenc.svc",
    }
    request = urllib.request.Request(f"{url}/v1/encode", form.encode(), headers)
    with _OPENER.open(request, timeout=120) as response:
        last_row = struct.unpack("<2f", response.read()[-8:])
    expected = (0.5 + math.sin(249_999), 0.25 + math.cos(249_999))
    assert last_row == pytest.approx(expected, abs=1e-6)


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
