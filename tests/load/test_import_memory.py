"""Importing takes memory for neither the checkpoint nor the tables."""

import shutil
import subprocess
import sys

import numpy as np
from checkpoints import random_rows, save_safetensors
from programs import BIN_DIR

# A child's peak begins at its parent's size, so a small parent measures it.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def test_a_10_gib_checkpoint_imports_in_under_400_mib(posenc, tmp_path):
    tokens = np.tile(random_rows(1000, 1024), (150, 1))  # 586 MiB.
    tensors = {"wpe.weight": random_rows(2048, 1024), "wte.weight": tokens}
    file = tmp_path / "model.safetensors"
    try:
        save_safetensors(file, tensors, hole_bytes=10 * 2**30)
        command = [BIN_DIR / "posenc", "store", "import", file, "--name", "big"]
        peak = float(
            subprocess.check_output(
                [sys.executable, "-c", MEASURE, *command], env=posenc.env, timeout=300
            )
        )
        print(f"peak resident memory of the import: {peak:.0f} MiB")
        assert peak < 400
        posenc("embed", "--vocab", "big", "--tokens", "149999,0", "-o", "x.npy")
        expected = tokens[[149999, 0]] + tensors["wpe.weight"][:2]
        assert np.array_equal(np.load(tmp_path / "x.npy"), expected)
    finally:
        file.unlink(missing_ok=True)
        shutil.rmtree(tmp_path / "data", ignore_errors=True)
