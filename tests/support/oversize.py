"""Ordinary calls to a server while a stock client sends it oversize messages."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import posenc

DIM = 1024
SPEC = posenc.Sinusoidal(dim=DIM)
METHODS = ("GetRows", "GetTable", "Encode", "Describe")


def paper_table(length):
    angles = np.arange(length)[:, None] / 10000 ** (np.arange(0, DIM, 2) / DIM)
    return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(length, DIM)


def send_oversize(address, message, number):
    """Expects a refusal: for the size, or for the load that the others cause."""
    options = [("grpc.use_local_subchannel_pool", 1)]
    with grpc.insecure_channel(address, options) as channel:
        method = METHODS[number % len(METHODS)]
        call = channel.stream_stream(f"/posenc.v1.EncodingService/{method}")
        responses = call(iter([message]), timeout=300)
        code = responses.code()
    assert code in (grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.StatusCode.UNAVAILABLE)
    return code


def mix_calls(address, message_mib, *, messages=0, seconds=0):
    """Goes on for at least that many oversize messages and that many seconds.

    Every ordinary call must succeed with the right values. Returns how many there
    were, and the status of each oversize message.
    """
    expected = paper_table(4096).astype(np.float32)
    embeddings = np.ones((2, 4096, DIM), np.float32)
    stop = threading.Event()

    def encode(client):
        assert np.abs(client.encode(embeddings, SPEC) - 1 - expected).max() < 1e-6

    def fetch(client):
        assert np.abs(client.table(SPEC, range(4096)) - expected).max() < 1e-6
        assert np.abs(client.rows(SPEC, [7]) - expected[7]).max() < 1e-6

    def repeat(call):
        count = 0
        with posenc.Client(address, cache_dir=False) as client:
            while count == 0 or not stop.is_set():
                call(client)
                count += 1
        return count

    message, codes = bytes(message_mib << 20), []
    end = time.monotonic() + seconds
    with ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(repeat, call) for call in [encode] * 3 + [fetch]]
        try:
            while len(codes) < messages or time.monotonic() < end:
                codes.append(send_oversize(address, message, len(codes)))
        finally:
            stop.set()
    return sum(caller.result() for caller in callers), codes
