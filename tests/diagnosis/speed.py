"""Times `posenc diagnose` beside reading the table and computing its reference."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
from numpy_encodings import Sinusoidal

ROWS = 131072
ROUNDS = 5
PAPER = Sinusoidal(dim=128, work="float64")
SPEC = ["--dim", "128"]


def cpu_seconds(*arguments):
    def children():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = children()
    binary = Path(os.environ["POSENC_BIN_DIR"]) / "posenc"
    result = subprocess.run([binary, *map(str, arguments)], capture_output=True)
    assert result.returncode in (0, 1), result.stderr
    return children() - start


def baseline_seconds(path, rows):
    start = time.process_time()
    np.load(path)
    reading = time.process_time() - start
    output = path.with_name("reference.npy")
    return reading + cpu_seconds("table", *SPEC, "--length", rows, "-o", output)


def tables(rows):
    """Each with its name and its flags."""
    positions = np.arange(rows)
    sound = PAPER.table(positions).astype(np.float32)
    yield "Sound", sound, SPEC
    yield "Sound, with no spec", sound, []
    yield "Off by one", PAPER.table(positions + 1), SPEC
    rounded = PAPER.but(rounds={"positions": "bfloat16"})
    yield "Positions in bfloat16", rounded.table(positions), SPEC
    rng = np.random.default_rng(0)
    yield "Every row out of place", rng.permutation(sound), SPEC
    yield "No formula", rng.standard_normal(sound.shape, np.float32), []


def main():
    print("| Table | CPU ms | ÷ (reading + reference) | ÷ a tenth of the rows |")
    print("|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        whole, tenth = Path(folder) / "whole.npy", Path(folder) / "tenth.npy"
        for (name, table, flags), (_, short, _) in zip(
            tables(ROWS), tables(ROWS // 10), strict=True
        ):
            np.save(whole, table.astype(np.float32))
            np.save(tenth, short.astype(np.float32))
            rounds = [
                (
                    cpu_seconds("diagnose", whole, *flags),
                    baseline_seconds(whole, ROWS),
                    cpu_seconds("diagnose", tenth, *flags),
                )
                for _ in range(ROUNDS)
            ]
            own, baseline, small = map(statistics.median, zip(*rounds, strict=True))
            ratios = f"{own / baseline:.1f} | {own / small:.1f}"
            print(f"| {name} | {1000 * own:.0f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
