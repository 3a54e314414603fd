"""Starts the processes of one section, and stops them when it is over."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import race
from programs import BIN_DIR, Posenc, Server
from timer import Timer

HERE = Path(__file__).parent
TEST_BIN_DIR = BIN_DIR.parent / "tests" / "bin"
PROCESSORS = len(os.sched_getaffinity(0))

# Where PyTorch's new tensors come from. By default, each large one is fresh pages.
RECYCLED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}
HUGE_PAGES = {"THP_MEM_ALLOC_ENABLE": "1"}


class Lab(contextlib.ExitStack):
    def __init__(self, rounds, tables, flight_python):
        super().__init__()
        self.rounds = rounds
        self.tables = tables
        self.flight_python = flight_python
        self.software = set()  # What the timers say that they are.
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self._env = Posenc(self.directory).env | {
            "no_grpc_proxy": "127.0.0.1",
            "POSENC_TRANSPORT": "native",  # As in the wheel.
        }

    def race(self, table, *timers):
        """A small table's rounds are short and noisy, so it gets more of them."""
        if table.is_large:
            return race(self.rounds, *timers)
        race(self.rounds, *timers)  # Heaps and windows take a few calls to settle.
        return race(3 * self.rounds, *timers)

    def start(self, *command, **variables):
        process = self.enter_context(
            subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=self._env | variables,
            )
        )
        self.callback(process.kill)
        return process

    def listener(self, *command, **variables):
        """Starts a program that prints its address, and returns that."""
        return self.start(*command, **variables).stdout.readline().strip()

    def server(self, *flags, listen="127.0.0.1:0"):
        log = Path(tempfile.mkdtemp(dir=self.directory)) / "server.log"
        server = Server(flags, listen, log, self._env)
        self.callback(server.kill)
        return server

    def timer(self, *command, **variables):
        timer = Timer(self.start(*command, **variables))
        self.software.add(timer.description)
        return timer

    def kernel_timer(self, *simd_target):
        return Timer(self.start(TEST_BIN_DIR / "posenc-kernel-timer", *simd_target))

    def client_timer(self, **variables):
        return self.timer(TEST_BIN_DIR / "posenc-client-timer", **variables)

    def python_timer(self, **variables):
        return self.timer(sys.executable, HERE / "python_timer.py", **variables)

    def torch_timer(self, threads=1, **variables):
        return self.timer(sys.executable, HERE / "torch_timer.py", threads, **variables)

    def onnx_timer(self):
        return self.timer(sys.executable, HERE / "onnx_timer.py")

    def warm_up(self, timer, order, name):
        """Has `timer` do the work once, and returns the file with its result."""
        path = self.directory / name
        path.unlink(missing_ok=True)
        timer.prepare(order)
        timer.save(path)
        return path
