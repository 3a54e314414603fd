"""`posenc.load`, on what the command line writes."""

import json
import pickle

import numpy as np
import posenc
import pytest
from expected import assert_rounded, assert_same, normal, sinusoids

PAPER = ("table", "--dim", 8, "--start", 3, "--length", 5)


def write_safetensors(path, header, data):
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


@pytest.mark.parametrize("suffix", ["safetensors", "npy", "CSV"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_every_format_loads(cli, tmp_path, suffix, dtype):
    cli(*PAPER, "--dtype", dtype, "-o", f"table.{suffix}")
    table = posenc.load(tmp_path / f"table.{suffix}", dtype=dtype)
    assert table.dtype == dtype and type(table) is np.ndarray
    assert table.flags.writeable and table.ctypes.data % 64 == 0
    assert_rounded(table, sinusoids(range(3, 8), 8))


@pytest.mark.parametrize("suffix", ["safetensors", "csv"])
def test_bfloat16_loads(cli, tmp_path, suffix):
    file = tmp_path / f"table.{suffix}"
    cli("table", "--dim", 2, "--length", 2, "--dtype", "bfloat16", "-o", file)
    bits = posenc.load(file, dtype="bfloat16", framework="raw")
    assert_same(bits, np.array([[0, 0x3F80], [0x3F57, 0x3F0A]], "u2"))


def test_a_file_loads_as_a_tensor(cli, tmp_path, torch):
    cli(*PAPER, "--dtype", "bfloat16", "-o", "table.safetensors")
    table = posenc.load(tmp_path / "table.safetensors", framework="torch")
    assert torch.equal(table, torch.tensor(sinusoids(range(3, 8), 8)).bfloat16())


def test_a_file_s_spec_gives_the_same_table(cli, client, tmp_path):
    spec = posenc.Rotary(8, "half", scaling=posenc.YarnScaling(4, 64))
    file = tmp_path / "rope.safetensors"
    cli("table", "--spec", spec.to_json(), "--start", 3, "--length", 5, "-o", file)
    info, described = posenc.file_info(file), client.describe(spec)
    assert info == posenc.FileInfo(
        "float32", (5, 2, 4), described.spec, described.fingerprint, 3
    )
    assert_same(posenc.load(file), client.table(spec, range(3, 8)))


@pytest.mark.parametrize(
    "array", [normal(3, 4).T, normal(2, 2, dtype=">f8"), normal(0, 4)]
)
def test_what_numpy_saves_loads(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    assert_same(posenc.load(tmp_path / "a.npy"), array.astype(array.dtype.name))
    assert posenc.file_info(tmp_path / "a.npy").spec is None


def test_one_of_several_tensors_is_chosen_by_name(tmp_path):
    file = tmp_path / "two.safetensors"
    header = {
        "flag": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]},
        "rows": {"dtype": "F32", "shape": [2, 2], "data_offsets": [1, 17]},
    }
    write_safetensors(file, header, b"x" + normal(2, 2).tobytes())
    assert_same(posenc.load(file, tensor="rows"), normal(2, 2))
    with pytest.raises(posenc.InvalidArgumentError, match=r"\['flag', 'rows'\]"):
        posenc.load(file)
    with pytest.raises(posenc.InvalidArgumentError, match="holds U8"):
        posenc.load(file, tensor="flag")


@pytest.mark.parametrize("suffix", ["safetensors", "npy"])
def test_a_file_that_was_cut_short_is_refused(cli, tmp_path, suffix):
    file = tmp_path / f"table.{suffix}"
    cli(*PAPER, "-o", file)
    whole = file.read_bytes()
    for size in (9, 40, len(whole) - 1):
        file.write_bytes(whole[:size])
        with pytest.raises(posenc.DataLossError, match=f"table.{suffix}' is damaged"):
            posenc.load(file)


def test_a_header_that_lies_allocates_nothing(tmp_path):
    file = tmp_path / "table.safetensors"
    for entry in (
        {"dtype": "F32", "shape": [2**50], "data_offsets": [0, 2**52]},
        {"dtype": "F32", "shape": [3], "data_offsets": [0, 4]},
        {"dtype": "F32", "shape": [-1, -1], "data_offsets": [0, 4]},
        {"dtype": "F32"},
        None,
    ):
        write_safetensors(file, {"table": entry}, bytes(4))
        with pytest.raises(posenc.DataLossError):
            posenc.load(file)


def test_other_files_are_refused_with_advice(cli, tmp_path):
    cli(*PAPER, "-o", "table.csv")
    cli(*PAPER, "-o", "table.npy")
    (tmp_path / "pickle").write_bytes(pickle.dumps(normal(2, 2)))
    (tmp_path / "pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    for name, options, message in [
        ("absent", {}, "there is no file"),
        (".", {}, "Is a directory"),
        ("pickle", {}, "neither .safetensors nor .npy"),
        ("pointer", {}, "git lfs pull"),
        ("table.csv", {}, "does not keep its dtype"),
        ("table.csv", {"dtype": "float16"}, "values are not float16"),
        ("table.npy", {"dtype": "float16"}, "holds float32, not float16"),
    ]:
        with pytest.raises(posenc.Error, match=message):
            posenc.load(tmp_path / name, **options)
