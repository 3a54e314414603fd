"""A tiny causal Transformer, with a place for each kind of encoding."""

import torch
from task import QUESTIONS, SYMBOLS
from torch import Tensor, nn

DIM = 48
HEADS = 4
HEAD_DIM = DIM // HEADS
LAYERS = 2


class Encoding(nn.Module):
    """No encoding. Each of the others overrides one of these steps.

    `positions` is [batch, seq] of reals, or None for 0, 1, 2, ...
    """

    def embed(self, x: Tensor, positions: Tensor | None) -> Tensor:
        return x

    def rotate(self, x: Tensor, positions: Tensor | None) -> Tensor:
        return x

    def bias(self, length: int, positions: Tensor | None) -> Tensor:
        """What is added to the attention scores, causal mask included."""
        return torch.full((length, length), -torch.inf).triu(1)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(DIM), nn.Linear(DIM, 3 * DIM))
        self.merge = nn.Linear(DIM, DIM)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(DIM),
            nn.Linear(DIM, 2 * DIM),
            nn.ReLU(),
            nn.Linear(2 * DIM, DIM),
        )

    def forward(
        self, x: Tensor, encoding: Encoding, positions: Tensor | None, bias: Tensor
    ) -> Tensor:
        heads = self.project(x).unflatten(-1, (3 * HEADS, HEAD_DIM)).transpose(1, 2)
        q_and_k, v = heads.split([2 * HEADS, HEADS], 1)
        q, k = encoding.rotate(q_and_k, positions).chunk(2, 1)
        attended = nn.functional.scaled_dot_product_attention(q, k, v, bias)
        x = x + self.merge(attended.transpose(1, 2).flatten(2))
        x = x + self.feed_forward(x)
        return x


class Transformer(nn.Module):
    """Maps tokens [batch, seq] to logits [batch, seq, question, symbol]."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(SYMBOLS, DIM)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.answer = nn.Sequential(
            nn.LayerNorm(DIM), nn.Linear(DIM, len(QUESTIONS) * SYMBOLS)
        )

    def forward(
        self, tokens: Tensor, encoding: Encoding, positions: Tensor | None
    ) -> Tensor:
        x = encoding.embed(self.tokens(tokens), positions)
        bias = encoding.bias(tokens.shape[1], positions)
        for block in self.blocks:
            x = block(x, encoding, positions, bias)
        logits: Tensor = self.answer(x).unflatten(-1, (len(QUESTIONS), SYMBOLS))
        return logits
