"""A first use of an installed posenc. It adds a certificate to the system's roots."""

import io
import math
import os
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

import numpy as np
import posenc

PROGRAMS = Path(sys.executable).parent
SYSTEM_ROOTS = Path("/etc/ssl/certs/ca-certificates.crt")
SPEC = posenc.Sinusoidal(dim=4)


def from_python():
    table = posenc.table(SPEC, range(50))
    assert table[1, 0] == np.float32(math.sin(1))
    assert posenc.diagnose(table[1:], SPEC).findings[0].code == "position_offset"
    assert "<svg" in posenc.plot(SPEC, range(50)).svg
    assert "grpc" not in sys.modules


def prints_a_table(*flags, **variables):
    command = [PROGRAMS / "posenc", "table", "--dim=4", "--length=2", *flags]
    result = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True
    )
    return "0.841471" in result.stdout


def from_a_server():
    subprocess.run(
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext "
        "subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem".split(),
        capture_output=True,
        check=True,
    )
    flags = (
        "--listen=127.0.0.1:0 --admin-listen=off --tls-cert=cert.pem --tls-key=key.pem"
    )
    server = subprocess.Popen(
        [PROGRAMS / "posenc-server", *flags.split()], stderr=subprocess.PIPE, text=True
    )
    try:
        line = next(line for line in server.stderr if "listening on " in line)
        address = line.split("listening on ")[1].split()[0].strip('",')
        remote, tls = f"--server={address}", {"POSENC_TLS": "true"}
        assert not prints_a_table(remote, **tls)
        assert prints_a_table(remote, **tls, SSL_CERT_FILE="cert.pem")
        with SYSTEM_ROOTS.open("a") as roots:
            roots.write(Path("cert.pem").read_text())
        assert prints_a_table(remote, **tls)
        with posenc.Client(address, tls=True) as client:
            assert client.table(SPEC, [1])[0, 1] == np.float32(math.cos(1))
    finally:
        server.terminate()
    assert server.wait() == 0


def in_the_explorer():
    explorer = subprocess.Popen(
        [PROGRAMS / "posenc", "explore", "--no-browser"],
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        url = explorer.stdout.readline().split()[-1]
        fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        assert b"main.js" in fetch(url).read()
        assert b"import " in fetch(f"{url}/main.js").read()
        request = (
            b'{"spec":{"sinusoidal":{"dim":4}},"positions":{"range":{"length":2}}}'
        )
        table = np.load(io.BytesIO(fetch(f"{url}/v1/table", request).read()))
        assert table[1, 0] == np.float32(math.sin(1))
    finally:
        explorer.terminate()
    assert explorer.wait() == 0


if __name__ == "__main__":
    if sys.argv[1:] != ["--throwaway-system"]:
        sys.exit(f"this changes {SYSTEM_ROOTS}; run it through ./dev wheel-test")
    os.chdir(tempfile.mkdtemp())
    from_python()
    assert prints_a_table()
    from_a_server()
    in_the_explorer()
    print("a table, a diagnosis, a plot, both programs, TLS and the explorer work")
