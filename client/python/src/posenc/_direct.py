"""Results that the engine in this process writes straight into an array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from posenc._arrays import address_of, byte_size
from posenc._descriptions import TensorInfo
from posenc._retry import Retry, check_size
from posenc._schemas import Message, message_class
from posenc._stream import Progress
from posenc._transport import CallError

# How long the engine writes before Python looks for Ctrl-C.
_STEP_SECONDS = 0.05


class Writer:
    """A call that `retry.engine` has accepted. Nothing is computed until `write`.

    Args:
        function: The extension's `fill_table` or `apply`.
        inputs: Contiguous arrays, which the engine reads where they are.
    """

    def __init__(
        self,
        retry: Retry,
        method: str,
        function: Any,
        request: bytes,
        *inputs: NDArray[Any],
    ) -> None:
        assert retry.engine is not None
        self._retry = retry
        self._engine = retry.engine
        self._method = method
        self._inputs = inputs  # Keeps them alive.
        self._writer, header = self._step(
            function, self._engine.handle, check_size(request), *map(_memory_of, inputs)
        )
        self.header: Message = message_class("ResultHeader").FromString(header)
        self.info = TensorInfo.of(self.header.tensor)

    def write(self, out: NDArray[np.uint8], done: int, seconds: float) -> int:
        """Goes on from byte `done` for about `seconds`. Returns the bytes now done."""
        arguments = self._writer, _memory_of(out), done, self._engine.threads, seconds
        return int(self._step(self._engine.native.write, *arguments))

    def _step(self, function: Any, *arguments: object) -> Any:
        while True:
            try:
                return self._engine.step(self._retry.remaining(), function, *arguments)
            except CallError as error:
                self._retry.recover(self._method, error)


def _memory_of(array: NDArray[Any]) -> tuple[int, int]:
    return address_of(array), array.nbytes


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
