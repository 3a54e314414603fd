"""Stands in for the `RotaryEmbedding` modules of transformers."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from posenc._errors import InvalidArgumentError
from posenc._specs import DynamicScaling, LongropeScaling, Rotary, axes_of, with_seq_len
from posenc.torch._rotary import RotaryTable
from posenc.torch._swap_request import Change, Request, differs

Waves = Tensor | tuple[Tensor, Tensor]

# How models lay out the cosines and sines of their pairs, if not as complex numbers.
_REAL_FORMS = ("halves", "repeated", "once")
_ONLY_LAYER = "all"


def plan(
    parent: nn.Module, config: Any, request: Request
) -> Iterator[tuple[str, Change]]:
    for name, module in parent.named_children():
        kind = getattr(module, "original_class", type(module))
        is_tower = "Vision" in kind.__name__ or (
            getattr(module, "rope_type", None) == "axial"
        )
        if kind.__name__.endswith("RotaryEmbedding") and not is_tower:
            own = getattr(module, "config", config)
            # Falcon has this module even when it uses ALiBi.
            if isinstance(request.resolve(own, _layer_types(module)[0]), Rotary):
                stand_in = ExactRotary(kind, own, request)
                yield name, functools.partial(setattr, parent, name, stand_in)


def _layer_types(module: nn.Module) -> list[str | None]:
    by_layer = getattr(module, "rope_type", None)
    return list(by_layer) if isinstance(by_layer, dict) else [None]


class ExactRotary(nn.Module):
    """Takes and returns what `original_class` does."""

    def __init__(self, original_class: type, config: Any, request: Request) -> None:
        super().__init__()
        # The model's own may be on the meta device, or cast to 16 bits.
        with torch.device("cpu"):
            original = original_class(config)
            self.layers = nn.ModuleDict(
                {
                    layer_type or _ONLY_LAYER: _Layer(original, layer_type, request)
                    for layer_type in _layer_types(original)
                }
            )
        self.original_class = original_class
        self.config = config
        self.rope_type = original.rope_type

    def forward(
        self, x: Tensor, position_ids: Tensor, layer_type: str | None = None
    ) -> Waves:
        waves: Waves = self.layers[layer_type or _ONLY_LAYER](x, position_ids)
        return waves

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *args: Any
    ) -> None:
        # Old checkpoints hold the frequencies. This dict is the loader's own copy.
        state_dict.pop(prefix + "inv_freq", None)
        super()._load_from_state_dict(state_dict, prefix, *args)


class _Table(RotaryTable):
    def forward(self, x: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        return self._waves(x, positions)


class _Layer(nn.Module):
    """The waves of one type of layer, in the form that `original` is seen to use."""

    def __init__(self, original: Any, layer_type: str | None, request: Request) -> None:
        super().__init__()
        spec = request.resolve(original.config, layer_type)
        assert isinstance(spec, Rotary)
        length = request.length(original.config, layer_type)
        scaling = spec.scaling
        if isinstance(scaling, DynamicScaling) and (
            request.grow or length > scaling.max_length
        ):
            raise InvalidArgumentError(
                f"past a length of {scaling.max_length}, dynamic scaling has another "
                "table for each length; keep max_length to that, without grow"
            )
        self.axes = axes_of(spec)
        self.short = None
        ends = [length]
        if isinstance(scaling, LongropeScaling):
            # Like the model, take the short factors for a call that they cover.
            limit = scaling.original_length
            if request.grow or length > limit:
                fixed = dataclasses.replace(request, grow=False)
                self.short = fixed.build(_Table, spec, limit)
                spec, ends = with_seq_len(spec, limit + 1), [min(limit, length), length]
        self.table = request.build(_Table, spec, length)

        model = original
        if layer_type is not None:
            model = functools.partial(original, layer_type=layer_type)
        sample = model(torch.zeros(1, dtype=torch.bfloat16), self._probes(1))
        self.follows_input = sample[0].dtype == torch.bfloat16
        for form in ["complex"] if torch.is_tensor(sample) else _REAL_FORMS:
            self.form = form
            if all(self._matches(model, end) for end in ends):
                return
        raise differs(type(original).__name__, spec)

    def forward(self, x: Tensor, position_ids: Tensor) -> Waves:
        positions = position_ids
        if self.axes > 1:  # [axes, batch, seq], or [batch, seq] for text alone.
            positions = positions.expand(self.axes, -1, -1).movedim(0, -1)
        if not self.follows_input:
            x = x.new_empty(0, dtype=torch.float32)
        cos, sin = self.table(x, positions)
        if self.short is not None:
            last = self.short.max_length - 1
            short_cos, short_sin = self.short(x, positions.clamp(max=last))
            fits = (positions.max() <= last).to(x.device)
            cos, sin = short_cos.where(fits, cos), short_sin.where(fits, sin)
        if self.form == "complex":
            return torch.complex(cos, sin)
        if self.form == "halves":
            return torch.cat([cos, cos], -1), torch.cat([sin, sin], -1)
        if self.form == "repeated":
            return cos.repeat_interleave(2, -1), sin.repeat_interleave(2, -1)
        return cos, sin

    def _probes(self, end: int) -> Tensor:
        """Positions near and far, which differ between the axes."""
        probes = torch.tensor([[0, 1, 5, 40, end // 7, end]]).clamp(max=end - 1)
        if self.axes == 1:
            return probes
        return torch.stack([probes // (1 + axis) for axis in range(self.axes)])

    def _matches(self, model: Any, end: int) -> bool:
        x, positions = torch.zeros(1, dtype=torch.float32), self._probes(end)
        theirs, ours = _as_real(model(x, positions)), _as_real(self(x, positions))
        # The model's float32 angles drift in proportion to the position.
        tolerance = 1e-5 + 1e-6 * positions.view(-1, positions.shape[-1])[0, :, None]
        return theirs.shape == ours.shape and bool(
            ((theirs - ours).abs() <= tolerance).all()
        )


def _as_real(waves: Waves) -> Tensor:
    if isinstance(waves, Tensor):
        waves = waves.real, waves.imag
    return torch.stack(waves)
