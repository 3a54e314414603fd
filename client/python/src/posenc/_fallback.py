"""Decides when `Client(address, fallback=True)` computes in this process."""

import time

from posenc import _fork, _native
from posenc._errors import FailedPreconditionError, FallbackWarning, warn
from posenc._in_process import InProcess
from posenc._settings import Settings
from posenc._transport import Transport

# In an outage: how long, and how often, a call waits to see if the server is back.
PROBE_SECONDS = 0.2
_SECONDS_BETWEEN_PROBES = 5.0


class Fallback:
    """Threads that race here cause at most an extra probe."""

    def __init__(self, settings: Settings) -> None:
        if _native.find_engine() is None:
            raise FailedPreconditionError(
                "fallback=True needs posenc's engine, but this is the pure Python "
                "package; install posenc's wheel, or the root of its source tree"
            )
        self.engine = InProcess(settings)
        self._next_probe: float | None = None  # None while the server is up.
        self._warnings_left = iter([True])

    def is_needed(self, server: Transport) -> bool:
        """Whether a new call should not even try the server."""
        if _fork.grpc_is_inherited():
            self.note_outage(server, "gRPC does not survive a fork")
        elif self._next_probe is not None and time.monotonic() >= self._next_probe:
            self._next_probe = time.monotonic() + _SECONDS_BETWEEN_PROBES
            if server.wait_until_connected(PROBE_SECONDS):
                self._next_probe = None
        return self._next_probe is not None

    def note_outage(self, server: Transport, reason: str) -> None:
        self._next_probe = time.monotonic() + _SECONDS_BETWEEN_PROBES
        if next(self._warnings_left, False):
            warn(
                f"cannot reach {server.name} ({reason}); until it is back, encodings "
                "are computed in this process, with the same results",
                FallbackWarning,
            )
