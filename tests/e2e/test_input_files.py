"""Input files as NumPy, Python and other programs save them, through the commands."""

import csv
import io
import pickle
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest

X = np.random.default_rng(0).standard_normal((6, 4)).astype(np.float32)


@pytest.fixture
def read(posenc, tmp_path):
    """What posenc reads from a file: `concat` leaves its input in the result."""

    def command(name, *flags):
        posenc("encode", name, *flags, "--mode", "concat", "--dim", 2, "-o", "out.npy")
        return np.load(tmp_path / "out.npy")[..., :-2]

    return command


def assert_same(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual, expected)


def npy_bytes(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def zip_bytes(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def with_claimed_size(archive, size):
    """The archive of one member, with another size in both of its headers."""
    changed = bytearray(archive)
    struct.pack_into("<I", changed, 22, size)
    struct.pack_into("<I", changed, archive.rindex(b"PK\x01\x02") + 24, size)
    return bytes(changed)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_arrays_are_listed_and_picked(posenc, read, tmp_path, save):
    save(tmp_path / "one.npz", X)
    assert_same(read("one.npz"), X)

    save(tmp_path / "x.npz", x=X, turned=X.T.astype(">f8"), names=np.array(["a"]))
    assert_same(read("x.npz", "--tensor", "x"), X)
    assert_same(read("x.npz", "--tensor", "x.npy"), X)
    assert_same(read("x.npz", "--tensor", "turned"), X.T.astype(np.float64))
    listing = '"x" [6, 4], "turned" [4, 6], "names" (unreadable)'
    assert f"3 tensors: {listing}; choose one with --tensor" in posenc.fails(
        "encode", "x.npz"
    )
    assert f'no tensor "y"; it holds {listing}' in posenc.fails(
        "encode", "x.npz", "--tensor", "y"
    )


def test_an_npz_array_too_large_for_memory_goes_through_a_file(read, tmp_path):
    large = np.tile(X, (1400, 256))
    assert large.nbytes > 32 << 20
    np.savez(tmp_path / "x.npz", large)
    assert_same(read("x.npz"), large)


def test_a_damaged_or_lying_archive_is_refused(posenc, tmp_path):
    member = npy_bytes(X)
    sound = zip_bytes({"x.npy": member})
    stored = zip_bytes({"x.npy": member}, zipfile.ZIP_STORED)
    noise = np.random.default_rng(0).bytes(1 << 20)
    bomb = with_claimed_size(zip_bytes({"x.npy": member + noise}), 1 << 29)
    for archive, cause in [
        (sound[:-30], "damaged or truncated"),
        (stored.replace(member, member[:-1] + b"\0"), "CRC error"),
        (with_claimed_size(sound, 1 << 31), "claims to hold 2147483648 bytes"),
        (with_claimed_size(stored, len(member) + 1), "claims to hold"),
        (with_claimed_size(sound, len(member) + 1), "damaged"),
        (with_claimed_size(zip_bytes({"x.npy": member * 2}), len(member)), "damaged"),
        (bomb, "to 512 MiB, over the limit of 256 MiB"),
        (zip_bytes({"x.npy": member[:-4]}), "truncated: float32 [6, 4] takes 96"),
        (zip_bytes({"x.npy": member}, zipfile.ZIP_BZIP2), "method 12"),
        (zip_bytes({"x.npy": member, "y.npy": b""}).replace(b"y.npy", b"x.npy"), "two"),
        (zip_bytes({"notes.txt": b""}), "no .npy file"),
        (zip_bytes({"xl/workbook.xml": b""}), "save the sheet as CSV"),
        (zip_bytes({"m/a": noise, "m/data.pkl": b""}), "torch.save"),
        (zip_bytes({}), "no tensors"),
    ]:
        (tmp_path / "x.npz").write_bytes(archive)
        error = posenc.fails("encode", "x.npz", "-o", "out.npy")
        assert '"x.npz"' in error and cause in error
        assert not (tmp_path / "out.npy").exists()


@pytest.mark.parametrize("name", ["x.pkl", "x.npy", "x.npz"])
def test_a_pickle_is_refused_with_a_line_that_converts_it(posenc, read, tmp_path, name):
    (tmp_path / "x.pkl").write_bytes(pickle.dumps(X))
    np.save(tmp_path / "x.npy", X.astype(object))
    np.savez(tmp_path / "x.npz", table=X.astype(object))
    line = posenc.fails("encode", name).partition("in Python: ")[2]
    subprocess.run([sys.executable, "-c", line], cwd=tmp_path, check=True)
    (tmp_path / "out.npy").rename(tmp_path / "converted.npy")
    assert_same(read("converted.npy"), X)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_raw_bytes_take_a_shape_and_a_dtype(read, tmp_path, dtype):
    values = X.astype(dtype)
    values.tofile(tmp_path / "x.bin")
    for shape in ["6x4", "6,4", "(6, 4)", "[6 4]", "-1x4", "6,-1"]:
        assert_same(read("x.bin", "--shape", shape, "--dtype", dtype), values)


def test_raw_bytes_that_do_not_fit_are_refused(posenc, tmp_path):
    X.tofile(tmp_path / "x.bin")
    np.save(tmp_path / "x.npy", X)
    for flags, cause in [
        ("x.bin", "give both --shape and --dtype"),
        ("x.bin --shape 6x4", "give both --shape and --dtype"),
        ("x.bin --shape 6x4 --dtype float64", "the size is that of float32"),
        ("x.bin --shape 6x5 --dtype float32", "96 bytes, but float32 [6, 5] takes 120"),
        ("x.bin --shape -1x5 --dtype float32", "a multiple of 20"),
        ("x.bin --shape -1x-1 --dtype float32", "not a shape"),
        ("x.bin --shape 2^40x2^40 --dtype float32", "x.bin"),
        ("/dev/zero --shape 6x4 --dtype float32", "larger than the limit of 96 B"),
        ("x.npy --dtype float64", "leave out --dtype"),
        ("x.npy --shape 5x5", "24 values do not fill [5, 5]"),
    ]:
        assert cause in posenc.fails("encode", *flags.split())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("delimiter", [" ", "\t", ",", ", ", ";"])
def test_savetxt_gives_back_the_bits(read, tmp_path, dtype, delimiter):
    values = np.random.default_rng(1).standard_normal((6, 4)).astype(dtype)
    np.savetxt(tmp_path / "x.txt", values, delimiter=delimiter, header="pe\n6 by 4")
    assert_same(read("x.txt"), values)
    assert_same(read("x.txt", "--shape", "2x3x4"), values.reshape(2, 3, 4))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_spreadsheets_csv_reads_like_the_clean_one(read, tmp_path, encoding):
    with (tmp_path / "x.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerows([["Größe; 6 × 4", *[""] * 4], [""] * 5, ["Position", *"abcd"]])
        for i, row in enumerate(X):
            writer.writerow([i, *(str(value).replace(".", ",") for value in row)])
    assert_same(read("x.csv"), X)


def test_float16_in_its_fewest_digits_is_restored(read, tmp_path):
    values = np.random.default_rng(2).standard_normal((40, 8)).astype(np.float16)
    lines = [",".join(map(str, row)) for row in values]
    (tmp_path / "x.csv").write_text("\n".join(lines))
    assert_same(read("x.csv"), values.astype(np.float32))


@pytest.mark.parametrize("dim", [2, 3, 64])
def test_our_own_csv_reads_back(posenc, read, tmp_path, dim):
    flags = ["--dim", dim, "--odd-rule", "zero", "--length", 40]
    for name in ["t.csv", "t.npy"]:
        posenc("table", *flags, "-o", name)
    assert_same(read("t.csv"), np.load(tmp_path / "t.npy"))


def test_a_guess_is_noted_and_a_flag_overrules_it(posenc, read, tmp_path):
    (tmp_path / "x.csv").write_text("0,1,2,3\n0.5,1.5,2.5,3.5\n")
    with posenc.start("encode", "x.csv", "-o", "y.npy") as process:
        note = process.communicate()[1]
    assert "line 1" in note and "--csv-header no" in note
    assert read("x.csv").tolist() == [[0.5, 1.5, 2.5, 3.5]]
    assert read("x.csv", "--csv-header", "no").shape == (2, 4)
    assert read("x.csv", "--csv-index", "yes").tolist() == [[1.5, 2.5, 3.5]]


def test_publish_takes_every_format(posenc, tmp_path):
    np.savez(tmp_path / "x.npz", position=X, token=2 * X)
    np.savetxt(tmp_path / "x.csv", X)
    X.tofile(tmp_path / "x.bin")
    for name, flags in [
        ("npz", "x.npz"),
        ("csv", "x.csv"),
        ("raw", "x.bin --shape 6x4 --dtype float32"),
    ]:
        posenc("store", "publish", *flags.split(), "--name", name)
        posenc("store", "export", name, "-o", "out.npy")
        assert_same(np.load(tmp_path / "out.npy"), X)
    posenc("store", "export", "npz", "--tensor", "token", "-o", "out.npy")
    assert_same(np.load(tmp_path / "out.npy"), 2 * X)


def test_positions_and_masks_may_be_csv(posenc, tmp_path):
    np.savetxt(tmp_path / "positions.csv", [0, 5, 9])
    posenc(*"table --dim 2 --positions positions.csv -o out.npy".split())
    np.testing.assert_allclose(
        np.load(tmp_path / "out.npy")[:, 0], np.sin([0, 5, 9]), atol=1e-7
    )
    (tmp_path / "mask.csv").write_text("0,1,1\nTrue,True,True\n")
    posenc(*"positions --mask mask.csv -o out.npy".split())
    assert np.load(tmp_path / "out.npy")[:, 1:].tolist() == [[0, 1], [1, 2]]
