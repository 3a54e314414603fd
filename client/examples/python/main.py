"""Fetches a table from posenc and encodes a tensor with it, using our package."""

import hashlib
import math

import numpy as np
import posenc
from numpy.typing import NDArray

BATCH, LENGTH, DIM = 2, 4096, 512


def embeddings() -> NDArray[np.float32]:
    """Stands in for a model's."""
    values = np.arange(BATCH * LENGTH * DIM) % 251 / 256
    return values.astype(np.float32).reshape(BATCH, LENGTH, DIM)


def report(name: str, array: NDArray[np.float32]) -> None:
    digest = hashlib.sha256(array.tobytes()).hexdigest()
    print(f"{name} {list(array.shape)} ends in {array.flat[-1]:.6f}, SHA-256 {digest}")


with posenc.Client(cache_dir=False) as client:
    spec = posenc.Sinusoidal(dim=DIM)
    report("table", client.table(spec, range(LENGTH)))
    report("encoded", client.encode(embeddings(), spec, scale=math.sqrt(DIM)))
