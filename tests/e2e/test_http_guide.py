"""Runs docs/guide/http.md as it is written."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from figures import Figure
from http_calls import Http, paper_table
from manual import code_blocks, promised_output
from numpy.testing import assert_array_equal

PAGE = "docs/guide/http.md"


@pytest.fixture
def shell(start_server, posenc, tmp_path):
    (line,) = code_blocks(PAGE, "text", address="")
    program, *flags = line.replace(":8080", ":0").split()
    assert program == "posenc-server"
    url = Http(start_server(*flags)).url

    def run(script):
        command = ["sh", "-ec", script.replace("http://127.0.0.1:8080", url)]
        env = posenc.env | {"no_proxy": "127.0.0.1"}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    return run


def test_the_commands_write_the_files_that_the_guide_describes(shell, tmp_path):
    shell("".join(code_blocks(PAGE, "sh", address="")))
    (code,) = code_blocks(PAGE, "python", address="")
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    assert printed.decode().splitlines() == promised_output(code)

    assert_array_equal(np.load(tmp_path / "table.npy"), paper_table(50, 64))
    assert_array_equal(np.load(tmp_path / "twice.npy"), 2 * paper_table(50, 64))
    rope = (tmp_path / "rope.safetensors").read_bytes()
    header = json.loads(rope[8 : 8 + int.from_bytes(rope[:8], "little")])["table"]
    assert (header["dtype"], header["shape"]) == ("BF16", [8192, 2, 64])
    diagnosis = json.loads((tmp_path / "diagnosis.json").read_text())
    assert diagnosis["verdict"] == "VERDICT_FAULT"
    assert "similarity" in "".join(Figure(tmp_path / "similarity.svg").root.itertext())


def test_the_answers_are_those_that_the_guide_shows(shell):
    sessions = code_blocks(PAGE, "console", address="")
    assert sessions
    for session in sessions:
        command, promised = session.removeprefix("$ ").split("\n", 1)
        pattern = ".*".join(map(re.escape, promised.split("...")))
        assert re.fullmatch(pattern, shell(command))
