"""Times the table kernel beside memcpy and the usual PyTorch recipe.

All run on one thread, in turn, so that each round meets the same machine.
"""

import argparse
import json
import math
import re
import subprocess
import time
from pathlib import Path
from statistics import median

import torch

SHAPES = [(2048, 512), (8192, 4096), (131072, 128)]

# Specs that make many values tiny, zero or a tie, and other costly ones.
AWKWARD = {
    "base 1e300": {"base": 1e300},
    "scale π, base 1": {"base": 1, "position_scale": math.pi},
    "scale π/2, base 1": {"base": 1, "position_scale": math.pi / 2},
    "scale 2π/3, base 1": {"base": 1, "position_scale": 2 * math.pi / 3},
    "scale 2^-60, base 1": {"base": 1, "position_scale": 2.0**-60},
    "amplitude 257, scale 0": {"amplitude": 257, "position_scale": 0},
    "offset 0.1": {"position_offset": 0.1},
}


def usual_recipe(rows, dim, dtype):
    """The table as tutorials build it, in float32 and in fresh memory."""
    start = time.perf_counter()
    positions = torch.arange(rows, dtype=torch.float32)[:, None]
    frequencies = torch.exp(torch.arange(0, dim, 2) * (-math.log(10000.0) / dim))
    table = torch.zeros(rows, dim)
    table[:, 0::2] = torch.sin(positions * frequencies)
    table[:, 1::2] = torch.cos(positions * frequencies)
    table.to(getattr(torch, dtype))
    return 1000 * (time.perf_counter() - start)


class Kernel:
    def __init__(self, command):
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.target = self.process.stdout.readline().strip()
        if not self.target:
            raise SystemExit(2)

    def time(self, rows, dim, dtype, **fields):
        """Milliseconds of planning, of the kernel and of memcpy."""
        spec = json.dumps({"sinusoidal": {"dim": dim, **fields}})
        print(rows, dtype, spec, file=self.process.stdin, flush=True)
        return [float(word) for word in self.process.stdout.readline().split()]


def summary(times):
    return f"{median(times):.2f} ({min(times):.2f}-{max(times):.2f})"


def ratio(numerators, denominators):
    return f"{median(a / b for a, b in zip(numerators, denominators, strict=True)):.2f}"


def print_table(heading, rows):
    for cells in [heading, ["---"] * len(heading), *rows]:
        print("|", " | ".join(cells), "|")
    print()


def beside_peers(kernel, rounds):
    for rows, dim in SHAPES:
        for dtype in ("float32", "bfloat16"):
            samples = [
                [*kernel.time(rows, dim, dtype), usual_recipe(rows, dim, dtype)]
                for _ in range(rounds + 1)
            ][1:]
            plan, fill, copy, recipe = zip(*samples, strict=True)
            with_plan = [a + b for a, b in zip(plan, fill, strict=True)]
            yield [
                f"{rows} × {dim} {dtype}",
                *map(summary, (plan, fill, copy, recipe)),
                ratio(fill, copy),
                ratio(recipe, with_plan),
            ]


def beside_the_usual_spec(kernel, rounds):
    for name, fields in AWKWARD.items():
        cells = [name]
        for dtype in ("float32", "bfloat16"):
            samples = [
                [kernel.time(8192, 512, dtype, **spec)[1] for spec in (fields, {})]
                for _ in range(rounds)
            ]
            cells.append(ratio(*zip(*samples, strict=True)))
        yield cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timer", help="the built posenc-kernel-timer")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--target", help="a SIMD target to force, such as SSE4")
    arguments = parser.parse_args()

    torch.set_num_threads(1)
    kernel = Kernel([arguments.timer, *filter(None, [arguments.target])])
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(
        f"{cpu[1] if cpu else 'This CPU'}, {kernel.target}, torch {torch.__version__}"
    )
    print(f"Milliseconds: the median (and range) of {arguments.rounds} rounds.\n")
    print_table(
        ["Table", "Planning", "Kernel", "memcpy", "PyTorch recipe"]
        + ["Kernel ÷ memcpy", "Recipe ÷ (planning + kernel)"],
        beside_peers(kernel, arguments.rounds),
    )
    print_table(
        ["8192 × 512, time ÷ the paper's spec", "float32", "bfloat16"],
        beside_the_usual_spec(kernel, arguments.rounds),
    )


if __name__ == "__main__":
    main()
