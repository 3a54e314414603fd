"""Seeded faulty and sound cases for `posenc diagnose`, and a way to run one.

A seed decides the fault, the family, the sizes, the dtype, the shape of the dump
and the question: with a spec, against another dump, with neither, or with the
embeddings from before.
"""

import json
import math
import subprocess
from dataclasses import dataclass, field

import numpy as np
from numpy_encodings import EPSILON, LAYOUTS, Alibi, Grid, Rotary, Sinusoidal, round_to

TABLE_QUESTIONS = ("spec", "against", "alone")
WAVES = (Sinusoidal, Grid, Rotary)
LINES = (Sinusoidal, Rotary, Alibi)
EVERY = (*WAVES, Alibi)
WITH_TRUTH = ("spec", "against", "before")

# The families and questions in which each fault can arise and be seen.
FAULTS = {
    "shape_mismatch": (EVERY, ("spec", "against")),
    "position_offset": (EVERY, WITH_TRUTH),
    "wrong_layout": (WAVES, WITH_TRUTH),
    "wrong_frequencies": (EVERY, WITH_TRUTH),
    "wrong_amplitude": (EVERY, WITH_TRUTH),
    "position_collision": ((Sinusoidal, Rotary), (*TABLE_QUESTIONS, "before")),
    "rounded_frequencies": (LINES, (*TABLE_QUESTIONS, "before")),
    "angle_drift": ((Sinusoidal, Rotary), TABLE_QUESTIONS),
    "constant_rows": (EVERY, TABLE_QUESTIONS),
    "non_finite": (EVERY, (*TABLE_QUESTIONS, "before")),
    "corrupt_values": (EVERY, (*TABLE_QUESTIONS, "before")),
    "axes_swapped": (WAVES, WITH_TRUTH),
    "not_applied": (WAVES, ("before",)),
    "applied_twice": (WAVES, ("before",)),
    "wrong_position_ids": (LINES, WITH_TRUTH),
    "mismatch": (EVERY, WITH_TRUTH),
}


@dataclass
class Case:
    fault: str  # Empty if it is sound.
    question: str
    label: str
    flags: list = field(default_factory=list)
    # By flag, with "" for the subject.
    arrays: dict = field(default_factory=dict)
    raw_bfloat16: bool = False

    def run(self, binary, folder):
        """Saves the arrays, and returns what `diagnose --json` says."""
        command = [binary, "diagnose", "--json", *self.flags]
        for flag, array in self.arrays.items():
            path = folder / f"dump{flag}.npy"
            if self.raw_bfloat16 and flag in ("", "--sines", "--before"):
                path = path.with_suffix(".bin")
                bits = np.ascontiguousarray(array, np.float32).view(np.uint32) >> 16
                bits.astype("<u2").tofile(path)
            else:
                np.save(path, array)
            command += [flag, path] if flag else [path]
        if self.raw_bfloat16:
            shape = "x".join(map(str, self.arrays[""].shape))
            command += ["--shape", shape, "--dtype", "bfloat16"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode in (0, 1, 3), (self.label, result.stderr)
        return json.loads(result.stdout)

    def is_answered_by(self, answer):
        """An equivalent cause counts."""
        if not self.fault or answer["verdict"] != "fault":
            return not self.fault and answer["verdict"] == "ok"
        first = answer["findings"][0]
        return self.fault in (first["code"], *first["equivalent_codes"])


class Draw:
    """Makes one case, with one stream of random numbers."""

    def __init__(self, rng, fault):
        self.rng = rng
        self.fault = fault
        families, questions = FAULTS.get(fault, (EVERY, (*TABLE_QUESTIONS, "before")))
        self.question = self.pick(questions)
        if self.question == "before":
            families = [family for family in families if family is not Alibi]
        self.right = self.encoding(self.pick(families))
        self.dtype = self.pick(["float32", "float32", *EPSILON])
        self.positions = np.arange(self.pick([8, 16, 50, 128, 300, 512, 1024, 2048]))
        if isinstance(self.right, Grid):
            self.positions = np.arange(self.right.height * self.right.width)
        elif fault == "angle_drift":
            self.positions += self.pick([60_000, 131_000, 1_000_000])
        elif self.question != "alone" and rng.random() < 0.2:
            self.positions += self.pick([1, 7, 100, 2000])
        if self.question == "before":
            self.positions = self.positions[:512]
        self.form = self.pick(["stacked", "apart", "repeated"])
        self.collides = False

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def other(self, choices, own):
        return self.pick([choice for choice in choices if choice != own])

    def encoding(self, family):
        pick = self.pick
        work = pick(["float32", "float64"])
        if family is Alibi:
            return Alibi(dim=pick([4, 8, 12, 16, 20, 32, 40, 112]), work=work)
        if family is Grid:
            return Grid(
                dim=pick([16, 32, 64, 192, 768]),
                height=pick([3, 4, 7, 14]),
                width=pick([4, 5, 14, 16]),
                layout=pick(LAYOUTS[:2]),
                x_first=pick([True, False]),
                work=work,
            )
        if family is Sinusoidal:
            return Sinusoidal(
                dim=pick([6, 8, 15, 16, 32, 50, 64, 128, 384, 512]),
                base=pick([10000.0, 10000.0, 1000.0, 100000.0]),
                layout=pick(LAYOUTS),
                shift=pick([0, 0, 1]),
                offset=pick([0, 0, 0, 2]),
                work=work,
            )
        head_dim = pick([16, 32, 64, 80, 96, 128, 256])
        scaling = pick(["", "", "", "linear", "llama3", "yarn"])
        return Rotary(
            dim=head_dim // pick([1, 1, 1, 2]),
            head_dim=head_dim,
            base=pick([10000.0, 150000.0, 500000.0, 1000000.0]),
            pairing=pick(["half", "half", "interleaved"]),
            scaling=scaling,
            factor=pick([2.0, 4.0, 8.0, 32.0]) if scaling else 1.0,
            work=work,
        )

    def wrong_layout(self):
        right = self.right
        if not isinstance(right, Rotary):
            return right.but(layout=self.other(LAYOUTS, right.layout))
        if self.question == "before":
            return right.but(pairing=self.other(["half", "interleaved"], right.pairing))
        if self.form == "repeated" and right.pairing == "half":
            return right.but(pairing="interleaved")
        return right.but(swapped=True)

    def wrong_frequencies(self):
        right = self.right
        if isinstance(right, Alibi):
            return self.pick([right.but(one_series=True), right.but(max_bias=16.0)])
        bases = [100.0, 1000.0, 10000.0, 12345.0, 50000.0, 500000.0, right.base**2]
        choices = [right.but(base=self.other(bases, right.base))] * 2
        choices.append(right.but(speed=self.pick([0.125, 1 / 3, 0.5, 1.5, 2.0])))
        if isinstance(right, Sinusoidal):
            choices.append(right.but(shift=1 - right.shift))
        if isinstance(right, Rotary) and right.scaling:
            choices += [right.but(scaling=""), right.but(factor=right.factor * 2)]
        return self.pick(choices)

    def wrong_encoding(self):
        right = self.right
        half = self.pick(["bfloat16", "bfloat16", "float16"])
        match self.fault:
            case "shape_mismatch":
                return right.but(dim=right.dim + self.pick([4, 8, right.dim + 4]))
            case "position_offset" if isinstance(right, Grid):
                return right.but(offset=self.pick([1, 2, 0.5]))
            case "wrong_layout":
                return self.wrong_layout()
            case "wrong_frequencies":
                return self.wrong_frequencies()
            case "wrong_amplitude":
                return right.but(amplitude=self.pick([0.02, 0.5, 1.1386, 2**0.5, 8]))
            case "position_collision":
                steps = ["positions", "frequencies", "angles"][: self.pick([1, 1, 3])]
                rounded = round_to(half, self.positions)
                self.collides = len(set(rounded)) < len(rounded)
                return right.but(rounds=dict.fromkeys(steps, half))
            case "rounded_frequencies":
                return right.but(rounds={"frequencies": half})
            case "angle_drift":
                return right.but(work="float32")
            case "axes_swapped" if isinstance(right, Grid):
                swapped = right.but(x_first=not right.x_first)
                return self.pick([swapped, right.but(column_major=True)])
        return right

    def wrong_positions(self):
        positions = self.positions
        n = len(positions)
        cut = int(self.rng.integers(2, n - 1))
        if self.fault == "position_offset" and not isinstance(self.right, Grid):
            return positions + self.pick([1, 1, -1, 2, 17, 512, 4096])
        if self.fault == "wrong_position_ids":
            packed = np.concatenate([positions[:cut], positions[: n - cut]])
            padded = np.maximum(positions - cut, positions[0])
            shuffled = self.rng.permutation(positions)
            return self.pick([packed, padded, shuffled, positions[::-1]])
        if self.fault == "constant_rows" and self.rng.random() < 0.5:
            return np.full_like(positions, positions[self.pick([0, 1, n - 1])])
        return positions

    def damage(self, values, unchanged):
        """`unchanged` says that no other knob has made the fault yet."""
        values = np.array(values, order="C")
        flat = values.reshape(-1)
        count = min(self.pick([1, 1, 3, 20]), max(1, flat.size // 50))
        spots = self.rng.choice(flat.size, count, replace=False)
        size = np.abs(flat).max()
        if self.fault == "non_finite":
            flat[spots] = self.pick([np.nan, np.inf, -np.inf])
        if self.fault == "corrupt_values":
            flat[spots] += size * self.rng.uniform(0.1, 2, count) * self.pick([-1, 1])
        if self.fault == "mismatch":
            flat += size * self.rng.normal(0, self.pick([0.1, 1]), flat.size)
        if self.fault == "constant_rows" and unchanged:
            values[self.pick([0, len(values) // 2, len(values) - 2]) :] = 0
        return values

    def as_dumps(self, table, encoding, flag=""):
        if not isinstance(encoding, Rotary):
            transposed = self.fault == "axes_swapped" and isinstance(
                encoding, Sinusoidal
            )
            if transposed and not flag:
                return {flag: table.T}
            return {flag: self.pick([table, table, table[None]])}
        if self.form == "stacked":
            return {flag: table}
        cosines, sines = table[:, 0], table[:, 1]
        if self.form == "repeated":
            cosines, sines = encoding.widen(cosines)[None], encoding.widen(sines)[None]
        return {flag: cosines, f"{flag or '-'}-sines": sines}

    def tables(self):
        """The dumps, and how far the subject is from a sound one."""
        wrong, positions = self.wrong_encoding(), self.wrong_positions()
        table = self.damage(wrong.table(positions), positions is self.positions)
        exact = self.right.but(work="float64").table(self.positions)
        arrays = self.as_dumps(round_to(self.dtype, table), wrong)
        if self.question == "against":
            self.form = self.form if self.fault == "wrong_layout" else "stacked"
            other = round_to(self.pick(["float32", "float64"]), exact)
            arrays |= self.as_dumps(other, self.right, "--against")
        rearranged = self.fault in ("shape_mismatch", "wrong_layout", "axes_swapped")
        if (rearranged and not isinstance(wrong, Grid)) or table.shape != exact.shape:
            return arrays, math.inf
        scale = np.abs(exact) + 1e-9 if isinstance(wrong, Alibi) else 1
        return arrays, gap(table / scale, exact / scale)

    def embeddings(self):
        """As tables(), for embeddings before and after."""
        right, dtype = self.right, self.dtype
        rotary = isinstance(right, Rotary)
        batch = self.pick([1, 2, 3])
        shape = [batch, len(self.positions), right.head_dim if rotary else right.dim]
        scale = 1 if rotary else self.pick([1, 1, math.sqrt(right.dim)])
        size = self.pick([0.02, 0.5, 1]) / (scale**0.5)
        x = round_to(dtype, self.rng.normal(0, size, shape))

        def encode(x, encoding, positions, scale):
            table = encoding.table(positions)
            if rotary:
                return encoding.rotate(x, table, dtype)
            return round_to(dtype, round_to(dtype, x * scale) + round_to(dtype, table))

        wrong, positions = self.wrong_encoding(), self.wrong_positions()
        if self.fault == "axes_swapped" and wrong is right:
            positions = positions[0] + np.arange(batch)[:, None]
        y = encode(x, wrong, positions, scale)
        if self.fault == "applied_twice":
            y = encode(y, wrong, positions, 1)
        if self.fault == "not_applied":
            y = round_to(dtype, x * scale)
        y = round_to(dtype, self.damage(y, False))
        sound = encode(x, right.but(work="float64"), self.positions, scale)
        error = gap(y, sound) / (size * 3 if rotary else max(1, 3 * size * scale))
        if rotary and self.rng.random() < 0.5:
            return {"": y[:, None], "--before": x[:, None]}, error
        return {"": y, "--before": x}, error

    def case(self):
        """Nothing if the fault is too small to see, or a sound table too noisy."""
        table = self.question != "before"
        if self.fault == "axes_swapped" and table and isinstance(self.right, Rotary):
            return None
        arrays, error = self.tables() if table else self.embeddings()
        rounding = EPSILON[self.dtype]
        if self.fault and error < max(8 * rounding, 2.5e-3):
            return None
        if not self.fault and error > 2 * rounding + 9e-4:
            return None
        if self.fault == "position_collision" and not self.collides:
            return None
        flags = [] if self.question in ("against", "alone") else self.right.flags()
        if not self.fault and not table and self.rng.random() < 0.3:
            flags = []
        if self.positions[0]:
            flags += ["--start", str(self.positions[0])]
        if self.question == "before":
            flags += ["--seq-axis", "-2"]
        label = f"{self.right} at {len(self.positions)} from {self.positions[0]}"
        raw = self.dtype == "bfloat16" and self.rng.random() < 0.5
        if self.dtype == "float16" and self.rng.random() < 0.5:
            arrays = {flag: array.astype(np.float32) for flag, array in arrays.items()}
        label = f"{self.question}, {self.dtype}, {self.form}: {label}"
        return Case(self.fault, self.question, label, flags, arrays, raw)


def gap(a, b):
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(np.abs(a.astype(float) - b), nan=1e9, posinf=1e9).max()


def make_case(seed, faulty):
    """Faulty cases take the codes in turn."""
    fault = list(FAULTS)[seed % len(FAULTS)] if faulty else ""
    rng = np.random.default_rng([seed, faulty])
    while (case := Draw(rng, fault).case()) is None:
        pass
    return case
