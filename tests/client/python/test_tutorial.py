"""Runs docs/guide/tutorial.md as it is written, and checks what it says and shows."""

import re
import subprocess

import numpy as np
import posenc
import pytest
from expected import run_python
from figures import Figure, assert_same_data
from manual import code_blocks, promised_output
from programs import ROOT

PAGE = "docs/guide/tutorial.md"


def assert_printed(printed, promised):
    assert promised
    for line, promise in zip(printed.splitlines(), promised, strict=True):
        pattern = ".*".join(map(re.escape, promise.split("...")))
        assert re.fullmatch(pattern, line)


def test_the_tutorial_does_what_it_says(tmp_path):
    code = "".join(code_blocks(PAGE, "python", address=""))
    assert_printed(run_python(code, cwd=tmp_path), promised_output(code))

    images = re.findall(r"\]\(\.\./images/tutorial-(.*)\)", (ROOT / PAGE).read_text())
    assert sorted(images) == sorted(path.name for path in tmp_path.glob("*.svg"))
    for name in images:
        assert_same_data(tmp_path / name, ROOT / f"docs/images/tutorial-{name}")

    (session,) = code_blocks(PAGE, "console", address="")
    command, *promised = session.removeprefix("$ ").splitlines()
    result = subprocess.run(
        command.split(), cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 1, result.stderr
    assert_printed(result.stdout, promised)


def test_python_labels_an_overlay_with_any_tokens(client, tmp_path):
    tokens, spec = ["<s>", " two words", "é"], posenc.Sinusoidal(4)
    client.plot(np.ones((3, 4)), spec=spec, words=tokens).save(tmp_path / "out.svg")
    assert Figure(tmp_path / "out.svg").texts("y-word") == tokens
    with pytest.raises(posenc.InvalidArgumentError, match="words has 2 entries"):
        client.plot(np.ones((3, 4)), spec=spec, words=tokens[:2])
