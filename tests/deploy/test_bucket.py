"""Compose's object store, with Compose's server on it and then the chart's."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from chart import BUCKET, render
from container import Container
from kubelet import POD_IP, Pod
from processes import CREATE_TABLE, get
from programs import BIN_DIR, ROOT

WEED = Path(os.environ["POSENC_OBJECT_STORES"]) / "weed"
SERVER = BIN_DIR / "posenc-server"


def test_both_servers_use_the_bucket_of_the_profile(tmp_path, posenc):
    if "libaws" not in subprocess.check_output(["ldd", SERVER], text=True):
        pytest.skip("this build has no S3: run POSENC_DEPS=conda ./dev chart")
    flags = "--file", ROOT / "deploy/compose.yaml", "--profile", "s3"
    config = subprocess.check_output(
        ["docker-compose", *flags, "config", "--format=json"]
    )
    services = json.loads(config)["services"]

    def run(name, program, mounts=()):
        service = services[name]
        return Container(
            [*program, *(service.get("command") or [])],
            tmp_path / name,
            env={
                "PATH": f"{WEED.parent}:/usr/bin:/bin",
                **service.get("environment", {}),
            },
            mounts=mounts,
            hosts=["objects"],
        )

    (data := tmp_path / "data").mkdir()
    (scratch := tmp_path / "tmp").mkdir()
    with run(
        "objects", [WEED], [(data, "/data", False), (scratch, "/tmp", False)]
    ) as s3:
        with run("make-bucket", services["make-bucket"]["entrypoint"]) as maker:
            assert maker.popen.wait(120) == 0
        s3.wait_until(lambda: get("http://127.0.0.1:8333/")[0] == 403)
        with run("posenc-s3", [SERVER]) as server:
            server.wait_until(lambda: get("http://127.0.0.1:9464/readyz")[0] == 200)
            posenc(*CREATE_TABLE, "--server", "127.0.0.1:50051")

        store = {"kind": "s3", "s3": {**BUCKET["store"]["s3"], "url": "s3://posenc"}}
        spec = render({**BUCKET, "store": store}).pod
        secrets = {"bucket": services["objects"]["environment"]}
        image = {"entrypoint": [SERVER]}
        with Pod(spec, tmp_path / "pod", secrets, image, ["objects"]) as pod:
            pod.wait_until(lambda: pod.probe("readiness") == 200)
            created = posenc(*CREATE_TABLE, "--server", f"{POD_IP}:50051")
            assert created.startswith("tiny@2")
