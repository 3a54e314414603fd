"""Three replicas on one bucket, while they and the object store are killed."""

import itertools
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import posenc
from object_stores import free_ports

SECONDS = float(os.environ.get("POSENC_CHAOS_SECONDS", 20))
WRITERS = 8


def rows_of(source):
    """A version's source says what it must hold. One in four is a multipart upload."""
    count = 1400 if int(source) % 4 == 0 else 30
    return np.random.default_rng(int(source)).random((count, 1000), np.float32)


def assert_whole(client, version):
    expected = rows_of(version.source)
    assert np.array_equal(client.table(version.spec, range(len(expected))), expected)


def test_every_acknowledged_version_is_whole_and_has_its_own_number(
    service, bucket, start_server
):
    addresses = [f"127.0.0.1:{port}" for port in free_ports(3)]
    flags = "--store", bucket.url, "--memory", "1GiB", "--cache-size", "16MiB"
    replicas = [start_server(*flags, listen=address) for address in addresses]
    acknowledged, reads = {}, []
    sources = map(str, itertools.count())
    done = threading.Event()

    def repeat(work, number):
        with posenc.Client(addresses[number % 3], cache_dir=False) as client:
            while not done.is_set():
                try:
                    work(client)
                except posenc.UnavailableError:
                    time.sleep(0.1)

    def write(client):
        source = next(sources)
        version = client.store.publish("t", rows_of(source), source=source)
        acknowledged[source] = version.version

    def read(client):
        if acknowledged:
            newest = max(list(acknowledged.values()))
            latest = client.store.get("t")
            assert latest.version >= newest
            assert_whole(client, latest)
            reads.append(latest.version)
        time.sleep(0.05)

    def wait_for_versions(seconds):
        count = len(acknowledged)
        time.sleep(seconds)
        while len(acknowledged) < count + 3 and not any(w.done() for w in workers):
            time.sleep(0.05)

    chance, kills, restarts = random.Random(1), 0, 0
    with ThreadPoolExecutor(WRITERS + 3) as threads:
        workers = [threads.submit(repeat, write, i) for i in range(WRITERS)]
        workers += [threads.submit(repeat, read, i) for i in range(3)]
        try:
            end = time.monotonic() + SECONDS
            while time.monotonic() < end or kills < 4:
                wait_for_versions(chance.uniform(0, 1))
                victim = chance.randrange(3)
                replicas[victim].kill()
                replicas[victim] = start_server(*flags, listen=addresses[victim])
                if (kills := kills + 1) % 4 == 3:
                    with service.stopped():
                        restarts += 1
            wait_for_versions(0)
        finally:
            done.set()
        for worker in workers:
            worker.result()

    with posenc.Client(store_dir=bucket.url) as client:
        stored = client.store.list("t")
        numbers = {version.source: version.version for version in stored}
        assert [version.version for version in stored] == list(
            range(1, len(stored) + 1)
        )
        assert len(numbers) == len(stored), "a request made two versions"
        assert acknowledged.items() <= numbers.items()
        for version in stored:
            assert_whole(client, version)
    assert reads
    print(
        f"{len(acknowledged)} versions acknowledged of {len(stored)} stored, "
        f"{len(reads)} reads, {kills} kills, {restarts} restarts of the object store"
    )
