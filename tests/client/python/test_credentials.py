"""TLS, mutual TLS and tokens, against the real server."""

import copy
import pickle
import traceback

import posenc
import pytest
from certificates import Authority, server_flags
from expected import normal

pytestmark = pytest.mark.usefixtures("each_grpc")

READ, WRITE = "r3ad-" + "a" * 24, "wr1te-" + "b" * 24


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def guarded(start_server, tmp_path):
    (tmp_path / "tokens").write_text(f"read {READ}\nwrite {WRITE}\n")
    return start_server("--token-file", tmp_path / "tokens")


def works(server, **options):
    with posenc.Client(server.address, cache_dir=False, **options) as client:
        return client.table(posenc.Sinusoidal(2), range(1)).tolist() == [[0, 1]]


def assert_unreachable(server, **options):
    with pytest.raises(posenc.UnavailableError, match=f"{server.address}.* TLS"):
        works(server, connect_timeout=0.5, **options)


def test_tls_checks_the_server_s_certificate(start_server, authority, tmp_path):
    identity = authority.issue("server", hosts="DNS:posenc.test")
    server = start_server(*server_flags(identity))
    ca, stranger = authority.certificate, Authority(tmp_path, "stranger").certificate
    assert works(server, tls=posenc.TLS(ca=ca, server_name="posenc.test"))
    assert_unreachable(server, tls=posenc.TLS(ca=ca))
    assert_unreachable(server, tls=posenc.TLS(ca=stranger, server_name="posenc.test"))
    assert_unreachable(server)


def test_tls_alone_means_the_system_s_roots(start_server, authority, monkeypatch):
    server = start_server(*server_flags(authority.issue("server")))
    assert_unreachable(server, tls=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.certificate))
    assert works(server, tls=True)
    monkeypatch.setenv("POSENC_TLS", "true")
    assert works(server)


def test_mutual_tls_comes_from_the_environment_and_survives_pickling(
    start_server, authority, monkeypatch
):
    flags = server_flags(authority.issue("server"))
    server = start_server(*flags, "--tls-client-ca", authority.certificate)
    monkeypatch.setenv("POSENC_TLS_CA", str(authority.certificate))
    assert_unreachable(server)
    identity = authority.issue("client")
    monkeypatch.setenv("POSENC_TLS_CLIENT_CERT", str(identity.certificate))
    with pytest.raises(posenc.InvalidArgumentError, match="only one is set"):
        works(server)
    monkeypatch.setenv("POSENC_TLS_CLIENT_KEY", str(identity.key))
    pickled = pickle.dumps(posenc.Client(server.address))
    assert b"PRIVATE KEY" not in pickled
    monkeypatch.delenv("POSENC_TLS_CLIENT_KEY")
    with pickle.loads(pickled) as client:
        assert client.server_info().version


@pytest.mark.parametrize("name", ["TLS", "TLS_CA", "TLS_SERVER_NAME"])
def test_asking_for_tls_never_gives_plain_text(server, authority, monkeypatch, name):
    values = {"TLS": "true", "TLS_CA": authority.certificate, "TLS_SERVER_NAME": "a"}
    monkeypatch.setenv(f"POSENC_{name}", "")
    assert works(server)
    monkeypatch.setenv(f"POSENC_{name}", str(values[name]))
    assert_unreachable(server)
    assert works(server, tls=False)


def test_settings_that_cannot_work_are_named(server, authority, tmp_path, monkeypatch):
    for options, message in [
        (
            {"tls": posenc.TLS(ca=tmp_path / "absent")},
            "cannot read the CA file .*absent",
        ),
        ({"tls": posenc.TLS(ca=authority.key)}, "holds no certificate"),
        ({"tls": "yes"}, "use True, False or posenc.TLS"),
        ({"token_file": tmp_path / "absent"}, "cannot read token_file"),
        ({"timeout": 0}, "timeout is 0"),
        ({"cache_size": "4GiB"}, "cache_size is '4GiB'"),
        ({"store_dir": tmp_path}, "has its own store"),
    ]:
        with pytest.raises(posenc.InvalidArgumentError, match=message):
            works(server, **options)
    with pytest.raises(posenc.InvalidArgumentError, match="client_key is not a path"):
        posenc.TLS(client_cert="a.crt", client_key=authority.key.read_text())
    with pytest.raises(posenc.InvalidArgumentError, match="just HOST:PORT"):
        posenc.Client(f"https://{server.address}")
    monkeypatch.setenv("POSENC_TLS", "ture")
    with pytest.raises(posenc.InvalidArgumentError, match="'ture'; use true or false"):
        works(server)


def test_a_token_comes_from_the_argument_a_file_or_the_variable(
    guarded, tmp_path, monkeypatch
):
    with pytest.raises(posenc.UnauthenticatedError, match="has no token"):
        works(guarded)
    monkeypatch.setenv("POSENC_TOKEN", READ + "\n")
    assert works(guarded)
    monkeypatch.setenv("POSENC_TOKEN", "stale")
    assert works(guarded, token=READ)

    file = tmp_path / "token"
    file.write_text(READ + "\r\n", encoding="utf-8-sig")
    with posenc.Client(guarded.address, token_file=file) as client:
        with pytest.raises(posenc.PermissionDeniedError):
            client.store.publish("model", normal(2000, 512))
        file.write_text(WRITE)
        assert client.store.publish("model", normal(2, 2)).version == 1
    refused = guarded.metrics()['posenc_refusals_total{reason="permission_denied"}']
    assert refused == 1  # It was not retried.


def test_a_token_is_never_pickled_or_shown(guarded, capfd, caplog):
    with posenc.Client(guarded.address, token=READ) as client:
        assert copy.deepcopy(client).server_info().version
        pickled = pickle.dumps([client, client.store])
        shown = [repr(client), repr(vars(client)), pickled.decode("latin-1")]
    with pickle.loads(pickled)[0] as twin, pytest.raises(posenc.UnauthenticatedError):
        twin.server_info()
    for wrong in (READ + "x", READ + "\nmore", READ + "é", READ.encode()):
        with pytest.raises(posenc.Error) as caught:
            works(guarded, token=wrong)
        shown += traceback.format_exception(caught.value)
    assert READ not in "".join([*shown, *capfd.readouterr(), caplog.text])
