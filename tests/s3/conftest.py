import os
import sys

import numpy as np
import posenc as package
import pytest
from faulty_proxy import FaultyProxy
from object_stores import KINDS, aws_variables, without_aws
from programs import ENGINE_DIR, posenc, start_server  # noqa: F401

sys.path.append(str(ENGINE_DIR))


def pytest_addoption(parser):
    parser.addoption("--on", choices=list(KINDS), help="just one object store")


def pytest_generate_tests(metafunc):
    chosen = metafunc.config.getoption("--on")
    kinds = [chosen] if chosen else list(KINDS)
    metafunc.parametrize("service", kinds, indirect=True, scope="session")


@pytest.fixture(scope="session")
def service(request, tmp_path_factory):
    with KINDS[request.param](tmp_path_factory.mktemp(request.param)) as running:
        yield running


@pytest.fixture(autouse=True)
def own_environment(service, monkeypatch):
    """It comes before the programs' fixtures, which copy the environment."""
    kept = without_aws(os.environ)
    for name in list(os.environ):
        if name not in kept or name.startswith("POSENC_"):
            monkeypatch.delenv(name)
    for name, value in aws_variables(service.endpoint).items():
        monkeypatch.setenv(name, value)


class Bucket:
    """The store s3://NAME/a prefix/, seen without posenc."""

    PREFIX = "team a/posenc/"

    def __init__(self, service):
        self.client = service.client
        self.name = service.new_bucket()
        self.url = f"s3://{self.name}/{self.PREFIX}"

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=self.PREFIX + key, Body=content)

    def files(self):
        page = self.client.list_objects_v2(Bucket=self.name, Prefix=self.PREFIX)
        keys = (entry["Key"] for entry in page.get("Contents", []))
        return sorted(key.removeprefix(self.PREFIX) for key in keys)

    def unfinished_uploads(self):
        page = self.client.list_multipart_uploads(Bucket=self.name)
        return sorted(one["Key"] for one in page.get("Uploads", []) if self._has(one))

    def _has(self, upload):
        """MinIO also lists the uploads of other buckets."""
        names = {"Key": upload["Key"], "UploadId": upload["UploadId"]}
        try:
            return bool(self.client.list_parts(Bucket=self.name, **names))
        except self.client.exceptions.NoSuchUpload:
            return False


@pytest.fixture
def bucket(service):
    return Bucket(service)


@pytest.fixture
def cli(posenc):  # noqa: F811
    """The command line, under a name that does not hide the package."""
    return posenc


@pytest.fixture
def proxy(service, cli):
    """The programs that start after it go through it."""
    with FaultyProxy(service.endpoint) as proxy:
        cli.env["AWS_ENDPOINT_URL"] = proxy.endpoint
        yield proxy


@pytest.fixture
def connect():
    clients = []

    def connect(server, **options):
        clients.append(package.Client(server.address, cache_dir=False, **options))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@pytest.fixture(params=[8, 3000], ids=["one request", "multipart"])
def rows(request):
    return np.random.default_rng(1).random((request.param, 1000), np.float32)
