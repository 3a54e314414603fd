"""Runs the posenc command as a user would, and hands back arrays."""

import json
import subprocess

import numpy as np


class RefusedError(Exception):
    """posenc exited with an error. The message is what it printed."""


class Posenc:
    """The CLI at `binary`, with `folder` for the files that pass between us.

    `spec` is always a list of flags, such as what `model` and `spec` return.
    """

    def __init__(self, binary, folder):
        self.binary = binary
        self.folder = folder

    def __call__(self, *arguments):
        """Runs any command and returns its standard output."""
        command = [str(part) for part in (self.binary, *arguments)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode == 2:
            raise RefusedError(result.stderr.strip())
        assert result.returncode == 0, (command, result.stderr)
        return result.stdout

    def model(self, config, layer_type=None):
        """Saves `config` as `folder`/config.json and returns the flags for it."""
        (self.folder / "config.json").write_text(json.dumps(config))
        layer = ["--layer-type", layer_type] if layer_type else []
        return ["--model", self.folder, *layer]

    @staticmethod
    def spec(**family):
        return ["--spec", json.dumps(family)]

    def describe(self, spec):
        return json.loads(self("describe", *spec, "--json"))

    def table(self, spec, positions=None, dtype=None):
        """The rows at `positions`, or at those that flags in `spec` give."""
        flags = [] if positions is None else self._positions(positions)
        return self._result(
            "table", *spec, *flags, *(["--dtype", dtype] if dtype else [])
        )

    def rotate(self, spec, positions, x):
        """Rotates `x`, which has the shape [positions, head_dim]."""
        np.save(self.folder / "x.npy", np.asarray(x, np.float32))
        flags = [*spec, *self._positions(positions), "--mode", "rotate"]
        return self._result("encode", self.folder / "x.npy", *flags)

    def _positions(self, positions):
        np.save(self.folder / "positions.npy", np.asarray(positions))
        return ["--positions", self.folder / "positions.npy"]

    def _result(self, *arguments):
        output = self.folder / "output.npy"
        output.unlink(missing_ok=True)
        self(*arguments, "-o", output)
        return np.load(output)
