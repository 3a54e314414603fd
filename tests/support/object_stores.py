"""Real S3 servers on loopback, for `./dev s3` and the benchmark."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import boto3
import botocore.config
import botocore.exceptions
from programs import eventually

PROGRAMS = Path(sys.executable).parent
KEY, SECRET = "writer", "the-writers-secret"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for one in sockets:
            one.bind(("127.0.0.1", 0))
        return [one.getsockname()[1] for one in sockets]


def aws_variables(endpoint):
    """With these, an AWS SDK asks nobody but `endpoint`."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


def without_aws(environment):
    """Drops the developer's own account, and any proxy."""
    return {
        name: value
        for name, value in environment.items()
        if not name.startswith("AWS_") and not name.lower().endswith("_proxy")
    }


class ObjectStore:
    """It keeps its data in `directory` and its port across restarts."""

    def __init__(self, directory):
        self.directory = directory
        self.ports = free_ports(8)
        self.endpoint = f"http://127.0.0.1:{self.ports[0]}"
        self.client = self.connect("s3")
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def connect(self, service):
        return boto3.client(
            service,
            endpoint_url=self.endpoint,
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            region_name="us-east-1",
            config=botocore.config.Config(retries={"max_attempts": 0}, proxies={}),
        )

    def start(self):
        command, variables = self.command()
        with (self.directory / "log").open("a") as log:
            self.process = subprocess.Popen(
                command,
                stdout=log,
                stderr=log,
                cwd=self.directory,
                env={"HOME": str(self.directory), **variables},
            )
        eventually(self._works, 120)

    def _works(self):
        assert self.process.poll() is None, (self.directory / "log").read_text()
        try:
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket="ready")
            self.client.put_object(Bucket="ready", Key="ready", Body=b"x" * 100_000)
        except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
            return False
        return True

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def stopped(self):
        """Connections are refused."""
        self.kill()
        try:
            yield
        finally:
            self.start()

    @contextlib.contextmanager
    def frozen(self):
        """Connections open, and get no answer."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def new_bucket(self):
        name = f"test-{uuid.uuid4().hex[:12]}"
        self.client.create_bucket(Bucket=name)
        return name


class MinIO(ObjectStore):
    def command(self):
        address = self.endpoint.removeprefix("http://")
        return [PROGRAMS / "minio", "server", "--address", address, "data"], {
            "MINIO_ROOT_USER": KEY,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
        }

    def read_only_variables(self):
        actions = ["s3:GetObject", "s3:ListBucket"]
        rule = {"Effect": "Allow", "Action": actions, "Resource": ["arn:aws:s3:::*"]}
        session = self.connect("sts").assume_role(
            RoleArn="arn:minio:iam:::role/reader",
            RoleSessionName="reader",
            Policy=json.dumps({"Version": "2012-10-17", "Statement": [rule]}),
        )["Credentials"]
        return {
            "AWS_ACCESS_KEY_ID": session["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": session["SecretAccessKey"],
            "AWS_SESSION_TOKEN": session["SessionToken"],
        }


class SeaweedFS(ObjectStore):
    def command(self):
        identities = [
            {
                "name": key,
                "credentials": [{"accessKey": key, "secretKey": SECRET}],
                "actions": actions,
            }
            for key, actions in [(KEY, ["Admin"]), ("reader", ["Read", "List"])]
        ]
        (self.directory / "s3.json").write_text(json.dumps({"identities": identities}))
        names = [
            f"{part}.port{kind}"
            for part in ["s3", "master", "volume", "filer"]
            for kind in ["", ".grpc"]
        ]
        return [
            PROGRAMS / "weed",
            *"server -s3 -s3.config=s3.json -s3.port.iceberg=0 -dir=.".split(),
            *"-ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false".split(),
            *"-master.volumeSizeLimitMB=512 -volume.max=1000".split(),
            *(f"-{name}={port}" for name, port in zip(names, self.ports, strict=True)),
        ], {}

    def new_bucket(self):
        """Its first write makes volumes, which can take many seconds."""
        name = super().new_bucket()
        self.client.put_object(Bucket=name, Key="first", Body=b"x")
        self.client.delete_object(Bucket=name, Key="first")
        return name

    def read_only_variables(self):
        return {"AWS_ACCESS_KEY_ID": "reader"}


KINDS = {"minio": MinIO, "seaweedfs": SeaweedFS}
