"""HTTP has the server's tokens, TLS and limits, and stops with it."""

import contextlib
import http.client
import io
import json
import random
import re
import select
import shutil
import socket
import ssl
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
from certificates import Authority, server_flags
from checkpoints import random_rows
from http_calls import (
    FORM,
    GET_ROWS,
    JSON,
    Http,
    form_body,
    paper_table,
    read_answer,
    saved,
    table_request,
)
from numpy.testing import assert_array_equal
from programs import eventually

SMALL = table_request(5, 4)
HUGE = table_request(2**20, 1024)
TOKEN = "a-token-for-these-tests"
CHUNKED = {"Transfer-Encoding": "chunked"}


@pytest.fixture
def serve(start_server):
    return lambda *flags: Http(start_server("--http-listen", "127.0.0.1:0", *flags))


def assert_serves(web, headers=None):
    assert_array_equal(web.post("/v1/table", SMALL, headers).array(), paper_table(5, 4))


def refusals(web, reason):
    return web.server.metrics()[f'posenc_refusals_total{{reason="{reason}"}}']


def open_streams(web):
    return web.server.metrics()["posenc_open_streams"]


def has_answer(connection):
    return bool(select.select([connection], [], [], 0)[0])


def send_until_answered(connection, piece, limit_mib):
    """Returns the answer, which must come before that much has been sent."""
    for _ in range((limit_mib << 20) // len(piece)):
        if has_answer(connection):
            return read_answer(connection)
        connection.sendall(piece)
    pytest.fail("the server went on reading")


def test_on_loopback_no_other_site_can_use_the_port(serve):
    web = serve()
    port = web.address[1]
    for host in [f"localhost:{port}", "LOCALHOST:1", f"[::1]:{port}", "127.0.0.1"]:
        assert_serves(web, {"Host": host, "Origin": f"http://{host}"})
    for host in ["example.test", f"localhost.example.test:{port}", "127.0.0.1.x", ""]:
        answer = web.request("GET", "/", headers={"Host": host})
        assert web.url in answer.error(403, "permission_denied")
    for origin in ["http://example.test", "null", "http://127.0.0.1:1", web.url + "0"]:
        answer = web.post("/v1/table", SMALL, {"Origin": origin})
        assert origin in answer.error(403, "permission_denied")
        assert "Access-Control-Allow-Origin" not in answer.headers
    assert refusals(web, "permission_denied") == 8


def test_a_call_needs_a_token_but_the_page_does_not(serve, tmp_path):
    (tmp_path / "tokens").write_text(f"write {TOKEN}\n")
    web = serve("--token-file", "tokens")
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    web.request("GET", "/").ok()
    assert_serves(web, bearer)
    for path in [GET_ROWS, "/v1/table", "/v1/plot", "/v1/diagnose", "/v1/encode"]:
        # The body never comes.
        with web.begin(path, JSON | {"Content-Length": 100}) as connection:
            answer = read_answer(connection)
        assert "Authorization: Bearer" in answer.error(401, "unauthenticated")
        assert answer.headers["WWW-Authenticate"] == "Bearer"
    assert refusals(web, "unauthenticated") == 5
    delete = web.post("/posenc.v1.StoreService/DeleteVersion", {}, bearer)
    delete.error(501, "unimplemented")

    (tmp_path / "tokens").write_text(f"read {TOKEN[::-1]}\n")
    eventually(lambda: web.post("/v1/table", SMALL, bearer).status == 401)
    assert TOKEN not in web.server.log.read_text()


def trusting(authority, identity=None):
    context = ssl.create_default_context(cafile=authority.certificate)
    if identity:
        context.load_cert_chain(*identity)
    return context


def test_tls_serves_large_bodies_and_takes_a_new_certificate(serve, tmp_path):
    old, new = Authority(tmp_path, "old"), Authority(tmp_path, "new")
    identity = old.issue("server")
    web = serve(*server_flags(identity))
    assert web.url.startswith("https://")
    assert "https://" in web.post("/v1/table", SMALL).error(400, "invalid_argument")

    web.tls = trusting(old)
    x = random_rows(8000, 256)
    answer = web.upload(
        "/v1/encode", header={"spec": {"sinusoidal": {"dim": 256}}}, file=x
    )
    assert_array_equal(answer.array(), x + paper_table(8000, 256))

    for source, target in zip(new.issue("server"), identity, strict=True):
        shutil.copy(source, target)
    web.server.wait_for_log("reloaded the certificate")
    with pytest.raises(ssl.SSLCertVerificationError):
        assert_serves(web)
    web.tls = trusting(new)
    assert_serves(web, {"Origin": web.url})


def test_mutual_tls_takes_only_its_own_clients(serve, tmp_path):
    own, other = Authority(tmp_path, "own"), Authority(tmp_path, "other")
    web = serve(*server_flags(own.issue("server")), "--tls-client-ca", own.certificate)
    for identity in [None, other.issue("client")]:
        web.tls = trusting(own, identity)
        with pytest.raises((ssl.SSLError, ConnectionError)):
            web.request("GET", "/")
    web.tls = trusting(own, own.issue("client"))
    assert_serves(web)


@pytest.mark.parametrize(
    ("path", "headers", "size", "status", "limit"),
    [
        (GET_ROWS, JSON, 2**22 + 1, 429, "limit of 4 MiB"),
        ("/v1/table", JSON, 2**22 + 1, 413, "limit of 4 MiB"),
        ("/v1/diagnose", FORM, 2**40, 413, "limit of 1 GiB"),
        ("/v1/encode", FORM, 2**28, 413, "--memory"),
    ],
)
def test_a_body_past_the_limit_is_refused_before_it_is_sent(
    serve, path, headers, size, status, limit
):
    web = serve("--memory", "256MiB")
    headers = headers | {"Content-Length": size, "Expect": "100-continue"}
    with web.begin(path, headers) as connection:
        assert connection.recv(12, socket.MSG_PEEK) == f"HTTP/1.1 {status}".encode()
        assert limit in read_answer(connection).error(status, "resource_exhausted")
    assert refusals(web, "too_large") == 1


def test_a_body_is_asked_for_once_its_call_is_admitted(serve):
    body = json.dumps(SMALL).encode().ljust(2**22)
    headers = {"Content-Length": len(body), "Expect": "100-continue"}
    with serve().begin("/v1/table", headers) as connection:
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert_array_equal(read_answer(connection).array(), paper_table(5, 4))


def test_a_client_that_sends_all_before_it_reads_still_gets_the_error(serve):
    answer = serve().request("POST", "/v1/table", bytes(24 << 20))
    answer.error(413, "resource_exhausted")


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def test_an_endless_request_is_cut_off_within_the_memory_budget(serve):
    web = serve("--memory", "128MiB")
    text = b"1" * 65536
    part = form_body([("file", b"")]).split(b"\r\n\r\n")[0] + b"\r\n"
    for path, headers, start, piece, status in [
        ("/v1/table", CHUNKED, b"", chunk(text), 413),
        ("/v1/plot", FORM | CHUNKED, chunk(part + b"\r\n"), chunk(text), 413),
        # These never come to any data: a chunk's size, and a part's headers.
        ("/v1/table", CHUNKED, b"1;", text, 400),
        ("/v1/plot", FORM | CHUNKED, chunk(part), chunk(text), 400),
    ]:
        with web.begin(path, headers, start) as connection:
            assert send_until_answered(connection, piece, 256).status == status
    with web.connect() as connection:
        connection.sendall(b"GET / HTTP/1.1\r\n")
        answer = send_until_answered(connection, b"A: b\r\n" * 10000, 256)
        assert "64 KiB of headers" in answer.error(400, "invalid_argument")
    assert_serves(web)
    assert web.server.peak_resident_mib() < 128


def test_a_small_file_that_unpacks_past_the_budget_is_refused(serve):
    web = serve("--memory", "128MiB")
    file = saved(np.savez_compressed, np.zeros((2**17, 64), np.float32))
    answer = web.upload("/v1/plot", file=file)
    assert "--memory" in answer.error(413, "resource_exhausted")


def test_a_header_that_would_swell_past_the_budget_is_refused(serve):
    web = serve("--memory", "128MiB")
    tensor = {"dtype": "U8", "shape": [1] * 6_000_000, "data_offsets": [0, 1]}
    header = json.dumps({"t": tensor}, separators=(",", ":")).encode()
    file = len(header).to_bytes(8, "little") + header + b"1"
    answer = web.upload("/v1/plot", file=file)
    assert "--memory" in answer.error(413, "resource_exhausted")
    assert web.server.peak_resident_mib() < 128


# Past 65,535 members, an archive is Zip64. An extra field can have five bytes.
@pytest.mark.parametrize(
    ("members", "extra"),
    [(100_000, b""), (200, b"id\1\0x" * 12_000)],
    ids=["many members", "many fields"],
)
def test_a_zip_directory_that_would_swell_past_the_budget_is_refused(
    serve, members, extra
):
    web = serve("--memory", "128MiB")
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for number in range(members):
            archive.writestr(f"{number}.npy", b"")
            archive.filelist[-1].extra = extra
    answer = web.upload("/v1/plot", file=file.getvalue())
    assert "--memory" in answer.error(413, "resource_exhausted")
    # Only the directory counts, and not the arrays before it.
    file = saved(np.savez, small=np.eye(4), large=np.zeros(10**6))
    assert web.upload("/v1/plot", file=file, tensor="small").status == 200
    assert web.server.peak_resident_mib() < 128


@pytest.mark.parametrize(
    "headers",
    [
        {"Content-Length": "-1"},
        {"Content-Length": "5x"},
        {"Content-Length": "9" * 30},
        {"Content-Length": "2", "content-length": "3"},
        {"Content-Length": "2", **CHUNKED},
        {"Transfer-Encoding": "gzip"},
    ],
)
def test_a_body_of_unclear_size_is_refused(serve, headers):
    with serve().begin("/v1/table", headers, b"{}") as connection:
        read_answer(connection).error(400, "invalid_argument")
        assert connection.recv(1) == b""


def test_an_unread_body_is_never_taken_for_a_request(serve):
    body = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with serve().begin("/none", {"Content-Length": len(body)}, body) as connection:
        assert connection.makefile("rb").read().count(b"HTTP/1.1 ") == 1


def test_damaged_requests_get_an_answer_or_a_closed_connection(serve):
    web = serve("--stall-timeout", "100ms")
    form = form_body([("header", {"tolerance": 1}), ("file", ("t", paper_table(3, 4)))])
    head = "POST {} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {}\r\n{}\r\n\r\n"
    seeds = [
        head.format(path, kind["Content-Type"], size).encode() + sent
        for path, kind, body in [
            (GET_ROWS, JSON, json.dumps(SMALL).encode()),
            ("/v1/table?format=npy", JSON, json.dumps(SMALL).encode()),
            ("/v1/diagnose", FORM, form),
        ]
        for size, sent in [
            (f"Content-Length: {len(body)}", body),
            ("Transfer-Encoding: chunked", chunk(body) + chunk(b"")),
        ]
    ]
    draw, statuses = random.Random(0), set()
    for _ in range(600):
        request = bytearray(draw.choice(seeds))
        at = draw.randrange(len(request))
        request[at : at + draw.randrange(3)] = draw.randbytes(draw.randrange(3))
        with web.connect() as connection:
            # The blank lines end headers whose own end was damaged.
            connection.sendall(request + b"\r\n\r\n")
            statuses.add(connection.recv(12)[9:])
    assert {b"200", b"400", b"404"} <= statuses
    assert b"500" not in statuses
    assert_serves(web)
    eventually(lambda: open_streams(web) == 0)


def test_an_old_connection_is_told_to_close(serve):
    address = serve("--max-connection-age", "1s").address

    def is_last_request():
        connection.request("POST", "/v1/table", json.dumps(SMALL))
        response = connection.getresponse()
        assert response.read().endswith(paper_table(5, 4).tobytes())
        return response.headers["Connection"] == "close"

    with contextlib.closing(http.client.HTTPConnection(*address)) as connection:
        eventually(is_last_request)


def test_http_and_grpc_share_one_queue(serve, posenc):
    web = serve("--max-streams", 1, "--queue-timeout", "50ms", "--stall-timeout", "off")
    with web.begin_table(HUGE):
        eventually(lambda: open_streams(web) == 1)
        answer = web.post("/v1/table", SMALL)
        assert "overloaded" in answer.error(503, "unavailable")
        assert int(answer.headers["Retry-After"]) >= 1
        flags = f"--dim 4 --length 5 --timeout 1s --server {web.server.address}"
        posenc.fails("table", *flags.split())
        assert refusals(web, "queue_timeout") >= 2
        web.post(GET_ROWS, SMALL).ok()
    eventually(lambda: open_streams(web) == 0)
    assert_serves(web)


def test_a_reader_that_stalls_gives_way_and_gets_no_whole_file(serve):
    web = serve("--max-streams", 1, "--queue-timeout", "60s", "--stall-timeout", "3s")
    with web.begin_table(HUGE) as stalled:
        eventually(lambda: open_streams(web) == 1)
        assert_serves(web)
        assert refusals(web, "stalled") == 1
        with pytest.raises(http.client.IncompleteRead):
            read_answer(stalled)


def test_a_trickle_of_bytes_does_not_keep_a_call_open(serve):
    web = serve("--stall-timeout", "300ms")
    with web.begin("/v1/table", {"Content-Length": 1000}) as connection:
        for _ in range(999):
            if has_answer(connection):
                break
            connection.sendall(b" ")
            time.sleep(0.02)
        assert has_answer(connection)
        assert "has sent less than" in read_answer(connection).error(503, "unavailable")


def test_a_client_that_goes_away_cancels_its_work(serve):
    web = serve()
    body = json.dumps(table_request(2**24, 256)).encode()
    with web.begin("/v1/plot", {"Content-Length": len(body)}, body):
        eventually(lambda: open_streams(web) == 1)
    web.server.wait_for_log("Plot from .*CANCELLED")


def threads(web):
    status = Path(f"/proc/{web.server.process.pid}/status").read_text()
    return int(re.search(r"Threads:\s+(\d+)", status)[1])


def test_slow_headers_hold_a_bounded_number_of_threads_and_keep_nobody_out(serve):
    web = serve()
    before = threads(web)
    with contextlib.ExitStack() as stack:
        elsewhere = stack.enter_context(web.connect(source="127.0.0.2"))
        for _ in range(700):
            stack.enter_context(web.connect()).sendall(b"GET / HT")
        assert_serves(web)
        eventually(lambda: threads(web) < before + 470, seconds=5)
        elsewhere.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        read_answer(elsewhere).ok()
    eventually(lambda: threads(web) < before + 20)


def test_a_damaged_block_cuts_the_file_short(serve, posenc, tmp_path):
    np.save(tmp_path / "rows.npy", random_rows(4096, 256))
    posenc(*"store publish rows.npy --name rows --store store".split())
    (stored,) = (tmp_path / "store").rglob("*.safetensors")
    data = bytearray(stored.read_bytes())
    data[-(2**20) - 9] ^= 1
    stored.chmod(0o600)
    stored.write_bytes(data)
    web = serve("--store", "store")
    with pytest.raises(http.client.IncompleteRead):
        web.post("/v1/table", {"spec": {"learned": {"name": "rows"}}})
    web.server.wait_for_log("GetTable from .*DATA_LOSS")


def is_listening(web):
    with contextlib.suppress(ConnectionError), web.connect():
        return True
    return False


def test_sigterm_lets_a_download_finish(serve):
    web = serve("--drain-timeout", "100s")
    with web.connect() as idle, web.begin_table(table_request(2**17, 64)) as busy:
        eventually(lambda: open_streams(web) == 1)
        web.server.process.terminate()
        assert idle.recv(1) == b""
        assert not is_listening(web)
        table = read_answer(busy).array()
    assert_array_equal(table[-9:], paper_table(9, 64, start=2**17 - 9))
    assert web.server.process.wait(timeout=60) == 0


def test_the_drain_timeout_cuts_off_what_is_left(serve):
    web = serve("--drain-timeout", "100ms")
    with web.begin_table(HUGE) as busy, web.begin("/v1/table", CHUNKED):
        eventually(lambda: open_streams(web) == 2)
        busy.recv(1, socket.MSG_PEEK)
        web.server.process.terminate()
        assert web.server.process.wait(timeout=60) == 0
        with pytest.raises(http.client.IncompleteRead):
            read_answer(busy)
