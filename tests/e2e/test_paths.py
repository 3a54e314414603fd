"""What the two programs refuse to take as a path."""

import os
import subprocess

import numpy as np
import pytest
from programs import BIN_DIR

URL = "gs://bucket/x.npy"
TABLE = "table --dim 4 --length 2"
REMOTE = f"{TABLE} --server unix:absent --timeout 1s"


@pytest.fixture
def bucket(tmp_path):
    """The local folder that the system would take the URL to mean."""
    folder = tmp_path / "gs:" / "bucket"
    folder.mkdir(parents=True)
    for path in [tmp_path / "x.npy", folder / "x.npy"]:
        np.save(path, np.ones((2, 4), np.float32))
    return folder


@pytest.mark.parametrize(
    "command",
    [
        f"{TABLE} --store",
        f"{TABLE} --output",
        "store create --name t --length 2 --dim 4 --store",
        "table --length 2 --model",
        "table --length 2 --spec",
        "table --dim 4 --positions",
        f"{TABLE} --rotary --pairing half --frequencies",
        f"{REMOTE} --tls-ca",
        f"{REMOTE} --tls-client-cert",
        f"{REMOTE} --tls-client-key",
        "encode x.npy --starts",
        "positions --mask",
        "positions --segments",
        "positions --segments 2 --offsets",
        "positions --segments 2 --boundaries",
        "positions --segments 2 --shard 0/2 --token-indices",
        "embed --vocab v --tokens",
        "embed --vocab v --tokens 1 --mask",
        "embed --vocab v --tokens 1 --token-types",
        "embed --vocab v --text a --words",
        "diagnose x.npy --sines",
        "diagnose x.npy --against",
        "diagnose x.npy --against x.npy --against-sines",
        "diagnose x.npy --before",
        "diagnose x.npy --plot",
        "plot x.npy --output",
    ],
)
def test_a_flag_refuses_a_url(posenc, bucket, command):
    error = posenc.fails(*command.split(), URL)
    assert f'{command.split()[-1]}: "{URL}" is a URL' in error
    assert os.listdir(bucket) == ["x.npy"]


@pytest.mark.parametrize(
    "command",
    [
        "encode",
        "diagnose",
        "plot -o a.svg",
        "store publish --name t",
        "store import --name t",
    ],
)
def test_an_argument_refuses_a_url(posenc, bucket, command):
    assert "is a URL" in posenc.fails(*command.split(), URL)


@pytest.mark.parametrize(
    "url",
    ["gs://b", "S3://b", "file:///b", "s3:/b", "git+ssh://b", "simplecache::s3://b"],
)
def test_every_scheme_is_refused_and_nothing_is_written(posenc, tmp_path, url):
    command = "store create --name t --length 2 --dim 4 --store"
    assert "is a URL" in posenc.fails(*command.split(), url)
    assert os.listdir(tmp_path) == []


def test_a_build_without_the_sdk_says_which_builds_take_a_bucket(posenc, tmp_path):
    if "libaws" in subprocess.check_output(["ldd", BIN_DIR / "posenc"], text=True):
        pytest.skip("this build has S3, which ./dev s3 tests")
    for error in [
        posenc.fails("store", "list", "--store", "s3://bucket/x"),
        posenc.fails_to_serve("--store", "s3://bucket/x"),
    ]:
        assert "no AWS SDK; use the wheel, the image or the conda-forge build" in error
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("path", ["./gs://bucket/y.npy", "run:1.npy", "12:30.npy"])
def test_a_path_may_have_a_colon(posenc, tmp_path, bucket, path):
    posenc(*TABLE.split(), "-o", path)
    assert np.load(tmp_path / path).shape == (2, 4)


@pytest.mark.parametrize(
    "flag",
    ["--store", "--warm", "--tls-cert", "--tls-key", "--tls-client-ca", "--token-file"],
)
def test_a_setting_of_the_server_refuses_a_url(posenc, tmp_path, flag):
    assert f'{flag}: "{URL}" is a URL' in posenc.fails_to_serve(flag, URL)
    variable = "POSENC" + flag[1:].upper().replace("-", "_")
    posenc.env[variable] = URL
    assert f'{variable}: "{URL}" is a URL' in posenc.fails_to_serve()
    assert os.listdir(tmp_path) == []


def test_the_other_variables_refuse_a_url(posenc):
    posenc.env["POSENC_TLS_CA"] = URL
    assert "is a URL" in posenc.fails(*REMOTE.split())
    posenc.env["XDG_DATA_HOME"] = URL
    assert "XDG_DATA_HOME" in posenc.fails("store", "list")
    assert "XDG_DATA_HOME" in posenc.fails_to_serve()


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize(
    "flags",
    [
        ("-o", "--boundaries"),
        ("-o", "--token-indices"),
        ("--boundaries", "--token-indices"),
    ],
)
def test_two_outputs_may_not_be_one_file(posenc, tmp_path, flags, exists):
    file = tmp_path / "same.npy"
    (tmp_path / "sub").mkdir()
    (tmp_path / "here").symlink_to(".")
    (tmp_path / "sub" / "link.npy").symlink_to("../same.npy")
    names = [file.name, file, "sub/../same.npy", "here/same.npy", "sub/link.npy"]
    if exists:
        file.write_text("kept")
        os.link(file, tmp_path / "hard.npy")
        names.append("hard.npy")
    command = ["positions", "--segments", "4,4", "--shard", "0/2", flags[0], file.name]
    for name in names:
        error = posenc.fails(*command, flags[1], name)
        assert flags[0] in error and flags[1] in error and "the same file" in error
        assert file.read_text() == "kept" if exists else not file.exists()
    posenc(*command, flags[1], "sub/same.npy")
