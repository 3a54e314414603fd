"""What the tests expect, worked out without posenc, and their other shared parts."""

import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np


def angles(positions, dim, base=10000.0):
    return np.asarray(positions, "f8")[..., None] * base ** (
        -np.arange(0, dim, 2) / dim
    )


def sinusoids(positions, dim, base=10000.0):
    """The paper's table, in float64."""
    turned = angles(positions, dim, base)
    return np.stack([np.sin(turned), np.cos(turned)], -1).reshape(
        *turned.shape[:-1], dim
    )


def assert_rounded(table, exact):
    """Each value is within half a unit in its last place of the exact one."""
    assert table.shape == exact.shape
    slack = np.spacing(np.abs(table)).astype("f8") / 2 + 1e-9
    assert (np.abs(table - exact) <= slack).all()


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def normal(*shape, dtype="float32"):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def start_python(code, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def output_of(process):
    try:
        output = process.communicate(timeout=120)[0]
    finally:
        process.kill()
    assert process.returncode == 0
    return output.strip()


def run_python(code, *arguments, **options):
    return output_of(start_python(code, *arguments, **options))


def bound_socket():
    """A port of our own that refuses connections, until it is told to listen."""
    own = socket.socket()
    own.bind(("127.0.0.1", 0))
    return own, f"127.0.0.1:{own.getsockname()[1]}"


def connections_to(server):
    """How many are established with its port."""
    port = int(server.address.rpartition(":")[2])
    tables = "".join(file.read_text() for file in Path("/proc/net").glob("tcp*"))
    return tables.count(f":{port:04X} 01 ")


LLAMA = {
    "model_type": "llama",
    "hidden_size": 64,
    "num_attention_heads": 4,
    "max_position_embeddings": 32,
    "rope_theta": 500000.0,
}
