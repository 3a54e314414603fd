"""What real implementations compute, and real checkpoints store, raises no alarm."""

import json
import subprocess

import numpy as np
import peers
import pytest
import torch
import transformers
from diffusers.models import embeddings
from huggingface_hub import hf_hub_download
from peer_models import modeling, modules_named, weightless_model
from safetensors.torch import save_file
from test_models import COMPUTED, cases, load

HEADING = "Diagnosis"


@pytest.fixture
def diagnose(posenc, tmp_path):
    """Takes the subject or its path, flags, and tensors by their flags."""

    def saved(name, tensor):
        path = tmp_path / f"{name}.safetensors"
        save_file({name: torch.as_tensor(tensor).contiguous()}, path)
        return path

    def run(subject, *flags, **tensors):
        path = subject if isinstance(subject, str) else saved("subject", subject)
        for name, tensor in tensors.items():
            flags += (f"--{name}", saved(name, tensor))
        command = map(str, [posenc.binary, "diagnose", path, "--json", *flags])
        result = subprocess.run(list(command), capture_output=True, text=True)
        assert result.returncode != 2, result.stderr
        return json.loads(result.stdout)

    return run


def assert_ok(answer):
    assert answer["verdict"] == "ok", answer["summary"]


@pytest.mark.parametrize("kind", COMPUTED)
def test_every_models_own_table_and_rotation_pass(posenc, diagnose, kind):
    config, layers = next(cases(posenc, kind))
    for layer in layers:
        peer = peers.observe(load(posenc, config), layer, 2047)
        flags = [*posenc.model(config, layer), *peer.flags]
        given = {} if peer.positions is None else {"positions": peer.positions}
        assert_ok(diagnose(peer.table, *flags, **given))
        if peer.rotate:
            torch.manual_seed(0)
            x = torch.randn(len(peer.table), peer.head_dim)
            assert_ok(diagnose(peer.rotate(x), *flags, before=x, **given))


STRETCH = {"factor": 8.0, "original_max_position_embeddings": 8192}
SCALINGS = {
    "default": {},
    "linear": {"factor": 4.0},
    "llama3": {**STRETCH, "low_freq_factor": 1.0, "high_freq_factor": 4.0},
    "yarn": STRETCH,
}


@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str
)
@pytest.mark.parametrize("scaling", SCALINGS)
def test_llamas_module_is_identified_and_passes(posenc, diagnose, scaling, dtype):
    rope = {"rope_type": scaling, "rope_theta": 500000.0, **SCALINGS[scaling]}
    config = {"model_type": "llama", "max_position_embeddings": 65536}
    loaded = load(posenc, config | {"rope_parameters": rope})
    flags = ["--model", posenc.folder]
    module = type(modules_named(weightless_model(loaded), "RotaryEmbedding")[0])(loaded)
    torch.manual_seed(0)
    q = torch.randn(2, 2, 4096, 128).to(dtype)
    cos, sin = module(q, torch.arange(4096)[None])
    assert_ok(diagnose(cos, *flags, sines=sin))
    answer = diagnose(cos, sines=sin)
    assert_ok(answer)
    assert answer["fitted_spec"]["rotary"]["base"] == 500000
    assert scaling == "default" or scaling in answer["fitted_spec"]["rotary"]
    turned = modeling(loaded).apply_rotary_pos_emb(q, q, cos, sin)[0]
    assert_ok(diagnose(turned, *flags, "--seq-axis", 2, before=q))

    # Casting a module casts its buffer of frequencies too.
    cos, sin = module.to(torch.bfloat16)(q, torch.arange(4096)[None])
    answer = diagnose(cos, *flags, sines=sin)
    assert answer["findings"][0]["code"] == "rounded_frequencies"


def test_the_tables_of_diffusers_are_identified(diagnose):
    image = embeddings.get_2d_sincos_pos_embed(64, (6, 10), output_type="pt")
    video = embeddings.get_3d_sincos_pos_embed(64, (5, 4), 3, output_type="pt")
    for table, shape in (image, [6, 10]), (video, [3, 4, 5]):
        answer = diagnose(table)
        assert_ok(answer)
        axes = answer["fitted_spec"]["grid"]["axes"]
        assert [int(axis["length"]) for axis in axes] == shape

    steps = torch.tensor([999, 874.5, 601, 333.25, 90, 1])
    table = embeddings.get_timestep_embedding(steps, 320, True, 0)
    answer = diagnose(table, positions=steps.double())
    assert_ok(answer)
    assert answer["fitted_spec"]["sinusoidal"]["layout"] == "LAYOUT_COS_SIN"


def test_whispers_stored_table_is_identified(diagnose, report):
    path = hf_hub_download("openai/whisper-tiny", "model.safetensors")
    answer = diagnose(path, "--tensor", "model.encoder.embed_positions.weight")
    assert_ok(answer)
    spec = answer["fitted_spec"]["sinusoidal"]
    assert (spec["dim"], spec["base"], spec["frequency_shift"]) == (384, 10000, 1)
    assert (spec["layout"], spec["amplitude"]) == ("LAYOUT_SIN_COS", 1)
    report(HEADING, f"openai/whisper-tiny: {answer['summary']} {answer['notes']}")


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("openai-community/gpt2", "wpe.weight"),
        ("openai/whisper-tiny", "model.decoder.embed_positions.weight"),
        ("google-bert/bert-base-uncased", "bert.embeddings.position_embeddings.weight"),
        ("FacebookAI/roberta-base", "roberta.embeddings.position_embeddings.weight"),
    ],
)
def test_a_trained_table_is_learned_and_healthy(diagnose, report, name, tensor):
    answer = diagnose(hf_hub_download(name, "model.safetensors"), "--tensor", tensor)
    assert_ok(answer)
    assert "probably learned, and it looks healthy" in answer["summary"]
    report(HEADING, f"{name}: {answer['summary']} {answer['notes']}")


def test_a_new_models_table_looks_untrained(diagnose):
    torch.manual_seed(0)
    model = transformers.GPT2Model(transformers.GPT2Config(n_layer=0, vocab_size=8))
    answer = diagnose(np.asarray(model.wpe.weight.detach()))
    assert answer["health"]["untrained_rows"] == 1024
