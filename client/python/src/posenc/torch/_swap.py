"""Puts posenc's tables into a transformers model, without importing transformers."""

from collections.abc import Iterator
from typing import Any, Literal

from torch import nn

from posenc._client import Client
from posenc._errors import FailedPreconditionError, InvalidArgumentError
from posenc._specs import Learned
from posenc.torch import _distributed, _swap_alibi, _swap_rotary, _swap_tensors, _tokens
from posenc.torch._learned import LearnedEncoding
from posenc.torch._swap_request import Change, Request
from posenc.torch._table import connected

_LEARNED_TENSORS = (
    "wpe.weight",
    "embed_positions.weight",
    "position_embeddings.weight",
    "position_embeddings",
)


def swap_encoding(
    model: nn.Module,
    max_length: int | None = None,
    *,
    learned: str | Learned | None = None,
    compatibility: Literal["exact", "transformers_float32"] | None = None,
    grow: bool = False,
    force: bool = False,
    client: Client | None = None,
) -> list[str]:
    """Makes a transformers model use posenc's table for its own config.

    The keys of its `state_dict` stay as they are. Each table is first compared with
    what the model computes now, and if one differs by more than rounding, nothing is
    changed. The model takes the same positions as before: negative, real or far.

    Args:
        max_length: How many rows to hold. By default the config's length, up to 16
            MiB. Other positions are computed in float64, and rounded once.
        learned: For a model that learns its table: the stored one to copy in.
        compatibility: For RoPE: "transformers_float32" keeps the roundings that the
            model was trained with, and makes them the same on every machine.
        grow: Past `max_length`, fetch more rows in `forward` instead of computing them.
        force: Use the config's table even if the model's own differs from it.
        client: By default `posenc.Client()`.

    Returns:
        The names of the modules and tensors that were changed.
    """
    if max_length is not None:
        max_length = _tokens.check_length("max_length", max_length)
    if learned is not None:
        if max_length or compatibility or grow:
            raise InvalidArgumentError(
                "learned= cannot be combined with max_length, compatibility or grow"
            )
        return [_copy_learned(model, learned, client)]
    if not hasattr(model, "config"):
        raise InvalidArgumentError(
            f"the model is a {type(model).__name__}, which has no config; give a "
            "transformers model, before it is wrapped or compiled"
        )
    changes: dict[str, Change] = {}
    with connected(client) as service:
        request = Request(service, client, max_length, compatibility, grow, force)
        for prefix, module, config in _walk(model, "", None):
            for kind in (_swap_rotary, _swap_tensors, _swap_alibi):
                for name, change in kind.plan(module, config, request):
                    changes[prefix + name] = change
        if not changes:
            raise _nothing_to_swap(model, service)
    for change in changes.values():
        change()
    return list(changes)


def _walk(
    module: nn.Module, prefix: str, config: Any
) -> Iterator[tuple[str, nn.Module, Any]]:
    """Gives each module with the config that is nearest above it."""
    config = getattr(module, "config", config)
    yield prefix, module, config
    for name, child in module.named_children():
        yield from _walk(child, f"{prefix}{name}.", config)


def _nothing_to_swap(model: nn.Module, client: Client) -> FailedPreconditionError:
    kind = type(model).__name__
    try:
        described = client.describe_model(model.config)  # type: ignore[arg-type]
    except InvalidArgumentError as error:
        return FailedPreconditionError(f"{kind} has no table to swap: {error}")
    if described.kind == "learned":
        return FailedPreconditionError(
            f"{kind} learns its table; pass learned=NAME to copy a stored one in"
        )
    if described.spec is None:
        why = described.summary
        return FailedPreconditionError(f"{kind} has no table to swap. {why}")
    return FailedPreconditionError(
        f"{kind} has no place that takes a table; get the rows of {described.spec!r} "
        "from Client.table"
    )


def _copy_learned(model: nn.Module, table: str | Learned, client: Client | None) -> str:
    found = {
        name: weight
        for name, weight in model.named_parameters()
        if f".{name}".endswith(tuple(f".{end}" for end in _LEARNED_TENSORS))
    }
    if len(found) != 1:
        raise InvalidArgumentError(
            f"the model's position tables are {list(found)}; give a model or a "
            "submodule that has exactly one"
        )
    [(name, weight)] = found.items()
    if weight.is_meta:
        raise FailedPreconditionError(f"{name} is on the meta device; load it first")
    rows = LearnedEncoding(
        table, client=client, device="cpu", dtype=weight.dtype
    ).weight.detach()
    if rows.shape != weight.shape[-2:]:
        raise InvalidArgumentError(
            f"{table!r} has the shape {list(rows.shape)}, but {name} has "
            f"{list(weight.shape)}; build the model from a config of that length"
        )
    _distributed.fill(weight, rows.view(weight.shape))
    return name
