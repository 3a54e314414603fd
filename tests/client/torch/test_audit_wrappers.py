"""audit and watch leave a model as it was, and see through its wrappers."""

import copy
import io
import random
import types

import numpy as np
import posenc
import pytest
import torch
from injected import BUGS, build, periodic_text
from posenc.torch import audit, watch
from torch import distributed, nn

TOKENS = periodic_text(2, 0)[:, :20]
MASK = torch.ones_like(TOKENS)
MASK[1, :6] = 0


def state_of(model):
    def plain(value):
        if isinstance(value, torch.Tensor):
            return id(value), value.data_ptr(), value.dtype, value.tolist(), value.grad
        if isinstance(value, dict):
            return {key: plain(x) for key, x in value.items()}
        return copy.copy(value) if isinstance(value, list | set) else value

    modules = {name: plain(vars(module)) for name, module in model.named_modules()}
    randomness = (
        torch.get_rng_state().tolist(),
        random.getstate(),
        np.random.get_state()[1].tolist(),
    )
    return modules, model.config.to_dict(), randomness


class Restless(nn.Module):
    """Changes a weight, a buffer, a list and every random state as it runs."""

    def __init__(self, error=None):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(32))
        self.register_buffer("steps", torch.zeros(()))
        self.seen, self.error = [], error

    def forward(self, x):
        self.weight.data.mul_(2)
        self.steps += 1
        self.seen.append((random.random(), np.random.rand(), torch.rand(1)))
        if self.error and len(self.seen) > 2:
            raise self.error
        return x


@pytest.mark.parametrize("error", [None, RuntimeError(), KeyboardInterrupt()], ids=repr)
@pytest.mark.parametrize("case", ["dynamic", "longrope", "llama"])
def test_the_model_is_left_as_it_was(case, error):
    model = build(case).train()
    model.model.norm = Restless(error)
    model.model.layers[0].eval()
    model.model.rotary_emb.inv_freq.mul_(case != "llama")  # The audit repairs that.
    before = state_of(model)
    try:
        audit(model, {"input_ids": TOKENS})
    except KeyboardInterrupt:
        assert isinstance(error, KeyboardInterrupt)
    assert state_of(model) == before


def test_watching_changes_neither_the_training_nor_the_model():
    def train(model):
        torch.manual_seed(1)
        model(TOKENS, attention_mask=MASK, labels=TOKENS).loss.backward()

    model = build("gpt2").train()
    twin = copy.deepcopy(model)
    train(twin)
    next_random = torch.rand(1)
    with watch(model) as report:
        train(model)
    assert report.verdict == "fault" and torch.rand(1) == next_random
    assert all(
        x.training and not x._forward_pre_hooks and not x._forward_hooks
        for x in model.modules()
    )
    for own, other in zip(model.parameters(), twin.parameters(), strict=True):
        assert torch.equal(own.grad, other.grad)


class Steps:
    def __init__(self):
        self.count = 0
        self.layers = [types.SimpleNamespace(keys=torch.zeros(4, 64, 32))]


class CachingNorm(nn.Module):
    """Writes into caches of its own, as Meta's reference code does."""

    def __init__(self):
        super().__init__()
        self.cache_k, self.steps = torch.zeros(2, 4, 64, 32)[0], Steps()

    def forward(self, x):
        self.steps.count += 1
        for cache in self.cache_k, self.steps.layers[0].keys:
            cache[: len(x), : x.shape[1]] = x
        return x


def test_caches_and_helper_objects_are_left_as_they_were():
    model = build("llama")
    model.model.norm = norm = CachingNorm()
    caches = norm.cache_k, norm.steps.layers[0].keys
    assert audit(model).verdict == "ok"
    assert norm.steps.count == 0
    for own, old in zip((norm.cache_k, norm.steps.layers[0].keys), caches, strict=True):
        assert own is old and not own.any() and not own.requires_grad
    copy.deepcopy(model)


def test_a_model_that_is_saved_or_copied_inside_watch_has_no_hook():
    model, file = build("gpt2"), io.BytesIO()
    with watch(model) as outer, watch(model) as inner:
        torch.save(model, file)
        twin = copy.deepcopy(model)
        twin(TOKENS, attention_mask=MASK)
        file.seek(0)
        loaded = torch.load(file, weights_only=False)
        model(TOKENS)
    assert outer.verdict == inner.verdict == "ok"
    for each in model, twin, loaded:
        stack = each.transformer
        assert not stack._forward_pre_hooks and not stack._forward_hooks
        assert vars(stack).keys() == vars(build("gpt2").transformer).keys()


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_is_left_unchecked_in_a_part_and_refused_as_a_whole():
    model = build("gpt2").train()
    model.transformer.h[0].mlp = script = torch.jit.script(
        nn.Sequential(nn.Linear(32, 32), nn.Dropout())
    )
    report = audit(model)
    assert report.verdict == "ok"
    assert "inside transformer.h.0.mlp: TorchScript" in " ".join(report.unchecked)
    with watch(model) as report:
        model(TOKENS, attention_mask=MASK)
    assert report.findings[0].effect > 0
    assert all(x.training for x in model.modules())
    with pytest.raises(posenc.InvalidArgumentError, match="TorchScript"):
        audit(script)
    with pytest.raises(posenc.InvalidArgumentError, match="TorchScript"), watch(script):
        pass


def test_no_weight_is_copied():
    model = build("llama")
    addresses = {x.data_ptr() for x in model.parameters() if x.ndim > 1}
    copies = []

    class Spy(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            if (
                func.__name__ in ("clone", "__deepcopy__")
                and args[0].data_ptr() in addresses
            ):
                copies.append(args[0].shape)
            return func(*args, **(kwargs or {}))

    with Spy():
        assert audit(model).verdict == "ok"
        assert not copies
        model.lm_head.weight.clone()
    assert copies


@pytest.fixture
def group(tmp_path):
    distributed.init_process_group(
        "gloo", f"file://{tmp_path}/group", rank=0, world_size=1
    )
    yield
    distributed.destroy_process_group()


def with_lora(model):
    peft = pytest.importorskip("peft")
    names = ["c_attn"] if model.config.model_type == "gpt2" else ["q_proj", "k_proj"]
    settings = peft.LoraConfig(
        r=2,
        lora_alpha=16,
        target_modules=names,
        init_lora_weights=False,
        task_type="CAUSAL_LM",
    )
    return peft.get_peft_model(model, settings)


def compiled(model):
    return torch.compile(model, backend="eager")


def with_compiled_layers(model):
    layers = getattr(model.base_model, "layers", None) or model.base_model.h
    layers[0] = compiled(layers[0])
    layers[1].compile(backend="eager")
    return model


WRAPPERS = {
    "DDP": nn.parallel.DistributedDataParallel,
    "LoRA": with_lora,
    "compiled": compiled,
    "compiled layers": with_compiled_layers,
    "all": lambda model: compiled(
        nn.parallel.DistributedDataParallel(with_lora(model))
    ),
}


@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_wrappers_are_seen_through(group, wrapper, monkeypatch):
    model = build("qwen2")
    wrapped, gpt2 = WRAPPERS[wrapper](model), WRAPPERS[wrapper](build("gpt2"))
    with watch(gpt2) as report:
        gpt2(input_ids=TOKENS, attention_mask=MASK)
    assert [x.code for x in report.findings] == ["wrong_position_ids"]

    def refuse(*_, **__):
        pytest.fail("the audit called DDP, which broadcasts its buffers")

    monkeypatch.setattr(nn.parallel.DistributedDataParallel, "forward", refuse)
    names = list(wrapped.state_dict())
    report = audit(wrapped)
    assert (
        report.verdict == "ok" and "The softmax scale of each layer." in report.checked
    )
    BUGS["keys_not_rotated"][2](model, monkeypatch)
    assert [x.code for x in audit(wrapped).findings] == ["not_applied"]
    assert list(wrapped.state_dict()) == names


def test_a_sharded_model_is_refused_by_audit_and_watched_without_a_pass(group):
    fsdp = pytest.importorskip("torch.distributed.fsdp")
    if not hasattr(fsdp, "fully_shard"):
        pytest.skip("this PyTorch has no fully_shard")
    model = build("gpt2")
    fsdp.fully_shard(model, mesh=distributed.init_device_mesh("cpu", (1,)))
    with pytest.raises(posenc.FailedPreconditionError, match="sharded"):
        audit(model)
    calls = []
    model.register_forward_pre_hook(lambda *_: calls.append(1))
    with watch(model) as report:
        model(TOKENS, attention_mask=MASK, position_ids=torch.arange(20)[None])
    assert len(calls) == 1
    assert [(x.code, x.effect) for x in report.findings] == [
        ("wrong_position_ids", None)
    ]
