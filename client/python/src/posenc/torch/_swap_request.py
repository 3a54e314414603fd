"""What the kinds of swap have in common."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from posenc._client import Client
from posenc._errors import FailedPreconditionError, InvalidArgumentError
from posenc._specs import Rotary, Spec
from posenc.torch._fixed import FixedEncoding

# Changes the model, and cannot fail: all that can was done when it was planned.
Change = Callable[[], None]

_Table = TypeVar("_Table", bound=FixedEncoding[Any])


@dataclasses.dataclass(frozen=True)
class Request:
    """The arguments of `swap_encoding`. `service` is open only while it runs."""

    service: Client
    client: Client | None
    max_length: int | None
    compatibility: Literal["exact", "transformers_float32"] | None
    grow: bool

    def resolve(self, config: Any, layer_type: str | None = None) -> Spec:
        spec = self.service.resolve_model(config, layer_type)
        if self.compatibility is None:
            return spec
        if not isinstance(spec, Rotary):
            raise InvalidArgumentError(
                f"compatibility is for rotary models, but this has {spec!r}; drop it"
            )
        return dataclasses.replace(spec, compatibility=self.compatibility)

    def length(self, config: Any, layer_type: str | None = None) -> int:
        length = (
            self.max_length
            or self.service.describe_model(config, layer_type).max_length
        )
        if length is None:
            raise InvalidArgumentError(
                f"a {config.model_type!r} config declares no length; give max_length"
            )
        return length

    def build(self, kind: type[_Table], spec: Spec, length: int) -> _Table:
        return kind(spec, length, grow=self.grow, client=self.client, device="cpu")


def differs(what: str, spec: Spec) -> FailedPreconditionError:
    return FailedPreconditionError(
        f"{what} differs by more than rounding from {spec!r}, which its config "
        "declares, so a swap would change the model; see how with `posenc diagnose`"
    )
