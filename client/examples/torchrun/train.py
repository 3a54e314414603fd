"""Trains a learned position table on several ranks, and publishes it.

    export POSENC_SERVER=127.0.0.1:50051
    torchrun --nproc-per-node 2 client/examples/torchrun/train.py

The task is to reverse a string, which no model can do without positions. The server
is needed only while the model is built, and at the end. With --cuda, each rank uses
a GPU of its own.
"""

import argparse
import os

import posenc.torch
import torch
import torch.distributed as dist
from torch import Tensor, nn

SYMBOLS, LENGTH, DIM, STEPS = 10, 8, 32, 150


class Reverser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(SYMBOLS, DIM)
        nn.init.normal_(self.tokens.weight, std=0.02)
        # Every rank gets the same version: the latest, or a new table's first.
        self.position = posenc.torch.LearnedEncoding(
            "reverser", max_length=LENGTH, dim=DIM, create=True
        )
        self.layer = nn.TransformerEncoderLayer(
            DIM, 2, 2 * DIM, dropout=0, batch_first=True, norm_first=True
        )
        self.symbols = nn.Linear(DIM, SYMBOLS)

    def forward(self, tokens: Tensor) -> Tensor:
        logits: Tensor = self.symbols(self.layer(self.position(self.tokens(tokens))))
        return logits


def train(device: torch.device) -> None:
    torch.manual_seed(dist.get_rank())
    model = Reverser().to(device)
    replicated = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)

    for _ in range(STEPS):
        tokens = torch.randint(SYMBOLS, (32, LENGTH), device=device)
        logits = replicated(tokens)
        loss = nn.functional.cross_entropy(logits.transpose(1, 2), tokens.flip(1))
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()

    if dist.get_rank() == 0:
        accuracy = (logits.argmax(-1) == tokens.flip(1)).float().mean()
        version = model.position.publish(source="the torchrun example")
        print(f"accuracy {accuracy:.2f}; published {version.name}@{version.version}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--cuda", action="store_true", help="train on GPUs, with NCCL")
    device = torch.device("cpu")
    if parser.parse_args().cuda:
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        # Before LearnedEncoding is built: NCCL sends its version through the current
        # device, which would otherwise be GPU 0 on every rank.
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    train(device)
    # Only now: PyTorch 2.10 can hang if a DistributedDataParallel outlives gloo.
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
