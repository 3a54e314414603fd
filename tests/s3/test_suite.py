"""The store's own tests and every feature, with a bucket in a directory's place."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import posenc
import pytest
from object_stores import PROGRAMS
from programs import BIN_DIR, ENGINE_DIR, ROOT, eventually

FORMAT_1 = ROOT / "tests/e2e/store-format-1"


def test_the_cpp_suite_passes(bucket, service):
    suites = "StoreTest.*:PublicationTest.*:*/StorageTest.*"
    subprocess.run(
        [BIN_DIR.parent / "tests/bin/store_test", f"--gtest_filter={suites}"],
        env={**os.environ, "POSENC_TEST_BUCKET": bucket.name},
        check=True,
    )
    assert service.client.list_objects_v2(Bucket=bucket.name)["KeyCount"] > 50


def rclone(*arguments):
    settings = {"PROVIDER": "Other", "ENV_AUTH": "true", "NO_CHECK_BUCKET": "true"}
    settings["ENDPOINT"] = os.environ["AWS_ENDPOINT_URL"]
    subprocess.run(
        [PROGRAMS / "rclone", "--quiet", *arguments],
        env={**os.environ, **{f"RCLONE_S3_{k}": v for k, v in settings.items()}},
        check=True,
    )


def everything_in(store, cli, tmp_path):
    lines = cli("store", "list", "--json", "--store", store).splitlines()
    found = {}
    for version in map(json.loads, lines):
        label = f"{version['name']}@{version['version']}"
        for tensor in version["tensors"]:
            role = tensor["role"].removeprefix("TENSOR_ROLE_").lower().replace("_", "-")
            flags = "--tensor", role, "--store", store, "-o", "out.safetensors"
            cli("store", "export", label, *flags)
            found[label, role] = version, (tmp_path / "out.safetensors").read_bytes()
    return found


def test_format_1_opens_whole_after_a_copy_in_and_a_copy_out(bucket, cli, tmp_path):
    remote = bucket.url.replace("s3://", ":s3:")
    rclone("copy", FORMAT_1, remote)
    expected = everything_in(FORMAT_1, cli, tmp_path)
    assert len(expected) == 5
    assert everything_in(bucket.url, cli, tmp_path) == expected
    assert "deleted" in cli.fails("store", "show", "text@2", "--store", bucket.url)

    resized = cli("store", "resize", "text", "--length", 9, "--store", bucket.url)
    assert resized.startswith("text@3")
    cli("store", "delete", "image@1", "--store", bucket.url)
    rclone("copy", remote, tmp_path / "copy")
    copied = everything_in(tmp_path / "copy", cli, tmp_path)
    assert copied == everything_in(bucket.url, cli, tmp_path)
    assert {label for label, _ in copied} == {"blocks@1", "text@1", "text@3"}


@pytest.mark.parametrize("door", ["server", "engine"])
def test_python_uses_every_feature(bucket, start_server, connect, rows, door):
    if door == "server":
        client = connect(start_server("--store", bucket.url))
    else:
        client = posenc.Client(store_dir=bucket.url)
    tokens, ids = -rows[:7], np.array([[3, 0, 6]])
    client.store.publish("t", rows)
    version = client.store.publish("t", token=tokens, if_latest=1)
    with pytest.raises(posenc.ConflictError):
        client.store.publish("t", rows, if_latest=1)

    assert np.array_equal(client.table(version.spec, range(len(rows))), rows)
    assert np.array_equal(client.table(version.spec, [5, 1]), rows[[5, 1]])
    x = np.ones((1, 4, 1000), np.float32)
    assert np.array_equal(client.encode(x, posenc.Learned("t")), x + rows[:4])
    assert np.array_equal(client.embed(ids, "t"), tokens[ids] + rows[:3])
    halved = client.store.resize("t", len(rows) // 2)
    halves = client.table(halved.spec, range(len(rows) // 2))
    assert np.allclose(halves, (rows[::2] + rows[1::2]) / 2)

    client.store.delete("t", 2)
    with pytest.raises(posenc.NotFoundError, match="t@2 has been deleted"):
        client.table(version.spec, [0])
    assert [v.version for v in client.store.list()] == [1, 3]
    files = [f"tables/t/{number}.safetensors" for number in (1, 2, 3)]
    eventually(lambda: bucket.files() == ["posenc-store-format", *files])
    assert bucket.unfinished_uploads() == []


def test_the_latest_of_over_a_page_of_versions_takes_one_listing(
    bucket, cli, proxy, start_server, connect
):
    version = (FORMAT_1 / "tables/text/1.safetensors").read_bytes()
    for number in range(1, 1011):
        bucket.put(f"tables/t/{number}.safetensors", version)
    client = connect(start_server("--store", bucket.url))
    assert client.store.get("t").version == 1010
    assert proxy.count("continuation-token") == 1

    bucket.put("tables/t/1011.safetensors", version)
    proxy.requests.clear()
    assert [client.store.get("t").version for _ in range(3)] == [1011] * 3
    assert (proxy.count("list-type"), len(proxy.requests)) == (0, 10)


def test_a_forked_child_is_told_why_it_cannot_use_the_bucket(bucket):
    program = """if True:
        import os, sys, posenc
        client = posenc.Client(store_dir=sys.argv[1])
        client.store.create("t", 2, 2)
        if os.fork() == 0:
            try:
                client.store.get("t")
            except posenc.FailedPreconditionError as error:
                print(error)
            sys.exit()
        assert os.wait()[1] == 0
        print(client.store.get("t").version)"""
    path = os.pathsep.join([str(ROOT / "client/python/src"), str(ENGINE_DIR)])
    output = subprocess.check_output(
        [sys.executable, "-c", program, bucket.url],
        env={**os.environ, "PYTHONPATH": path},
        text=True,
        timeout=120,
    )
    assert '"spawn"' in output and output.endswith("\n1\n")


def test_a_large_table_passes_through_a_small_budget(bucket, start_server, connect):
    server = start_server("--store", bucket.url, "--memory", "128MiB")
    client = connect(server)
    rows = np.arange(50_000_000, dtype=np.int32).view(np.float32).reshape(-1, 1000)
    version = client.store.publish("t", rows)
    assert np.array_equal(client.table(version.spec, range(len(rows))), rows)
    assert server.peak_resident_mib() < 128 * 1.25

    metrics = server.metrics()
    requests = 'posenc_store_requests_total{{code="OK",operation="{}"}}'
    assert metrics[requests.format("UploadPart")] == 39 + 1  # And a probe.
    assert metrics[requests.format("UploadPartCopy")] == 3
    assert metrics[requests.format("GetObject")] < 20


def test_the_dashboard_asks_for_metrics_that_exist(bucket, start_server, connect):
    server = start_server("--store", bucket.url)
    connect(server).store.publish("t", np.ones((2, 4), np.float32))
    series = list(server.metrics())
    panels = json.loads((ROOT / "deploy/dashboard.json").read_text())["panels"]
    wanted = [
        (name, label)
        for panel in panels
        for target in panel["targets"]
        for name in re.findall(r"posenc_store_\w+", target["expr"])
        for label in re.findall(r"{{(\w+)}}", target["legendFormat"])
    ]
    assert wanted
    for name, label in wanted:
        assert any(one.startswith(name + "{") and f"{label}=" in one for one in series)
