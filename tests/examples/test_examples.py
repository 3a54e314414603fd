"""Every client gives the bytes that NumPy does. `./dev examples` builds them first."""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from certificates import Authority, server_flags
from programs import ROOT

EXAMPLES = ROOT / "client" / "examples"
COMMANDS = {
    "go": [EXAMPLES / "go/example"],
    "java": ["java", "-jar", EXAMPLES / "java/target/example.jar"],
    "node": ["node", EXAMPLES / "node/main.js"],
    "python": [sys.executable, "-B", EXAMPLES / "python/main.py"],
    "grpcurl": [EXAMPLES / "grpcurl/example.sh"],
}
TOKEN = "a-token-for-the-examples"
every_example = pytest.mark.parametrize("language", COMMANDS)


def sinusoids(length, dim):
    """The paper's table, in long doubles so that it rounds correctly to float32."""
    exponents = np.arange(0, dim, 2, dtype=np.longdouble) / dim
    angles = np.arange(length)[:, None] / np.longdouble(10000) ** exponents
    pairs = np.stack([np.sin(angles), np.cos(angles)], axis=-1)
    return pairs.reshape(length, dim).astype("<f4")


def report(name, array):
    digest = hashlib.sha256(array.tobytes()).hexdigest()
    return f"{name} {list(array.shape)} ends in {array.flat[-1]:.6f}, SHA-256 {digest}"


# 16 MiB in and 8 MiB of table, where gRPC's default limit is 4 MiB a message.
X = (np.arange(2 * 4096 * 512) % 251 / 256).astype("<f4").reshape(2, 4096, 512)
TABLE = sinusoids(4096, 512)
EXPECTED = [
    report("table", TABLE),
    report("encoded", X * np.float32(np.sqrt(512)) + TABLE),
]


def run(language, **variables):
    env = {k: v for k, v in os.environ.items() if not k.startswith("POSENC_")}
    env["PYTHONPATH"] = str(ROOT / "client" / "python" / "src")
    env |= {f"POSENC_{name}": str(value) for name, value in variables.items()}
    return subprocess.run(
        COMMANDS[language], env=env, capture_output=True, text=True, timeout=120
    )


def expect_grpcurl_output(output):
    # Each message is a JSON object that ends at the start of a line.
    rows, _header, *rest = json.loads("[" + output.replace("\n}\n{", "},{") + "]")
    assert rows["numbers"] == sinusoids(3, 4).ravel().tolist()
    x = np.arange(1, 9, dtype="<f4").reshape(2, 4)
    data = b"".join(base64.b64decode(message["chunk"]["data"]) for message in rest)
    assert data == (x * 2 + sinusoids(2, 4)).tobytes()


def expect_right_bytes(language, **variables):
    result = run(language, **variables)
    assert result.returncode == 0, result.stderr
    if language == "grpcurl":
        expect_grpcurl_output(result.stdout)
    else:
        assert result.stdout.splitlines() == EXPECTED


def expect_failure(language, reason, **variables):
    result = run(language, **variables)
    assert result.returncode != 0
    assert re.search(reason, result.stderr, re.IGNORECASE), result.stderr
    assert result.stdout == ""


@every_example
def test_an_example_gives_numpys_bytes(language, start_server):
    unset = dict.fromkeys(["TOKEN", "TLS", "TLS_CA", "TLS_SERVER_NAME"], "")
    expect_right_bytes(language, SERVER=start_server().address, **unset)


def test_the_cpp_client_gives_numpys_bytes(posenc, start_server, tmp_path):
    server = ["--server", start_server().address]
    np.save(tmp_path / "x.npy", X)
    posenc(*"table --dim 512 --length 4096 -o table.npy".split(), *server)
    posenc(*"encode x.npy --scale sqrt -o encoded.npy".split(), *server)
    names = ["table", "encoded"]
    assert [report(n, np.load(tmp_path / f"{n}.npy")) for n in names] == EXPECTED


@every_example
def test_an_example_uses_mutual_tls_and_a_token(language, start_server, tmp_path):
    authority = Authority(tmp_path)
    client = authority.issue("client")
    (tmp_path / "tokens").write_text(f"read {TOKEN}\n")
    server = start_server(
        *server_flags(authority.issue("server", hosts="DNS:posenc.test")),
        *["--tls-client-ca", authority.certificate, "--token-file", "tokens"],
    )
    variables = {
        "SERVER": server.address,
        "TLS_CA": authority.certificate,
        "TLS_CLIENT_CERT": client.certificate,
        "TLS_CLIENT_KEY": client.key,
        "TLS_SERVER_NAME": "posenc.test",
    }
    expect_right_bytes(language, **variables, TOKEN=TOKEN)
    expect_failure(language, "unauthenticated", **variables, TOKEN=TOKEN[::-1])


@every_example
def test_an_example_distrusts_an_unknown_authority(language, start_server, tmp_path):
    server = start_server(*server_flags(Authority(tmp_path).issue("server")))
    expect_failure(language, "certificate|ssl", SERVER=server.address, TLS="true")


def test_the_readme_shows_what_the_examples_print():
    assert "\n".join(EXPECTED) in (EXAMPLES / "README.md").read_text()
