"""Errors name the argument that the caller typed, and not the proto field."""

import posenc
import pytest
from expected import normal
from posenc._argument_names import to_python_names

PAPER = posenc.Sinusoidal(8)
STORED = posenc.Learned("model")
X = normal(2, 4, 8)


def rope(**fields):
    return lambda client: client.describe(posenc.Rotary(8, "half", **fields))


# How each message begins, and a call that the server refuses.
REFUSED = [
    ("Rotary.rotary_dim", rope(rotary_dim=10)),
    ("Rotary.axes.pairs", rope(axes=posenc.RotaryAxes("sections", [1, 1]))),
    ("YarnScaling.factor", rope(scaling=posenc.YarnScaling(-1, 64))),
    ("LinearScaling.factor", rope(scaling=posenc.LinearScaling(0))),
    ("ExplicitFrequencies.values", rope(scaling=posenc.ExplicitFrequencies([1]))),
    ("Grid.axes[0].dim", lambda c: c.describe(posenc.Grid([posenc.GridAxis(-2)] * 2))),
    ("Alibi.first_head", lambda c: c.describe(posenc.Alibi(4, first_head=4))),
    ("T5Buckets.buckets", lambda c: c.describe(posenc.T5Buckets("encoder", buckets=1))),
    ("Learned.name", lambda c: c.table(posenc.Learned("a b"))),
    ("positions", lambda c: c.table(STORED, range(9))),
    ("positions", lambda c: c.encode(X, STORED, range(5, 9))),
    ("x", lambda c: c.encode(normal(9, 8), STORED)),
    ("starts[1]", lambda c: c.encode(X, STORED, starts=[0, 5])),
    ("x.shape", lambda c: c.encode(normal(2, 3), STORED)),
    (
        "spans[1].height",
        lambda c: c.build_positions(spans=[1, posenc.VisualSpan(0, 2)]),
    ),
    ("spans[0]", lambda c: c.build_positions(spans=[-1])),
    (
        "positions_per_second",
        lambda c: c.build_positions(spans=[1], positions_per_second=-1),
    ),
    ("segments[0]", lambda c: c.build_positions(segments=[-1])),
    ("subject", lambda c: c.plot(normal(2, 3, 4, 5))),
    ("name", lambda c: c.plot(normal(2, 2), name="n" * 9999)),
    ("name", lambda c: c.store.create("a b", 2, 2)),
    ("stddev", lambda c: c.store.create("new", 2, 2, stddev=-1)),
    ("values", lambda c: c.store.create("new", 2, values=posenc.T5Buckets("encoder"))),
    ("if_latest", lambda c: c.store.publish("model", normal(8, 8), if_latest=9)),
    ("request_id", lambda c: c.store.publish("new", normal(8, 8), request_id="é")),
    ("shape", lambda c: c.store.resize("model", (2, 2))),
]


def test_an_error_begins_with_the_argument_or_the_dataclass_field(client):
    client.store.publish("model", normal(8, 8), token=normal(2, 8))
    wrong = []
    for name, call in REFUSED:
        with pytest.raises(posenc.Error) as error:
            call(client)
        if not str(error.value).startswith((f"{name} ", f"{name}:")):
            wrong.append((name, str(error.value)))
    assert wrong == []


@pytest.mark.parametrize(
    ("method", "sent", "shown"),
    [
        (
            "Encode",
            "seq_axis is 3, and input.shape is",
            "seq_axis is 3, and x.shape is",
        ),
        ("Encode", "token_positions has the input", "positions has the input"),
        ("Encode", "shared_positions.integers.values[3] is", "positions[3] is"),
        ("Encode", 'no table "input.shape"', 'no table "input.shape"'),
        ("Encode", "cannot read /a/input.bin", "cannot read /a/input.bin"),
        (
            "GetRows",
            "past GetRows' limit; use GetTable",
            "past rows() limit; use table()",
        ),
        ("Embed", "sequence_starts has 2", "starts has 2"),
        ("GetTable", "for spec.alibi, use", "for Alibi, use"),
        ("GetTable", "spec.newer.size is 1", "spec.newer.size is 1"),
        ("GetTable", "only with PAST_END_INTERPOLATE.", "only with 'interpolate'."),
        ("ResolveModel", "config_json has no tensor_name", "model has no tensor_name"),
    ],
)
def test_only_field_paths_are_rewritten(method, sent, shown):
    assert to_python_names(f"EncodingService/{method}", sent) == shown


@pytest.mark.parametrize(
    "call",
    [
        lambda client, spec: client.describe(spec),
        lambda client, spec: client.table(spec, range(2)),
        lambda client, spec: client.iter_table(spec, range(2)),
        lambda client, spec: client.encode(normal(2, 8), spec),
        lambda client, _: client.store.publish("a", normal(2, 8), source="x" * 2**22),
    ],
)
def test_a_request_over_4_mib_is_not_sent(relay, relayed, call):
    with pytest.raises(posenc.ResourceExhaustedError, match="the limit is 4 MiB"):
        call(relayed, posenc.Learned("x" * 2**22))
    assert relay.calls == []
