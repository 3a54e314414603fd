"""The Compose file's two services, and the dashboard's queries on what they scrape."""

import contextlib
import json
import re
import shutil
import subprocess
import urllib.parse
from pathlib import Path

import pytest
from container import Container
from processes import (
    CREATE_TABLE,
    SMALL_TABLE,
    assert_is_small_table,
    assert_serves_the_explorer,
    get,
)
from programs import BIN_DIR, ROOT, Posenc

DASHBOARD = json.loads((ROOT / "deploy" / "dashboard.json").read_text())
QUERIES = {
    f"{panel['title']} {target['refId']}": target
    for panel in DASHBOARD["panels"]
    for target in panel["targets"]
}
SERVER = ("--server", "127.0.0.1:50051")


@pytest.fixture(scope="module")
def services():
    """The services, as Compose reads them."""
    file = ROOT / "deploy" / "compose.yaml"
    command = ["docker-compose", "--file", file, "config", "--format", "json"]
    return json.loads(subprocess.check_output(command))["services"]


def start(service, program, directory, hosts, image_env):
    mounts = []
    for volume in service["volumes"]:
        # A named volume's source is a name, and any other's an absolute path.
        source = directory / volume["source"]
        if volume["type"] == "volume":
            source.mkdir(parents=True)
        mounts.append((source, volume["target"], volume.get("read_only", False)))
    env = {**image_env, **service.get("environment", {})}
    command = [program, *(service.get("command") or [])]
    return Container(command, directory, env=env, mounts=mounts, hosts=hosts)


@pytest.fixture(scope="module")
def prometheus(services, tmp_path_factory):
    """Starts both services."""
    directory = tmp_path_factory.mktemp("compose")
    final_stage = (ROOT / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    image_env = dict(re.findall(r"\b([A-Z_]+)=(\S+)", final_stage))
    programs = {
        "posenc": (BIN_DIR / "posenc-server", image_env, "9464/readyz"),
        "prometheus": (shutil.which("prometheus"), {}, "9090/-/ready"),
    }
    with contextlib.ExitStack() as stack:
        for name, (program, env, page) in programs.items():
            container = start(services[name], program, directory / name, services, env)
            stack.enter_context(container)
            url = f"http://127.0.0.1:{page}"
            container.wait_until(lambda url=url: get(url)[0] == 200)
        yield container


def query(expression):
    for name, value in (
        ("$__rate_interval", "5m"),
        ("$job", ".+"),
        ("$instance", ".+"),
    ):
        expression = expression.replace(name, value)
    form = urllib.parse.urlencode({"query": expression})
    status, text = get(f"http://127.0.0.1:9090/api/v1/query?{form}")
    assert status == 200, text
    return json.loads(text)["data"]["result"]


@pytest.fixture(scope="module")
def scraped(prometheus, tmp_path_factory):
    """Makes good and bad calls until Prometheus has seen both kinds grow."""
    posenc = Posenc(tmp_path_factory.mktemp("calls"))

    def has_seen_calls():
        posenc(*SMALL_TABLE, *SERVER)
        posenc.fails("table", "--learned", "absent", *SERVER)
        return len(query("sum by (code) (rate(posenc_calls_total[5m])) > 0")) >= 2

    prometheus.wait_until(has_seen_calls)


def test_ports_are_published_on_loopback_alone(services):
    ports = [port for service in services.values() for port in service["ports"]]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_the_build_context_has_the_dockerfile(services):
    build = services["posenc"]["build"]
    assert Path(build["context"], build["dockerfile"]).is_file()


def test_the_server_serves_and_stores(prometheus, posenc):
    assert_is_small_table(posenc(*SMALL_TABLE, *SERVER))
    posenc(*CREATE_TABLE, *SERVER)
    assert "tiny" in posenc("store", "list", *SERVER)


def test_the_explorer_s_port_is_published(services, prometheus):
    assert 8080 in [port["target"] for port in services["posenc"]["ports"]]
    assert_serves_the_explorer("http://127.0.0.1:8080")


@pytest.mark.parametrize("target", QUERIES.values(), ids=QUERIES)
def test_each_query_of_the_dashboard_has_data_and_its_legends_labels(scraped, target):
    series = query(target["expr"])
    if "posenc_store_" in target["expr"]:
        assert not series  # This server has no bucket. tests/s3 checks the names.
        return
    assert any(item["value"][1] != "NaN" for item in series)
    labels = set(re.findall(r"{{(\w+)}}", target["legendFormat"]))
    assert all(labels <= item["metric"].keys() for item in series)


def test_the_dashboards_variables_have_values(scraped):
    for variable in DASHBOARD["templating"]["list"][1:]:
        call = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"])
        (series,) = query(call[1])
        assert series["metric"][call[2]]
