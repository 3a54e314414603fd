"""transformers loads an extended model, and computes what it would have itself."""

import json
from pathlib import Path

import posenc
import pytest
import torch
import transformers
from posenc.torch import audit
from tiny_models import DECODER, GPT, RELEASE, SEQ2SEQ, TOKENS, make, run
from torch.nn.functional import interpolate

ENCODER = {
    "hidden_size": 32,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
VISION = {**ENCODER, "image_size": 16, "patch_size": 4}


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def extended(model, shard_size="1GB", **arguments):
    """Saves, extends and loads `model`. Returns the new model and the plan."""
    model.save_pretrained("source", max_shard_size=shard_size)
    plan = posenc.extend("source", **arguments, output="new")
    new, report = type(model).from_pretrained("new", output_loading_info=True)
    assert not any(report.values()), report
    return new, plan


def with_strong_positions(model):
    """Some tables start at or near zero, where any interpolation would pass."""
    for name, weight in model.named_parameters():
        if "position" in name:
            weight.normal_()
    return model


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=2e-5)


def tokens(count):
    return torch.randint(3, 50, (1, count))


@pytest.mark.parametrize(
    ("kind", "settings", "size"),
    [
        ("vit", {}, (28, 28)),
        ("vit", {}, (16, 36)),
        ("vit", {}, (12, 12)),
        ("deit", {}, (28, 28)),
        ("deit", {}, (24, 16)),
        ("dinov2", {}, (28, 28)),
        ("dinov2_with_registers", {"num_register_tokens": 3}, (28, 28)),
        ("dinov2_with_registers", {"num_register_tokens": 3}, (12, 12)),
        ("clip_vision_model", {}, (28, 28)),
        ("beit", {"use_absolute_position_embeddings": True}, (28, 28)),
        ("beit", {"use_relative_position_bias": True}, (28, 28)),
        ("beit", {"use_shared_relative_position_bias": True}, (28, 28)),
    ],
)
def test_an_image_model_matches_its_own_interpolation(kind, settings, size):
    model = with_strong_positions(make(kind, **VISION, **settings))
    new, _ = extended(model, image_size=size)
    assert new.config.image_size in (size[0], list(size), size)
    image = torch.randn(2, 3, *size)
    asked = {} if kind.startswith("dinov2") else {"interpolate_pos_encoding": True}
    assert_close(new(image)[0], model(image, **asked)[0])


def test_clip_keeps_its_text_model():
    model = make("clip", text_config={**ENCODER, **TOKENS}, vision_config=VISION)
    new, _ = extended(with_strong_positions(model), image_size=24)
    inputs = {"input_ids": tokens(9), "pixel_values": torch.randn(2, 3, 24, 24)}
    expected = model(**inputs, interpolate_pos_encoding=True)
    assert_close(new(**inputs).logits_per_image, expected.logits_per_image)


def bias_tables(model):
    tables = [x for name, x in model.named_parameters() if name.endswith("bias_table")]
    assert tables
    return tables


def resized(table, side, new_side, mode):
    grid = table.T.reshape(1, -1, side, side)
    return interpolate(grid, (new_side, new_side), mode=mode)[0].flatten(1).T


def test_beits_three_class_rows_stay_last():
    model = make("beit", **VISION, use_relative_position_bias=True)
    new, _ = extended(with_strong_positions(model), image_size=24)
    for old, table in zip(bias_tables(model), bias_tables(new), strict=True):
        assert torch.equal(table[-3:], old[-3:])
        assert_close(table[:-3], resized(old[:-3], 7, 11, "bilinear"))


def test_swins_window_grows_with_the_image():
    stages = {"embed_dim": 8, "depths": [2, 1], "num_heads": [2, 4]}
    model = make("swin", **stages, image_size=32, patch_size=2, window_size=4)
    new, _ = extended(with_strong_positions(model), image_size=48)
    assert new.config.window_size == 6
    for old, table in zip(bias_tables(model), bias_tables(new), strict=True):
        assert_close(table, resized(old, 7, 11, "bicubic"))
    assert new(torch.randn(1, 3, 48, 48))[0].shape[1] == 12 * 12


@pytest.mark.parametrize(
    ("kind", "settings", "ending", "offset"),
    [
        ("gpt2", GPT, "wpe.weight", 0),
        (
            "roberta",
            {**ENCODER, **TOKENS, "max_position_embeddings": 66},
            "position_embeddings.weight",
            2,
        ),
        ("opt", {**DECODER, "ffn_dim": 16}, "embed_positions.weight", 2),
        ("bart", SEQ2SEQ, "embed_positions.weight", 2),
    ],
)
def test_a_learned_table_takes_twice_the_tokens(kind, settings, ending, offset):
    model = make(kind, **settings)
    new, plan = extended(model, length=128)
    assert plan.current_length == 64
    for name, old in model.state_dict().items():
        expected = old
        if name.endswith(ending):
            rows = interpolate(old[offset:].T[None], 128, mode="linear")[0].T
            expected = torch.cat([old[:offset], rows])
        torch.testing.assert_close(new.state_dict()[name], expected, rtol=0, atol=1e-7)
    assert new(tokens(128))[0].isfinite().all()
    assert audit(new).verdict == "ok"


@pytest.mark.parametrize(
    ("case", "settings", "key"),
    [
        ("marian", {}, "max_position_embeddings"),
        ("pegasus", {}, "max_position_embeddings"),
        ("distilbert", {"max_position_embeddings": 64}, "max_position_embeddings"),
        ("bloom", {"seq_length": 64}, "seq_length"),
        ("mpt", {"max_seq_len": 64}, "max_seq_len"),
        (
            "t5",
            {**TOKENS, "d_model": 16, "d_ff": 8, "num_layers": 1, "n_positions": 64},
            "n_positions",
        ),
    ],
)
def test_a_formula_gives_the_model_that_was_built_longer(case, settings, key):
    model = make(case, **settings)
    new, _ = extended(model, length=128)
    assert getattr(new.config, key) == 128
    built_longer = make(case, **settings | {key: 128})
    shapes = {name: x.shape for name, x in built_longer.state_dict().items()}
    trained = {n: x for n, x in model.state_dict().items() if x.shape == shapes[n]}
    built_longer.load_state_dict(trained, strict=False)
    assert_close(run(new, 128), run(built_longer, 128))


@pytest.mark.parametrize("case", ["llama", "yarn", "linear", "partial"])
@pytest.mark.parametrize(
    "method", ["none", "linear", "ntk", "dynamic", "yarn", "llama3"]
)
def test_each_method_slows_the_pairs_as_planned(case, method):
    model = make(case)
    new, plan = extended(model, length=256, method=method)
    [planned] = [it for it in plan.methods if it.method == method]
    new(tokens(256))  # Dynamic scaling follows the input.
    slowdowns = model.rotary_emb.inv_freq / new.rotary_emb.inv_freq
    assert slowdowns.tolist() == pytest.approx(planned.slowdowns, rel=1e-5)
    assert new.rotary_emb.attention_scaling == pytest.approx(planned.amplitude)
    assert (slowdowns[-1] > 3.99) == (method != "none")


def test_a_rope_model_passes_the_audit():
    new, _ = extended(make("llama"), length=256)
    assert audit(new).verdict == "ok"


def test_a_scaled_model_is_extended_from_its_original_length():
    new, plan = extended(make("yarn"), length=256, method="yarn")
    assert (plan.original_length, new.config.rope_scaling["factor"]) == (16, 16)


def test_gemma_3s_sliding_layers_stay_as_they_are():
    layers = ["sliding_attention", "full_attention"]
    model = make("gemma3_text", **DECODER, layer_types=layers, sliding_window=8)
    new, _ = extended(model, length=256)

    def frequencies(model):
        if RELEASE == 4:
            return model.rotary_emb_local.inv_freq, model.rotary_emb.inv_freq
        return [getattr(model.rotary_emb, f"{name}_inv_freq") for name in layers]

    (sliding, full), (new_sliding, new_full) = frequencies(model), frequencies(new)
    assert torch.equal(new_sliding, sliding)
    assert (full[-1] / new_full[-1]).item() == pytest.approx(4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_sharded_weights_load(dtype):
    new, _ = extended(make("gpt2", **GPT).to(dtype), shard_size="10KB", length=128)
    assert len(list(Path("new").glob("*.safetensors"))) > 2
    index = json.loads(Path("new/model.safetensors.index.json").read_text())
    assert index["metadata"]["total_size"] == new.num_parameters() * dtype.itemsize
    assert new.wpe.weight.shape == (128, 32)


def test_the_preprocessor_and_the_model_agree():
    transformers.ViTImageProcessor(size={"height": 16, "width": 16}).save_pretrained(
        "source"
    )
    new, _ = extended(make("vit", **VISION), image_size=(16, 32))
    processor = transformers.ViTImageProcessor.from_pretrained("new")
    image = torch.randint(256, (20, 20, 3), dtype=torch.uint8).numpy()
    assert new(**processor(image, return_tensors="pt"))[0].shape[1] == 1 + 4 * 8
