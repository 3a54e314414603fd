"""The commands `posenc` and `posenc-server`, which become the compiled programs."""

import os
import signal
import sys


def posenc() -> None:
    _become("posenc")


def posenc_server() -> None:
    _become("posenc-server")


def _become(name: str) -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(
        os.path.join(os.path.dirname(__file__), "bin", name), [name, *sys.argv[1:]]
    )
