"""The wheel in POSENC_WHEEL, which is installed beside other native libraries."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import _posenc_native
import pytest

WHEEL = Path(os.environ["POSENC_WHEEL"])
INSTALLED = Path(_posenc_native.__file__).parent

# Each makes its library use its own protobuf, Abseil or C++ streams.
NEIGHBOURS = {
    "torch": "import torch; torch.jit.script(torch.nn.ReLU())(torch.ones(1))",
    "jax": "import jax; assert jax.jit(lambda x: x + 1)(1) == 2",
    "tensorflow": "import tensorflow as tf; assert tf.function(tf.abs)(-1) == 1",
    "onnxruntime": """
import onnxruntime, onnxruntime.datasets
onnxruntime.InferenceSession(onnxruntime.datasets.get_example("sigmoid.onnx"))
""",
    "pyarrow": """
import pyarrow.flight
pyarrow.flight.FlightServerBase("grpc://127.0.0.1:0").shutdown()
""",
    "grpcio": """
import concurrent.futures, grpc
server = grpc.server(concurrent.futures.ThreadPoolExecutor(1))
port = server.add_insecure_port("127.0.0.1:0")
server.start()
grpc.channel_ready_future(grpc.insecure_channel(f"127.0.0.1:{port}")).result(60)
server.stop(0).wait()
""",
}

POSENC = """
import math, posenc
spec = posenc.Sinusoidal(512)
table = posenc.table(spec, range(2048))
assert abs(table[2047, 0] - math.sin(2047)) < 1e-7
assert posenc.diagnose(table[1:99], spec).findings[0].code == "position_offset"
assert "<svg" in posenc.plot(spec, range(50)).svg
client = posenc.Client(store_dir="store")
assert (client.table(client.store.publish("t", table).spec) == table).all()
import subprocess, sys
program = f"{sys.modules['_posenc_native'].__path__[0]}/bin/posenc-server"
flags = "--listen", "unix:socket", "--admin-listen", "off", "--store", "store"
with subprocess.Popen([program, *flags]) as server:
    try:
        with posenc.Client("unix:socket", cache_dir=False) as remote:
            assert (remote.table(spec, range(2048)) == table).all()
            assert (remote.encode(table, spec) == 2 * table).all()
        assert "_posenc_native.rpc" in sys.modules
    finally:
        server.terminate()
try:
    posenc.resolve_model({"model_type": "no such type"})
    raise SystemExit("no error")
except posenc.Error:
    pass
"""

# As PyTorch and TensorFlow load some of their own libraries.
GLOBALLY = "import os, sys; sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)"


def run_python(tmp_path, *parts):
    result = subprocess.run(
        [sys.executable, "-c", "\n".join(parts)],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", NEIGHBOURS)
def test_it_works_after_another_library(name, tmp_path):
    run_python(tmp_path, NEIGHBOURS[name], POSENC, NEIGHBOURS[name])


@pytest.mark.parametrize("name", NEIGHBOURS)
def test_it_works_before_another_library(name, tmp_path):
    run_python(tmp_path, POSENC, NEIGHBOURS[name], POSENC)


def test_it_works_when_every_symbol_is_global(tmp_path):
    run_python(tmp_path, GLOBALLY, NEIGHBOURS["torch"], POSENC, NEIGHBOURS["torch"])


def test_the_extension_exports_only_its_init_function():
    command = ["nm", "-D", "--defined-only", "-j", INSTALLED / "engine.abi3.so"]
    assert subprocess.check_output(command, text=True).split() == ["PyInit_engine"]


def test_one_small_wheel_serves_every_python():
    assert "-cp310-abi3-manylinux_2_28_" in WHEEL.name
    assert WHEEL.stat().st_size < 60e6


def test_it_has_the_licences_and_shared_copies_of_mpfr_and_gmp():
    names = zipfile.ZipFile(WHEEL).namelist()
    for part in ("mpfr", "gmp", "libgrpc", "libstdcxx", "openssl", "nlohmann_json"):
        assert any(f"/licenses/{part}/" in name for name in names), part
    for library in ("libmpfr.so", "libgmp.so"):
        assert any(library in name for name in names)
