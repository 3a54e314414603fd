"""Runs the examples of the README and of the reference as written."""

import json
import subprocess

import numpy as np
import posenc
import pytest
from checkpoints import save_safetensors
from expected import LLAMA, normal, run_python
from manual import code_blocks, needs_torch, promised_output
from programs import BIN_DIR, eventually


@pytest.fixture
def folder(tmp_path):
    """Has what the examples take the reader to have."""
    (tmp_path / "build").mkdir()
    (tmp_path / "build/bin").symlink_to(BIN_DIR)
    np.save(tmp_path / "embeddings.npy", normal(2, 16, 512))
    angles = np.arange(1, 51)[:, None] * [1, 0.01]
    from_one = np.stack([np.sin(angles), np.cos(angles)], -1).reshape(50, 4)
    np.save(tmp_path / "my_table.npy", from_one.astype(np.float32))
    for name, config in {"llama": LLAMA, "gpt2": {"model_type": "gpt2"}}.items():
        (tmp_path / "path/to" / name).mkdir(parents=True)
        (tmp_path / "path/to" / name / "config.json").write_text(json.dumps(config))
    save_safetensors(
        tmp_path / "path/to/gpt2/model.safetensors",
        {"wte.weight": normal(4000, 8), "wpe.weight": normal(16, 8)},
    )
    return tmp_path


def shell(command, folder):
    return subprocess.check_output(command, shell=True, cwd=folder, text=True)


def test_the_readme_s_commands_run(server, folder):
    script = "".join(code_blocks("README.md", "sh", server.address))
    commands = [
        line for line in script.splitlines() if line.startswith("build/bin/posenc ")
    ]
    assert commands
    for command in commands:
        shell(command, folder)


def test_the_first_example_of_the_import_page_runs(folder):
    example = code_blocks("docs/guide/embed.md", "sh", address="")[0]
    shell(f"set -e\n{example}", folder)
    assert np.load(folder / "x.npy").shape == (3, 8)


def test_the_first_example_of_the_learned_tables_page_runs(folder):
    example = code_blocks("docs/guide/learned-tables.md", "sh", address="")[0]
    shell(f"set -e\n{example}", folder)
    assert np.load(folder / "table.npy").shape == (512, 64)


def test_the_readme_s_results_are_what_is_printed(server, folder):
    blocks = code_blocks("README.md", "console", server.address)
    assert blocks
    for block in blocks:
        command, output = block.removeprefix("$ ").split("\n", 1)
        # A diagnosis that finds a fault exits with 1.
        assert shell(f"{command} || [ $? = 1 ]", folder) == output


def test_the_readme_s_python_prints_what_it_says(server, folder):
    blocks = code_blocks("README.md", "python", server.address)
    code = "".join(block for block in blocks if not needs_torch(block))
    printed = run_python(code, cwd=folder).splitlines()
    assert printed and printed == promised_output(code)


def test_the_readme_s_pytorch_runs(server, folder, torch):
    code = "".join(code_blocks("README.md", "python", server.address))
    assert run_python(code, cwd=folder).splitlines() == promised_output(code)


def test_the_manual_s_examples_run(server, folder):
    code = "".join(code_blocks("docs/reference/python.md", "python", server.address))
    assert "start at 1" in run_python(code, cwd=folder)
    assert (folder / "errors.svg").exists()


@pytest.mark.parametrize("library", ["jax", "asyncio"])
def test_the_guide_s_examples_for_other_libraries_run(request, folder, library):
    if library == "jax":
        request.getfixturevalue("jax")
    blocks = code_blocks("docs/guide/jax-and-asyncio.md", "python", address="")
    [code] = [block for block in blocks if f"import {library}\n" in block]
    assert run_python(code, cwd=folder).splitlines() == promised_output(code)


def test_a_table_in_parts_comes_from_two_replicas(start_server):
    replicas = [start_server(), start_server()]  # They share the default store.
    [example] = code_blocks("docs/reference/clients.md", "python", address="")
    address = "ipv4:" + ",".join(replica.address for replica in replicas)
    weights = normal(1024, 768)
    with posenc.Client(address, cache_dir=False) as client:
        client.store.publish("gpt2", weights)

        def both_have_sent_a_part():
            names = {"client": client, "numpy": np, "posenc": posenc}
            exec(example, names)
            assert names["spec"].digest and (names["table"] == weights).all()
            sent = 'posenc_sent_bytes_total{method="GetTable"}'
            return all(replica.metrics().get(sent) for replica in replicas)

        eventually(both_have_sent_a_part)
