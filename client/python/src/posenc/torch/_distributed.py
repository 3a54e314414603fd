"""The little that the learned module needs of `torch.distributed`."""

import os
import sys
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

_Result = TypeVar("_Result")


def agree(decide: Callable[[], _Result], group: "dist.ProcessGroup | None") -> _Result:
    """Runs `decide` on the group's first rank. All get its result or its error."""
    if not (dist.is_available() and dist.is_initialized()):
        if os.environ.get("WORLD_SIZE", "1") != "1":
            warnings.warn(
                "WORLD_SIZE is set but there is no process group, so ranks may start "
                "from different versions; call init_process_group first, or give "
                "version",
                stacklevel=3,
            )
        return decide()
    outcome: list[Any] = [None]
    if dist.get_rank(group) == 0:
        try:
            outcome[0] = decide()
        except Exception as error:  # The others would wait for ever.
            outcome[0] = error
    first = 0 if group is None else dist.get_global_rank(group, 0)
    with torch.device("cpu"):  # A model may be being built on the meta device.
        dist.broadcast_object_list(outcome, first, group)
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    result: _Result = outcome[0]
    return result


def gather(tensor: Tensor) -> Tensor:
    """The whole of a tensor. For a sharded one, every rank must call this."""
    sharded = _dtensor_module(tensor) is not None
    return tensor.full_tensor() if sharded else tensor  # type: ignore[attr-defined]


def fill(tensor: Tensor, whole: Tensor) -> None:
    """Copies `whole` in, or this rank's shard of it, with no communication."""
    with torch.no_grad():
        if (module := _dtensor_module(tensor)) is not None:
            shard: Any = tensor
            everywhere = [module.Replicate()] * shard.device_mesh.ndim
            whole = module.DTensor.from_local(
                whole.to(shard.device), shard.device_mesh, everywhere
            ).redistribute(placements=shard.placements)
        tensor.copy_(whole)


def _dtensor_module(tensor: Tensor) -> Any:
    # It is slow to import, and without it there are no DTensors.
    for name in ("tensor", "_tensor"):  # It is private before PyTorch 2.5.
        module = sys.modules.get(f"torch.distributed.{name}")
        if isinstance(tensor, getattr(module, "DTensor", ())):
            return module
    return None
