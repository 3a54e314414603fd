"""Replaces the `RotaryEmbedding` modules of transformers."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, cast

import torch
from torch import Tensor, nn

from posenc._errors import FailedPreconditionError
from posenc._specs import DynamicScaling, LongropeScaling, Rotary, axes_of, with_seq_len
from posenc.torch import _swap_original
from posenc.torch._rotary import pair_axes
from posenc.torch._swap_original import Waves, as_real, waves_of
from posenc.torch._swap_request import Change, Request, differs
from posenc.torch._unbounded import UnboundedRotary, can_read, float64_device

_ONLY_LAYER = "all"
# In transformers 4, these have a module for each type of layer, and each is Llama's.
_ONE_FOR_EACH_LAYER_TYPE = (
    "Gemma3RotaryEmbedding",
    "ModernBertRotaryEmbedding",
    "Olmo3RotaryEmbedding",
)
# Far enough for a change to the slowest pair to show.
_COMPARED_LENGTH = 32768


def plan(
    parent: nn.Module, config: Any, request: Request
) -> Iterator[tuple[str, Change]]:
    for name, module in parent.named_children():
        kind = _swap_original.class_of(module).__name__
        is_tower = (
            ("Vision" in kind and "Text" not in kind)
            or kind.startswith("Pixtral")
            or getattr(module, "rope_type", None) == "axial"
        )
        is_tensor = hasattr(module, "embed_positions")  # See `_swap_tensors`.
        if kind.endswith("RotaryEmbedding") and not (is_tower or is_tensor):
            own = getattr(module, "config", config)
            rebuilt = _swap_original.rebuild(module, own)
            spec = request.resolve(_declared(rebuilt), _layer_types(rebuilt)[0])
            if isinstance(spec, Rotary):  # Falcon has the module even with ALiBi.
                stand_in = ExactRotary(module, rebuilt, request)
                yield name, functools.partial(setattr, parent, name, stand_in)


def _layer_types(module: nn.Module) -> list[str | None]:
    by_layer = getattr(module, "rope_type", None)
    return list(by_layer) if by_layer and isinstance(by_layer, dict) else [None]


def _declared(module: Any) -> Any:
    """The config that says what this one module computes."""
    config = module.config
    if type(module).__name__ not in _ONE_FOR_EACH_LAYER_TYPE or _layer_types(module)[0]:
        return config
    return {
        "model_type": "llama",
        "head_dim": 2 * len(module.inv_freq),
        "max_position_embeddings": config.max_position_embeddings,
        "rope_theta": config.rope_theta,
        "rope_scaling": None if module.rope_type == "default" else config.rope_scaling,
    }


def _stretched_to(module: Any, layer_type: str | None) -> float:
    """The length that a dynamic scaling has reached in the calls so far."""
    if isinstance(module, ExactRotary):
        return cast(_Layer, module.layers[layer_type or _ONLY_LAYER]).longest
    shared = getattr(module, "max_seq_len_cached", 0)
    return float(getattr(module, f"{layer_type}_max_seq_len_cached", shared))


class ExactRotary(nn.Module):
    """Takes and returns what `original_class` does."""

    def __init__(self, live: nn.Module, rebuilt: nn.Module, request: Request) -> None:
        super().__init__()
        self.original_class = type(rebuilt)
        self.config = rebuilt.config
        self.rope_type = rebuilt.rope_type
        kind = self.original_class.__name__
        if not request.force and next(live.parameters(), None) is not None:
            raise FailedPreconditionError(
                f"{kind} has parameters, which a swap would drop; pass force=True to "
                "use the config's table"
            )
        self.layers = nn.ModuleDict()
        for layer_type in _layer_types(rebuilt):
            longest = _stretched_to(live, layer_type)
            with torch.device("cpu"), _swap_original.repaired(live, rebuilt):
                layer = _Layer(rebuilt, layer_type, request)
                if not (request.force or layer.matches(live, layer_type)):
                    raise differs(kind, layer.spec)
            layer.start(longest, request.grow)
            self.layers[layer_type or _ONLY_LAYER] = layer

    def forward(
        self,
        x: Tensor,
        position_ids: Tensor | None = None,
        layer_type: str | None = None,
        *,
        seq_len: Any = None,
    ) -> Waves:
        if position_ids is None:
            position_ids = torch.arange(seq_len, device=x.device)
        waves: Waves = self.layers[layer_type or _ONLY_LAYER](x, position_ids)
        return waves

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *args: Any
    ) -> None:
        # Old checkpoints hold the frequencies. This dict is the loader's own copy.
        state_dict.pop(prefix + "inv_freq", None)
        super()._load_from_state_dict(state_dict, prefix, *args)


class _Layer(nn.Module):
    """The cos and sin of one type of layer, in the layout that `rebuilt` returns.

    Attributes:
        table: For every call, but for those that LongRoPE gives to `long`.
        limit: The length past which a dynamic or LongRoPE scaling changes the rows.
        longest: The length that a dynamic scaling is stretched to.
    """

    def __init__(self, rebuilt: Any, layer_type: str | None, request: Request) -> None:
        super().__init__()
        config = _declared(rebuilt)
        spec = request.resolve(config, layer_type)
        assert isinstance(spec, Rotary)
        self.spec, scaling = spec, spec.scaling
        self.axes = axes_of(spec)
        self.dynamic_factor = self.limit = self.long = None
        if isinstance(scaling, DynamicScaling):
            self.dynamic_factor, self.limit = scaling.factor, scaling.max_length
        elif isinstance(scaling, LongropeScaling):
            self.limit = scaling.original_length
        self.longest: float = self.limit or 0

        length = request.length(config, spec.rotary_dim or spec.head_dim, layer_type)
        # A model that rotates the other way does so itself, from the usual table.
        line = dataclasses.replace(spec, axes=None, reversed=False)
        short = length
        if self.limit is not None:  # This table never grows.
            short = self.limit if request.grow else min(length, self.limit)
        self.table = UnboundedRotary(line, short, request)
        self._adopt_form(rebuilt, layer_type)
        if isinstance(scaling, LongropeScaling):
            # Phi-MoE in transformers 5 changes only the amplitude. If the model
            # matches neither, the config stands.
            same = dataclasses.replace(scaling, long_factors=scaling.short_factors)
            for each in (scaling, same, scaling):
                far = dataclasses.replace(line, scaling=each)
                far = with_seq_len(far, scaling.original_length + 1)  # type: ignore[assignment]
                self.long = UnboundedRotary(far, length, request)
                if self.matches(rebuilt, layer_type):
                    break

    def forward(self, x: Tensor, position_ids: Tensor) -> Waves:
        positions = position_ids.to(x.device)
        if positions.is_floating_point():
            positions = positions.to(
                torch.promote_types(positions.dtype, torch.float32)
            )
        else:
            positions = positions.long()
        dtype = x.dtype if self.follows_input else torch.float32
        rows = self.table(positions, dtype, self._stretch(positions))
        if self.long is not None and self.limit is not None:
            fits = positions.max() + 1 <= self.limit
            rows = rows.where(fits, self.long(positions, dtype))
        if self.pair_axes is not None:  # [axes, batch, seq], or [batch, seq] for text.
            by_axis = rows.expand(self.axes, -1, -1, -1, -1).movedim(0, -2)
            rows = by_axis[..., self.pair_axes, list(range(len(self.pair_axes)))]
        cos, sin = rows.unbind(-2)
        if self.form == "complex":
            return torch.complex(cos, sin)
        return self._spread(cos), self._spread(sin)

    def matches(self, original: nn.Module, layer_type: str | None) -> bool:
        """Whether `original` gives the same cos and sin, up to float32 rounding."""
        ends = [_COMPARED_LENGTH]
        if self.limit is not None:  # The first also undoes an earlier stretch.
            ends = [max(1, self.limit - 1), max(2 * self.limit, _COMPARED_LENGTH)]
        # A frequency in float32 is off by a few units, or more on a scaling's ramp.
        drift = self._spread((5e-5 * self.table.frequencies).clamp(max=1e-6))
        for end in ends:
            positions = self._probes(end)
            theirs = as_real(waves_of(original, positions, layer_type))
            ours = as_real(self(torch.zeros(1, dtype=torch.float32), positions))
            farthest = positions.view(-1, positions.shape[-1])[0, :, None]
            if theirs.shape != ours.shape or not bool(
                ((theirs - ours).abs() <= 1e-5 + drift * farthest).all()
            ):
                return False
        return True

    def start(self, longest: float, grow: bool) -> None:
        """Ends the comparisons, which must leave no stretch and fetch no rows."""
        self.longest = longest
        if self.long is not None:
            self.long.grow = grow
        elif self.limit is None:
            self.table.grow = grow

    def _stretch(self, positions: Tensor) -> Tensor | None:
        """What a dynamic scaling divides its slowest frequency by."""
        if self.dynamic_factor is None or self.limit is None:
            return None
        length = positions.detach().max().to(float64_device(positions.device))
        length = length.double() + 1
        if can_read(positions):
            # Like the model, stay stretched until a call is shorter than the limit.
            end = length.item()
            self.longest = longest = end if end < self.limit else max(end, self.longest)
            length = length.clamp(min=longest)
        return 1 + self.dynamic_factor * (length / self.limit - 1).clamp(min=0)

    def _adopt_form(self, rebuilt: nn.Module, layer_type: str | None) -> None:
        try:
            sample = waves_of(rebuilt, self._probes(2), layer_type, torch.bfloat16)
        except IndexError as error:
            raise FailedPreconditionError(
                f"{type(rebuilt).__name__} takes positions with more axes than "
                f"{self.spec!r} has, so it cannot be swapped"
            ) from error
        self.follows_input = sample[0].dtype == torch.bfloat16
        sines, pairs = as_real(sample)[1], len(self.table.frequencies)
        if isinstance(sample, Tensor):
            self.form = "complex"
        elif sines.shape[-1] == pairs:
            self.form = "once"
        else:
            halves = torch.equal(sines[..., :pairs], sines[..., pairs:])
            self.form = "halves" if halves else "repeated"
        # Qwen2-VL in transformers 4 takes cos and sin of every axis, and picks later.
        self.pair_axes = None
        if self.spec.axes is not None and sines.ndim == 3:
            self.pair_axes = pair_axes(self.spec.axes, pairs)

    def _spread(self, by_pair: Tensor) -> Tensor:
        """Gives each of the model's channels the value of its pair."""
        if self.form == "halves":
            return torch.cat([by_pair, by_pair], -1)
        return by_pair.repeat_interleave(2, -1) if self.form == "repeated" else by_pair

    def _probes(self, end: int) -> Tensor:
        """Positions near and far, which differ between the axes."""
        probes = torch.tensor([[0, 1, 5, 40, 300, end // 7, end]]).clamp(max=end - 1)
        if self.axes == 1:
            return probes
        return torch.stack([probes // (1 + axis) for axis in range(self.axes)])
