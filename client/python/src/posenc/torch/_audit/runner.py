"""Makes inputs for a model, runs it, and compares its outputs."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from posenc.torch._audit.report import Effect
from posenc.torch._preserve import same_attributes, tensors_of
from posenc.torch._probe import Attention, probe
from posenc.torch._sites import Handler, Rewriter, Site

Inputs = dict[str, Any]
Array = NDArray[Any]


@dataclasses.dataclass(frozen=True)
class Output:
    """A model's logits, or else its first result."""

    values: Tensor
    is_logits: bool
    cache: Any = None

    def __getitem__(self, tokens: slice) -> Output:
        return Output(self.values[:, tokens], self.is_logits)

    def distances(self, other: Output) -> Tensor:
        """For each token, a distance that grows in proportion to a small change."""
        own, theirs = (x.values.cpu().double().flatten(0, -2) for x in (self, other))
        if not self.is_logits:
            sizes = own.square().sum(-1).clamp(min=1e-60)
            return ((own - theirs).square().sum(-1) / sizes).sqrt()
        own, theirs = own.log_softmax(-1), theirs.log_softmax(-1)
        terms = (own.exp() * (own - theirs)).nan_to_num(0)  # Some logits are masked.
        return terms.sum(-1).clamp(min=0).sqrt()

    def effect(self, other: Output) -> Effect | None:
        """How far `other` is from this output, which is the right one."""
        if not other.values.isfinite().any(-1).all() or other.values.isnan().any():
            return None
        squares = float(self.distances(other).square().mean())
        return (
            Effect(squares, "kl")
            if self.is_logits
            else Effect(squares**0.5, "relative")
        )


def setting(config: Any, *names: str) -> Any:
    """The first of these keys that the config sets, or None."""
    return next((x for name in names if (x := getattr(config, name, None))), None)


class Runner:
    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.config = getattr(model, "config", None)
        self.parameters = inspect.signature(model.forward).parameters
        tensors = [
            x
            for x in itertools.chain(
                model.parameters(), *(tensors_of(m).values() for m in model.modules())
            )
            if x.is_floating_point() and not x.is_meta
        ]
        self.device = tensors[0].device if tensors else torch.device("cpu")
        self.dtype = tensors[0].dtype if tensors else torch.get_default_dtype()

    @functools.cached_property
    def vocabulary(self) -> nn.Module | None:
        """The embedding of the tokens, if the model takes any."""
        if "input_ids" in self.parameters:
            with contextlib.suppress(AttributeError, NotImplementedError):
                found = self.model.get_input_embeddings()  # type: ignore[operator]
                if hasattr(found, "num_embeddings"):
                    return found  # type: ignore[no-any-return]
        elif hasattr(self.model, "main_input_name"):
            return None
        tables = (x for x in self.model.modules() if isinstance(x, nn.Embedding))
        return next(tables, None)

    @property
    def token_argument(self) -> str:
        return (
            "input_ids"
            if "input_ids" in self.parameters
            else next(iter(self.parameters))
        )

    def takes(self, name: str) -> bool:
        return name in self.parameters

    def tokens(self, count: int) -> Tensor:
        """[count] arbitrary ids, none of which is a special token."""
        size = getattr(self.vocabulary, "num_embeddings", 32)
        parts = self.config, getattr(self.config, "text_config", None)
        special = {
            value
            for part in parts
            for key, value in getattr(part, "__dict__", {}).items()
            if isinstance(value, int) and key.endswith(("_id", "_index"))
        }
        usable = [
            i for i in range(min(size // 2, 1000), min(size, 2000)) if i not in special
        ]
        return torch.from_numpy(np.random.default_rng(0).choice(usable or [0], count))

    def text(self, tokens: Tensor, positions: Any = None, **extra: Any) -> Inputs:
        """The inputs for one sequence. A decoder gets fewer tokens than its encoder."""
        tokens = tokens if tokens.ndim > 1 else tokens[None]
        inputs = {self.token_argument: tokens} | self._decoder_inputs(
            len(tokens), tokens.shape[1] - 3
        )
        if self.takes("attention_mask"):
            inputs["attention_mask"] = torch.ones_like(tokens)
        if self.takes("use_cache"):
            inputs["use_cache"] = False
        if positions is not None:
            inputs["position_ids"] = torch.as_tensor(positions).unsqueeze(-2)
        return inputs | extra

    def _decoder_inputs(self, batch: int, count: int) -> Inputs:
        if not self.takes("decoder_input_ids"):
            return {}
        return {"decoder_input_ids": self.tokens(max(count, 1)).expand(batch, -1)}

    def without_extras(self, batch: Inputs) -> Inputs:
        """The caller's batch, with nothing that a forward pass would change.

        In a user's own code, its ids become 0, 1, 2, ..., which the checks expect.
        """
        extras = ("labels", "past_key_values", "use_cache")
        inputs = {name: x for name, x in batch.items() if name not in extras}
        if "labels" in batch and "decoder_input_ids" not in batch:
            inputs |= self._decoder_inputs(len(batch["labels"]), 9)
        if not hasattr(self.model, "main_input_name"):
            inputs |= _counting_ids(inputs)
        return inputs | ({"use_cache": False} if self.takes("use_cache") else {})

    def with_distinct_axes(self, inputs: Inputs) -> Inputs:
        """Gives the first axis 3 entries or more, and not as many as the second."""
        first = next(x for x in inputs.values() if isinstance(x, Tensor))
        own, other = len(first), first.shape[1] if first.ndim > 1 else 0
        count = max(own, 3 if other > 3 else 1)
        rows = torch.arange(count - (count == other > 1)) % own
        return {
            name: x[rows]
            if isinstance(x, Tensor) and x.ndim > 1 and len(x) == own
            else x
            for name, x in inputs.items()
        }

    def guess_inputs(self) -> Inputs:
        """For a model that takes no tokens: an image, a sound or vectors."""
        name = getattr(self.model, "main_input_name", self.token_argument)
        name = name if isinstance(name, str) else name[0]
        config = getattr(self.config, "vision_config", self.config)
        shape: tuple[int, ...]
        if name == "pixel_values":
            size = setting(config, "image_size") or 224
            sides = tuple(size) if isinstance(size, list | tuple) else (size, size)
            shape = (1, setting(config, "num_channels") or 3, *sides)
        elif name == "input_features" and (
            frames := setting(config, "max_source_positions")
        ):
            shape = (1, setting(config, "num_mel_bins") or 80, 2 * frames)
        elif name == "input_values":
            shape = (1, 8000)
        else:
            first = next(
                (
                    x
                    for m in self.model.modules()
                    for x in tensors_of(m).values()
                    if x.ndim > 1
                ),
                None,
            )
            shape = (
                9,
                12,
                setting(self.model, "d_model", "dim") or 64
                if first is None
                else first.shape[-1],
            )
        values = torch.from_numpy(np.random.default_rng(0).normal(size=shape))
        return {name: values.to(self.dtype)} | self._decoder_inputs(shape[0], 9)

    def call(self, inputs: Inputs) -> Any:
        # A far position stretches dynamic RoPE, and the next call must not see that.
        guard = (
            same_attributes(self.model) if self._has_state else contextlib.nullcontext()
        )
        on_device = {
            name: x.to(self.device) if isinstance(x, Tensor) else x
            for name, x in inputs.items()
        }
        with guard:
            return self.model(**on_device)

    @functools.cached_property
    def _has_state(self) -> bool:
        kinds = (str(vars(module).get("rope_type")) for module in self.model.modules())
        return self.config is None or any(
            "dynamic" in x or "longrope" in x for x in kinds
        )

    def run(
        self, inputs: Inputs, handlers: Mapping[Site, Handler] | None = None
    ) -> Output:
        """Runs with no gradients. `handlers` replace the operations at their sites."""
        with (
            torch.no_grad(),
            Rewriter(handlers).following(self.model)
            if handlers
            else contextlib.nullcontext(),
        ):
            result = self.call(inputs)
        logits = getattr(result, "logits", None)
        values = logits if isinstance(logits, Tensor) else _first_tensor(result)
        is_logits = values is logits or (
            not hasattr(self.model, "main_input_name")
            and values.shape[-1] == getattr(self.vocabulary, "num_embeddings", None)
        )
        return Output(
            values if values.ndim > 1 else values[None],
            is_logits and values.shape[-1] > 1,
            getattr(result, "past_key_values", None),
        )

    def effect(
        self, inputs: Inputs, corrections: Mapping[Site, Handler]
    ) -> Effect | None:
        """How much the output differs from what it is with the corrections."""
        if not corrections:
            return None
        return self.run(inputs, corrections).effect(self.run(inputs))

    def attentions(self, inputs: Inputs) -> list[Attention]:
        with probe(self.model, thorough=True) as found:
            self.call(inputs)
        return found


def _counting_ids(inputs: Inputs) -> Inputs:
    counting: Inputs = {}
    if (start := inputs.get("start_pos")) is not None:
        counting["start_pos"] = 0 * start
    for name in "position_ids", "input_pos":
        ids = inputs.get(name)
        if isinstance(ids, Tensor) and ids.ndim in (1, 2):
            is_seq_first = (
                ids.ndim == 2 and (ids == ids[:, :1]).all() and (ids != ids[0]).any()
            )
            counting[name] = (
                torch.ones_like(ids).cumsum(0 if is_seq_first else -1).to(ids) - 1
            )
    return counting


def _first_tensor(result: Any) -> Tensor:
    pending = [result]
    while pending:
        item = pending.pop(0)
        if isinstance(item, Tensor) and item.is_floating_point() and item.ndim > 0:
            return item
        if isinstance(item, Mapping | tuple | list):
            pending[:0] = item.values() if isinstance(item, Mapping) else item
    raise TypeError("the model returns no tensor of floats")
