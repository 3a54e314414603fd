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
from posenc.torch._sites import hookable_modules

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
        rows = len(tokens) if tokens.ndim > 1 else 1
        fixed = {name: x.repeat(rows, 1) for name, x in self._fixed.items()}
        return self._runner.run(self._runner.text(tokens, positions, **fixed | extra))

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
            for module in hookable_modules(self._runner.model).values():
                if any(x.ndim > 1 for x in module.parameters(recurse=False)):
                    hooks.enter_context(module.register_forward_hook(disturb))
            disturbed = self._run(self.tokens)
        return float(self.plain.distances(disturbed).median())

    def compare(self, right: Output, other: Output) -> Change:
        # The median, because rounding may send a few tokens to other experts.
        distance = float(right.distances(other).median())
        effect = right.effect(other)
        return Change(effect is None or distance > _NOISE_FACTOR * self._floor, effect)

    @functools.cached_property
    def first_id(self) -> int | None:
        """Where ids must start to give the plain pass: 2 for RoBERTa, and mostly 0."""
        for first in range(3):
            output = self._run(self.tokens, self._ids + first)
            if torch.equal(output.values, self.plain.values):
                return first
        return None

    def moved(self, positions: Tensor) -> Change:
        """With these positions instead of 0, 1, 2, ..."""
        right, other = (
            self._run(self.tokens, x + (self.first_id or 0))
            for x in (self._ids, positions)
        )
        wrong = slice(int((positions != self._ids).int().argmax()), None)
        return self.compare(right[wrong], other[wrong])

    def _pad(
        self, count: int, starts: list[int], filler: int | None = None
    ) -> tuple[Tensor, Tensor]:
        """A row of the tokens for each start of the padding, and the mask."""
        if filler is None:
            config = getattr(self._runner.config, "text_config", self._runner.config)
            size = getattr(self._runner.vocabulary, "num_embeddings", 0)
            pad = getattr(config, "pad_token_id", None)
            is_usable = isinstance(pad, int) and 0 <= pad < size
            filler = pad if pad is not None and is_usable else int(self.tokens[0])
        columns = torch.arange(count + len(self.tokens)) - torch.tensor(starts)[:, None]
        real = (columns < 0) | (columns >= count)
        rows = torch.full(real.shape, filler)
        rows[real] = self.tokens.repeat(len(starts))
        return rows, real.long()

    def _real_tokens(self, output: Output, mask: Tensor, row: int) -> Output:
        values = output.values[row]
        values = values if self.has_decoder else values[mask[row].bool()]
        return Output(values[None], output.is_logits)

    def padded(self, count: int, at: int = 0, filler: int | None = None) -> Change:
        """With padding before the token `at`, its mask, and no position ids."""
        tokens, mask = self._pad(count, [at], filler)
        output = self._real_tokens(self._run(tokens, attention_mask=mask), mask, 0)
        later = slice(0 if self.has_decoder else at, None)
        return self.compare(self.plain[later], output[later])

    def counts_padding(self, filler: int | None) -> bool:
        """Whether its own ids count the padding. Rounding cannot hide that."""
        if self.has_decoder or not self._runner.takes("position_ids"):
            return False
        tokens, mask = self._pad(1, [1], filler)
        own = self._run(tokens, attention_mask=mask).values
        counting, skipping = (
            self._run(
                tokens, x.cumsum(0) - 1 + (self.first_id or 0), attention_mask=mask
            )
            for x in (torch.ones_like(mask[0]), mask[0])
        )
        return torch.equal(own, counting.values) and not torch.equal(
            own, skipping.values
        )

    def batched(self, count: int, *, with_ids: bool) -> Change:
        """In two rows padded on the right, or with ids, the first on the left."""
        end = len(self.tokens)
        tokens, mask = self._pad(count, [0 if with_ids else end, end])
        extra = {"position_ids": (mask.cumsum(1) - 1).clamp(min=0)} if with_ids else {}
        output = self._run(tokens, None, attention_mask=mask, **extra)
        right = self.with_ids if with_ids else self.plain
        changes = (
            self.compare(right, self._real_tokens(output, mask, i)) for i in (0, 1)
        )
        return max(changes, key=lambda change: change.is_real)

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

    def cached(self, *, together: bool) -> Output | None:
        """The last tokens, one by one or in one step. None if there is no cache."""
        count, size = len(self._stream) - _STEPS, _STEPS if together else 1
        cache = self._decode(self._stream[:count], use_cache=True).cache
        steps = []
        for seen in range(count, len(self._stream), size):
            if cache is None:
                return None
            tokens = self._stream[seen : seen + size]
            step = self._decode(tokens, seen, use_cache=True, past_key_values=cache)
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

    def _after(self, other: Tensor, extra: dict[str, Any]) -> Output:
        ids = torch.cat([self._ids[: len(other)], self._ids])
        return self._run(torch.cat([other, self.tokens]), ids, **extra)[len(other) :]

    def packed(self, first: int, **extra: Any) -> Change:
        """After `first` tokens of another document, with ids that restart."""
        output = self._after(self.tokens.flip(0)[:first], extra)
        return self.compare(self.with_ids, output)

    def leaks(self, first: int, **extra: Any) -> bool:
        """Whether it matters which document that is. Equal shapes round alike."""
        one, other = (
            self._after(x[:first], extra) for x in (self.tokens, self.tokens.flip(0))
        )
        return float(one.distances(other).median()) > self._floor / 2
