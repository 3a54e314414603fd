"""Every method of the service, from a stock gRPC client."""

import base64
import json

import grpc
import numpy as np
import pytest
import xxhash

import formulas as f
from formulas import ENCODINGS, IDS, MASK, ROWS, TOKENS, TYPES, P, X, assert_close
from harness import PATIENCE, RELEASED, assert_has
from stock_client import METHODS, as_json, call, code_of, start

PAPER = {"sinusoidal": {"dim": 8}}
FOUR = {"range": {"length": 4}}
DTYPES = {1: "f4", 2: "f2", 3: "u2", 4: "f8", 5: "i4", 6: "i8"}


def info(array):
    return {"dtype": f"DTYPE_{array.dtype.name.upper()}", "shape": list(array.shape)}


def chunk(array, **fields):
    return {"data": base64.b64encode(array.tobytes()).decode(), **fields}


def tensor(responses):
    """Joins the chunks of an answer, and checks their checksums."""
    declared, data = responses[0].header.tensor, b""
    for part in (
        response.chunk for response in responses if response.HasField("chunk")
    ):
        assert part.checksum == xxhash.xxh3_64_intdigest(part.data)
        data += part.data
    return np.frombuffer(data, DTYPES[declared.dtype]).reshape(declared.shape)


def publication(name, tensors, **target):
    roles = {f"TENSOR_ROLE_{role.upper()}": rows for role, rows in tensors.items()}
    declared = [{"role": role, "info": info(rows)} for role, rows in roles.items()]
    header = {"target": {"name": name, **target}, "tensors": declared}
    chunks = [{"role": role, "chunk": chunk(rows)} for role, rows in roles.items()]
    return [{"header": header}, *chunks]


@pytest.fixture(scope="module")
def channel(server):
    with grpc.insecure_channel(server.address) as channel:
        tensors = {"position": ROWS, "token": TOKENS, "token_type": TYPES}
        call(channel, "PublishTable", *publication("words", tensors, request_id="id"))
        yield channel


@pytest.mark.parametrize("name", ENCODINGS)
def test_get_table_get_rows_and_describe(channel, name):
    (_, rows, first), released = ENCODINGS[name], RELEASED["encodings"][name]
    positions = {"range": {"start": first, "length": len(rows)}}
    request = {"spec": released["spec"], "positions": positions}
    for method in ("GetTable", "GetRows"):
        responses = call(channel, method, request)
        assert_close(tensor(responses), rows)
        assert_has(as_json(responses[0].header), released)
    [described] = call(channel, "Describe", {"spec": released["spec"]})
    assert_has(as_json(described.encoding), released)


def test_positions_dtypes_and_numbers(channel):
    request = {"spec": PAPER, "positions": {"integers": {"values": [7, -2]}}}
    table = tensor(call(channel, "GetTable", {**request, "dtype": "DTYPE_BFLOAT16"}))
    assert np.array_equal(table, f.bfloat16_bits(f.sinusoidal([7, -2])))
    request = {"spec": PAPER, "positions": {"reals": {"values": [0.5]}}}
    [rows] = call(channel, "GetRows", {**request, "as_numbers": True})
    assert_close(list(rows.numbers), f.sinusoidal(0.5))


def test_a_large_table_fits_default_limits_and_resumes(channel):
    request = {"spec": PAPER, "positions": {"range": {"length": 200_000}}}
    responses = call(channel, "GetTable", request)
    table = tensor(responses)
    assert_close(table, f.sinusoidal(np.arange(200_000)))
    resume = {"fingerprint": responses[0].header.fingerprint, "first_row": 199_990}
    _, *rest = call(channel, "GetTable", {**request, "resume": resume})
    assert rest[0].chunk.first_row == 199_990
    assert b"".join(part.chunk.data for part in rest) == table[-10:].tobytes()


def test_encode(channel):
    header = {"spec": PAPER, "input": info(X)}
    halves = [{"chunk": chunk(X[0])}, {"chunk": chunk(X[1], first_row=4)}]
    rotary = {"spec": RELEASED["encodings"]["rope"]["spec"], "seq_axis": 1}
    for fields, expected in [
        ({"mode": "ENCODE_MODE_ADD", "scale": 2}, 2 * X + f.sinusoidal()),
        ({"shared_positions": {"range": {"start": 5, "length": 4}}}, None),
        ({"sequence_starts": {"starts": [5, 5]}}, None),
        ({**rotary, "inverse": True}, f.rotate(X, f.rope(-P))),
    ]:
        responses = call(channel, "Encode", {"header": {**header, **fields}}, *halves)
        expected = X + f.sinusoidal(P + 5) if expected is None else expected
        assert_close(tensor(responses), expected)
    header["token_positions"] = info(IDS.ravel())
    body = {"chunk": chunk(X), "positions": chunk(IDS)}
    responses = call(channel, "Encode", {"header": header}, body)
    assert_close(tensor(responses), X + f.sinusoidal(IDS))


def test_embed(channel):
    inputs = {"tokens": IDS, "mask": MASK, "token_types": MASK}
    header = {name: info(array) for name, array in inputs.items()}
    header |= {"vocabulary": {"name": "words"}, "spec": PAPER, "scale": 2}
    header |= {"padding": "PADDING_COUNTED", "sequence_starts": [1, 1]}
    body = {name: chunk(array) for name, array in inputs.items()}
    responses = call(channel, "Embed", {"header": header}, body)
    assert_close(tensor(responses), 2 * TOKENS[IDS] + TYPES[MASK] + f.sinusoidal(P + 1))
    assert responses[0].header.vocabulary.version == 1


def test_build_positions(channel):
    requests = {"header": {"mask": info(MASK)}}, {"chunk": chunk(MASK)}
    ids = tensor(call(channel, "BuildPositions", *requests))
    assert ids.tolist() == [[0, 0, 0, 1], [0, 1, 2, 3]]
    header = {"segments": {"lengths": [3, 2]}, "offsets": [0, 7]}
    responses = call(channel, "BuildPositions", {"header": header})
    assert tensor(responses).tolist() == [0, 1, 2, 7, 8]
    assert list(responses[0].header.boundaries) == [0, 3, 5]


def test_resolve_model(channel):
    config = base64.b64encode(json.dumps(f.LLAMA).encode()).decode()
    [model] = call(channel, "ResolveModel", {"config_json": config})
    assert (model.model_type, model.max_length) == ("llama", 64)
    request = {"spec": as_json(model.spec), "positions": FOUR}
    assert_close(tensor(call(channel, "GetRows", request)), ENCODINGS["llama"].rows)


def test_store(channel):
    def rows_of(version):
        spec = {"learned": {"name": "t", "version": version.version}}
        return tensor(call(channel, "GetTable", {"spec": spec}))

    target = {"target": {"name": "t"}}
    creation = {**target, "role": "TENSOR_ROLE_POSITION", "rows": 3}
    [created] = call(channel, "CreateTable", {**creation, "normal": {"dim": 8}})
    assert_close(rows_of(created.version), f.normal(3, 8))
    requests = publication("t", {"position": ROWS}, if_latest=1, source="me")
    [published] = call(channel, "PublishTable", *requests)
    assert np.array_equal(rows_of(published.version), ROWS)
    [resized] = call(channel, "ResizeTable", {**target, "resampling": {"shape": [9]}})
    assert_close(rows_of(resized.version), f.enlarge(ROWS, 9))

    [found] = call(channel, "GetVersion", {"name": "t", "version": 2})
    assert (found.version.source, found.version.capacity) == ("me", 6)
    call(channel, "DeleteVersion", {"name": "t", "version": 2})
    [page] = call(channel, "ListVersions", {"name": "t", "page_size": 1})
    request = {"name": "t", "page_token": page.next_page_token}
    [last] = call(channel, "ListVersions", request)
    assert [version.version for version in [*page.versions, *last.versions]] == [1, 3]
    assert not last.next_page_token


def test_diagnose_and_plot(channel):
    late, role = f.sinusoidal(np.arange(1, 33)).astype("f4"), "DUMP_ROLE_SUBJECT"
    header = {"dumps": [{"role": role, "info": info(late)}], "spec": PAPER}
    requests = {"header": {**header, "want_error_map": True}}
    [answer] = call(channel, "Diagnose", requests, {"role": role, "chunk": chunk(late)})
    diagnosis = as_json(answer.diagnosis)
    findings = [{"code": "FINDING_CODE_POSITION_OFFSET", "fitted": {"offset": 1}}]
    assert_has(diagnosis, {"verdict": "VERDICT_FAULT", "findings": findings})
    for header, *chunks in [
        [{"spec": PAPER, "positions": FOUR}],
        [{"kind": "PLOT_KIND_WAVES", "tensor": info(late)}, {"chunk": chunk(late)}],
        [{"kind": "PLOT_KIND_ERROR", "diagnosis": diagnosis}],
    ]:
        pieces = call(channel, "Plot", {"header": {**header, "title": "Mine"}}, *chunks)
        svg = b"".join(piece.svg for piece in pieces)
        assert b"<svg" in svg and b"Mine" in svg


WORDS = {"learned": {"name": "words"}}
ENCODE = {"header": {"spec": PAPER, "input": info(X)}}
RESUME = {"fingerprint": "0" * 64, "first_row": 1}
ERRORS = [
    *(("INVALID_ARGUMENT", name, {}) for name in ("GetTable", "GetRows", "Encode")),
    *(("INVALID_ARGUMENT", name, {}) for name in ("Embed", "BuildPositions", "Plot")),
    *(("INVALID_ARGUMENT", name, {}) for name in ("CreateTable", "PublishTable")),
    ("INVALID_ARGUMENT", "Diagnose", {}),
    ("INVALID_ARGUMENT", "Describe", {"spec": {"sinusoidal": {"dim": -1}}}),
    ("INVALID_ARGUMENT", "Describe", {"spec": PAPER, "dtype": 9999}),
    ("INVALID_ARGUMENT", "ResolveModel", {"config_json": "ew=="}),  # It is "{".
    ("INVALID_ARGUMENT", "Encode", ENCODE, {"chunk": chunk(X[0])}),
    ("INVALID_ARGUMENT", "DeleteVersion", {"name": "../up", "version": 1}),
    ("DATA_LOSS", "Encode", ENCODE, {"chunk": chunk(X, checksum=1)}),
    ("OUT_OF_RANGE", "GetRows", {"spec": WORDS, "positions": {"range": {"length": 7}}}),
    ("NOT_FOUND", "GetVersion", {"name": "missing"}),
    ("ABORTED", "GetTable", {"spec": PAPER, "positions": FOUR, "resume": RESUME}),
    ("ABORTED", "PublishTable", *publication("words", {"token": ROWS}, if_latest=9)),
    (
        "ALREADY_EXISTS",
        "PublishTable",
        *publication("words", {"token": ROWS}, request_id="id"),
    ),
]


@pytest.mark.parametrize("case", ERRORS, ids=lambda case: f"{case[1]}-{case[0]}")
def test_error_code(channel, case):
    assert code_of(channel, *case[1:]) == case[0]


def test_request_id_comes_back(channel):
    responses = start(channel, "Describe", [{}], [("x-request-id", "mine-1")])
    assert next(responses).server.limits.max_width >= 65536
    assert list(responses) == []
    assert dict(responses.trailing_metadata())["x-request-id"] == "mine-1"


def test_health_and_reflection(channel):
    services = {path.split("/")[1].encode() for path, _ in METHODS.values()}
    check = channel.unary_unary("/grpc.health.v1.Health/Check")
    for name in [b"", *services]:
        request = b"\x0a" + bytes([len(name)]) + name  # service: name
        assert check(request, timeout=PATIENCE) == b"\x08\x01"  # status: SERVING
    reflect = channel.stream_stream(
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
    )
    [listing] = reflect(iter([b"\x3a\x00"]), timeout=PATIENCE)  # list_services: ""
    assert all(name in listing for name in services)
