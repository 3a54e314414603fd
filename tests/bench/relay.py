"""relay.py PORT SECONDS relays to PORT on loopback, and prints its own address.

It holds every byte for SECONDS in each direction, as a long cable would.
"""

import contextlib
import queue
import socket
import sys
import threading
import time

PIECE_BYTES = 1 << 20
PIECES_IN_FLIGHT = 256


def receive(source, delay, in_flight, spare):
    with contextlib.suppress(ConnectionError):
        while True:
            buffer = spare.pop() if spare else memoryview(bytearray(PIECE_BYTES))
            if not (size := source.recv_into(buffer)):
                break
            in_flight.put((time.monotonic() + delay, buffer, size))
    in_flight.put(None)


def deliver(target, in_flight, spare):
    with contextlib.suppress(OSError):
        for due, buffer, size in iter(in_flight.get, None):
            if (wait := due - time.monotonic()) > 0:
                time.sleep(wait)
            target.sendall(buffer[:size])
            spare.append(buffer)
        target.shutdown(socket.SHUT_WR)


def carry(source, target, delay):
    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    line = (queue.Queue(PIECES_IN_FLIGHT), [])
    threading.Thread(target=receive, args=(source, delay, *line)).start()
    threading.Thread(target=deliver, args=(target, *line)).start()


def main(port, delay):
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"127.0.0.1:{listener.getsockname()[1]}", flush=True)
    while True:
        near, _ = listener.accept()
        far = socket.create_connection(("127.0.0.1", port))
        carry(near, far, delay)
        carry(far, near, delay)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
