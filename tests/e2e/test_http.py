"""The routes of --http-listen. test_http_limits.py has what they refuse."""

import base64
import http.client
import json
import re
import struct

import numpy as np
import pytest
from checkpoints import random_rows, read_safetensors, save_safetensors
from figures import Figure
from http_calls import (
    FORM,
    GET_ROWS,
    JSON,
    Http,
    form_body,
    paper_table,
    saved,
    table_request,
)
from numpy.testing import assert_array_equal
from programs import ROOT

SPEC = {"spec": {"sinusoidal": {"dim": 64}}}
TABLE = paper_table(50, 64)
LATE = paper_table(50, 64, start=1)


@pytest.fixture
def web(posenc, start_server, tmp_path):
    # As in the image, there is nowhere to write a temporary file.
    posenc.env["TMPDIR"] = str(tmp_path / "missing")
    return Http(start_server("--http-listen", "127.0.0.1:0"))


def codes(answer):
    findings = answer.json().get("findings", [])
    return [each["code"].removeprefix("FINDING_CODE_").lower() for each in findings]


def test_http_is_off_unless_asked_for(start_server):
    assert "HTTP" not in start_server().log.read_text()
    assert "HTTP" not in start_server("--http-listen", "off").log.read_text()


def test_an_address_that_cannot_be_used_stops_the_start(posenc, web):
    taken = web.url.removeprefix("http://")
    for address, reason in [(taken, "in use"), ("8080", "HOST:PORT")]:
        message = posenc.fails_to_serve("--http-listen", address)
        assert "--http-listen: " in message
        assert reason in message


def test_every_file_of_the_explorer_is_served_as_it_is(web):
    static = ROOT / "client/web/static"
    types = {".html": "html", ".js": "javascript", ".css": "css", ".svg": "svg"}
    files = [path for path in static.rglob("*") if path.suffix in types]
    for path in files:
        answer = web.request("GET", f"/{path.relative_to(static)}")
        assert answer.ok() == path.read_bytes()
        assert types[path.suffix] in answer.headers["Content-Type"]

    page = web.request("GET", "/?x=1", headers={"Accept-Encoding": "gzip, br"})
    assert page.ok() == (static / "index.html").read_bytes()
    policy = page.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'; script-src 'self'; style-src 'self';")
    assert "unsafe" not in policy
    assert page.headers["X-Content-Type-Options"] == "nosniff"
    head = web.request("HEAD", "/")
    assert (head.ok(), head.headers["Content-Length"]) == (b"", str(len(page.body)))


def test_get_rows_answers_in_proto_json(web):
    numbers = web.post(GET_ROWS, table_request(50, 64, as_numbers=True)).json()
    assert numbers["numbers"] == TABLE.ravel().tolist()
    assert numbers["header"]["tensor"] == {
        "dtype": "DTYPE_FLOAT32",
        "shape": ["50", "64"],
    }
    chunk = web.post(GET_ROWS, table_request(50, 64, asNumbers=False)).json()["chunk"]
    assert base64.b64decode(chunk["data"]) == TABLE.tobytes()


def test_the_largest_answer_of_get_rows_fits_the_smallest_server(start_server):
    web = Http(start_server("--http-listen", "127.0.0.1:0", "--memory", "64MiB"))
    answer = web.post(GET_ROWS, table_request(512, 512, asNumbers=True))
    assert answer.json()["numbers"] == paper_table(512, 512).ravel().tolist()


def test_get_rows_answers_in_binary_protobuf(web):
    def send(body):
        return web.request(
            "POST", GET_ROWS, body, {"Content-Type": "application/proto"}
        )

    # spec { sinusoidal { dim: 64 } } positions { range { length: 50 } }
    request = bytes.fromhex("0a040a020840 12040a021032")
    answer = send(request)
    assert answer.headers["Content-Type"] == "application/proto"
    assert answer.ok().endswith(TABLE.tobytes())
    assert "99" in send(request + b"\x98\x06\x01").error(400, "invalid_argument")
    assert "not a valid" in send(b"\xff").error(400, "invalid_argument")


def test_just_the_unary_methods_that_only_read_are_served(web, tmp_path):
    writers = {"CreateTable", "PublishTable", "ResizeTable", "DeleteVersion"}
    served = set()
    for path in (ROOT / "proto/posenc/v1").glob("*_service.proto"):
        text = path.read_text()
        service = re.search(r"^service (\w+)", text, re.MULTILINE)[1]
        for name, types in re.findall(r"^  rpc (\w+)([^;]*);", text, re.MULTILINE):
            answer = web.post(f"/posenc.v1.{service}/{name}", {})
            if name in writers or "stream " in types:
                assert "use gRPC" in answer.error(501, "unimplemented")
            else:
                assert answer.status in (200, 400), answer
                served.add(name)
    assert served >= {"GetRows", "Describe", "ResolveModel", "ListVersions"}
    assert not (tmp_path / "data/posenc/tables").exists()


def test_errors_have_connect_s_codes_and_statuses(web):
    def refused(message, path=GET_ROWS):
        return web.post(path, message).error(400, "invalid_argument")

    assert "dim" in refused(table_request(5, -1))
    assert "colour" in refused(table_request(5, 4, colour="red"))
    assert "colour" in refused(table_request(5, 4, colour="red"), "/v1/table")
    assert "DTYPE_FLOAT8" in refused(table_request(5, 4, dtype="DTYPE_FLOAT8"))
    broken = web.request("POST", GET_ROWS, '{\n"spec": }', JSON)
    assert "line 2" in broken.error(400, "invalid_argument")
    missing = {"spec": {"learned": {"name": "absent"}}}
    assert "absent" in web.post("/v1/table", missing).error(404, "not_found")
    for path in ["/posenc.v1.EncodingService/Nothing", "/../CMakeLists.txt", "/%ff%0a"]:
        assert "/v1/table" in web.post(path, {}).error(404, "unimplemented")
    for method in ["GET", "PUT", "DELETE", "OPTIONS"]:
        answer = web.request(method, "/v1/table", "{}")
        assert method in answer.error(405, "unimplemented")
        assert answer.headers["Allow"] == "POST"


def test_connect_s_headers_are_checked(web):
    def send(name, value):
        return web.post(GET_ROWS, table_request(5, 4), {name: value})

    send("Content-Type", "Application/JSON; charset=utf-8").ok()
    send("Connect-Protocol-Version", "1").ok()
    send("Connect-Timeout-Ms", "600000").ok()
    form = send("Content-Type", "application/x-www-form-urlencoded")
    assert "curl --json" in form.error(415, "invalid_argument")
    send("Connect-Protocol-Version", "2").error(400, "invalid_argument")
    send("Connect-Timeout-Ms", "-1").error(400, "invalid_argument")
    send("Connect-Timeout-Ms", "0").error(504, "deadline_exceeded")
    assert "identity" in send("Content-Encoding", "gzip").error(501, "unimplemented")


def test_a_deadline_ends_long_work(web):
    header = json.dumps(table_request(2**24, 256))
    answer = web.request("POST", "/v1/plot", header, {"Connect-Timeout-Ms": "50"})
    answer.error(504, "deadline_exceeded")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_may_be_as_windows_saves_it(web, encoding):
    body = json.dumps(table_request(50, 64), indent=1).replace("\n", "\r\n")
    assert_array_equal(
        web.request("POST", "/v1/table", body.encode(encoding)).array(), TABLE
    )


def test_a_table_of_many_chunks_is_one_npy_file(web):
    # Neither of these may change the answer.
    headers = {"Range": "bytes=0-9", "Accept-Encoding": "gzip, br"}
    for _ in ("computed", "cached"):
        answer = web.post("/v1/table", table_request(3000, 256), headers)
        assert_array_equal(answer.array(), paper_table(3000, 256))
    assert web.post("/v1/table", table_request(0, 4)).array().shape == (0, 4)


def test_a_long_body_may_have_curl_s_default_type_and_come_in_chunks(web):
    positions = {"integers": {"values": [*range(50)] * 400}}
    body = json.dumps({**SPEC, "positions": positions}).encode()
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    for sent in (body, iter([body[:7], body[7:]])):
        answer = web.request("POST", "/v1/table", sent, headers)
        assert_array_equal(answer.array(), np.tile(TABLE, (400, 1)))


def test_safetensors_is_the_file_that_the_cli_writes(web, posenc, tmp_path):
    request = table_request(50, 64, dtype="DTYPE_BFLOAT16")
    posenc(*"table --dim 64 --length 50 --dtype bfloat16 -o t.safetensors".split())
    file = web.post("/v1/table?format=safetensors", request).ok()
    assert file == (tmp_path / "t.safetensors").read_bytes()
    (size,) = struct.unpack_from("<Q", file)
    bits = np.frombuffer(file[8 + size :], "<u2").astype("<u4") << 16
    assert np.abs(bits.view("<f4") - TABLE.ravel()).max() <= 2**-9

    for path in ["/v1/table", "/v1/table?format=csv", "/v1/table?fromat=npy"]:
        message = web.post(path, request).error(400, "invalid_argument")
        assert "?format=safetensors" in message


def test_one_connection_takes_many_requests(web):
    connection = http.client.HTTPConnection(*web.address, timeout=60)
    connection.connect()
    first = connection.sock
    for length in range(1, 12):
        connection.request("POST", "/v1/table", json.dumps(table_request(length, 64)))
        assert connection.getresponse().read().endswith(TABLE[:length].tobytes())
    assert connection.sock is first
    connection.close()


def test_encode_adds_the_table_to_a_file_of_many_chunks(web, tmp_path):
    x = random_rows(300, 50, 64)
    header = {**SPEC, "scale": 2}
    answer = web.upload("/v1/encode", file=x, header=header)
    assert_array_equal(answer.array(), x * 2 + TABLE)

    body = form_body([("header", header), ("file", x)])
    chunks = (body[at : at + 70001] for at in range(0, len(body), 70001))
    file = web.request("POST", "/v1/encode?format=safetensors", chunks, FORM).ok()
    (tmp_path / "y.safetensors").write_bytes(file)
    assert file.endswith((x * 2 + TABLE).tobytes())
    assert "embeddings" in read_safetensors(tmp_path / "y.safetensors")[0]


@pytest.mark.parametrize("form", ["column-major", "npz", "csv"])
def test_files_that_need_scratch_space_need_no_disk(web, form):
    # Each is past the size that the CLI keeps in memory.
    rows = 200 if form == "csv" else 2800
    x = np.tile(random_rows(1, 50, 64), (rows, 1, 1))
    file = {
        "column-major": lambda: np.asfortranarray(x),
        "npz": lambda: saved(np.savez, x=x),
        "csv": lambda: saved(np.savetxt, x[0], "%.9g") * rows,
    }[form]()
    answer = web.upload("/v1/encode", header=SPEC, file=file, shape="-1x50x64")
    assert_array_equal(answer.array(), x + TABLE)


def test_diagnose_reads_each_format(web, tmp_path):
    save_safetensors(tmp_path / "two", {"good": TABLE, "late": LATE})
    two = (tmp_path / "two").read_bytes()
    for parts in [
        {"file": LATE},
        {"file": saved(np.savez_compressed, late=LATE)},
        {"file": saved(np.savetxt, LATE, "%.4f", ",")},
        {"file": two, "tensor": "late"},
        {"file": LATE.tobytes(), "shape": "50x64", "dtype": "float32"},
        {"file": LATE.tobytes(), "shape": "(50, 64)", "dtype": "float32"},
    ]:
        answer = web.upload("/v1/diagnose", header=SPEC, **parts)
        assert codes(answer)[0] == "position_offset"
    rounded = web.upload("/v1/diagnose", file=saved(np.savetxt, TABLE, "%.4f"))
    assert rounded.json()["verdict"] == "VERDICT_OK"


def test_diagnose_takes_the_cli_s_other_files(web):
    def verdict(**parts):
        return web.upload("/v1/diagnose", **parts).json()["verdict"]

    x = random_rows(50, 64)
    assert verdict(file=TABLE, against=TABLE) == "VERDICT_OK"
    assert verdict(file=LATE, against=TABLE) == "VERDICT_FAULT"
    assert verdict(file=x + TABLE, before=x, header=SPEC) == "VERDICT_OK"
    assert verdict(file=x + 2 * TABLE, before=x, header=SPEC) == "VERDICT_FAULT"
    assert verdict(file=x + LATE, before=x, table=LATE) == "VERDICT_OK"

    rope = {"spec": {"rotary": {"headDim": 64, "pairing": "PAIRING_HALF"}}}
    sines, cosines = TABLE[:, 0::2], TABLE[:, 1::2]
    assert verdict(header=rope, file=cosines, sines=sines) == "VERDICT_OK"
    for sign, expected in [(1, "VERDICT_OK"), (-1, "VERDICT_FAULT")]:
        both = saved(np.savez, freqs_sin=sign * sines, freqs_cos=cosines)
        assert verdict(header=rope, file=both) == expected


def test_what_a_reader_guessed_is_in_a_header(web):
    text = "a,b\n1,\n3,4\n"
    answer = web.upload("/v1/plot", file=("größe.csv", text))
    (note,) = json.loads(answer.headers["Posenc-Notes"])
    assert note == '"größe.csv": line 2, column 2 is empty and was read as nan'


def test_plot_draws_what_the_cli_draws(web, posenc, tmp_path):
    np.save(tmp_path / "t.npy", TABLE)
    posenc(*"plot t.npy --kind similarity -o file.svg".split())
    posenc(*"plot --dim 64 --length 50 -o spec.svg".split())
    header = {"kind": "PLOT_KIND_SIMILARITY"}
    answer = web.upload("/v1/plot", header=header, file=("t.npy", TABLE))
    assert answer.headers["Content-Type"] == "image/svg+xml"
    assert answer.ok() == (tmp_path / "file.svg").read_bytes()
    expected = (tmp_path / "spec.svg").read_bytes()
    assert web.post("/v1/plot", table_request(50, 64)).ok() == expected
    assert web.upload("/v1/plot", header=table_request(50, 64)).ok() == expected


def test_a_file_s_name_stays_text_in_a_plot(web, tmp_path):
    answer = web.upload("/v1/plot", file=("<script>a&b.npy", TABLE))
    (tmp_path / "out.svg").write_bytes(answer.ok())
    assert "<script>a&b.npy" in "".join(Figure(tmp_path / "out.svg").root.itertext())


@pytest.mark.parametrize(
    ("path", "parts", "advice"),
    [
        ("diagnose", [("header", SPEC)], "curl -F file=@"),
        ("diagnose", [("file", "@table.npy")], '"file": '),
        ("diagnose", [("file", ("t.npy", b""))], '"t.npy": '),
        ("diagnose", [("file", ("t.npy", saved(np.save, TABLE)[:999]))], '"t.npy": '),
        ("diagnose", [("file", TABLE), ("file", TABLE)], "two parts called file"),
        ("diagnose", [("flie", TABLE)], '"flie"; /v1/diagnose takes header, file'),
        ("diagnose", [("file", TABLE), ("before-shape", "5")], "the part before"),
        ("diagnose", [("file", TABLE), ("shape", "wide")], "one like 50x64"),
        ("diagnose", [("file", TABLE), ("header", "{")], "header: "),
        ("diagnose", [("file", TABLE), ("header", {"dumps": [{}]})], "dumps is set"),
        (
            "diagnose",
            [("file", TABLE), ("against", saved(np.savez, a=TABLE, b=TABLE))],
            "choose one with the field against-tensor",
        ),
        ("plot", [("file", TABLE), ("against", TABLE)], '"against"'),
        ("plot", [("file", np.ones(()))], "[positions, width]"),
        ("encode", [("file", TABLE)], "spec"),
        ("encode", [("file", TABLE[:, :8]), ("header", SPEC)], "64"),
        ("table", [("header", SPEC)], "takes no form"),
    ],
)
def test_a_wrong_form_is_explained(web, path, parts, advice):
    answer = web.request("POST", f"/v1/{path}", form_body(parts), FORM)
    assert advice in answer.error(400, "invalid_argument")


@pytest.mark.parametrize("path", ["/v1/diagnose", "/v1/encode", "/v1/plot"])
def test_a_file_that_is_not_in_a_form_is_explained(web, path):
    answer = web.request("POST", path, saved(np.save, TABLE))
    assert "curl -F file=@" in answer.error(400, "invalid_argument")


def test_a_form_that_is_cut_short_is_refused(web):
    body = form_body([("file", saved(np.savetxt, TABLE))])
    answer = web.request("POST", "/v1/diagnose", body[: len(body) // 2], FORM)
    assert "multipart" in answer.error(400, "invalid_argument")


def test_calls_are_in_the_server_s_log_and_metrics(web):
    good = web.post("/v1/table", table_request(50, 64)).ok()
    bad = web.post(GET_ROWS, table_request(5, -1), {"X-Request-Id": "mine-1"})
    assert bad.headers["X-Request-Id"] == "mine-1"
    web.server.wait_for_log(r"\[mine-1\] GetRows from ipv4:127.0.0.1:\d+: .*INVALID")
    metrics = web.server.metrics()
    assert metrics['posenc_calls_total{code="OK",method="GetTable"}'] == 1
    assert metrics['posenc_calls_total{code="INVALID_ARGUMENT",method="GetRows"}'] == 1
    assert metrics['posenc_sent_bytes_total{method="GetTable"}'] == len(good)
