"""The stored format, as docs/reference/store.md specifies it.

The directory store-format-1 is a store that every release must open. Never
write it again: a new format gets a new directory beside it.
"""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from checkpoints import read_safetensors
from programs import BIN_DIR

FIXTURE = Path(__file__).parent / "store-format-1"
DTYPE_NAMES = {"<f2": "float16", "<f4": "float32", "<f8": "float64", "<u2": "bfloat16"}

POSITION = np.arange(24, dtype=np.float32).reshape(6, 4) / 8
TOKEN = -np.arange(20, dtype=np.float16).reshape(5, 4)
TOKEN_TYPE = np.arange(8, dtype=np.float64).reshape(2, 4) / 3


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "data/posenc")


@pytest.fixture
def exported(posenc, tmp_path):
    def run(*arguments):
        posenc("store", "export", *arguments, "-o", "out.npy")
        return np.load(tmp_path / "out.npy")

    return run


def documented_digest(tensors, metadata):
    lines = []
    for role in ("position", "token", "token_type"):
        if (values := tensors.get(role)) is not None:
            sha256 = hashlib.sha256(values.tobytes()).hexdigest()
            assert sha256 == metadata[f"posenc.{role}.sha256"]
            rows, dim = values.shape
            lines.append(
                f"{role} {DTYPE_NAMES[values.dtype.str]} {rows}x{dim} {sha256}"
            )
    rules = sorted(key for key in metadata if key.startswith("posenc.rules."))
    lines += [f"{key} {metadata[key]}" for key in rules]
    return hashlib.sha256("".join(f"{line}\n" for line in lines).encode()).hexdigest()


@pytest.mark.usefixtures("store")
def test_format_1_gives_its_rows_and_rules(posenc, exported):
    lines = posenc("store", "list", "--json").splitlines()
    versions = [json.loads(line) for line in lines]
    text_rules = {
        "offset": "2",
        "padding_row": "1",
        "padding_token_id": "1",
        "token_scale": 0.1,
    }
    assert [(v["name"], v["version"], v["rules"]) for v in versions] == [
        ("blocks", "1", {"types_index_tokens": True}),
        ("image", "1", {"class_rows": "1", "grid": ["2", "3"]}),
        ("text", "1", text_rules),
    ]
    assert np.array_equal(exported("text"), POSITION)
    assert np.array_equal(exported("text", "--tensor", "token"), TOKEN)
    assert np.array_equal(exported("text", "--tensor", "token-type"), TOKEN_TYPE)
    assert np.array_equal(exported("image", "--dtype", "float32"), np.zeros((7, 4)))
    assert np.array_equal(exported("blocks"), np.ones((65, 1024)))
    assert "text@2 has been deleted" in posenc.fails("store", "show", "text@2")


def test_fingerprint_is_the_documented_one(posenc, store):
    digest = documented_digest(*read_safetensors(store / "tables/text/1.safetensors"))
    text = "posenc.v1/1{6={3=" + digest.encode().hex() + ";};}"
    encoding = json.loads(posenc("describe", "--learned", "text", "--json"))["encoding"]
    assert encoding["fingerprint"] == hashlib.sha256(text.encode()).hexdigest()


def test_new_versions_are_written_as_specified(posenc, store):
    assert posenc("store", "resize", "text", "--length", 9).startswith("text@3")
    posenc("store", "resize", "image", "--grid", "3x3")
    posenc("store", "publish", "--name", "blocks", "--offset", 1)
    posenc("store", "delete", "image@1")
    files = sorted(store.glob("tables/*/*.safetensors"))
    assert len(files) == 7
    for path in files:
        tensors, metadata = read_safetensors(path)
        assert metadata["posenc.format"] == "1"
        assert metadata["posenc.digest"] == documented_digest(tensors, metadata)
        for role, values in tensors.items():
            checksums = metadata[f"posenc.{role}.checksums"].split(",")
            assert len(checksums) == -(-values.nbytes // 262144)


def test_copy_of_a_live_store_is_a_backup(posenc, store, exported, tmp_path):
    shutil.copytree(
        store, tmp_path / "backup", ignore=shutil.ignore_patterns("staging")
    )
    version = "tables/text/1.safetensors"
    (store / version).write_bytes(b"lost")
    assert "damaged" in posenc.fails("store", "export", "text")
    assert np.array_equal(exported("text", "--store", "backup"), POSITION)
    shutil.copy(tmp_path / "backup" / version, store / version)
    assert np.array_equal(exported("text"), POSITION)


def test_newer_format_stops_the_server_and_only_the_store_commands(posenc, store):
    (store / "posenc-store-format").write_text("2\n")
    assert "upgrade posenc" in posenc.fails("store", "list")
    posenc("table", "--dim", 2, "--length", 1)
    server = subprocess.run(
        [BIN_DIR / "posenc-server", "--listen", "127.0.0.1:0", "--store", store],
        capture_output=True,
        text=True,
        timeout=30,
        check=False,
    )
    assert server.returncode == 2
    assert "store format 2" in server.stderr
