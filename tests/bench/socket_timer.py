"""Times a plain TCP socket on loopback. Its server is a child process."""

import os
import socket
from pathlib import Path

import numpy as np
import timer

PIECE_BYTES = 1 << 20
# Left to itself, Linux often runs both ends on one processor.
PROCESSORS = sorted(os.sched_getaffinity(0))


def send_on_request(connection, path):
    data = memoryview(np.fromfile(path, np.uint8))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while connection.recv(1):
        for start in range(0, len(data), PIECE_BYTES):
            connection.sendall(data[start : start + PIECE_BYTES])


def get(order):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        near = socket.create_connection(listener.getsockname())
        far, _ = listener.accept()
    if os.fork() == 0:
        try:
            near.close()
            os.sched_setaffinity(0, PROCESSORS[-1:])
            send_on_request(far, order.input)
        finally:
            os._exit(0)
    far.close()
    os.sched_setaffinity(0, PROCESSORS[:1])
    size, piece = Path(order.input).stat().st_size, memoryview(bytearray(PIECE_BYTES))

    def work(keep):
        kept = memoryview(bytearray(size if keep else 0))
        near.sendall(b"?")
        done = 0
        while done < size:
            count = near.recv_into(kept[done:] if keep else piece)
            assert count > 0, f"{done} of {size} arrived"
            done += count
        return kept

    return work


if __name__ == "__main__":
    timer.serve("plain TCP", {"get": get})
