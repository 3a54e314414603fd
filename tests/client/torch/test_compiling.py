"""torch.compile and torch.export. Only the slow tests generate kernels."""

import pytest
import torch
from posenc import Sinusoidal
from posenc.torch import SinusoidalEncoding
from tensors import FIXED_KINDS, KINDS, assert_same_bits, build, sample

BACKENDS = ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)]


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


class Recorder:
    """A backend that keeps each graph, and runs it as it is."""

    def __init__(self):
        self.graphs = []

    def __call__(self, graph, _inputs):
        self.graphs.append(graph)
        return graph


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("kind", KINDS)
def test_one_graph_gives_eager_values_and_gradients(server, kind, backend):
    module = build(kind)
    server.kill()
    compiled = torch.compile(module, backend=backend, fullgraph=True)
    x, upstream = sample(kind).requires_grad_(), sample(kind)
    for positions in (None, torch.tensor([3, 0, 3, 15, 1])):
        results = [
            (y, *torch.autograd.grad(y, [x, *module.parameters()], upstream))
            for y in (compiled(x, positions), module(x, positions))
        ]
        torch.testing.assert_close(*results)
    with pytest.raises(RuntimeError, match="past the module's max_length"):
        compiled(x, torch.tensor([3, 0, 3, 16, 1]))


@pytest.mark.parametrize("kind", KINDS)
def test_one_dynamic_graph_serves_every_length(server, kind):
    module, recorder = build(kind), Recorder()
    compiled = torch.compile(module, backend=recorder, fullgraph=True, dynamic=True)
    for length in (5, 7, 12):
        x = sample(kind, length)
        assert_same_bits(compiled(x), module(x))
    assert len(recorder.graphs) == 1


def test_decoding_does_not_compile_for_each_token(server):
    module, recorder, x = build("rotary"), Recorder(), sample("rotary", 1)
    compiled = torch.compile(module, backend=recorder, fullgraph=True)
    for start in range(2, 12):
        assert_same_bits(compiled(x, start=start), module(x, start=start))
    assert len(recorder.graphs) <= 2


def test_a_graph_takes_the_table_ready_made(server):
    recorder, x = Recorder(), torch.zeros(5, 8, dtype=torch.bfloat16)
    compiled = torch.compile(SinusoidalEncoding(8, 16), backend=recorder)
    compiled(x), compiled(x)
    [graph] = recorder.graphs
    values = [node.meta.get("example_value") for node in graph.graph.nodes]
    assert {v.dtype for v in values if torch.is_tensor(v)} == {torch.bfloat16}


def test_modules_that_share_a_graph_keep_their_own_tables(server):
    x = torch.zeros(5, 8)
    for base in (10, 100, 1000):
        module = SinusoidalEncoding(spec=Sinusoidal(8, base=base), max_length=16)
        assert_same_bits(torch.compile(module, backend="eager")(x), module(x))


@pytest.mark.parametrize("kind", FIXED_KINDS)
def test_a_compiled_module_grows(server, kind):
    large = build(kind, 64)
    compiled = torch.compile(build(kind, 4, grow=True), backend="eager")
    for length in (3, 7, 20):
        x = sample(kind, length)
        assert_same_bits(compiled(x), large(x))
    at = torch.arange(20) * 3
    assert_same_bits(compiled(x, at), large(x, at))


def test_a_compiled_module_raises_past_max_length(server):
    compiled = torch.compile(build("sinusoidal", 6), backend="eager", dynamic=True)
    compiled(sample("sinusoidal", 5))
    with pytest.raises(ValueError, match="length of 7, but max_length is 6"):
        compiled(sample("sinusoidal", 7))


@pytest.mark.parametrize("kind", KINDS)
def test_export_keeps_the_table_and_leaves_the_module_whole(server, kind):
    module, x = build(kind), sample(kind, dtype=torch.bfloat16)
    exported = torch.export.export(module, (x,)).module()
    assert type(module(x)) is torch.Tensor
    assert_same_bits(exported(x), module(x))


@pytest.mark.slow
def test_a_fused_16_bit_add_skips_the_rounding_of_the_product(server):
    module = SinusoidalEncoding(64, 128, scale=512**0.5).bfloat16()
    x = torch.randn(128, 64).bfloat16()
    fused = torch.compile(module)(x)
    assert not torch.equal(fused, module(x))
    assert_same_bits(fused, (x.float() * 512**0.5 + module.table.float()).bfloat16())
