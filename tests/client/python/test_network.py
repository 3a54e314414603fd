"""DNS outages and proxies, for the package and, through `posenc`, the C++ client."""

import gc
import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import posenc
import pytest
from expected import assert_rounded, connections_to, sinusoids
from network import NAME, Dns, Proxy
from programs import eventually

pytestmark = pytest.mark.usefixtures("each_grpc")

WIDE = posenc.Sinusoidal(512)
TABLE = ("table", "--dim", 2, "--length", 2)
VARIABLES = ("grpc_proxy", "https_proxy", "http_proxy")


@pytest.fixture
def dns():
    with Dns() as dns:
        yield dns


@pytest.fixture
def proxy():
    with Proxy() as proxy:
        yield proxy


@pytest.fixture(autouse=True)
def set_variable(monkeypatch, cli):
    """Sets one for both clients, which start with no proxy."""
    for name in [name for name in os.environ if name.endswith("_proxy")]:
        monkeypatch.delenv(name)
        del cli.env[name]

    def set_variable(name, value):
        monkeypatch.setenv(name, value)
        cli.env[name] = value

    return set_variable


def test_a_client_looks_its_name_up_again_after_an_outage(server, dns):
    # gRPC alone makes its sixth lookup after 16 s.
    dns.refusals = 5
    with posenc.Client(dns.target(server.address), connect_timeout=10) as client:
        assert client.server_info().limits
    assert dns.refusals == 0


def test_the_cpp_client_looks_its_name_up_again_after_an_outage(server, dns, cli):
    # gRPC alone makes its fifth lookup after 9 s, and the client gives up after 5.
    dns.refusals = 4
    assert "0.841471" in cli(*TABLE, "--server", dns.target(server.address))
    assert dns.refusals == 0


def test_a_stream_follows_its_name_to_a_new_address(start_server, server, dns):
    port = server.address.rpartition(":")[2]
    with posenc.Client(dns.target(server.address), resume_timeout=10) as client:
        stream = client.iter_table(WIDE, range(2**15))
        dns.ip, dns.refusals = "127.0.0.2", 5
        server.kill()
        start_server(listen=f"127.0.0.2:{port}")
        column = np.concatenate([piece[:, 0].copy() for piece in stream])
        assert_rounded(column, np.sin(np.arange(2**15)))
        del stream
        eventually(lambda: gc.collect() >= 0 and connections_to(server) == 1)
    eventually(lambda: connections_to(server) == 0)


def test_a_stream_on_a_draining_replica_outlives_its_channel(start_server, dns):
    old = start_server("--drain-delay", "0s", "--drain-timeout", "60s")
    port = old.address.rpartition(":")[2]
    with posenc.Client(dns.target(old.address), cache_dir=False) as client:
        stream = client.iter_table(WIDE, range(2**15))
        dns.ip, dns.refusals = "127.0.0.2", 2
        new = start_server(listen=f"127.0.0.2:{port}")
        old.process.terminate()
        eventually(lambda: client.server_info().cache.blocks_built == 0)
        gc.collect()
        assert sum(map(len, stream)) == 2**15
    with posenc.Client(new.address) as direct:
        assert direct.server_info().cache.blocks_built == 0


def test_closing_a_client_ends_its_wait_for_a_name(server, dns):
    dns.refusals = 1000
    client = posenc.Client(dns.target(server.address), connect_timeout=math.inf)
    with ThreadPoolExecutor() as pool, client:
        call = pool.submit(client.server_info)
        eventually(lambda: dns.refusals <= 998)
        client.close()
        with pytest.raises(posenc.FailedPreconditionError, match="client is closed"):
            call.result(30)


@pytest.mark.parametrize(
    ("variable", "address"),
    [
        *((variable, "127.0.0.1:{port}") for variable in VARIABLES),
        ("https_proxy", "localhost:{port}"),
        ("https_proxy", "0.0.0.0:{port}"),
        ("https_proxy", "[::ffff:127.0.0.1]:{port}"),
        ("https_proxy", "dns:///127.0.0.1:{port}"),
        ("https_proxy", "ipv4:127.0.0.1:{port},127.0.0.1:{port}"),
    ],
)
def test_loopback_bypasses_the_proxy(
    server, cli, proxy, set_variable, variable, address
):
    set_variable(variable, f"http://{proxy.address}")
    address = address.format(port=server.address.rpartition(":")[2])
    with posenc.Client(address, cache_dir=False) as client:
        assert_rounded(client.table(WIDE, range(2)), sinusoids(range(2), 512))
    if address.startswith("localhost"):  # Debian 12's c-ares leaks memory on it.
        cli.env["ASAN_OPTIONS"] = "detect_leaks=0"
    assert "0.841471" in cli(*TABLE, "--server", address)
    assert proxy.requests == []


def errors_of_both(cli, address):
    with (
        posenc.Client(address, connect_timeout=0.3) as client,
        pytest.raises(posenc.UnavailableError) as raised,
    ):
        client.server_info()
    printed = cli.fails(*TABLE, "--server", address, "--timeout", "300ms")
    return str(raised.value), printed


@pytest.mark.parametrize("variable", VARIABLES)
def test_an_error_names_the_proxy_but_not_its_password(
    cli, dns, proxy, set_variable, variable
):
    set_variable(variable, f"http://user:secret@{proxy.address}/")
    for error in errors_of_both(cli, dns.target(":50051")):
        error = error.replace('"', "'")
        assert f"{variable} sends calls through the proxy '{proxy.address}'" in error
        assert f"add '{NAME}' to no_proxy" in error
        assert "secret" not in error
    eventually(lambda: proxy.requests)
    assert proxy.requests[0].startswith(f"CONNECT {NAME}:50051 ")


@pytest.mark.parametrize(
    ("variable", "value"), [("no_proxy", "other,.invalid"), ("grpc_proxy", "")]
)
def test_an_error_names_no_proxy_that_is_not_used(
    cli, dns, proxy, set_variable, variable, value
):
    set_variable("https_proxy", f"http://{proxy.address}")
    set_variable(variable, value)
    dns.refusals = 1000
    for error in errors_of_both(cli, dns.target(":50051")):
        assert "through the proxy" not in error
    assert proxy.requests == []
