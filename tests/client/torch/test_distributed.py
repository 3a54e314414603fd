"""Jobs of two processes under torchrun, on the CPU."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import job
import posenc
import pytest
import torch
from programs import ROOT
from tensors import assert_same_bits, table

SPECS = posenc.Sinusoidal(job.DIM), posenc.Rotary(job.DIM, "half"), posenc.Alibi(1)


@contextlib.contextmanager
def torchrun(script):
    """Gives a function that waits for files, and at the end expects success."""
    with open("log", "w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
            + ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
            + ["--local-addr=127.0.0.1", script],
            stdout=log,
            stderr=log,
            env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", "PYTHONFAULTHANDLER": "1"},
        )
    deadline = time.monotonic() + 300

    def wait_for(*names):
        while not all(Path(name).exists() for name in names):
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"no {names} in:\n{Path('log').read_text()}")
            time.sleep(0.05)

    try:
        yield wait_for
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(deadline - time.monotonic())
        assert process.returncode == 0, Path("log").read_text()
    finally:
        process.send_signal(signal.SIGTERM)  # It stops the ranks in turn.
        process.wait()


def tables(client, dtype):
    length = job.MAX_LENGTH
    return [
        table(client, SPECS[0], range(length), dtype),
        table(client, SPECS[1], range(length), torch.float32),
        table(client, SPECS[2], range(1 - length, 1), dtype),
    ]


def loss_by_hand(x, weight, sinusoids, waves, biases):
    n = x.shape[1]
    u, v = (x + weight[:n] + sinusoids[:n]).float().chunk(2, -1)
    cos, sin = waves[:n].unbind(1)
    x = torch.cat([u * cos - v * sin, u * sin + v * cos], -1).to(x.dtype)
    distances = (torch.arange(n) - torch.arange(n)[:, None]).abs()
    return (x @ x.mT / job.DIM + biases[-1 - distances, 0]).square().mean()


def train_by_hand(weight, fixed, steps):
    for step in steps:
        weight = weight.detach().requires_grad_()
        losses = [loss_by_hand(job.batch(step, r), weight, *fixed) for r in (0, 1)]
        weight = weight - job.RATE * torch.autograd.grad(sum(losses) / 2, weight)[0]
    return weight.detach()


def test_a_job_trains_through_an_outage_and_then_publishes(server, client):
    start = torch.randn(job.MAX_LENGTH, job.DIM)
    client.store.publish("t", start)
    single, narrow = tables(client, torch.float32), tables(client, torch.bfloat16)
    assert not torch.equal(single[0].bfloat16(), narrow[0]), "a cast would do as well"

    with torchrun(job.__file__) as wait_for:
        wait_for("built-0", "built-1")
        server.kill()
        Path("killed").touch()
        wait_for("trained-0", "trained-1")
        server.restart()
        Path("restarted").touch()

    def stored(name, dtype=torch.float32):
        return table(client, posenc.Learned(name), None, dtype)

    trained = train_by_hand(start, single, range(3))
    assert (trained - start).abs().max() > 0.01
    for rank in (0, 1):
        seen = torch.load(f"seen-{rank}")
        assert "absent" in seen["error"]
        assert "summon_full_params" in seen["shard error"]
        assert (seen["version"], seen["published"]) == (1, 3)
        assert seen["grown"] == [4, 9][rank]
        held = seen["tables"] + seen["bfloat16 tables"]
        for actual, expected in zip(held, single + narrow, strict=True):
            assert_same_bits(actual, expected)
        torch.testing.assert_close(seen["ddp"], trained)
        assert not torch.equal(seen["bfloat16"], seen["ddp"].bfloat16())
        assert_same_bits(stored("t", torch.bfloat16), seen["bfloat16"])
        if job.HAS_FULLY_SHARD:
            x = job.batch(1, 1).bfloat16()
            assert seen["mixed loss"] == loss_by_hand(x, start.bfloat16(), *narrow)
            torch.testing.assert_close(stored("sharded"), trained)
    assert_same_bits(stored("split"), start)
    torch.testing.assert_close(stored("flattened"), trained)
    assert [(v.name, v.version) for v in client.store.list()] == [
        ("flattened", 1),
        *[("sharded", 1)] * job.HAS_FULLY_SHARD,
        ("split", 1),
        ("t", 1),
        ("t", 2),
        ("t", 3),
    ]
    if not job.HAS_FULLY_SHARD:
        pytest.skip("fully_shard is tested from PyTorch 2.10; the rest passed")


def test_the_example_learns_and_publishes(client):
    with torchrun(ROOT / "client/examples/torchrun/train.py"):
        pass
    log = Path("log").read_text()
    said = re.search(r"accuracy (\S+); published reverser@2", log)
    assert said and float(said[1]) > 0.95, log
    assert client.store.get("reverser").source == "the torchrun example"
