"""Checks that padding, a cache and packing leave a model's output as it is."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable

import torch
from torch import Tensor, nn

from posenc.torch._audit.context import Context
from posenc.torch._audit.experiments import Change, Experiments
from posenc.torch._sites import hookable_modules

_TOKENS = 24
_PADDING = 7
# Layers that mix tokens without attention, so that no mask is obeyed exactly.
_MIXERS = re.compile(
    r"(Mixer|Mamba\w*|RecurrentBlock|DeltaNet|(Delta|Linear|Lightning|LSHSelf)Attention|Conv(olution)?|Fourier\w*|Compressor)$"
)
# transformers' models that differ by design, or already in transformers' own code.
_KNOWN_TO_DIFFER = {
    "aimv2_text_model": "this model is causal only when it has padding",
    "colpali": "this model's mask depends on the types of its tokens",
    "csm_depth_decoder_model": "this model's tokens are codebooks in fixed places",
    "doge": "this model makes its own mask",
    "fsmt": "this model decodes from all its tokens, even with a cache",
    "funnel": "this model pools neighbouring tokens",
    "mobilebert": "this model embeds each token with its neighbours",
    "paligemma": "this model's mask depends on the types of its tokens",
    "yoso": "this model approximates attention",
}


class BehaviourCheck:
    def __init__(self, context: Context, tokens: Tensor) -> None:
        self._context = context
        self._record = context.record
        self._runner = context.runner
        self._experiments = Experiments(context.runner, tokens[:_TOKENS])

    def run(self) -> None:
        what = "Padding, the cache and packing"
        if not self._experiments.has_token_outputs:
            return self._record.skipped(what, "the model has no output for each token")
        if not self._experiments.plain.values.isfinite().any():
            return self._record.skipped(what, "the model's output is not finite")
        checks: dict[str, Callable[[], str | None]] = {
            "Padded against unpadded": self._padding,
            "Cached against uncached": self._cache,
            "Packed against separate": self._packing,
        }
        for name, check in checks.items():
            found = len(self._record.report.findings)
            try:
                reason: str | Exception | None = check()
            except Exception as error:  # Models refuse unusual inputs in many ways.
                reason = error
            if reason:
                self._record.skipped(name, reason)
            elif len(self._record.report.findings) == found:
                self._record.passed(f"{name}: the outputs agree to within rounding.")

    def _fault(
        self, code: str, message: str, change: Change, *equivalent: str
    ) -> str | None:
        """Records it, unless the difference need not come from positions."""
        if cause := self._other_cause():
            return f"the outputs differ by {change.effect}, but {cause}"
        self._record.fault(code, [""], message, change.effect, equivalent)
        return None

    def _other_cause(self) -> str | None:
        runner = self._runner
        if known := _KNOWN_TO_DIFFER.get(getattr(runner.config, "model_type", "")):
            return known
        used = []
        with contextlib.ExitStack() as hooks:
            for name, module in hookable_modules(runner.model).items():
                is_layer = isinstance(module, nn.RNNBase | nn.Conv1d | nn.Conv2d)
                if name and (is_layer or _MIXERS.search(type(module).__name__)):
                    hooks.enter_context(
                        module.register_forward_pre_hook(
                            lambda *_, name=name: used.append(name)
                        )
                    )
            runner.run(runner.text(self._experiments.tokens))
        return f"{used[0]} mixes tokens without attention" if used else None

    def _padding(self) -> str | None:
        experiments = self._experiments
        if not self._runner.takes("attention_mask"):
            return "the model takes no attention_mask"
        takes_ids = self._runner.takes("position_ids") and not experiments.has_decoder
        change = experiments.batched(_PADDING, with_ids=takes_ids)
        if change.is_real:
            given = "a mask and position ids" if takes_ids else "a mask"
            return self._fault(
                "padding_mismatch",
                f"In a padded batch with {given}, a sequence's output is not what it "
                f"is alone; make every layer obey {'both' if takes_ids else 'it'}, in "
                "every row of the batch.",
                change,
            )
        without_ids = experiments.padded(_PADDING)
        if not without_ids.is_real:
            return None
        advice = (
            "pass position_ids that skip the padding"
            if takes_ids
            else "pad on the right"
        )
        self._record.note(
            "Left padding without position ids changes this model's output by "
            f"{without_ids.effect}, so {advice}."
        )
        return None

    def _cache(self) -> str | None:
        experiments = self._experiments
        if not self._runner.takes("past_key_values") or not experiments.is_causal:
            return "the model has no cache to decode with"
        known = len(self._record.report.findings)
        if reason := self._decoding(together=False):
            return reason
        if len(self._record.report.findings) == known:
            try:
                why: str | Exception | None = self._decoding(together=True)
            except Exception as error:  # Some caches take one token at a time.
                why = error
            if why:
                self._record.skipped("Several new tokens at once after a cache", why)
        return None

    def _decoding(self, *, together: bool) -> str | None:
        experiments = self._experiments
        cached = experiments.cached(together=together)
        if cached is None:
            return "the model returns no cache"
        change = experiments.compare(experiments.last_tokens(), cached)
        takes_ids = self._runner.takes("position_ids") and not experiments.has_decoder
        if not change.is_real:
            return None
        steps = cached.values.shape[1]
        right = torch.arange(len(experiments.tokens))[-steps:]
        restarted = right - right[0] if together else 0 * right
        forgotten = "from" if together else "at"
        guesses = {
            f"{forgotten} position 0, since the cache's length is forgotten": restarted,
            "one position too early": right - 1,
            "one position too late": right + 1,
        }
        step = "several new tokens at once" if together else "one new token at a time"
        for words, positions in guesses.items() if takes_ids else ():
            if not experiments.compare(
                experiments.last_tokens(positions), cached
            ).is_real:
                message = (
                    f"With a cache and {step}, the tokens are put {words}; start their "
                    "positions at the cache's length."
                )
                return self._fault("position_offset", message, change, "cache_mismatch")
        return self._fault(
            "cache_mismatch",
            f"Decoding with a cache and {step} gives another output than one pass over "
            "all the tokens; check that new tokens continue the positions and the "
            "mask, and that each key is encoded once, before it is cached.",
            change,
        )

    def _packing(self) -> str | None:
        experiments = self._experiments
        if experiments.has_decoder or not all(
            map(self._runner.takes, ("position_ids", "attention_mask"))
        ):
            return "the model takes no position ids and mask for it"
        causal = experiments.is_causal
        change = experiments.packed(
            _PADDING, attention_mask=experiments.block_mask(_PADDING, causal)
        )
        if not change.is_real:
            return None
        if experiments.packed(
            0, attention_mask=experiments.block_mask(0, causal)
        ).is_real:
            return "the model does not take a mask of queries by keys"
        return self._fault(
            "packing_mismatch",
            "A document's output changes when another is packed before it, although "
            "its ids restart and a block "
            "mask separates the two; make every layer obey both.",
            change,
        )
