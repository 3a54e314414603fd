"""One of the two ranks that test_distributed.py starts. Files signal between them."""

import gc
import os
import time
from pathlib import Path

import posenc
import torch
import torch.distributed as dist
from posenc.torch import AlibiBias, LearnedEncoding, RotaryEncoding, SinusoidalEncoding
from torch import nn
from torch.distributed import _tensor as dtensor  # Its name in every release.
from torch.distributed import fsdp
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, MixedPrecision

DIM, MAX_LENGTH, RATE = 48, 1024, 0.5
# On a CPU, fully_shard cannot run in 2.6, and does not average gradients in 2.8.
HAS_FULLY_SHARD = torch.__version__ >= "2.10"


def batch(step, rank):
    """Rank 1's second batch is far longer than any that came before."""
    length = MAX_LENGTH if (step, rank) == (1, 1) else 8
    random = torch.Generator().manual_seed(2 * step + rank)
    return torch.randn(1, length, DIM, generator=random)


class Model(nn.Module):
    def __init__(self, client=None):
        super().__init__()
        self.learned = LearnedEncoding("t", client=client)
        self.sinusoidal = SinusoidalEncoding(DIM, MAX_LENGTH)
        self.rotary = RotaryEncoding(DIM, MAX_LENGTH, pairing="half")
        self.alibi = AlibiBias(1, MAX_LENGTH)

    def forward(self, x):
        x = self.rotary(self.sinusoidal(self.learned(x)))
        return self.alibi(x @ x.mT / DIM).square().mean()

    def tables(self):
        return [each.table for each in (self.sinusoidal, self.rotary, self.alibi)]


def train(model, steps, dtype=torch.float32):
    optimizer = torch.optim.SGD(model.parameters(), lr=RATE)
    for step in steps:
        optimizer.zero_grad()
        model(batch(step, dist.get_rank()).to(dtype)).backward()
        optimizer.step()


def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.05)


class Overtaken(posenc.Client):
    """Another job publishes just after this client has found the latest version."""

    def describe(self, spec):
        found = super().describe(spec)
        self.store.create("t", MAX_LENGTH, DIM, values="zeros")
        Path("overtaken").touch()
        return found


def work():
    rank, seen = dist.get_rank(), {}
    # With a cache each, the ranks' tables come from the server separately.
    os.environ["POSENC_CACHE_DIR"] = f"cache-{rank}"

    try:
        LearnedEncoding("absent")
    except posenc.NotFoundError as error:
        seen["error"] = str(error)
    with torch.device("meta"):
        sharded, mixed = Model(), Model()
    flattened, split = Model(), LearnedEncoding("t")
    if rank == 1:
        wait_for("overtaken")
    model = Model(Overtaken() if rank == 0 else None)
    seen["version"] = model.learned.version
    growing = SinusoidalEncoding(DIM, 4, grow=True)
    replica = nn.parallel.DistributedDataParallel(
        nn.Sequential(growing, nn.Linear(DIM, 1))
    )
    for _ in range(2):
        replica(torch.zeros(3 + 6 * rank, DIM)).sum().backward()
    seen["grown"] = growing.max_length
    Path(f"built-{rank}").touch()

    wait_for("killed")
    train(nn.parallel.DistributedDataParallel(model), range(3))
    seen["ddp"] = model.learned.weight.detach().clone()
    seen["tables"] = model.tables()
    model.to(torch.bfloat16)
    train(nn.parallel.DistributedDataParallel(model), range(3, 5), torch.bfloat16)
    seen["bfloat16"] = model.learned.weight.detach()
    seen["bfloat16 tables"] = model.tables()

    mesh = init_device_mesh("cpu", (2,))
    if HAS_FULLY_SHARD:
        fsdp.fully_shard(sharded, mesh=mesh).to_empty(device="cpu")
        train(sharded, range(3))
        policy = fsdp.MixedPrecisionPolicy(param_dtype=torch.bfloat16)
        fsdp.fully_shard(mixed, mesh=mesh, mp_policy=policy).to_empty(device="cpu")
        seen["mixed loss"] = mixed(batch(1, 1)).detach()
    zeros = torch.zeros(MAX_LENGTH, DIM)
    split.weight = nn.Parameter(
        dtensor.distribute_tensor(zeros, mesh, [dtensor.Shard(0)])
    )
    split.reset_parameters()
    cpu = torch.device("cpu")
    wrapper = FullyShardedDataParallel(
        flattened,
        device_id=cpu,
        use_orig_params=True,
        mixed_precision=MixedPrecision(buffer_dtype=torch.bfloat16),
    )
    train(wrapper, range(3))
    Path(f"trained-{rank}").touch()

    wait_for("restarted")
    seen["published"] = model.learned.publish().version
    split.publish("split")
    if HAS_FULLY_SHARD:
        sharded.learned.publish("sharded")
    try:
        flattened.learned.publish("flattened")
    except posenc.FailedPreconditionError as error:
        seen["shard error"] = str(error)
    with FullyShardedDataParallel.summon_full_params(wrapper):
        flattened.learned.publish("flattened")
    torch.save(seen, f"seen-{rank}")


if __name__ == "__main__":
    dist.init_process_group("gloo")
    work()
    gc.collect()  # PyTorch 2.10 can hang if a DistributedDataParallel outlives gloo.
    dist.destroy_process_group()
