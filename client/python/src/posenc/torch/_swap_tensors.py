"""For the models that keep a computed table in a parameter or a buffer."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from posenc._errors import FailedPreconditionError
from posenc._specs import Rotary, Sinusoidal, Spec
from posenc.torch import _distributed
from posenc.torch._fixed import FixedEncoding
from posenc.torch._swap_request import Change, Request, differs, rounding_error

# By the name of a module's class: the path from it to its table.
_TABLES = {
    "CodeGenAttention": "embed_positions",
    "CodeGenRotaryEmbedding": "embed_positions",
    "FSMTDecoder": "embed_positions.weight",
    "FSMTEncoder": "embed_positions.weight",
    "GPTJAttention": "embed_positions",
    "GPTJFlashAttention2": "embed_positions",
    "GPTJRotaryEmbedding": "embed_positions",
    "M2M100Decoder": "embed_positions.weights",
    "M2M100Encoder": "embed_positions.weights",
    "MarianDecoder": "embed_positions.weight",
    "MarianEncoder": "embed_positions.weight",
    "MusicgenDecoder": "embed_positions.weights",
    "PegasusDecoder": "embed_positions.weight",
    "PegasusEncoder": "embed_positions.weight",
    "Speech2TextDecoder": "embed_positions.weights",
    "Speech2TextEncoder": "embed_positions.weights",
    "ViTMAEDecoder": "decoder_pos_embed",
    "ViTMAEEmbeddings": "position_embeddings",
    "WhisperEncoder": "embed_positions.weight",
    "XGLMModel": "embed_positions.weights",
}


def plan(
    module: nn.Module, config: Any, request: Request
) -> Iterator[tuple[str, Change]]:
    kind = type(module).__name__
    path = _TABLES.get(kind)
    if kind == "DistilBertModel" and config.sinusoidal_pos_embds:
        path = "embeddings.position_embeddings.weight"
    if path is None:
        return
    parent, _, name = path.rpartition(".")
    owner = module.get_submodule(parent)
    tensor = getattr(owner, name, None)
    if tensor is None:  # GPT-J's and CodeGen's place depends on the release.
        return
    if tensor.is_meta:
        raise FailedPreconditionError(
            f"{kind}'s {path} is on the meta device; load the model first"
        )
    spec = request.resolve(config, "decoder" if kind == "ViTMAEDecoder" else None)
    length, extends = tensor.shape[-2], hasattr(owner, "get_embedding")
    if isinstance(spec, Sinusoidal):
        # The model adds its offset to the index. It extends its table 2 rows early.
        if extends and request.max_length is not None:
            length = max(length, request.max_length + int(spec.position_offset) + 2)
        spec = dataclasses.replace(spec, position_offset=0)
    keeper = ExactTable(spec, length, grow=extends, client=request.client, device="cpu")
    if not keeper.fits(tensor):
        raise FailedPreconditionError(
            f"{kind}'s {path} has the shape {list(tensor.shape)}, which does not fit "
            f"{spec!r}; make the config say what the model does"
        )
    if not (request.force or keeper.is_close_to(tensor)):
        raise differs(f"{kind}'s {path}", spec)
    yield path, lambda: keeper.attach(owner, name)


class ExactTable(FixedEncoding[Spec]):
    """Keeps its parent's tensor exact through casts and loaded checkpoints."""

    def attach(self, owner: nn.Module, name: str) -> None:
        self._place = owner, name  # In a tuple, the parent is no submodule of this.
        owner.posenc_table = self
        if hasattr(owner, "get_embedding"):
            owner.get_embedding = self.get_embedding  # type: ignore[assignment]
        self._restore()

    def get_embedding(self, num_embeddings: int, *_: object) -> Tensor:
        """What the model calls to extend its table."""
        self._reach(num_embeddings)
        return self._first_rows(num_embeddings, self._tensor.dtype)

    def fits(self, tensor: Tensor) -> bool:
        return tensor.shape[-1] == self._first_rows(1, torch.float32).shape[-1]

    def is_close_to(self, tensor: Tensor) -> bool:
        theirs = _distributed.gather(tensor.detach()).flatten(0, -2).cpu().float()
        ours = self._first_rows(len(theirs), torch.float32)
        # Angles in float32 drift in proportion to the position.
        drift = 1e-5 + 1e-6 * torch.arange(len(theirs), device="cpu")[:, None]
        return bool(((theirs - ours).abs() <= drift + rounding_error(theirs)).all())

    @property
    def _tensor(self) -> Tensor:
        tensor: Tensor = getattr(*self._place)
        return tensor

    def _first_rows(self, count: int, dtype: torch.dtype) -> Tensor:
        rows = self._held.table.on(torch.device("cpu"), dtype)[:count]
        # GPT-J has the sines before the cosines.
        return (
            rows.flip(1).flatten(1) if isinstance(self.spec, Rotary) else rows.clone()
        )

    def _like_tensor(self, dtype: torch.dtype) -> Tensor:
        shape = self._tensor.shape
        return self._first_rows(shape[-2], dtype).view(shape)

    def _restore(self) -> None:
        self._tensor.requires_grad_(False)
        _distributed.fill(self._tensor, self._like_tensor(self._tensor.dtype))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """Children are cast first, so the parent's own cast finds nothing to round."""
        tensor = self._tensor
        self._dtype = tensor.dtype
        super()._apply(fn, recurse)
        if self._dtype != tensor.dtype and type(tensor) in (Tensor, nn.Parameter):
            tensor.data = self._like_tensor(self._dtype).to(tensor.device)
        return self

    def _load_from_state_dict(self, *args: Any) -> None:
        """Children load last, so the parent has the checkpoint's table by now."""
        super()._load_from_state_dict(*args)
        prefix, errors = args[1], args[-1]
        if self._tensor.is_meta:
            return
        if self.is_close_to(self._tensor):
            self._restore()
        else:
            key = prefix.removesuffix("posenc_table.") + self._place[1]
            errors.append(
                f"the checkpoint's {key} differs by more than rounding from "
                f"{self.spec!r}; load it into a model that is not swapped"
            )
