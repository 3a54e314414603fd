"""Times PyTorch. Its one argument is the number of threads."""

import math
import sys

import numpy as np
import timer
import torch


def frequencies_of(dim):
    return torch.exp(torch.arange(0, dim, 2) * (-math.log(10000.0) / dim))


def usual_table(order):
    """As tutorials build it: in float32 and in new memory, and then cast."""
    positions = torch.arange(order.rows, dtype=torch.float32)[:, None]
    frequencies = frequencies_of(order.dim)
    table = torch.zeros(order.rows, order.dim)
    table[:, 0::2] = torch.sin(positions * frequencies)
    table[:, 1::2] = torch.cos(positions * frequencies)
    return table.to(getattr(torch, order.dtype))


def input_of(order):
    data = torch.from_numpy(np.fromfile(order.input, np.uint8))
    return data.view(getattr(torch, order.dtype)).reshape(order.rows, order.dim)


def bytes_of(tensor):
    return tensor.contiguous().view(torch.uint8).numpy()


def recipe(order):
    return lambda keep: bytes_of(usual_table(order))


def tuned(order):
    """Sines and cosines each fill memory that is contiguous, and allocated before."""
    positions = torch.arange(order.rows, dtype=torch.float32)
    if hasattr(order, "input"):
        positions = torch.from_numpy(np.fromfile(order.input)).float()
    frequencies = frequencies_of(order.dim)
    sines, cosines = waves = torch.zeros(2, order.rows, order.dim // 2)
    table = waves.to(getattr(torch, order.dtype))

    def work(keep):
        torch.outer(positions, frequencies, out=sines)
        torch.cos(sines, out=cosines)
        sines.sin_()
        if table is not waves:
            table.copy_(waves)
        return bytes_of(table.permute(1, 2, 0)) if keep else None

    return work


def add(order):
    x, table = input_of(order), usual_table(order)
    out = torch.zeros_like(x)
    return lambda keep: bytes_of(torch.mul(x, order.scale, out=out).add_(table))


def heads_and_waves(order):
    """The input as [rows, heads, head_dim], and cosines and sines of a head's width."""
    head_dim = order.spec["rotary"]["head_dim"]
    x = input_of(order).reshape(order.rows, -1, head_dim)
    angles = torch.outer(torch.arange(order.rows), frequencies_of(head_dim))
    angles = torch.cat((angles, angles), dim=-1)
    return x, angles.cos().to(x.dtype), angles.sin().to(x.dtype)


def rotate(order):
    x, cos, sin = heads_and_waves(order)
    cos, sin = cos[:, None], sin[:, None]

    def work(keep):
        first, second = x.chunk(2, dim=-1)
        return bytes_of(x * cos + torch.cat((-second, first), dim=-1) * sin)

    return work


def training_step(x, rotate_both):
    """Queries and keys are transposed views, as attention makes them."""
    q, k = (x[None].clone().requires_grad_() for _ in range(2))
    gradient = x[None].transpose(1, 2).contiguous()

    def work(keep):
        rotated = rotate_both(q.transpose(1, 2), k.transpose(1, 2))
        gradients = torch.autograd.grad(rotated, (q, k), (gradient, gradient))
        if keep:
            return bytes_of(rotated[0].detach().transpose(1, 2) + gradients[1])

    return work


def transformers_rope(order):
    from transformers.models.llama.modeling_llama import apply_rotary_pos_emb as apply

    x, cos, sin = heads_and_waves(order)
    if hasattr(order, "compile"):
        apply = torch.compile(apply, dynamic=False)
    return training_step(x, lambda q, k: apply(q, k, cos[None], sin[None]))


def posenc_rope(order):
    from posenc.torch import RotaryEncoding

    x, *_ = heads_and_waves(order)
    rope = RotaryEncoding(x.shape[-1], order.rows, pairing="half", seq_axis=2)
    return training_step(x, lambda q, k: (rope(q), rope(k)))


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[1]))
    timer.serve(
        f"PyTorch {torch.__version__}",
        {
            "recipe": recipe,
            "tuned": tuned,
            "add": add,
            "rotate": rotate,
            "transformers": transformers_rope,
            "posenc's module": posenc_rope,
        },
    )
