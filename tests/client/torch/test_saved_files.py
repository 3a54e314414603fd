"""Files that PyTorch saves, and the code that posenc prints to convert them."""

import json

import numpy as np
import pytest
import safetensors.torch
import torch

TOKENS = torch.arange(80.0).reshape(20, 4)
BART = {
    "model.encoder.embed_positions.weight": torch.zeros(10, 4),
    "model.encoder.layernorm_embedding.weight": torch.ones(4),
    "model.shared.weight": TOKENS,
}
TIED = {**BART, "lm_head.weight": torch.nn.Parameter(TOKENS)}
OPTIMIZER = {"state": {0: {"step": torch.tensor(1.0)}}, "param_groups": [{"lr": 0.1}]}


def convert(cli, path, *command):
    """Runs the code in the error, and returns the file that it writes."""
    before = set(path.parent.iterdir())
    exec(cli.fails(*command, path).partition("in Python: ")[2], {})
    [converted] = set(path.parent.iterdir()) - before
    return converted


@pytest.mark.parametrize(
    "saved",
    [
        BART,
        TIED,
        {"model": TIED, "optimizer": OPTIMIZER, "epoch": 3},
        {"state_dict": BART, "note": "best"},
        {"net": BART, "optimizer": OPTIMIZER, "losses": [0.5, 0.25]},
    ],
    ids=["state dict", "tied", "model", "state_dict", "nested"],
)
@pytest.mark.parametrize("folder", ["bart", 'it\'s "a" \\b'])
def test_a_converted_checkpoint_keeps_its_config(cli, tmp_path, saved, folder):
    path = tmp_path / folder / "pytorch_model.bin"
    path.parent.mkdir()
    config = {"model_type": "bart", "scale_embedding": True}
    path.with_name("config.json").write_text(json.dumps(config))
    torch.save(saved, path)
    for source in [convert(cli, path, "store", "import", "--name=m"), path.parent]:
        cli("store", "import", source, "--name=m")
        cli("embed", "--vocab=m", "--tokens=3,7", "-o", "x.npy")
        assert np.array_equal(np.load("x.npy"), 2 * TOKENS[[3, 7]].numpy())


@pytest.mark.parametrize("as_zip", [True, False])
def test_a_tensor_is_converted_and_no_weights_are_replaced(cli, tmp_path, as_zip):
    (tmp_path / "model.safetensors").write_text("kept")
    torch.save(TOKENS.T, "model.pt", _use_new_zipfile_serialization=as_zip)
    cli("store", "publish", convert(cli, tmp_path / "model.pt", "encode"), "--name=m")
    cli("store", "export", "m", "-o", "x.npy")
    assert np.array_equal(np.load("x.npy"), TOKENS.T.numpy())
    assert (tmp_path / "model.safetensors").read_text() == "kept"


@pytest.mark.parametrize("pair", [tuple, list])
def test_a_converted_cos_and_sin_are_diagnosed_together(cli, tmp_path, pair):
    frequencies = 1e4 ** -(torch.arange(4, dtype=torch.float64) / 4)
    angles = torch.arange(32)[:, None] * frequencies
    torch.save(pair([angles.cos().float(), angles.sin().float()]), "rope.pt")
    converted = convert(cli, tmp_path / "rope.pt", "diagnose")
    cli("diagnose", converted, "--rotary", "--dim=8", "--pairing=half")


def test_save_model_keeps_a_tied_vocabulary(cli):
    model = torch.nn.Module()
    model.transformer = torch.nn.ModuleDict(
        {"wte": torch.nn.Embedding(20, 4), "wpe": torch.nn.Embedding(10, 4)}
    )
    model.lm_head = torch.nn.Linear(4, 20, bias=False)
    model.lm_head.weight = model.transformer.wte.weight
    safetensors.torch.save_model(model, "model.safetensors")
    cli("store", "import", "model.safetensors", "--name=m")
    cli("store", "export", "m", "--tensor=token", "-o", "x.npy")
    assert np.array_equal(np.load("x.npy"), model.lm_head.weight.detach().numpy())
