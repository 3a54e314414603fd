"""Import, Embed and resizing, against transformers and PyTorch."""

import itertools

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import snapshot_download

TEXT = "The cat sat on the mat"
FILES = ["config.json", "model.safetensors", "tokenizer*.json", "vocab.*", "merges.txt"]
HEADING = "Learned tables"


@pytest.fixture
def stored(posenc, tmp_path):
    """Runs a command on an empty store of the test's own. Arrays go through files."""

    def run(*arguments, **arrays):
        flags = ["--store", tmp_path / "store"]
        for name, array in arrays.items():
            np.save(tmp_path / f"{name}.npy", array.numpy())
            flags += ["--" + name.replace("_", "-"), tmp_path / f"{name}.npy"]
        if arguments[0] == "store":
            return posenc(*arguments, *flags)
        posenc(*arguments, *flags, "-o", tmp_path / "out.npy")
        return np.load(tmp_path / "out.npy")

    return run


class ReachedError(Exception):
    """Ends a forward pass at the layer whose input was wanted."""


def input_of(layer, model, **inputs):
    def stop(_, arguments):
        raise ReachedError(arguments[0].numpy())

    hook = model.get_submodule(layer).register_forward_pre_hook(stop)
    with torch.no_grad(), pytest.raises(ReachedError) as reached:
        model.eval()(**inputs)
    hook.remove()
    return reached.value.args[0]


def assert_embeds_as(model, layer, stored, inputs):
    """`layer` is the one that takes the model's own sum of embeddings."""
    flags = {"input_ids": "tokens", "attention_mask": "mask"}
    arrays = {flags.get(key, "token_types"): value for key, value in inputs.items()}
    actual = stored("embed", "--vocab", "m", **arrays)
    expected = input_of(layer, model, **inputs)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert actual.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("name", "layer"),
    [
        ("openai-community/gpt2", "drop"),
        ("google-bert/bert-base-uncased", "embeddings.LayerNorm"),
        ("FacebookAI/roberta-base", "embeddings.LayerNorm"),
    ],
)
def test_embed_has_the_bits_of_a_real_model(stored, report, name, layer):
    folder = snapshot_download(name, allow_patterns=FILES)
    stored("store", "import", folder, "--name", "m")
    model = transformers.AutoModel.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    batch = [TEXT, "The cat", f"{TEXT} and then it slept"]
    for inputs in [
        tokenizer(TEXT),
        tokenizer(TEXT, "It slept", return_token_type_ids=True),
        tokenizer(batch, padding=True, padding_side="right"),
        tokenizer(batch, padding=True, padding_side="left"),
    ]:
        tensors = {k: torch.atleast_2d(torch.tensor(v)) for k, v in inputs.items()}
        assert_embeds_as(model, layer, stored, tensors)
    report(HEADING, f"{name}: Embed equals the model's sum bit for bit")


SMALL = {"hidden_size": 24, "num_attention_heads": 2, "num_hidden_layers": 1}
TWO_STACKS = {"decoder_attention_heads": 2, "decoder_layers": 1, **SMALL}
BART = {"scale_embedding": True, **TWO_STACKS}

# A class, its settings, the stack that is run, and the layer after the sum.
RANDOM_MODELS = [
    ("GPT2LMHeadModel", SMALL, "transformer", "drop"),
    ("BertModel", SMALL, "", "embeddings.LayerNorm"),
    ("DistilBertForMaskedLM", SMALL, "distilbert", "embeddings.LayerNorm"),
    ("XLMRobertaForMaskedLM", SMALL, "roberta", "embeddings.LayerNorm"),
    ("RobertaModel", {"pad_token_id": 3, **SMALL}, "", "embeddings.LayerNorm"),
    ("BartModel", BART, "encoder", "layernorm_embedding"),
    ("BartForConditionalGeneration", BART, "model.decoder", "layernorm_embedding"),
    ("OPTForCausalLM", SMALL, "model.decoder", "layers.0"),
    ("WhisperForConditionalGeneration", BART, "model.decoder", "layers.0"),
]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
@pytest.mark.parametrize(
    ("name", "settings", "stack", "layer"),
    RANDOM_MODELS,
    ids=[row[0] for row in RANDOM_MODELS],
)
def test_embed_follows_each_models_rules(
    stored, tmp_path, name, settings, stack, layer, dtype
):
    torch.manual_seed(0)
    kind = getattr(transformers, name)
    model = kind(kind.config_class(**settings)).to(dtype)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter)  # Rows for padding start as zeros.
    model.save_pretrained(tmp_path / "model", max_shard_size="1MB")
    flags = ["--layer-type", stack.split(".")[-1]] if "Bart" in name else []
    stored("store", "import", tmp_path / "model", "--name", "m", *flags)

    mask = torch.tensor([[0, 0, 1, 1, 1], [1, 1, 1, 1, 0], [1, 1, 1, 1, 1]])
    ids = torch.randint(4, 100, mask.shape)
    ids[mask == 0] = model.config.pad_token_id or 0
    inputs = {"input_ids": ids, "attention_mask": mask}
    assert_embeds_as(model.get_submodule(stack), layer, stored, inputs)


@pytest.mark.parametrize(
    ("name", "grids"),
    [
        ("google/vit-base-patch16-224", [(24, 24), (20, 30)]),
        ("facebook/dinov2-small", [(16, 16), (20, 45)]),
    ],
)
def test_a_resized_grid_matches_a_real_model(stored, report, name, grids):
    folder = snapshot_download(name, allow_patterns=FILES)
    stored("store", "import", folder, "--name", "m")
    model = transformers.AutoModel.from_pretrained(folder)
    patch, width = model.config.patch_size, model.config.hidden_size
    for rows, columns in grids:
        tokens = torch.zeros(1, 1 + rows * columns, width)
        with torch.no_grad():
            expected = model.embeddings.interpolate_pos_encoding(
                tokens, rows * patch, columns * patch
            )[0].numpy()
        stored("store", "resize", "m@1", "--grid", f"{rows}x{columns}")
        actual = stored("table", "--learned", "m")
        assert actual.shape == expected.shape
        error = np.abs(actual - expected).max()
        bound = 1e-5 * max(1, np.abs(expected).max())
        assert error <= bound
        report(HEADING, f"{name} at {rows}x{columns}: {error:.1e}, bound {bound:.1e}")


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("antialias", [False, True])
def test_resampling_matches_pytorch(stored, tmp_path, mode, align_corners, antialias):
    flags = ["--filter", mode.replace("bilinear", "linear")]
    flags += ["--align-corners"] * align_corners + ["--antialias"] * antialias
    torch.manual_seed(0)
    image = torch.randn(1, 3, 7, 12, dtype=torch.float64)
    np.save(tmp_path / "rows.npy", image[0].flatten(1).T.numpy())
    stored("store", "publish", tmp_path / "rows.npy", "--name", "m", "--grid", "7x12")
    for size in itertools.product([1, 3, 7, 16], [2, 5, 29]):
        expected = torch.nn.functional.interpolate(
            image, size, mode=mode, align_corners=align_corners, antialias=antialias
        )
        stored("store", "resize", "m@1", "--grid", "{}x{}".format(*size), *flags)
        actual = stored("table", "--learned", "m", "--dtype", "float64")
        np.testing.assert_allclose(actual, expected[0].flatten(1).T, rtol=0, atol=1e-12)
