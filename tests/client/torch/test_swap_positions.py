"""A swapped model takes every position that it took before."""

import copy

import posenc
import pytest
import torch
import transformers
from posenc.torch import swap_encoding
from tensors import assert_same_bits, table
from tiny_models import DECODER, RELEASE, assert_same_output, make, rope, run

ROTARY = ["llama", "yarn", "linear", "dynamic", "longrope", "phimoe", "complex"]
ROTARY += ["layers", "axes", "mixed axes"]
# From the attention mask. The first is what transformers does under left padding.
IDS = {
    "padded": lambda mask: mask.cumsum(-1) - 1,
    "negative": lambda mask: mask.cumsum(-1) - 12,
    "whole floats": lambda mask: mask.cumsum(-1).float(),
    "fractions": lambda mask: mask.cumsum(-1) * 0.37 - 2,
    "far": lambda mask: mask.cumsum(-1).int() + 70,
    "int16": lambda mask: mask.cumsum(-1).short(),
}


def swapped_pair(case, **options):
    model = make(case)
    original = copy.deepcopy(model)
    swap_encoding(model, **options)
    return model, original


def waves(model, positions, dtype=torch.float32):
    """As a table has them: [positions, 2, pairs]."""
    cos, sin = model.rotary_emb(torch.zeros(1, dtype=dtype), positions[None])
    return torch.stack([cos[0], sin[0]], 1).chunk(2, -1)[0]


@pytest.mark.parametrize("case", ROTARY)
def test_any_ids_give_the_same_output_without_a_server(server, case):
    model, original = swapped_pair(case)
    server.kill()
    for name, ids in IDS.items():
        # This one indexes a table of its input's length with the ids.
        if (case, RELEASE) != ("phimoe", 4) or name == "padded":
            assert_same_output(model, original, 24, ids)


@pytest.mark.parametrize("case", [*ROTARY, "bloom"])
def test_a_model_runs_past_its_declared_length_without_a_server(server, case):
    model, original = swapped_pair(case, max_length=32 if case == "bloom" else None)
    server.kill()
    # A dynamic scaling stays stretched for 80, and goes back for 24.
    for length in (100, 80, 64, 24, 65):
        assert_same_output(model, original, length)


def test_a_dynamic_scaling_goes_on_from_its_stretch_at_the_swap(server):
    model = make("dynamic")
    run(model, 100)
    original = copy.deepcopy(model)
    swap_encoding(model)
    swap_encoding(model)
    assert_same_output(model, original, 80)


@pytest.mark.parametrize("case", ["m2m_100", "xglm"])
def test_a_model_that_extends_its_own_table_still_can(server, case):
    assert_same_output(*swapped_pair(case), 80)


@pytest.mark.parametrize("case", ["llama", "longrope", "dynamic", "bloom"])
def test_a_model_that_may_grow_gives_the_same_output(server, case):
    assert_same_output(*swapped_pair(case, max_length=8, grow=True), 80)


def test_growth_fetches_rows_and_so_needs_the_server(server, impatient):
    model, _ = swapped_pair("llama", max_length=8, grow=True, client=impatient)
    run(model, 40)
    server.kill()
    run(model, 40)
    with pytest.raises(posenc.UnavailableError):
        run(model, 41)


def test_qwen2_vl_generates_after_an_image(server):
    """An image has fewer positions than tokens, so `rope_deltas` is negative."""
    text = rope(rope_type="default", mrope_section=[2, 3, 3])
    tower = {"depth": 1, "embed_dim": 16, "hidden_size": 32, "num_heads": 2}
    config = transformers.Qwen2VLConfig(
        text_config=text,
        vision_config={**tower, "patch_size": 2, "temporal_patch_size": 1},
        image_token_id=40,
        video_token_id=41,
        vision_start_token_id=42,
    )
    model = transformers.Qwen2VLForConditionalGeneration(config).eval()
    tokens = torch.tensor([[5, 42, *[40] * 16, 6]])
    image = {
        "pixel_values": torch.randn(64, 12),
        "image_grid_thw": torch.tensor([[1, 8, 8]]),
    }
    if RELEASE > 4:
        image["mm_token_type_ids"] = (tokens == 40).int()

    def outputs():
        settings = {"max_new_tokens": 3, "do_sample": False, "pad_token_id": 1}
        generated = model.generate(tokens, **image, **settings)
        assert model.model.rope_deltas.min() < 0
        ids = torch.arange(3).expand(3, 1, 3) + model.model.rope_deltas
        return generated, model(tokens[:, -1:].expand(1, 3), position_ids=ids).logits

    expected = outputs()
    swap_encoding(model)
    torch.testing.assert_close(outputs(), expected, rtol=0, atol=2e-4)


@pytest.mark.parametrize("compatibility", ["exact", "transformers_float32"])
@pytest.mark.parametrize("case", ["llama", "yarn"])
def test_computed_waves_have_the_bits_of_the_servers(client, case, compatibility):
    model, _ = swapped_pair(case, compatibility=compatibility)
    spec = client.resolve_model(model.config)
    spec = posenc.Rotary(**{**vars(spec), "compatibility": compatibility})
    whole = torch.randint(-(10**8), 10**8, [20_000])
    for positions in (torch.arange(-70, 70), whole, whole / 4096):
        for dtype in (torch.float32, torch.bfloat16, torch.float16):
            expected = table(client, spec, positions, dtype)
            assert_same_bits(waves(model, positions, dtype), expected)
    single = table(client, spec, whole / 4096, torch.float32)
    assert not torch.equal(single.half(), expected), "a cast would do as well"


def test_a_computed_bias_has_the_bits_of_the_servers(client):
    model, _ = swapped_pair("bloom", max_length=8)
    for dtype in (torch.float32, torch.bfloat16, torch.float16):
        bias = model.build_alibi_tensor(torch.ones(1, 50_000), 12, dtype)
        assert_same_bits(
            bias[:, 0].T, table(client, posenc.Alibi(12), range(50_000), dtype)
        )


def test_gradients_reach_real_positions(server):
    model, _ = swapped_pair("llama")
    positions = torch.tensor([2.0, 2.5], requires_grad=True)
    waves(model, positions)[:, 1, 0].sum().backward()  # The sines of 1 x position.
    torch.testing.assert_close(positions.grad, positions.detach().cos())


def test_ten_million_declared_positions_are_not_all_fetched(server):
    class Thrifty(posenc.Client):
        def table(self, spec, positions, *arguments, **options):
            assert len(positions) * spec.head_dim * 4 <= 16 * 2**20
            return super().table(spec, positions, *arguments, **options)

    model = make("llama", head_dim=128, max_position_embeddings=10 * 2**20)
    at = torch.arange(10 * 2**20 - 5, 10 * 2**20)
    with Thrifty(cache_dir=False) as client:
        swap_encoding(model, client=client)
        expected = table(client, posenc.Rotary(128, "half"), at, torch.float32)
    assert_same_bits(waves(model, at), expected)


@pytest.mark.parametrize(
    "backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("case", ["llama", "longrope", "dynamic", "mixed axes"])
def test_one_graph_takes_any_ids(server, case, backend):
    torch.compiler.reset()
    model, original = swapped_pair(case)
    server.kill()
    compiled = torch.compile(model.rotary_emb, backend=backend, fullgraph=True)
    x = torch.zeros(1, DECODER["hidden_size"])
    for ids in ([0, 1, 2], [-1, 0, 5], [3, 64, 100], [0.5, 2, 200.25]):
        ids = torch.tensor([ids])
        if case == "mixed axes":
            ids = torch.stack([ids, ids // 2, ids % 5])
        expected = original.rotary_emb(x, ids)
        torch.testing.assert_close(compiled(x, ids), expected, rtol=0, atol=1e-4)


def test_an_exported_graph_takes_ids_that_it_was_not_traced_with(server):
    model, original = swapped_pair("llama")
    x, near, far = torch.zeros(1), torch.tensor([[0, 1]]), torch.tensor([[-1, 100]])
    for graph in (
        torch.export.export(model.rotary_emb, (x, near)).module(),
        torch.jit.trace(model.rotary_emb, (x, near)),
    ):
        expected = original.rotary_emb(x, far)
        torch.testing.assert_close(graph(x, far), expected, rtol=0, atol=1e-4)


def test_a_second_swap_needs_only_the_disk_cache(server):
    with posenc.Client(connect_timeout=2) as client:
        swap_encoding(make("llama"), client=client)
        server.kill()
        assert_same_output(*swapped_pair("llama", client=client), 80)
