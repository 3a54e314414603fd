"""Every value of the Helm chart, and where it ends up."""

import json
import subprocess

import pytest
import yaml

from harness import RELEASED, assert_has, path_from

IMAGE = {"image": {"repository": "example.test/posenc"}}
PEER = {"podSelector": {"matchLabels": {"role": "trainer"}}}
WARM = [{"spec": {"sinusoidal": {"dim": 8}}, "positions": {"range": {"length": 4}}}]


def helm(values):
    return subprocess.run(
        ["helm", "template", "posenc", path_from("POSENC_CHART_DIR"), "--values", "-"],
        input=json.dumps({**IMAGE, **values}),
        capture_output=True,
        text=True,
    )


class Release(dict):
    """The objects by their kind, and the Services by their name."""

    def __init__(self, **values):
        result = helm(values)
        assert result.returncode == 0, result.stderr
        for item in filter(None, yaml.safe_load_all(result.stdout)):
            kind = item["kind"]
            self[item["metadata"]["name"] if kind == "Service" else kind] = item
        self.deployment = self["Deployment"]["spec"]
        self.pod = self.deployment["template"]["spec"]
        self.container = self.pod["containers"][0]
        self.flags = dict(flag.partition("=")[::2] for flag in self.container["args"])

    def volume_of(self, flag):
        """The volume that holds the path which a flag names."""
        [name] = [
            mount["name"]
            for mount in self.container["volumeMounts"]
            if f"{self.flags[flag]}/".startswith(mount["mountPath"] + "/")
        ]
        return next(volume for volume in self.pod["volumes"] if volume["name"] == name)


def test_the_released_values_file_gives_what_no_values_give():
    values = RELEASED["chart_values"]
    for release in (
        Release(),
        Release(**{**values, "image": values["image"] | IMAGE["image"]}),
    ):
        assert_has(release.deployment, {"replicas": 2, "minReadySeconds": 30})
        assert release.deployment["selector"]["matchLabels"] == {
            "app.kubernetes.io/name": "posenc",
            "app.kubernetes.io/instance": "posenc",
        }
        assert_has(release.pod["securityContext"], values["podSecurityContext"])
        for field in ("resources", "securityContext"):
            assert_has(release.container[field], values[field])
        assert release.container["image"].startswith("example.test/posenc:")
        assert_has(release.flags, {"--listen": "0.0.0.0:50051", "--log-format": "json"})
        assert release["posenc-headless"]["spec"]["clusterIP"] == "None"
        for service in ("posenc", "posenc-headless"):
            assert release[service]["spec"]["ports"][0]["port"] == 50051
        assert {"PodDisruptionBudget", "NetworkPolicy"} <= release.keys()
        optional = {
            "PersistentVolumeClaim",
            "HorizontalPodAutoscaler",
            "ServiceMonitor",
        }
        assert not optional & release.keys()


def test_image_names_and_pod():
    pod = {
        "priorityClassName": "high",
        "nodeSelector": {"pool": "cpu"},
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
        "topologySpreadConstraints": [{"topologyKey": "zone", "maxSkew": 2}],
    }
    container = {
        "resources": {"limits": {"memory": "4Gi"}, "requests": {"cpu": "500m"}},
        "securityContext": {"runAsUser": 7},
    }
    image = {
        **IMAGE["image"],
        "tag": "v7",
        "pullPolicy": "Always",
        "pullSecrets": ["s"],
    }
    release = Release(
        image=image,
        fullnameOverride="mine",
        replicaCount=3,
        minReadySeconds=7,
        podSecurityContext={"fsGroup": 7},
        podAnnotations={"a": "b"},
        podLabels={"c": "d"},
        **{"global": {"shared": "with a parent chart"}},
        **pod,
        **container,
    )
    assert {"mine", "mine-headless"} <= release.keys()
    assert_has(release.deployment, {"replicas": 3, "minReadySeconds": 7})
    metadata = {"annotations": {"a": "b"}, "labels": {"c": "d"}}
    assert_has(release.deployment["template"]["metadata"], metadata)
    pod |= {"securityContext": {"fsGroup": 7}, "imagePullSecrets": [{"name": "s"}]}
    assert_has(release.pod, pod)
    container |= {"image": "example.test/posenc:v7", "imagePullPolicy": "Always"}
    assert_has(release.container, container)
    digest = "sha256:" + "0" * 64
    release = Release(image={**image, "digest": digest})
    assert release.container["image"] == f"example.test/posenc@{digest}"


def test_server_and_drain():
    settings = {
        "memory": ("--memory", "1GiB"),
        "cacheSize": ("--cache-size", "256MiB"),
        "maxStreams": ("--max-streams", 9),
        "threads": ("--threads", 3),
        "queueTimeout": ("--queue-timeout", "5s"),
        "stallTimeout": ("--stall-timeout", "off"),
        "maxConnectionAge": ("--max-connection-age", "1h"),
        "logFormat": ("--log-format", "text"),
        "logLevel": ("--log-level", "debug"),
    }
    variable = {"name": "A", "value": "b"}
    server = {name: value for name, (_, value) in settings.items()}
    server |= {"host": "[::]", "port": 7000, "adminPort": 7001}
    server |= {"extraArgs": ["--token-file=/mine"], "extraEnv": [variable]}
    release = Release(server=server, drain={"delaySeconds": 3, "timeoutSeconds": 40})
    flags = {flag: str(value) for flag, value in settings.values()}
    flags |= {"--listen": "[::]:7000", "--admin-listen": "[::]:7001"}
    flags |= {"--drain-delay": "3s", "--drain-timeout": "40s", "--token-file": "/mine"}
    assert_has(release.flags, flags)
    assert variable in release.container["env"]
    assert release.pod["terminationGracePeriodSeconds"] > 43
    assert release["posenc"]["spec"]["ports"][0]["port"] == 7000


def test_store():
    for kind, mode in {"single": "ReadWriteOnce", "shared": "ReadWriteMany"}.items():
        store = {"kind": kind, "storageClass": "fast", "size": "5Gi"}
        release = Release(store=store, replicaCount=1)
        claim = {"accessModes": [mode], "storageClassName": "fast"}
        claim["resources"] = {"requests": {"storage": "5Gi"}}
        expected = {"metadata": {"name": "posenc"}, "spec": claim}
        assert_has(release["PersistentVolumeClaim"], expected)
        used = release.volume_of("--store")["persistentVolumeClaim"]
        assert used["claimName"] == "posenc"
    store = {"kind": "shared", "existingClaim": "mine"}
    release = Release(store=store, auth={"allowAnonymousWrites": True})
    assert release.volume_of("--store")["persistentVolumeClaim"]["claimName"] == "mine"
    assert "PersistentVolumeClaim" not in release
    assert "--allow-anonymous-writes" in release.flags


def test_secrets_and_warming():
    tls = {"secretName": "pair", "clientCaSecretName": "ca"}
    release = Release(tls=tls, auth={"tokenSecretName": "tokens"}, warm=WARM)
    for flag, secret, key in [
        ("--tls-cert", "pair", "tls.crt"),
        ("--tls-key", "pair", "tls.key"),
        ("--tls-client-ca", "ca", "ca.crt"),
        ("--token-file", "tokens", "tokens"),
    ]:
        assert release.volume_of(flag)["secret"]["secretName"] == secret
        assert release.flags[flag].endswith(f"/{key}")
    config = release["ConfigMap"]
    assert (
        release.volume_of("--warm")["configMap"]["name"] == config["metadata"]["name"]
    )
    assert json.loads(config["data"][release.flags["--warm"].split("/")[-1]]) == WARM


def test_objects_beside_the_deployment():
    replicas = {"minReplicas": 3, "maxReplicas": 5}
    release = Release(
        autoscaling={"enabled": True, "targetCpuPercent": 55, **replicas},
        podDisruptionBudget={"enabled": True, "maxUnavailable": "25%"},
        networkPolicy={"enabled": True, "clients": [PEER], "monitoring": [PEER] * 2},
        serviceMonitor={"enabled": True, "interval": "7s", "labels": {"a": "b"}},
    )
    metrics = [{"resource": {"name": "cpu", "target": {"averageUtilization": 55}}}]
    assert_has(
        release["HorizontalPodAutoscaler"]["spec"], {**replicas, "metrics": metrics}
    )
    assert "replicas" not in release.deployment
    assert release["PodDisruptionBudget"]["spec"]["maxUnavailable"] == "25%"
    rules = release["NetworkPolicy"]["spec"]["ingress"]
    peers = {port["port"]: rule["from"] for rule in rules for port in rule["ports"]}
    assert_has(peers, {50051: [PEER], 9464: [PEER] * 2})
    monitor = {"metadata": {"labels": {"a": "b"}}}
    monitor["spec"] = {"endpoints": [{"interval": "7s", "path": "/metrics"}]}
    assert_has(release["ServiceMonitor"], monitor)

    off = {"enabled": False}
    release = Release(podDisruptionBudget=off, networkPolicy=off)
    assert not {"PodDisruptionBudget", "NetworkPolicy"} & release.keys()


@pytest.mark.parametrize(
    "values",
    [
        {"noSuchValue": 1},
        {"replicaCount": -1},
        {"store": {"kind": "no-such-kind"}},
        {"store": {"kind": "single"}, "replicaCount": 2},
        {"tls": {"clientCaSecretName": "ca"}},
        {"server": {"port": 7000, "adminPort": 7000}},
        {"autoscaling": {"enabled": True, "minReplicas": 5, "maxReplicas": 3}},
    ],
    ids=json.dumps,
)
def test_invalid_values_are_refused(values):
    assert helm(values).returncode != 0
