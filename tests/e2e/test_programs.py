"""The two programs' lifecycles, and the demo."""

import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from programs import BIN_DIR, ROOT


def test_a_server_killed_and_restarted_mid_stream_costs_no_wrong_byte(
    posenc, start_server, tmp_path
):
    flags = ["table", "--dim", 1024, "--length", 65536]
    first = start_server("--cache-size", "4MiB", "--log-level", "debug")
    with posenc.start(*flags, "--server", first.address, "-o", "resumed.npy") as client:
        # The client stops once it has written some rows, so the kill is mid-stream.
        while bytes_written(client) < 2**21:
            assert client.poll() is None
        client.send_signal(signal.SIGSTOP)
        first.kill()
        client.send_signal(signal.SIGCONT)
        second = start_server("--log-level", "debug", listen=first.address)
        assert client.wait(timeout=120) == 0

    resent = second.wait_for_log(r"GetTable from \S+ ([\d.]+) MiB sent")
    assert 0 < float(resent[1]) < 256
    posenc(*flags, "-o", "whole.npy")
    assert np.array_equal(
        np.load(tmp_path / "resumed.npy"), np.load(tmp_path / "whole.npy")
    )
    for name in ("resumed.npy", "whole.npy"):
        (tmp_path / name).unlink()


def bytes_written(process):
    with open(f"/proc/{process.pid}/io") as counters:
        return int(re.search(r"wchar: (\d+)", counters.read())[1])


def test_the_server_stops_cleanly_and_serves_a_unix_socket(
    posenc, start_server, tmp_path
):
    server = start_server(listen=f"unix:{tmp_path}/s")
    assert "kernels" in posenc("describe", "--server", server.address)
    server.process.terminate()
    assert server.process.wait(timeout=60) == 0
    assert server.address in posenc.fails(
        "describe", "--server", server.address, "--timeout", "200ms"
    )


@pytest.mark.parametrize("command", ["table", "encode", "describe", "positions"])
def test_help_has_examples(posenc, command):
    assert f"Examples:\n  posenc {command} " in posenc(command, "--help")


def test_the_demo_tells_the_sentences_apart_only_with_positions():
    demo = [sys.executable, ROOT / "tools" / "demo.py", BIN_DIR]
    output = subprocess.run(demo, capture_output=True, text=True, check=True).stdout
    assert re.findall(r"share (\d) of 6", output) == ["6", "4"]
