"""The chart and the example Job, on a real Kubernetes control plane."""

import subprocess

import pytest
from chart import VARIANTS, example_job, render
from cluster import Cluster, Namespace

# Stands in for the Prometheus Operator's definition, and accepts any fields.
SERVICE_MONITORS = {
    "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
    "spec": {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {
                        "type": "object",
                        "x-kubernetes-preserve-unknown-fields": True,
                    }
                },
            }
        ],
    },
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.start()
        definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
        cluster.call("POST", definitions, SERVICE_MONITORS)
        cluster.call("POST", "/api/v1/nodes", {"metadata": {"name": "node"}})
        yield cluster


@pytest.fixture
def namespace(cluster):
    return Namespace(cluster)


def install(namespace, values):
    result = namespace.install(values)
    assert result.returncode == 0, result.stderr
    assert "Warning" not in result.stderr
    return result.stdout


def report_ready(namespace, pod, address):
    """Does what a scheduler and a kubelet would."""
    cluster, name = namespace.cluster, pod["metadata"]["name"]
    path = namespace.path(f"pods/{name}")
    binding = {"metadata": {"name": name}, "target": {"name": "node"}}
    cluster.call("POST", f"{path}/binding", binding)
    status = {
        "phase": "Running",
        "podIP": address,
        "podIPs": [{"ip": address}],
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    cluster.call("PATCH", f"{path}/status", {"status": status})


@pytest.mark.parametrize("values", VARIANTS.values(), ids=VARIANTS)
def test_the_chart_installs_and_its_pods_are_admitted(namespace, values):
    notes = install(namespace, values)
    assert f"POSENC_SERVER=posenc-headless.{namespace.name}.svc:" in notes
    # No autoscaler runs here, so its Deployment stays at one.
    count = 1 if "autoscaling" in values else values.get("replicaCount", 2)
    for pod in namespace.wait_for_pods(count):
        assert (
            pod["spec"]["containers"][0]["args"]
            == (render(values).pod["containers"][0]["args"])
        )


def test_the_example_job_and_its_pods_are_admitted(namespace):
    objects = example_job()
    for item in objects:
        namespace.create(item)
    pods = namespace.wait_for_pods(objects.one("Job")["spec"]["parallelism"])
    names = {f"{pod['spec']['hostname']}.{pod['spec']['subdomain']}" for pod in pods}
    assert "train-0.train" in names
    selector = objects.one("Service")["spec"]["selector"]
    assert all(selector.items() <= pod["metadata"]["labels"].items() for pod in pods)


@pytest.mark.parametrize(
    "context",
    [{"privileged": True, "allowPrivilegeEscalation": True}, {"runAsUser": 0}],
    ids=["privileged", "root"],
)
def test_the_namespace_refuses_a_pod_that_is_not_restricted(namespace, context):
    spec = render({"securityContext": context}).pod
    pod = {"metadata": {"name": "unrestricted"}, "spec": spec}
    status, text = namespace.cluster.request("POST", namespace.path("pods"), pod)
    assert status == 403
    assert "violates PodSecurity" in text


def test_a_misspelt_field_fails_the_install(namespace):
    result = namespace.install({"securityContext": {"readOnlyRoot": True}})
    assert result.returncode != 0
    assert "readOnlyRoot" in result.stderr


def test_the_headless_service_lists_each_ready_replica(namespace):
    install(namespace, {"replicaCount": 3})
    addresses = ["192.0.2.1", "192.0.2.2"]
    for pod, address in zip(namespace.wait_for_pods(3), addresses, strict=False):
        report_ready(namespace, pod, address)

    def listed():
        return sorted(
            (endpoint["addresses"][0], port["port"])
            for item in namespace.list("endpointslices", "discovery.k8s.io/v1")
            if "service.kubernetes.io/headless" in item["metadata"]["labels"]
            for endpoint in item["endpoints"] or []
            for port in item["ports"]
            if port["name"] == "grpc"
        )

    namespace.cluster.wait_until(lambda: len(listed()) >= 2)
    assert listed() == [(address, 50051) for address in addresses]


def test_only_one_replica_can_be_evicted_at_a_time(namespace):
    install(namespace, {})
    cluster, pods = namespace.cluster, namespace.wait_for_pods(2)
    for number, pod in enumerate(pods, 1):
        report_ready(namespace, pod, f"192.0.2.{number}")
    budget = namespace.path("poddisruptionbudgets/posenc", "policy/v1")
    cluster.wait_until(
        lambda: cluster.call("GET", budget)["status"]["disruptionsAllowed"]
    )

    def evict(pod):
        name = pod["metadata"]["name"]
        path = namespace.path(f"pods/{name}/eviction")
        body = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name},
        }
        return cluster.request("POST", path, body)[0]

    assert [evict(pod) for pod in pods] == [201, 429]


def test_a_release_upgrades_to_and_from_an_unshared_store(namespace):
    for name in ("default", "single-store", "tls"):
        install(namespace, VARIANTS[name])
    (deployment,) = namespace.list("deployments", "apps/v1")
    assert deployment["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"] == 0


@pytest.mark.parametrize("claim", ["", "posenc"], ids=["its own", "existing"])
def test_an_unshared_claim_cannot_be_called_shared(namespace, claim):
    install(namespace, VARIANTS["single-store"])
    result = namespace.install({"store": {"kind": "shared", "existingClaim": claim}})
    assert result.returncode != 0
    assert "the claim posenc is ReadWriteOnce" in result.stderr


@pytest.mark.parametrize(
    ("modes", "read_only"),
    [(["ReadOnlyMany"], True), (["ReadOnlyMany", "ReadWriteMany"], False)],
)
def test_a_claim_that_allows_only_reading_is_mounted_so(namespace, modes, read_only):
    claim = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "tables"},
        "spec": {"accessModes": modes, "resources": {"requests": {"storage": "1Gi"}}},
    }
    namespace.create(claim)
    install(namespace, {"store": {"kind": "shared", "existingClaim": "tables"}})
    pod = namespace.wait_for_pods(2)[0]["spec"]
    (volume,), (mount,) = pod["volumes"], pod["containers"][0]["volumeMounts"]
    assert volume["persistentVolumeClaim"].get("readOnly", False) is read_only
    assert mount.get("readOnly", False) is read_only


def test_the_store_outlives_the_release_and_is_found_again(namespace):
    install(namespace, VARIANTS["shared-store"])
    (before,) = namespace.list("persistentvolumeclaims")
    subprocess.run(["helm", "uninstall", "posenc", *namespace.helm_flags], check=True)
    install(namespace, VARIANTS["shared-store"])
    (after,) = namespace.list("persistentvolumeclaims")
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    assert "deletionTimestamp" not in after["metadata"]
