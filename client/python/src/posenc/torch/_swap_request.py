"""What the kinds of swap have in common."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor

from posenc._client import Client
from posenc._errors import FailedPreconditionError, InvalidArgumentError
from posenc._specs import Rotary, Spec

# Changes the model, and cannot fail: all that can was done when it was planned.
Change = Callable[[], None]

_DEFAULT_VALUES = 2**22  # 16 MiB of float32. Llama 4 declares ten million positions.
_UNDECLARED_LENGTH = 2048  # BLOOM was trained on this many.
_FLOAT16_STEP = 2.0**-24  # Between its smallest values.


@dataclasses.dataclass(frozen=True)
class Request:
    """The arguments of `swap_encoding`. `service` is open only while it runs."""

    service: Client
    client: Client | None
    max_length: int | None
    compatibility: Literal["exact", "transformers_float32"] | None
    grow: bool
    force: bool

    def resolve(self, config: Any, layer_type: str | None = None) -> Spec:
        spec = self.service.resolve_model(config, layer_type)
        if self.compatibility is None:
            return spec
        if not isinstance(spec, Rotary):
            raise InvalidArgumentError(
                f"compatibility is for RoPE models, but this has {spec!r}; remove it"
            )
        return dataclasses.replace(spec, compatibility=self.compatibility)

    def length(self, config: Any, width: int, layer_type: str | None = None) -> int:
        """How many rows of `width` values to hold."""
        if self.max_length is not None:
            return self.max_length
        declared = self.service.describe_model(config, layer_type).max_length
        return min(declared or _UNDECLARED_LENGTH, _DEFAULT_VALUES // width)


def differs(what: str, spec: Spec) -> FailedPreconditionError:
    return FailedPreconditionError(
        f"{what} differs by more than rounding from {spec!r}, which its config "
        "declares, so a swap would change the model; make the config say what the "
        "model does, or pass force=True to use the config's table"
    )


def rounding_error(values: Tensor) -> Tensor:
    """How far each value may have moved, if they were all once cast to 16 bits."""
    values = values.float()
    for dtype in (torch.bfloat16, torch.float16):
        if torch.equal(values.to(dtype).float(), values):
            # Half a unit, and room for a cast to float16 before the one to bfloat16.
            return 0.6 * torch.finfo(dtype).eps * values.abs() + _FLOAT16_STEP
    return torch.zeros_like(values)
