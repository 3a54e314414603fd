"""Input that would be quietly taken for something else."""

from pathlib import Path

import numpy as np
import posenc
import pytest
from expected import assert_same, normal

SPEC = posenc.Sinusoidal(2)
URL = "gs://user:secret@bucket/table.svg"


@pytest.fixture(autouse=True)
def empty_directory(tmp_path, monkeypatch):
    (directory := tmp_path / "work").mkdir()
    monkeypatch.chdir(directory)
    return directory


@pytest.mark.parametrize("url", [URL, Path(URL)], ids=["str", "Path"])
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("store_dir", lambda url: posenc.Client(store_dir=url)),
        ("cache_dir", lambda url: posenc.Client(cache_dir=url)),
        ("token_file", lambda url: posenc.Client(token_file=url)),
        ("ca", lambda url: posenc.TLS(ca=url)),
        ("client_cert", lambda url: posenc.TLS(client_cert=url, client_key="key")),
        ("client_key", lambda url: posenc.TLS(client_cert="cert", client_key=url)),
        ("file", posenc.load),
        ("file", posenc.file_info),
        ("file", posenc.Figure("<svg/>").save),
        ("model", lambda url: posenc.Client().resolve_model(url)),
        ("subject", lambda url: posenc.Client().plot(url)),
        ("against", lambda url: posenc.Client().diagnose(normal(2, 2), against=url)),
    ],
)
def test_a_url_is_no_path(empty_directory, name, call, url):
    with pytest.raises(posenc.InvalidArgumentError, match=f"^{name} is a URL") as error:
        call(url)
    assert "gs://" in str(error.value) and "secret" not in str(error.value)
    assert not list(empty_directory.iterdir())


@pytest.mark.parametrize(
    "variable",
    [
        *("POSENC_STORE", "XDG_DATA_HOME", "POSENC_CACHE_DIR", "XDG_CACHE_HOME"),
        *("POSENC_TLS_CA", "POSENC_TLS_CLIENT_CERT", "POSENC_TLS_CLIENT_KEY"),
    ],
)
def test_a_url_in_a_variable_is_no_path(empty_directory, monkeypatch, variable):
    monkeypatch.setenv(variable, URL)
    with (
        pytest.raises(posenc.InvalidArgumentError, match=f"^{variable} is a URL"),
        posenc.Client("unix:absent" if "TLS" in variable else None) as client,
    ):
        client.store.create("model", 2, 2)
    assert not list(empty_directory.iterdir())


@pytest.mark.parametrize("path", ["./s3://bucket", "run:3", "runs/12:30:/cache"])
def test_a_path_may_hold_a_colon(empty_directory, path):
    assert posenc.Client(cache_dir=path).cache_dir == empty_directory / path


@pytest.mark.parametrize(
    "call",
    [
        lambda client, n: client.table(SPEC, [n, 0.5]),
        lambda client, n: client.table(SPEC, (0.5, -n)),
        lambda client, n: client.rows(SPEC, [np.uint64(n), np.int64(-1)]),
        lambda client, n: client.encode(normal(2, 1, 2), SPEC, [np.array([n]), [0.5]]),
        lambda client, n: client.encode([[n, 0.5]], SPEC),
        lambda client, n: client.diagnose(normal(2, 2), SPEC, [n, 0.5]),
        lambda client, n: client.plot(SPEC, [n, 0.5]),
        lambda client, n: client.store.publish("model", [[n, 0.5]]),
        lambda _, n: posenc.ExplicitFrequencies([n, 0.5]),
        lambda _, n: posenc.ExplicitFrequencies([np.int64(n), 0.5]),
    ],
)
def test_an_integer_is_never_rounded_to_fit_a_list_of_floats(client, call):
    with pytest.raises(posenc.InvalidArgumentError, match="9007199254740993.* rounded"):
        call(client, 2**53 + 1)


def test_an_integer_that_float64_holds_may_be_listed_with_floats(client):
    mixed = client.table(SPEC, [2**53, 0.5])
    assert_same(mixed[:1], client.table(SPEC, [2**53]))
    assert client.encode([[2**60, np.inf]], SPEC).tolist() == [[2**60, np.inf]]
