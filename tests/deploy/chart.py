"""Renders the Helm chart, in the variants that the tests share."""

import json
import subprocess

import yaml
from programs import ROOT

CHART = ROOT / "deploy" / "chart"
EXAMPLE_JOB = ROOT / "deploy" / "train-job.yaml"

TABLE = {
    "spec": {"sinusoidal": {"dim": 64}},
    "positions": {"range": {"start": 10_000_000, "length": 4096}},
}

BUCKET = {
    "store": {
        "kind": "s3",
        "s3": {
            "url": "s3://tables/posenc",
            "endpoint": "http://objects:8333",
            "secretName": "bucket",
        },
    },
    "auth": {"allowAnonymousWrites": True},
}
ROLE = {"eks.amazonaws.com/role-arn": "arn:aws:iam::111122223333:role/posenc"}
BUCKET_WITH_IDENTITY = {
    "store": {"kind": "s3", "s3": {"url": "s3://tables", "caSecretName": "clients"}},
    "serviceAccount": {"annotations": ROLE},
}

VARIANTS = {
    "default": {},
    "single-store": {
        "replicaCount": 1,
        "store": {"kind": "single"},
        "auth": {"allowAnonymousWrites": True},
    },
    "shared-store": {"replicaCount": 3, "store": {"kind": "shared"}},
    "tls": {"tls": {"secretName": "server-tls"}},
    "tokens": {"store": {"kind": "shared"}, "auth": {"tokenSecretName": "tokens"}},
    "everything": {
        "image": {"digest": "sha256:" + "0" * 64, "pullSecrets": ["pull"]},
        "store": {"kind": "shared", "storageClass": "nfs", "size": "1Ti"},
        "tls": {"secretName": "server-tls", "clientCaSecretName": "clients"},
        "auth": {"tokenSecretName": "tokens"},
        "warm": [TABLE],
        "http": {"enabled": True, "port": 7002},
        "server": {
            "port": 7000,
            "adminPort": 7001,
            "memory": "1Gi",
            "cacheSize": "256MiB",
            "maxStreams": 100,
            "queueTimeout": "500ms",
            "stallTimeout": "1m30s",
            "logFormat": "text",
            "logLevel": "debug",
            "extraEnv": [{"name": "POSENC_THREADS", "value": "3"}],
        },
        "drain": {"delaySeconds": 2, "timeoutSeconds": 60},
        "autoscaling": {"enabled": True},
        "podDisruptionBudget": {"maxUnavailable": "25%"},
        "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
        "networkPolicy": {"egress": [{"ports": [{"port": 53, "protocol": "UDP"}]}]},
        "podAnnotations": {"team": "training"},
        "podLabels": {"team": "training"},
        "priorityClassName": "system-cluster-critical",
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"key": "gpu", "operator": "Exists"}],
    },
}


def helm(*arguments, values):
    """Runs a command that takes values, with the one that has no default."""
    image = {"repository": "example/posenc", **values.get("image", {})}
    return subprocess.run(
        ["helm", *map(str, arguments), "--values", "-"],
        input=json.dumps({**values, "image": image}),
        capture_output=True,
        text=True,
        timeout=120,
    )


class Objects(list):
    """Kubernetes objects."""

    def of(self, kind):
        return [item for item in self if item["kind"] == kind]

    def one(self, kind):
        (item,) = self.of(kind)
        return item

    @property
    def pod(self):
        """The spec of the workload's pods."""
        (workload,) = self.of("Deployment") + self.of("Job")
        return workload["spec"]["template"]["spec"]


def render(values, release="posenc"):
    result = helm("template", release, CHART, values=values)
    assert result.returncode == 0, result.stderr
    return Objects(filter(None, yaml.safe_load_all(result.stdout)))


def example_job():
    return Objects(yaml.safe_load_all(EXAMPLE_JOB.read_text()))
