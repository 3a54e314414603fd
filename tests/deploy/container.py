"""Runs a program of this machine as a container would, with bubblewrap."""

import contextlib
import os
import signal
from pathlib import Path

from processes import Process

USER = "65532"


def _bind_all_but(targets, directory):
    """Arguments that show the directory read-only, with room for the targets."""
    for path in directory.iterdir():
        if path in targets or not path.exists():
            continue
        if any(path in target.parents for target in targets):
            yield from _bind_all_but(targets, path)
        else:
            yield from ("--ro-bind", path, path)


class Container(Process):
    """Runs the command as process 1, with only `env`, as a user that is not root.

    The root is read-only. `mounts` has a (source, target, read_only) for each volume,
    and the names in `hosts` lead to loopback.
    """

    def __init__(self, command, directory, *, env, mounts, hosts=(), cwd="/"):
        directory.mkdir(exist_ok=True)
        (directory / "hosts").write_text(f"127.0.0.1 localhost {' '.join(hosts)}\n")
        mounts = [*mounts, (directory / "hosts", "/etc/hosts", True)]
        targets = {Path("/dev"), Path("/proc"), *(Path(mount[1]) for mount in mounts)}

        arguments = [*_bind_all_but(targets, Path("/"))]
        for source, target, read_only in mounts:
            arguments += ["--ro-bind" if read_only else "--bind", source, target]
        arguments += ["--dev", "/dev", "--proc", "/proc", "--remount-ro", "/"]
        arguments += ["--chdir", cwd, "--clearenv"]
        for name, value in env.items():
            arguments += ["--setenv", name, value]
        arguments += ["--unshare-user", "--uid", USER, "--gid", USER]
        arguments += ["--cap-drop", "ALL", "--unshare-pid", "--as-pid-1"]
        super().__init__(
            ["bwrap", "--die-with-parent", *arguments, *command], directory / "log"
        )

    def send_signal(self, number):
        """Signals the program, which is bubblewrap's child."""
        for status in Path("/proc").glob("[0-9]*/status"):
            with contextlib.suppress(OSError):
                if f"\nPPid:\t{self.popen.pid}\n" in status.read_text():
                    os.kill(int(status.parent.name), number)

    def __exit__(self, *_):
        # Killing bubblewrap alone would free the program's ports only a little later.
        if self.popen.poll() is None:
            self.send_signal(signal.SIGKILL)
        self.popen.wait(timeout=60)
