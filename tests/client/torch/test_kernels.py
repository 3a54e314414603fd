"""On a CPU the modules use the SIMD kernels, with the bits of PyTorch's own path."""

import posenc
import posenc.torch
import pytest
import torch
from posenc.torch import _kernels

DTYPES = [torch.float32, torch.bfloat16, torch.float16, torch.float64]
AXES = posenc.RotaryAxes("sections", [4, 4, 2])
ROPES = [
    posenc.Rotary(20, "half"),
    posenc.Rotary(20, "interleaved", scaling=posenc.YarnScaling(4, 16)),
    posenc.Rotary(20, "half", rotary_dim=8, rotary_start=4),
    posenc.Rotary(20, "interleaved", rotary_dim=18),
    posenc.Rotary(20, "half", axes=AXES),
]


@pytest.fixture
def kernel_calls(monkeypatch):
    calls, run = [], _kernels.run

    def counted(mode, *arguments, **keywords):
        calls.append(mode)
        return run(mode, *arguments, **keywords)

    monkeypatch.setattr(_kernels, "run", counted)
    return calls


def values(*shape, dtype):
    """With zeros of both signs, whose sums depend on the order of operations."""
    x = torch.randn(*shape)
    return (x * (torch.rand(*shape) > 0.3)).to(dtype)


def assert_same_both_ways(module, x, *arguments):
    def results():
        module.zero_grad()
        given = x.detach().requires_grad_()
        y = module(given, *arguments)
        torch.manual_seed(1)
        y.backward(values(*y.shape, dtype=y.dtype))
        return y.detach(), given.grad, *(it.grad for it in module.parameters())

    with_kernels = results()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_kernels, "_engine", None)
        for ours, theirs in zip(with_kernels, results(), strict=True):
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            assert ours.is_contiguous() == theirs.is_contiguous()
            bits = (it.contiguous().view(torch.uint8) for it in (ours, theirs))
            assert torch.equal(*bits)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("spec", ROPES)
@pytest.mark.parametrize("seq_axis", [1, 2])
def test_rope_forward_and_backward(kernel_calls, spec, dtype, seq_axis):
    rope = posenc.torch.RotaryEncoding(
        spec=spec, max_length=40, seq_axis=seq_axis, dtype=dtype
    )
    positions = torch.randint(40, (2, 7, 3) if spec.axes else (2, 7))
    for x in (
        values(2, 7, 3, 20, dtype=dtype),
        values(2, 7, 3, 60, dtype=dtype)[..., 20:40],  # As from a fused projection.
        values(2, 7, 3, 40, dtype=dtype)[..., ::2],
        values(2, 7, 1, 20, dtype=dtype).expand(2, 7, 3, 20),
    ):
        assert_same_both_ways(rope, x.transpose(1, seq_axis))
        assert_same_both_ways(rope, x.transpose(1, seq_axis), positions)
    assert kernel_calls == ["rotate"] * 16


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("mode", ["add", "concat"])
def test_added_tables_forward_and_backward(kernel_calls, mode, dtype):
    options = {"scale": 3.3, "mode": mode, "dtype": dtype}
    for module in (
        posenc.torch.SinusoidalEncoding(20, 40, **options),
        posenc.torch.LearnedEncoding("t", 40, dim=20, create=True, **options),
    ):
        assert_same_both_ways(module, values(7, 20, dtype=dtype))
        assert_same_both_ways(
            module, values(3, 7, 20, dtype=dtype), torch.arange(7) * 2
        )
    assert kernel_calls == [mode] * 4


def test_a_table_that_does_not_fit_is_refused_and_never_read():
    learned = posenc.torch.LearnedEncoding("t", 64, dim=32, create=True, scale=2)
    for shape in [(16, 32), (64, 8)]:
        learned.weight = torch.nn.Parameter(torch.zeros(shape))
        with pytest.raises(RuntimeError, match="size of tensor"):
            learned(torch.zeros(2, 64, 32))
    rope = posenc.torch.RotaryEncoding(64, 16, pairing="half")
    rope.max_length = 1 << 20
    with pytest.raises(RuntimeError, match="size of tensor"):
        rope(torch.ones(1 << 10, 64))


def test_several_threads_give_the_same_bits(kernel_calls):
    rope = posenc.torch.RotaryEncoding(64, 777, pairing="half", seq_axis=2)
    torch.set_num_threads(3)
    try:
        assert_same_both_ways(
            rope, values(3, 777, 5, 64, dtype=DTYPES[0]).transpose(1, 2)
        )
    finally:
        torch.set_num_threads(1)
    assert kernel_calls == ["rotate"] * 2


@pytest.mark.parametrize(
    "make",
    [
        lambda: posenc.torch.RotaryEncoding(spec=ROPES[2], max_length=9),
        lambda: posenc.torch.SinusoidalEncoding(20, 9, scale=2),
    ],
)
def test_every_kind_of_derivative_still_works(make):
    module = make().double()
    x = torch.randn(3, 20, dtype=torch.float64, requires_grad=True)
    everything = {"check_batched_grad": True, "check_forward_ad": True}
    assert torch.autograd.gradcheck(module, x, **everything)
    assert torch.autograd.gradgradcheck(lambda x: module(x) ** 2, x)
    assert torch.equal(torch.func.vmap(module)(torch.stack([x, x]))[1], module(x))
    jacobian = torch.autograd.functional.jacobian(module, x)
    assert torch.equal(torch.func.jacrev(module)(x), jacobian)


@pytest.mark.filterwarnings("ignore")
def test_tracers_record_pytorch_s_operations(kernel_calls):
    rope = posenc.torch.RotaryEncoding(spec=ROPES[0], max_length=9)
    first, second = torch.randn(2, 3, 20)
    traced = [
        torch.jit.trace(rope, first, check_trace=False),
        torch.fx.experimental.proxy_tensor.make_fx(lambda x: rope(x))(first),
    ]
    assert kernel_calls == []
    assert all(torch.equal(graph(second), rope(second)) for graph in traced)


def test_flushing_subnormals_changes_no_table():
    spec = posenc.Sinusoidal(2, amplitude=2.0**-140)
    assert torch.set_flush_denormal(True)
    try:
        table = posenc.table(spec, [0])
    finally:
        torch.set_flush_denormal(False)
    assert table.tolist() == [[0, 2.0**-140]]
