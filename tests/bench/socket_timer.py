"""Times a plain TCP socket on loopback. Its server is a child process."""

import mmap
import os
import socket
from pathlib import Path

import timer

PIECE_BYTES = 1 << 20


def new_memory(size):
    """On huge pages, as both servers' tables are, and from the start of one.

    Some processors copy at half speed if the target lies a few bytes further into
    its page than the source, as a new bytearray may.
    """
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(memory)


def send_on_request(connection, path):
    data = new_memory(path.stat().st_size)
    data[:] = path.read_bytes()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while connection.recv(1):
        for start in range(0, len(data), PIECE_BYTES):
            connection.sendall(data[start : start + PIECE_BYTES])


def get(order):
    path = Path(order.input)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        near = socket.create_connection(listener.getsockname())
        far, _ = listener.accept()
    if os.fork() == 0:
        try:
            near.close()
            send_on_request(far, path)
        finally:
            os._exit(0)
    far.close()
    size, piece = path.stat().st_size, new_memory(PIECE_BYTES)

    def work(keep):
        kept = new_memory(size) if keep else None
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
