"""posenc-server as an operator meets it: settings, the admin port, logs, stopping."""

import json
import re
import signal
import socket

import grpc
import numpy as np
import posenc as posenc_client
import pytest
from programs import eventually

SMALL_TABLE = ["table", "--dim", 8, "--length", 4]
SERVING = b"\x08\x01"
NOT_SERVING = b"\x08\x02"


def grpc_health(server):
    with grpc.insecure_channel(server.address) as channel:
        return channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=60)


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("admin-listen", "9464"),
        ("admin-listen", "unix:admin"),
        ("cache-size", "lots"),
        ("drain-delay", "-1s"),
        ("drain-timeout", "soon"),
        ("listen", "50051"),
        ("listen", "::1:50051"),
        ("listen", "unix:missing/socket"),
        ("log-format", "xml"),
        ("log-level", "loud"),
        ("max-connection-age", "5ms"),
        ("max-streams", "0"),
        ("memory", "1 MiB"),
        ("queue-timeout", "brief"),
        ("stall-timeout", "0s"),
        ("store", "/dev/null"),
        ("store", "/dev/null/store"),
        ("threads", "0"),
        ("token-file", "missing.txt"),
        ("warm", "missing.json"),
    ],
)
def test_a_bad_setting_stops_the_start_with_one_line(posenc, flag, value):
    assert value in posenc.fails_to_serve(f"--{flag}={value}")
    posenc.env["POSENC_" + flag.upper().replace("-", "_")] = value
    assert value in posenc.fails_to_serve()


def test_a_flag_wins_over_its_variable_and_strange_variables_are_ignored(
    posenc, start_server
):
    posenc.env |= {
        "POSENC_CACHE_SIZE": "3MiB",
        "POSENC_THREADS": "never",
        "POSENC_MEMORY": "",
        # Kubernetes sets these for a Service named posenc.
        "POSENC_PORT": "tcp://127.0.0.1:1",
        "POSENC_SERVICE_HOST": "127.0.0.1",
    }
    server = start_server("--threads", 3)
    assert server.metrics()["posenc_cache_limit_bytes"] == 3 * 2**20
    assert "3 threads" in server.log.read_text()


def test_a_variable_that_is_not_true_or_false_is_named(posenc):
    posenc.env["POSENC_ALLOW_ANONYMOUS_WRITES"] = "maybe"
    assert "POSENC_ALLOW_ANONYMOUS_WRITES" in posenc.fails_to_serve()


def test_an_address_in_use_stops_the_start_and_stays_with_its_owner(
    posenc, start_server, tmp_path
):
    for listen in ("127.0.0.1:0", f"unix:{tmp_path}/s"):
        first = start_server(listen=listen)
        assert "in use" in posenc.fails_to_serve("--listen", first.address)
        posenc(*SMALL_TABLE, "--server", first.address)
    admin = first.wait_for_log(r"http://(\S+)")[1]
    assert "in use" in posenc.fails_to_serve("--admin-listen", admin)


def test_checking_a_store_leaves_nothing_in_it(start_server, tmp_path):
    start_server("--store", tmp_path / "absent")
    assert not (tmp_path / "absent").exists()
    (tmp_path / "empty").mkdir()
    start_server("--store", tmp_path / "empty")
    assert [path for path in (tmp_path / "empty").rglob("*") if path.is_file()] == []


def test_the_admin_port_has_three_pages(start_server):
    server = start_server()
    statuses = [
        server.get(page)[0] for page in ("/healthz", "/readyz", "/metrics", "/")
    ]
    assert statuses == [200, 200, 200, 404]


def test_the_health_check_says_whether_a_server_answers(posenc, start_server):
    server = start_server()
    admin = server.wait_for_log(r"http://(\S+)")[1]
    assert posenc.run_server("--health-check", "--admin-listen", admin).returncode == 0
    server.kill()
    assert posenc.run_server("--health-check", "--admin-listen", admin).returncode == 1


def test_metrics_count_calls_bytes_and_the_cache(posenc, start_server):
    server = start_server()
    table = ["table", "--dim", 256, "--length", 3072, "--server", server.address]
    posenc(*table, "-o", "a.npy")
    posenc(*table, "-o", "b.npy")
    missing = 'posenc_calls_total{code="NOT_FOUND",method="GetVersion"}'
    assert server.metrics()[missing] == 0  # Otherwise rate() misses the first.
    posenc.fails("store", "show", "nothing", "--server", server.address)
    eventually(lambda: server.metrics()[missing] == 1)

    metrics = server.metrics()
    assert metrics['posenc_calls_total{code="OK",method="GetTable"}'] == 2
    assert metrics['posenc_call_duration_seconds_count{method="GetTable"}'] == 2
    assert 0 < metrics['posenc_sent_bytes_total{method="GetTable"}'] - 6 * 2**20 < 1000
    assert 0 < metrics['posenc_received_bytes_total{method="GetTable"}'] < 200
    assert metrics["posenc_cache_misses_total"] == 3
    assert metrics["posenc_cache_hits_total"] == 3
    assert 3 * 2**20 < metrics["posenc_cache_bytes"] < 4 * 2**20
    assert metrics["posenc_open_streams"] == 0


def test_callers_cannot_add_series(start_server):
    server = start_server()
    before = set(server.metrics())
    with grpc.insecure_channel(server.address) as channel:
        for path in ("/posenc.v1.EncodingService/Mine", "/my.Service/GetTable"):
            with pytest.raises(grpc.RpcError, match="UNIMPLEMENTED"):
                channel.unary_unary(path)(b"", timeout=60)
    assert set(server.metrics()) == before


def test_every_line_of_a_json_log_is_an_object_and_calls_have_ids(posenc, start_server):
    server = start_server("--log-format", "json", "--log-level", "debug")
    name = 'a"}\n{"forged": "\u2028'
    posenc.fails("store", "show", name, "--server", server.address)
    with grpc.insecure_channel(server.address) as channel:
        describe = channel.unary_unary("/posenc.v1.EncodingService/Describe")
        ids = []
        for given in ("job-7.rank_3", "not plain"):
            call = describe.with_call(b"", metadata=[("x-request-id", given)])[1]
            ids.append(dict(call.trailing_metadata())["x-request-id"])
    server.process.terminate()
    assert server.process.wait(timeout=60) == 0

    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    assert all({"time", "level", "message"} <= set(line) for line in lines)
    assert ids[0] == "job-7.rank_3" and re.fullmatch("[0-9a-f]{16}", ids[1])
    calls = {line["request_id"]: line for line in lines if "method" in line}
    assert [(calls[id]["method"], calls[id]["code"]) for id in ids] == [
        ("Describe", "OK")
    ] * 2
    assert len(calls) == 3


def warm_file(tmp_path, *lengths):
    tables = [
        {"spec": {"sinusoidal": {"dim": 256}}, "positions": {"range": {"length": n}}}
        for n in lengths
    ]
    path = tmp_path / "warm.json"
    path.write_text(json.dumps(tables), encoding="utf-8-sig")
    return path


def test_warmed_tables_are_cached_before_the_first_call(posenc, start_server, tmp_path):
    server = start_server("--warm", warm_file(tmp_path, 2048))
    assert server.metrics()["posenc_cache_misses_total"] == 2
    posenc(*"table --dim 256 --length 2048 -o t.npy --server".split(), server.address)
    metrics = server.metrics()
    assert metrics["posenc_cache_misses_total"] == 2
    assert metrics["posenc_cache_hits_total"] == 2


def test_a_warm_list_that_is_wrong_or_too_large_stops_the_start(posenc, tmp_path):
    assert "table 2: " in posenc.fails_to_serve("--warm", warm_file(tmp_path, 1, -1))
    assert "--cache-size" in posenc.fails_to_serve(
        "--cache-size", "1MiB", "--warm", warm_file(tmp_path, 2048)
    )
    not_a_number = warm_file(tmp_path, float("nan"))
    assert "finite" in posenc.fails_to_serve("--warm", not_a_number)


def test_after_sigterm_it_is_unready_but_serves_until_the_delay_ends(
    posenc, start_server
):
    server = start_server("--drain-delay", "1h")
    assert grpc_health(server) == SERVING
    server.process.terminate()
    eventually(lambda: server.get("/readyz")[0] == 503)
    assert server.get("/healthz")[0] == 200
    eventually(lambda: grpc_health(server) == NOT_SERVING)
    posenc(*SMALL_TABLE, "--server", server.address)
    server.process.terminate()  # A second one ends the delay.
    assert server.process.wait(timeout=60) == 0


def test_a_stream_in_flight_finishes_before_the_server_exits(
    posenc, start_server, tmp_path
):
    server = start_server("--drain-timeout", "1h")
    flags = ["table", "--dim", 1024, "--length", 65536, "--server", server.address]
    with posenc.start(*flags, "-o", "table.npy") as client:
        eventually(lambda: server.metrics()["posenc_open_streams"] == 1)
        client.send_signal(signal.SIGSTOP)
        server.process.terminate()
        server.wait_for_log("draining")
        assert server.metrics()["posenc_open_streams"] == 1
        client.send_signal(signal.SIGCONT)
        assert client.wait(timeout=120) == 0
    assert server.process.wait(timeout=60) == 0
    first_channel = np.load(tmp_path / "table.npy", mmap_mode="r")[:, 0]
    assert np.abs(first_channel - np.sin(np.arange(65536))).max() < 1e-7
    (tmp_path / "table.npy").unlink()


def test_garbage_and_silent_connections_cost_nothing_and_delay_no_exit(
    posenc, start_server
):
    server = start_server("--drain-timeout", "1h")
    host, port = server.address.split(":")
    preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\4\0\0\0\0\0"
    connections = []
    for opening in (b"GET / HTTP/1.1\r\n\r\n", b"\xff" * 999, preface[:9], preface):
        connections.append(socket.create_connection((host, int(port))))
        connections[-1].sendall(opening)
    posenc(*SMALL_TABLE, "--server", server.address)
    server.process.terminate()
    assert server.process.wait(timeout=60) == 0
    for connection in connections:
        connection.close()


def test_our_clients_outlast_a_message_that_exhausts_the_servers_buffers(
    posenc, start_server, tmp_path
):
    server = start_server("--memory", "128MiB")
    flags = ["table", "--dim", 1024, "--length", 16384, "--server", server.address]
    spec = posenc_client.Sinusoidal(dim=1024)
    with (
        posenc_client.Client(server.address, cache_dir=False) as python,
        posenc.start(*flags, "-o", "table.npy") as cli,
        grpc.insecure_channel(server.address) as careless,
    ):
        eventually(lambda: server.metrics()["posenc_open_streams"] == 1)
        cli.send_signal(signal.SIGSTOP)
        pieces = iter(python.iter_table(spec, range(16384)))
        first = next(pieces)
        with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
            careless.unary_unary("/posenc.v1.EncodingService/GetRows")(bytes(2**27))
        cli.send_signal(signal.SIGCONT)
        table = np.concatenate([first, *pieces])
        assert cli.wait(timeout=120) == 0
    assert np.abs(table[:, 0] - np.sin(np.arange(16384))).max() < 1e-7
    assert np.array_equal(np.load(tmp_path / "table.npy"), table)


def test_an_old_connection_is_replaced_and_no_call_fails(start_server):
    server = start_server("--max-connection-age", "1s", "--log-level", "debug")
    with grpc.insecure_channel(server.address) as channel:
        describe = channel.unary_unary("/posenc.v1.EncodingService/Describe")

        def call_and_count_peers():
            describe(b"", timeout=60)
            return len(set(re.findall(r"Describe from (\S+)", server.log.read_text())))

        eventually(lambda: call_and_count_peers() == 2)


def test_the_cli_takes_its_server_from_the_environment(posenc, start_server):
    server = start_server("--log-level", "debug")
    posenc.env["POSENC_SERVER"] = server.address
    posenc(*SMALL_TABLE)
    server.wait_for_log("GetTable from")
