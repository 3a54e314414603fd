"""Positional encodings as people write them, in NumPy, with a knob for each fault.

Nothing here uses posenc: these are the tables that `diagnose` is tested on.
"""

import json
import math
from dataclasses import dataclass, field, replace

import numpy as np

EPSILON = {"float64": 2.0**-52, "float32": 2.0**-23, "float16": 2.0**-10}
EPSILON["bfloat16"] = 2.0**-7
LAYOUTS = ("interleaved", "sin_cos", "cos_sin")


def round_to(dtype, values):
    """The values as `dtype` holds them. bfloat16 comes back widened to float32."""
    if dtype != "bfloat16":
        with np.errstate(over="ignore"):
            return np.asarray(values).astype(dtype)
    values = np.ascontiguousarray(values, np.float32)
    bits = values.view(np.uint32)
    rounded = ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)
    return np.where(np.isfinite(values), rounded, values)


def arrange(layout, sines, cosines):
    if layout == "interleaved":
        return np.stack([sines, cosines], -1).reshape(*sines.shape[:-1], -1)
    parts = [sines, cosines] if layout == "sin_cos" else [cosines, sines]
    return np.concatenate(parts, -1)


def spec_flags(**family):
    return ["--spec", json.dumps(family)]


@dataclass(frozen=True, kw_only=True)
class Waves:
    """What the families share. `work` is the dtype that angles are formed in."""

    base: float = 10000.0
    amplitude: float = 1.0
    speed: float = 1.0
    work: str = "float32"
    # The dtypes that a faulty implementation rounds its steps to.
    rounds: dict = field(default_factory=dict)

    def but(self, **changes):
        return replace(self, **changes)

    def ladder(self, pairs, steps):
        exponents = np.arange(pairs, dtype=self.work) / np.dtype(self.work).type(steps)
        # Both spellings are common, and round differently.
        if pairs % 3 == 0:
            return np.exp(exponents * np.dtype(self.work).type(-math.log(self.base)))
        return 1 / np.dtype(self.work).type(self.base) ** exponents

    def angles(self, positions, frequencies):
        def step(name, values):
            rounded = round_to(self.rounds.get(name, self.work), values)
            return rounded.astype(self.work)

        positions = step("positions", np.asarray(positions, self.work))
        frequencies = step("frequencies", frequencies * self.speed)
        return step("angles", positions[..., None] * frequencies)

    def waves(self, positions, frequencies):
        angles = self.angles(positions, frequencies)
        amplitude = np.dtype(self.work).type(self.amplitude)
        return amplitude * np.sin(angles), amplitude * np.cos(angles)


@dataclass(frozen=True, kw_only=True)
class Sinusoidal(Waves):
    dim: int
    layout: str = "interleaved"
    shift: int = 0
    offset: int = 0

    def table(self, positions):
        pairs = (self.dim + 1) // 2
        frequencies = self.ladder(pairs, self.dim / 2 - self.shift)
        sines, cosines = self.waves(np.asarray(positions) + self.offset, frequencies)
        if self.layout == "interleaved":
            return arrange(self.layout, sines, cosines)[..., : self.dim]
        return arrange(self.layout, sines, cosines[..., : self.dim // 2])

    def flags(self):
        return spec_flags(
            sinusoidal={
                "dim": self.dim,
                "base": self.base,
                "layout": "LAYOUT_" + self.layout.upper(),
                "frequency_shift": self.shift,
                "position_offset": self.offset,
                "amplitude": self.amplitude,
            }
        )


@dataclass(frozen=True, kw_only=True)
class Grid(Waves):
    """An image's table, with the columns' channels first or the rows'."""

    dim: int
    height: int
    width: int
    layout: str = "sin_cos"
    x_first: bool = True
    offset: int = 0
    column_major: bool = False

    def table(self, positions):
        y, x = np.divmod(np.asarray(positions), self.width)
        if self.column_major:
            x, y = np.divmod(np.asarray(positions), self.height)
        frequencies = self.ladder(self.dim // 4, self.dim / 4)
        blocks = [
            arrange(self.layout, *self.waves(axis + self.offset, frequencies))
            for axis in ((x, y) if self.x_first else (y, x))
        ]
        return np.concatenate(blocks, -1)

    def flags(self):
        axis = {"dim": self.dim // 2, "position_offset": self.offset}
        return spec_flags(
            grid={
                "axes": [{**axis, "length": n} for n in (self.height, self.width)],
                "channel_order": [1, 0] if self.x_first else [0, 1],
                "base": self.base,
                "layout": "LAYOUT_" + self.layout.upper(),
            }
        )


@dataclass(frozen=True, kw_only=True)
class Rotary(Waves):
    """`scaling` is "linear", "llama3", "yarn" or none, by `factor` from 2048."""

    dim: int
    head_dim: int
    pairing: str = "half"
    scaling: str = ""
    factor: float = 1.0
    swapped: bool = False

    def frequencies(self):
        plain = self.ladder(self.dim // 2, self.dim / 2)
        kept = np.full_like(plain, self.scaling == "")
        if self.scaling == "llama3":
            kept = np.clip((2048 * plain / (2 * math.pi) - 1) / 3, 0, 1)
        if self.scaling == "yarn":
            low, high = (
                self.dim * math.log(2048 / (2 * math.pi * n), self.base) / 2
                for n in (32, 1)
            )
            low, high = max(math.floor(low), 0), min(math.ceil(high), self.dim - 1)
            pairs = np.arange(self.dim // 2, dtype=self.work)
            kept = 1 - np.clip((pairs - low) / (high - low), 0, 1)
        return plain * kept + plain / self.factor * (1 - kept)

    def table(self, positions):
        """[positions, 2, pairs]: cosines, then sines."""
        gain = 1 + math.log(self.factor) / 10 if self.scaling == "yarn" else 1
        scaled = self.but(amplitude=self.amplitude * gain)
        sines, cosines = scaled.waves(positions, self.frequencies())
        return np.stack([sines, cosines] if self.swapped else [cosines, sines], -2)

    def widen(self, values):
        if self.pairing == "half":
            return np.concatenate([values, values], -1)
        return np.repeat(values, 2, -1)

    def rotate(self, x, table, dtype):
        """Rounds each step to `dtype`, as eager PyTorch does."""
        turning = x[..., : self.dim]
        if self.pairing == "half":
            first, second = np.split(turning, 2, -1)
            partners = np.concatenate([-second, first], -1)
        else:
            partners = arrange("interleaved", -turning[..., 1::2], turning[..., ::2])
        cosines, sines = (
            round_to(dtype, self.widen(table[..., i, :])) for i in range(2)
        )
        turned = round_to(dtype, turning * cosines) + round_to(dtype, partners * sines)
        return np.concatenate([round_to(dtype, turned), x[..., self.dim :]], -1)

    def flags(self):
        stretch = {"factor": self.factor, "original_length": 2048}
        scalings = {
            "": {},
            "linear": {"linear": {"factor": self.factor}},
            "llama3": {
                "llama3": {**stretch, "low_freq_factor": 1, "high_freq_factor": 4}
            },
            "yarn": {"yarn": stretch},
        }
        return spec_flags(
            rotary={
                "head_dim": self.head_dim,
                "rotary_dim": self.dim,
                "pairing": "PAIRING_" + self.pairing.upper(),
                "base": self.base,
                **scalings[self.scaling],
            }
        )


@dataclass(frozen=True, kw_only=True)
class Alibi(Waves):
    dim: int
    max_bias: float = 8.0
    one_series: bool = False

    def table(self, positions):
        whole = self.dim if self.one_series else 2 ** int(math.log2(self.dim))
        ratio = np.dtype(self.work).type(2 ** (-self.max_bias / whole))
        extra = np.dtype(self.work).type(2 ** (-self.max_bias / whole / 2))
        powers = np.arange(1, 2 * whole + 1, dtype=self.work)
        slopes = np.concatenate([ratio ** powers[:whole], extra ** powers[::2]])
        return self.amplitude * self.angles(positions, slopes[: self.dim])

    def flags(self):
        return spec_flags(alibi={"heads": self.dim, "max_bias": self.max_bias})


def t5_buckets(distances, both_ways, buckets=32, max_distance=128):
    """The bucket of each key's index minus its query's."""
    distances = np.asarray(distances)
    if both_ways:
        buckets //= 2
    later = np.where(distances > 0, buckets, 0) if both_ways else 0
    size = np.abs(distances) if both_ways else np.maximum(-distances, 0)
    exact = buckets // 2
    ratio = np.log(np.maximum(size, 1) / exact) / math.log(max_distance / exact)
    far = exact + (ratio * (buckets - exact) + 1e-9).astype(int)
    return later + np.where(size < exact, size, np.minimum(far, buckets - 1))
