"""The tables that are measured, and what each side's result must hold."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Table:
    rows: int
    dim: int
    dtype: str

    def __str__(self):
        return f"{self.rows} × {self.dim} {self.dtype}"

    @property
    def is_large(self):
        return self.rows * self.dim > 2048 * 512

    def order(self, work, **more):
        """For a timer. The spec is the paper's, unless `more` has another."""
        spec = {"sinusoidal": {"dim": self.dim}}
        return {"work": work, "spec": spec, **vars(self), **more}

    def read(self, path):
        """The values in a file, as float32."""
        if self.dtype == "bfloat16":
            bits = np.fromfile(path, np.uint16).astype(np.uint32) << 16
        else:
            bits = np.fromfile(path, np.uint32)
        return bits.view(np.float32).reshape(self.rows, self.dim)

    def write_noise(self, path):
        """Embeddings between 0 and 1. Returns `path`."""
        noise = np.random.default_rng(0).random(self.rows * self.dim, np.float32)
        if self.dtype == "bfloat16":
            noise = noise.view(np.uint16)[1::2].copy()
        noise.tofile(path)
        return path

    def check_formula(self, values):
        """Compares about 100 rows, the last among them, with the paper's formula."""
        rows = np.unique(np.linspace(0, self.rows - 1, 101).astype(int))
        angles = np.outer(rows, 10000.0 ** (-np.arange(0, self.dim, 2) / self.dim))
        waves = np.stack([np.sin(angles), np.cos(angles)], axis=-1)
        tolerance = 1e-6 if self.dtype == "float32" else 2e-2
        check_close(values[rows], waves.reshape(-1, self.dim), tolerance)


def check_close(values, expected, tolerance=0.1):
    """The default allows for PyTorch's float32 angles at position 131,072."""
    difference = values - expected
    error = max(difference.max(), -difference.min())
    assert error <= tolerance, f"a result is off by {error}"


def check_same_bytes(path, expected_path):
    assert path.read_bytes() == expected_path.read_bytes(), f"{path} has other bytes"


SHAPES = [(2048, 512), (8192, 4096), (131072, 128)]
TABLES = [Table(*shape, dtype) for shape in SHAPES for dtype in ("float32", "bfloat16")]
