"""The real programs, with exactly the arguments and variables of their pods."""

import contextlib
import os
import signal
import socket
import ssl
from pathlib import Path

import pytest
from certificates import Authority
from chart import VARIANTS, example_job, render
from kubelet import POD_IP, Pod, project
from processes import (
    CREATE_TABLE,
    SMALL_TABLE,
    assert_is_small_table,
    assert_serves_the_explorer,
    get,
)
from programs import BIN_DIR, ROOT

READER, WRITER = "r" * 32, "w" * 32
NAME = "posenc-headless"


def tls_secret(identity):
    return {
        "tls.crt": identity.certificate.read_text(),
        "tls.key": identity.key.read_text(),
    }


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def data(authority):
    """What the namespace holds before the chart is installed."""
    root = {"ca.crt": authority.certificate.read_text()}
    return {
        "server-tls": tls_secret(authority.issue("server", f"DNS:{NAME}")),
        "clients": {**root, "tls.key": authority.key.read_text()},
        "tokens": {"tokens": f"read {READER}\nwrite {WRITER}\n"},
        "posenc-writer": {"token": WRITER},
        "posenc-ca": root,
    }


@pytest.fixture
def start(tmp_path, data, posenc, authority):
    """Starts the pod of some values, and sets `posenc` up as the notes say."""
    with contextlib.ExitStack() as stack:

        def start(values):
            objects = render(values)
            for item in objects.of("ConfigMap"):
                data[item["metadata"]["name"]] = item["data"]
            image = {"entrypoint": [BIN_DIR / "posenc-server"]}
            pod = stack.enter_context(Pod(objects.pod, tmp_path / "pod", data, image))
            pod.wait_until(lambda: pod.probe("readiness") == 200)

            posenc.env["POSENC_SERVER"] = f"{POD_IP}:{pod.port('grpc')}"
            if "tls" in pod.volumes:
                posenc.env["POSENC_TLS_CA"] = str(authority.certificate)
                posenc.env["POSENC_TLS_SERVER_NAME"] = NAME
            if "client-ca" in pod.volumes:
                identity = authority.issue("client")
                posenc.env["POSENC_TLS_CLIENT_CERT"] = str(identity.certificate)
                posenc.env["POSENC_TLS_CLIENT_KEY"] = str(identity.key)
            if "tokens" in pod.volumes:
                posenc.env["POSENC_TOKEN"] = WRITER
            return pod

        yield start


def metrics_of(pod):
    text = get(f"http://{POD_IP}:{pod.port('admin')}/metrics")[1]
    samples = (line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#")
    return {name: float(value) for name, value in samples}


@pytest.mark.parametrize("values", VARIANTS.values(), ids=VARIANTS)
def test_the_server_starts_passes_its_probes_and_drains(start, posenc, values):
    pod = start(values)
    assert pod.probe("startup") == pod.probe("liveness") == 200

    pod.send_signal(signal.SIGTERM)
    pod.wait_until(lambda: pod.probe("readiness") == 503)
    assert pod.probe("liveness") == 200
    assert_is_small_table(posenc(*SMALL_TABLE))
    assert metrics_of(pod)['posenc_sent_bytes_total{method="GetTable"}'] > 0
    assert pod.exit_code() == 0


def test_a_pod_serves_http_under_any_name(start):
    pod = start({"http": {"enabled": True}})
    assert_serves_the_explorer(f"http://{POD_IP}:{pod.port('http')}")


@pytest.mark.parametrize("name", ["single-store", "tokens", "everything"])
def test_a_permitted_write_reaches_the_volume(start, posenc, name):
    pod = start(VARIANTS[name])
    posenc(*CREATE_TABLE)
    assert (pod.volumes["store"] / "tables/tiny/1.safetensors").is_file()


@pytest.mark.parametrize("name", ["default", "shared-store"])
def test_without_tokens_no_one_writes(start, posenc, name):
    start(VARIANTS[name])
    assert "token" in posenc.fails(*CREATE_TABLE)
    assert "tiny" not in posenc("store", "list")


def test_with_no_store_not_even_a_write_token_writes(start, posenc):
    start({"auth": {"tokenSecretName": "tokens"}})
    assert "read-only" in posenc.fails(*CREATE_TABLE).lower()


def test_a_read_only_store_serves_its_tables_and_takes_no_more(start, posenc):
    store = {"kind": "shared", "readOnly": True}
    pod = start({"store": store, "auth": {"tokenSecretName": "tokens"}})
    posenc(*CREATE_TABLE, "--store", pod.volumes["store"])  # As another release would.
    assert "float32" in posenc("table", "--learned", "tiny")
    assert "read-only" in posenc.fails(*CREATE_TABLE).lower()


def test_the_values_reach_the_server(start):
    pod = start(VARIANTS["everything"])
    metrics = metrics_of(pod)
    assert metrics["posenc_cache_limit_bytes"] == 256 * 2**20
    assert metrics["posenc_cache_bytes"] >= 4096 * 64 * 4  # The warm table.
    assert "3 threads" in pod.log.read_text()
    assert "100 streams" in pod.log.read_text()


@pytest.mark.skipif(not Path("/proc/net/if_inet6").exists(), reason="no IPv6 here")
def test_the_ipv6_host_serves_both_families(start, posenc):
    start({"server": {"host": "[::]"}})
    assert get("http://[::1]:9464/readyz")[0] == 200
    for host in ("[::1]", POD_IP):
        assert_is_small_table(posenc(*SMALL_TABLE, "--server", f"{host}:50051"))


def test_mutual_tls_demands_a_certificate_and_mounts_no_authoritys_key(start, posenc):
    pod = start(VARIANTS["everything"])
    assert not (pod.volumes["client-ca"] / "tls.key").exists()
    del posenc.env["POSENC_TLS_CLIENT_CERT"], posenc.env["POSENC_TLS_CLIENT_KEY"]
    posenc.fails(*SMALL_TABLE, "--timeout", "1s")


def test_renewed_secrets_take_effect_without_a_restart(start, posenc, authority):
    pod = start({**VARIANTS["tls"], **VARIANTS["tokens"]})
    project(pod.volumes["tls"], tls_secret(authority.issue("renewed", f"DNS:{NAME}")))
    project(pod.volumes["tokens"], {"tokens": f"read {READER}\n"})
    context = ssl.create_default_context(cafile=authority.certificate)
    context.set_alpn_protocols(["h2"])

    def subject():
        plain = socket.create_connection((POD_IP, pod.port("grpc")))
        with context.wrap_socket(plain, server_hostname=NAME) as connection:
            return connection.getpeercert()["subject"][0][0][1]

    def refuses_the_old_token():
        with posenc.start(*SMALL_TABLE) as client:
            return "token" in client.communicate()[1]

    pod.wait_until(lambda: subject() == "renewed")
    pod.wait_until(refuses_the_old_token)
    posenc.env["POSENC_TOKEN"] = READER
    assert_is_small_table(posenc(*SMALL_TABLE))


def test_the_example_job_trains_and_publishes(start, posenc, data, tmp_path):
    start({**VARIANTS["tls"], **VARIANTS["tokens"]})
    job = example_job()

    def start_rank(index):
        image = {
            "env": {
                "JOB_COMPLETION_INDEX": str(index),
                "PATH": os.environ["POSENC_PEERS"],
                "PYTHONPATH": "/site-packages",
            },
            "mounts": [
                (ROOT / "client/examples/torchrun", "/app", True),
                (ROOT / "client/python/src", "/site-packages", True),
            ],
        }
        hosts = (NAME, "train-0.train", socket.gethostname())
        return Pod(job.pod, tmp_path / f"train-{index}", data, image, hosts)

    with start_rank(0) as first, start_rank(1) as second:
        for rank in (first, second):
            assert rank.exit_code() == 0, rank.log.read_text()
    assert "published reverser@2" in first.log.read_text()
    assert "the torchrun example" in posenc("store", "show", "reverser@2")
