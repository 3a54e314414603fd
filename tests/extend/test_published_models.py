"""Extends published checkpoints, which are downloaded."""

import json
from pydoc_data.topics import topics

import posenc
import pytest
import torch
import transformers
from posenc.__main__ import main
from posenc.torch import audit

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Python's language reference. Its topics overlap, so each paragraph is kept once.
TEXT = "\n\n".join(dict.fromkeys("\n\n".join(topics.values()).split("\n\n")))


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def extended(auto, name, folder, **arguments):
    """The model that transformers loads from the new folder, with no new complaint."""
    posenc.extend(name, **arguments, output=folder)
    options = {"output_loading_info": True, "dtype": torch.float32}
    old, old_report = auto.from_pretrained(name, **options)
    new, report = auto.from_pretrained(folder, **options)
    assert not report["mismatched_keys"] and not report["missing_keys"]
    assert set(report["unexpected_keys"]) == set(old_report["unexpected_keys"])
    return old, new


def test_smollm2_passes_the_audit(tmp_path):
    folder = tmp_path / "new"
    _, new = extended(transformers.AutoModelForCausalLM, SMOL, folder, length=32768)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    assert new.config.max_position_embeddings == tokenizer.model_max_length == 32768
    assert audit(new, tokenizer=tokenizer).verdict == "ok"


def test_the_recommended_method_lowers_smollm2s_loss(tmp_path, capsys):
    (tmp_path / "text.txt").write_text(TEXT, "utf-8")
    method = posenc.extend(SMOL, length=16384).recommended
    flags = f"--length 16384 --method none {method} --dtype bfloat16 --json".split()
    files = ["--text", f"{tmp_path}/text.txt", "-o", f"{tmp_path}/loss.svg"]
    assert main(["evaluate", SMOL, *flags, *files]) == 0
    original, stretched = json.loads(capsys.readouterr().out)["methods"]
    assert stretched["past"] < original["past"] - 1
    assert stretched["inside"] < original["inside"] + 0.2


@pytest.mark.parametrize("size", [(384, 384), (224, 448)])
def test_vit_gives_the_logits_of_its_own_interpolation(tmp_path, size):
    auto, name = (
        transformers.AutoModelForImageClassification,
        "google/vit-base-patch16-224",
    )
    old, new = extended(auto, name, tmp_path / "new", image_size=size)
    image = preprocess(transformers.ViTImageProcessor, tmp_path / "new")
    assert image.shape[2:] == size
    assert_close(new(image).logits, old(image, interpolate_pos_encoding=True).logits)


@pytest.mark.parametrize("side", [224, 644])
def test_dinov2_gives_the_output_of_its_own_interpolation(tmp_path, side):
    auto, name = transformers.AutoModel, "facebook/dinov2-small"
    old, new = extended(auto, name, tmp_path / "new", image_size=side)
    image = preprocess(transformers.BitImageProcessor, tmp_path / "new")
    assert image.shape[2:] == (side, side)
    assert new.embeddings.position_embeddings.shape[1] == 1 + (side // 14) ** 2
    assert_close(new(image).pooler_output, old(image).pooler_output)


def test_a_shape_that_transformers_cannot_load_is_refused():
    with pytest.raises(posenc.InvalidArgumentError, match="transformers cannot load"):
        posenc.extend("facebook/dinov2-small", image_size=(224, 448))


@pytest.mark.parametrize(
    ("name", "auto", "length"),
    [
        ("openai-community/gpt2", transformers.AutoModelForCausalLM, 2048),
        ("FacebookAI/roberta-base", transformers.AutoModelForMaskedLM, 1024),
    ],
)
def test_a_learned_table_takes_twice_the_tokens(tmp_path, name, auto, length):
    old, new = extended(auto, name, tmp_path / "new", length=length)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "new")
    ids = tokenizer(TEXT[:20000], truncation=True, return_tensors="pt").input_ids
    assert ids.shape == (1, length)
    assert new.base_model(ids)[0].isfinite().all()
    with pytest.raises((IndexError, RuntimeError)):
        old.base_model(ids)


def preprocess(processor, folder):
    torch.manual_seed(0)
    pixels = torch.randint(256, (300, 400, 3), dtype=torch.uint8).numpy()
    return processor.from_pretrained(folder)(pixels, return_tensors="pt").pixel_values


def assert_close(actual, expected):
    print(f"\nThe largest difference is {(actual - expected).abs().max():.1e}.")
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-4)
