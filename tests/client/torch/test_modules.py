"""Casts, outages, growth, files, copies and bad input."""

import copy
import io
import os

import numpy as np
import posenc
import pytest
import torch
from posenc.torch import AlibiBias, LearnedEncoding, RotaryEncoding, SinusoidalEncoding
from tensors import FIXED_KINDS, KINDS, assert_same_bits, build, sample, table
from torch import nn


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_cast_gives_the_correctly_rounded_table_with_the_server_down(
    server, client, dtype
):
    spec = posenc.Sinusoidal(512)
    exact, single = (table(client, spec, range(4096), t) for t in (dtype, torch.float))
    assert not torch.equal(single.to(dtype), exact), "a cast would do as well"
    model = nn.Sequential(SinusoidalEncoding(512, 4096, client=client))
    server.kill()

    zeros = torch.zeros(4096, 512, dtype=dtype)
    assert torch.equal(model(zeros), exact)  # As under autocast, with no cast.
    assert_same_bits(model.half().bfloat16().to(dtype)[0].table, exact)
    assert torch.equal(model(zeros), exact)
    assert_same_bits(model.float()[0].table, single)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_autocast_changes_nothing(server, kind, dtype):
    module, x = build(kind), sample(kind, dtype=dtype)
    with torch.autocast("cpu", torch.bfloat16):
        y = module(x)
    assert_same_bits(y, module(x))


def test_a_rotary_table_stays_float32(client):
    module = RotaryEncoding(8, 16, pairing="half").to(torch.bfloat16)
    expected = table(client, posenc.Rotary(8, "half"), range(16), torch.float32)
    assert_same_bits(module.table, expected)


@pytest.mark.parametrize("kind", FIXED_KINDS)
def test_a_fixed_table_is_neither_state_nor_a_buffer(server, kind):
    model = nn.Sequential(nn.Linear(2, 2), build(kind))
    assert list(model.state_dict()) == ["0.weight", "0.bias"]
    assert list(model.buffers()) == []
    model.load_state_dict(nn.Sequential(nn.Linear(2, 2)).state_dict(), strict=True)


@pytest.mark.parametrize("kind", KINDS)
def test_a_module_from_the_meta_device_needs_no_second_call(server, client, kind):
    x = sample(kind)
    expected = build(kind)(x)
    with torch.device("meta"):
        model = nn.Sequential(build(kind, client=client))
    server.kill()
    assert all(parameter.is_meta for parameter in model.parameters())
    assert model(x.to("meta")).shape == x.shape
    assert_same_bits(model.to_empty(device="cpu")(x), expected)
    model[0].reset_parameters()
    assert_same_bits(model(x), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_works_with_the_server_down(server, client, kind):
    module, x = build(kind, client=client), sample(kind, dtype=torch.bfloat16)
    expected = module(x)
    server.kill()
    saved = io.BytesIO()
    torch.save(module, saved)
    saved.seek(0)
    assert_same_bits(torch.load(saved, weights_only=False)(x), expected)
    assert_same_bits(copy.deepcopy(module)(x), expected)


def test_layers_share_one_table(server):
    first, second = (SinusoidalEncoding(8, 16).bfloat16() for _ in range(2))
    tables = [first.table, second.table, copy.deepcopy(first).table]
    assert len({rows.data_ptr() for rows in tables}) == 1


def test_a_module_is_built_from_the_disk_cache_with_the_server_down(server):
    expected = SinusoidalEncoding(8, 16).table.clone()
    assert not posenc.torch._table._tables, "the process still has the table"
    server.kill()
    assert_same_bits(SinusoidalEncoding(8, 16).table, expected)


def test_a_private_server_does_not_outlive_the_constructor():
    def children():
        with open(f"/proc/self/task/{os.getpid()}/children") as file:
            return set(file.read().split())

    before = children()
    assert SinusoidalEncoding(8, 16).table[0].tolist() == [0, 1] * 4
    assert children() <= before


@pytest.mark.parametrize("kind", KINDS)
def test_past_max_length_it_raises(server, kind):
    module = build(kind, max_length=6)
    assert module(sample(kind, 6)).shape[1] == 6
    message = "needs a length of 7, but max_length is 6"
    with pytest.raises(posenc.OutOfRangeError, match=message):
        module(sample(kind, 7))
    with pytest.raises(posenc.OutOfRangeError, match=message):
        module(sample(kind, 2), torch.tensor([6, 0]))
    if kind != "alibi":
        with pytest.raises(posenc.OutOfRangeError, match=message):
            module(sample(kind, 2), start=5)
        with pytest.raises(posenc.OutOfRangeError, match="start is -1"):
            module(sample(kind, 2), start=-1)
        with pytest.raises(posenc.OutOfRangeError, match="positions has -1"):
            module(sample(kind, 2), torch.tensor([0, -1]))


@pytest.mark.parametrize("kind", FIXED_KINDS)
def test_growth_doubles_the_table_and_keeps_its_rows(server, kind):
    large, module = build(kind, 100), build(kind, 4, grow=True)
    x = sample(kind, 5, torch.bfloat16)
    assert_same_bits(module(x), large(x))
    assert module.max_length == 8
    at = torch.tensor([0, 1, 2, 3, 40])
    assert_same_bits(module(x, at), large(x, at))
    assert module.max_length == 41


def test_growth_keeps_the_length_that_a_scaling_sees(client):
    def spec(**pin):
        return posenc.Rotary(8, "half", scaling=posenc.DynamicScaling(2, 4, **pin))

    module, x = RotaryEncoding(spec=spec(), max_length=6, grow=True), torch.randn(20, 8)
    assert_same_bits(module(x), client.encode(x, spec(seq_len=6)))


def test_growth_that_fails_leaves_the_module_as_it_was(server, impatient):
    module = SinusoidalEncoding(8, 4, grow=True, client=impatient)
    x = torch.randn(4, 8)
    expected = module(x)
    server.kill()
    with pytest.raises(posenc.UnavailableError, match=server.address):
        module(torch.randn(5, 8))
    assert module.max_length == 4
    assert_same_bits(module(x), expected)


def write(cli, flags, name, dtype="float32"):
    cli("table", *flags.split(), "--dtype", dtype, "-o", name)
    return name


@pytest.mark.parametrize(
    ("kind", "flags", "arguments"),
    [
        (SinusoidalEncoding, "--dim 8 --length 9", {"dim": 8}),
        (
            RotaryEncoding,
            "--rotary --dim 8 --pairing half --base 99 --length 9",
            {"spec": posenc.Rotary(8, "half", base=99)},
        ),
        (AlibiBias, "--alibi --heads 3 --start -8 --length 17", {"heads": 3}),
    ],
)
def test_files_stand_in_for_the_server(server, cli, kind, flags, arguments):
    fetched = kind(**arguments, max_length=9)
    server.kill()
    files = [write(cli, flags, f"{t}.safetensors", t) for t in ("float32", "bfloat16")]
    loaded, shorter = kind(file=files), kind(**arguments, max_length=8, file=files[0])
    assert (loaded.max_length, shorter.max_length) == (9, 8)
    x = torch.randn(3, 8, 8)
    assert_same_bits(loaded(x), fetched(x))
    assert_same_bits(shorter(x), fetched(x))
    assert_same_bits(loaded.bfloat16()(x.bfloat16()), fetched(x.bfloat16()))


def test_a_file_without_a_spec_takes_the_arguments(client, cli):
    file = write(cli, "--rotary --dim 8 --pairing interleaved --length 9", "t.npy")
    x, module = torch.randn(9, 8), RotaryEncoding(8, pairing="interleaved", file=file)
    assert_same_bits(module(x), client.encode(x, posenc.Rotary(8, "interleaved")))


def test_a_grid_knows_its_length(server, cli):
    spec = posenc.Grid([posenc.GridAxis(4, 2), posenc.GridAxis(4, 3)], class_rows=1)
    file = write(
        cli, "--dim 8 --grid 2x3 --axis-order yx --class-rows 1", "grid.safetensors"
    )
    fetched = SinusoidalEncoding(spec=spec)
    assert fetched.max_length == 7
    assert torch.equal(fetched(torch.zeros(7, 8)), fetched.table)
    with pytest.raises(posenc.InvalidArgumentError, match="6 tokens, but the grid"):
        fetched(torch.zeros(6, 8))
    assert_same_bits(SinusoidalEncoding(spec=spec, file=file).table, fetched.table)


def test_a_file_is_never_rounded_twice(cli):
    module = SinusoidalEncoding(file=write(cli, "--dim 8 --length 9", "t.safetensors"))
    with pytest.raises(posenc.InvalidArgumentError, match="--dtype bfloat16"):
        module.bfloat16()
    with pytest.raises(posenc.InvalidArgumentError, match="--dtype float16"):
        module(torch.zeros(2, 8).half())


def test_a_wrong_file_is_refused(cli):
    usual = write(cli, "--dim 8 --length 9", "usual.safetensors")
    other = write(cli, "--dim 8 --length 9 --base 5", "other.safetensors", "float16")
    late = write(cli, "--dim 8 --length 9 --start 2", "late.safetensors")
    listed = write(cli, "--dim 8 --positions 4,1", "listed.safetensors")
    plain = write(cli, "--dim 8 --length 9", "plain.npy")
    for arguments, message in [
        ({"file": usual, "dim": 6}, "dim is 6, but the spec in 'usual"),
        ({"file": usual, "spec": posenc.Sinusoidal(8, base=5)}, "base is 5"),
        ({"file": usual, "max_length": 10}, "0 to 8, but 0 to 9 are needed"),
        ({"file": usual, "grow": True}, "cannot grow"),
        ({"file": [usual, other]}, "different tables"),
        ({"file": late}, "positions 2 to 10"),
        ({"file": listed}, "list of positions"),
        ({"file": plain, "dim": 6}, r"\[8\], but those of .* have \[6\]"),
        ({"file": []}, "empty list"),
    ]:
        with pytest.raises(posenc.InvalidArgumentError, match=message):
            SinusoidalEncoding(**arguments)
    with pytest.raises(posenc.InvalidArgumentError, match="is not a Rotary"):
        RotaryEncoding(file=usual)
    with pytest.raises(posenc.InvalidArgumentError, match="which distances"):
        AlibiBias(8, file=plain)


def test_bad_arguments_are_refused_before_any_call(server, impatient):
    server.kill()
    falcon = posenc.Alibi(2, compatibility="falcon_bfloat16")
    for kind, arguments, message in [
        (SinusoidalEncoding, {"dim": 8, "max_length": None}, "max_length is None"),
        (SinusoidalEncoding, {"dim": 8, "max_length": 0}, "max_length is 0"),
        (SinusoidalEncoding, {"dim": 8, "max_length": 4.5}, "max_length is 4.5"),
        (SinusoidalEncoding, {}, "dim is missing"),
        (SinusoidalEncoding, {"dim": 8, "mode": "sum"}, "mode is 'sum'"),
        (SinusoidalEncoding, {"dim": 8, "scale": "sqrt"}, "scale is 'sqrt'"),
        (SinusoidalEncoding, {"dim": 8, "dtype": torch.int8}, "dtype is int8"),
        (SinusoidalEncoding, {"dim": 8, "dtype": "float32"}, "such as torch.float32"),
        (SinusoidalEncoding, {"dim": 8, "seq_axis": None}, "seq_axis is a NoneType"),
        (SinusoidalEncoding, {"dim": 8, "client": "host:1"}, "client is 'host:1'"),
        (SinusoidalEncoding, {"spec": posenc.Alibi(2)}, "is not a Sinusoidal or Grid"),
        (SinusoidalEncoding, {"dim": 4, "spec": posenc.Sinusoidal(8)}, "dim is 4"),
        (RotaryEncoding, {"head_dim": 8}, "pairing is missing"),
        (AlibiBias, {"spec": falcon}, "by the key's index"),
    ]:
        with pytest.raises(posenc.InvalidArgumentError, match=message):
            kind(**{"max_length": 4, "client": impatient, **arguments})


@pytest.mark.parametrize("kind", ["sinusoidal", "learned", "rotary"])
def test_bad_input_is_refused_with_both_values(server, kind):
    module, x = build(kind), sample(kind)
    for arguments, options, message in [
        ([torch.zeros(5, 1)], {}, "x is 1 wide, but the encoding is 8 wide"),
        ([torch.zeros(8)], {}, r"shape \[8\], and seq_axis is -2"),
        ([x.long()], {}, "x is int64"),
        ([x.numpy()], {}, "x is a ndarray; use a tensor"),
        ([x.tolist()], {}, "x is a list; use a tensor"),
        ([x], {"start": None}, "start is a NoneType"),
        ([x], {"start": np.float32(1)}, "start is a float32"),
        ([x, torch.zeros(5)], {}, "positions is float32"),
        ([x, [0, 1, 2, 3, 4]], {}, "positions is a list"),
        ([x, torch.arange(1)], {}, r"shape \[1\].*use \[5\] or \[3, 5\]"),
        ([x, torch.arange(5)], {"start": 1}, "both given"),
        ([x], {"start": torch.tensor([1, 2, 3])}, "start is a Tensor"),
    ]:
        with pytest.raises(posenc.InvalidArgumentError, match=message):
            module(*arguments, **options)


def test_a_narrow_numpy_integer_does_not_wrap_round(client):
    rows = torch.randn(300, 8)
    client.store.publish("long", rows)
    fixed = SinusoidalEncoding(8, 300)
    x, start = torch.zeros(10, 8), np.uint8(250)
    assert torch.equal(LearnedEncoding("long")(x, start=start), rows[250:260])
    assert torch.equal(fixed(x, start=start), fixed.table[250:260])
    alibi = AlibiBias(2, 300)
    assert torch.equal(alibi.bias(np.uint8(3), np.uint8(9)), alibi.bias(3, 9))


def test_rotary_does_not_guess_the_sequence_axis_of_four(server):
    with pytest.raises(posenc.InvalidArgumentError, match="seq_axis=2"):
        build("rotary")(torch.zeros(1, 4, 4, 8))


def test_alibi_refuses_scores_that_would_broadcast(server):
    module = build("alibi")
    for arguments, message in [
        ([torch.zeros(1, 4, 4)], r"\[1, 4, 4\]; use \[..., 3,"),
        ([torch.zeros(3, 5, 4)], "5 queries and 4 keys"),
        ([np.zeros((3, 4, 4))], "scores is a ndarray"),
        ([torch.zeros(3, 4, 4), torch.arange(1)], r"\[3, 1, 1\], but scores"),
        ([torch.zeros(3, 4, 4), torch.arange(8).view(2, 4)], "but scores"),
        ([torch.zeros(3, 4, 4), None, torch.arange(4)], "needs query_positions"),
    ]:
        with pytest.raises(posenc.InvalidArgumentError, match=message):
            module(*arguments)
