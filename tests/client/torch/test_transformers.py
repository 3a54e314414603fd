"""swap_encoding, on tiny models with random weights."""

import copy
import io

import posenc
import pytest
import torch
import transformers
from posenc.torch import swap_encoding
from tensors import assert_same_bits, table
from tiny_models import (
    GPT,
    MODELS,
    RELEASE,
    SEQ2SEQ,
    TOKENS,
    assert_same_output,
    make,
    run,
)
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM


@pytest.mark.parametrize("case", MODELS)
def test_a_swapped_model_gives_the_same_output_and_loads_strictly(server, case):
    model = make(case)
    original = copy.deepcopy(model)
    assert swap_encoding(model, 64)
    server.kill()
    assert list(model.state_dict()) == list(original.state_dict())
    original.load_state_dict(model.state_dict(), strict=True)
    model.load_state_dict(original.state_dict(), strict=True)
    for length in (16, 17):  # On either side of LongRoPE's switch.
        assert_same_output(model, original, length)
    assert run(model.bfloat16()).dtype == torch.bfloat16


def test_rotary_waves_are_exact_where_the_models_own_drift(client):
    model = make("llama", max_position_embeddings=100_000)
    at = torch.arange(90_000, 100_000)[None]
    spec = posenc.Rotary(16, "half")
    drifted = model.rotary_emb(torch.zeros(1), at)[0][0, :, :8]
    assert swap_encoding(model) == ["rotary_emb"]
    for dtype in (torch.bfloat16, torch.float32):
        exact = table(client, spec, range(90_000, 100_000), dtype).repeat(1, 1, 2)
        cos, sin = model.to(dtype).rotary_emb(torch.zeros(1, dtype=dtype), at)
        assert_same_bits(torch.stack([cos[0], sin[0]], 1), exact)
    assert (drifted - exact[:, 0, :8]).abs().max() > 1e-3

    swap_encoding(model, compatibility="transformers_float32")
    kept = model.rotary_emb(torch.zeros(1), at)[0][0, :, :8]
    torch.testing.assert_close(kept[:, 0], drifted[:, 0], rtol=0, atol=1e-6)
    assert (kept - drifted).abs().mean() < (exact[:, 0, :8] - drifted).abs().mean()


def test_a_swapped_model_generates_saves_and_compiles(server, tmp_path):
    model, prompt = make("llama", AutoModelForCausalLM), torch.tensor([[5, 9, 4]])
    settings = {"min_new_tokens": 10, "max_new_tokens": 10, "do_sample": False}
    expected = model.generate(prompt, **settings)
    old = {**model.state_dict(), "model.rotary_emb.inv_freq": torch.ones(8)}
    swap_encoding(model)
    model.load_state_dict(old, strict=True)
    assert torch.equal(model.generate(prompt, **settings), expected)

    model.save_pretrained(tmp_path / "saved")
    stock = AutoModelForCausalLM.from_pretrained(tmp_path / "saved")
    assert torch.equal(stock.generate(prompt, **settings), expected)
    # On older releases, transformers' own code breaks the graph.
    whole = torch.__version__ >= "2.6"
    compiled = torch.compile(model, backend="eager", fullgraph=whole)
    assert_same_bits(compiled(prompt).logits, model(prompt).logits)


def test_a_table_in_a_parameter_stays_exact(server, client):
    model = make("marian", d_model=512, max_position_embeddings=1024)
    old = {name: value.half() for name, value in model.state_dict().items()}
    spec = posenc.Sinusoidal(512, layout="sin_cos")
    single, narrow = (
        table(client, spec, range(1024), t) for t in (torch.float32, torch.bfloat16)
    )
    assert not torch.equal(single.bfloat16(), narrow), "a cast would do as well"
    swap_encoding(model)
    server.kill()
    saved = io.BytesIO()
    torch.save(model, saved)
    saved.seek(0)

    for each in (model, copy.deepcopy(model), torch.load(saved, weights_only=False)):
        each.load_state_dict(old, strict=True)
        assert_same_bits(each.encoder.embed_positions.weight, single)
        assert_same_bits(each.bfloat16().decoder.embed_positions.weight, narrow)
        assert_same_bits(each.float().decoder.embed_positions.weight, single)

    old["decoder.embed_positions.weight"][5] += 1
    with pytest.raises(RuntimeError, match="checkpoint's decoder.embed_positions.w"):
        model.load_state_dict(old)


def test_models_of_speech_and_images_take_their_tables(client):
    sides = {"hidden_size": 24, "num_hidden_layers": 1, "intermediate_size": 16}
    mae = make(
        "vit_mae",
        transformers.AutoModelForPreTraining,
        **sides,
        decoder_hidden_size=16,
        decoder_num_hidden_layers=1,
    )
    for part in [*mae.modules(), *mae.parameters()]:  # Or its tables stay at zero.
        part._is_hf_initialized = False
    mae.vit.embeddings.initialize_weights()
    mae.decoder.initialize_weights(196)
    fsmt = {"langs": ["a", "b"], "src_vocab_size": 50, "tgt_vocab_size": 50}
    music = transformers.MusicgenDecoderConfig(
        **TOKENS, **sides, ffn_dim=16, num_attention_heads=2
    )
    for model, count in [
        (mae, 2),
        (make("whisper", **SEQ2SEQ), 1),
        (make("speech_to_text", **SEQ2SEQ, conv_channels=16), 2),
        (make("fsmt", **SEQ2SEQ, **fsmt), 2),
        (transformers.MusicgenModel(music), 1),
    ]:
        before = copy.deepcopy(
            dict([*model.named_parameters(), *model.named_buffers()])
        )
        names = swap_encoding(model, client=client)
        after = dict([*model.named_parameters(), *model.named_buffers()])
        assert len(names) == count
        assert all(not after[name].requires_grad for name in names)
        torch.testing.assert_close(after, before, rtol=0, atol=1e-3)


def test_a_trained_table_is_refused_and_nothing_changes(server):
    model = make("marian")
    model.decoder.embed_positions.weight[3] += 0.1
    with pytest.raises(posenc.FailedPreconditionError, match="MarianDecoder's embed"):
        swap_encoding(model)
    assert not hasattr(model.encoder.embed_positions, "posenc_table")


def test_a_model_that_ignores_its_config_is_refused(server):
    model = make("mpt", attn_config={"alibi_bias_max": 4})
    with pytest.raises(posenc.FailedPreconditionError, match="differs by more"):
        swap_encoding(model)


def test_a_rotary_model_is_swapped_on_the_meta_device(server):
    original = make("llama")
    with torch.device("meta"):
        model = make("llama")
        swap_encoding(model)
    model.to_empty(device="cpu").load_state_dict(original.state_dict())
    assert_same_output(model, original)


def test_a_stored_table_is_copied_into_a_model_that_learns_its_own(client):
    model, rows = make("gpt2", **GPT), torch.randn(64, 32)
    client.store.publish("fits", rows)
    client.store.publish("short", rows[:9])
    with pytest.raises(posenc.FailedPreconditionError, match="learned=NAME"):
        swap_encoding(model)
    with pytest.raises(posenc.InvalidArgumentError, match=r"\[9, 32\].*\[64, 32\]"):
        swap_encoding(model, learned="short")
    assert swap_encoding(model, learned="fits") == ["wpe.weight"]
    assert_same_bits(model.wpe.weight, rows)
    assert model.wpe.weight.requires_grad


def test_what_cannot_be_swapped_is_refused(server):
    t5 = make("t5", **TOKENS, d_model=8, d_ff=8, num_layers=1)
    falcon = make("falcon", **TOKENS, hidden_size=71, num_hidden_layers=1, alibi=True)
    with torch.device("meta"):
        off = {"use_timm_backbone": False, "use_pretrained_backbone": False}
        off = {**off, "backbone": None} if RELEASE == 4 else {}
        detr = make("detr", backbone_config={"model_type": "resnet"}, **off)
    for model, arguments, message in [
        (falcon, {}, "FalconModel has no place"),
        (detr, {}, "DetrModel has no place"),
        (torch.nn.Linear(1, 1), {}, "has no config"),
        (t5, {}, "T5Model has no"),
        (make("marian"), {"compatibility": "exact"}, "is for RoPE models"),
        (make("marian"), {"learned": "t"}, "exactly one"),
    ]:
        with pytest.raises(posenc.Error, match=message):
            swap_encoding(model, **arguments)


@pytest.mark.slow
def test_whispers_published_checkpoint_gives_the_same_text_logits(server):
    model = transformers.WhisperForConditionalGeneration.from_pretrained(
        "openai/whisper-tiny", dtype=torch.float32
    )
    inputs = {
        "input_features": torch.randn(1, 80, 3000),
        "decoder_input_ids": torch.tensor([[50258, 50259, 50359]]),
    }
    with torch.no_grad():
        expected = model(**inputs).logits
        assert swap_encoding(model) == ["model.encoder.embed_positions.weight"]
        torch.testing.assert_close(model(**inputs).logits, expected, rtol=0, atol=0.05)


# The most used. `./dev conformance` swaps every type, on one release of transformers.
ROTARY_TYPES = """
    cohere cohere2 deepseek_v2 deepseek_v3 ernie4_5 falcon gemma gemma2 gemma3
    gemma3_text gemma4 gemma4_text glm glm4 glm4_moe gpt_neox gpt_oss granite helium
    llama llama4 llama4_text llava ministral3 mistral mistral3 mixtral modernbert
    nemotron olmo olmo2 olmo3 persimmon phi phi3 phimoe qwen2 qwen2_5_vl qwen2_5_vl_text
    qwen2_moe qwen2_vl qwen2_vl_text qwen3 qwen3_5 qwen3_5_moe qwen3_5_moe_text
    qwen3_5_text qwen3_moe qwen3_next qwen3_vl qwen3_vl_moe qwen3_vl_moe_text
    qwen3_vl_text smollm3 stablelm starcoder2
""".split()


@pytest.mark.slow
@pytest.mark.parametrize("model_type", ROTARY_TYPES)
def test_each_rotary_model_agrees_with_our_table(client, model_type):
    """The swap itself makes the comparison."""
    mends = {"glm4_moe": {"head_dim": 128}, "nemotron": {"num_key_value_heads": 8}}
    if RELEASE == 4:  # Qwen3-VL's default config cannot be built.
        axes = {"rope_type": "default", "mrope_section": [24, 20, 20]}
        for name in ("qwen3_vl", "qwen3_vl_moe"):
            mends[f"{name}_text"] = {"rope_scaling": axes}
            mends[name] = {"text_config": {"rope_scaling": axes}}
    if model_type not in transformers.CONFIG_MAPPING:
        pytest.skip(f"transformers {transformers.__version__} has no {model_type}")
    config = AutoConfig.for_model(model_type, **mends.get(model_type, {}))
    with torch.device("meta"):
        model = AutoModel.from_config(config)
    names = swap_encoding(model, 2048, client=client)
    assert names and all("rotary_emb" in name for name in names)
