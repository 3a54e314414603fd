"""posenc store import, on checkpoints that are laid out as real ones are."""

import json
import pickle

import numpy as np
import pytest
from checkpoints import random_rows, save_model, save_safetensors

POSITIONS, TOKENS, OTHER = random_rows(10, 4), random_rows(20, 4), random_rows(4, 4)
WORDS = {
    "embeddings.position_embeddings.weight": POSITIONS,
    "embeddings.word_embeddings.weight": TOKENS,
}
TYPES = "embeddings.token_type_embeddings.weight"
DECODER = {
    "decoder.embed_positions.weight": POSITIONS,
    "decoder.embed_tokens.weight": TOKENS,
    "decoder.layers.0.fc1.weight": OTHER,
}
CROSS_ATTENTION = {"decoder.layers.0.encoder_attn.q_proj.weight": OTHER}
GPT2 = {"wpe.weight": POSITIONS, "wte.weight": TOKENS}
ROBERTA = {**WORDS, TYPES: OTHER[:1]}
BART = {
    "encoder.embed_positions.weight": POSITIONS,
    "decoder.embed_positions.weight": -POSITIONS,
    "shared.weight": TOKENS,
    "encoder.layernorm_embedding.weight": OTHER[0],
    "decoder.layernorm_embedding.weight": OTHER[0],
    **CROSS_ATTENTION,
}
WHISPER = {
    "encoder.embed_positions.weight": -POSITIONS,
    "encoder.conv1.weight": OTHER,
    **DECODER,
    **CROSS_ATTENTION,
}
IMAGE = {
    "embeddings.position_embeddings": POSITIONS[None],
    "embeddings.cls_token": OTHER[None, :1],
}
FAIRSEQ_RULES = {"offset": 2, "padding_row": 1, "padding_token_id": 1}
IMAGE_RULES = {"class_rows": 1, "grid": [3, 3]}

# Each model's task prefix, tensors and rules.
MODELS = {
    "gpt2": ("transformer.", GPT2, {"types_index_tokens": True}),
    "bert": ("bert.", {**WORDS, TYPES: OTHER[:2]}, {}),
    "distilbert": (
        "distilbert.",
        {**WORDS, "transformer.layer.0.sa_layer_norm.weight": OTHER[0]},
        {},
    ),
    "roberta": ("roberta.", ROBERTA, FAIRSEQ_RULES),
    "xlm-roberta": ("roberta.", ROBERTA, FAIRSEQ_RULES),
    "bart": ("model.", BART, {"offset": 2}),
    "opt": ("model.", DECODER, {"offset": 2, "padding_row": 1}),
    "whisper": ("model.", WHISPER, {}),
    "vit": ("vit.", IMAGE, IMAGE_RULES),
    "dinov2": ("dinov2.", IMAGE, IMAGE_RULES),
}


def rules_of(posenc, name="m"):
    def numbers(value):
        if isinstance(value, list):
            return [int(each) for each in value]
        return int(value) if isinstance(value, str) else value

    rules = json.loads(posenc("store", "show", name, "--json")).get("rules", {})
    return {key: numbers(value) for key, value in rules.items() if value}


def exported(posenc, role, name="m"):
    posenc("store", "export", name, "--tensor", role, "-o", "out.npy")
    return np.load(posenc.directory / "out.npy")


def import_model(posenc, tensors, *flags, prefix="", **config):
    folder = save_model(posenc.directory / "model", tensors, prefix, **config)
    return posenc("store", "import", folder, "--name", "m", *flags)


@pytest.mark.parametrize("has_config", [True, False])
@pytest.mark.parametrize("has_head", [True, False])
@pytest.mark.parametrize("model_type", MODELS)
def test_finds_a_known_models_tables(posenc, model_type, has_head, has_config):
    prefix, tensors, rules = MODELS[model_type]
    config = {"model_type": model_type} if has_config else {}
    line = import_model(posenc, tensors, prefix=prefix * has_head, **config)
    assert rules_of(posenc) == rules
    assert np.array_equal(exported(posenc, "position"), POSITIONS)
    assert ("token float32 [20, 4]" in line) == (tensors is not IMAGE)
    assert ("token_type" in line) == (TYPES in tensors)


def test_capacity_follows_the_padding_id(posenc):
    tensors = {**ROBERTA, "embeddings.position_embeddings.weight": random_rows(514, 4)}
    import_model(posenc, tensors, model_type="roberta", pad_token_id=3)
    assert rules_of(posenc) == {"offset": 4, "padding_row": 3, "padding_token_id": 3}
    error = posenc.fails("table", "--learned", "m", "--length", 512)
    assert "position 511, but the table has 510 rows" in error


def test_bart_has_two_stacks_and_may_scale_its_tokens(posenc):
    config = {"model_type": "bart", "scale_embedding": True}
    import_model(posenc, BART, "--layer-type", "decoder", **config)
    assert np.array_equal(exported(posenc, "position"), -POSITIONS)
    assert np.array_equal(exported(posenc, "token"), TOKENS)
    assert rules_of(posenc) == {"offset": 2, "token_scale": 2}
    error = posenc.fails("store", "import", "model", "--name=m", "--layer-type=top")
    assert "encoder or decoder" in error


def test_a_projected_vocabulary_is_left_out(posenc):
    tensors = {**DECODER, "decoder.embed_tokens.weight": random_rows(20, 2)}
    assert "token" not in import_model(posenc, tensors, model_type="opt")


def test_a_rectangular_grid_comes_from_the_config(posenc):
    import_model(posenc, IMAGE, model_type="vit", image_size=[16, 144], patch_size=16)
    assert rules_of(posenc) == {"class_rows": 1, "grid": [1, 9]}


def test_a_model_inherits_nothing_from_the_version_before(posenc, tmp_path):
    import_model(posenc, ROBERTA, model_type="roberta")
    file = save_safetensors(tmp_path / "gpt2.safetensors", GPT2)
    assert "token_type" not in posenc("store", "import", file, "--name", "m")
    assert rules_of(posenc) == {"types_index_tokens": True}


def test_a_known_tensor_keeps_its_rules_when_it_is_named(posenc):
    name = "embeddings.position_embeddings.weight"
    line = import_model(posenc, ROBERTA, "--tensor", name, model_type="roberta")
    assert "token" not in line
    assert rules_of(posenc) == FAIRSEQ_RULES


def test_an_unknown_model_lists_its_candidates_and_takes_a_choice(posenc, tmp_path):
    tensors = {**WORDS, "dense.weight": OTHER, "embeddings.bias": OTHER[0]}
    save_model(tmp_path / "model", tensors, model_type="mpnet")
    command = ["store", "import", "model", "--name", "m"]
    error = posenc.fails(*command)
    assert '"mpnet"' in error and "--tensor" in error
    assert '[10, 4], "embeddings.word_embeddings.weight" [20, 4]' in error
    assert "dense" not in error and "bias" not in error
    assert "no tensor" in posenc.fails(*command, "--tensor", "wpe")
    assert "[rows, width]" in posenc.fails(*command, "--tensor", "embeddings.bias")

    posenc(*command, "--tensor", "embeddings.position_embeddings.weight")
    posenc(*command, "--tensor", "embeddings.word_embeddings.weight", "--as", "token")
    assert np.array_equal(exported(posenc, "position"), POSITIONS)
    assert np.array_equal(exported(posenc, "token"), TOKENS)


def test_another_models_prefix_is_not_guessed_at(posenc, tmp_path):
    save_model(tmp_path / "model", ROBERTA, prefix="longformer.")
    command = ["store", "import", "model", "--name", "m"]
    assert "--model-type" in posenc.fails(*command)
    assert "roberta" in posenc.fails(*command, "--model-type", "longformer")
    posenc(*command, "--model-type", "roberta")
    assert rules_of(posenc) == FAIRSEQ_RULES


@pytest.mark.parametrize("path", ["model", "model/model.safetensors.index.json"])
def test_only_the_needed_shards_need_be_there(posenc, tmp_path, path):
    folder = tmp_path / "model"
    folder.mkdir()
    shards = {name: f"model-{name}.safetensors" for name in [*GPT2, "h.0.weight"]}
    index = json.dumps({"weight_map": shards})
    (folder / "model.safetensors.index.json").write_text(index, "utf-8-sig")
    save_safetensors(folder / shards["wpe.weight"], {"wpe.weight": POSITIONS})
    assert shards["wte.weight"] in posenc.fails("store", "import", path, "--name=m")
    save_safetensors(folder / shards["wte.weight"], {"wte.weight": TOKENS})
    posenc("store", "import", path, "--name", "m")
    assert np.array_equal(exported(posenc, "token"), TOKENS)


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        ('{"weight_map": {"wpe.weight": "../a.safetensors"}}', "beside the index"),
        ('{"weight_map": {"wpe.weight": "a.safetensors"}}', "lacks it"),
        ('{"weight_map": {"wpe', "line 1"),
        ("[]", "weight_map"),
    ],
)
def test_a_broken_index_is_refused(posenc, tmp_path, index, cause):
    save_safetensors(tmp_path / "a.safetensors", {"other": OTHER})
    (tmp_path / "index.json").write_text(index)
    assert cause in posenc.fails("store", "import", "index.json", "--name", "m")


def save_sharded(folder, tensors, index_name, **index):
    shards = {name: f"{name}.{index_name}.safetensors" for name in tensors}
    for name, shard in shards.items():
        save_safetensors(folder / shard, {name: tensors[name]})
    (folder / index_name).write_text(json.dumps({"weight_map": shards, **index}))


def test_a_variants_index_is_found(posenc, tmp_path):
    command = ["store", "import", ".", "--name", "m"]
    half = {name: tensor.astype(np.float16) for name, tensor in GPT2.items()}
    save_sharded(tmp_path, half, "model.safetensors.index.fp16.json")
    posenc(*command)
    assert np.array_equal(exported(posenc, "token"), half["wte.weight"])
    save_sharded(tmp_path, half, "model.safetensors.index.ema.json")
    assert "index.ema.json" in posenc.fails(*command)
    save_sharded(tmp_path, GPT2, "model.safetensors.index.json")
    posenc(*command)
    assert np.array_equal(exported(posenc, "token"), TOKENS)


@pytest.mark.parametrize("sharded", [False, True])
def test_tied_weights_are_found_through_the_metadata(posenc, tmp_path, sharded):
    tensors = {"lm_head.weight": TOKENS, "transformer.wpe.weight": POSITIONS}
    tied = "transformer.wte.weight"
    metadata = {"format": "pt", tied: "lm_head.weight"}
    if sharded:
        metadata["total_size"] = 480
        save_sharded(
            tmp_path, tensors, "model.safetensors.index.json", metadata=metadata
        )
    else:
        save_safetensors(tmp_path / "model.safetensors", tensors, metadata=metadata)
    assert '"lm_head.weight"' in posenc.notes("store", "import", ".", "--name", "m")
    assert np.array_equal(exported(posenc, "token"), TOKENS)
    posenc("store", "import", ".", "--name", "one", "--tensor", tied)
    assert np.array_equal(exported(posenc, "position", "one"), TOKENS)


def test_a_config_that_is_not_read_is_noted(posenc, tmp_path):
    folder = save_model(tmp_path / "m", BART, model_type="bart", scale_embedding=True)
    file = (folder / "model.safetensors").rename(folder / "out.safetensors")
    notes = posenc.notes("store", "import", file, "--name", "m")
    assert 'config.json" was not read' in notes
    file = file.rename(folder / "pytorch_model.safetensors")
    posenc("store", "import", file, "--name", "m")
    assert rules_of(posenc)["token_scale"] == 2


def test_a_folder_of_the_hub_cache_means_its_main_snapshot(posenc, tmp_path):
    cache = tmp_path / "models--a--b"
    for name in ["snapshots", "blobs", "refs"]:
        (cache / name).mkdir(parents=True)

    def add_snapshot(commit, sign, width):
        tensors = {name: sign * tensor for name, tensor in GPT2.items()}
        folder = save_model(cache / "snapshots" / commit, tensors)
        (folder / "model.safetensors").rename(cache / "blobs" / commit)
        (folder / "model.safetensors").symlink_to(f"../../blobs/{commit}")
        config = {"model_type": "gpt2"}
        (folder / "config.json").write_text(json.dumps(config))
        return folder, {"model_type": "marian", "d_model": width}

    command = ["store", "import", cache, "--name", "m"]
    snapshots = [add_snapshot("aa", -1, 6)]
    posenc(*command)
    assert np.array_equal(exported(posenc, "token"), -TOKENS)
    snapshots.append(add_snapshot("bb", 1, 8))
    assert "2 snapshots" in posenc.fails(*command)
    (cache / "refs" / "main").write_text("cc")
    assert '"cc", which is missing' in posenc.fails(*command)
    (cache / "refs" / "main").write_text("bb")
    posenc(*command)
    assert np.array_equal(exported(posenc, "token"), TOKENS)

    for folder, config in snapshots:
        (folder / "config.json").write_text(json.dumps(config))
    assert "[2, 8]" in posenc("table", "--model", cache, "--length", 2)


def test_takes_a_transposed_npy_file(posenc, tmp_path):
    np.save(tmp_path / "rows.npy", TOKENS.T)
    posenc("store", "import", "rows.npy", "--name", "m")
    assert np.array_equal(exported(posenc, "position"), TOKENS.T)


class Trap:
    """Leaves a file behind if it is ever unpickled."""

    def __reduce__(self):
        return open, ("unpickled", "w")


@pytest.mark.parametrize("path", [".", "pytorch_model.bin"])
def test_a_pickle_is_refused_with_the_way_to_convert_it(posenc, tmp_path, path):
    (tmp_path / "pytorch_model.bin").write_bytes(pickle.dumps(Trap()))
    (tmp_path / "training_args.bin").write_bytes(pickle.dumps({}))
    error = posenc.fails("store", "import", path, "--name", "m")
    assert "pytorch_model.bin" in error and "convert it" in error
    assert not (tmp_path / "unpickled").exists()


def test_bad_files_publish_nothing(posenc, tmp_path):
    command = ["store", "import", "--name", "m"]
    assert "no weights" in posenc.fails(*command, ".")

    file = save_safetensors(tmp_path / "cut.safetensors", GPT2)
    file.write_bytes(file.read_bytes()[:-1])
    assert "cut.safetensors" in posenc.fails(*command, file)

    tokens = TOKENS.copy()
    tokens[19, 3] = np.nan
    save_safetensors(file, {**GPT2, "wte.weight": tokens})
    assert "nan" in posenc.fails(*command, file)

    save_model(tmp_path / "model", ROBERTA, model_type="roberta", pad_token_id="x")
    assert "pad_token_id" in posenc.fails(*command, "model")
    posenc.fails("store", "show", "m")
