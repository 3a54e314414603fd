"""A real server, with real embeddings and a stock client."""

import json
import subprocess

import pytest
import torch
from programs import BIN_DIR, Server
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoTokenizer

PARAGRAPH = (
    "A Transformer reads every word of a sentence at once, and attention by itself "
    "cannot tell which came first. So before the first layer, each token's vector is "
    "given a small signature of its place: a few hundred sines and cosines, some "
    "turning quickly and some slowly, like the hands of many clocks. The cat sat on "
    "the mat; the mat, it turns out, did not sit on the cat."
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server([], "127.0.0.1:0", tmp_path_factory.mktemp("server") / "log", None)
    yield server
    server.kill()


@pytest.fixture(scope="module")
def embeddings():
    name = "openai-community/gpt2"
    ids = AutoTokenizer.from_pretrained(name)(PARAGRAPH, return_tensors="pt").input_ids
    return AutoModel.from_pretrained(name).wte(ids).detach()


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_encode_equals_pytorch_bit_for_bit(server, embeddings, tmp_path, dtype):
    def run(*arguments):
        out = tmp_path / "out.safetensors"
        command = [
            BIN_DIR / "posenc",
            *arguments,
            "--server",
            server.address,
            "-o",
            out,
        ]
        subprocess.run(list(map(str, command)), check=True)
        (tensor,) = load_file(out).values()
        return tensor.clone()

    x = embeddings.to(getattr(torch, dtype))
    save_file({"x": x}, tmp_path / "x.safetensors")
    table = run("table", "--dim", 768, "--length", x.shape[1], "--dtype", dtype)
    encoded = run("encode", tmp_path / "x.safetensors", "--scale", 768**0.5)
    expected = x * 768**0.5 + table
    assert encoded.dtype == x.dtype
    assert torch.equal(encoded.view(torch.uint8), expected.view(torch.uint8))


def test_grpcurl_needs_no_proto_file(server):
    def grpcurl(*flags, verb):
        command = ["grpcurl", "-plaintext", *flags, server.address, verb]
        return subprocess.run(
            command, capture_output=True, text=True, check=True
        ).stdout

    assert {"posenc.v1.EncodingService", "grpc.health.v1.Health"} <= set(
        grpcurl(verb="list").split()
    )
    request = {
        "spec": {"sinusoidal": {"dim": 4}},
        "positions": {"integers": {"values": [1]}},
        "as_numbers": True,
    }
    row = grpcurl("-d", json.dumps(request), verb="posenc.v1.EncodingService/GetRows")
    assert json.loads(row)["numbers"] == pytest.approx(
        [0.841471, 0.540302, 0.01, 0.99995], abs=1e-6
    )
