"""Varies the keys of the most used models, and compares with their own functions.

test_catalog.py checks every type, with a probe and with fewer configs.
"""

import contextlib
import json
import re

import numpy as np
import peers
import pytest
import torch
from cli import RefusedError
from huggingface_hub import hf_hub_download
from peer_models import modeling, part_config, weightless_model
from peer_rotary import rotated_layer_types
from transformers import CONFIG_MAPPING, AutoConfig
from variations import DOUBTFUL, LAYERED, variations

LEARNED = (
    "bart bert dinov2 dinov2_with_registers gpt2 opt roberta vit xlm-roberta".split()
)
COMPUTED = """
    bloom codegen cohere cohere2 deepseek_v2 deepseek_v3 detr distilbert ernie4_5 falcon
    fsmt gemma gemma2 gemma3 gemma3_text gemma4 gemma4_text glm glm4 glm4_moe gpt_neox
    gpt_oss gptj granite helium llama llama4 llama4_text llava m2m_100 marian ministral3
    mistral mistral3 mixtral modernbert mpt mt5 musicgen musicgen_decoder nemotron olmo
    olmo2 olmo3 pegasus persimmon phi phi3 phimoe pixtral qwen2 qwen2_5_vl
    qwen2_5_vl_text qwen2_5_vl_vision qwen2_moe qwen2_vl qwen2_vl_text qwen2_vl_vision
    qwen3 qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen3_5_moe_vision qwen3_5_text
    qwen3_5_vision qwen3_moe qwen3_next qwen3_vl qwen3_vl_moe qwen3_vl_moe_text
    qwen3_vl_moe_vision qwen3_vl_text qwen3_vl_vision smollm3 speech_to_text stablelm
    starcoder2 t5 umt5 vit_mae whisper xglm
""".split()

AGREEMENT = (
    "| `model_type` | Encoding | `--layer-type` | Comparisons | Largest difference |\n"
    "|---|---|---|--:|--:|"
)

# What a default config lacks to be a working model with a computed table.
NEEDED = {
    "distilbert": {"sinusoidal_pos_embds": True},
    "glm4_moe": {"head_dim": 128},
    "llava": {"text_config": {}, "vision_config": {"model_type": "pixtral"}},
    "mistral3": {"text_config": {}, "vision_config": {}},
    "nemotron": {"num_key_value_heads": 8},
    "musicgen": {
        "decoder": {},
        "text_encoder": {"model_type": "t5"},
        "audio_encoder": {"model_type": "encodec"},
    },
}
TOWERS = {"llava", "mistral3"} | {
    kind for kind in COMPUTED if re.match(r"qwen.*(vl|3_5)(_moe)?$", kind)
}
STACKED = {
    "fsmt",
    "m2m_100",
    "marian",
    "pegasus",
    "speech_to_text",
    "vit_mae",
    "t5",
    "mt5",
    "umt5",
}


def load(posenc, config):
    posenc.model(config)
    return AutoConfig.from_pretrained(posenc.folder)


def layer_types(loaded):
    part = part_config(loaded, None)
    if part.model_type in LAYERED:
        return sorted(set(part.layer_types))
    return ["encoder", "decoder"] if part.model_type in STACKED else [None]


def compare_table(posenc, spec, peer):
    """Asserts that the tables agree, and returns the largest difference."""
    table = posenc.table([*spec, *peer.flags], peer.positions)
    assert table.shape == peer.table.shape
    difference = np.abs(table - peer.table)
    assert (difference <= peer.tolerance).all(), difference.max()
    return difference.max()


def compare(posenc, spec, peer):
    """Asserts that all agrees. Returns the table's largest difference."""
    difference = compare_table(posenc, spec, peer)
    spec = [*spec, *peer.flags]
    if peer.rotate:
        x = np.random.default_rng(0).uniform(-1, 1, (len(peer.table), peer.head_dim))
        expected = peer.rotate(torch.tensor(x, dtype=torch.float32)).numpy()
        error = np.abs(posenc.rotate(spec, peer.positions, x) - expected)
        assert (error <= 2 * peer.tolerance.max(2)).all(), error.max()

    answer = posenc.describe(spec)["model"]
    assert answer["softmax_scale"] == pytest.approx(peer.softmax_scale)
    assert answer.get("embedding_scale") == pytest.approx(peer.embedding_scale)
    assert int(answer.get("max_length", 0)) == (peer.max_length or 0)
    return difference


def cases(posenc, kind):
    """Each (config, layer types): bare, as transformers saves it, and varied."""
    bare = {"model_type": kind} | NEEDED.get(kind, {})
    loaded = load(posenc, bare)
    for config in (bare, json.loads(loaded.to_json_string())):
        yield config, layer_types(loaded) + (["vision"] if kind in TOWERS else [])

    text = part_config(loaded, None)
    key = None if text is loaded else "decoder" if kind == "musicgen" else "text_config"
    for index, varied in enumerate(variations(text.model_type)):
        flat = kind in ("qwen2_vl", "qwen2_5_vl") and index % 3 == 0
        config = bare | (varied if key is None or flat else {key: varied})
        yield config, layer_types(load(posenc, config))
    if kind in TOWERS:
        tower = loaded.vision_config.model_type
        for varied in variations(tower):
            yield bare | {"vision_config": varied | {"model_type": tower}}, ["vision"]


@pytest.mark.parametrize("kind", COMPUTED)
def test_model_agrees_with_its_keys_varied(posenc, report, kind):
    families, choices, differences = {}, {}, []
    for index, (config, layers) in enumerate(cases(posenc, kind)):
        for layer in layers:
            print(layer, json.dumps(config))
            # Either side of the lengths at which dynamic and longrope change.
            peer = peers.observe(
                load(posenc, config), layer, [4999, 99, 4999][index % 3]
            )
            difference = compare(posenc, posenc.model(config, layer), peer)
            families[peer.family] = None
            choices |= {layer: None} if layer else {}
            differences.append(difference)

    report(
        AGREEMENT,
        f"| `{kind}` | {', '.join(families)} | {', '.join(choices)} "
        f"| {len(differences)} | {max(differences):.0e} |".replace("0e+00", "0"),
    )


@pytest.mark.parametrize(
    "kind",
    [kind for kind in COMPUTED if hasattr(CONFIG_MAPPING[kind], "rope_parameters")],
)
def test_doubtful_keys_are_refused_or_agree(posenc, kind):
    base = {"model_type": kind, "num_hidden_layers": 6} | NEEDED.get(kind, {})
    compared = 0
    for config in (base | keys for keys in DOUBTFUL):
        for layer in LAYERED.get(kind, [None]):
            print(layer, json.dumps(config))
            try:
                peer = peers.observe(load(posenc, config), layer, 4999)
                peer.rotate(torch.zeros(len(peer.table), peer.head_dim))
            except Exception as error:  # transformers refuses in many ways.
                print("transformers refuses it:", repr(error))
                continue
            with contextlib.suppress(RefusedError):
                compare_table(posenc, posenc.model(config, layer), peer)
                compared += 1
    assert compared > 0


@pytest.mark.parametrize(
    "kind", [kind for kind in COMPUTED if hasattr(CONFIG_MAPPING[kind], "layer_types")]
)
def test_layer_types_are_those_that_the_model_rotates(posenc, kind):
    loaded = load(posenc, {"model_type": kind})
    rotated = rotated_layer_types(loaded)
    config = json.loads(loaded.to_json_string())
    answer = posenc.describe(posenc.model(config, min(rotated)))["model"]
    assert set(answer["layer_types"]) == rotated


@pytest.mark.parametrize("kind", LEARNED)
def test_learned_table_is_a_parameter_of_the_model(posenc, kind):
    config = {"model_type": kind}
    model = weightless_model(load(posenc, config))
    table = posenc.describe(posenc.model(config))["model"]["tensors"][0]
    [weight] = (
        x for name, x in model.named_parameters() if name.endswith(table["name"])
    )
    assert weight.requires_grad and list(weight.shape) == list(map(int, table["shape"]))


@pytest.mark.parametrize(
    ("name", "layer"),
    [
        ("google-t5/t5-small", "encoder"),
        ("google-t5/t5-small", "decoder"),
        ("openai/whisper-tiny", "encoder"),
        ("facebook/detr-resnet-50", None),
    ],
)
def test_published_config_agrees(posenc, report, name, layer):
    path = hf_hub_download(name, "config.json")
    peer = peers.observe(AutoConfig.from_pretrained(path), layer, 0)
    spec = ["--model", path, *(["--layer-type", layer] if layer else [])]
    difference = compare(posenc, spec, peer)
    report(
        "Published configs, largest difference:",
        f"{name} {layer or ''}: {difference:.1g}",
    )


def test_phimoe_in_transformers_never_takes_its_long_factors(posenc):
    """The one place where the comparison above mends its peer, and why."""
    block = {
        "rope_type": "longrope",
        "original_max_position_embeddings": 8,
        "short_factor": [1.0],
        "long_factor": [4.0],
        "short_mscale": 1.0,
        "long_mscale": 1.0,
    }
    config = {"model_type": "phimoe", "head_dim": 2, "rope_parameters": block}
    loaded = load(posenc, config)
    module = modeling(loaded).PhimoeRotaryEmbedding(loaded)
    cos, _ = module(torch.zeros(1), torch.tensor([[100]]))
    assert cos[0, 0, 0] == pytest.approx(np.cos(100))
    assert posenc.table(posenc.model(config), [100])[0, 0, 0] == pytest.approx(
        np.cos(25)
    )
