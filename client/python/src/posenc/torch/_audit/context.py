"""What the checks of one audit share."""

from __future__ import annotations

import dataclasses
import functools
import re
from typing import Any

import torch
from torch import Tensor

from posenc._client import Client
from posenc._diagnosis import Diagnosis
from posenc._specs import Spec
from posenc.torch._audit.expected import Expectations, Part
from posenc.torch._audit.report import Recorder
from posenc.torch._audit.runner import Inputs, Runner
from posenc.torch._preserve import tensors_of
from posenc.torch._probe import Attention

_CROSS_ATTENTION = re.compile(r"cross|encoder_attn|EncDecAttention", re.IGNORECASE)
_POSITION_TABLE = re.compile(
    r"(^|\.)_?(cos|sin|freqs|cache|embed_positions|wpe|pe\b|pos)\w*(\.weight)?$"
)
# Past this, float32 angles are too coarse to check.
_LONGEST = 1 << 20


@dataclasses.dataclass(frozen=True)
class Trace:
    """One forward pass, and the attention that it computed."""

    inputs: Inputs
    attentions: list[Attention]
    #: Whether the inputs are the audit's own tokens, which it may vary.
    is_text: bool = False
    #: None for the model's default ones.
    positions: Any = None
    #: Whether the inputs' shape is the audit's guess, which says nothing of its axes.
    is_guess: bool = False

    @property
    def self_attentions(self) -> list[Attention]:
        return [
            x
            for x in self.attentions
            if x.tokens[0] == x.tokens[1] and not _CROSS_ATTENTION.search(x.module)
        ]


@dataclasses.dataclass
class Context:
    runner: Runner
    expected: Expectations
    client: Client
    record: Recorder

    def diagnose(
        self,
        subject: Any,
        spec: Spec | None = None,
        positions: Any = None,
        **options: Any,
    ) -> Diagnosis:
        """Allows any float32 noise in the angles, since models are trained with it."""
        if isinstance(subject, Tensor):
            subject = subject.detach().cpu()
        return self.client.diagnose(subject, spec, positions, tolerance=1e9, **options)

    @functools.cached_property
    def tensors(self) -> dict[str, Tensor]:
        """The model's tensors of floats, by their full names."""
        return {
            f"{prefix}.{name}".lstrip("."): x
            for prefix, module in self.runner.model.named_modules()
            for name, x in tensors_of(module).items()
            if x.is_floating_point() and not x.is_meta
        }

    @functools.cached_property
    def is_trained(self) -> bool:
        """Training moves the weights of the norms, which all start out equal."""
        norms = (
            x
            for name, x in self.runner.model.named_parameters()
            if x.ndim == 1
            and not x.is_meta
            and re.search(r"(norm|ln)\w*\.weight$", name, re.IGNORECASE)
        )
        return any(not torch.equal(x.min(), x.max()) for x in norms)

    def rows_of_shortest_table(self, part: Part) -> int:
        """A model that looks up its positions or angles has none past that."""
        lengths = (
            max(x.shape[:-1])
            for name, x in self.tensors.items()
            if x.ndim > 1
            and _POSITION_TABLE.search(name)
            and self.expected.part_of(name.rpartition(".")[0]) == part
        )
        return min((n for n in lengths if n > 2), default=_LONGEST)
