"""A private `posenc-server`, for a client with neither an address nor the engine."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import weakref
from pathlib import Path

from posenc._errors import UnavailableError
from posenc._settings import choose_store

# The shell starts a watcher and then becomes the server. The watcher reads a pipe from
# this process, which closes even on SIGKILL. It then deletes the socket's directory and
# kills the server. This works with a posenc-server of any release. PR_SET_PDEATHSIG
# would not do: it fires when the thread that started the server ends.
_SUPERVISE = """
directory=$1; shift
exec 3<&0
(read -r _ <&3; rm -rf "$directory"; kill -s KILL 0) &
exec "$@" 3<&- </dev/null
"""

# The other settings are for a shared server, and would lock this client out.
_INHERITED = ("POSENC_MEMORY", "POSENC_CACHE_SIZE", "POSENC_THREADS")

_START_SECONDS = 30
_LONGEST_SOCKET_PATH = 100


class LocalServer:
    """Listens on a socket that only this user can reach. Ready once it is made."""

    def __init__(self, store_dir: str | None) -> None:
        store = choose_store(store_dir)
        program = _find_program()
        fits = len(os.fsencode(tempfile.gettempdir())) + 24 < _LONGEST_SOCKET_PATH
        directory = Path(tempfile.mkdtemp("", "posenc-", None if fits else "/tmp"))
        self._socket = directory / "socket"
        self._log = directory / "log"
        self.address = f"unix:{self._socket}"
        command = [program, "--listen", self.address, "--admin-listen", "off"]
        if store is not None:
            command += ["--store", store]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _SUPERVISE, "sh", directory, *command],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                bufsize=0,
                env={
                    name: value
                    for name, value in os.environ.items()
                    if name in _INHERITED or not name.startswith("POSENC_")
                },
                # Ctrl-C in a terminal or a notebook is meant for the call alone.
                start_new_session=True,
            )
        self.stop = weakref.finalize(self, _stop, self._process, os.getpid())
        _servers.add(self)
        try:
            self._wait_until_ready(program)
        except BaseException:
            self.stop()
            raise

    def is_running(self) -> bool:
        return self._process.poll() is None

    def _wait_until_ready(self, program: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self.is_running() and time.monotonic() < deadline:
            with socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(str(self._socket)) == 0:
                    return
            time.sleep(0.002)
        output = self._log.read_text(errors="replace").strip()[-1000:]
        raise UnavailableError(f"{program} did not start: {output or 'no output'}")


def _find_program() -> str:
    # A virtual environment's programs count also when it is not activated.
    folders = [*os.get_exec_path(), os.path.dirname(sys.executable or "")]
    program = shutil.which("posenc-server", path=os.pathsep.join(filter(None, folders)))
    if program is None:
        raise UnavailableError(
            "there is no server to use: no address was given, POSENC_SERVER is not "
            "set, and posenc-server is not on the PATH. This is the pure Python "
            "package, which has no engine of its own. Pass the address of a running "
            "server, as in posenc.Client('localhost:50051'), or install the full "
            "package: its wheel, or `pip install .` at the top of posenc's source tree"
        )
    return os.path.abspath(program)


def _stop(process: "subprocess.Popen[bytes]", owner: int) -> None:
    if process.stdin is not None:
        process.stdin.close()
    if os.getpid() == owner:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(5)


def _release_servers_in_child() -> None:
    """A forked child must not keep its parent's server alive."""
    for server in _servers:
        server.stop()


_servers: weakref.WeakSet[LocalServer] = weakref.WeakSet()
os.register_at_fork(after_in_child=_release_servers_in_child)
