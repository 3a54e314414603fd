"""The flow-control window that a server offers, and what it charges for it."""

import socket
import struct

import grpc
import pytest
from programs import eventually

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
SETTINGS_FRAME, INITIAL_WINDOW_SIZE = 4, 4


def offered_window(server):
    """From the settings that begin every HTTP/2 connection."""
    host, port = server.address.split(":")
    with socket.create_connection((host, int(port)), timeout=60) as connection:
        connection.sendall(PREFACE + bytes([0, 0, 0, SETTINGS_FRAME, 0, 0, 0, 0, 0]))
        with connection.makefile("rb") as answer:
            head = answer.read(9)
            assert head[3] == SETTINGS_FRAME
            settings = answer.read(int.from_bytes(head[:3], "big"))
    return dict(struct.iter_unpack("!HI", settings))[INITIAL_WINDOW_SIZE]


@pytest.mark.parametrize(
    ("flags", "mib"),
    [
        ("--memory 512MiB", 1),
        ("--memory 2GiB", 4),
        ("--memory 2GiB --receive-window 24MiB", 24),
    ],
)
def test_an_upload_is_offered_the_window_and_charged_for_it(start_server, flags, mib):
    server = start_server(*flags.split())
    assert offered_window(server) == mib << 20

    def requests():
        reserved.append(eventually(lambda: server.metrics()["posenc_stream_bytes"]))
        yield b""

    reserved = []
    with grpc.insecure_channel(server.address) as channel:
        encode = channel.stream_stream("/posenc.v1.EncodingService/Encode")
        with pytest.raises(grpc.RpcError, match="INVALID_ARGUMENT"):
            list(encode(requests(), timeout=60))
    assert reserved == [(7 + mib) << 20]
