"""TLS, mutual TLS and tokens, between the real programs."""

import shutil
import socket
import ssl

import pytest
from certificates import Authority, openssl, server_flags
from programs import eventually

TABLE = ["table", "--dim", 2, "--length", 1]
ROW = "0.000000 1.000000"
BRIEFLY = ["--timeout", "1s"]


@pytest.fixture
def ca(tmp_path):
    return Authority(tmp_path)


def shown_certificate(server):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    host, port = server.address.split(":")
    with context.wrap_socket(socket.create_connection((host, int(port)))) as tls:
        return tls.getpeercert(binary_form=True)


def bytes_let_in(server):
    return server.metrics()['posenc_received_bytes_total{method="GetTable"}']


def der(identity):
    return ssl.PEM_cert_to_DER_cert(identity.certificate.read_text())


def test_tls_needs_the_right_ca_and_the_right_name(posenc, start_server, ca, tmp_path):
    server = start_server(*server_flags(ca.issue("server", "DNS:posenc.test")))
    call = [*TABLE, "--server", server.address]
    trust, name = ["--tls-ca", ca.certificate], ["--tls-server-name", "posenc.test"]
    stranger = Authority(tmp_path, "stranger").certificate
    for flags in ([], trust, name, ["--tls-ca", stranger, *name]):
        assert server.address in posenc.fails(*call, *flags, *BRIEFLY)
    assert bytes_let_in(server) == 0
    assert ROW in posenc(*call, *trust, *name)


def test_a_client_that_wants_tls_does_not_fall_back(posenc, start_server):
    posenc.env["POSENC_TLS"] = "true"
    server = start_server()
    # After a failed handshake, ASan sometimes reports a leak inside OpenSSL.
    posenc.env["ASAN_OPTIONS"] = "detect_leaks=0"
    posenc.fails(*TABLE, "--server", server.address, *BRIEFLY)
    assert bytes_let_in(server) == 0


def test_mutual_tls_lets_in_only_the_cas_clients(posenc, start_server, ca, tmp_path):
    server = start_server(
        *server_flags(ca.issue("server")), "--tls-client-ca", ca.certificate
    )
    posenc.env |= {"POSENC_SERVER": server.address, "POSENC_TLS_CA": ca.certificate}
    posenc.fails(*TABLE, *BRIEFLY)

    def become(identity):
        posenc.env["POSENC_TLS_CLIENT_CERT"] = identity.certificate
        posenc.env["POSENC_TLS_CLIENT_KEY"] = identity.key

    for identity in (
        Authority(tmp_path, "stranger").issue("client"),
        ca.issue("expired", years=(2020, 2021)),
    ):
        become(identity)
        posenc.fails(*TABLE, *BRIEFLY)
    assert bytes_let_in(server) == 0
    become(ca.issue("client"))
    assert ROW in posenc(*TABLE)


def test_a_new_certificate_is_taken_up_and_a_broken_one_is_not(
    posenc, start_server, ca
):
    live, second, third = ca.issue("live"), ca.issue("second"), ca.issue("third")
    server = start_server(*server_flags(live))
    first = der(live)
    assert shown_certificate(server) == first

    shutil.copy(second.certificate, live.certificate)
    server.wait_for_log("cannot reload.*not the key")
    assert shown_certificate(server) == first
    shutil.copy(second.key, live.key)
    eventually(lambda: shown_certificate(server) == der(second))

    shutil.copy(third.key, live.key)
    live.certificate.write_text(
        third.certificate.read_text() + ca.certificate.read_text()[:200]
    )
    server.wait_for_log("cannot reload.*not whole")
    live.certificate.unlink()
    server.wait_for_log("cannot reload.*no such file")
    assert shown_certificate(server) == der(second)
    assert ROW in posenc(*TABLE, "--server", server.address, "--tls-ca", ca.certificate)


def test_a_new_client_ca_shuts_out_the_old_ones_clients(
    posenc, start_server, ca, tmp_path
):
    old, new = Authority(tmp_path, "old"), Authority(tmp_path, "new")
    trusted = shutil.copy(old.certificate, tmp_path / "trusted.crt")
    server = start_server(*server_flags(ca.issue("server")), "--tls-client-ca", trusted)

    def call_as(authority):
        certificate, key = authority.issue("client")
        return [
            *[*TABLE, "--server", server.address, "--tls-ca", ca.certificate],
            *["--tls-client-cert", certificate, "--tls-client-key", key],
        ]

    assert ROW in posenc(*call_as(old))
    shutil.copy(new.certificate, trusted)
    server.wait_for_log("reloaded the certificate")
    assert ROW in posenc(*call_as(new))
    before = bytes_let_in(server)
    posenc.fails(*call_as(old), *BRIEFLY)
    assert bytes_let_in(server) == before


def test_a_certificate_that_cannot_work_stops_the_start(posenc, ca, tmp_path):
    good, other = ca.issue("good"), ca.issue("other")
    locked, empty = tmp_path / "locked.key", tmp_path / "empty.pem"
    openssl("pkey", "-in", good.key, "-aes128", "-passout", "pass:x", "-out", locked)
    empty.touch()
    for flags, cause in [
        (server_flags(good._replace(certificate="missing.crt")), "no such file"),
        (server_flags(good._replace(certificate=good.key)), "--tls-cert is not"),
        (server_flags(good._replace(key=other.key)), "not the key"),
        (server_flags(good._replace(key=locked)), "password"),
        (server_flags(ca.issue("expired", years=(2020, 2021))), "expired"),
        (server_flags(ca.issue("early", years=(2098, 2099))), "not valid yet"),
        ([*server_flags(good), "--tls-client-ca", empty], "--tls-client-ca is not"),
        (["--tls-cert", good.certificate], "needs both"),
        (["--tls-client-ca", ca.certificate], "without TLS"),
    ]:
        assert cause in posenc.fails_to_serve(*flags)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_work(posenc, start_server, ca, tmp_path, encoding):
    identity, tokens = ca.issue("server"), tmp_path / "tokens"
    tokens.write_text("read the-readers-token\n")
    for path in (*identity, tokens):
        path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    server = start_server(*server_flags(identity), "--token-file", tokens)
    posenc.env["POSENC_TOKEN"] = "the-readers-token\r\n"
    assert ROW in posenc(*TABLE, "--server", server.address, "--tls-ca", ca.certificate)


def test_tokens_give_their_rights_rotate_and_are_never_shown(
    posenc, start_server, tmp_path
):
    tokens = tmp_path / "tokens"
    tokens.write_text("read s3cret-and-lengthy-r\nwrite s3cret-and-lengthy-w\n")
    server = start_server("--token-file", tokens, "--log-level", "debug")
    posenc.env["POSENC_SERVER"] = server.address
    create = "store create --name t --length 4 --dim 2".split()
    said = []

    def refusal(token, call):
        posenc.env["POSENC_TOKEN"] = token
        said.append(posenc.fails(*call))
        return said[-1]

    assert "needs a token" in refusal("", TABLE)
    assert "not one of" in refusal("s3cret-and-lengthy-x", TABLE)
    assert "not ASCII" in refusal("s3cret-and-lengthy-é", TABLE)
    assert "may only read" in refusal("s3cret-and-lengthy-r", create)
    assert ROW in posenc(*TABLE)
    posenc.env["POSENC_TOKEN"] = "s3cret-and-lengthy-w"
    posenc(*create)

    tokens.write_text("s3cret-and-lengthy-new\n")
    server.wait_for_log("cannot reload.*line 1")
    assert ROW in posenc(*TABLE)
    tokens.write_text("read s3cret-and-lengthy-new\n")
    server.wait_for_log("reloaded the tokens")
    assert "not one of" in refusal("s3cret-and-lengthy-w", TABLE)
    posenc.env["POSENC_TOKEN"] = "s3cret-and-lengthy-new"
    assert ROW in posenc(*TABLE)

    assert server.metrics()['posenc_refusals_total{reason="permission_denied"}'] == 1
    for text in (*said, server.log.read_text(), server.get("/metrics")[1]):
        assert "s3cret" not in text
