"""What a model's config, or the caller's spec, says that each module should do."""

from __future__ import annotations

import dataclasses
from typing import Any

from torch import nn

from posenc._client import Client
from posenc._descriptions import ModelDescription, PositionTensor
from posenc._errors import Error
from posenc._specs import Alibi, Grid, ProportionalScaling, Rotary, Sinusoidal, Spec


@dataclasses.dataclass(frozen=True)
class Expected:
    """With no `kind`, nothing is known, and `reason` may say why."""

    kind: str | None = None
    spec: Spec | None = None
    softmax_scale: float | None = None
    max_length: int | None = None
    tensors: tuple[PositionTensor, ...] = ()
    reason: str = ""

    @property
    def rope(self) -> Rotary | None:
        """The spec, if it rotates anything."""
        spec = self.spec
        if isinstance(spec, Rotary) and spec.scaling != ProportionalScaling(0):
            return spec
        return None


@dataclasses.dataclass(frozen=True)
class Part:
    """Layers that share a config and an input, such as a vision tower or a decoder."""

    #: The name of the outermost module with that config.
    module: str
    #: "encoder", "decoder", "indexer" or "".
    stack: str = ""

    def __str__(self) -> str:
        return ".".join(filter(None, (self.module, self.stack))) or "the model"


def _is_config(value: Any) -> bool:
    return bool(getattr(value, "model_type", None)) and hasattr(value, "to_dict")


class Expectations:
    """The caller's `spec` is for the main part."""

    def __init__(self, model: nn.Module, spec: Spec | None, client: Client) -> None:
        self._modules = dict(model.named_modules())
        self._spec = spec
        self._client = client
        self._configs: dict[str, Any] = {}
        self._descriptions: dict[tuple[Part, int | None], ModelDescription | str] = {}
        self._main = self.main_part()

    def _config(self, name: str) -> Any:
        config = (
            vars(self._modules[name]).get("config") if name in self._modules else None
        )
        return config if _is_config(config) else None

    def part_of(self, module: str) -> Part:
        path = module.split(".") if module else []
        owner = ""
        for name in (".".join(path[: i + 1]) for i in range(len(path))):
            config = self._config(name)
            if config is not None and type(config) is not type(self._config(owner)):
                owner = name
        inside = path[len(owner.split(".")) if owner else 0 :]
        if any("indexer" in name for name in inside):
            return Part(owner, "indexer")
        stacks = [name for name in inside if name in ("encoder", "decoder")]
        is_stacked = getattr(self._config(owner), "is_encoder_decoder", False)
        return Part(owner, stacks[0] if stacks and is_stacked else "")

    def parts(self) -> list[Part]:
        """Those that have attention layers or may have, in the model's order."""
        names = (
            name for name, x in self._modules.items() if "Attention" in type(x).__name__
        )
        return list(dict.fromkeys(map(self.part_of, names)))

    def main_part(self) -> Part:
        """The one for text if there are several, and else the first."""
        parts = self.parts() or [Part("")]
        text = getattr(self._config(""), "text_config", None)
        return next(
            (x for x in parts if text and type(self._config(x.module)) is type(text)),
            parts[0],
        )

    def describe(self, part: Part, layer: int | None = None) -> ModelDescription | str:
        """The config's answer, or why there is none."""
        if (part, layer) not in self._descriptions:
            self._descriptions[part, layer] = self._describe(part, layer)
        return self._descriptions[part, layer]

    def _describe(self, part: Part, layer: int | None) -> ModelDescription | str:
        config = self._config(part.module)
        if config is None:
            return ""
        questions = [(part.module, part.stack or None)]
        # Some parts are in the catalog only under their wrapper.
        if part.module:
            parent = self.part_of(part.module.rpartition(".")[0]).module
            keys = getattr(self._config(parent), "__dict__", {}).items()
            questions += [
                (parent, key.removesuffix("_config")) for key, x in keys if x is config
            ]
        reason = ""
        for name, layer_type in questions:
            try:
                if name not in self._configs:
                    self._configs[name] = self._config(name).to_dict()
                return self._client.describe_model(
                    self._configs[name], layer_type, layer=layer
                )
            except Error as error:
                reason = reason or str(error)
        return reason

    def of(self, part: Part, layer: int | None = None) -> Expected:
        found = self.describe(part, None if part.stack else layer)
        if isinstance(found, str) and layer is not None:
            whole = self.describe(part)
            # One spec for all the layers needs no list of them.
            if (
                not isinstance(whole, str)
                and len(whole.layers) < 2
                and not whole.layer_types
            ):
                found = whole
        expected = (
            Expected(reason=found)
            if isinstance(found, str)
            else Expected(
                found.kind,
                found.spec,
                found.softmax_scale,
                found.max_length,
                found.tensors,
            )
        )
        is_idle = expected.kind == "none" and expected.spec is not None
        if self._spec is None or part.module != self._main.module or is_idle:
            return expected
        return dataclasses.replace(
            expected, kind=_kind_of(self._spec), spec=self._spec, reason=""
        )

    def rope_specs(self, part: Part, buffer: str) -> list[Rotary]:
        """The RoPE specs of the part that a buffer of this name may be for."""
        found = self.describe(part)
        groups = () if isinstance(found, str) or self._spec else found.layers
        named = [x.spec for x in groups if x.layer_type and x.layer_type in buffer]
        specs = named or [self.of(part).spec, *(group.spec for group in groups)]
        return [x for x in dict.fromkeys(specs) if isinstance(x, Rotary)]


def _kind_of(spec: Spec) -> str:
    if isinstance(spec, Rotary):
        return "rotary"
    if isinstance(spec, Alibi):
        return "alibi"
    return "sinusoidal" if isinstance(spec, Sinusoidal | Grid) else "relative"
