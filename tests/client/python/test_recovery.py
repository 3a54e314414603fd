"""Broken streams, restarts, overload, deadlines and cancellation."""

import contextlib
import gc
import random
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import posenc
import pytest
from expected import (
    assert_rounded,
    assert_same,
    bound_socket,
    connections_to,
    normal,
    output_of,
    sinusoids,
    start_python,
)
from posenc._schemas import message_class
from programs import eventually
from relay import fail_after, flip_a_bit, hang_after, rewrite

pytestmark = pytest.mark.usefixtures("each_grpc")

WIDE = posenc.Sinusoidal(512)  # 512 float32 rows make a chunk.


def first_request(call):
    return message_class(f"{call.method}Request").FromString(call.requests[0])


def refusals(server, reason):
    return server.metrics().get(f'posenc_refusals_total{{reason="{reason}"}}', 0)


def test_a_table_resumes_where_it_broke(relay, relayed):
    relay.faults = [fail_after(0), fail_after(1), fail_after(3), fail_after(2)]
    assert_rounded(relayed.table(WIDE, range(2000)), sinusoids(range(2000), 512))
    resumed = [first_request(call).resume for call in relay.calls]
    assert [resume.first_row for resume in resumed] == [0, 0, 0, 1024, 1536]
    assert [bool(resume.fingerprint) for resume in resumed] == [False] * 2 + [True] * 3


def test_a_resumed_table_keeps_its_version(client, relay, relayed):
    weights = normal(1500, 512)
    client.store.publish("model", weights)
    relay.faults = [fail_after(2)]
    stream = relayed.iter_table(posenc.Learned("model"))
    client.store.publish("model", -weights)
    assert_same(np.concatenate(list(stream)), weights)
    assert len(relay.calls) == 2


def test_encode_resumes_with_its_positions(client, relay, relayed):
    x, positions = normal(3, 700, 512), np.arange(2100).reshape(3, 700) % 91
    relay.faults = [fail_after(3), fail_after(2)]
    assert_same(
        relayed.encode(x, WIDE, positions), x + client.table(WIDE, range(91))[positions]
    )
    rows = [first_request(call).header.resume.first_row for call in relay.calls]
    assert 0 == rows[0] < rows[1] < rows[2]


@pytest.mark.parametrize("seq_axis", [0, 1])
def test_a_truncating_encode_resumes_from_the_right_input(relay, relayed, seq_axis):
    weights, x = normal(300, 512), normal(6, 400, 512)
    relayed.store.publish("model", weights)
    relay.faults = [fail_after(3)]
    spec = posenc.Learned("model", past_end="truncate")
    encoded = relayed.encode(x.swapaxes(1, seq_axis), spec, seq_axis=seq_axis)
    assert_same(encoded, (x[:, :300] + weights).swapaxes(1, seq_axis))
    assert first_request(relay.calls[-1]).header.resume.first_row > 0


def test_embed_resumes_at_the_start_of_a_sequence(relay, relayed):
    token, position = normal(9, 512), normal(700, 512)
    relayed.store.publish("model", position, token=token)
    ids = np.arange(2100).reshape(3, 700) % 9
    relay.faults = [fail_after(3)]
    assert_same(relayed.embed(ids, "model"), token[ids] + position)
    assert first_request(relay.calls[-1]).header.resume.first_row == 700


def test_position_ids_are_built_again(relay, relayed):
    relay.faults = [fail_after(2)]
    assert_same(relayed.build_positions(np.ones(300_000, bool)).ids, np.arange(300_000))
    assert len(relay.calls) == 2


def test_a_damaged_chunk_is_fetched_again_but_not_for_ever(relay, relayed):
    relay.faults = [rewrite(2, flip_a_bit)]
    assert_rounded(relayed.table(WIDE, range(1200)), sinusoids(range(1200), 512))
    assert first_request(relay.calls[1]).resume.first_row == 512
    relay.faults = [rewrite(1, flip_a_bit)] * 3
    with pytest.raises(posenc.DataLossError, match="row 0 .* wrong checksum"):
        relayed.table(WIDE, range(1200))
    relay.faults = [rewrite(0, flip_a_bit)] * 2
    assert_rounded(relayed.rows(WIDE, range(9)), sinusoids(range(9), 512))
    relay.faults = [rewrite(0, flip_a_bit)] * 3
    with pytest.raises(posenc.DataLossError):
        relayed.rows(WIDE, range(9))


@pytest.mark.parametrize(
    "fault",
    [
        rewrite(0, lambda _: None),
        rewrite(1, lambda _: None),
        rewrite(3, lambda _: None),
        rewrite(1, lambda response: response[:-1]),
        rewrite(1, lambda _: b""),
    ],
    ids=["no header", "a gap", "no end", "cut short", "empty"],
)
def test_an_answer_with_a_part_missing_is_never_returned(relay, relayed, fault):
    relay.faults = [fault]
    with pytest.raises(posenc.InternalError, match="malformed"):
        relayed.table(WIDE, range(1200))


def test_a_newer_server_may_add_fields_but_not_to_a_spec(relay, relayed):
    field_99 = b"\x98\x06\x01"
    relay.faults = [rewrite(1, lambda response: response + field_99)]
    assert_rounded(relayed.table(WIDE, range(3)), sinusoids(range(3), 512))

    for setting in (field_99, b"\x18\x09"):  # The second is layout number 9.

        def extend(response, setting=setting):
            message = message_class("DescribeResponse").FromString(response)
            message.encoding.spec.sinusoidal.MergeFromString(setting)
            return message.SerializeToString()

        relay.faults = [rewrite(0, extend)]
        with pytest.raises(posenc.FailedPreconditionError, match="upgrade posenc"):
            relayed.describe(WIDE)


def test_a_stream_moves_to_the_replica_that_is_left(start_server):
    replicas = [start_server(), start_server()]
    address = "ipv4:" + ",".join(replica.address for replica in replicas)
    x = np.broadcast_to(normal(64, 512), (512, 64, 512))

    def blocks_built(replica):
        with posenc.Client(replica.address) as direct:
            return direct.server_info().cache.blocks_built

    with posenc.Client(address, cache_dir=False) as client:
        stream = client.iter_encode(x, WIDE)
        pieces = [next(stream)]
        busy, idle = sorted(replicas, key=blocks_built, reverse=True)
        busy.kill()
        pieces += stream
        assert blocks_built(idle) > 0
        expected = x + client.table(WIDE, range(64))
    assert_same(np.concatenate(pieces), expected.reshape(-1, 512))


def test_calls_go_round_the_replicas(start_server):
    replicas = [start_server("--cache-size", size) for size in ("64MiB", "96MiB")]
    seen = set()
    with posenc.Client("ipv4:" + ",".join(r.address for r in replicas)) as client:

        def both_have_answered():
            seen.add(client.server_info().cache.capacity_bytes)
            return seen == {64 << 20, 96 << 20}

        eventually(both_have_answered)


def test_a_restart_is_invisible_in_a_stream_and_between_calls(start_server, tmp_path):
    address = f"unix:{tmp_path}/s"
    servers = [start_server(listen=address)]

    def restart():
        time.sleep(1)
        servers.append(start_server(listen=address))

    with (
        posenc.Client(address, cache_dir=False) as client,
        ThreadPoolExecutor() as pool,
    ):
        stream = client.iter_table(WIDE, range(40_000))
        pieces = [next(stream)]
        servers[0].kill()
        restarted = pool.submit(restart)
        pieces += stream
        restarted.result()
        assert client.server_info().cache.blocks_built > 0
        servers[1].kill()
        pool.submit(restart)
        assert_same(np.concatenate(pieces), client.table(WIDE, range(40_000)))


def test_a_server_that_stays_away_is_reported_as_lost(server):
    with posenc.Client(server.address, resume_timeout=0.2) as client:
        stream = client.iter_table(WIDE, range(2**20))
        server.kill()
        with pytest.raises(posenc.UnavailableError, match=f"lost .*{server.address}"):
            list(stream)
        with pytest.raises(posenc.FailedPreconditionError):
            list(stream)


@pytest.mark.parametrize("accepts", [False, True], ids=["refusing", "silent"])
@pytest.mark.parametrize("limit", ["timeout", "connect_timeout"])
def test_an_unreachable_server_is_named_when_the_time_is_up(limit, accepts):
    own, address = bound_socket()
    if accepts:
        own.listen()
    limits = {"timeout": None, "connect_timeout": None, limit: 0.3}
    errors = (posenc.UnavailableError, posenc.DeadlineExceededError)
    with own, posenc.Client(address, **limits) as client:
        for call in (client.server_info, lambda: client.encode(normal(2, 512), WIDE)):
            with pytest.raises(errors, match=address):
                call()


def test_a_call_that_hangs_meets_its_deadline(relay):
    relay.faults = [hang_after(1)]
    with posenc.Client(relay.address, timeout=0.5) as client:
        with pytest.raises(posenc.DeadlineExceededError, match="finish in 0.5 s"):
            client.table(WIDE, range(9))
        assert relay.calls[0].ended.wait(60)


def test_a_slow_reader_of_pieces_does_not_use_up_the_timeout(server):
    with posenc.Client(server.address, timeout=2) as client:
        stream = client.iter_table(WIDE, range(40_000))
        rows = len(next(stream))
        time.sleep(2.1)
        assert rows + sum(map(len, stream)) == 40_000


def test_push_back_is_obeyed_past_the_connect_timeout(relay):
    relay.faults = [fail_after(0, trailers=[("grpc-retry-pushback-ms", "300")])] * 2
    random.seed(1)
    state, started = random.getstate(), time.monotonic()
    with posenc.Client(relay.address, connect_timeout=0.4) as client:
        assert client.table(WIDE, range(2)).shape == (2, 512)
    assert time.monotonic() - started >= 0.6
    assert random.getstate() == state  # A training run's seed is not disturbed.

    relay.faults = [fail_after(0, trailers=[("grpc-retry-pushback-ms", "999000")])]
    with (
        posenc.Client(relay.address) as client,
        pytest.raises(posenc.UnavailableError, match="no room .* the relay says no"),
    ):
        client.server_info()


def test_resets_for_lack_of_memory_are_waited_out_as_an_overload(relay):
    def reset(_, context):
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "Received RST_STREAM")

    relay.faults = [reset] * 4
    with posenc.Client(
        relay.address, connect_timeout=0.1, resume_timeout=0.1
    ) as client:
        assert_rounded(client.table(WIDE, range(2)), sinusoids(range(2), 512))
    assert len(relay.calls) == 5


def test_a_full_server_is_waited_for(start_server):
    server = start_server(
        *("--max-streams", 1, "--queue-timeout", "10ms", "--stall-timeout", "off")
    )

    with (
        posenc.Client(server.address, cache_dir=False) as client,
        ThreadPoolExecutor() as pool,
    ):
        with client.iter_table(WIDE, range(2**22)):
            waiting = pool.submit(client.table, WIDE, range(3))
            eventually(lambda: refusals(server, "queue_timeout") >= 2)
        assert_rounded(waiting.result(60), sinusoids(range(3), 512))


def test_a_reader_that_the_server_tired_of_resumes(start_server):
    server = start_server("--stall-timeout", "200ms")
    with posenc.Client(server.address) as client:
        stream = client.iter_table(WIDE, range(2**16))
        eventually(lambda: refusals(server, "stalled"))
        column = np.concatenate([piece[:, 0].copy() for piece in stream])
    assert_rounded(column, np.sin(np.arange(2**16)))


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("UNAUTHENTICATED", posenc.UnauthenticatedError),
        ("PERMISSION_DENIED", posenc.PermissionDeniedError),
        ("RESOURCE_EXHAUSTED", posenc.ResourceExhaustedError),
        ("DATA_LOSS", posenc.DataLossError),
        ("ABORTED", posenc.ConflictError),
        ("UNIMPLEMENTED", posenc.FailedPreconditionError),
        ("UNKNOWN", posenc.InternalError),
    ],
)
def test_other_failures_are_not_retried(relay, relayed, code, error):
    relay.faults = [fail_after(1, grpc.StatusCode[code])]
    with pytest.raises(error, match="the relay says no"):
        relayed.table(WIDE, range(9))
    assert len(relay.calls) == 1


@pytest.mark.parametrize(
    ("call", "responses"),
    [
        ("table(spec, range(2000))", 2),
        ("encode(x, spec)", 2),
        ("describe(spec)", 0),
        ("store.publish('model', x)", 0),
    ],
)
def test_ctrl_c_cancels_the_call_on_the_server(relay, call, responses):
    hanging = threading.Event()
    relay.faults = [hang_after(responses, hanging)]
    code = f"""
        import signal, sys, numpy, posenc
        signal.signal(signal.SIGINT, signal.default_int_handler)
        client = posenc.Client(sys.argv[1])
        spec, x = posenc.Sinusoidal(512), numpy.ones((2000, 512), "f4")
        try:
            client.{call}
        except KeyboardInterrupt as interrupt:
            kept = interrupt  # As a notebook keeps the traceback.
            sys.stdin.read()
            print(client.table(spec, range(3)).shape)
    """
    process = start_python(code, relay.address, stdin=subprocess.PIPE)
    try:
        assert hanging.wait(60)
        process.send_signal(signal.SIGINT)
        assert relay.calls[0].ended.wait(30)
    finally:
        assert output_of(process) == "(3, 512)"


class InterruptingStart(
    grpc.UnaryStreamClientInterceptor,
    grpc.StreamStreamClientInterceptor,
    grpc.StreamUnaryClientInterceptor,
):
    """Presses Ctrl-C when gRPC has begun a call, but has not handed it over."""

    def __init__(self):
        self.hanging = threading.Event()

    def intercept(self, begin, details, requests):
        self.call = begin(details, requests)
        self.hanging.wait(60)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return self.call

    intercept_unary_stream = intercept_stream_stream = intercept
    intercept_stream_unary = intercept


@pytest.mark.parametrize(
    "call",
    [
        lambda client: client.table(WIDE, range(9)),
        lambda client: client.encode(normal(9, 512), WIDE),
        lambda client: client.store.publish("model", normal(9, 512)),
    ],
)
@pytest.mark.parametrize("each_grpc", ["grpcio"], indirect=True)
def test_ctrl_c_cancels_a_call_that_is_just_starting(relay, relayed, monkeypatch, call):
    start, connect = InterruptingStart(), grpc.insecure_channel
    relay.faults = [hang_after(0, start.hanging)]
    monkeypatch.setattr(
        grpc, "insecure_channel", lambda *a: grpc.intercept_channel(connect(*a), start)
    )
    # A shell starts a background job with Ctrl-C ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            call(relayed)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert relay.calls[0].ended.wait(30)


def test_dropping_a_stream_or_raising_in_progress_cancels_the_call(relay, relayed):
    relay.faults = [hang_after(2), hang_after(2)]
    for _ in relayed.iter_table(WIDE, range(2000)):
        break
    with pytest.raises(ZeroDivisionError) as kept:
        relayed.table(WIDE, range(2000), progress=lambda *_: 1 / 0)
    assert kept and [call.ended.wait(30) for call in relay.calls] == [True, True]


def test_closing_a_client_ends_another_thread_s_call(relay, relayed):
    hanging = threading.Event()
    relay.faults = [hang_after(1, hanging)]
    with ThreadPoolExecutor() as pool:
        call = pool.submit(relayed.table, WIDE, range(9))
        assert hanging.wait(60)
        relayed.close()
        with pytest.raises(posenc.FailedPreconditionError, match="client is closed"):
            call.result(30)


def test_dropped_streams_leave_no_connection_behind(server):
    with posenc.Client(server.address) as client:
        with client.iter_table(WIDE, range(2**20)) as stream:
            next(stream)
        with pytest.raises(ZeroDivisionError):
            client.table(WIDE, range(2**14), cache=False, progress=lambda *_: 1 / 0)
        assert connections_to(server) == 1
    eventually(lambda: connections_to(server) == 0)


@pytest.mark.parametrize(
    ("call", "responses"),
    [
        (lambda client: client.table(WIDE, range(2000)), 0),
        (lambda client: client.table(WIDE, range(2000)), 2),
        (lambda client: client.describe(WIDE), 0),
        (lambda client: client.encode(normal(2000, 512), WIDE), 2),
        (lambda client: client.store.publish("model", normal(9, 512)), 0),
    ],
    ids=["table's header", "table", "describe", "encode", "publish"],
)
def test_ctrl_c_leaves_no_connection_behind(relay, relayed, call, responses):
    hanging = threading.Event()
    relay.faults = [hang_after(responses, hanging)]

    def interrupt():
        hanging.wait(60)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as kept:
            threading.Thread(target=interrupt).start()
            call(relayed)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert kept and connections_to(relay) == 1
    relayed.close()
    eventually(lambda: connections_to(relay) == 0, seconds=10)


@pytest.mark.parametrize("raises", [False, True])
def test_a_program_s_own_ctrl_c_handler_decides(relay, relayed, raises):
    handled = threading.Event()

    def handler(*_):
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        handled.set()
        if raises:
            sys.exit(3)

    def interrupt(response):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        handled.wait(60)
        return response

    relay.faults = [rewrite(1, interrupt)]
    previous = signal.signal(signal.SIGINT, handler)
    try:
        with pytest.raises(SystemExit) if raises else contextlib.nullcontext():
            assert_rounded(relayed.table(WIDE, range(9)), sinusoids(range(9), 512))
    finally:
        installed = signal.signal(signal.SIGINT, previous)
    assert installed == signal.SIG_IGN and len(relay.calls) == 1


def test_a_client_survives_an_exception_from_another_signal(relay):
    hanging = threading.Event()
    relay.faults = [hang_after(1, hanging)]
    code = """
        import signal, sys, posenc
        signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
        client, spec = posenc.Client(sys.argv[1], cache_dir=False), posenc.Sinusoidal(8)
        try:
            client.table(spec, range(3))
        except ZeroDivisionError:
            print(client.table(spec, range(3)).shape)
    """
    process = start_python(code, relay.address)
    assert hanging.wait(60)
    process.send_signal(signal.SIGALRM)
    assert output_of(process) == "(3, 8)"


def test_a_finished_call_holds_on_to_no_input(client):
    x = normal(9, 512)
    client.encode(x, WIDE)
    seen = weakref.ref(x)
    del x
    eventually(lambda: gc.collect() >= 0 and seen() is None)
