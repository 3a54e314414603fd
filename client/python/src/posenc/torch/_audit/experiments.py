"""Runs the same tokens in two ways that should agree, and measures if they do."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from typing import Any

import torch
from torch import Tensor, nn

from posenc.torch._audit.report import Effect
from posenc.torch._audit.runner import Output, Runner

# A change counts if it is this many times what rounding alone causes.
_NOISE_FACTOR = 4
# Sums of thousands of float32 numbers differ by this much with their order.
_LEAST_NOISE = 2e-6
_STEPS = 3


@dataclasses.dataclass(frozen=True)
class Change:
    is_real: bool
    effect: Effect | None


class Experiments:
    """Each compares with one plain forward pass of the tokens."""

    def __init__(self, runner: Runner, tokens: Tensor) -> None:
        self._runner = runner
        self.tokens = tokens
        self._ids = torch.arange(len(tokens))
        # An encoder's experiments keep the decoder's input the same.
        decoder = runner.text(tokens).get("decoder_input_ids")
        self._fixed = {} if decoder is None else {"decoder_input_ids": decoder}
        self.plain = self._run(tokens)

    @property
    def has_decoder(self) -> bool:
        return bool(self._fixed)

    @property
    def has_token_outputs(self) -> bool:
        count = self._fixed.get("decoder_input_ids", self.tokens).shape[-1]
        return self.plain.values.ndim == 3 and self.plain.values.shape[:2] == (1, count)

    def _run(
        self, tokens: Tensor, positions: Tensor | None = None, **extra: Any
    ) -> Output:
        return self._runner.run(
            self._runner.text(tokens, positions, **self._fixed | extra)
        )

    @functools.cached_property
    def _floor(self) -> float:
        """How far the output moves when each layer rounds its results differently."""
        one = torch.ones(1, 1, dtype=self._runner.dtype, device=self._runner.device)
        size = max(
            torch.finfo((one @ one).dtype).eps, _LEAST_NOISE
        )  # Under autocast too.
        if one.is_cuda and torch.get_float32_matmul_precision() != "highest":
            size = max(size, torch.finfo(torch.float16).eps)  # TF32 has as many bits.
        generator = torch.Generator().manual_seed(0)

        def disturb(_: nn.Module, args: Any, output: Any) -> Any:
            if not isinstance(output, Tensor) or not output.is_floating_point():
                return output
            noise = (
                torch.rand(output.shape, generator=generator).to(output.device) - 0.5
            )
            return (output.float() * (1 + 2 * size * noise)).to(output.dtype)

        with contextlib.ExitStack() as hooks:
            for module in self._runner.model.modules():
                if any(x.ndim > 1 for x in module.parameters(recurse=False)):
                    hooks.enter_context(module.register_forward_hook(disturb))
            disturbed = self._run(self.tokens)
        return float(self.plain.distances(disturbed).median())

    def compare(self, right: Output, other: Output) -> Change:
        # The median, because rounding may send a few tokens to other experts.
        distance = float(right.distances(other).median())
        effect = right.effect(other)
        return Change(effect is None or distance > _NOISE_FACTOR * self._floor, effect)

    def moved(self, positions: Tensor) -> Change:
        """With these position ids instead of 0, 1, 2, ..."""
        right, other = (
            self._run(self.tokens, self._ids),
            self._run(self.tokens, positions),
        )
        wrong = slice(int((positions != self._ids).int().argmax()), None)
        return self.compare(right[wrong], other[wrong])

    def _pad(self, tokens: Tensor, left: int, right: int = 0) -> tuple[Tensor, Tensor]:
        config = getattr(self._runner.config, "text_config", self._runner.config)
        size = getattr(self._runner.vocabulary, "num_embeddings", 0)
        pad = getattr(config, "pad_token_id", None)
        pad = pad if isinstance(pad, int) and 0 <= pad < size else int(tokens[0])
        padded = nn.functional.pad(tokens, (left, right), value=pad)
        return padded, nn.functional.pad(torch.ones_like(tokens), (left, right))[None]

    def padded(self, left: int, right: int = 0, *, with_ids: bool) -> Change:
        """With padding and its mask, and maybe position ids that skip the padding."""
        tokens, mask = self._pad(self.tokens, left, right)
        ids = (mask[0].cumsum(0) - 1).clamp(min=0) if with_ids else None
        output = self._run(tokens, ids, attention_mask=mask)
        if not self.has_decoder:
            output = output[left : left + len(self.tokens)]
        return self.compare(self.with_ids if with_ids else self.plain, output)

    @functools.cached_property
    def with_ids(self) -> Output:
        """RoBERTa's own ids start at 2, so this may differ from the plain pass."""
        return self._run(self.tokens, self._ids)

    @functools.cached_property
    def is_causal(self) -> bool:
        """Whether the earlier tokens ignore the later ones entirely."""
        changed = self._stream.clone()
        changed[-_STEPS:] = changed[:_STEPS].flip(0)
        other = self._decode(changed)[:-_STEPS]
        return float(self.plain[:-_STEPS].distances(other).median()) <= self._floor / 8

    @property
    def _stream(self) -> Tensor:
        """The tokens that a cache is for."""
        stream: Tensor = (
            self._fixed["decoder_input_ids"][0] if self._fixed else self.tokens
        )
        return stream

    def _decode(self, tokens: Tensor, seen: int = 0, **extra: Any) -> Output:
        if self.has_decoder:
            return self._run(self.tokens, decoder_input_ids=tokens[None], **extra)
        if self._runner.takes("attention_mask"):
            extra["attention_mask"] = torch.ones(
                1, seen + len(tokens), dtype=torch.long
            )
        return self._run(tokens, **extra)

    def cached(self) -> Output | None:
        """The last tokens, decoded one by one. None if the model gives no cache."""
        count = len(self._stream) - _STEPS
        cache = self._decode(self._stream[:count], use_cache=True).cache
        steps = []
        for seen in range(count, len(self._stream)):
            if cache is None:
                return None
            token = self._stream[seen : seen + 1]
            step = self._decode(token, seen, use_cache=True, past_key_values=cache)
            steps.append(step.values)
            cache = step.cache
        return Output(torch.cat(steps, 1), self.plain.is_logits)

    def last_tokens(self, positions: Tensor | None = None) -> Output:
        """What `cached` should give, or would with its tokens at `positions`."""
        if positions is None:
            return self.plain[-_STEPS:]
        return self._run(self.tokens, torch.cat([self._ids[:-_STEPS], positions]))[
            -_STEPS:
        ]

    def stale_cache(self, cached_length: int, length: int) -> Change:
        """A token at `length - 1`, after a cache that was made at a shorter length."""
        ids = self._ids + (cached_length - len(self.tokens) + 1)
        ids[-1] = length - 1
        cache = self._decode(self.tokens[:-1], positions=ids[:-1], use_cache=True).cache
        step = self._decode(
            self.tokens[-1:],
            len(ids) - 1,
            positions=ids[-1:],
            use_cache=True,
            past_key_values=cache,
        )
        return self.compare(self._run(self.tokens, ids)[-1:], step)

    def block_mask(self, first: int, causal: bool) -> Tensor:
        """For `first` tokens of another document, and then the tokens."""
        document = torch.arange(first + len(self.tokens)) >= first
        visible = document[:, None] == document
        mask = torch.zeros(visible.shape, dtype=self._runner.dtype)
        return mask.masked_fill(
            ~(visible.tril() if causal else visible), torch.finfo(mask.dtype).min
        )[None, None]

    def packed(self, first: int, **extra: Any) -> Change:
        """After `first` tokens of another document, with ids that restart."""
        tokens = torch.cat([self.tokens.flip(0)[:first], self.tokens])
        output = self._run(tokens, torch.cat([self._ids[:first], self._ids]), **extra)
        return self.compare(self.with_ids, output[first:])
