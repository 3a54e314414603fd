"""Measures how far the usual recipes, and posenc, are from the real values.

Prints the table in docs/reference/numerics.md. Needs PyTorch and mpmath, which the
environment of `./dev conformance` has.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import mpmath
import numpy as np
import torch
from numpy.typing import NDArray

DIM = 128
BASE = 10000
EXPONENTS = (11, 17, 20, 24)
WINDOW = 256

Table = NDArray[np.float64]


def real_values(positions: range) -> Table:
    """Cosines and sines from 200-bit arithmetic, as [position, 2, pair]."""
    with mpmath.workprec(200):
        frequencies = [
            mpmath.power(BASE, mpmath.mpf(-i) / DIM) for i in range(0, DIM, 2)
        ]
        values = [[mpmath.cos_sin(p * w) for w in frequencies] for p in positions]
    return np.array(values, dtype=np.float64).transpose(0, 2, 1)


def usual_recipe(positions: range, position_dtype: torch.dtype) -> Table:
    """float32 throughout, after the positions have been held in `position_dtype`."""
    frequencies = 1.0 / BASE ** (torch.arange(0, DIM, 2, dtype=torch.float32) / DIM)
    held = torch.tensor(positions).to(position_dtype).float()
    angles = torch.outer(held, frequencies)
    return np.array(torch.stack([angles.cos(), angles.sin()], 1).tolist())


def posenc_table(binary: Path, positions: range, dtype: str) -> Table:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.npy"
        spec = f"--rotary --dim {DIM} --pairing half --base {BASE} --dtype {dtype}"
        rows = f"--start {positions.start} --length {len(positions)}"
        command = [str(binary), "table", *spec.split(), *rows.split(), "-o", str(path)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return np.array(np.load(path), dtype=np.float64)


def largest_error(table: Table, real: Table) -> str:
    error = np.abs(table - real).max()
    return "NaN" if np.isnan(error) else f"{error:.1e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--posenc", type=Path, default=Path("build/bin/posenc"), help="the CLI"
    )
    binary = parser.parse_args().posenc

    rows: dict[str, list[str]] = {}
    for exponent in EXPONENTS:
        positions = range(2**exponent - WINDOW + 1, 2**exponent + 1)
        real = real_values(positions)
        tables = {
            "float32 throughout": usual_recipe(positions, torch.float32),
            "positions held in float16": usual_recipe(positions, torch.float16),
            "positions held in bfloat16": usual_recipe(positions, torch.bfloat16),
            "posenc, float32": posenc_table(binary, positions, "float32"),
            "posenc, float64": posenc_table(binary, positions, "float64"),
        }
        for name, table in tables.items():
            rows.setdefault(name, []).append(largest_error(table, real))

    print("| Recipe |", " | ".join(f"2^{exponent}" for exponent in EXPONENTS), "|")
    print("|---|" + "--:|" * len(EXPONENTS))
    for name, errors in rows.items():
        print(f"| {name} |", " | ".join(errors), "|")


if __name__ == "__main__":
    main()
