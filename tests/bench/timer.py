"""A timer is a process that times one side of a comparison, on request.

So no two libraries share a heap or a thread pool. It first prints a line that says
what it is, and then answers each of these lines with a JSON list of seconds:

    prepare ORDER   Sets up the work that the JSON object ORDER describes.
    save PATH       Does it, untimed, and writes the bytes of its result to PATH.
    run             Does it, and answers with the time of each call.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace


class Timer:
    """The driver's end."""

    def __init__(self, process):
        self._process = process
        self.description = self._answer()

    def prepare(self, order):
        self._ask("prepare", json.dumps(order, default=str))

    def save(self, path):
        self._ask("save", path)

    def run(self):
        return self._ask("run")

    def _ask(self, *words):
        print(*words, file=self._process.stdin, flush=True)
        return json.loads(self._answer())

    def _answer(self):
        if line := self._process.stdout.readline().strip():
            return line
        raise subprocess.CalledProcessError(self._process.wait(), self._process.args)


def serve(description, works):
    """The end of a timer in Python; timer.h has the one in C++.

    `works[order.work](order)` gives a function of `keep`. If that is true, it returns
    the result as a contiguous array.
    """
    print(description, flush=True)
    work = None
    for line in sys.stdin:
        verb, _, argument = line.strip().partition(" ")
        seconds = []
        if verb == "prepare":
            order = SimpleNamespace(**json.loads(argument))
            work = works[order.work](order)
        elif verb == "save":
            Path(argument).write_bytes(work(keep=True))
        else:
            start = time.perf_counter()
            result = work(keep=False)
            seconds.append(time.perf_counter() - start)
            del result
        print(json.dumps(seconds), flush=True)
