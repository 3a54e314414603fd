"""relay.py PORT SECONDS [RATE] relays to PORT on loopback, and prints its own address.

It holds every byte for SECONDS in each direction, as a long cable would, and
passes at most RATE bytes a second.
"""

import contextlib
import math
import queue
import socket
import sys
import threading
import time

PIECE_BYTES = 1 << 20
PIECES_IN_FLIGHT = 256


def receive(source, delay, rate, in_flight, spare):
    sent = 0  # When the last byte will have entered the cable.
    with contextlib.suppress(ConnectionError):
        while True:
            buffer = spare.pop() if spare else memoryview(bytearray(PIECE_BYTES))
            if not (size := source.recv_into(buffer)):
                break
            sent = max(sent, time.monotonic()) + size / rate
            in_flight.put((sent + delay, buffer, size))
    in_flight.put(None)


def deliver(target, in_flight, spare):
    with contextlib.suppress(OSError):
        for due, buffer, size in iter(in_flight.get, None):
            if (wait := due - time.monotonic()) > 0:
                time.sleep(wait)
            target.sendall(buffer[:size])
            spare.append(buffer)
        target.shutdown(socket.SHUT_WR)


def carry(source, target, delay, rate):
    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    line = (queue.Queue(PIECES_IN_FLIGHT), [])
    threading.Thread(target=receive, args=(source, delay, rate, *line)).start()
    threading.Thread(target=deliver, args=(target, *line)).start()


def main(port, delay, rate=math.inf):
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"127.0.0.1:{listener.getsockname()[1]}", flush=True)
    while True:
        near, _ = listener.accept()
        far = socket.create_connection(("127.0.0.1", port))
        carry(near, far, delay, rate)
        carry(far, near, delay, rate)


if __name__ == "__main__":
    main(int(sys.argv[1]), *map(float, sys.argv[2:]))
