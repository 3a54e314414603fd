"""Measures what a model does to its queries and keys, without knowing its code.

Between a projection and the product of queries and keys, a model only moves channels,
scales them and rotates them. That is a linear map for each token, so autograd gives it
exactly: the probe makes each projection's output a leaf, and differentiates the queries
and keys that reach attention with respect to those leaves.
"""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from posenc.torch._sites import Function, Site, SiteMode

_PROJECTIONS = {"linear", "addmm", "conv1d", "conv2d", "conv3d"}
_PRODUCTS = {"matmul", "__matmul__", "bmm", "baddbmm", "einsum"}
_NORMS = {"layer_norm", "rms_norm", "normalize"}
_BATCH_VALUES = 1 << 20
# A tensor that comes from more projections than this is no query, but their sum.
_MOST_SOURCES = 6
# A longer axis holds windows or sequences too.
_MOST_HEADS = 128
# Layers that multiply hundreds of such tensors, none of which is attention.
_RECURRENT = re.compile(
    r"([BM]amba\w*Mixer|H1Mixer|MambaLayer|DeltaNet|(Delta|TextLinear)Attention)$"
)


@dataclasses.dataclass(frozen=True)
class Rotation:
    """How one head is rotated. Channels are numbered as the projection writes them."""

    head_dim: int
    #: The first rotated channel of the head.
    start: int
    #: [pairs, 2]: the two channels of each pair, counted from `start`.
    pairs: NDArray[np.int64]
    #: [tokens, pairs]: amplitude x (cos + i sin) of each pair's angle.
    turns: NDArray[np.complex128]
    #: [tokens, head_dim, channels]: the map from the projection to attention.
    matrix: NDArray[np.float32]


@dataclasses.dataclass(frozen=True)
class Head:
    """The map from a projection to one head's queries or keys."""

    #: The coarsest that it went through.
    dtype: torch.dtype
    #: Whether every token was seen to get the same map.
    is_constant: bool = False
    #: If so, what multiplies the head.
    gain: float = 1.0
    #: Otherwise the map, as in `Rotation`. None if it could not be measured.
    matrix: NDArray[np.float32] | None = None
    #: None if the map is not a rotation.
    rotation: Rotation | None = None


@dataclasses.dataclass
class Attention:
    """One product of queries and keys."""

    site: Site
    head_dim: int
    #: How many queries and keys there are.
    tokens: tuple[int, int]
    #: The queries and keys of the first head, then maybe those of the last, and then
    #: those of the rest if the heads differ.
    heads: list[tuple[Head, Head]]
    #: Where the softmax is, unless it is part of the product.
    softmax_site: Site | None = None
    #: What multiplies the product before the softmax, not counting `query` and `key`.
    scale: float | None = None
    #: What is added to it after that, masks included.
    bias: Tensor | None = None
    #: A factor that is part of the product itself.
    alpha: float = 1.0
    #: The first head's values. None if they were not measured.
    value: Head | None = None

    @property
    def module(self) -> str:
        return self.site.module

    @property
    def query(self) -> Rotation | None:
        return self.heads[0][0].rotation

    @property
    def key(self) -> Rotation | None:
        return self.heads[0][1].rotation

    @property
    def gain(self) -> float:
        """What multiplies the queries and keys if they are not rotated."""
        return self.alpha * self.heads[0][0].gain * self.heads[0][1].gain

    @property
    def layer(self) -> int | None:
        """The first index in the module's name."""
        index = re.search(r"(?:^|\.)(\d+)(?:\.|$)", self.module)
        return int(index[1]) if index else None


def _leaves(tensor: Tensor) -> Iterator[Tensor]:
    """The leaves of the autograd graph that ends in `tensor`."""
    pending: list[Any] = [tensor.grad_fn]
    seen = set()
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            if hasattr(node, "variable"):
                yield node.variable
            pending += [each for each, _ in node.next_functions]


def _pull_back(head: Tensor, leaf: Tensor, weights: Tensor) -> Tensor:
    """The flat gradient of the weighted sum of each token's channels."""
    weights = weights.to(head).expand_as(head).contiguous()
    return torch.autograd.grad(head, leaf, weights, retain_graph=True)[0].flatten()


def _jacobian(head: Tensor, leaf: Tensor, columns: Tensor) -> NDArray[np.float32]:
    """[channels, columns]: each channel's gradient, summed over the tokens."""
    tokens, width = head.shape
    units = torch.eye(width).to(head)[:, None].expand(-1, tokens, -1)
    try:
        rows = [
            torch.autograd.grad(
                head, leaf, batch, retain_graph=True, is_grads_batched=True
            )[0].flatten(1)[:, columns]
            for batch in torch.split(units, max(1, _BATCH_VALUES // leaf.numel()))
        ]
    except RuntimeError:  # A custom kernel's backward pass takes no batch.
        rows = [_pull_back(head, leaf, unit)[None, columns] for unit in units]
    return torch.cat(rows).float().cpu().numpy()


def _rotation(matrix: NDArray[np.float32]) -> Rotation | None:
    """Reads the pairs off `matrix`, or gives None if it turns no pair."""
    used = (matrix != 0).any(0)
    turning = np.flatnonzero(used.sum(1) == 2)
    if len(turning) == 0 or (used.sum(1) > 2).any():
        return None
    pairs = np.unique(np.nonzero(used[turning])[1].reshape(-1, 2), axis=0)
    if len(turning) != 2 * len(pairs):
        return None
    # Some models write the rotated pairs to other channels than they came from.
    rows = np.array([np.flatnonzero(used[:, first]) for first, _ in pairs])
    turns = (
        matrix[:, rows[:, 0], pairs[:, 0]] + 1j * matrix[:, rows[:, 1], pairs[:, 0]]
    ).astype(np.complex128)
    return Rotation(len(used), int(turning[0]), pairs - pairs.min(), turns, matrix)


class _Probe(SiteMode):
    def __init__(self, thorough: bool) -> None:
        super().__init__()
        self.found: list[Attention] = []
        self._thorough = thorough
        self.is_paused = False
        self._projections: set[Tensor] = set()
        self._scores: dict[Tensor, Attention] = {}
        # Most layers repeat an earlier one, which one gradient is enough to tell.
        self._known: dict[
            tuple[int, bytes], tuple[NDArray[np.float32], Rotation | None]
        ] = {}

    def handle(
        self, site: Site, func: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        name = site.function
        if name == "_set_grad_enabled":  # A model may turn autograd off in places.
            return None
        if torch.is_inference_mode_enabled():  # It may also enter inference mode.
            with torch.inference_mode(False):
                return self.handle(site, func, args, kwargs)
        if self.is_paused:
            with torch.no_grad():
                return func(*args, **kwargs)
        result = func(*args, **kwargs)
        if name in _NORMS:
            return _pass_gradient(args[0], result)
        if name in _PROJECTIONS:
            return self._project(result)
        if func is functional.scaled_dot_product_attention:
            names = "query", "key", "value", "attn_mask"
            given = dict(zip(names, args, strict=False)) | kwargs
            if found := self._record(site, given["query"], given["key"]):
                found.scale = given.get("scale") or found.head_dim**-0.5
                mask = given.get("attn_mask")
                found.bias = None if mask is None else mask.detach()
                self._read_values(found, given["value"])
            return result.detach()
        if name in _PRODUCTS:
            return self._multiply(site, args, kwargs, result)
        if name == "softmax":
            self._read_logits(site, args[0])
            return result.detach()
        if self._thorough and name == "multi_head_attention_forward":
            unseen = Head(args[0].dtype)
            tokens = len(args[0]), len(args[1])
            self.found.append(
                Attention(site, args[3] // args[4], tokens, [(unseen, unseen)])
            )
        return result

    def hide_adapter(self, _: nn.Module, args: tuple[Any, ...], output: Any) -> Any:
        is_float = isinstance(output, Tensor) and output.is_floating_point()
        return self._project(output) if is_float else output

    def hide_norm(self, _: nn.Module, args: tuple[Any, ...], output: Any) -> Any:
        if isinstance(output, tuple):  # It normalizes queries and keys together.
            return tuple(map(self._project, output))
        if args and args[0].shape == output.shape:
            return _pass_gradient(args[0], output)
        return output

    def _project(self, result: Tensor) -> Tensor:
        leaf = result.detach().requires_grad_()
        self._projections.add(leaf)
        return leaf.clone()

    def _multiply(
        self, site: Site, args: tuple[Any, ...], kwargs: dict[str, Any], result: Tensor
    ) -> Tensor:
        name = site.function
        operands = [x for x in (*args, *kwargs.values()) if isinstance(x, Tensor)]
        if len(operands) < 2 or not result.is_floating_point():
            return result
        query, key = operands[-2:]
        if not result.requires_grad and not query.ndim > key.ndim == 2:
            return result
        if min(query.ndim, key.ndim) < 3 or not self._sources(key):
            return self._project(result)  # By a weight.
        if name != "einsum":
            if self._are_weights(site, query):
                self._read_values(self.found[-1], key)
            key = key.mT
        elif axes := re.fullmatch(r"(\w+)(\w),(\w+)\2->\w+", args[0].replace(" ", "")):
            query = _tokens_last(query, axes[1], axes[3])
            key = _tokens_last(key, axes[3], axes[1])
        else:
            return result.detach()
        found = self._record(site, query, key)
        if found is None:
            return result.detach()
        if name == "baddbmm":
            found.alpha = kwargs.get("alpha", 1)
            found.bias = operands[0].detach() * kwargs.get("beta", 1)
        leaf = result.detach().requires_grad_()
        self._scores[leaf] = found
        return leaf.clone()

    def _read_logits(self, site: Site, logits: Tensor) -> None:
        for leaf in _leaves(logits):
            if (found := self._scores.get(leaf)) is not None:
                slopes = _pull_back(logits, leaf, torch.ones(()))
                found.scale, found.softmax_site = float(slopes.max()), site
                if found.bias is None and leaf.numel() == logits.numel():
                    product = found.scale * leaf.reshape(logits.shape)
                    found.bias = (logits - product).detach()

    def _are_weights(self, site: Site, tensor: Tensor) -> bool:
        """Whether it is what the softmax of the last attention gave."""
        last = self.found[-1] if self.found else None
        if last is None or last.softmax_site is None or last.module != site.module:
            return False
        return tensor.shape[-2:] == last.tokens and not tensor.requires_grad

    def _read_values(self, attention: Attention, values: Tensor) -> None:
        if self._thorough and attention.key and attention.value is None:
            attention.value = self._measure(_head(values, 0))

    def _sources(self, tensor: Tensor) -> list[Tensor]:
        return [leaf for leaf in _leaves(tensor) if leaf in self._projections]

    def _record(self, site: Site, query: Tensor, key: Tensor) -> Attention | None:
        if not self._sources(query) or not 0 < len(self._sources(key)) <= _MOST_SOURCES:
            return None
        # Batch and heads may share an axis.
        pairs = [(0, 0)]
        if self._thorough and query.ndim in (3, 4) and key.ndim == query.ndim:
            pairs.append((-1, -1))
            count, keys = query.shape[-3], key.shape[-3]
            if 2 < count <= _MOST_HEADS and any(map(self._heads_differ, (query, key))):
                pairs += [(i, i * keys // count) for i in range(1, count - 1)]
        heads = [
            (self._measure(_head(query, i)), self._measure(_head(key, j)))
            for i, j in pairs
        ]
        self.found.append(
            Attention(site, query.shape[-1], (query.shape[-2], key.shape[-2]), heads)
        )
        return self.found[-1]

    def _heads_differ(self, heads: Tensor) -> bool:
        """If all have one map, the first head's gradient cancels those of the rest."""
        heads = heads[(0,) * (heads.ndim - 3)]
        signs = torch.ones(len(heads), 1, 1)
        signs[0] = 1 - len(heads)
        sources = self._sources(heads)
        for leaf in sources if len(sources) <= _MOST_SOURCES else ():
            gradient = _pull_back(heads, leaf, signs).float()
            slack = max(torch.finfo(leaf.dtype).eps / 16, 1e-5)
            if gradient.sum().abs() > slack * gradient.abs().sum():
                return True
        return False

    def _measure(self, head: Tensor) -> Head:
        tokens, width = head.shape
        weights = 1 + torch.arange(width).sqrt()
        sources = self._sources(head)
        dtype = max(
            (x.dtype for x in (head, *sources)), key=lambda x: torch.finfo(x).eps
        )
        gain, constant = 1.0, 0
        varying = []
        for leaf in sources if len(sources) <= _MOST_SOURCES else ():
            gradient = _pull_back(head, leaf, weights)
            other = _pull_back(head, leaf, weights.flip(0))  # In case terms cancel.
            columns = ((gradient != 0) | (other != 0)).nonzero()[:, 0]
            if not 0 < len(columns) <= head.numel():
                continue
            gain = float(gradient[columns[0]])
            # A projection gives every token some channels, or some tokens all of them.
            for count in dict.fromkeys((tokens, max(1, len(columns) // width))):
                if len(columns) % count:
                    continue
                by_token = gradient[columns].view(count, -1)
                if (by_token == by_token[0]).all():
                    constant += 1
                    break
                sample = (count, by_token.double().cpu().numpy().tobytes())
                if sample not in self._known:
                    matrix = (
                        _jacobian(head, leaf, columns)
                        .reshape(width, count, -1)
                        .swapaxes(0, 1)
                    )
                    self._known[sample] = matrix, _rotation(matrix)
                matrix, rotation = self._known[sample]
                varying.append(Head(dtype, matrix=matrix, rotation=rotation))
                if rotation:
                    break
        if rotated := [(len(x.rotation.turns), x) for x in varying if x.rotation]:
            return max(rotated, key=lambda each: each[0])[1]
        is_constant = 0 < constant == len(sources)
        return Head(dtype, is_constant, gain, varying[0].matrix if varying else None)


def _head(heads: Tensor, index: int) -> Tensor:
    """[tokens, width]: one head of the first sequence."""
    return heads[(0,) * (heads.ndim - 3) + (index,) * (heads.ndim > 2)]


def _tokens_last(tensor: Tensor, own: str, other: str) -> Tensor:
    """Moves an einsum operand's tokens next to its channels."""
    unshared = [axis for axis, letter in enumerate(own) if letter not in other]
    return tensor.movedim(max(unshared, key=tensor.size), -2) if unshared else tensor


def _pass_gradient(before: Tensor, after: Tensor) -> Tensor:
    """`after`, with the gradient of `before`. This hides a norm from the probe."""
    return after.detach() + (before - before.detach()).to(after.dtype)


@contextlib.contextmanager
def probe(model: nn.Module, *, thorough: bool = False) -> Iterator[list[Attention]]:
    """Gives a list, to which each attention that `model` computes inside is added.

    With `thorough`, it also measures other heads than the first, and the values. And it
    lists the calls of `nn.MultiheadAttention`, which it cannot see into.
    """
    mode = _Probe(thorough)
    with contextlib.ExitStack() as stack:
        for module in model.modules():
            kind = type(module).__name__
            if re.search(r"Norm(\dd)?$", kind):
                stack.enter_context(module.register_forward_hook(mode.hide_norm))
            elif _RECURRENT.search(kind):
                stack.enter_context(
                    module.register_forward_pre_hook(
                        lambda *_: setattr(mode, "is_paused", True)
                    )
                )
                stack.enter_context(
                    module.register_forward_hook(
                        lambda *_: setattr(mode, "is_paused", False)
                    )
                )
            elif type(module) is not nn.Linear and re.search(r"Linear(\d\w*)?$", kind):
                # LoRA and quantized layers are projections, however they compute.
                stack.enter_context(module.register_forward_hook(mode.hide_adapter))
        with torch.inference_mode(False), torch.enable_grad(), mode.following(model):
            yield mode.found
