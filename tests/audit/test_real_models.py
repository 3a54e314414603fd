"""The audit and watch on published checkpoints, which are downloaded."""

import contextlib
import io
import re

import pytest
import torch
import transformers
from manual import code_blocks
from posenc.__main__ import main
from posenc.torch import audit, watch

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"
OTHERS = [
    "google-bert/bert-base-uncased",
    "google-t5/t5-small",
    "google/vit-base-patch16-224",
]
TEXT = (
    "The river rose during the night, and by morning the lower road was under water. "
    "Nobody could reach the mill."
)


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", [SMOL, GPT2, *OTHERS])
def test_a_published_model_is_ok(name, dtype, attention):
    assert main(["audit", name, "--dtype", dtype, "--attention", attention]) == 0


def load(name, dtype):
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_weights_in_metas_order_are_found(dtype):
    model = load(SMOL, dtype)
    for name, weight in model.named_parameters():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weight.data = (
                weight.data.view(-1, 2, 32, 576).transpose(1, 2).reshape(-1, 576)
            )
    assert [x.code for x in audit(model).findings] == ["weights_not_permuted"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", [SMOL, GPT2])
def test_watch_tells_harmful_calls_from_harmless_ones(name, dtype):
    model = load(name, dtype)
    tokens = transformers.AutoTokenizer.from_pretrained(name)(
        TEXT, return_tensors="pt"
    ).input_ids
    count = tokens.shape[1]
    is_second = torch.arange(count) >= 6
    blocks = torch.where((is_second[:, None] == is_second).tril(), 0, -1e30).to(dtype)

    def codes(**arguments):
        with watch(model) as report, torch.no_grad():
            model(tokens, **arguments)
        return [x.code for x in report.findings]

    shifted = ["wrong_position_ids"] if name == GPT2 else []
    assert codes(attention_mask=is_second[None].long()) == shifted
    assert codes(attention_mask=blocks[None, None]) == shifted
    hole = (torch.arange(count) != 6)[None].long()
    assert codes(attention_mask=hole) == ["wrong_position_ids"]
    assert codes(position_ids=(torch.arange(count) - 6 * is_second)[None]) == [
        "documents_not_masked"
    ]
    cache = model(tokens, use_cache=True).past_key_values
    assert codes(past_key_values=cache, position_ids=torch.arange(count)[None]) == [
        "position_offset"
    ]


def test_the_readme_shows_what_the_audit_prints():
    [block] = code_blocks("README.md", "pycon", address="")
    lines = block.splitlines()
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec("\n".join(x[4:] for x in lines if x.startswith(">>> ")), {})

    def words(text):  # Measured numbers differ a little between processors.
        return re.sub(r"\d+\.\d+", "N", text).split()

    assert words(printed.getvalue()) == words(
        "\n".join(x for x in lines if not x.startswith(">>> "))
    )
