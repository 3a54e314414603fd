"""The encodings under test, each from a module of `posenc.torch`.

A noisy position is a real number, and the modules take integers. So for noisy input
they hold a table with a row for every 1/STEPS of a position, and count in those.
"""

import posenc
import posenc.torch
import torch
from model import DIM, HEAD_DIM, HEADS, Encoding
from torch import Tensor

STEPS = 16


def _in_steps(positions: Tensor | None) -> Tensor | None:
    return None if positions is None else (positions * STEPS).round().long()


class Sinusoidal(Encoding):
    def __init__(self, client: posenc.Client, length: int, steps: int) -> None:
        super().__init__()
        spec = posenc.Sinusoidal(DIM, position_scale=1 / steps)
        self.add = posenc.torch.SinusoidalEncoding(
            spec=spec, max_length=length * steps, client=client
        )

    def embed(self, x: Tensor, positions: Tensor | None) -> Tensor:
        return self.add.forward(x, _in_steps(positions))


class Rotary(Encoding):
    def __init__(self, client: posenc.Client, length: int, steps: int) -> None:
        super().__init__()
        spec = posenc.Rotary(HEAD_DIM, "half", scaling=posenc.LinearScaling(steps))
        self.turn = posenc.torch.RotaryEncoding(
            spec=spec, max_length=length * steps, seq_axis=2, client=client
        )

    def rotate(self, x: Tensor, positions: Tensor | None) -> Tensor:
        return self.turn.forward(x, _in_steps(positions))


class Alibi(Encoding):
    def __init__(self, client: posenc.Client, length: int, steps: int) -> None:
        super().__init__()
        self.alibi = posenc.torch.AlibiBias(HEADS, length * steps, client=client)

    def bias(self, length: int, positions: Tensor | None) -> Tensor:
        steps = _in_steps(positions)
        if steps is None:
            bias = self.alibi.bias(length)[None]
        else:
            bias = self.alibi.bias(steps) / STEPS
        # The mask goes by the order of the tokens, whatever the noise.
        return bias + super().bias(length, None)


class Learned(Encoding):
    """A noisy position reads the straight line between its two rows."""

    def __init__(self, client: posenc.Client, name: str) -> None:
        super().__init__()
        self.add = posenc.torch.LearnedEncoding(name, client=client)

    def embed(self, x: Tensor, positions: Tensor | None) -> Tensor:
        if positions is None:
            return self.add.forward(x)
        below, above = (
            self.add.forward(x, rows.long())
            for rows in (positions.floor(), positions.ceil())
        )
        return torch.lerp(below, above, positions.frac()[..., None])


FIXED = {"Sinusoidal": Sinusoidal, "Rotary": Rotary, "ALiBi": Alibi}
NAMES = ("None", "Sinusoidal", "Learned", "Rotary", "ALiBi")
