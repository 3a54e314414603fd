"""Results that the engine in this process writes straight into an array."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from posenc._arrays import byte_size
from posenc._descriptions import TensorInfo
from posenc._in_process import InProcess
from posenc._retry import Retry
from posenc._schemas import Message, message_class
from posenc._stream import Progress
from posenc._transport import CallError

# How long the engine writes before Python looks for Ctrl-C.
_STEP_SECONDS = 0.05


class Writer:
    """A call that the engine has accepted. Nothing is computed until `write`.

    Args:
        begin: Calls `engine.fill_table` or `engine.apply`, given the time left.
    """

    def __init__(
        self,
        retry: Retry,
        engine: InProcess,
        method: str,
        begin: Callable[[float], tuple[object, bytes]],
    ) -> None:
        self._retry = retry
        self._engine = engine
        self._method = method
        self._begin = begin  # Keeps the call's inputs alive.
        while True:
            try:
                self._writer, header = begin(retry.remaining())
                break
            except CallError as error:
                retry.recover(method, error)
        self.header: Message = message_class("ResultHeader").FromString(header)
        self.info = TensorInfo.of(self.header.tensor)

    def write(self, out: NDArray[np.uint8], done: int, seconds: float) -> int:
        """Writes some more, and returns the bytes that are done."""
        try:
            left = self._retry.remaining()
            return self._engine.write(self._writer, out, done, seconds, left)
        except CallError as error:
            self._retry.recover(self._method, error)
            return done


def write_all(
    writers: Sequence[Writer], out: NDArray[np.uint8], progress: Progress | None
) -> None:
    """Fills `out` with the writers' results, one after another."""
    start, seconds = 0, _STEP_SECONDS if progress is None else 0.0
    for writer in writers:
        part, done = out[start : start + byte_size(writer.info)], 0
        while done < len(part):
            done = writer.write(part, done, seconds)
            if progress is not None:
                progress(start + done, len(out))
        start += done
