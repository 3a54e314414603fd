"""The engine in the Python process, beside what a program would use instead."""

import functools
import os
import subprocess
import sys
import time

from kernels import ROTARY
from lab import HUGE_PAGES, PROCESSORS
from measure import Comparison, interleave
from tables import Table, check_close

FIRST_TABLE = "import posenc; posenc.table(posenc.Sinusoidal(64), range(16))"


def from_python(lab):
    sections = _new_tables, _into_out, _encoding, _one_row, _starting
    return [found for section in sections for found in section(lab)]


def as_a_module(lab):
    ours, eager, compiled = (lab.torch_timer(PROCESSORS) for _ in range(3))
    work, found = "RoPE module, forward and backward", []
    for table in lab.tables:
        noise = table.write_noise(lab.directory / "noise")
        order = functools.partial(table.order, spec=ROTARY, input=noise)
        found += _compare(
            lab,
            table,
            work,
            (ours, order("posenc's module")),
            ("`apply_rotary_pos_emb`", 2.5, eager, order("transformers")),
            ("the same, compiled", None, compiled, order("transformers", compile=True)),
        )
    return found


def _compare(lab, table, work, ours, *peers):
    """`ours` is a timer and its order. A peer also has a name and a target."""
    values = table.read(lab.warm_up(*ours, "ours"))
    for *_, timer, order in peers:
        theirs = Table(table.rows, table.dim, order["dtype"])
        check_close(values, theirs.read(lab.warm_up(timer, order, "theirs")))
    our_times, *their_times = lab.race(table, ours[0], *(peer[2] for peer in peers))
    return [
        Comparison(work, name, target, str(table), our_times, times)
        for (name, target, *_), times in zip(peers, their_times, strict=True)
    ]


def _new_tables(lab):
    ours, one, two = (
        lab.python_timer(POSENC_THREADS=str(n)) for n in (PROCESSORS, 1, 2)
    )
    usual = lab.torch_timer(PROCESSORS)
    huge = lab.torch_timer(PROCESSORS, **HUGE_PAGES)
    for table in lab.tables:
        recipe, new = table.order("recipe"), table.order("new table")
        peers = [("usual recipe", 8 if table.is_large else 3, usual, recipe)]
        if table.is_large:
            peers.append(("the same, on huge pages", 3.5, huge, recipe))
        yield from _compare(
            lab, table, "New spec into a new array", (ours, new), *peers
        )
        known = table.order("table")
        yield from _compare(
            lab, table, "Two threads", (two, known), ("one thread", 1.6, one, known)
        )


def _into_out(lab):
    ours, torch = lab.python_timer(POSENC_THREADS="1"), lab.torch_timer()
    for table in lab.tables:
        tuned = Table(table.rows, table.dim, "float32").order("tuned")
        peer = "tuned PyTorch, float32", 5 if table.is_large else 3, torch, tuned
        yield from _compare(
            lab, table, "`out=`, one thread", (ours, table.order("into out")), peer
        )


def _encoding(lab):
    ours, onnx = lab.python_timer(POSENC_THREADS="1"), lab.onnx_timer()
    for table in lab.tables:
        if table.dtype == "float32":
            noise = table.write_noise(lab.directory / "noise")
            order = table.order("rotate", spec=ROTARY, input=noise)
            peer = "ONNX Runtime", 1.1, onnx, order
            work = "`encode` rotating into `out=`, one thread"
            yield from _compare(lab, table, work, (ours, order), peer)


def _one_row(lab):
    here, there, address = lab.python_timer(), lab.python_timer(), lab.server().address
    for table in lab.tables:
        steps = Table(200, table.dim, table.dtype)
        peer = steps.order("decode", address=address)
        [found] = _compare(
            lab,
            steps,
            "One row, as in decoding",
            (here, steps.order("decode", address=None)),
            ("the same over loopback", 5, there, peer),
        )
        yield Comparison(**vars(found) | {"case": str(table), "note": "200 rows"})


def _starting(lab):
    # An installed package has its bytecode.
    env = {name: it for name, it in os.environ.items() if name != "POSENC_SERVER"}
    env |= {"PYTHONPYCACHEPREFIX": str(lab.directory), "PYTHONDONTWRITEBYTECODE": ""}

    def seconds(code):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", code], env=env, check=True)
        return time.perf_counter() - start

    seconds(FIRST_TABLE)
    sides = (functools.partial(seconds, code) for code in (FIRST_TABLE, "import numpy"))
    times = interleave(3 * lab.rounds, *sides)
    work = "Starting Python, and a first table"
    yield Comparison(work, "starting Python with NumPy", 0.4, "16 × 64", *times)
