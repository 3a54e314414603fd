"""posenc.torch on a GPU, against the same on a CPU."""

import copy

import injected
import posenc
import pytest
import torch
from posenc.torch import RotaryEncoding, audit, detect, swap_encoding, watch
from tensors import DTYPES, KINDS, assert_same_bits, build, sample
from tiny_models import make

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", KINDS)
def test_results_and_gradients_equal_the_cpus(server, kind, dtype):
    module, x = build(kind).to(dtype), sample(kind, dtype=dtype)
    results = []
    for device in ("cpu", "cuda"):
        leaf = x.to(device).detach().requires_grad_()
        y = module.to(device)(leaf)
        y.backward(x.to(device))
        results.append((y.cpu(), leaf.grad.cpu()))
    assert_same_bits(results[1][0], results[0][0])
    torch.testing.assert_close(results[1][1], results[0][1])


@pytest.mark.parametrize("kind", KINDS)
def test_autocast_changes_nothing(server, kind):
    module, x = build(kind).cuda(), sample(kind, dtype=torch.bfloat16).cuda()
    with torch.autocast("cuda", torch.bfloat16):
        y = module(x)
    assert_same_bits(y, module(x))


def test_positions_are_checked_and_the_table_grows(client):
    spec, at = posenc.Rotary(8, "half"), torch.tensor([0, 700, 3], device="cuda")
    x = torch.randn(3, 8, device="cuda")
    with pytest.raises(posenc.OutOfRangeError):
        RotaryEncoding(spec=spec, max_length=16)(x, at)
    grown = RotaryEncoding(spec=spec, max_length=16, grow=True)(x, at)
    assert_same_bits(grown, client.encode(x, spec, at).cuda())


@pytest.mark.parametrize("kind", KINDS)
def test_a_compiled_module_replays_as_a_cuda_graph(server, kind):
    module = build(kind).cuda()
    compiled = torch.compile(module, fullgraph=True, mode="reduce-overhead")
    with torch.no_grad():
        for _ in range(4):
            x = sample(kind).cuda()
            torch.testing.assert_close(compiled(x), module(x))


@pytest.mark.parametrize(
    "case", ["llama", "yarn", "dynamic", "longrope", "layers", "gptj", "xglm", "bloom"]
)
def test_a_swapped_model_gives_the_same_output(server, case):
    model = make(case).cuda()
    original = copy.deepcopy(model)
    swap_encoding(model, 32)
    for length in (9, 60):
        tokens = torch.arange(length, device="cuda")[None] % 47 + 3
        with torch.no_grad():
            torch.testing.assert_close(
                model(tokens)[0], original(tokens)[0], rtol=0, atol=2e-4
            )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("case", ["llama", "yarn", "longrope", "repeated", "partial"])
def test_detect_gives_the_configs_spec(case, dtype):
    model = make(case).cuda()
    expected = posenc.resolve_model(model.config)
    for weight in model.parameters():
        weight.data = weight.data.to(dtype)
    model.config.model_type = "private"
    assert detect(model) == expected


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("case", sorted({x[0] for x in injected.BUGS.values()}))
def test_a_sound_model_passes_the_audit(case, dtype):
    model = injected.build(case).cuda()
    for weight in model.parameters():
        weight.data = weight.data.to(dtype)
    state = torch.cuda.get_rng_state()
    report = audit(model)
    assert report.verdict == "ok", report
    assert "raised" not in str(report)
    assert torch.equal(torch.cuda.get_rng_state(), state)


@pytest.mark.parametrize("name", [x for x in injected.BUGS if "meta" not in x])
def test_the_audit_names_an_injected_bug(name, monkeypatch):
    case, code, inject = injected.BUGS[name]
    model = injected.build(case)
    inject(model, monkeypatch)
    report = audit(model.cuda())
    assert [x.code for x in report.findings[:1]] == [code], str(report)


def test_the_audit_and_watch_work_under_autocast():
    model, tokens = injected.trained_llama().cuda(), injected.periodic_text(2, 0).cuda()
    with torch.autocast("cuda", torch.bfloat16):
        assert audit(model, {"input_ids": tokens}).verdict == "ok"
        with watch(model) as report:
            model(tokens, position_ids=torch.zeros_like(tokens))
        assert report.findings[0].effect > 0.1
    # Inside a block, autocast would go on using its copies of the old weights.
    injected.permute_weights(model, inverse=True)
    with torch.autocast("cuda", torch.bfloat16):
        report = audit(model, {"input_ids": tokens})
    assert report.findings[0].code == "weights_not_permuted"
