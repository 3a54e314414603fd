"""The flags and variables of `posenc-server`, its admin routes and its metrics."""

import contextlib
import functools
import json
import os
import re
import signal
import tempfile
import threading
from pathlib import Path

import grpc
import pytest

from harness import (
    PATIENCE,
    READ_TOKEN,
    WRITE_TOKEN,
    Server,
    assert_has,
    cli,
    eventually,
    program,
    reserved_port,
    run,
    write_secrets,
)
from stock_client import METHODS, call, code_of, start

PAPER = {"sinusoidal": {"dim": 8}}
TABLE = {"spec": PAPER, "positions": {"range": {"length": 4}}}
CREATE = {
    "target": {"name": "t"},
    "role": "TENSOR_ROLE_POSITION",
    "rows": 2,
    "zeros": {"dim": 2},
}
MIB = 2**20


@pytest.fixture(params=[False, True], ids=["flags", "variables"])
def serve(request):
    """Gives a server with these settings, and a channel to it."""
    with contextlib.ExitStack() as stack:

        def serve(**settings):
            server = stack.enter_context(Server(as_variables=request.param, **settings))
            return server, stack.enter_context(grpc.insecure_channel(server.address))

        yield serve


def metric(server, name, **labels):
    """The sum of the series that have these labels. There must be one."""
    lines = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", server.get("/metrics")[1], re.M)
    wanted = [f'{key}="{value}"' for key, value in labels.items()]
    values = [float(v) for found, v in lines if all(one in found for one in wanted)]
    assert values, (name, labels)
    return sum(values)


@contextlib.contextmanager
def open_stream(channel):
    """An Encode call that is admitted, and whose embeddings never come."""
    done = threading.Event()

    def requests():
        shape = {"dtype": "DTYPE_FLOAT32", "shape": [4, 8]}
        yield {"header": {"spec": PAPER, "input": shape}}
        done.wait(PATIENCE)

    responses = start(channel, "Encode", requests())
    try:
        assert next(responses).HasField("header")
        yield responses
    finally:
        responses.cancel()
        done.set()


def test_admin_routes_and_metrics(server):
    assert [server.get(route)[0] for route in ("/healthz", "/readyz")] == [200, 200]
    assert server.get("/no-such-route")[0] == 404
    with grpc.insecure_channel(server.address) as channel:
        call(channel, "GetTable", TABLE)
        call(channel, "GetTable", TABLE)
        assert code_of(channel, "GetTable", {}) == "INVALID_ARGUMENT"
    text = server.get("/metrics")[1]
    for kind, names in {
        "counter": "posenc_calls_total posenc_sent_bytes_total posenc_refusals_total"
        " posenc_received_bytes_total posenc_cache_hits_total"
        " posenc_cache_misses_total process_cpu_seconds_total",
        "gauge": "posenc_open_streams posenc_queued_calls posenc_stream_bytes"
        " posenc_stream_limit_bytes posenc_cache_bytes posenc_cache_limit_bytes"
        " posenc_build_info process_resident_memory_bytes",
        "histogram": "posenc_call_duration_seconds",
    }.items():
        for name in names.split():
            assert f"# TYPE {name} {kind}\n" in text

    of_table = functools.partial(metric, server, method="GetTable")
    eventually(lambda: of_table("posenc_call_duration_seconds_count") == 3)
    assert of_table("posenc_call_duration_seconds_bucket", le="+Inf") == 3
    assert of_table("posenc_calls_total", code="OK") == 2
    assert of_table("posenc_calls_total", code="INVALID_ARGUMENT") == 1
    assert of_table("posenc_sent_bytes_total") > 2 * 4 * 8 * 4
    assert of_table("posenc_received_bytes_total") > 0
    for name in METHODS.keys() - {"GetTable"}:
        assert metric(server, "posenc_calls_total", method=name, code="OK") == 0
    reasons = "queue_full queue_timeout too_large stalled unauthenticated"
    for reason in [*reasons.split(), "permission_denied"]:
        assert metric(server, "posenc_refusals_total", reason=reason) == 0
    assert metric(server, "posenc_cache_hits_total") > 0
    assert metric(server, "posenc_cache_misses_total") > 0
    assert metric(server, "posenc_build_info") == 1
    [labels] = re.findall(r"^posenc_build_info(\{.*\})", text, re.M)
    assert 'version="' in labels and 'simd="' in labels


def test_health_check(server):
    check = program("posenc-server"), "--health-check"
    run(*check, "--admin-listen", server.admin)
    run(*check, env={"POSENC_ADMIN_LISTEN": server.admin})
    with reserved_port() as port:
        run(*check, "--admin-listen", f"127.0.0.1:{port}", code=1)


def test_listen_on_a_unix_socket_or_on_any_port(serve):
    with tempfile.TemporaryDirectory() as short:
        serve(listen=f"unix:{short}/socket")
        assert "0.841471" in cli(
            f"table --dim 2 --length 2 --server unix:{short}/socket"
        )
    server, _ = serve(listen="127.0.0.1:0", admin_listen="off")
    named = eventually(
        lambda: re.search(r"(127\.0\.0\.1:\d+)\D", server.log.read_text())
    )
    with grpc.insecure_channel(named[1]) as channel:
        assert code_of(channel, "Describe", {}) == "OK"


def test_store_and_warm(serve, tmp_path):
    Path("warm.json").write_text(json.dumps([TABLE]))
    server, channel = serve(store=tmp_path, warm="warm.json")
    built = metric(server, "posenc_cache_misses_total")
    call(channel, "GetTable", TABLE)
    assert metric(server, "posenc_cache_misses_total") == built > 0
    call(channel, "CreateTable", CREATE)
    assert "t@1" in cli(f"store list --store {tmp_path}")


def test_memory_cache_size_and_threads(serve):
    server, _ = serve(memory="256MiB")
    cache = metric(server, "posenc_cache_limit_bytes")
    assert 0 < cache < cache + metric(server, "posenc_stream_limit_bytes") < 256 * MIB
    server, _ = serve(cache_size="48MiB", threads=61)
    assert metric(server, "posenc_cache_limit_bytes") == 48 * MIB
    # A server may start its threads when it needs them, or not report them.
    running = len(os.listdir(f"/proc/{server.process.pid}/task"))
    assert running >= 61 or re.search(r"\b61\b", server.log.read_text())


def test_a_flag_wins_over_its_variable(monkeypatch):
    monkeypatch.setenv("POSENC_CACHE_SIZE", "16MiB")
    monkeypatch.setenv("POSENC_THREADS", "")
    with Server(cache_size="48MiB") as server:
        assert metric(server, "posenc_cache_limit_bytes") == 48 * MIB


def test_max_streams_and_queue_timeout(serve):
    server, channel = serve(max_streams=1, queue_timeout="50ms")
    with open_stream(channel):
        assert metric(server, "posenc_open_streams") == 1
        with pytest.raises(grpc.RpcError) as refusal:
            call(channel, "GetTable", TABLE)
    assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE
    assert int(dict(refusal.value.trailing_metadata())["grpc-retry-pushback-ms"]) > 0
    assert metric(server, "posenc_refusals_total", reason="queue_timeout") >= 1


def test_a_call_waits_for_room_until_the_queue_timeout(serve):
    server, channel = serve(max_streams=1, queue_timeout="10m", stall_timeout="off")
    with open_stream(channel):
        waiting = start(channel, "GetTable", [TABLE])
        eventually(lambda: metric(server, "posenc_queued_calls") == 1)
        with pytest.raises(grpc.FutureTimeoutError):
            waiting.exception(timeout=2.5)  # The default is 2 s.
    assert next(waiting).HasField("header")


def test_stall_timeout(serve):
    server, channel = serve(stall_timeout="1s")
    with open_stream(channel) as responses:
        error = responses.exception(timeout=50)  # The default is 60 s.
    assert error.code() == grpc.StatusCode.UNAVAILABLE
    assert metric(server, "posenc_refusals_total", reason="stalled") == 1


def test_max_connection_age(serve):
    server, channel = serve(
        max_connection_age="1s", log_level="debug", log_format="json"
    )

    def has_reconnected():
        code_of(channel, "Describe", {})
        return len(set(re.findall(r'"peer": ?"(.*?)"', server.log.read_text()))) > 1

    eventually(has_reconnected)


def test_tls_and_tokens(serve):
    server, plain = serve(**write_secrets())
    pem = [
        Path(name).read_bytes() for name in ("server.crt", "client.key", "client.crt")
    ]
    options = [("grpc.ssl_target_name_override", "server.test")]

    def code(files, token, *request):
        credentials = grpc.ssl_channel_credentials(*files)
        metadata = [("authorization", f"Bearer {token}")] if token else None
        with grpc.secure_channel(server.address, credentials, options) as channel:
            return code_of(channel, *request, metadata=metadata)

    assert code_of(plain, "GetRows", TABLE) == "UNAVAILABLE"
    assert code(pem[:1], READ_TOKEN, "GetRows", TABLE) == "UNAVAILABLE"
    assert code(pem, None, "GetRows", TABLE) == "UNAUTHENTICATED"
    assert code(pem, READ_TOKEN, "GetRows", TABLE) == "OK"
    assert code(pem, READ_TOKEN, "CreateTable", CREATE) == "PERMISSION_DENIED"
    assert code(pem, WRITE_TOKEN, "CreateTable", CREATE) == "OK"


def test_allow_anonymous_writes(serve):
    _, channel = serve(host="0.0.0.0")
    assert code_of(channel, "CreateTable", CREATE) == "PERMISSION_DENIED"
    _, channel = serve(host="0.0.0.0", allow_anonymous_writes=True)
    assert code_of(channel, "CreateTable", CREATE) == "OK"


def test_drain_delay_and_drain_timeout(serve):
    server, channel = serve(drain_delay="10m", drain_timeout="100ms")
    server.process.send_signal(signal.SIGTERM)
    eventually(lambda: server.get("/readyz")[0] == 503)
    assert server.get("/healthz")[0] == 200
    with open_stream(channel) as responses:
        server.process.send_signal(signal.SIGINT)  # It ends the delay.
        assert responses.exception(timeout=18) is not None  # The default is 20 s.
    assert server.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("level", ["debug", "info", "warning", "error", "off"])
def test_log_level_and_log_format(serve, level):
    server, channel = serve(log_level=level, log_format="json")
    call(channel, "GetRows", TABLE, metadata=[("x-request-id", "good")])
    code_of(channel, "GetRows", {}, metadata=[("x-request-id", "bad")])
    channel.close()
    server.process.terminate()
    assert server.process.wait(PATIENCE) == 0
    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    assert_has(lines, [{"time": str, "level": str, "message": str}] * len(lines))
    calls = {line["request_id"]: line for line in lines if "request_id" in line}
    assert set(calls) == {"debug": {"good", "bad"}, "info": {"bad"}}.get(level, set())
    if calls:
        expected = {"method": "GetRows", "code": "INVALID_ARGUMENT", "peer": str}
        expected |= {"seconds": float, "sent_bytes": int, "received_bytes": int}
        assert_has(calls["bad"], expected)


def test_log_format_text(serve):
    server, _ = serve(log_format="text")
    assert not eventually(server.log.read_text).startswith("{")


@pytest.mark.parametrize(
    "flags",
    [
        "--no-such-flag",
        "--memory lots",
        "--memory 128MiB --cache-size 1GiB",
        "--threads -1",
        "--queue-timeout soon",
        "--log-level no-such-level",
        "--tls-cert missing.crt --tls-key missing.key",
        "--token-file missing",
        "--warm missing.json",
    ],
)
def test_a_setting_that_cannot_work_exits_with_2(flags):
    env = {"POSENC_LISTEN": "127.0.0.1:0", "POSENC_ADMIN_LISTEN": "off"}
    result = run(program("posenc-server"), *flags.split(), code=2, env=env)
    assert result.stderr.count("\n") == 1
