"""A server whose object store is down or slow."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import posenc
import pytest
from posenc._schemas import message_class

ROWS = np.arange(40_000, dtype=np.float32).reshape(-1, 100)
ALIBI = posenc.Alibi(2)


def get_version(server, seconds):
    """The error that a stock client gets."""
    request = message_class("GetVersionRequest")(name="t").SerializeToString()
    with (
        grpc.insecure_channel(server.address) as channel,
        pytest.raises(grpc.RpcError) as failure,
    ):
        channel.unary_unary("/posenc.v1.StoreService/GetVersion")(request, seconds)
    return failure.value


def assert_computes(client):
    assert np.array_equal(client.table(posenc.Sinusoidal(2), [0]), [[0, 1]])


@pytest.mark.parametrize("outage", ["stopped", "frozen"])
def test_only_calls_that_need_the_bucket_fail(
    service, bucket, cli, start_server, connect, outage
):
    server = start_server("--store", bucket.url)
    client = connect(server, timeout=3)
    patient = connect(server)
    pinned = patient.store.publish("t", ROWS).spec
    uncached = patient.store.publish("u", ROWS + 1).spec
    patient.table(pinned, range(400))
    patient.store.get("u")
    local = posenc.Client(store_dir=bucket.url, timeout=3)

    with getattr(service, outage)():
        assert_computes(client)
        assert np.array_equal(client.table(pinned, range(400)), ROWS)
        assert np.array_equal(client.table(pinned, [7, 3]), ROWS[[7, 3]])
        error = get_version(server, 3)
        assert error.code() == grpc.StatusCode.UNAVAILABLE
        assert bucket.name in error.details()
        for call in [
            lambda: client.table(posenc.Learned("t"), range(4)),
            lambda: client.table(uncached, range(400)),
            lambda: client.store.publish("t", ROWS),
            lambda: local.store.get("t"),
        ]:
            with pytest.raises(posenc.UnavailableError, match="^the object store"):
                call()
        for where in [("--server", server.address), ("--store", bucket.url)]:
            message = cli.fails("store", "list", "--timeout", "3s", *where)
            assert message.startswith("posenc: the object store")

        late = start_server("--store", bucket.url)
        late.wait_for_log("learned tables will not work for now")
        assert_computes(connect(late))
        assert late.get("/readyz")[0] == 200

    for one in [patient, connect(late)]:
        assert np.array_equal(one.table(uncached, range(400)), ROWS + 1)


def test_a_pinned_version_is_checked_every_30_seconds_and_outlasts_an_outage(
    bucket, proxy, cli, start_server, connect
):
    client = connect(start_server("--store", bucket.url))
    kept, deleted = (client.store.publish(name, ROWS).spec for name in ["a", "b"])
    for spec in [kept, deleted]:
        client.table(spec, range(400))
    checked = time.monotonic()
    cli("store", "delete", "b@1", "--store", bucket.url)
    proxy.requests.clear()
    for spec in [kept, deleted]:
        assert np.array_equal(client.table(spec, range(400)), ROWS)
    assert proxy.requests == []

    time.sleep(30 - (time.monotonic() - checked))
    with pytest.raises(posenc.NotFoundError, match="b@1 has been deleted"):
        client.table(deleted, range(400))
    ended = threading.Event()
    proxy.on("", lambda _: ended.wait(60) and None, times=100)
    proxy.requests.clear()
    for _ in range(3):
        assert np.array_equal(client.table(kept, range(400)), ROWS)
    assert len(proxy.requests) == 1
    ended.set()


def test_a_call_that_waits_for_anothers_download_keeps_its_own_deadline(
    service, bucket, start_server, connect
):
    server = start_server("--store", bucket.url)
    patient, hasty = connect(server), connect(server, timeout=2)
    spec = patient.store.publish("t", ROWS).spec
    patient.store.get("t")
    with ThreadPoolExecutor(1) as thread:
        with service.frozen():
            download = thread.submit(patient.table, spec, range(400))
            time.sleep(0.5)
            with pytest.raises(posenc.UnavailableError, match="^the object store"):
                hasty.table(spec, range(400))
        assert np.array_equal(download.result(), ROWS)


def test_calls_that_wait_for_the_bucket_leave_threads_and_room_for_others(
    service, bucket, start_server, connect
):
    server = start_server("--store", bucket.url, "--threads", 1, "--memory", "512MiB")
    client = connect(server)
    with service.frozen(), ThreadPoolExecutor(40) as threads:
        waiting = [threads.submit(get_version, server, 10) for _ in range(40)]
        time.sleep(2)
        for _ in range(20):
            assert_computes(client)
            client.describe(ALIBI)
        assert not all(call.done() for call in waiting)
        assert {call.result().code() for call in waiting} == {
            grpc.StatusCode.UNAVAILABLE
        }
