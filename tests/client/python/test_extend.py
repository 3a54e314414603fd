"""`posenc.extend`, and the warnings about a config's scaling."""

import json
import signal
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import posenc
import pytest
from checkpoints import random_rows, read_safetensors, save_model
from programs import eventually

LLAMA = {"model_type": "llama", "head_dim": 16, "max_position_embeddings": 64}
GPT2 = {"model_type": "gpt2", "n_embd": 8, "n_head": 2, "n_positions": 16}
VIT = {"model_type": "vit"}


@pytest.fixture
def gpt2(tmp_path):
    tensors = {"wte.weight": random_rows(50, 8), "wpe.weight": random_rows(16, 8)}
    folder = save_model(tmp_path / "gpt2", tensors, **GPT2)
    (folder / "tokenizer_config.json").write_text('{"model_max_length": 16}')
    return folder


def test_the_methods_for_rope_are_compared(client, tmp_path):
    plan = client.extend(LLAMA, length=256, method="linear")
    assert (plan.kind, plan.method, plan.current_length) == ("rotary", "linear", 64)
    methods = {it.method: it for it in plan.methods}
    assert list(methods) == ["none", "linear", "ntk", "dynamic", "yarn", "llama3"]
    assert methods["linear"].slowdowns == pytest.approx([4] * 8)
    assert posenc.ConfigEdit("config.json", "max_position_embeddings", "64", "256") in (
        plan.edits
    )
    assert client.extend(LLAMA, length=256).method == plan.recommended
    plan.figure.save(tmp_path / "methods.svg")
    assert ElementTree.parse(tmp_path / "methods.svg").getroot().tag.endswith("svg")
    assert "<svg" not in repr(plan) and "rope_scaling.factor" in plan._repr_html_()


@pytest.mark.parametrize(
    ("size", "rows"),
    [(384, 577), (np.int64(384), 577), ((224, 448), 393), (np.array([224, 448]), 393)],
)
def test_an_image_size_is_one_side_or_two(client, size, rows):
    plan = client.extend(VIT, image_size=size)
    assert plan.tensors[0].new_shape == (1, rows, 768)
    assert plan.tensors[0].interpolation.first_rows == 1
    assert (plan.method, plan.methods, plan.figure) == (None, (), None)


@pytest.mark.parametrize(
    ("model", "arguments", "words"),
    [
        (LLAMA, {}, "either a length or an image size"),
        (LLAMA, {"length": 128, "image_size": 32}, "either a length or an image size"),
        (LLAMA, {"length": 64}, "64 tokens already"),
        (LLAMA, {"length": 128.5}, "length is 128.5; use an integer"),
        (LLAMA, {"length": 128, "method": "rope"}, "method is 'rope'; use 'none'"),
        (VIT, {"image_size": 100}, "patch size 16"),
        (VIT, {"image_size": "224x448"}, "image_size is '224x448'"),
        (LLAMA, {"length": 128, "output": "new"}, "dict, which has no files"),
    ],
)
def test_a_bad_argument_is_named(local, model, arguments, words):
    with pytest.raises(posenc.InvalidArgumentError, match=words):
        local.extend(model, **arguments)


def test_the_caller_writes_the_folder(engine, client, gpt2, tmp_path):
    plan = client.extend(gpt2, length=32, output=tmp_path / "longer")
    assert {it.file for it in plan.edits} == {"config.json", "tokenizer_config.json"}
    config = json.loads((tmp_path / "longer/config.json").read_text())
    assert config == GPT2 | {"n_positions": 32}
    old, _ = read_safetensors(gpt2 / "model.safetensors")
    new, _ = read_safetensors(tmp_path / "longer/model.safetensors")
    assert np.array_equal(new["wte.weight"], old["wte.weight"])
    centres = (np.arange(32) + 0.5) / 2 - 0.5
    expected = [np.interp(centres, range(16), column) for column in old["wpe.weight"].T]
    np.testing.assert_allclose(new["wpe.weight"].T, expected, atol=1e-6)


def test_a_folder_that_exists_is_refused(engine, gpt2, tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(posenc.Error, match="exists") as caught:
        posenc.extend(gpt2, length=32, output=tmp_path / "taken")
    assert not isinstance(caught.value, posenc.UnavailableError)
    assert list((tmp_path / "taken").iterdir()) == []


def test_the_pure_package_plans_but_does_not_write(pure_package, gpt2, tmp_path):
    with posenc.Client() as client:
        assert client.extend(gpt2, length=32).kind == "learned"
        with pytest.raises(posenc.FailedPreconditionError, match="posenc's engine"):
            client.extend(gpt2, length=32, output=tmp_path / "longer")


def test_ctrl_c_leaves_no_folder(engine, gpt2, tmp_path):
    parent = tmp_path / "results"
    parent.mkdir()
    # The table would take 2 GiB, and many seconds.
    code = """if True:
        import os, signal, sys, posenc
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            posenc.extend(sys.argv[1], length=2**26, output=sys.argv[2])
        except KeyboardInterrupt:
            print(os.listdir(os.path.dirname(sys.argv[2])))
    """
    command = [sys.executable, "-c", code, gpt2, parent / "longer"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        eventually(lambda: any(parent.rglob("model.safetensors")))
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == "[]\n"


def test_a_factor_that_is_too_small_draws_a_warning(client):
    def described(factor):
        scaling = {"type": "yarn", "original_max_position_embeddings": 16}
        return client.describe_model(
            LLAMA | {"rope_scaling": scaling | {"factor": factor}}
        )

    assert described(4).warnings == ()
    [warning] = described(2).warnings
    assert "factor" in warning and "Warning" in described(2)._repr_html_()
