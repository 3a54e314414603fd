"""The package's surface, and that it keeps step with the schemas."""

import dataclasses
import math
import os
import pickle
import re
import subprocess
import tomllib

import numpy as np
import posenc
import pytest
from expected import run_python
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from posenc import _records, _schemas, _specs
from programs import ROOT

SPECS = [
    posenc.Sinusoidal(7, base=50, layout="cos_sin", odd_rule="zero", padding_row=0),
    posenc.Grid([posenc.GridAxis(4, 2), posenc.GridAxis(2, 3)], channel_order=[1, 0]),
    posenc.Rotary(8, "half", scaling=posenc.YarnScaling(4, 64, truncate=False)),
    posenc.Rotary(4, "half", scaling=posenc.LongropeScaling(2, 8, [1, 1], [2, 3])),
    posenc.Rotary(4, "half", scaling=posenc.ProportionalScaling(0), amplitude=0),
    posenc.Rotary(8, "interleaved", axes=posenc.RotaryAxes("dealt", [2, 2])),
    posenc.Alibi(12, head_count=3, compatibility="falcon_bfloat16"),
    posenc.T5Buckets("decoder", max_distance=2**40),
    posenc.Learned("a", 2, past_end="interpolate", resampling=posenc.Resampling([9])),
]


def test_the_compiled_schemas_are_current(tmp_path):
    schemas = sorted(
        str(p.relative_to(ROOT / "proto")) for p in ROOT.glob("proto/*/*/*")
    )
    protoc = os.environ.get("PROTOC", "protoc")
    fresh = tmp_path / "schemas.binpb"
    subprocess.run([protoc, f"-o{fresh}", *schemas], cwd=ROOT / "proto", check=True)

    def files(path):
        found = FileDescriptorSet.FromString(path.read_bytes()).file
        return {file.name: file for file in found}

    committed = files(ROOT / "client/python/src/posenc/schemas.binpb")
    assert committed.keys() == set(schemas), "run ./dev python-schemas"
    stale = [name for name, file in files(fresh).items() if committed[name] != file]
    assert not stale, "run ./dev python-schemas"


@pytest.mark.parametrize("message", sorted(_records._RECORD_CLASSES))
def test_a_record_has_every_field_of_its_message(message):
    descriptor = _schemas.message_class(message).DESCRIPTOR
    names = {f.name for f in dataclasses.fields(_records._RECORD_CLASSES[message])}
    in_schema = {
        f.containing_oneof.name
        if f.containing_oneof and f.containing_oneof.name in ("scaling", "rule")
        else f.name
        for f in descriptor.fields
    }
    assert names == in_schema


@pytest.mark.parametrize("message", sorted(_records._RECORD_CLASSES))
def test_a_default_means_an_unset_field(message):
    unset = _schemas.message_class(message)()
    for field in dataclasses.fields(_records._RECORD_CLASSES[message]):
        if field.default is not dataclasses.MISSING:
            assert _records.read_field(unset, field.name) == field.default, field.name


def test_every_scaling_of_the_schema_is_an_exported_dataclass():
    for field in (
        _schemas.message_class("RotarySpec").DESCRIPTOR.oneofs_by_name["scaling"].fields
    ):
        assert issubclass(getattr(posenc, field.message_type.name), _specs.Scaling)


def test_every_call_of_the_service_is_used():
    source = "".join(p.read_text() for p in ROOT.glob("client/python/src/posenc/*.py"))
    schemas = "".join(p.read_text() for p in ROOT.glob("proto/posenc/v1/*.proto"))
    calls = re.findall(r"^  rpc (\w+)", schemas, re.MULTILINE)
    assert len(calls) >= 15
    unused = [call for call in calls if not re.search(f'[/"]{call}"', source)]
    assert unused == ["Measure"]  # It gives the explorer its numbers.


def test_every_exported_name_is_in_the_manual():
    public = {name for name in vars(posenc) if not name.startswith("_")}
    assert public - {"testing", "torch"} == set(posenc.__all__) - {"__version__"}
    manual = (ROOT / "docs/reference/python.md").read_text()
    names = [*posenc.__all__, *(n for n in dir(posenc.Client) if n[0] != "_")]
    assert [n for n in names if not re.search(rf"\b{n}\b", manual)] == []


def test_the_full_and_the_pure_package_need_the_same():
    full, pure = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "client/python")
    )
    for key in ("name", "requires-python", "dependencies", "optional-dependencies"):
        assert full[key] == pure[key]


def test_the_version_is_the_server_s(client):
    assert client.server_info().version == posenc.__version__


def test_importing_and_making_a_client_load_no_torch_and_touch_nothing(tmp_path):
    code = """
        import sys, posenc, posenc.testing
        posenc.Client()
        print("torch" in sys.modules)
    """
    assert run_python(code) == "False"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("spec", SPECS, ids=repr)
def test_a_spec_survives_json_pickling_and_its_repr(spec):
    copies = [
        posenc.Spec.from_json(spec.to_json()),
        pickle.loads(pickle.dumps(spec)),
        eval(repr(spec), vars(posenc).copy()),
    ]
    assert {spec, *copies} == {spec}


def test_a_zero_is_not_an_unset_field():
    assert posenc.Sinusoidal(4, padding_row=0).to_json() == (
        '{"sinusoidal": {"dim": 4, "padding_row": "0"}}'
    )


def test_specs_that_mean_the_same_are_equal():
    plain = posenc.Sinusoidal(8, base=100.0, layout="sin_cos")
    assert posenc.Sinusoidal(np.int64(8), base=np.array(100), layout="sin-cos") == plain
    assert posenc.ExplicitFrequencies(np.array([1, 0.5], "f4")).values == (1.0, 0.5)
    with pytest.raises(dataclasses.FrozenInstanceError):
        plain.dim = 4


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: posenc.Sinusoidal(64.0), "dim is 64.0; use an integer"),
        (lambda: posenc.Sinusoidal(True), "dim is True; use an integer"),
        (lambda: posenc.Sinusoidal(2**40), "dim is 1099511627776; use a value that"),
        (lambda: posenc.Sinusoidal(4, base="1e4"), "base is '1e4'; use a number"),
        (lambda: posenc.Rotary(8, "neox"), "'neox'; use 'half', 'interleaved' or"),
        (lambda: posenc.Rotary(8, "half", scaling={}), "use posenc.LinearScaling, "),
        (lambda: posenc.Grid([4, 4]), "axes is 4; use a posenc.GridAxis"),
        (lambda: posenc.Resampling(9), "shape is 9; use a list"),
        (lambda: posenc.Learned("\udcff"), "name is '.udcff'"),
        (lambda: posenc.Spec.from_json('{"sine": {}}'), "not the JSON of a spec"),
        (lambda: posenc.Spec.from_json("{}"), "names no family"),
    ],
)
def test_a_wrong_field_is_named_when_the_spec_is_made(make, message):
    with pytest.raises(posenc.InvalidArgumentError, match=message):
        make()


def test_every_error_is_in_one_tree_and_survives_pickling():
    errors = [getattr(posenc, n) for n in posenc.__all__ if n.endswith("Error")]
    assert len(errors) > 10
    for error in errors:
        copy = pickle.loads(pickle.dumps(error("why")))
        assert isinstance(copy, posenc.Error)
        assert (type(copy), str(copy)) == (error, "why")


def test_a_subclass_s_own_default_reaches_the_server(client):
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Longer(posenc.Sinusoidal):
        base: float = 160000.0

    assert client.rows(Longer(dim=8), [100])[0, 2] == pytest.approx(math.sin(100 / 20))
