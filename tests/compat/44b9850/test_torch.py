"""Every name that `posenc.torch` exports."""

import copy

import numpy as np
import posenc
import posenc.torch
import pytest
import torch
import transformers
from posenc.torch import AlibiBias, LearnedEncoding, RotaryEncoding, SinusoidalEncoding

import formulas as f
from formulas import ENCODINGS, IDS, ROWS, P, X, assert_close
from harness import RELEASED, cli
from signatures import assert_accepts

torch.set_num_threads(1)
TENSOR = torch.from_numpy(X)


@pytest.fixture(scope="module", autouse=True)
def client(own_environment, server):
    own_environment.setenv("POSENC_SERVER", server.address)
    with posenc.Client() as client:
        client.store.publish("words", ROWS)
        yield client


def check(tensor, expected):
    assert isinstance(tensor, torch.Tensor)
    assert_close(tensor.detach().numpy(), expected)


def test_names_and_signatures():
    assert set(RELEASED["exports"]["posenc.torch"].split()) <= set(posenc.torch.__all__)
    for name, released in RELEASED["signatures"]["posenc.torch"].items():
        assert_accepts(posenc.torch, name, released)


def test_the_client_takes_and_gives_tensors(client):
    paper = posenc.Sinusoidal(8)
    check(client.table(paper, torch.arange(4), framework="torch"), f.sinusoidal())
    table = client.table(paper, range(4), torch.bfloat16, framework="torch")
    assert np.array_equal(table.float(), f.bfloat16(f.sinusoidal()))
    check(client.encode(TENSOR, paper), X + f.sinusoidal())
    check(client.build_positions(torch.tensor([0, 1, 1])).ids, [0, 0, 1])


def test_sinusoidal(client):
    module = SinusoidalEncoding(8, 16)
    assert (module.dim, module.max_length, module.spec.dim) == (8, 16, 8)
    assert not module.state_dict()
    module.reset_parameters()
    check(module.table, f.sinusoidal(np.arange(16)))
    check(module(TENSOR), X + f.sinusoidal())
    check(module(TENSOR, start=5), X + f.sinusoidal(P + 5))
    check(copy.deepcopy(module)(TENSOR, torch.tensor(IDS)), X + f.sinusoidal(IDS))
    zeros = torch.zeros(4, 8, dtype=torch.bfloat16)
    assert np.array_equal(module(zeros).float(), f.bfloat16(f.sinusoidal()))

    module = SinusoidalEncoding(dim=8, max_length=4, scale=2, seq_axis=0, client=client)
    assert (module.scale, module.mode, module.seq_axis) == (2, "add", 0)
    check(module(TENSOR), 2 * X + f.sinusoidal([[0], [1]]))
    module = SinusoidalEncoding(4, 4, mode="concat")
    check(module(TENSOR[0]), np.hstack([X[0], f.sinusoidal(P, 4)]))
    grid = posenc.Grid([posenc.GridAxis(4, 2)] * 2, channel_order=[1, 0])
    check(SinusoidalEncoding(spec=grid)(TENSOR), X + ENCODINGS["grid"].rows[1:])


def test_rotary(client):
    module = RotaryEncoding(8, 16, pairing="half")
    check(module(TENSOR), f.rotate(X, f.rope()))
    check(module(TENSOR, start=5), f.rotate(X, f.rope(P + 5)))
    check(module(TENSOR, positions=torch.tensor(IDS)), f.rotate(X, f.rope(IDS)))
    x = TENSOR.clone().requires_grad_()
    module(x).backward(TENSOR)
    check(x.grad, f.rotate(X, f.rope(-P)))

    options = {"pairing": "interleaved", "base": 500, "seq_axis": 2, "client": client}
    module = RotaryEncoding(head_dim=8, max_length=4, **options)
    expected = f.rotate(X[None], ENCODINGS["llama"].rows, "interleaved")
    check(module(TENSOR[None]), expected)
    spec = posenc.Rotary(8, "half", scaling=posenc.LinearScaling(4))
    check(RotaryEncoding(spec=spec, max_length=4)(TENSOR), f.rotate(X, f.rope(P / 4)))


def test_alibi(client):
    def bias(queries, keys):
        return np.moveaxis(f.alibi(-abs(np.subtract.outer(queries, keys)), 4), -1, 0)

    module = AlibiBias(4, 16)
    check(module.bias(4), bias(P, P))
    check(module.bias(queries=1, keys=4, device="cpu"), bias([3], P))
    check(module.bias(torch.tensor([9]), torch.tensor([2, 5])), bias([9], [2, 5]))
    assert module.bias(4, dtype=torch.float16).dtype == torch.float16
    check(module(torch.ones(4, 4, 4)), 1 + bias(P, P))
    positions = {"query_positions": torch.tensor([9]), "key_positions": torch.arange(4)}
    check(module(torch.ones(4, 1, 4), **positions), 1 + bias([9], P))

    module = AlibiBias(heads=4, max_length=4, causal=True, client=client)
    assert (module.heads, module.causal) == (4, True)
    check(module.bias(4), np.where(np.tri(4), bias(P, P), -np.inf))
    module = AlibiBias(spec=posenc.Alibi(4, first_head=2), max_length=4)
    check(module.bias(4), bias(P, P)[2:])


@pytest.mark.parametrize(
    "kind, options, flags, shape",
    [
        (SinusoidalEncoding, {}, "--dim 8", (4, 8)),
        (
            RotaryEncoding,
            {"pairing": "half"},
            "--rotary --dim 8 --pairing half",
            (4, 8),
        ),
        (AlibiBias, {}, "--alibi --heads 8 --start -3", (8, 4, 4)),
    ],
)
def test_grow_file_device_and_dtype(kind, options, flags, shape):
    x = torch.ones(shape)
    expected = kind(8, 4, **options)(x)
    with pytest.raises(posenc.OutOfRangeError):
        kind(8, 2, **options)(x)
    assert torch.equal(kind(8, 2, grow=True, **options)(x), expected)
    cli(f"table {flags} --length 4 -o table.safetensors")
    assert torch.equal(kind(file="table.safetensors")(x), expected)
    table = kind(8, 4, device="cpu", dtype=torch.float64, **options).table
    assert (table.device.type, table.dtype) == ("cpu", torch.float64)
    with pytest.raises(posenc.InvalidArgumentError):
        kind(8, -1, **options)
    with pytest.raises(posenc.InvalidArgumentError):
        kind(8, 4, **options)(torch.ones(3, 4, 3))


def test_learned(client):
    module = LearnedEncoding("words")
    assert (module.name, module.version, module.offset) == ("words", 1, 0)
    assert (module.dim, module.capacity, module.max_length) == (8, 6, 6)
    assert list(module.state_dict()) == ["weight"]
    check(module(TENSOR, start=2), X + ROWS[2:])
    check(module(TENSOR, torch.tensor([3, 2, 1, 0])), X + ROWS[3 - P])
    with pytest.raises(posenc.OutOfRangeError):
        module(TENSOR, start=3)

    module(TENSOR).sum().backward()
    torch.optim.SGD(module.parameters(), lr=0.5).step()
    trained = ROWS - (np.arange(6) < 4)[:, None]
    version = module.publish(if_latest=1, source="me")
    assert (version.version, version.source, module.version) == (2, "me", 2)
    assert_close(client.table(version.spec), trained)
    assert module.publish("other").name == "other"
    module.reset_parameters()
    check(module.weight, ROWS)

    options = {"scale": 2, "mode": "concat", "seq_axis": 0, "client": client}
    module = LearnedEncoding("words", 4, version=1, dim=8, group=None, **options)
    check(module(TENSOR[0]), np.hstack([2 * X[0], ROWS[:4]]))
    module = LearnedEncoding(version.spec, device="cpu", dtype=torch.float64)
    assert module.weight.dtype == torch.float64
    check(module.weight, trained)
    check(LearnedEncoding("new", 4, dim=8, create=True).weight, f.normal(4, 8))
    cli("store export words@1 -o words.safetensors")
    check(LearnedEncoding("words", file="words.safetensors").weight, ROWS)
    with pytest.raises(posenc.NotFoundError):
        LearnedEncoding("missing")


@pytest.mark.parametrize(
    "options",
    [{}, {"max_length": 2, "grow": True, "compatibility": "transformers_float32"}],
)
def test_swap_encoding_of_a_rotary_model(options):
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.LlamaConfig(vocab_size=10, num_hidden_layers=1, **sizes)
    torch.manual_seed(0)
    model, ids = transformers.LlamaForCausalLM(config).eval(), torch.tensor(IDS)
    keys, logits = list(model.state_dict()), model(ids).logits.detach().numpy()
    assert posenc.torch.swap_encoding(model, **options) == ["model.rotary_emb"]
    assert list(model.state_dict()) == keys
    check(model(ids).logits, logits)
    cos, sin = model.model.rotary_emb(TENSOR, torch.arange(4)[None])
    check(torch.stack([cos[0], sin[0]], 1), np.tile(f.rope(), 2))


def test_swap_encoding_of_a_learned_table(client):
    sizes = {"n_positions": 6, "n_embd": 8, "n_layer": 1, "n_head": 2}
    model = transformers.GPT2Model(transformers.GPT2Config(vocab_size=10, **sizes))
    learned = posenc.Learned("words", 1)
    assert posenc.torch.swap_encoding(model, learned=learned, client=client)
    check(model.wpe.weight, ROWS)
