"""Every name that `posenc` and `posenc.testing` export."""

import dataclasses
import json
import os
import pickle
import socket
from pathlib import Path

import numpy as np
import posenc
import posenc.testing
import pytest
from posenc import Alibi, Grid, GridAxis, Learned, Resampling, Sinusoidal, T5Buckets

import formulas as f
from formulas import ENCODINGS, IDS, MASK, ROWS, TOKENS, TYPES, P, X, assert_close
from harness import (
    READ_TOKEN,
    RELEASED,
    SECURE_VARIABLES,
    WRITE_TOKEN,
    Server,
    assert_has,
    cli,
    program,
    reserved_port,
    write_secrets,
)
from signatures import assert_accepts

PAPER = Sinusoidal(8)
TABLE = f.sinusoidal(np.arange(33)).astype(np.float32)


def rotary(scaling=None, **fields):
    return posenc.Rotary(8, "half", scaling=scaling, **fields)


def stretched(length, **fields):
    resampling = Resampling([length], **fields)
    return Learned("words", past_end="interpolate", resampling=resampling)


SPECS = {
    "paper": PAPER,
    "sinusoidal": Sinusoidal(
        dim=8,
        base=100,
        layout="sin_cos",
        frequency_shift=1,
        position_scale=0.5,
        position_offset=2,
        amplitude=3,
        padding_row=3,
    ),
    "whisper": Sinusoidal(8, layout="sin_cos", frequency_shift=1),
    "odd_sine": Sinusoidal(7, odd_rule="extra_sine", layout="interleaved"),
    "odd_zero": Sinusoidal(7, odd_rule="zero", layout="cos_sin"),
    "grid": Grid([GridAxis(4, 2)] * 2, channel_order=[1, 0], class_rows=1),
    "grid_scaled": Grid(
        axes=[GridAxis(dim=4, length=2, position_scale=2, position_offset=1)] * 2,
        base=100,
        layout="interleaved",
        amplitude=3,
    ),
    "grid_normalized": Grid(
        [GridAxis(4, 2, position_divisor=2, normalize=True, normalize_epsilon=0.5)] * 2
    ),
    "rope": rotary(compatibility="exact"),
    "rope_partial": posenc.Rotary(
        head_dim=8, pairing="interleaved", base=100, rotary_dim=4, amplitude=2
    ),
    "rope_start": rotary(rotary_start=4),
    "rope_float32": rotary(compatibility="transformers_float32"),
    "rope_frequencies": rotary(posenc.ExplicitFrequencies(0.5**P)),
    "rope_linear": rotary(posenc.LinearScaling(4)),
    "rope_dynamic": rotary(posenc.DynamicScaling(2, 4, seq_len=8)),
    "rope_llama3": rotary(posenc.Llama3Scaling(8, 100, 1, 4)),
    "rope_yarn": rotary(
        posenc.YarnScaling(
            4,
            1000,
            beta_fast=16,
            beta_slow=2,
            truncate=False,
            mscale=2,
            mscale_all_dim=1,
        )
    ),
    "rope_longrope": rotary(
        posenc.LongropeScaling(
            4, 4, [1] * 4, [1, 2, 3, 4], seq_len=8, short_amplitude=2, long_amplitude=3
        )
    ),
    "rope_proportional": rotary(posenc.ProportionalScaling(2, 2)),
    "llama": rotary(base=500),
    "alibi": Alibi(8),
    "alibi_slice": Alibi(heads=8, first_head=2, head_count=4),
    "alibi_max_bias": Alibi(4, max_bias=4),
    "alibi_falcon": Alibi(16, compatibility="falcon_bfloat16"),
    "t5_encoder": T5Buckets("encoder"),
    "t5_decoder": T5Buckets(stack="decoder"),
    "t5_small": T5Buckets("decoder", buckets=8, max_distance=21),
    "learned": Learned("words", 1, past_end="refuse"),
    "learned_clamp": Learned(name="words", past_end="clamp"),
    "learned_linear": stretched(9, filter="linear", align_corners=True),
    "learned_bicubic": stretched(8, filter="bicubic", antialias=True),
}


@pytest.fixture(scope="module")
def client(server):
    f.write_models()
    with posenc.Client(server.address) as client:
        client.store.publish("words", ROWS, token=TOKENS, token_type=TYPES)
        yield client


def test_names_signatures_fields_and_base_classes():
    for module in (posenc, posenc.testing):
        names = RELEASED["exports"][module.__name__].split()
        assert set(names) <= set(module.__all__)
        assert all(hasattr(module, name) for name in names)
        for name, released in RELEASED["signatures"][module.__name__].items():
            assert_accepts(module, name, released)
    for name, fields in RELEASED["fields"].items():
        present = {field.name for field in dataclasses.fields(getattr(posenc, name))}
        assert set(fields.split()) <= present
    for name, bases in RELEASED["bases"].items():
        present = {base.__name__ for base in getattr(posenc, name).__mro__}
        assert set(bases.split()) <= present
    assert posenc.__version__[0].isdigit()


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_encoding(client, name):
    spec, (_, rows, start) = SPECS[name], ENCODINGS[name]
    positions, released = range(start, start + len(rows)), RELEASED["encodings"][name]
    table = client.table(spec, positions)
    assert table.dtype == (np.int32 if name.startswith("t5") else np.float32)
    assert table.flags.writeable and table.flags.c_contiguous
    assert_close(table, rows)
    assert_close(client.rows(spec, list(positions)), rows)

    described = client.describe(spec)
    assert described.fingerprint == released["fingerprint"]
    assert_has(json.loads(described.spec.to_json()), released["spec"])
    from_json = posenc.Spec.from_json(json.dumps(released["spec"]))
    assert_close(client.table(from_json, positions), rows)
    for copy in (
        posenc.Spec.from_json(spec.to_json()),
        pickle.loads(pickle.dumps(spec)),
    ):
        assert copy == spec and hash(copy) == hash(spec)


@pytest.mark.parametrize(
    "split, axes, order",
    [
        ("sections", [0, 0, 1, 1], [0, 1, 2, 3]),
        ("interleaved", [0, 1, 0, 1], [0, 1, 2, 3]),
        ("restarted", [0, 0, 1, 1], [0, 2, 0, 2]),
        ("dealt", [0, 0, 1, 1], [0, 2, 1, 3]),
    ],
)
def test_rotary_axes(client, split, axes, order):
    spec = rotary(axes=posenc.RotaryAxes(split, [2, 2]))
    angles = np.array([[3, 7]])[:, axes] * f.frequencies()[order]
    assert_close(client.table(spec, [[3, 7]]), f.rope(angles, 1))
    assert client.describe(spec).waves.pair_axes == tuple(axes)


def test_table_options(client):
    for dtype in ("float16", np.float32, "float64"):
        table = client.table(PAPER, [0.5, 9], dtype, cache=False)
        assert table.dtype == dtype
        assert_close(table, f.sinusoidal([0.5, 9]).astype(dtype), 1e-15)
    for method in (client.table, client.rows):
        bits = method(PAPER, range(4), dtype="bfloat16", framework="raw")
        assert np.array_equal(bits, f.bfloat16_bits(f.sinusoidal()))
    assert np.array_equal(client.table(Learned("words", raw_tensor="token")), TOKENS)
    dynamic = rotary(posenc.DynamicScaling(2, 4))
    assert_close(client.table(dynamic, range(8))[:4], ENCODINGS["rope_dynamic"].rows)
    assert dataclasses.replace(PAPER, dim=4) == Sinusoidal(4)
    with pytest.raises(dataclasses.FrozenInstanceError):
        PAPER.dim = 4


def test_progress(client):
    for size, call in [
        (64, lambda **options: client.table(PAPER, [77, 78], **options)),
        (X.nbytes, lambda **options: client.encode(X, PAPER, **options)),
        (X.nbytes, lambda **options: client.embed(IDS, "words", **options)),
        (ROWS.nbytes, lambda **options: client.store.publish("p", ROWS, **options)),
    ]:
        seen = []
        call(progress=lambda done, total, seen=seen: seen.append((done, total)))
        assert seen[-1] == (size, size)


def test_stream(client):
    with client.iter_table(PAPER, range(4), "float64", framework="numpy") as stream:
        assert isinstance(stream, posenc.Stream) and iter(stream) is stream
        assert (stream.shape, stream.dtype, stream.spec.base) == (
            (4, 8),
            "float64",
            1e4,
        )
        assert stream.fingerprint == RELEASED["encodings"]["paper"]["fingerprint"]
        assert_close(np.concatenate(list(stream)), f.sinusoidal())
    stream = client.iter_table(Learned("words", past_end="truncate"), range(9))
    assert stream.dropped_rows == 3
    assert np.array_equal(next(stream)[0], ROWS[0])
    stream = client.iter_table(PAPER, range(2**24))
    stream.close()
    with pytest.raises(posenc.FailedPreconditionError):
        next(stream)


@pytest.mark.parametrize(
    "x, spec, options, expected",
    [
        (X, PAPER, {}, X + f.sinusoidal()),
        (X, PAPER, {"mode": "add", "scale": 2}, 2 * X + f.sinusoidal()),
        (X[0], PAPER, {"mode": "concat"}, np.hstack([X[0], f.sinusoidal()])),
        (X, PAPER, {"positions": IDS}, X + f.sinusoidal(IDS)),
        (X, PAPER, {"positions": range(5, 9)}, X + f.sinusoidal(P + 5)),
        (X, PAPER, {"starts": [3, 7]}, X + f.sinusoidal(np.array([P + 3, P + 7]))),
        (X, PAPER, {"seq_axis": 0}, X + f.sinusoidal([[0], [1]])),
        (X, rotary(), {}, f.rotate(X, f.rope())),
        (X, rotary(), {"mode": "rotate", "inverse": True}, f.rotate(X, f.rope(-P))),
    ],
)
def test_encode(client, x, spec, options, expected):
    encoded = client.encode(x, spec, **options)
    assert encoded.dtype == np.float32
    assert_close(encoded, expected)
    pieces = np.concatenate(list(client.iter_encode(x, spec, **options)))
    assert_close(pieces, expected.reshape(-1, expected.shape[-1]))


@pytest.mark.parametrize(
    "options, added",
    [
        ({}, TYPES[0] + ROWS[P]),
        ({"spec": PAPER, "scale": 2}, TOKENS[IDS] + TYPES[0] + f.sinusoidal()),
        ({"token_types": MASK, "starts": 2}, TYPES[MASK] + ROWS[P + 2]),
        ({"mask": MASK, "padding": "counted"}, TYPES[0] + ROWS[P]),
        ({"mask": MASK, "padding": "skipped"}, TYPES[0] + ROWS[np.array([P == 3, P])]),
        ({"dtype": "float64", "framework": "numpy"}, TYPES[0] + ROWS[P]),
    ],
)
def test_embed(client, options, added):
    embedded = client.embed(IDS, "words", **options)
    assert embedded.dtype == options.get("dtype", "float32")
    assert_close(embedded, TOKENS[IDS] + added)
    pieces = np.concatenate(
        list(client.iter_embed(IDS, Learned("words", 1), **options))
    )
    assert np.array_equal(pieces, embedded.reshape(-1, 8))


def test_build_positions(client):
    built = client.build_positions(MASK, offsets=[0, 5], framework="numpy")
    assert isinstance(built, posenc.PositionIds) and built.ids.dtype == np.int64
    assert built.ids.tolist() == [[0, 0, 0, 1], [5, 6, 7, 8]]
    shard = posenc.Shard(0, 2, zigzag=True)
    built = client.build_positions(segments=[8, 4], shard=shard)
    assert (built.ids.tolist(), built.boundaries) == ([0, 1, 6, 7, 0, 3], (0, 8, 12))
    assert [i for tokens in built.token_runs for i in tokens] == [0, 1, 6, 7, 8, 11]
    spans = [1, posenc.VisualSpan(1, 1, frames=2, seconds_per_frame=1.5)]
    for advance, following in {"past_all": 5, "past_spatial": 2}.items():
        built = client.build_positions(
            spans=spans, positions_per_second=2, advance=advance
        )
        assert built.ids.tolist() == [[0, 0, 0], [1, 1, 1], [4, 1, 1]]
        assert built.next_position == following
    noise = posenc.PositionNoise(7, max_offset=99, jitter=0.25)
    built = client.build_positions(segments=[4], noise=noise)
    assert built.ids.tolist() == f.noisy_ids(4, 7, 99, 0.25)


def test_descriptions(client):
    described = client.describe(PAPER, "float16")
    assert isinstance(described, posenc.Description)
    assert described.row == posenc.TensorInfo("float16", (8,))
    assert (described.bytes_per_row, described.axes, described.length) == (16, 1, None)
    assert described.summary in str(described)
    waves = described.waves
    assert isinstance(waves, posenc.Waves)
    assert (waves.layout, waves.amplitude) == ("interleaved", 1)
    assert_close(waves.frequencies, f.frequencies())
    assert_close(waves.wavelengths, 2 * np.pi / f.frequencies())
    assert_close(client.describe(Alibi(4)).slopes, f.alibi(1, 4))

    info = client.server_info()
    assert isinstance(info, posenc.ServerInfo) and info.version and info.simd_target
    assert isinstance(info.limits, posenc.Limits) and info.limits.max_width >= 65536
    assert isinstance(info.cache, posenc.CacheInfo) and info.cache.capacity_bytes > 0


def test_models(client):
    for model in (f.LLAMA, "llama", Path("llama/config.json")):
        spec = client.resolve_model(model)
        assert_close(client.table(spec, range(4)), ENCODINGS["llama"].rows)
    assert client.resolve_model(f.T5, "decoder").stack == "decoder"
    dynamic = {**f.LLAMA, "rope_scaling": {"rope_type": "dynamic", "factor": 2.0}}
    assert client.resolve_model(dynamic, seq_len=99).scaling.seq_len == 99
    model = client.describe_model(f.LLAMA)
    assert isinstance(model, posenc.ModelDescription)
    assert (model.model_type, model.max_length, model.spec.base) == ("llama", 64, 500)
    assert posenc.ConfigValue("hidden_size", "16") in model.keys_read
    layer_types = client.describe_model(f.T5, layer_type="encoder").layer_types
    assert set(layer_types) == {"encoder", "decoder"}


def test_store(client):
    store = client.store
    assert isinstance(store, posenc.Store)
    for options, expected in [
        ({"dim": 8}, f.normal(4, 8)),
        ({"dim": 8, "values": "normal", "seed": 7, "stddev": 2}, f.normal(4, 8, 7, 2)),
        ({"dim": 8, "values": "zeros"}, np.zeros((4, 8))),
        ({"values": PAPER}, f.sinusoidal()),
    ]:
        assert_close(client.table(store.create("t", 4, **options).spec), expected)
    version = store.create("t", 3, 8, dtype="float16", role="token", standalone=True)
    assert version.tensors == (
        posenc.RoleTensor("token", posenc.TensorInfo("float16", (3, 8))),
    )

    rules = posenc.RowRules(
        offset=2,
        padding_row=1,
        padding_token_id=3,
        token_scale=2,
        types_index_tokens=True,
    )
    version = store.publish("t", position=ROWS, token=TOKENS, rules=rules)
    assert isinstance(version, posenc.TableVersion)
    assert (version.name, version.version, version.capacity) == ("t", 6, 4)
    assert (version.rules, version.problem) == (rules, "") and version.create_time
    assert version.spec == Learned("t", 6, digest=version.digest)
    assert np.array_equal(client.table(version.spec), ROWS[2:])
    assert len(store.publish("t", ROWS, standalone=True).tensors) == 1

    image = posenc.RowRules(grid=[2, 2], class_rows=2)
    assert store.create("image", 6, 8, rules=image).rules == image
    assert store.resize("image", (3, 3)).capacity == 11
    resized = store.resize("long", 9, from_name="t", from_version=7)
    assert_close(client.table(resized.spec), f.enlarge(ROWS, 9))
    resized = store.resize("t", Resampling([9], filter="bicubic"))
    assert_close(client.table(resized.spec), f.enlarge(ROWS, 9, cubic=True))

    assert store.get("t", 6) == version and store.get("t") == resized
    store.delete("t", 6)
    assert [kept.version for kept in store.list("t")] == [1, 2, 3, 4, 5, 7, 8]
    assert {"t", "image", "long"} <= {kept.name for kept in store.list()}


def test_every_write_takes_a_condition_an_id_and_a_source(client):
    for latest, write in enumerate(
        [
            lambda **options: client.store.create("w", 3, 8, **options),
            lambda **options: client.store.publish("w", ROWS, **options),
            lambda **options: client.store.resize("w", 9, from_version=2, **options),
        ]
    ):
        with pytest.raises(posenc.ConflictError):
            write(if_latest=9)
        version = write(if_latest=latest, request_id=f"id{latest}", source="me")
        assert (version.version, version.source) == (latest + 1, "me")
        assert write(request_id=f"id{latest}", source="me") == version


def test_diagnosis(client):
    report = client.diagnose(TABLE[1:], PAPER)
    assert isinstance(report, posenc.Diagnosis) and not report
    assert (report.verdict, report.precision, report.spec.dim) == (
        "fault",
        "float32",
        8,
    )
    [finding] = report.findings
    assert isinstance(finding, posenc.Finding)
    assert (finding.code, finding.fitted["offset"]) == ("position_offset", 1)
    assert (finding.first_row, finding.first_channel) == (0, 0)
    assert finding.message in str(finding) and finding.message in str(report)
    assert report.max_error == pytest.approx(abs(TABLE[1:] - TABLE[:-1]).max(), 1e-3)
    assert client.diagnose(TABLE).fitted_spec.dim == 8
    health = client.diagnose(np.vstack([f.normal(63, 16), np.zeros(16)])).health
    assert isinstance(health, posenc.TableHealth)
    assert health.zero_rows == 1 and health.norms


def test_diagnose_and_assert_encoding(client):
    np.save("table", TABLE)
    llama = f.rope(np.arange(32), f.frequencies(8, 500)).astype(np.float32)
    buckets = f.t5(np.arange(-30, 30), "decoder").astype(np.int32)
    after = (2 * X + f.sinusoidal([[0], [1]])).astype(np.float32)
    angles = np.arange(8192, dtype="f4")[:, None] * f.frequencies().astype("f4")
    noisy = np.stack([np.sin(angles), np.cos(angles)], -1).reshape(-1, 8)
    t5 = {"model": f.T5, "positions": range(-30, 30)}
    embeddings = {"spec": PAPER, "before": X, "seq_axis": 0}
    for subject, common, right, wrong in [
        (TABLE[1:], {"spec": PAPER}, {"positions": range(1, 33)}, {}),
        ("table.npy", {}, {"against": TABLE}, {"against": 2 * TABLE}),
        ((llama[:, 0], llama[:, 1]), {}, {"model": f.LLAMA}, {"spec": rotary()}),
        (buckets, t5, {"layer_type": "decoder"}, {"layer_type": "encoder"}),
        (after, embeddings, {"scale": 2}, {"scale": 3}),
        (noisy, {"spec": PAPER}, {}, {"tolerance": 1e-6}),
    ]:
        assert client.diagnose(subject, **common, **right)
        assert client.diagnose(subject, **common, **wrong).verdict == "fault"
        report = posenc.testing.assert_encoding(
            subject, client=client, **common, **right
        )
        assert report.verdict == "ok"
        with pytest.raises(AssertionError):
            posenc.testing.assert_encoding(subject, client=client, **common, **wrong)


def test_plot(client):
    figures = [
        client.plot(PAPER, range(33)),
        client.plot(PAPER, range(33), kind="similarity"),
        client.plot(PAPER, range(33), kind="waves"),
        client.plot(PAPER, range(33), kind="waves", channels=[0, 3]),
        client.plot(PAPER, range(33), limit=5),
        client.plot(PAPER, range(33), width=200),
        client.plot(PAPER, range(33), height=150),
        client.plot(X[0], spec=PAPER),
        client.plot(X[0], spec=PAPER, kind="overlay", scale=2),
        client.plot(client.diagnose(TABLE[1:], PAPER)),
        client.plot(TABLE, kind="heatmap", name="my_array"),
        client.plot(TABLE, title="My own title"),
    ]
    assert len({figure.svg for figure in figures}) == len(figures)
    assert "my_array" in figures[-2].svg and "My own title" in figures[-1].svg
    figure = figures[0]
    figure.save("figure.svg")
    assert isinstance(figure, posenc.Figure) and "<svg" in figure.svg
    assert Path("figure.svg").read_text("utf-8") == figure.svg == figure._repr_svg_()


def test_files():
    for name in ("t.npy", "t.safetensors", "t.csv"):
        cli(f"table --dim 8 --start 2 --length 4 -o {name}")
        assert_close(posenc.load(name, dtype="float32"), f.sinusoidal(P + 2))
    info = posenc.file_info("t.safetensors")
    assert (info.dtype, info.shape, info.start, info.spec.dim) == (
        "float32",
        (4, 8),
        2,
        8,
    )
    assert info.fingerprint == RELEASED["encodings"]["paper"]["fingerprint"]
    assert posenc.file_info("t.npy") == posenc.FileInfo("float32", (4, 8))
    f.save_safetensors("two.safetensors", {"a": ROWS, "b": TOKENS})
    loaded = posenc.load("two.safetensors", tensor="b", framework="numpy")
    assert np.array_equal(loaded, TOKENS)
    assert posenc.file_info("two.safetensors", tensor="a").shape == ROWS.shape
    with pytest.raises(posenc.NotFoundError):
        posenc.load("missing.npy")
    Path("cut.safetensors").write_bytes(Path("t.safetensors").read_bytes()[:-5])
    with pytest.raises(posenc.DataLossError):
        posenc.load("cut.safetensors")


INVALID = [
    lambda client: Sinusoidal("eight"),
    lambda client: Sinusoidal(8, layout="no_such_layout"),
    lambda client: posenc.Spec.from_json("{"),
    lambda client: posenc.Client(client.address, timeout=-1),
    lambda client: posenc.TLS(client_cert="alone.crt"),
    lambda client: client.table(Sinusoidal(0), range(4)),
    lambda client: client.table(PAPER, [float("nan")]),
    lambda client: client.table(PAPER, range(4), "no_such_dtype"),
    lambda client: client.encode(X, Sinusoidal(6)),
    lambda client: client.encode(X, PAPER, starts=[1, 2, 3]),
    lambda client: client.build_positions(IDS),
    lambda client: client.store.publish("../up", ROWS),
    lambda client: client.diagnose(None),
    lambda client: client.plot(PAPER, range(4), kind="waves", channels=[8]),
]


@pytest.mark.parametrize(
    "error, call",
    [
        *((posenc.InvalidArgumentError, call) for call in INVALID),
        (posenc.OutOfRangeError, lambda client: client.table(Learned("words"), [6])),
        (posenc.NotFoundError, lambda client: client.table(Learned("missing"))),
        (posenc.NotFoundError, lambda client: client.store.get("words", 9)),
        (posenc.NotFoundError, lambda client: client.resolve_model("./no/such/folder")),
        (
            posenc.ConflictError,
            lambda client: client.table(Learned("words", 1, digest="0" * 64)),
        ),
    ],
)
def test_error(client, error, call):
    with pytest.raises(error):
        call(client)


def test_disk_cache_outlasts_the_server(tmp_path):
    query = Sinusoidal(512), range(4096)
    with reserved_port() as port:
        address = f"127.0.0.1:{port}"
        with Server(listen=address):
            with posenc.Client(address, cache_dir=tmp_path) as client:
                assert (client.address, client.cache_dir) == (address, tmp_path)
                client.table(*query)
            small = posenc.Client(address, cache_dir=tmp_path / "small", cache_size=9)
            with small, pytest.warns(posenc.CacheWarning):
                small.table(*query)
        limits = {"connect_timeout": 0.2, "resume_timeout": 0.2}
        with posenc.Client(address, cache_dir=tmp_path, **limits) as client:
            assert_close(client.table(*query)[:4], f.sinusoidal(P, 512))
            with pytest.raises(posenc.UnavailableError):
                client.table(*query, cache=False)


def test_timeout():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = posenc.Client(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.1)
        with client, pytest.raises(posenc.DeadlineExceededError):
            client.server_info()


def test_variables_and_pickling(server, monkeypatch, tmp_path):
    monkeypatch.setenv("POSENC_SERVER", server.address)
    monkeypatch.setenv("POSENC_CACHE_DIR", str(tmp_path))
    client = pickle.loads(pickle.dumps(posenc.Client(tls=False)))
    assert (client.address, client.cache_dir) == (server.address, tmp_path)
    assert_close(client.table(PAPER, range(4)), f.sinusoidal())
    client.close()
    assert posenc.Client(cache_dir=False).cache_dir is None
    assert posenc.testing.assert_encoding(TABLE, PAPER)


def test_no_address(monkeypatch, tmp_path):
    programs = str(program("posenc-server").parent)
    monkeypatch.setenv("PATH", programs + os.pathsep + os.environ["PATH"])
    with posenc.Client(store_dir=tmp_path, cache_dir=False) as client:
        assert client.address is None
        assert np.array_equal(client.table(client.store.publish("t", ROWS).spec), ROWS)
    assert "t@1" in cli(f"store list --store {tmp_path}")


def test_tls_and_tokens(monkeypatch):
    with Server(**write_secrets()) as server:
        tls = posenc.TLS(
            ca="server.crt",
            client_cert="client.crt",
            client_key="client.key",
            server_name="server.test",
        )

        def publish(**options):
            with posenc.Client(server.address, **options) as client:
                return client.store.publish("t", ROWS).version

        with pytest.raises(posenc.UnauthenticatedError):
            publish(tls=tls)
        with pytest.raises(posenc.PermissionDeniedError):
            publish(tls=tls, token=READ_TOKEN)
        Path("token").write_text(WRITE_TOKEN + "\n")
        assert publish(tls=tls, token_file="token") == 1
        for name, value in SECURE_VARIABLES.items():
            monkeypatch.setenv(name, value)
        assert (publish(), publish(tls=True)) == (2, 3)
