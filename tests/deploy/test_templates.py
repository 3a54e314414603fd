"""What the chart renders and refuses. It needs Helm alone."""

import json
import re

import pytest
import yaml
from chart import (
    BUCKET,
    BUCKET_WITH_IDENTITY,
    CHART,
    ROLE,
    TABLE,
    VARIANTS,
    helm,
    render,
)
from programs import ROOT

EVERY = {**VARIANTS, "bucket": BUCKET, "identity": BUCKET_WITH_IDENTITY}
each_variant = pytest.mark.parametrize("values", EVERY.values(), ids=EVERY)
SINGLE = {"store": {"kind": "single"}}


def flags_of(objects):
    arguments = objects.pod["containers"][0]["args"]
    return dict(argument.partition("=")[::2] for argument in arguments)


@each_variant
def test_helm_lint_passes(values):
    result = helm("lint", "--strict", CHART, values=values)
    assert result.returncode == 0, result.stdout + result.stderr


@each_variant
def test_the_grace_period_outlasts_the_drain(values):
    objects = render(values)
    flags = flags_of(objects)
    drain = sum(int(flags[f"--drain-{part}"][:-1]) for part in ("delay", "timeout"))
    assert objects.pod["terminationGracePeriodSeconds"] > drain


@each_variant
def test_a_pod_is_given_nothing_that_it_does_not_need(values):
    pod = render(values).pod
    assert pod["enableServiceLinks"] is False
    assert pod["automountServiceAccountToken"] is False
    assert pod["containers"][0]["securityContext"]["readOnlyRootFilesystem"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (SINGLE, "replicaCount is 2, but store.kind is single"),
        (
            {**SINGLE, "replicaCount": 1, "autoscaling": {"enabled": True}},
            "autoscaling is on, but store.kind is single",
        ),
        ({"image": {"repository": ""}}, "image.repository is empty"),
        ({"image": {"repository": "example/posenc:1"}}, "/image/repository"),
        ({"store": {"existingClaim": "tables"}}, "store.kind is none"),
        ({"auth": {"allowAnonymousWrites": True}}, "store.kind is none"),
        ({"store": {"kind": "s3"}}, "store.s3.url is empty"),
        ({"store": {"kind": "s3", "s3": {"url": "s3://b"}}}, "no credentials"),
        ({"store": {"kind": "s3", "s3": {"url": "s3://k:s@b"}}}, "/store/s3/url"),
        ({"store": {**BUCKET["store"], "readOnly": True}}, "are for a volume"),
        ({"store": {**BUCKET["store"], "kind": "shared"}}, "set store.kind to s3"),
        ({"serviceAccount": {"name": "a", "annotations": ROLE}}, "keep one"),
        ({"store": {"kind": "local"}}, "/store/kind"),
        ({"tls": {"clientCaSecretName": "clients"}}, "set tls.secretName"),
        (
            {
                "store": {"kind": "shared"},
                "auth": {"tokenSecretName": "tokens", "allowAnonymousWrites": True},
            },
            "keep one",
        ),
        (
            {
                "store": {"kind": "shared", "readOnly": True},
                "auth": {"allowAnonymousWrites": True},
            },
            "store.readOnly and auth.allowAnonymousWrites",
        ),
        # Kubernetes may drop a field that it does not know, and then allow all.
        ({"networkPolicy": {"egress": [{"podSelector": {}}]}}, "'podSelector' not"),
        ({"server": {"extraArgs": ["--store=/tmp"]}}, "extraArgs has --store=/tmp"),
        ({"server": {"adminPort": 50051}}, "are the same"),
        ({"http": {"enabled": True, "port": 9464}}, "http.port is the same as"),
        ({"http": {"port": 80}}, "/http/port"),
        ({"server": {"extraArgs": ["--http-listen=:1"]}}, "extraArgs has --http-l"),
        ({"server": {"port": 443}}, "/server/port"),
        ({"server": {"memory": "lots"}}, "/server/memory"),
        ({"server": {"maxConnectionAge": "5"}}, "/server/maxConnectionAge"),
        ({"resources": None}, "set resources.limits.memory"),
        ({"autoscaling": {"enabled": True, "minReplicas": 11}}, "is above"),
        (
            {
                "autoscaling": {"enabled": True},
                "resources": {"requests": None, "limits": {"cpu": None}},
            },
            "set resources.requests.cpu",
        ),
        ({"replicas": 3}, "'replicas' not allowed"),
        ({"tls": {"enabled": True}}, "'enabled' not allowed"),
    ],
)
def test_wrong_values_are_refused_by_name(values, message):
    result = helm("template", CHART, values=values)
    assert result.returncode != 0
    assert message in result.stderr


def test_replicas_with_no_store_cannot_write_one_of_their_own():
    (mount,) = render({}).pod["containers"][0]["volumeMounts"]
    assert mount["readOnly"]


def test_an_unshared_store_never_has_two_pods():
    objects = render(VARIANTS["single-store"])
    assert objects.one("Deployment")["spec"]["strategy"] == {"type": "Recreate"}
    assert not objects.of("PodDisruptionBudget")


def test_an_upgrade_leaves_the_number_of_replicas_to_the_autoscaler():
    objects = render({"autoscaling": {"enabled": True}})
    assert "replicas" not in objects.one("Deployment")["spec"]


def test_an_existing_claim_is_used_and_no_other_is_made():
    objects = render({"store": {"kind": "shared", "existingClaim": "tables"}})
    assert objects.pod["volumes"][0]["persistentVolumeClaim"]["claimName"] == "tables"
    assert not objects.of("PersistentVolumeClaim")


@pytest.mark.parametrize("read_only", [False, True])
def test_a_claim_is_attached_and_mounted_read_only_on_request(read_only):
    store = {"kind": "shared", "existingClaim": "tables", "readOnly": read_only}
    pod = render({"store": store}).pod
    (volume,), (mount,) = pod["volumes"], pod["containers"][0]["volumeMounts"]
    assert volume["persistentVolumeClaim"].get("readOnly", False) is read_only
    assert mount["readOnly"] is read_only


def test_large_integers_stay_integers():
    objects = render({"warm": [TABLE], "server": {"maxStreams": 1_000_000}})
    assert flags_of(objects)["--max-streams"] == "1000000"
    text = objects.one("ConfigMap")["data"]["warm.json"]
    assert json.loads(text, parse_float=str) == [TABLE]


def test_other_warm_tables_replace_the_pods():
    first, second = (
        render({"warm": tables}).one("Deployment")["spec"]["template"]
        for tables in ([TABLE], [{**TABLE, "dtype": "DTYPE_FLOAT16"}])
    )
    assert first != second


@pytest.mark.parametrize("http", [{}, None])
def test_http_is_off_by_default(http):
    objects = render({"http": http, "server": {"port": 8080}})
    assert "--http-listen" not in flags_of(objects)
    assert "http" not in str([item["spec"]["ports"] for item in objects.of("Service")])


@pytest.mark.parametrize(("secret", "name"), [("", "http"), ("server-tls", "https")])
def test_http_has_a_port_of_the_service_that_clients_may_reach(secret, name):
    objects = render({"http": {"enabled": True}, "tls": {"secretName": secret}})
    assert flags_of(objects)["--http-listen"] == "0.0.0.0:8080"
    ports = [port for item in objects.of("Service") for port in item["spec"]["ports"]]
    assert {"name": name, "port": 8080, "targetPort": "http"} in ports
    clients, monitoring = objects.one("NetworkPolicy")["spec"]["ingress"]
    assert {"port": 8080} in clients["ports"]
    assert {"port": 8080} not in monitoring["ports"]


def test_an_empty_list_of_peers_admits_no_one():
    policy = render({"networkPolicy": {"clients": []}}).one("NetworkPolicy")
    (rule,) = policy["spec"]["ingress"]
    assert rule["ports"] == [{"port": 9464}]
    assert rule["from"]


def test_replicas_may_open_only_the_connections_that_are_listed():
    closed = render({}).one("NetworkPolicy")["spec"]
    assert "Egress" in closed["policyTypes"] and "egress" not in closed
    rules = [{"to": [{"podSelector": {}}], "ports": [{"port": 53, "protocol": "UDP"}]}]
    opened = render({"networkPolicy": {"egress": rules}}).one("NetworkPolicy")["spec"]
    assert opened == {**closed, "egress": rules}


def egress_ports(objects):
    rules = objects.one("NetworkPolicy")["spec"]["egress"]
    return [([port["port"] for port in rule["ports"]], "to" in rule) for rule in rules]


def test_a_bucket_needs_no_volume_and_opens_only_its_port_and_dns():
    objects = render(BUCKET)
    (container,) = objects.pod["containers"]
    assert flags_of(objects)["--store"] == "s3://tables/posenc"
    assert container["envFrom"] == [{"secretRef": {"name": "bucket"}}]
    assert {"name": "AWS_ENDPOINT_URL", "value": "http://objects:8333"} in container[
        "env"
    ]
    assert not objects.of("PersistentVolumeClaim") + objects.of("ServiceAccount")
    assert egress_ports(objects) == [([53, 53], False), ([8333], False)]

    s3 = {
        **BUCKET["store"]["s3"],
        "endpoint": "http://objects",
        "peers": [{"podSelector": {}}],
    }
    narrow = render({"store": {"kind": "s3", "s3": s3}})
    assert egress_ports(narrow) == [([53, 53], False), ([80], True)]


def test_an_identity_gets_its_account_and_may_be_exchanged():
    objects = render(BUCKET_WITH_IDENTITY)
    account = objects.one("ServiceAccount")["metadata"]
    assert account["annotations"] == ROLE
    assert objects.pod["serviceAccountName"] == account["name"]
    assert egress_ports(objects) == [([53, 53], False), ([443], False), ([80], True)]
    own = render({**BUCKET_WITH_IDENTITY, "serviceAccount": {"name": "trainer"}})
    assert own.pod["serviceAccountName"] == "trainer" and not own.of("ServiceAccount")


def test_values_saved_before_there_were_buckets_render_the_same():
    assert render({"store": {"s3": None}, "serviceAccount": None}) == render({})


def test_the_service_monitor_scrapes_each_replica_once():
    objects = render({"serviceMonitor": {"enabled": True}})
    monitor = objects.one("ServiceMonitor")["spec"]
    (endpoint,) = monitor["endpoints"]
    scraped = [
        port["port"]
        for service in objects.of("Service")
        if monitor["selector"]["matchLabels"].items()
        <= service["metadata"]["labels"].items()
        for port in service["spec"]["ports"]
        if port["name"] == endpoint["port"]
    ]
    assert scraped == [9464]


def test_the_longest_release_name_gives_valid_and_distinct_services():
    names = {item["metadata"]["name"] for item in render({}, "a" * 53).of("Service")}
    assert len(names) == 2
    assert all(re.fullmatch("[a-z][-a-z]{0,61}[a-z]", name) for name in names)


def test_the_chart_has_the_version_of_the_programs():
    project = (ROOT / "CMakeLists.txt").read_text()
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert f"project(posenc VERSION {chart['appVersion']} " in project
